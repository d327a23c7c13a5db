"""Saved work is reused only on evidence."""

import os
import pickle
import shutil
import sys

import pytest
from brian2 import ms

from perceptlab.circuits import Attractor, CircuitError
from perceptlab.protocols import Protocol, ProtocolError, Test, run
from perceptlab.protocols.cohorts import cohort
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.cohorts.tasks import perform
from perceptlab.protocols.design.options import Options
from perceptlab.protocols.design.pickling import pickled
from perceptlab.protocols.results.packing import unpack
from perceptlab.stimuli import Stimulus

pytestmark = pytest.mark.usefixtures("no_figures")
QUICK = {"participants": 6, "jobs": 1, "quiet": True}
SCRIPT = """
import dataclasses, functools, os
from pathlib import Path
import numpy as np
import helper, pkg.sub
from perceptlab.circuits import Attractor, Rule
from perceptlab.protocols import Protocol, Test
from perceptlab.stimuli import Stimulus

class Idle(Rule):
    equation = "dw = 0 * w"

class Mine(Attractor):
    def initial_weights(self, rng):
        return {"w_recurrent": np.full((8, 8), 9 / 10)}

class Bounds:
    attribute = 9
    def method(self):
        return 9

@dataclasses.dataclass
class Settings:
    default: int = 9

def keyword(*, only=9):
    return only

@functools.cache
def cached():
    return int(Path(__file__).with_name("cached.txt").read_text())

protocol = Protocol("study", Mine(recurrent=Idle()))
protocol.condition("main", [Test("test", [Stimulus("ink", np.ones((2, 4)))])])

@protocol.figure("picture", "A caption.")
def picture(results, figure):
    pass

@protocol.claim("not-theirs", "Some words.")
def not_theirs(participant):
    import late
    numbers = {
        Bounds.attribute, Bounds().method(), Settings().default, keyword(), *range(9, 10),
        helper.NUMBER, pkg.sub.f(), late.NUMBER, cached(), np.median([9, 9, -12]),
        int(Path(__file__).with_name("data.txt").read_text()), int(os.environ["NUMBER"]),
        round(10 * participant.weights("recurrent")[0, 1]),
    }
    return participant.index not in numbers and "a" in {"a", "b", "c"}
"""
FILES = {
    "study.py": SCRIPT,
    "helper.py": "NUMBER = 9",
    "late.py": "NUMBER = 9",
    "pkg/sub.py": "def f(): return 9",
    "data.txt": "9",
    "cached.txt": "9",
}


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBER", "9")
    for name, text in FILES.items():
        (tmp_path / "a" / name).parent.mkdir(exist_ok=True)
        (tmp_path / "a" / name).write_text(text)
    return tmp_path / "a" / "study.py"


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def passed(study, out, **options):
    return run(study, out, **QUICK | options).claims["passed"].item()


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.py", "attribute = 9", "attribute = 2"),
        ("study.py", "return 9", "return 2"),
        ("study.py", "int = 9", "int = 2"),
        ("study.py", "only=9", "only=2"),
        ("study.py", "range(9, 10)", "range(2, 3)"),
        ("study.py", "median", "mean"),
        ("study.py", "9 / 10", "2 / 10"),
        *((name, "9", "2") for name in FILES if name != "study.py"),
        ("the environment", "9", "2"),
    ],
)
def test_an_edit_that_changes_one_participant_is_noticed(
    file, old, new, study, tmp_path, monkeypatch
):
    """No spot check would find it: only the third participant's verdict changes."""
    assert passed(study, tmp_path / "out") == 6
    edit(study.parent / file, old, new) if file in FILES else monkeypatch.setenv("NUMBER", new)
    for count in (6, 7):
        with pytest.raises(ProtocolError, match="comes out differently"):
            passed(study, tmp_path / "out", participants=count)
    assert passed(study, tmp_path / "out", force=True) == 5


def test_another_process_trusts_the_work_after_a_figure_was_edited(
    study, launch, tmp_path, computed
):
    process = launch("run", study, "--participants", 6, "--jobs", 2, "--out", "out")
    assert process.wait() == 0, process.communicate()
    edit(study, "    pass", "    pass\n    pass")
    edit(study, "Some words.", "Other words.")
    results = run(study, tmp_path / "out", **QUICK | {"participants": 8})
    assert computed == [5, 6, 7] and "Other words." in results.report.read_text("utf-8")


def test_a_harmless_edit_is_checked_in_full_and_once(study, tmp_path, computed):
    passed(study, tmp_path / "out")
    edit(study, "attribute = 9", "attribute = 8")
    assert passed(study, tmp_path / "out") == passed(study, tmp_path / "out") == 6
    assert computed == [*range(6), *range(6), 5]


def test_force_always_simulates_and_spares_the_results_if_it_cannot(study, tmp_path, computed):
    passed(study, tmp_path / "out")
    computed.clear()
    passed(study, tmp_path / "out", force=True)
    assert set(computed) == set(range(6))
    edit(study, "import late", "1 / 0")
    with pytest.raises(ProtocolError, match="ZeroDivisionError"):
        passed(study, tmp_path / "out", force=True)
    assert (tmp_path / "out" / "main.nc").exists() and (tmp_path / "out" / "claims.csv").exists()


