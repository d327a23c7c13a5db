"""Which rows of a table show a picture, or a pair of them, and where the files are."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import pandas as pd

from perceptlab.stimuli.folders import Locator, names_an_image
from perceptlab.stimuli.stimulus import FilePath, StimulusError
from perceptlab.stimuli.tables.cells import (
    BLANK_CELL,
    MISSING,
    column_key,
    image_in,
    is_screen,
    listed,
)
from perceptlab.stimuli.tables.log import Log, converted, is_filled
from perceptlab.stimuli.tables.remedies import column_option, in_expression, option, quoted
from perceptlab.stimuli.tables.roles import NO_COLUMN, agree, named, take

_OTHER_MEDIA = re.compile(r"""\.(mp3|wav|ogg|m4a|flac|aac|mp4|webm|mov|avi|ogv)["'\]]*$""", re.I)
_SAMPLE = 20  # distinct cells, by which a column of names without extensions is judged
_MOST_SCREENS = 20  # without a picture, for each trial
_WITHOUT_PICTURES = f"{option('features', 'A,B')} for columns that describe the stimuli"


def _shows(cells: pd.Series) -> pd.Series:
    return cells.isin([cell for cell in cells.unique() if names_an_image(image_in(cell))])


def _pair_in(cell: str) -> list[str]:
    with suppress(ValueError):
        pair = json.loads(cell) if cell.startswith('["') else []
        if len(pair) == 2 and all(names_an_image(image_in(str(part))) for part in pair):
            return list(pair)
    return [cell, ""]


def _split_pairs(log: Log) -> None:
    """jsPsych's same-different plugins save both pictures in one cell, as a list."""
    for name in log.taken["stimulus"] or named(log, "stimulus"):
        pairs, second = converted(log.column(name), _pair_in), f"{name} (second)"
        if pairs.str[1].any():
            log.cells[second] = pairs.str[1]
            log.cells[name] = log.trials["stimulus"] = pairs.str[0]
            take(log, "comparison", [second])


