"""The arrays that circuits take and give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]  # by variable and group, such as "w_feedforward"


class Labelled(NamedTuple):
    axes: tuple[str, ...]
    values: Array


def joined(batches: Sequence[Mapping[str, Labelled]]) -> dict[str, Labelled]:
    """The responses to several batches of trials, as one."""
    return {
        name: Labelled(axes, np.concatenate([batch[name].values for batch in batches]))
        for name, (axes, _) in (batches[0].items() if batches else ())
    }
