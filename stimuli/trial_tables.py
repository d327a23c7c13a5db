"""Trial tables."""

from dataclasses import dataclass
from pathlib import Path

from perceptlab.stimuli.images import read_image
from perceptlab.stimuli.sheets import read_sheet
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, blank


@dataclass(frozen=True)
class TableRow:
    """One row of a trial table."""

    row: int
    stimulus: Stimulus
    category: str | None
    phase: str | None
    learn: bool
    repeats: int
    extra: dict[str, str]


def read_trial_table(path: FilePath, size: Size, ink: str | None = None) -> tuple[TableRow, ...]:
    """Read a trial table."""
    path = Path(path)
    rows = read_sheet(path, lambda cells: "stimulus" in [c.strip().lower() for c in cells])
    header: list[str] = []
    trials = []
    for number, row in enumerate(rows, 1):
        if "stimulus" not in header:
            header = [cell.strip().lower() for cell in row]
        elif any(row):
            cells = {name: cell.strip() for name, cell in zip(header, row, strict=False) if name}
            name = cells.pop("stimulus").replace("\\", "/")
            stimulus = blank(size) if name == "(blank)" else read_image(path.parent / name, size, ink)
            category, phase = cells.pop("category", "") or None, cells.pop("phase", "") or None
            learn = cells.pop("learn", "").lower() not in ("no", "false", "0")
            repeats = int(cells.pop("repeats", "") or 1)
            trials.append(TableRow(number, stimulus, category, phase, learn, repeats, cells))
    return tuple(trials)