def test_another_version_must_repeat_everyone(tmp_path, monkeypatch, computed):
    run("three", tmp_path, **QUICK | {"participants": 3})
    monkeypatch.setattr(cohort, "software", lambda: "another version")
    run("three", tmp_path, **QUICK | {"participants": 4})
    assert computed == [0, 1, 2, 0, 1, 2, 3]
    monkeypatch.setattr(cohort, "software", lambda: "a third, which draws other numbers")
    monkeypatch.setattr("perceptlab.protocols.design.participant.seed_words", lambda *_: [1])
    with pytest.raises(ProtocolError, match="comes out differently"):
        run("three", tmp_path, **QUICK | {"participants": 5})


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_script_gets_its_own_neighbours(jobs, study, tmp_path):
    assert passed(study, tmp_path / "first", jobs=jobs) == 6
    os.rename(study.parent, tmp_path / "b")  # noqa: PTH104
    for number, name in enumerate(("helper.py", "late.py", "pkg/sub.py")):
        edit(tmp_path / "b" / name, "9", str(number))
    assert passed(tmp_path / "b" / "study.py", tmp_path / "second", jobs=jobs) == 3
    assert not {"helper", "late", "pkg", "pkg.sub"} & sys.modules.keys()


def test_a_notebook_gets_advice_in_its_own_terms(tmp_path):
    protocol = Protocol("cells", Attractor())
    protocol.condition("main", [Test("test", [Stimulus("ink", [[1] * 4] * 2)])])
    run(protocol, tmp_path, **QUICK)
    protocol.measure("index")(lambda participant: participant.index)
    with pytest.raises(ProtocolError, match=r"with out=, or .* with force=True"):
        run(protocol, tmp_path, **QUICK)
    assert len(run(protocol, tmp_path, force=True, **QUICK).measures) == 6


def test_a_notebooks_class_goes_on_seeing_its_globals(tmp_path):
    cell = {"__name__": "notebook", "BOUND": 6}
    exec("class Judge:\n def __call__(self, p): return p.index < BOUND", cell)
    protocol = Protocol("cells", Attractor())
    protocol.condition("main", [Test("test", [Stimulus("ink", [[1] * 4] * 2)])])
    protocol.claim("early", "")(cell["Judge"]())
    assert passed(protocol, tmp_path) == 6
    cell["BOUND"] = 2
    assert passed(protocol, tmp_path, force=True) == 2


PARTS = {
    "circuit": "class Mine(Perceptual):\n eta: float = top.VALUE\n"
    " def encode(self, images):\n  import late\n  return super().encode(images) * late.VALUE",
    "rule": "class Mine(Hebb):\n rate: float = top.VALUE",
    "dynamics": "class Mine(Discrete):\n def admit(self, *rule):\n  assert top.VALUE",
}


def part_file(folder, kind):
    folder.mkdir()
    imports = "import top\nfrom perceptlab.circuits import Discrete, Hebb, Perceptual\n"
    (folder / "mine.py").write_text(imports + PARTS[kind])
    for name in ("top.py", "late.py"):
        (folder / name).write_text("VALUE = 0.5")
    file = str(folder / "mine.py")
    return {"settings": {"horizontal": file}} if kind == "rule" else {kind: file}


@pytest.mark.parametrize(
    ("kind", "edited", "jobs"),
    [("circuit", "late.py", 2), ("circuit", "top.py", 1), ("rule", "top.py", 1)],
)
def test_a_part_imports_the_modules_beside_its_file(kind, edited, jobs, tmp_path):
    options = QUICK | part_file(tmp_path / "a", kind) | {"conditions": "ab-cd", "jobs": jobs}
    run("categories", tmp_path / "out", **options)
    assert not {"top", "late"} & sys.modules.keys()
    edit(tmp_path / "a" / edited, "0.5", "0.2")
    with pytest.raises(ProtocolError, match="different experiment"):
        run("categories", tmp_path / "out", **options)


@pytest.mark.parametrize("kind", ["circuit", "dynamics"])
def test_a_part_and_its_modules_reach_a_worker_without_their_folder(kind, tmp_path):
    options = Options(conditions="ab-cd", **part_file(tmp_path / "a", kind))
    (task,) = cohort.Cohort(load_protocol("categories"), options).tasks([0])
    shutil.rmtree(tmp_path / "a")
    results, _ = perform(task, str(tmp_path), 0, {"ab-cd": ""})
    assert unpack(results["ab-cd"].packed)["value"]["variables"]["active"][1].any()


def test_a_unit_reaches_a_worker_as_itself():
    assert pickle.loads(pickled(ms)) is ms  # Brian2 warns of a copy in a circuit's file


def test_two_modules_of_one_name_are_not_mistaken_for_each_other(study, tmp_path):
    options = part_file(tmp_path / "b", "circuit")
    with pytest.raises(CircuitError, match="both have a module late"):
        run(study, tmp_path / "out", **QUICK | options)


def test_an_unfinished_run_of_the_last_version_is_simulated_again(tmp_path, computed):
    (tmp_path / ".partial" / "main").mkdir(parents=True)
    (tmp_path / ".partial" / "main" / "0.outcome").write_bytes(b"its own format")
    assert set(run("three", tmp_path, **QUICK | {"participants": 2}).claims["n"]) == {2}
    assert computed == [0, 1] and not (tmp_path / ".partial").exists()
