"""Wholes on pictures that it was not tuned on: `python tests/benchmarks/pictures.py [TEXTURE ...]`.

It draws random sets of shapes with three binary features, and runs the six types on each as a trial
table would. Given photographs of textures, it also learns those and is tested on other patches.
"""

import sys
import tempfile
import time
from itertools import product
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from perceptlab.circuits import Learner
from perceptlab.protocols import six_types
from perceptlab.protocols.paradigms.trial_table import USUAL
from perceptlab.stimuli import read_images
from perceptlab.stimuli.stimulus import pixels_of

SEEDS, PARTICIPANTS, PASSES, SIDE = range(7000, 7100), 30, 32, 240
PATCH, TAUGHT = 48, 60  # pixels; patches of each texture, and as many for the test
CORNERS = {"circle": 60, "square": 4, "triangle": 3, "pentagon": 5, "star": 10}
COLOURS = ["red", "blue", "green", "orange", "black", "grey", "purple", "teal"]
FILLS = [("solid", "open"), ("solid", "striped"), ("open", "striped")]


def drawn(form, size, fill, colour, lift, frame, width):
    count = CORNERS[form]
    angles = (np.arange(count) + 0.5) * 2 * np.pi / count
    reach = size * SIDE * np.where((form == "star") & (np.arange(count) % 2 == 1), 0.45, 1)
    corners = np.c_[reach * np.sin(angles), reach * np.cos(angles) - lift * SIDE] + SIDE / 2
    corners, mask = [*map(tuple, corners)], Image.new("L", (SIDE, SIDE))
    pen = ImageDraw.Draw(mask)
    pen.polygon(corners, fill=255 * (fill != "open"))
    for left in range(0, SIDE, 24) if fill == "striped" else ():
        pen.rectangle((left, 0, left + 11, SIDE), fill=0)
    pen.line([*corners, *corners[:2]], fill=255, width=width, joint="curve")
    picture = Image.new("RGB", (SIDE, SIDE), "white")
    picture.paste(colour, mask=mask)
    ImageDraw.Draw(picture).rectangle((2, 2, SIDE - 3, SIDE - 3), outline="black", width=6 * frame)
    return picture


def drawing(rng):
    large = rng.uniform(0.3, 0.38)
    values = {
        "form": rng.choice([*CORNERS], 2, replace=False),
        "size": (large, large * rng.uniform(0.5, 0.7)),
        "fill": FILLS[rng.integers(len(FILLS))],
        "colour": rng.choice(COLOURS, 2, replace=False).tolist(),
        "lift": (0, 0.12),
        "frame": (0, 1),
    }
    varied = rng.choice([*values], 3, replace=False, p=[0.22] * 4 + [0.06] * 2)
    fixed = {name: pair[0] for name, pair in values.items()} | {"width": int(rng.integers(4, 12))}
    return [
        drawn(**fixed | {name: values[name][bit] for name, bit in zip(varied, bits, strict=True)})
        for bits in product((0, 1), repeat=3)
    ]


def as_read(pictures, size):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder) / f"{number}.bmp" for number in range(len(pictures))]
        for file, picture in zip(files, pictures, strict=True):
            picture.save(file)
        return pixels_of([*read_images(files, size)])


def circuit_for(images, categories):
    settings = {"size": images.shape[1], "channels": 3 if images.ndim > 3 else 1}
    return USUAL.changed(settings | {"outputs": categories}).sized_for(len(images), 0)


def errors(images, rng):
    """The mean for each type: under the default choice, and under the ratio rule."""
    circuit = circuit_for(images, 2)
    naive, means = Learner(circuit, {}), []
    naive.study(images)
    for categories in six_types.TYPES:
        labels, wrong = np.array([int(label == "B") for label in categories]), []
        for _ in range(PARTICIPANTS):
            order = rng.permuted(np.tile(np.arange(8), (PASSES, 1)), axis=1).ravel()
            learner, learn = Learner(circuit, naive.weights), np.ones(len(order), bool)
            out = learner.present(images, order, learn, np.eye(2)[labels])["out"].values
            rules = circuit, circuit.changed({"choice": "ratio"})
            wrong.append(
                [(r.probabilities(out) * np.eye(2)[1 - labels[order]]).sum() for r in rules]
            )
        means.append(np.mean(wrong, axis=0))
    return np.transpose(means)


def is_in_peoples_order(one, two, *others):
    return one < two < min(others[:-1]) and max(others[:-1]) < others[-1]


def textures(paths, size, rng):
    """The taught patches come from the left half of a photograph, and the others do not."""
    photographs, patches = [Image.open(path) for path in paths], []
    for half, _, photograph in product((0, 1), range(TAUGHT), photographs):
        middle = photograph.width // 2
        left, top = rng.integers([middle - PATCH, photograph.height - PATCH]).tolist()
        left += half * middle
        patches.append(photograph.crop((left, top, left + PATCH, top + PATCH)))
    images, labels = as_read(patches, size), np.arange(len(patches)) % len(paths)
    count = len(images) // 2
    learner = Learner(circuit_for(images[:count], len(paths)), {})
    learner.test(images[-1:])  # compiling is not timed
    start = time.process_time()
    learner.train(images[:count], rng.permutation(count), np.eye(len(paths))[labels[:count]])
    right = learner.test(images[count:])["choice"].values == labels[count:]
    return right.mean(), 1000 * (time.process_time() - start) / len(images)


def main():
    for size in (USUAL.size, 32):
        if sys.argv[1:]:
            tries = [textures(sys.argv[1:], size, np.random.default_rng(s)) for s in SEEDS[:20]]
            right, milliseconds = np.mean(tries, axis=0)
            print(f"Textures at size {size}: {right:.1%} right, in {milliseconds:.1f} ms a trial.")
        rngs = [np.random.default_rng(seed) for seed in SEEDS]
        found = [errors(as_read(drawing(rng), size), rng) for rng in rngs]
        usual, ratio = np.sum([[is_in_peoples_order(*e) for e in pair] for pair in found], axis=0)
        print(f"People's order at size {size}: {usual} of {len(found)}, and {ratio} under ratio.")


if __name__ == "__main__":
    main()
