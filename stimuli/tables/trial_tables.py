"""Trial tables and logs: a row per trial, in one file or in a folder of one per person."""

import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from perceptlab.stimuli.image_sets import ImageSet
from perceptlab.stimuli.stimulus import FilePath, Size, Stimulus, StimulusError, blank
from perceptlab.stimuli.tables.cells import BLANK_CELL, COLUMNS, column_key
from perceptlab.stimuli.tables.sheets import too_large

if TYPE_CHECKING:
    from perceptlab.stimuli.tables.log import Log

MAX_IMAGES = 200_000
Pictures = FilePath | Mapping[str, Stimulus]  # a folder, or the pictures themselves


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
    comparison : Stimulus or None
        The second picture of a pair. The category and the response are then "same" or "different".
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
    comparison: Stimulus | None = None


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
    columns: Mapping[str, str | Sequence[str]] | None = None,
    images: Pictures | None = None,
    *,
    where: str | None = None,
    learn: str | None = None,
    recode: Mapping[str, str] | None = None,
    features: str | Sequence[str] = (),
    needs_responses: bool = False,
) -> TrialTable:
    """Read a trial table or an experiment's log, with the images that it names.

    Rows that name the same image file share one stimulus.

    Parameters
    ----------
    path : str or Path
        A CSV, TSV, xlsx or JSON file with a row per trial, or a folder with such a file per person.
    size : int or (int, int)
        The retina's side, or its rows and columns, in pixels.
    ink : {"dark", "light"}, optional
        Makes black and white drawings, in which this tone is the ink. By default, drawings are
        recognised as such, and other pictures keep their grey levels or colours.
    columns : dict of str to str, optional
        The column that has a role, or a list of them, as in {"category": "corrAns"}. The roles are
        stimulus, comparison, category, phase, learn, repeats, subject, order, response, accuracy
        and rt.
    images : str, Path or dict, optional
        The folder that the images' paths start from. By default it is the table's own, or else
        the one above that. A dictionary gives the `Stimulus` for each cell, in place of files.
    where : str, optional
        A pandas expression over the columns. Only the rows for which it is true are read.
    learn : str, optional
        Such an expression, which is true for the trials that teach.
    recode : dict of str to str, optional
        New labels for responses and categories, by the old ones.
    features : list of str, optional
        Columns that describe each stimulus. A table without pictures gets drawings of them.
    needs_responses : bool
        Whether responses that a fit could not use are an error, and not just a note.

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
    # These need pandas, which most users of stimuli need not wait for.
    from perceptlab.stimuli.tables.features import draw_features
    from perceptlab.stimuli.tables.reading import read_log
    from perceptlab.stimuli.tables.summary import gist

    nothing, pictures = blank(size), ImageSet(size, ink)
    # All cells are checked before the first image is read, which is the slow part.
    log = read_log(Path(path), images, columns, where, learn, recode, features, needs_responses)
    if isinstance(images, Mapping) and log.taken["stimulus"]:
        stimuli = {BLANK_CELL: nothing, **images}
    elif log.taken["stimulus"]:
        stimuli = _read_images(log, pictures, nothing)
    else:
        stimuli = draw_features(log.cells[log.taken["features"]], nothing.shape)
    return TrialTable(_rows(log, stimuli), tuple(gist(log)))


def _read_images(log: "Log", pictures: ImageSet, nothing: Stimulus) -> dict[str, Stimulus]:
    trials = log.trials
    labels: dict[str, set[str]] = defaultdict(set)
    shown = trials[["stimulus", "comparison", "category"]].drop_duplicates()
    for first, second, category in shown.itertuples(index=False):
        labels[first] |= {category} if category and not second else set()
        labels[second or first] |= set()
    by_file = {Path(file): own for file, own in labels.items() if file != BLANK_CELL}
    if len(by_file) > MAX_IMAGES:
        raise too_large(log.path, f"{MAX_IMAGES:,} distinct images")
    for file in by_file:
        try:
            pictures.examine(file)
        except StimulusError as error:
            rows = (trials[["stimulus", "comparison"]] == str(file)).any(axis=1)
            raise log.error(error.args[0], rows=rows) from error
    read = pictures.read(by_file, by_file if any(by_file.values()) else None)
    log.notes += filter(None, [read.how, read.merged])
    folder = (log.path if log.path.is_dir() else log.path.parent).resolve()
    names = _distinct_names(list(by_file), folder, [nothing.name] * (BLANK_CELL in labels))
    return {BLANK_CELL: nothing} | {str(f): read.stimuli[f].named(n) for f, n in names.items()}


def _described(log: "Log", stimuli: Mapping[str, Stimulus]) -> Iterator[Stimulus]:
    """Each trial's stimulus, with its features for the models that go by those."""
    from perceptlab.stimuli.tables.features import coded_features, name_by_features

    cells = log.cells[log.taken["features"]]
    coded, made = coded_features(cells), dict[tuple[str, str], Stimulus]()
    for at, key in enumerate(zip(log.trials["stimulus"], name_by_features(cells), strict=True)):
        if key not in made:
            made[key] = stimuli[key[0]].with_features({n: v[at] for n, v in coded.items()})
        yield made[key]


def _rows(log: "Log", stimuli: Mapping[str, Stimulus]) -> tuple[TableRow, ...]:
    trials = log.trials
    own = {name for role in COLUMNS for name in log.taken[role] if column_key(name) == role}
    names = [name for name in log.cells if name not in own]
    cells = zip(*(log.cells[name].tolist() for name in names), strict=True) if names else repeat(())

    def texts(role: str) -> list[str | None]:
        return [cell or None for cell in trials[role].tolist()]

    fields = (
        trials["row"].tolist(),
        _described(log, stimuli) if log.taken["features"] else map(stimuli.get, trials["stimulus"]),
        texts("category"),
        texts("phase"),
        trials["learn"].tolist(),
        trials["repeats"].tolist(),
        (dict(zip(names, row, strict=True)) for row in cells),
        texts("subject"),
        texts("response"),
        trials["rt"].astype(object).where(trials["rt"].notna(), None).tolist(),
        map(stimuli.get, trials["comparison"].tolist()),
    )
    return tuple(map(TableRow, *fields))


def _distinct_names(files: Sequence[Path], folder: Path, taken: list[str]) -> dict[Path, str]:
    """Stems, or where those clash, paths from the table's folder without or with the extension."""
    names = {file: unicodedata.normalize("NFC", file.stem) for file in files}
    for keep_extension in (False, True):
        counts = Counter([*names.values(), *taken])
        for file in [file for file, name in names.items() if counts[name] > 1]:
            relative = Path(os.path.relpath(file, folder))
            names[file] = (relative if keep_extension else relative.with_suffix("")).as_posix()
    return names
