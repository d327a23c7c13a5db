"""The arrays that circuits take and give."""

from typing import Any, NamedTuple

from numpy.typing import NDArray

Array = NDArray[Any]
Weights = dict[str, Array]  # by variable and group, such as "w_feedforward"


class Labelled(NamedTuple):
    axes: tuple[str, ...]
    values: Array
