"""Makes docs/images/watch.gif, the README's animation, from the live view in Chromium.

python docs/tools/animation.py
"""

import io
import sys
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[2]
sys.path.insert(0, str(ROOT / "tests"))
import live_view  # noqa: E402

SIZE = {"width": 1020, "height": 660}
COLOURS = 48
# Places along the slider: its whole numbers are where the phases begin.
PRETRAINING = [step / 14 for step in range(1, 14)]
FAMILIARISATION = [2 + step / 12 for step in range(1, 12)]
STROKES = [((0.5, 0.03), (0.5, 0.5)), ((0.5, 0.5), (0.5, 0.97)), ((0.03, 0.83), (0.97, 0.83))]


def film(view):
    """Yields the ms for which the page should be shown as it is now."""
    slider = view.page.get_by_label("Time", exact=True)
    yield 900
    for places in (PRETRAINING, FAMILIARISATION):
        for place in places:
            slider.fill(f"{place:.3g}")
            slider.blur()
            view.settle()
            yield 170
        yield 1400
    view.press("Clear")
    for stroke in STROKES:
        view.stroke(*stroke)
        yield 600
    yield 900


if __name__ == "__main__":
    frames, durations = [], []
    with live_view.served() as address, live_view.browser() as chromium:
        view = live_view.View(chromium.new_page(viewport=SIZE)).open(address)
        for duration in film(view):
            frames.append(Image.open(io.BytesIO(view.page.screenshot())).convert("RGB"))
            durations.append(duration)
    # With one palette, a frame holds only what has changed.
    palette = frames[len(PRETRAINING) + 6].quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=2)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    path = ROOT / "docs" / "images" / "watch.gif"
    first.save(path, save_all=True, append_images=others, duration=durations, loop=0)
    print(f"{path}: {path.stat().st_size // 1000} kB")
