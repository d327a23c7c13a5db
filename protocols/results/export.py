"""Recordings as Neo objects and as NWB files. Needs the `export` extra."""

from collections.abc import Iterator
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.results.files import ForHDF5, file_name
from perceptlab.protocols.results.folder import EXPORTS, RunFolder
from perceptlab.protocols.results.reading import Results, trial_facts

if TYPE_CHECKING:
    import neo
    import pynwb
    import xarray as xr

TRIAL_COLUMNS = {
    "phase": "the phase of the protocol",
    "trial": "the trial's number in its phase, from 0",
    "stimulus": "the name of what was shown",
    "category": "the right answer, or empty if there was none",
    "choice": "the answer that was given, or empty if there was none",
    "response_time": "the seconds from the onset of the stimulus to the answer, or NaN",
}
MARGIN = 1e-6  # seconds by which a trial ends before the next, since pynapple would trim it so


def _spike_trains(trial: "xr.Dataset") -> Iterator[tuple[str, int, Array]]:
    """Population, neuron, and its spike times in ms."""
    for name in (str(group) for group in trial.coords if f"{group}_spike_time" in trial):
        times, neurons = trial[f"{name}_spike_time"].values, trial[f"{name}_spike_neuron"].values
        for neuron in range(trial.sizes[name]):
            yield name, neuron, times[neurons == neuron]


def _traces(trial: "xr.Dataset") -> Iterator[tuple[str, Array, str]]:
    for name, trace in trial.data_vars.items():
        if "time" in trace.dims:
            unit = trace.attrs["units"]
            yield str(name), trace.values, "dimensionless" if unit == "1" else unit


def _weights(trial: "xr.Dataset") -> list[tuple[str, Array]]:
    return [(name, trial[name].values) for name in map(str, trial) if name.startswith("w_")]


def _duration_ms(trial: "xr.Dataset") -> float:
    return trial.sizes["time"] * float(trial.dt_ms)


def _label(trial: "xr.Dataset") -> str:
    return f"{trial.phase}, trial {trial.trial}: {trial.stimulus}"


def to_neo(results: Results, condition: str | None = None, participant: int = 0) -> "neo.Block":
    """Give a participant's recorded trials as a Neo block, with a segment for each.

    A segment's annotations are the trial's phase, number, stimulus, category, choice and response
    time, and any recorded weights.

    Parameters
    ----------
    results
        The results of a run.
    condition
        The condition's name, by default the first.
    participant
        The number of a kept participant, from 0.
    """
    import neo
    import quantities

    block, ms = neo.Block(name=f"participant {participant}"), quantities.ms
    facts_of = trial_facts(results, condition or next(iter(results)), participant)
    for trial in results.recordings(condition, participant):
        facts = facts_of(trial.phase, trial.trial)._asdict()
        segment, end = neo.Segment(name=_label(trial), **facts), _duration_ms(trial) * ms
        segment.spiketrains = [
            neo.SpikeTrain(times * ms, t_stop=end, name=f"{population} {neuron}")
            for population, neuron, times in _spike_trains(trial)
        ]
        segment.annotate(**dict(_weights(trial)))
        for name, values, unit in _traces(trial):
            if len(values) == 1:  # Neo's MAT reader would mistake its channels for samples
                segment.annotate(**{name: values[0]})
            else:
                period = float(trial.dt_ms) * ms
                signal = neo.AnalogSignal(values, unit, sampling_period=period, name=name)
                segment.analogsignals.append(signal)
        block.segments.append(segment)
    return block


def to_nwb(results: Results, condition: str | None = None, participant: int = 0) -> "pynwb.NWBFile":
    """Give a participant's recorded trials as an NWB file, in which they follow each other.

    Its table `trials` has each one's phase, number, stimulus, category, choice and response time,
    and its table `units` has the spikes.

    Parameters
    ----------
    results
        The results of a run.
    condition
        The condition's name, by default the first.
    participant
        The number of a kept participant, from 0.
    """
    from pynwb import NWBFile, TimeSeries
    from pynwb.file import Subject

    condition = condition or next(iter(results))
    header = results.headers[condition]
    file = NWBFile(
        session_description=f"Simulation: {header['protocol']}, {condition}",
        identifier=f"{header['fingerprint']}-{participant}",
        session_start_time=datetime.fromtimestamp(results.files[condition].stat().st_mtime, UTC),
        notes=header["parameters"],
        subject=Subject(
            subject_id=str(participant),
            description="A simulated participant",
            species="Homo sapiens",
            sex="U",
            age="P0D/",
        ),
    )
    for column, description in TRIAL_COLUMNS.items():
        file.add_trial_column(column, description)
    facts_of = trial_facts(results, condition, participant)
    start, spikes = 0.0, dict[tuple[str, int], list[float]]()
    for number, trial in enumerate(results.recordings(condition, participant)):
        stop = start + _duration_ms(trial) / 1000
        file.add_trial(start, stop - MARGIN, **facts_of(trial.phase, trial.trial)._asdict())
        for name, values, unit in _traces(trial):
            about = {"unit": unit, "description": _label(trial)}
            if len(values) == 1:  # one moment is no time series
                file.add_scratch(
                    np.atleast_1d(values[0]), name=f"{name}_{number}", description=_label(trial)
                )
            else:
                rate = 1000 / float(trial.dt_ms)
                timing = {"starting_time": start, "rate": rate, **about}
                file.add_acquisition(TimeSeries(name=f"{name}_{number}", data=values, **timing))
        for name, values in _weights(trial):
            file.add_scratch(values, name=f"{name}_{number}", description=_label(trial))
        for population, neuron, times in _spike_trains(trial):
            spikes.setdefault((population, neuron), []).extend(start + times / 1000)
        start = stop
    if spikes:
        file.add_unit_column("population", "the group that the neuron belongs to")
        file.add_unit_column("neuron", "its index there")
    for (population, neuron), train in spikes.items():
        file.add_unit(spike_times=np.array(train), population=population, neuron=neuron)
    return file


def export(folder: str | Path) -> list[Path]:
    """Write every kept participant's recordings as NWB and as Neo's MAT files, and list these.

    Parameters
    ----------
    folder
        The folder that a run wrote. The files go into `exports/` there.
    """
    if not (find_spec("neo") and find_spec("pynwb")):
        raise ProtocolError("Exporting needs Neo and PyNWB. Install perceptlab's `export` extra.")
    import h5py
    from neo.io import NeoMatlabIO
    from pynwb import NWBHDF5IO

    results, written, own = Results(folder), [], RunFolder(Path(folder))
    own.recognise(results.headers.values())
    for condition, header in results.headers.items():
        for participant in range(header["participants"]):
            if not results.recordings(condition, participant):
                break
            stem = Path(folder, EXPORTS, f"{file_name(condition)}-{participant}")
            written += [Path(f"{stem}.nwb"), Path(f"{stem}.mat")]
            own.ledger.require_free(written[-2:])
            with (
                own.ledger.writing(written[-2]) as temporary,
                ForHDF5(temporary, "w+") as raw,
                NWBHDF5IO(mode="w", file=h5py.File(raw, "w")) as nwb,
            ):
                nwb.write(to_nwb(results, condition, participant))
            with own.ledger.writing(written[-1]) as temporary:
                NeoMatlabIO(str(temporary)).write_block(to_neo(results, condition, participant))
    if not written:
        raise ProtocolError(f"{folder} has no recordings. Run with --set PHASE.record=0 first.")
    return written
