"""The live view in a real browser, for its tests, its benchmark and the README's animation."""

import os
import re
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import sync_playwright

BROWSER = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
PATIENCE = 120_000  # ms. A first build on a busy machine is slow.


@contextmanager
def browser():
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=BROWSER, args=QUIET)
        yield chromium
        chromium.close()


@contextmanager
def started(program, *arguments, **how):
    """Yields the first address that the program prints."""
    command = [Path(sys.executable).with_name(program), *map(str, arguments)]
    how = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | how
    how["env"] = os.environ | how.get("env", {})
    with subprocess.Popen(command, **how) as process:
        try:
            printed = ""
            while not (address := re.search(r"http://127\.0\.0\.1:\S+", printed)):
                line = process.stdout.readline()
                assert line, printed
                printed += line
            yield address[0]
        finally:
            process.terminate()
            process.communicate(timeout=60)


def served(*arguments, **how):
    return started("perceptlab", "watch", *arguments, "--no-browser", **how)


class View:
    """A page with the view, and what a user does there. Each step waits for its answer."""

    def __init__(self, page):
        self.page, self.errors = page, []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", lambda error: self.errors.append(str(error)))

    def open(self, address):
        self.page.goto(address)
        self.page.locator(".perceptlab .panels figure").first.wait_for()
        return self

    def settle(self):
        self.page.locator(".perceptlab .status.busy").wait_for(state="detached")

    def press(self, name):
        self.page.locator(".perceptlab").get_by_role("button", name=name, exact=True).last.click()
        self.settle()

    def enter(self, name, value):
        control = self.page.get_by_label(name, exact=True)
        if control.evaluate("node => node.tagName") == "SELECT":
            control.select_option(value)
        else:
            control.fill(value)
            control.press("Tab")
        self.settle()

    def stroke(self, *points):
        """Points are (x, y), as shares of the retina's sides."""
        pad = self.page.locator(".pad canvas")
        pad.scroll_into_view_if_needed()
        box, mouse = pad.bounding_box(), self.page.mouse
        for number, (x, y) in enumerate(points):
            mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"])
            if not number:
                mouse.down()
        mouse.up()
        self.settle()

    def panel(self, title, branch=0):
        heading = self.page.get_by_role("heading", name=title, exact=True)
        return self.page.locator(".branch").nth(branch).locator("figure").filter(has=heading)

    def download(self, name):
        with self.page.expect_download() as started:
            self.press(name)
        return started.value.path().read_bytes()
