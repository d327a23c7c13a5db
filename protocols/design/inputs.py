"""What a circuit gets of its stimuli: their pixels or, if it is a baseline, their features."""

from collections.abc import Iterable, Sequence

import numpy as np

from perceptlab.circuits import Array, Circuit
from perceptlab.circuits.baselines import Baseline
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.stimuli import Stimulus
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


def with_input(model: Baseline, stimuli: Iterable[Stimulus]) -> tuple[Baseline, str]:
    """The model on the features that the stimuli have, or else on pixels, and a note on which."""
    kinds = [{name: len(v) for name, v in stimulus.features.items()} for stimulus in stimuli]
    if model.input != "pixels" and not model.features and kinds:
        model = model.changed({"features": kinds[0] if all(k == kinds[0] for k in kinds) else {}})
    if model.input == "features" and not model.features:
        raise ProtocolError("input is features, but the stimuli do not all have the same ones.")
    gets = f"the features {', '.join(model.features)}, and no" if model.features else "the"
    return model, f"The {model.kind()} model gets {gets} pixels."
