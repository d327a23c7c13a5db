"""The spikes that are on their way through a pathway. The library holds them while it runs."""

from typing import Any

import numpy as np

from perceptlab.circuits.engine.blocks import Blocks
from perceptlab.circuits.engine.simulator import value_of

EMPTY: Any = 0, [[]]


class Queue:
    """Its states are Brian2's: an offset into a ring of lists of synapses."""

    def __init__(
        self, library: Any, context: int, number: int, pathway: Any, blocks: Blocks | None
    ):
        self._library, self._where = library, (context, number)
        self._pathway, self._blocks = pathway, blocks
        self.take_over()

    def take_over(self) -> None:
        """From Brian2, with the delays as they are now. Without any, no queue is needed."""
        pathway = self._pathway
        delays = value_of(pathway.variables["delay"])
        is_idle = not any(map(len, pathway.queue._full_state()[1]))
        self._is_direct = is_idle and not delays.any()
        if self._is_direct and self._blocks:
            self._library.wire_queue(*self._where, None)
            return
        pathway.initialise_queue()
        sources = value_of(pathway.synapse_sources) - pathway.source.start
        steps = np.resize(delays / pathway.source.clock.dt_ + 0.5, sources.shape)
        if steps.min(initial=0) < 0:
            raise ValueError(f"{pathway.name} has negative delays.")
        width = int(steps.max(initial=0)) + 1
        keys = sources.astype(np.int64) * width + steps.astype(np.int64)
        order = np.argsort(keys, kind="stable")
        bounds = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
        whose, delay = np.divmod(keys[order[bounds[:-1]]], width)
        starts = np.searchsorted(whose, np.arange(len(pathway.source) + 1))
        far = "_synaptic_post" if pathway.prepost == "pre" else "_synaptic_pre"
        far_ends = value_of(pathway.synapses.variables[far])[order]
        self._arrays = [
            np.pad(a.astype(np.int32), (0, 8))[:-8]
            for a in (starts, bounds, delay, order, far_ends)
        ]
        self._order = self._arrays[3]
        self._places = np.empty_like(self._order)  # of each synapse, in that order
        self._places[order] = np.arange(len(order))
        addresses = np.array([array.ctypes.data for array in self._arrays], np.int64)
        self._library.wire_queue(*self._where, addresses.tobytes())
        self._write(pathway.queue._full_state())

    def hand_back(self) -> None:
        if not self._is_direct:
            self._pathway.queue._restore_from_full_state(self.read())

    def read(self) -> Any:
        if self._is_direct:
            return EMPTY
        flat = np.empty(self._library.read_queue(*self._where, None), np.int32)
        self._library.read_queue(*self._where, flat.ctypes.data)
        ends, spans = np.split(flat[1:], [flat[0]])
        first, last, _ = spans.reshape(-1, 3).T
        passed = np.concatenate([[0], np.cumsum(last - first)])
        places = np.arange(passed[-1]) + np.repeat(first - passed[:-1], last - first)
        return 0, [due.tolist() for due in np.split(self._order[places], passed[ends[:-1]])]

    def write(self, state: Any) -> None:
        if not self._is_direct:
            self._write(state)

    def _write(self, state: Any) -> None:
        """Each synapse becomes a span of its own."""
        ring = [*state[1][state[0] :], *state[1][: state[0]]]
        synapses = np.array([synapse for due in ring for synapse in due], int)
        places, cells = self._places[synapses], value_of(self._pathway.synapse_sources)[synapses]
        spans = np.column_stack([places, places + 1, cells]).ravel()
        ends = np.cumsum([len(due) for due in ring])
        flat = np.concatenate([[len(ring)], ends, spans]).astype(np.int32)
        self._library.write_queue(*self._where, flat.ctypes.data)
