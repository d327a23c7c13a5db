"""What a circuit answered. Reading that out takes longer than a discrete trial, and so it waits."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from perceptlab.circuits.arrays import Array, Labelled, joined
from perceptlab.circuits.choice import UNDECIDED
from perceptlab.circuits.circuit import Circuit
from perceptlab.circuits.running.recording import Recording


def columns_of(records: Array) -> dict[str, Array]:
    """One array for each field of some records."""
    return {name: records[name].copy() for name in records.dtype.names or ()}


class Responses(Mapping[str, Labelled]):
    """The responses to a batch by name, each with a row per trial.

    `raw` holds `count` records of the circuit's variables, as the engine wrote them. `decided`
    has what could not wait: choices that were left to chance or, if `is_read_out`, everything.
    """

    recording: Recording | None = None  # of a single trial that asked for signals

    def __init__(
        self,
        circuit: Circuit,
        record: np.dtype[np.void],
        raw: bytes,
        count: int,
        decided: dict[str, Labelled],
        is_read_out: bool,
    ) -> None:
        self.circuit, self.record, self.raw, self.count = circuit, record, raw, count
        self.decided, self.is_read_out = decided, is_read_out

    @staticmethod
    def joined(parts: Sequence["Responses"]) -> "Responses":
        """Those of one circuit to several batches, as one."""
        first = parts[0]
        if len(parts) == 1:
            return first
        raw, count = b"".join(part.raw for part in parts), sum(part.count for part in parts)
        decided = joined([part.decided for part in parts])
        return Responses(first.circuit, first.record, raw, count, decided, first.is_read_out)

    @property
    def _records(self) -> Array:
        return np.ndarray(self.count, self.record, self.raw)

    @cached_property
    def _out(self) -> Labelled:
        return Labelled(("output",), self._records["out"].copy())

    @cached_property
    def _read_out(self) -> dict[str, Labelled]:
        if self.is_read_out:
            return self.decided
        return self.circuit.read_out(columns_of(self._records)) | self.decided

    def choice(self, trial: int) -> int:
        """The output that was chosen in one trial, without reading out anything else."""
        if "choice" in self.decided:
            return int(self.decided["choice"].values[trial])
        if self.is_read_out:
            return UNDECIDED
        out = self._records["out"][trial].tolist()
        top = max(out)
        is_decided = out.count(top) == 1 and not math.isnan(sum(out))
        return int(out.index(top)) if is_decided else UNDECIDED

    def __getitem__(self, name: str) -> Labelled:
        if name == "out" and not self.is_read_out:  # all that most measures and fits ask for
            return self._out
        return self._read_out[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._read_out)

    def __len__(self) -> int:
        return len(self._read_out)


class Answer(Mapping[str, Array]):
    """One trial's responses, by name. They are read from the batch when first asked for."""

    __slots__ = "_batch", "_trial"

    def __init__(self, batch: Responses, trial: int) -> None:
        self._batch, self._trial = batch, trial

    @property
    def choice(self) -> int:
        """The output that was chosen, or `UNDECIDED`."""
        return self._batch.choice(self._trial)

    def __getitem__(self, name: str) -> Array:
        value: Array = self._batch[name].values[self._trial]
        return value

    def __iter__(self) -> Iterator[str]:
        return iter(self._batch)

    def __len__(self) -> int:
        return len(self._batch)

    def __reduce__(self) -> tuple[type, tuple[dict[str, Array]]]:
        return dict, (dict(self),)  # without the rest of the batch, and without the circuit

    def __repr__(self) -> str:
        return repr(dict(self))
