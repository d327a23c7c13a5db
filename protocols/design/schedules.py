"""Checks a condition's phases against each other and against its circuit."""

from collections.abc import Sequence

from perceptlab.circuits import Circuit
from perceptlab.circuits.running.build import Build
from perceptlab.circuits.running.course import Course
from perceptlab.circuits.running.recording import variables_for
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.inputs import movies_among
from perceptlab.protocols.design.participant import INITIAL
from perceptlab.protocols.design.phases import Phase
from perceptlab.stimuli import Stimulus


def check_names(condition: str, phases: Sequence[Phase]) -> None:
    if not phases or not all(isinstance(phase, Phase) for phase in phases):
        raise ProtocolError(f"The condition {condition!r} needs a list of Train and Test phases.")
    tracks = [track.name for phase in phases for track in phase.track]
    for kind, names in (("phase", [INITIAL, *(p.name for p in phases)]), ("track", tracks)):
        if len(set(names)) < len(names):
            twice = next(name for name in names if names.count(name) > 1)
            raise ProtocolError(
                f"In {condition!r} the {kind} name {twice!r} is taken. Use another."
            )
    for phase in phases:
        phase.check_draw(phases)


def check_phase(phase: Phase, stimuli: Sequence[Stimulus], circuit: Circuit, build: Build) -> None:
    wiring = build.wiring
    for stimulus in stimuli:
        if stimulus.shape != circuit.shape:
            raise ProtocolError(
                f"The stimulus {stimulus.name!r} in {phase.name!r} has {stimulus.shape} pixels, "
                f"but the circuit takes {circuit.shape}. Give all stimuli that size."
            )
    phase.check_trials(phase.trial_count(len(stimuli)))
    phase.circuit(circuit).check_rules()
    if phase.manipulation:
        phase.manipulation.check(wiring)
    for pulse in phase.pulses:
        pulse.changes(wiring)
    movie = next(filter(None, movies_among(stimuli)), None)
    build.check_course(Course(movie.durations if movie else (), tuple(phase.pulses)))
    if phase.record:
        signals = phase.record.signals
        if not variables_for(wiring, signals) and "weights" not in signals:
            raise ProtocolError(f"These dynamics have no {' or '.join(signals)} to record.")
