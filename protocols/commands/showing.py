"""Pictures in the terminal."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.circuits.retina import Retina
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.paradigms.overlap import RECALLED_FROM, jaccard
from perceptlab.stimuli import Stimulus, read_image

if TYPE_CHECKING:
    from perceptlab.protocols.results.reading import Results

PAPER_FIELDS = (5, 8)


def with_grid(stimulus: Stimulus, field: int) -> str:
    lines = []
    for number, row in enumerate(stimulus.as_text().splitlines()):
        line = " | ".join(" ".join(row[at : at + field]) for at in range(0, len(row), field))
        if number and number % field == 0:
            lines.append("".join("+" if mark == "|" else "-" for mark in line))
        lines.append(line)
    return "\n".join(lines)


def show_preview(
    image: Path, size: int, field: int | None, ink: str | None, bare: bool, out: Path | None
) -> None:
    stimulus = read_image(image, size, ink)
    if field is None:
        field = next((side for side in PAPER_FIELDS if size % side == 0), size)
    Retina(size, field, field).check()
    if out and (out.suffix not in (".png", ".svg") or out.resolve() == image.resolve()):
        raise ProtocolError("Give --out a .png or .svg file other than the image.")
    print(stimulus.as_text() if bare else with_grid(stimulus, field))
    if out:
        from perceptlab.protocols.figures.gallery import gallery
        from perceptlab.protocols.report.drawing import draw

        strips = [(stimulus.name, [("", stimulus.pixels)])]
        draw(lambda _, figure: gallery(figure, strips, field, height=3), None, [out], None)


def show_concept(results: "Results") -> None:
    with closing(results):
        data = results.first.isel(participant=np.flatnonzero(results.first["fault"].values == ""))
        if not (count := data.sizes["participant"]):
            return  # nobody was scored, and that has been said
        concepts, formed = data["concept"].values > 0, data["holds"].values[:, 0] > 0
        names = data["stimulus"].values[data["shown"][0].values[data["probe_trial"].values]]
        recalled = data["recalled"].values
    wanted = concepts.shape[1]
    if formed.sum() <= count / 2:
        what = f"Fewer than {wanted} concepts" if wanted > 1 else "No concept"
        print(f"\n{what} formed beyond chance in {count - formed.sum()} of {count} participants.")
        return
    # Each participant lists several concepts in an order of their own, so one list serves for all.
    shown = concepts.mean(axis=0) > 0.5 if wanted == 1 else concepts[formed.argmax()]
    targets = concepts if wanted == 1 else np.broadcast_to(shown, concepts.shape)
    for number, concept in enumerate(shown, 1):
        print(f"\nConcept {number}:\n{Stimulus('concept', concept).as_text()}")
    for probe, name in enumerate(names):
        overlaps = [list(map(jaccard, recalled[:, probe], each)) for each in targets.swapaxes(0, 1)]
        hits = (np.array(overlaps) >= RECALLED_FROM).sum(axis=1)
        which = f"concept {hits.argmax() + 1} in {hits.max()} of {count} participants"
        print(f"{name} recalls {which if hits.any() else 'no concept'}.")
