"""Trial tables and logs: a row per trial, in CSV, TSV or xlsx, or a folder of one per person."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from perceptlab.stimuli.folders import Locator, names_an_image, natural_order
from perceptlab.stimuli.image_sets import ImageSet
from perceptlab.stimuli.sheets import MAX_ROWS, TABLE_SUFFIXES, too_large
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, blank
from perceptlab.stimuli.table_cells import (
    BLANK_CELL,
    COLUMNS,
    MAX_TRIALS,
    MISSING,
    check_known_cell,
    check_spelling,
    column_key,
    image_in,
    is_screen,
    parse_learn,
    parse_repeats,
    parse_time,
)
from perceptlab.stimuli.table_columns import TableFile, at_row, read_columns
from perceptlab.stimuli.table_roles import check_roles

MAX_IMAGES = 200_000


@dataclass(frozen=True, slots=True)
class TableRow:
    """One row of a trial table, as `read_trials` gives it.

    Parameters
    ----------
    row : int
        Its number, as a spreadsheet shows it.
    stimulus : Stimulus
        The picture that is shown.
    category : str or None
        The right answer.
    phase : str or None
        The label of its part of the experiment.
    learn : bool
        Whether the trial teaches.
    repeats : int
        How many times in succession it is shown.
    extra : dict of str to str
        The cells of the table's further columns, by the column's name.
    subject : str or None
        Whose trial it is.
    response : str or None
        That person's answer.
    rt : float or None
        The time that the answer took, in the table's own unit.
    """

    row: int
    stimulus: Stimulus
    category: str | None
    phase: str | None
    learn: bool
    repeats: int
    extra: dict[str, str]
    subject: str | None = None
    response: str | None = None
    rt: float | None = None


class TrialTable(NamedTuple):
    """A trial table with its images, as `read_trials` gives it.

    Parameters
    ----------
    rows : tuple of TableRow
        The trials, in the order of presentation.
    notes : tuple of str
        Sentences on which columns were taken, which rows were skipped and how images were read.
    """

    rows: tuple[TableRow, ...]
    notes: tuple[str, ...]

    def by_subject(self) -> dict[str | None, list[TableRow]]:
        """Give each person's own rows in order. Without subjects, all rows are under None."""
        people = defaultdict(list)
        for row in self.rows:
            people[row.subject].append(row)
        return dict(people)


class _Trial(NamedTuple):
    table: Path
    image: Path | None
    fields: dict[str, Any]  # of its `TableRow`


def read_trial_table(
    path: FilePath, size: Size, ink: str | None = None, columns: Mapping[str, str] | None = None
) -> tuple[TableRow, ...]:
    """Read a trial table, and give just its rows.

    `path`, `size`, `ink` and `columns` are those of `read_trials`, which also tells how the
    table was read.
    """
    return read_trials(path, size, ink, columns).rows


