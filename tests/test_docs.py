"""Runs the examples of each page in order, in an empty folder, as a reader would."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^```(\w*)(?: title=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)
RUNNERS = {"python": [sys.executable, "-c"], "sh": ["bash", "-ec"]}


def examples(page):
    return [
        each for each in BLOCK.findall(page.read_text("utf-8")) if each[0] in RUNNERS or each[1]
    ]


@pytest.mark.skipif(os.name == "nt", reason="the examples are written for a POSIX shell")
@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.stem)
def test_examples_run(page, tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    for language, title, code in examples(page):
        if title:
            (tmp_path / title).write_text(code, "utf-8")
            continue
        command = [*RUNNERS[language], code]
        ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert ran.returncode == 0, f"{code}\n{ran.stderr}"
        assert not re.search("No figure|Failed at|not scored|Warning", ran.stdout + ran.stderr), ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text("utf-8"))
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings
            ]


def test_the_wheel_lists_every_package():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["setuptools"][
        "packages"
    ]
    folders = [
        p.parent
        for top in ("circuits", "protocols", "stimuli")
        for p in (ROOT / top).rglob("__init__.py")
    ]
    assert set(listed) == {
        ".".join(["perceptlab", *folder.relative_to(ROOT).parts]) for folder in folders
    }
