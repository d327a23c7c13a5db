"""Result files give back every value, to perceptlab and to other readers."""

import pickle
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import brian2
import h5netcdf
import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays, scalar_dtypes

from perceptlab.circuits import Attractor, Classifier, Period, Wiring
from perceptlab.circuits.attractor import symmetric_uniform
from perceptlab.protocols import (
    Participant,
    Protocol,
    Train,
    load_participant,
    run,
)
from perceptlab.protocols.cohorts.loading import load_protocol
from perceptlab.protocols.results.journal import Journal
from perceptlab.protocols.results.packing import pack, unpack
from perceptlab.protocols.results.variables import NewGroup
from perceptlab.stimuli import Stimulus

HORSES = {"conditions": "main", "jobs": 1, "quiet": True, "seed": 4}


def initial(results, index):
    pool = results.descriptions["main"]["pool"]
    return Participant(load_protocol("horse").circuit, 4, index, pool=pool).weights("recurrent")


@pytest.fixture(scope="module")
def horses(tmp_path_factory):
    results = run("horse", tmp_path_factory.mktemp("horses"), participants=3, **HORSES)
    yield results
    results.close()


def test_plain_xarray_gives_the_initial_weights(horses):
    path = horses.files["main"]
    stored = xr.load_dataset(path)["w_recurrent"]
    whole = np.array([initial(horses, index) for index in range(3)])
    np.testing.assert_array_equal(stored.sel(snapshot="initial"), whole)
    np.testing.assert_array_equal(stored[[2, 0], 0, 5, ::-7], whole[[2, 0], 5, ::-7])
    assert stored[1, 0, 3, 4] == whole[1, 3, 4]
    kept = load_participant(path, 2, after="initial")
    np.testing.assert_array_equal(kept.weights("recurrent"), whole[2])


def test_a_file_keeps_them_as_it_grows(horses, tmp_path):
    with xr.open_dataset(run("horse", tmp_path, participants=2, **HORSES).files["main"]) as plain:
        np.testing.assert_array_equal(plain["w_recurrent"][1, 0], initial(horses, 1))
    for participants in (3, 4):
        grown = run("horse", tmp_path, participants=participants, **HORSES)
        xr.testing.assert_equal(grown["main"]["w_recurrent"][:3], horses["main"]["w_recurrent"])
        np.testing.assert_array_equal(
            grown["main"]["w_recurrent"][-1, 0], initial(grown, participants - 1)
        )
        grown.close()


def test_many_snapshots_with_rows_of_zeros_come_back(tmp_path):
    protocol = Protocol("phases", Attractor(rows=5, cols=21))
    shown = [Stimulus("s", each) for each in np.random.default_rng(0).random((2, 5, 21)) < 0.4]
    phases = [Train(f"day {day}", shown, draws=3) for day in range(8)]
    protocol.condition("main", lambda _: phases)
    with closing(run(protocol, tmp_path, participants=1, jobs=1, quiet=True)) as results:
        pool, stored = results.descriptions["main"]["pool"], results.first["w_recurrent"][0].values
    again = Participant(protocol.circuit, pool=pool).run(*phases)
    np.testing.assert_array_equal(stored, [again.weights("recurrent", n) for n in again.history])
    assert 0 < stored[-1].any(axis=1).mean() < 0.7


@pytest.mark.parametrize("size", [1, 2, 64, 150])
def test_the_draws_fill_the_upper_triangle_row_by_row(size):
    expected, above = np.zeros((size, size)), np.triu_indices(size, 1)
    raw = np.random.PCG64(size).random_raw(len(above[0]))
    expected[above] = 0.2 + 0.8 * ((raw >> 11) * 2.0**-53)
    drawn = symmetric_uniform(np.random.default_rng(size), size, Attractor().initial_low)
    np.testing.assert_array_equal(drawn, expected + expected.T)


@pytest.mark.parametrize("dynamics", ["discrete", "cortical"])
def test_other_readers_see_what_results_gives(dynamics, tmp_path):
    settings = {"learning.draws": 2, "learning.record": "0"}
    options = HORSES | {"dynamics": dynamics, "settings": settings, "participants": 1}
    with closing(run("three", tmp_path, **options)) as results:
        ours = pickle.loads(pickle.dumps(results["main"]))
        with xr.open_dataset(results.files["main"], engine="h5netcdf") as theirs, ours:
            xr.testing.assert_identical(ours, theirs)
            assert ours.dtypes == theirs.dtypes
        with h5netcdf.File(results.files["main"]) as file:
            assert not list(chunks_past_a_fixed_axis(file))
        for group in ("film", "recordings/0/0"):
            with xr.open_dataset(results.files["main"], engine="h5netcdf", group=group) as inner:
                xr.align(inner, ours.coords.to_dataset(), join="exact")
                assert all(ours.sizes.get(axis, n) == n for axis, n in inner.sizes.items())


