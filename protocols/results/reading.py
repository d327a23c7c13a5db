"""Saved results, as figures and users see them."""

import html
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results import netcdf
from perceptlab.protocols.results.collection import read_collection
from perceptlab.protocols.results.folder import PARTICIPANTS, RunFolder

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr


class Report:
    """A folder with a report and a table of claims."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self.report = self.folder / "report.html"

    @property
    def claims(self) -> "pd.DataFrame":
        return self._table("claims.csv")

    @property
    def failures(self) -> list[str]:
        """Of a sweep: each point that could not run, with the cause."""
        collection = read_collection(RunFolder(self.folder))
        members = collection.members if collection else []
        return [f"{member.folder}: {member.error}" for member in members if member.error]

    def _table(self, name: str) -> "pd.DataFrame":
        import pandas as pd

        labels = "condition", "claim", "measure", "phase", "stimulus", "category", "choice"
        text = dict.fromkeys((*labels, "subject", "group", "response", "capped"), str)
        return pd.read_csv(self.folder / name, dtype=text, keep_default_na=False, na_values=[""])

    def _repr_html_(self) -> str:
        page = html.escape(self.report.read_text("utf-8"))
        return f'<iframe srcdoc="{page}" style="width:100%;height:640px;border:0"></iframe>'


class Results(Report, Mapping[str, "xr.Dataset"]):
    """The folder of one run. `results[condition]` is that condition's dataset."""

    def __init__(self, folder: str | Path) -> None:
        super().__init__(folder)
        headers = RunFolder(self.folder).headers()
        if not headers:  # a file under another name is a copy, unless there is nothing else
            found = ((path, netcdf.read_header(path)) for path in self.folder.glob("[!.]*.nc"))
            headers = {path: header for path, header in found if header}
        if (
            len({(each["protocol"], each["seed"], each["reading"]) for each in headers.values()})
            > 1
        ):
            raise ProtocolError(f"{folder} holds result files of different runs. Keep one run's.")
        if not headers and (self.folder / "fit.csv").exists():
            raise ProtocolError(f"{folder} holds a fit. To redraw its report, repeat the fit.")
        if not headers:
            raise ProtocolError(f"{folder} holds no perceptlab results.")
        about = {path: json.loads(header["description"]) for path, header in headers.items()}
        paths = sorted(headers, key=lambda path: about[path]["position"])
        self.files = {headers[path]["condition"]: path for path in paths}
        self.headers = {headers[path]["condition"]: headers[path] for path in paths}
        self.descriptions = {headers[path]["condition"]: about[path] for path in paths}
        self._open: dict[str, xr.Dataset] = {}

    def __getitem__(self, condition: str) -> "xr.Dataset":
        from perceptlab.protocols.results.datasets import open_dataset

        if condition not in self.files:
            raise KeyError(unknown("condition", condition, self.files))
        if condition not in self._open:
            self._open[condition] = open_dataset(self.files[condition])
        return self._open[condition]

    def __iter__(self) -> Iterator[str]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].close()

    @property
    def first(self) -> "xr.Dataset":
        """The first condition: in the built-in protocols, the main one."""
        return self[next(iter(self))]

    @property
    def trials(self) -> "pd.DataFrame":
        return self._table("trials.csv")

    @property
    def measures(self) -> "pd.DataFrame":
        return self._table("measures.csv")

    @property
    def comparisons(self) -> "pd.DataFrame":
        return self._table("comparisons.csv")

    @property
    def participants(self) -> "pd.DataFrame":
        return self._table(PARTICIPANTS)

    def parameters(self, condition: str | None = None) -> dict[str, Any]:
        return dict(json.loads(self.headers[condition or next(iter(self))]["parameters"]))

    def recordings(self, condition: str | None = None, participant: int = 0) -> "list[xr.Dataset]":
        """A kept participant's recorded trials; `phase`, `trial` and `stimulus` are attributes."""
        import xarray as xr

        path = self.files[condition or next(iter(self))]
        return [
            xr.Dataset(
                {n: (*each[:2], {"units": each.unit}) for n, each in recording.items()}, attrs=about
            )
            for about, recording in netcdf.read_recordings(path, participant)
        ]


def notes_of(data: "xr.Dataset", who: slice = slice(None)) -> dict[str, Any]:
    """The text that passes through, by column. Each broadcasts to (participant, probe)."""
    if "note_code" in data:
        cells = data["note_text"].values.astype(object, copy=False)[data["note_code"][who].values]
    elif "probe_note" in data:
        cells = data["probe_note"].values
    else:
        return {}
    return {str(name): cells[..., at] for at, name in enumerate(data["note"].values)}
