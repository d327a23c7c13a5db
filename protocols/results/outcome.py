"""All that is saved of one participant in one condition, and its form on the way to disk."""

import json
import math
from dataclasses import dataclass
from typing import Any, BinaryIO, Self

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.recording import Recording

NOT_SCORED = -1


@dataclass
class Outcome:
    names: list[str]  # of the stimuli, in the order that they were first shown
    images: Array
    variables: dict[str, Labelled]  # each gets a leading participant axis; `shown` indexes `names`
    fault: str
    snapshots: list[Weights]  # for kept participants; an unchanged one is the same object again
    recordings: list[tuple[dict[str, Any], Recording]]  # with the trial that each is of

    def packed(self) -> bytes:
        """A JSON header and its arrays, one after another."""
        arrays: dict[int, tuple[int, Array]] = {}

        def place(array: Array) -> int:
            return arrays.setdefault(id(array), (len(arrays), array))[0]

        def listed(variables: dict[str, Labelled]) -> dict[str, Any]:
            return {name: [axes, place(values)] for name, (axes, values) in variables.items()}

        header = {
            "names": self.names,
            "images": place(self.images),
            "variables": listed(self.variables),
            "fault": self.fault,
            "snapshots": [{name: place(w) for name, w in each.items()} for each in self.snapshots],
            "recordings": [[about, listed(recording)] for about, recording in self.recordings],
        }
        # A transposed matrix is stored as it lies in memory, which saves rearranging it.
        lying = [(a.T, True) if a.flags.f_contiguous else (a, False) for _, a in arrays.values()]
        header["arrays"] = [(array.dtype.str, array.shape, turned) for array, turned in lying]
        blocks = (np.ascontiguousarray(array).data for array, _ in lying if array.size)
        return b"".join([json.dumps(header).encode(), b"\n", *blocks])

    @classmethod
    def read(cls, file: BinaryIO) -> Self:
        header = json.loads(file.readline())
        arrays = []
        for dtype, shape, turned in header["arrays"]:
            raw = file.read(np.dtype(dtype).itemsize * math.prod(shape))
            array = np.frombuffer(raw, dtype).reshape(shape)
            arrays.append(array.T if turned else array)

        def labelled(listed: dict[str, Any]) -> dict[str, Labelled]:
            return {name: Labelled(tuple(axes), arrays[at]) for name, (axes, at) in listed.items()}

        return cls(
            header["names"],
            arrays[header["images"]],
            labelled(header["variables"]),
            header["fault"],
            [{name: arrays[at] for name, at in each.items()} for each in header["snapshots"]],
            [(about, labelled(recording)) for about, recording in header["recordings"]],
        )


def in_order_of_showing(shown: Array) -> tuple[Array, Array]:
    """The stimuli that were shown, by first appearance, and `shown` as an index into those."""
    first = np.full(shown.max(initial=0) + 1, len(shown))
    np.minimum.at(first, shown, np.arange(len(shown)))
    order = np.argsort(first, kind="stable")
    rank = np.argsort(order).astype(np.min_scalar_type(len(order)))
    return order[: np.count_nonzero(first < len(shown))], rank[shown]