def test_axes_that_grow_are_empty_or_share_a_name(tmp_path):
    with h5py.File(tmp_path / "odd.nc", "w", track_order=True) as root, NewGroup(root) as file:
        file.store("time", ("cell", "time"), np.eye(2))
        file.store("none", ("spike",), np.zeros(0))
        file.store("one", (), 1.5)
        for name, count in (("short", 2), ("long", 3)):
            dataset = file.define(name, ("synapse",), np.zeros(0), fillvalue=-1)
            file.grow("synapse", count)
            dataset[:count] = 7
    expected = {"time": (("cell", "time"), np.eye(2)), "none": ("spike", np.zeros(0)), "one": 1.5}
    expected |= {"short": ("synapse", [7, 7, -1]), "long": ("synapse", [7, 7, 7])}
    xr.testing.assert_equal(xr.load_dataset(tmp_path / "odd.nc"), xr.Dataset(expected))


def test_zeros_signs_and_noise_come_back_to_the_bit(tmp_path):
    values = np.zeros((1001, 20))
    values[300], values[700:] = -0.0, np.random.default_rng(0).random((301, 20))
    with h5py.File(tmp_path / "a.nc", "w", track_order=True) as root, NewGroup(root) as file:
        assert file.store("w", ("post", "pre"), values).id.get_storage_size() < values.nbytes / 2
    assert xr.load_dataset(tmp_path / "a.nc")["w"].values.tobytes() == values.tobytes()


class Sparse(Classifier):
    size: int = 4

    def build(self):
        retina = brian2.NeuronGroup(self.size**2, "a : 1")
        cells = brian2.NeuronGroup(self.outputs, "out : 1\nteacher : 1")
        synapses = brian2.Synapses(retina, cells, "w : 1\nout_post = w * a_pre : 1 (summed)")
        synapses.connect(p=0.5)
        synapses.w = "rand()"
        return Wiring(
            [retina, cells, synapses],
            stimulus=retina.a,
            teacher=cells.teacher,
            responses={"out": cells.out},
            learned=[synapses.w],
            training=[Period(brian2.ms)],
            testing=[Period(brian2.ms)],
        )


def chunks_past_a_fixed_axis(group):
    """netCDF's own library, and so `nccopy`, refuses these."""
    for name, variable in group.variables.items():
        for axis, chunk in zip(variable.dimensions, variable.chunks or (), strict=False):
            if chunk > group.dimensions[axis].size and not group.dimensions[axis].isunlimited():
                yield name, axis, chunk
    for inner in group.groups.values():
        yield from chunks_past_a_fixed_axis(inner)


@pytest.mark.usefixtures("no_figures")
def test_no_chunk_is_longer_than_a_fixed_axis(horses, tmp_path):
    protocol = Protocol("sparse", Sparse())
    shown = [Stimulus("a", np.eye(4)), Stimulus("b", 1 - np.eye(4))]
    protocol.condition("main", [Train("learning", shown, categories=["a", "b"], cycles=1)])
    sparse = run(protocol, tmp_path, participants=3, jobs=1, quiet=True)
    assert "synapses_synapse" in xr.load_dataset(sparse.files["main"]).dims
    for results in (sparse, horses):
        with h5netcdf.File(results.files["main"]) as file:
            assert not list(chunks_past_a_fixed_axis(file))


@given(
    st.lists(arrays(scalar_dtypes(), array_shapes(min_dims=0, min_side=0)), max_size=3), st.data()
)
def test_a_packed_outcome_comes_back_whole_or_not_at_all(small, data):
    def bits(values):
        return [(array.dtype, array.shape, array.tobytes()) for array in values["arrays"]]

    values = {"name": "马", "arrays": [*small, *small]}
    packed = pack(values)
    back = unpack(packed)
    assert back["name"] == "马" and bits(back) == bits(values)
    assert not small or back["arrays"][0] is back["arrays"][len(small)]
    at = data.draw(st.integers(0, len(packed) - 1))
    with TemporaryDirectory() as folder:
        journal = Journal(Path(folder))
        packed = pack({"evidence": "made from", "value": values})
        for damaged in (packed[:at], packed[:at] + bytes([packed[at] ^ 1]) + packed[at + 1 :]):
            journal.save("main", 0, damaged)
            assert not journal.evidence("main") or bits(journal.read("main", 0)) == bits(values)
