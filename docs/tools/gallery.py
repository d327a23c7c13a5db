"""Draws the pictures of docs/gallery.md from real runs: `python docs/tools/gallery.py [NAME ...]`.

Without names it makes them all, which takes a few minutes.
"""

import sys
import tempfile
from pathlib import Path

from PIL import Image

from perceptlab.protocols import run

GALLERY = Path(__file__).parents[1] / "images" / "gallery"
PARTICIPANTS = 10
COLOURS = 128  # a palette makes the files about a third of the size

# By name: the figures to take from a run, and its options. The protocol has the same name,
# unless the options give one.
RUNS = {
    "infant": (["flip", "specialising"], {"conditions": ["pacman"]}),
    "categories": (["stimuli", "detectors"], {"conditions": ["ab-cd", "ac-bd"]}),
    "horse": (["abstraction", "basin"], {"conditions": ["main"]}),
    "addition": (["abstraction"], {}),
    "spiking": (
        ["recordings"],
        {"protocol": "infant", "conditions": ["pacman"], "dynamics": "spiking"},
    ),
    "six-types": (["people", "dimensions"], {}),
    "five-four": (["people"], {}),
    "dot-patterns": (["people"], {}),
    "base-rates": (["people"], {}),
    "distinctiveness": (["measures"], {}),
    "unitisation": (["practice"], {}),
    "scene-statistics": (["features"], {"conditions": ["pairs", "quadruples"]}),
    "many-concepts": (["settling"], {"conditions": ["main"]}),
    "parts-to-concepts": (["completion"], {"conditions": ["main", "no-feedback"]}),
    "part-whole": (["latencies"], {}),
    "habituation": (["looking"], {}),
    "orientation": (["thresholds"], {"conditions": ["main", "same-place"]}),
}


def draw(name: str) -> None:
    figures, options = RUNS[name]
    options = {"protocol": name, "participants": PARTICIPANTS} | options
    with tempfile.TemporaryDirectory() as folder:
        run(out=folder, jobs=1, quiet=True, **options).close()
        for figure in figures:
            with Image.open(Path(folder, "figures", f"{figure}.png")) as picture:
                small = picture.convert("RGB").quantize(COLOURS, Image.Quantize.FASTOCTREE)
            small.save(GALLERY / f"{name}-{figure}.png", optimize=True)


if __name__ == "__main__":
    GALLERY.mkdir(exist_ok=True)
    for name in sys.argv[1:] or RUNS:
        print(name, flush=True)
        draw(name)
