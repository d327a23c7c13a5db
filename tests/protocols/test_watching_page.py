"""The live view in a real browser, and in a real JupyterLab."""

import io
import json
import re
import time
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import urlsplit

import live_view
import pytest
from live_view import View
from PIL import Image
from playwright.sync_api import expect

from perceptlab.stimuli import paper_set, read_image, text

pytestmark = pytest.mark.skipif(not live_view.BROWSER, reason="no Chromium on the PATH")
expect.set_options(timeout=live_view.PATIENCE)
PIXELS = """async (image) => {
    const picture = Object.assign(new Image(), { src: image.getAttribute("href") });
    await picture.decode();
    const pen = new OffscreenCanvas(picture.width, picture.height).getContext("2d");
    pen.drawImage(picture, 0, 0);
    const { data } = pen.getImageData(0, 0, picture.width, picture.height);
    return [...data].filter((_, at) => at % 4 === 0).map((light) => light < 128);
}"""


@pytest.fixture(scope="module")
def address():
    with live_view.served() as served:
        yield served


@pytest.fixture(scope="module")
def chromium():
    with live_view.browser() as started:
        yield started


@pytest.fixture
def view(chromium, address):
    """The infant, afresh, on a tablet. It must load nothing from elsewhere."""
    with chromium.new_context(viewport={"width": 768, "height": 1024}, has_touch=True) as context:
        shown, loaded = View(context.new_page()), []
        shown.page.on("request", lambda request: loaded.append(request.url))
        shown.page.on("dialog", lambda dialog: dialog.accept())
        shown.open(address).press("Start afresh")
        yield shown
        assert shown.errors == []
        assert [url for url in loaded if not url.startswith((address.split("?")[0], "blob:"))] == []
        assert shown.page.evaluate("document.documentElement.scrollWidth") <= 768


def ink(view, tile, branch=0):
    """The numbers of the dark pixels of what was shown (0) or is seen (1)."""
    dark = view.panel("What it sees", branch).locator("image").nth(tile).evaluate(PIXELS)
    return {at for at, is_dark in enumerate(dark) if is_dark}


def shape(name):
    return set(read_image(paper_set("infant") / f"{name}.pbm").pixels.ravel().nonzero()[0].tolist())


def test_the_circle_turns_into_a_pacman_and_back_and_a_reload_loses_nothing(view):
    circle, pacman, where = shape("circle"), shape("pacman"), view.page.locator(".where")
    view.press("familiarisation")
    assert circle <= ink(view, 1) and not pacman <= ink(view, 1)
    view.press("Step")
    expect(where).to_have_text("familiarisation: 1 of 400 trials")
    view.press("Play")
    expect(where).to_have_text("All phases are over")
    view.page.reload()
    expect(where).to_have_text("All phases are over")
    assert pacman <= ink(view, 1) and not circle <= ink(view, 1)
    view.press("familiarisation")
    view.press("Back")
    assert circle <= ink(view, 1)
    view.press("Rewind")
    view.press("Play")
    expect(where).not_to_contain_text(": 0 of")
    view.press("Pause")
    expect(view.page.get_by_role("button", name="Play")).to_be_visible()


def test_it_is_shown_things_by_mouse_finger_keys_text_and_file(view, tmp_path):
    page, pad = view.page, view.page.locator(".pad canvas")
    view.press("Clear")
    view.stroke((0.01, 0.01), (0.99, 0.01))
    pad.tap()
    pad.focus()
    for key in ("ArrowDown", "Space", "ArrowUp", "Delete"):
        page.keyboard.press(key)
    view.settle()
    assert ink(view, 0) == {*range(1, 16), 7 * 15 + 7}
    view.enter("Characters", "T")
    assert 0 < len(ink(view, 0)) <= text("T").pixels.sum()
    view.press("pacman")
    assert ink(view, 0) == shape("pacman")

    dropped = """(bytes) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.pbm"));
        const drop = new DragEvent("drop", { dataTransfer, bubbles: true });
        document.querySelector(".pad").dispatchEvent(drop);
    }"""
    page.evaluate(dropped, list((paper_set("infant") / "circle.pbm").read_bytes()))
    expect(page.locator(".tray [aria-pressed=true]")).to_have_count(0)
    assert ink(view, 0) == shape("circle")
    for content, words in ((b"words", "is no usable image"), (bytes(8_000_001), "is over 8 MB")):
        (tmp_path / "notes.png").write_bytes(content)
        page.locator("input[type=file]").set_input_files(tmp_path / "notes.png")
        expect(page.locator(".showing")).to_contain_text(f"notes.png {words}")


