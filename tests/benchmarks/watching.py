"""Times the live view in Chromium: from a stroke to its answer, and the frames a second in play.

It also gives the CPU time of each, in the server and in the browser, which load hardly changes.

python tests/benchmarks/watching.py [PROTOCOL ...]
"""

import statistics
import sys
from pathlib import Path

import numpy as np
import psutil

sys.path.insert(0, str(Path(__file__).parents[1]))
import live_view

STROKES = 40
# From the pointer's event until the frame after the answer was drawn.
TIME_STROKES = """() => {
    window.waits = [];
    let began;
    document.querySelector(".pad").addEventListener("pointerdown", (e) => (began = e.timeStamp));
    new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - began)))
        .observe(document.querySelector(".panels svg"), { attributes: true, subtree: true });
}"""
# A frame counts if the browser draws it, and the number of trials has changed.
TIME_PLAY = """() => new Promise((done) => {
    const [where, times] = [document.querySelector(".where"), []];
    let last = where.textContent;
    document.querySelector(".play").click();
    (function look() {
        if (where.textContent !== last) times.push(performance.now());
        last = where.textContent;
        if (last.includes("over")) done(times);
        else requestAnimationFrame(look);
    })();
})"""


def cpu_ms():
    """So far, of the server and of all the browser's processes."""
    used = np.zeros(2)
    for process in psutil.Process().children(recursive=True):
        for place, name in enumerate(("perceptlab", "chrom")):
            used[place] += 1000 * sum(process.cpu_times()[:2]) * (name in process.name())
    return used


def measure(chromium, protocol):
    with live_view.served(protocol) as address:
        page = chromium.new_page(viewport={"width": 1440, "height": 950})
        view = live_view.View(page).open(address)
        before = cpu_ms()
        times = page.evaluate(TIME_PLAY)
        per_frame = (cpu_ms() - before) / len(times)

        view.press("Clear")
        page.evaluate(TIME_STROKES)
        box, before = page.locator(".pad").bounding_box(), cpu_ms()
        for number in range(STROKES):
            x, y = 0.06 + 0.12 * (number % 8), 0.1 + 0.2 * (number // 8)
            page.mouse.click(box["x"] + x * box["width"], box["y"] + y * box["height"])
            page.wait_for_function(f"() => waits.length > {number}")
        per_stroke, waits = (cpu_ms() - before) / STROKES, page.evaluate("waits")
        page.close()
    rate = 1000 * (len(times) - 1) / (times[-1] - times[0])
    print(
        f"{protocol:12} stroke {statistics.median(waits):.0f} ms, at most {max(waits):.0f}",
        "(CPU {:.0f} + {:.0f} ms);".format(*per_stroke),
        f"play {rate:.0f} frames/s",
        "(CPU {:.0f} + {:.0f} ms)".format(*per_frame),
        flush=True,
    )


if __name__ == "__main__":
    with live_view.browser() as chromium:
        for name in sys.argv[1:] or ("infant", "categories", "horse", "three", "addition"):
            measure(chromium, name)
