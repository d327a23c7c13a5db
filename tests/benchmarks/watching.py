"""Times the live view in Chromium: from a stroke to its answer, and the frames a second in play.

python tests/benchmarks/watching.py [PROTOCOL ...]
"""

import statistics
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))
import live_view

STROKES = 40
# From the pointer's event until the frame after the answer was drawn.
TIME_STROKES = """() => {
    window.waits = [];
    let began;
    document.querySelector(".pad").addEventListener("pointerdown", (e) => (began = e.timeStamp));
    new MutationObserver(() => requestAnimationFrame(() => waits.push(performance.now() - began)))
        .observe(document.querySelector(".panels svg"), { childList: true });
}"""
# A frame counts if the browser draws it, and the number of trials has changed.
TIME_PLAY = """() => new Promise((done) => {
    const [where, times] = [document.querySelector(".where"), []];
    let last = where.textContent;
    document.querySelector(".play").click();
    (function look() {
        if (where.textContent !== last) times.push(performance.now());
        last = where.textContent;
        if (last.includes("over")) done(1000 * (times.length - 1) / (times.at(-1) - times[0]));
        else requestAnimationFrame(look);
    })();
})"""


def measure(chromium, protocol):
    with live_view.served(protocol) as address:
        page = chromium.new_page(viewport={"width": 1440, "height": 950})
        view = live_view.View(page).open(address)
        frames = page.evaluate(TIME_PLAY)
        view.press("Clear")
        page.evaluate(TIME_STROKES)
        for number in range(STROKES):
            view.stroke((0.06 + 0.12 * (number % 8), 0.1 + 0.2 * (number // 8)))
            page.wait_for_function(f"() => waits.length > {number}")
        waits = page.evaluate("waits")
        page.close()
    middle, slowest = statistics.median(waits), max(waits)
    print(
        f"{protocol:12} stroke {middle:.0f} ms, at most {slowest:.0f}; play {frames:.0f} frames/s"
    )


if __name__ == "__main__":
    with live_view.browser() as chromium:
        for name in sys.argv[1:] or ("infant", "categories", "horse", "three", "addition"):
            measure(chromium, name)
