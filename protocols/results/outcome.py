"""All that is saved of one participant in one condition, and its form on the way to disk."""

import io
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.recording import Recording, Trace
from perceptlab.protocols.results.redrawing import NAME, Redrawn

NOT_SCORED = -1
SMALL_BYTES = 100_000
ROWS = " rows"  # ends the name of the flags for those that are not all zero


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
    redrawn: Redrawn | None = None  # stands for what the first snapshot then lacks

    def packed(self) -> bytes:
        """As an `.npz` file, with a header that says which array is what."""
        arrays: dict[int, tuple[str, Array]] = {}

        def place(array: Array) -> str:
            return arrays.setdefault(id(array), (str(len(arrays)), array))[0]

        def listed(variables: dict[str, Any]) -> dict[str, Any]:
            return {n: each._replace(values=place(each.values)) for n, each in variables.items()}

        header = vars(self) | {
            "images": place(self.images),
            "variables": listed(self.variables),
            "film": listed(self.film),
            "snapshots": [{name: place(w) for name, w in each.items()} for each in self.snapshots],
            "recordings": [[about, listed(recording)] for about, recording in self.recordings],
        }
        with io.BytesIO() as file:
            named: dict[str, Any] = {"header": np.array(json.dumps(header).encode())}
            named |= arrays.values()
            # Each member of the file takes a while, so the small arrays share one record.
            small = {name: each for name, each in named.items() if each.nbytes < SMALL_BYTES}
            fields = [(name, each.dtype, each.shape) for name, each in small.items()]
            large: dict[str, Any] = {}
            for name in named.keys() - small.keys():
                large[name] = whole = named[name]
                if whole.ndim == 2 and not (is_used := rows_in_use(whole)).all():
                    large |= {name: whole[is_used], f"{name}{ROWS}": is_used}
            np.savez(file, small=np.array(tuple(small.values()), fields), **large)
            return file.getvalue()

    @classmethod
    def read(cls, source: Path | bytes) -> Self:
        opened = io.BytesIO(source) if isinstance(source, bytes) else source.open("rb")
        with opened as file, np.load(file) as stored:
            arrays = dict(stored)
        arrays |= {name: arrays["small"][name] for name in arrays["small"].dtype.names}
        header = json.loads(arrays["header"].item())
        for name in [each.removesuffix(ROWS) for each in arrays if each.endswith(ROWS)]:
            rows, is_used = arrays[name], arrays[name + ROWS]
            arrays[name] = np.zeros((len(is_used), rows.shape[1]), rows.dtype)
            arrays[name][is_used] = rows

        def labelled(listed: dict[str, Any], kind: type = Labelled) -> dict[str, Any]:
            return {
                n: kind(tuple(axes), arrays[at], *unit) for n, (axes, at, *unit) in listed.items()
            }

        header["images"] = arrays[header["images"]]
        header["variables"] = labelled(header["variables"])
        header["redrawn"] = header.get("redrawn") and Redrawn(*header["redrawn"])
        header["film"] = labelled(header.get("film", {}))
        header["snapshots"] = [{n: arrays[at] for n, at in s.items()} for s in header["snapshots"]]
        header["recordings"] = [
            (about, labelled(each, Trace)) for about, each in header["recordings"]
        ]
        return cls(**header)

    def _arrays(self) -> Iterator[tuple[Any, Array]]:
        yield "image", self.images
        yield from ((name, values) for name, (_, values) in self.variables.items())
        if self.redrawn:
            yield (0, NAME), self.redrawn.weights()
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


def rows_in_use(values: Array) -> Array:
    """Those with any bit set."""
    bits = np.bitwise_or.reduce(values.view(f"u{values.itemsize}"), tuple(range(1, values.ndim)))
    return np.asarray(bits != 0)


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