def test_a_fork_is_changed_taught_and_kept(view):
    page, label = view.page, "<img src=x>"
    view.press("familiarisation")
    view.press("Fork and compare")
    view.enter("silence", "2")
    beside = page.locator(".control").filter(has=page.get_by_label("silence", exact=True))
    expect(beside.get_by_role("alert")).to_contain_text("less than or equal to 1")
    view.enter("silence", "1")
    assert ink(view, 1, branch=0) and not ink(view, 1, branch=1)
    view.enter("silence", "0")
    view.enter("eta", "0.5")
    view.enter("Category", label)
    view.press("Teach")
    expect(view.panel("Outputs", 1)).to_contain_text(f"It answers “{label}”")
    assert not page.locator("img[src=x]").count()

    script = view.download("Download script").decode()
    assert repr(label) in script and "'eta': 0.5" in script
    figure = Image.open(io.BytesIO(view.download("Save Receptive fields as PNG")))
    assert figure.width == 1600 and len(figure.getcolors(10**6)) > 20
    assert b"&lt;img src=x&gt;" in view.download("Save Outputs as SVG")


def test_with_spikes_it_shows_a_chosen_cell_and_a_long_lesson_can_be_stopped(view):
    view.enter("dynamics", "spiking")
    assert len(view.panel("Spikes").locator("path").first.get_attribute("d")) > 100
    before = view.panel("Voltage").locator("path").get_attribute("d")
    view.enter("cell", "70")
    expect(view.panel("Excitation and inhibition")).to_contain_text("Of cell 70 among the units")
    assert view.panel("Voltage").locator("path").get_attribute("d") != before
    view.panel("Spikes").locator("[data-group=units]").click()
    expect(view.panel("Voltage")).to_contain_text(re.compile("Of cell 3[456] "))
    view.enter("cell", "72")
    expect(view.page.locator(".watching")).to_contain_text("There are 72 such cells")

    view.enter("Times", "100000")
    view.page.get_by_role("button", name="Teach").click()
    expect(view.page.get_by_role("status")).to_contain_text("Simulating your lesson 1: trial")
    view.press("Stop")
    expect(view.page.locator(".where")).to_contain_text(re.compile("lesson 1: [1-9].* of 100,000"))


def test_the_server_answers_only_its_own_page(address):
    own = urlsplit(address)

    def status(path, body=None, **headers):
        with closing(HTTPConnection(own.hostname, own.port)) as connection:
            connection.request("GET" if body is None else "POST", path, body, headers)
            return connection.getresponse().status

    act, pause = f"/act?{own.query}", json.dumps({"action": "pause"})
    assert (status(f"/?{own.query}"), status(act, pause)) == (200, 204)
    for path in ("/", "/view", "/view.js", "/?token=%C3%A9", f"/view?{own.query}x"):
        assert status(path) == 403
    assert status("/act", pause) == 403
    assert status(act, pause, Host=f"example.org:{own.port}") == 403
    assert status(act, pause, Origin="http://example.org") == 403
    assert status(act, pause, Origin="null") == 403
    assert status(f"/../watch.py?{own.query}") == 404
    assert status(act, "{") == 400
    assert status(act, "", **{"Content-Length": "99000000"}) == 413


CELL = """
from perceptlab.circuits import Perceptual
from perceptlab.protocols import Participant, Train
from perceptlab.stimuli import circle
Participant(Perceptual()).watch(Train("study", [circle((7, 7), 5).draw("ring", 15)], cycles=20))
"""


def test_the_widget_plays_and_draws_in_jupyterlab(chromium, tmp_path):
    cell = {"cell_type": "code", "id": "a", "source": CELL, "metadata": {}, "outputs": []}
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python"}}
    notebook = {"cells": [cell | {"execution_count": None}], "metadata": kernel, "nbformat": 4}
    (tmp_path / "n.ipynb").write_text(json.dumps(notebook | {"nbformat_minor": 5}))
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    how = {"cwd": tmp_path, "env": {name: str(tmp_path / name) for name in folders}}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    with (
        live_view.started("jupyter-lab", *options, **how) as lab,
        chromium.new_context(viewport={"width": 1400, "height": 1100}) as context,
    ):
        view = View(context.new_page())
        view.page.goto(lab.replace("/lab?", "/lab/tree/n.ipynb?"))
        view.page.get_by_text(re.compile(r"\| Idle")).wait_for()
        view.page.locator(".jp-Notebook .cm-content").first.click()
        view.page.keyboard.press("Control+Enter")
        view.press("Play")
        expect(view.page.locator(".where")).to_have_text("All phases are over")
        assert ink(view, 1) == ink(view, 0)
        view.press("Clear")
        view.stroke((0.01, 0.5), (0.99, 0.5))
        assert ink(view, 0) == set(range(105, 120))
        assert "Step('study')" in view.download("Download script").decode()
        view.page.screenshot(path=tmp_path / "jupyter.png")


def test_the_browser_is_opened_without_the_token_on_its_command_line(chromium, tmp_path):
    opener = tmp_path / "opener"
    opener.write_text(
        f'#!/bin/sh\necho "$1" > {tmp_path}/part && mv {tmp_path}/part {tmp_path}/link'
    )
    opener.chmod(0o700)
    with live_view.started("perceptlab", "watch", env={"BROWSER": str(opener)}) as address:
        for _ in range(600):
            if (tmp_path / "link").exists():
                break
            time.sleep(0.1)
        link = (tmp_path / "link").read_text().strip()
        assert "token" not in link
        with chromium.new_context() as context:
            assert View(context.new_page()).open(link).page.url == address
