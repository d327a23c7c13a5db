"""Saved results, as figures and users see them."""

import html
import json
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.spike_counts import Facts, Window, counted
from perceptlab.protocols.results import netcdf
from perceptlab.protocols.results.collection import read_collection
from perceptlab.protocols.results.folder import PARTICIPANTS, SCORECARD, RunFolder
from perceptlab.protocols.results.sharing import to_read
from perceptlab.stimuli import Stimulus

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

OF_A_TRIAL = {"shown", "teacher", "choice", "response_time"}


class Report:
    """A folder with a report and a table of claims, as `sweep` and `replicate` return it.

    In a notebook it shows the report's first findings, with their figure.

    Attributes
    ----------
    folder
        The folder's path.
    report
        The path of its `report.html`.
    """

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.report = self.folder / "report.html"

    @property
    def claims(self) -> "pd.DataFrame":
        """`claims.csv`: how many participants passed each claim in each condition."""
        return self._table("claims.csv")

    @property
    def failures(self) -> list[str]:
        """The points of a sweep that could not run, each with its cause."""
        collection = read_collection(RunFolder(self.folder))
        members = collection.members if collection else []
        return [f"{member.folder}: {member.error}" for member in members if member.error]

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        labels = "condition", "claim", "measure", "phase", "stimulus", "category", "choice"
        text = dict.fromkeys((*labels, "subject", "group", "response", "capped"), str)
        return pd.read_csv(self.folder / name, dtype=text, keep_default_na=False, na_values=[""])

    def _repr_html_(self) -> str:
        page = self.report.read_text("utf-8")
        first_screen = page[page.index("<h1>") :].partition("</section>")[0]
        whole = f"<p>The whole report is <code>{html.escape(str(self.report))}</code>.</p>"
        return f"{first_screen.replace('h1>', 'h3>', 2)}</section></div>{whole}"


class Scorecard(Report):
    """The folder that `score` wrote. Each run behind it is a `Results` in a folder within."""

    @property
    def effects(self) -> "pd.DataFrame":
        """`scorecard.csv`: a row for each effect and model, with its verdict."""
        return self._table(SCORECARD)


