"""What a circuit gets of its stimuli: their pixels or, if it is a baseline, their features."""

from collections.abc import Iterable, Sequence

import numpy as np

from perceptlab.circuits import Array, Circuit
from perceptlab.circuits.baselines import Baseline
from perceptlab.circuits.running.batch import Footage
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Movie, Stimulus
from perceptlab.stimuli.stimulus import pixels_of


def shown_to(circuit: Circuit, stimuli: Sequence[Stimulus]) -> Array:
    """Their pixels, or else their features as (stimulus, feature, value)."""
    if not (isinstance(circuit, Baseline) and circuit.features):
        return stimuli[0].pixels[None] if len(stimuli) == 1 else pixels_of(stimuli)
    codes = np.zeros((len(stimuli), len(circuit.features), max(circuit.features.values())))
    for row, stimulus in enumerate(stimuli):
        for place, (name, count) in enumerate(circuit.features.items()):
            if len(stimulus.features.get(name, ())) != count:
                raise ProtocolError(
                    f"The stimulus {stimulus.name!r} needs {count} of the feature {name!r}."
                )
            codes[row, place, :count] = stimulus.features[name]
    return codes


def movies_among(stimuli: Sequence[Stimulus]) -> tuple[Footage | None, ...]:
    """The frames of each that is a movie. It is empty if none is."""
    for stimulus in stimuli:
        if isinstance(stimulus, Movie):
            return tuple(
                Footage(s.frames, s.durations) if isinstance(s, Movie) else None for s in stimuli
            )
    return ()


def with_input(circuit: Circuit, stimuli: Iterable[Stimulus], notes: list[str]) -> Circuit:
    """A baseline gets the features that all stimuli have, or else pixels. A note says which."""
    if not isinstance(circuit, Baseline):
        return circuit
    first, *others = [{name: len(v) for name, v in s.features.items()} for s in stimuli] or [{}]
    if circuit.input != "pixels" and not circuit.features and all(o == first for o in others):
        circuit = circuit.changed({"features": first})
    if circuit.input == "features" and not circuit.features:
        raise ProtocolError("input is features, but the stimuli do not all have the same ones.")
    gets = f"the features {', '.join(circuit.features)}, and no" if circuit.features else "the"
    notes.append(f"The {circuit.kind()} model gets {gets} pixels.")
    return circuit