def read_trials(
    path: FilePath,
    size: Size,
    ink: str | None = None,
    columns: Mapping[str, str] | None = None,
    images: FilePath | None = None,
) -> TrialTable:
    """Read a trial table or an experiment's log, with the images that it names.

    Rows that name the same image file share one stimulus.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV or xlsx file with a row per trial, or a folder with such a file per person.
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which this tone is the ink. By default, drawings are
        recognised as such, and other pictures keep their grey levels or colours.
    columns : dict of str to str, optional
        The column that has a role, as in {"category": "corrAns"}. The roles are stimulus,
        category, phase, learn, repeats, subject, response and rt.
    images : str or Path, optional
        The folder that the images' paths start from. By default it is the table's own, or else
        the one above that.

    Examples
    --------
    >>> from pathlib import Path
    >>> from perceptlab.stimuli import text
    >>> text("A").save("A.png")
    >>> _ = Path("trials.csv").write_text("stimulus,category\\nA.png,left")
    >>> (row,) = read_trials("trials.csv", size=16).rows
    >>> row.stimulus.name, row.category
    ('A', 'left')
    """
    path, nothing, pictures = Path(path), blank(size), ImageSet(size, ink)
    check_roles(columns or {})
    reader = _Reader(columns or {}, Path(images) if images else None, path.is_dir())
    # All cells are checked before the first image is read, which is the slow part.
    trials = [trial for table in _tables(path) for trial in reader.trials(table)]
    absent = MISSING - {(trial.fields["category"] or "").casefold() for trial in trials}
    labels: dict[Path, set[str]] = {}
    for trial in trials:
        if (trial.fields["response"] or "").casefold() in absent:
            trial.fields["response"] = None
        if not trial.image:
            continue
        if trial.image not in labels:
            with at_row(trial.table, trial.fields["row"]):
                pictures.examine(trial.image)
        labels.setdefault(trial.image, set()).update(filter(None, [trial.fields["category"]]))
    read = pictures.read(labels, labels if any(labels.values()) else None)
    taken = [nothing.name] if any(trial.image is None for trial in trials) else []
    names = _distinct_names(list(labels), (path if path.is_dir() else path.parent).resolve(), taken)
    stimuli = {None: nothing} | {file: read.stimuli[file].named(n) for file, n in names.items()}
    skipped = f"Skipped {reader.skipped:,} row{'s' * (reader.skipped > 1)} without an image."
    return TrialTable(
        tuple(TableRow(stimulus=stimuli[trial.image], **trial.fields) for trial in trials),
        tuple(filter(None, [*reader.notes, skipped * bool(reader.skipped), read.how, read.merged])),
    )


