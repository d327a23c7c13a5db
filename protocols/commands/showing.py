"""Pictures in the terminal."""

from pathlib import Path

from perceptlab.circuits.retina import Retina
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Stimulus, read_image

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
        from perceptlab.protocols.figures.sheet import Sheet

        sheet = Sheet()
        gallery(sheet, [(stimulus.name, [("", stimulus.pixels)])], field, height=390)
        out.write_bytes(sheet.encoded(out.suffix))