class Results(Report, Mapping[str, "xr.Dataset"]):
    """The saved results of one run, as `run` returns them.

    It maps the name of each condition to an xarray dataset of all that was simulated in it, whose
    values are read from disk when they are asked for. `docs/results.md` lists the variables. The
    tables come as pandas data frames.

    Parameters
    ----------
    folder
        The folder that the run wrote.

    Attributes
    ----------
    files
        By condition, the path of its result file.
    headers
        By condition, that file's attributes, such as `seed` and `dynamics`.
    descriptions
        By condition, what the file says of its phases, claims and figures.

    Examples
    --------
    >>> from perceptlab.protocols import Results, run
    >>> _ = run("three", "results/three", participants=1, quiet=True)
    >>> results = Results("results/three")
    >>> results["main"]["w_recurrent"].dims
    ('kept', 'snapshot', 'post', 'pre')
    >>> results.close()
    """

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        headers = RunFolder(self.folder).headers()
        if not headers:  # a file under another name is a copy, unless there is nothing else
            found = ((path, netcdf.read_header(path)) for path in self.folder.glob("[!.]*.nc"))
            headers = {path: header for path, header in found if header}
        runs = {(own["protocol"], own["seed"], own["reading"]) for own in headers.values()}
        if len(runs) > 1:
            raise ProtocolError(f"{folder} holds result files of different runs. Keep one run's.")
        if not runs and (self.folder / "fit.csv").exists():
            raise ProtocolError(f"{folder} holds a fit. To redraw its report, repeat the fit.")
        if not runs:
            raise ProtocolError(f"{folder} holds no perceptlab results.")
        about = {path: json.loads(header["description"]) for path, header in headers.items()}
        paths = sorted(headers, key=lambda path: about[path]["position"])
        self.files = {headers[path]["condition"]: path for path in paths}
        self.headers = {headers[path]["condition"]: headers[path] for path in paths}
        self.descriptions = {headers[path]["condition"]: about[path] for path in paths}
        self._open: dict[str, xr.Dataset] = {}

    def __getitem__(self, condition: str) -> "xr.Dataset":
        from perceptlab.protocols.results.formats import complete_format_1

        if condition not in self.files:
            raise KeyError(unknown("condition", condition, self.files))
        if condition not in self._open:
            data = netcdf.open_dataset(to_read(self.files[condition]))
            complete_format_1(data)
            self._open[condition] = data
        return self._open[condition]

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        """Close the result files. They open again if a condition is asked for later."""
        while self._open:
            self._open.popitem()[1].close()

    @property
    def first(self) -> "xr.Dataset":
        """The dataset of the first condition, which in the built-in protocols is the main one."""
        return self[next(iter(self))]

    @property
    def trials(self) -> "pd.DataFrame":
        """`trials.csv`: a row for each participant and each trial in which they responded."""
        return self._table("trials.csv")

    @property
    def measures(self) -> "pd.DataFrame":
        """`measures.csv`: each participant's value of each measure, if the protocol has any."""
        return self._table("measures.csv")

    @property
    def comparisons(self) -> "pd.DataFrame":
        """`comparisons.csv`: each measure's differences between conditions, with 95% intervals."""
        return self._table("comparisons.csv")

    @property
    def participants(self) -> "pd.DataFrame":
        """`participants.csv`: each one's group, drawn parameters and trials, if these differ."""
        return self._table(PARTICIPANTS)

    def parameters(self, condition: str | None = None) -> dict[str, Any]:
        """The values that a condition, by default the first, ran with, named as for `--set`."""
        return dict(json.loads(self.headers[condition or next(iter(self))]["parameters"]))

    def recordings(self, condition: str | None = None, participant: int = 0) -> "list[xr.Dataset]":
        """A participant's recorded trials, each as a dataset of traces and spikes.

        The attributes `phase`, `trial` and `stimulus` say which trial it is. Times are in ms,
        and each variable names its unit in its attribute `units`.

        Parameters
        ----------
        condition
            The condition's name, by default the first.
        participant
            The participant's number, from 0. Only kept participants are recorded.
        """
        return netcdf.read_recordings(self.files[condition or next(iter(self))], participant)

    def stimuli(self, condition: str | None = None) -> list[Stimulus]:
        """The pictures and movies of a condition, by default the first, as `shown` numbers them."""
        return netcdf.read_stimuli(self[condition or next(iter(self))])

    def spike_counts(
        self,
        phase: str,
        group: str = "units",
        window: Window | None = None,
        condition: str | None = None,
        participant: int = 0,
    ) -> "xr.DataArray":
        """How often each cell fired in each recorded trial of a phase, as (trial, cell).

        Along `trial`, it is labelled with `stimulus`, `category`, `choice` and `response_time`.

        Parameters
        ----------
        phase
            The phase's name.
        group
            The name of the cells' Brian2 group.
        window
            When to start and to stop counting, in ms from the start of a trial. By default all
            of a trial counts.
        condition, participant
            As in `recordings`.
        """
        condition = condition or next(iter(self))
        facts_of = trial_facts(self, condition, participant)
        spikes = netcdf.read_spikes(self.files[condition], participant, phase)
        return counted(phase, [(facts_of(phase, n), traces) for n, traces in spikes], group, window)


def trial_facts(results: Results, condition: str, participant: int) -> Callable[[str, int], Facts]:
    """A function from a phase and the number of a trial to what happened to this participant."""
    data = results[condition]
    if not 0 <= participant < data.sizes["participant"]:
        raise ProtocolError(f"{condition!r} has no participant {participant}.")
    own = {name: data[name][participant].values for name in data.keys() & OF_A_TRIAL}
    orders = results.descriptions[condition].get("orders") or [data["snapshot"].values[1:]]
    starts = dict(zip(orders[participant % len(orders)], data["trials_done"].values, strict=False))
    probes = {trial: n for n, trial in enumerate(np.asarray(data.get("probe_trial", ())))}
    names, labels = data["stimulus"].values, [*map(str, np.asarray(data.get("output", ()))), ""]

    def facts_of(phase: str, number: int) -> Facts:
        trial, category, choice, seconds = starts[phase] + number, "", "", np.nan
        if "teacher" in own and own["teacher"][trial].any():
            category = labels[own["teacher"][trial].argmax()]
        if "choice" in own and trial in probes:
            choice = labels[own["choice"][probes[trial]]]  # the last is for no choice
        if "response_time" in own and trial in probes:
            seconds = float(own["response_time"][probes[trial]])
        return Facts(phase, number, str(names[own["shown"][trial]]), category, choice, seconds)

    return facts_of


def notes_of(data: "xr.Dataset", who: slice = slice(None)) -> dict[str, Any]:
    """The text that passes through, by column. Each broadcasts to (participant, probe)."""
    if "note_code" in data:
        cells = data["note_text"].values.astype(object, copy=False)[data["note_code"][who].values]
    elif "probe_note" in data:
        cells = data["probe_note"].values
    else:
        return {}
    return {str(name): cells[..., at] for at, name in enumerate(data["note"].values)}
