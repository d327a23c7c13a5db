"""Folders that earlier releases wrote open whole, by every way of reading them.

Version 0.1 wrote `format-1*` and version 0.2 wrote `format-2`, whose pages and figures are left
out for their size. `format-digests.json` has the `digest` of each variable as 0.2 read it.
"""

import hashlib
import json
import pickle
import shutil
from contextlib import closing
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from perceptlab.protocols import (
    ProtocolError,
    Results,
    export,
    load_participant,
    rebuild_report,
    run,
    to_neo,
)

HERE = Path(__file__).parent
DIGESTS = json.loads((HERE / "format-digests.json").read_text("utf-8"))


def digest(variable):
    values = variable.values
    content = values.tolist() if values.dtype.kind in "OU" else values.astype("<f8").tobytes()
    return hashlib.sha256(repr((variable.dims, values.shape, content)).encode()).hexdigest()[:10]


@pytest.fixture
def copy_of(tmp_path):
    return lambda name: shutil.copytree(HERE / name, tmp_path / "old")


@pytest.mark.parametrize("name", DIGESTS)
def test_every_variable_has_the_values_that_its_release_read(name):
    with closing(Results(HERE / name)) as results:
        variables = dict(results.first.variables)
        for index in results.first["kept"].values:
            for number, trial in enumerate(results.recordings(participant=index)):
                variables |= {f"{index}/{number}/{n}": v for n, v in trial.variables.items()}
        assert {n: digest(variable) for n, variable in variables.items()} == DIGESTS[name]


@pytest.mark.parametrize("name", ["seeds", "sweep", "sparse"])
def test_a_report_is_rebuilt_with_the_same_tables(name, copy_of):
    folder = copy_of(f"format-2/{name}")
    tables = {path: pd.read_csv(path, dtype=str) for path in folder.rglob("*.csv")}
    for path in tables:
        path.unlink()
    page = rebuild_report(folder, quiet=True).report.read_text("utf-8")
    assert tables
    for path, table in tables.items():  # a later version may add columns
        pd.testing.assert_frame_equal(pd.read_csv(path, dtype=str)[table.columns], table)
    assert "<img" in page and "is missing" not in page and "with perceptlab 0.2.0" in page


def test_weights_that_are_held_as_seeds_come_back_by_any_index():
    path = HERE / "format-2" / "seeds" / "main.nc"
    assert xr.load_dataset(path)["w_recurrent"][:, 0].isnull().all()
    with closing(Results(path.parent)) as results:
        stored = results["main"]["w_recurrent"]
        whole = stored.compute().values
        for key in np.s_[(1, 0, 3, 4), (-1, 0), ([2, 0], 0, 5, slice(None, None, -7)), 1:, ::-1]:
            np.testing.assert_array_equal(stored[key], whole[key])
        with pickle.loads(pickle.dumps(results["main"])) as sent:
            np.testing.assert_array_equal(sent["w_recurrent"], whole)
    kept = load_participant(path, 2)
    np.testing.assert_array_equal(kept.weights("recurrent", "initial"), whole[2, 0])
    np.testing.assert_array_equal(kept.weights("recurrent"), whole[2, -1])


def test_other_draws_are_not_passed_off_as_the_saved_ones(tmp_path):
    with h5py.File(shutil.copy(HERE / "format-2" / "seeds" / "main.nc", tmp_path), "r+") as file:
        noted = file["w_recurrent"].attrs
        noted["initial_draws"] = noted["initial_draws"].replace(", 0.2, ", ", 0.25, ")
    with pytest.raises(ProtocolError, match="draws other initial weights"):
        load_participant(tmp_path / "main.nc")


@pytest.mark.usefixtures("no_figures")
def test_a_folder_with_seeds_grows_into_one_with_the_weights(copy_of):
    folder = copy_of("format-2/seeds")
    grown = xr.load_dataset(run("three", folder, participants=4, jobs=1, quiet=True).files["main"])
    assert grown["w_recurrent"].notnull().all() and grown.sizes["kept"] == 4
    with closing(Results(HERE / "format-2" / "seeds")) as old:
        xr.testing.assert_equal(grown["w_recurrent"][:3], old["main"]["w_recurrent"])


def test_stored_recordings_are_exported(copy_of):
    folder = copy_of("format-2/sparse")
    written = [path.name for path in export(folder)]
    assert written == ["main-0.nwb", "main-0.mat", "main-1.nwb", "main-1.mat"]
    (trial,), (segment,) = Results(folder).recordings(), to_neo(Results(folder)).segments
    spikes = sum(len(train) for train in segment.spiketrains if train.name.startswith("cells"))
    assert spikes == trial.sizes["cells_spike"] > 0
