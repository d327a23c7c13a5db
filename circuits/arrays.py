"""The arrays that circuits take and give."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]  # of any type and shape
Weights = dict[str, Array]  # by variable and group, such as "w_feedforward"


class Labelled(NamedTuple):
    """An array with the names of its axes, as a result file stores it.

    Parameters
    ----------
    axes
        One name for each axis. A response has a first axis besides, for the trials.
    values
        The array.
    """

    axes: tuple[str, ...]
    values: Array


def read_only(array: Array) -> Array:
    """A view through which the array cannot be changed."""
    view = array.view()
    view.flags.writeable = False
    return view


def joined(batches: Sequence[Mapping[str, Labelled]]) -> dict[str, Labelled]:
    """The responses to several batches of trials, as one."""
    if not batches:
        return {}
    return {
        name: Labelled(axes, np.concatenate([batch[name].values for batch in batches]))
        for name, (axes, _) in batches[0].items()
    }