def _tables(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    found = [
        p for p in path.iterdir() if p.suffix.lower() in TABLE_SUFFIXES and p.name[0] not in ".~"
    ]
    if not found:
        raise StimulusError(f"{path}: the folder has no tables. Put a CSV file per person in it.")
    return sorted(found, key=lambda table: natural_order(table.name))


class _Reader:
    """Goes through the files of one study, which share their labels, limits and images."""

    def __init__(self, asked: Mapping[str, str], images: Path | None, by_file: bool) -> None:
        self._asked, self._images, self._by_file = asked, images, by_file
        self._locator, self._rows, self._files = Locator(), 0, set[Path | None]()
        self._spellings: dict[str, dict[str, str]] = {"category": {}, "phase": {}}
        self._labels: dict[str, set[str]] = defaultdict(set)
        self.notes: dict[str, None] = {}
        self.skipped = self._total = 0

    def trials(self, path: Path) -> Iterator[_Trial]:
        sheet = read_columns(path, self._asked)
        self.notes |= dict.fromkeys(sheet.notes)
        self._rows += len(sheet.rows)
        if self._rows > MAX_ROWS:
            raise too_large(path, f"{MAX_ROWS:,} rows")
        cells = {role: sheet.columns[name] for role, name in sheet.roles.items()}
        others = {
            n: c for n, c in sheet.columns.items() if n not in COLUMNS or n != sheet.roles.get(n)
        }
        shown = self._shown(path, sheet, cells)
        people = {cells["subject"][at] for at in shown} - {""} if "subject" in cells else set()
        # A log may name its one person in some rows only.
        usual = (
            min(people) if len(people) == 1 else path.stem if self._by_file and not people else None
        )
        first_row_saying: dict[bool | None, int] = {}
        for at, image in shown.items():
            own, row = defaultdict(str, {role: c[at] for role, c in cells.items()}), sheet.rows[at]
            with at_row(path, row):
                subject = own["subject"] or usual
                if people and not subject:
                    raise StimulusError("subject is empty. Say in every row whose trial it is.")
                learn = parse_learn(own["learn"])
                first_row_saying.setdefault(learn, row)
                fields = self._fields(own, subject) | {"row": row, "learn": learn is not False}
            yield _Trial(path, image, fields | {"extra": {n: c[at] for n, c in others.items()}})
        if set(first_row_saying) == {True, None}:
            raise StimulusError(
                f"{path}, row {first_row_saying[None]}: learn is empty while other rows only say "
                "yes, so it could mean no or the default, yes. Write yes or no in every row."
            )

    def _fields(self, cells: Mapping[str, str], subject: str | None) -> dict[str, Any]:
        for role, seen in self._spellings.items():
            if cells[role] and cells[role] not in self._labels[role]:
                self._labels[role].add(cells[role])
                check_known_cell(role, cells[role])
                check_spelling(role, cells[role], seen)
        repeats = parse_repeats(cells["repeats"]) if cells["repeats"] else 1
        self._total += repeats
        if self._total > MAX_TRIALS:
            raise StimulusError(f"the table passes {MAX_TRIALS:,} trials. Lower the repeats.")
        rt = parse_time(cells["rt"])
        if rt is None and cells["rt"].casefold() not in MISSING:
            self.notes["Response times that are not one number count as missing."] = None
        return {
            "category": cells["category"] or None,
            "phase": cells["phase"] or None,
            "repeats": repeats,
            "subject": subject,
            "response": cells["response"] or None,
            "rt": rt,
        }

    def _shown(
        self, path: Path, sheet: TableFile, cells: Mapping[str, Sequence[str]]
    ) -> dict[int, Path | None]:
        """The image of each row that is a trial, by the row's place; None for a blank."""
        nothing = [""] * len(sheet.rows)
        labels, kinds = cells.get("category", nothing), sheet.columns.get("trial_type", nothing)
        written = [
            image_in(c, bool(label)) for c, label in zip(cells["stimulus"], labels, strict=True)
        ]
        folder = self._images or self._folder(path, written)
        shown: dict[int, Path | None] = {}
        failed: dict[int, StimulusError] = {}
        found = {cell: self._locate(folder, cell) for cell in dict.fromkeys(written)}
        for at, cell in enumerate(written):
            image = found[cell]
            if isinstance(image, StimulusError):
                failed[at] = image
            else:
                shown[at] = image
        showing = {kinds[at] for at in shown}
        for at, problem in failed.items():
            if not is_screen(
                written[at], bool(labels[at]), bool(kinds[at]) and kinds[at] not in showing
            ):
                with at_row(path, sheet.rows[at]):
                    raise problem
        if not shown:
            raise StimulusError(f"{path}: no row has an image in {sheet.roles['stimulus']!r}.")
        self.skipped += len(failed)
        self._files.update(shown.values())
        if len(self._files) - (None in self._files) > MAX_IMAGES:
            raise too_large(path, f"{MAX_IMAGES:,} distinct images")
        return shown

    def _locate(self, folder: Path, cell: str) -> Path | StimulusError | None:
        try:
            return None if column_key(cell) == BLANK_CELL else self._locator.find(folder, cell)
        except StimulusError as error:
            return error

    def _folder(self, path: Path, written: Sequence[str]) -> Path:
        """The table's own, or the one above: PsychoPy saves logs in `data`, beside the images."""
        first = next(filter(names_an_image, written), "")
        above = path.resolve().parent.parent
        if first and not self._locator.has(path.parent, first) and self._locator.has(above, first):
            self.notes["The images were found from the folder above the table's."] = None
            return above
        return path.parent


def _distinct_names(files: Sequence[Path], folder: Path, taken: list[str]) -> dict[Path, str]:
    """Stems, or where those clash, paths from the table's folder without or with the extension."""
    names = {file: unicodedata.normalize("NFC", file.stem) for file in files}
    for keep_extension in (False, True):
        counts = Counter([*names.values(), *taken])
        for file in [file for file, name in names.items() if counts[name] > 1]:
            relative = Path(os.path.relpath(file, folder))
            names[file] = (relative if keep_extension else relative.with_suffix("")).as_posix()
    return names