class Images:
    """Finds the files of a log. It gives "(blank)" for a trial that shows nothing."""

    def __init__(self, log: Log, images: FilePath | Mapping[str, object] | None) -> None:
        self._log, self._locator = log, Locator()
        self._given = images if isinstance(images, Mapping) else {}
        own = log.path if log.path.is_dir() else log.path.parent
        # PsychoPy saves logs in `data`, beside the images.
        self._folders = [own, own.resolve().parent]
        if images and not isinstance(images, Mapping):
            self._folders = [Path(images)]
        self._rivals: list[str] = []  # columns that could each be the stimulus, and disagree

    def take_columns(self, has_features: bool) -> list[str]:
        """Take the stimulus. Give the other columns that have images."""
        log = self._log
        if "comparison" not in log.asked:
            _split_pairs(log)
        showing = [name for name in log.spare_columns() if _shows(log.cells[name]).any()]
        if "stimulus" in log.asked:
            return showing
        called = named(log, "stimulus")
        names = [name for name in called if name in showing or self._has_stems(name, any)]
        names = names or showing
        if not names and not has_features:
            names = called or [name for name in log.spare_columns() if self._has_stems(name, all)]
        if not names and not has_features:
            raise log.error(
                "has no column named 'stimulus', and none of image files. It has "
                f"{listed(log.cells.columns)}. Add:",
                f"{column_option('stimulus', 'NAME')} for the column that names the images",
                _WITHOUT_PICTURES,
            )
        pictures = log.cells[names].apply(lambda cells: converted(cells, image_in))
        take(log, "stimulus", names if agree(pictures) else names[:1])
        self._rivals = [] if agree(pictures) else names
        return [name for name in showing if name not in log.taken["stimulus"]]

    def shown(self) -> pd.Series:
        """The rows that seem to show a picture, by which the other columns are judged."""
        cells = self._log.trials["stimulus"]
        return _shows(cells) if _shows(cells).any() else cells != ""

    def take_comparison(self, others: list[str]) -> None:
        """A column is the second picture if the right answer is whether it equals the first."""
        log, trials = self._log, self._log.trials
        is_open = "comparison" not in log.asked and not log.taken["comparison"]
        for name in others if is_open else ():
            pairs = _shows(log.cells[name]) & is_filled(trials["category"])
            is_same = (log.cells[name] == trials["stimulus"])[pairs].rename("same")
            answers = trials.loc[pairs, ["file", "subject", "category"]].join(is_same)
            people = answers.drop_duplicates().groupby(["file", "subject"])
            is_one_to_one = people.nunique().eq(people.size(), axis=0).all(axis=None)
            decides = is_same.nunique() == 2 and is_one_to_one
            if decides or column_key(name) == "comparison":
                take(log, "comparison", [name])
                break
        names = [name for name in self._rivals if name not in log.taken["comparison"]]
        if len(names) > 1:
            pair = option("column", f"stimulus={names[0]}", f"comparison={names[1]}")
            alone = [column_option("stimulus", name) for name in names[:5]]
            raise log.error(
                f"has several columns that could be the stimulus: {listed(names)}. Add:",
                *(f"{choice} if only this is judged" for choice in alone),
                f"{pair} if people said whether the two are the same",
            )

    def locate(self, others: list[str]) -> None:
        """Put the files in place of the cells, and skip the rows of other screens."""
        log, trials = self._log, self._log.trials
        labelled = is_filled(trials["category"])
        written = converted(trials["stimulus"], image_in).where(
            labelled, converted(trials["stimulus"], lambda cell: image_in(cell, is_labelled=False))
        )
        first = next(filter(names_an_image, written.unique()), written[written != ""].min())
        folders = [f for f in self._folders if written.any() and self._locator.has(f, first)]
        if folders and folders[0] != self._folders[0]:
            log.notes.append("The images were found from the folder above the table's.")
        self._folders = folders or self._folders
        found = converted(written, self._find)
        failed = found.map(lambda file: isinstance(file, StimulusError))
        media = written.isin([cell for cell in written.unique() if _OTHER_MEDIA.search(cell)])
        kinds = log.cells.get("trial_type", pd.Series("", trials.index))
        is_other_kind = (kinds != "") & ~kinds.isin(kinds[~failed]) & (not failed.all())
        doubtful = pd.concat([written, labelled, is_other_kind], axis=1)[failed & ~media]
        for at, *screen in doubtful.set_axis(range(3), axis=1).drop_duplicates().itertuples():
            if not is_screen(*screen):
                remedies = self._remedies(others) if failed.all() else []
                raise log.error(found[at].args[0], *remedies, rows=trials.index == at)
        count, lost = int((~failed).sum()), failed & labelled & is_filled(trials["response"])
        if not count or failed.sum() > _MOST_SCREENS * (count + 1) or lost.sum() > count:
            column = log.taken["stimulus"][0]
            remedies = self._remedies(others)
            if count:
                ending = quoted(written[~failed].iloc[0][-4:])
                rows = option("where", f"{in_expression(column)}.str.contains({ending})")
                remedies.append(f"{rows} if only those are trials")
            cause = f"only {count:,} of {len(trials):,} rows have an image in {column!r}. Add:"
            raise log.error(cause, *remedies)
        trials["stimulus"] = found.where(~failed, "")
        log.skip(media, "with a sound or a film")
        log.skip(failed[~media], "without an image")
        log.trials["comparison"] = log.parsed("comparison", self._find_second)

    def _remedies(self, others: list[str]) -> list[str]:
        columns = [f"{column_option('stimulus', name)} for its images" for name in others[:5]]
        return [*columns, f"{column_option('stimulus', NO_COLUMN)} {_WITHOUT_PICTURES}"]

    def _has_stems(self, name: str, how_many: Callable[[Iterable[bool]], bool]) -> bool:
        """File managers hide extensions, so people leave them out."""
        cells = self._log.cells[name]
        sample = cells[is_filled(cells)].unique()[:_SAMPLE]
        return len(sample) > 0 and any(
            how_many(cell.casefold() == BLANK_CELL or self._locator.has(f, cell) for cell in sample)
            for f in self._folders
        )

    def _find(self, cell: str) -> str | StimulusError:
        if column_key(cell) == BLANK_CELL:
            return BLANK_CELL
        if self._given:
            return cell if cell in self._given else StimulusError(f"{cell!r} is no Stimulus.")
        try:
            return str(self._locator.find(self._folders[0], cell))
        except StimulusError as error:
            return error

    def _find_second(self, cell: str) -> str:
        found = self._find(image_in(cell)) if cell.casefold() not in MISSING else ""
        if isinstance(found, StimulusError):
            raise found
        return found
