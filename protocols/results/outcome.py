"""All that is saved of one participant in one condition, and its form on the way to disk."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.recording import Recording, Trace
from perceptlab.protocols.results.packing import pack, unpack

NOT_SCORED = -1


class Packed(NamedTuple):
    """An outcome's file, and what is needed of it before it is read again."""

    content: bytes
    evidence: dict[str, Any]
    counts: list[int]


@dataclass
class Outcome:
    names: list[str]  # of the stimuli, in the order that they were first shown
    images: Array
    counts: list[int]  # of the trials in each phase
    variables: dict[str, Labelled]  # each gets a leading participant axis; `shown` indexes `names`
    fault: str
    snapshots: list[Weights]  # for kept participants; an unchanged one is the same object again
    recordings: list[tuple[dict[str, Any], Recording]]  # with the trial that each is of
    evidence: dict[str, Any] = field(default_factory=dict)
    film: dict[str, Labelled] = field(default_factory=dict)  # of the first participant

    def packed(self) -> bytes:
        arrays: dict[int, tuple[int, Array]] = {}

        def place(array: Array) -> int:
            return arrays.setdefault(id(array), (len(arrays), array))[0]

        def listed(variables: dict[str, Any]) -> dict[str, Any]:
            return {n: (each.axes, place(each.values), *each[2:]) for n, each in variables.items()}

        header = vars(self) | {
            "images": place(self.images),
            "variables": listed(self.variables),
            "film": listed(self.film),
            "snapshots": [{name: place(w) for name, w in each.items()} for each in self.snapshots],
            "recordings": [[about, listed(recording)] for about, recording in self.recordings],
        }
        return pack(header, [array for _, array in arrays.values()])

    @classmethod
    def read(cls, source: Path | bytes) -> Self:
        header, arrays = unpack(source if isinstance(source, bytes) else source.read_bytes())

        def labelled(listed: dict[str, Any], kind: type = Labelled) -> dict[str, Any]:
            return {
                n: kind(tuple(axes), arrays[at], *unit) for n, (axes, at, *unit) in listed.items()
            }

        header["images"] = arrays[header["images"]]
        header["variables"] = labelled(header["variables"])
        header["film"] = labelled(header["film"])
        header["snapshots"] = [{n: arrays[at] for n, at in s.items()} for s in header["snapshots"]]
        header["recordings"] = [
            (about, labelled(each, Trace)) for about, each in header["recordings"]
        ]
        return cls(**header)

    def _arrays(self) -> Iterator[tuple[Any, Array]]:
        yield "image", self.images
        yield from ((name, values) for name, (_, values) in self.variables.items())
        for number, weights in enumerate(self.snapshots):
            yield from (((number, name), values) for name, values in weights.items())
        for about, recording in self.recordings:
            yield from (((*about.values(), n), each.values) for n, each in recording.items())

    def is_repeated_by(self, fresh: Self, in_full: bool = True) -> bool:
        """Up to the last digits, which another C library may change."""
        own, others = dict(self._arrays()), dict(fresh._arrays())
        if (self.names, self.counts, self.fault) != (fresh.names, fresh.counts, fresh.fault):
            return False
        return (own.keys() == others.keys() if in_full else own.keys() <= others.keys()) and all(
            values.shape == others[name].shape and _alike(values, others[name])
            for name, values in own.items()
        )


def _alike(one: Array, other: Array) -> bool:
    if np.array_equal(one, other):
        return True
    return one.dtype.kind == "f" and np.allclose(one, other, 1e-12, 0, equal_nan=True)


def in_order_of_showing(shown: Array) -> tuple[Array, Array]:
    """The stimuli that were shown, by first appearance, and `shown` as an index into those."""
    first = np.full(shown.max(initial=0) + 1, len(shown))
    np.minimum.at(first, shown, np.arange(len(shown)))
    order = np.argsort(first, kind="stable")
    rank = np.argsort(order).astype(np.min_scalar_type(len(order)))
    return order[: np.count_nonzero(first < len(shown))], rank[shown]
