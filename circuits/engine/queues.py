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
        runs = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))
        whose, delay = np.divmod(keys[order[runs[:-1]]], width)
        starts = np.searchsorted(whose, np.arange(len(pathway.source) + 1))
        self._arrays = [each.astype(np.int32) for each in (starts, runs, delay, order)]
        if self._is_direct:  # in this order, they are read from one place in memory
            far = "_synaptic_post" if pathway.prepost == "pre" else "_synaptic_pre"
            self._arrays.append(value_of(pathway.synapses.variables[far])[order].astype(np.int32))
        addresses = np.array([*(each.ctypes.data for each in self._arrays), 0], np.int64)
        self._library.wire_queue(*self._where, addresses.tobytes())
        self.write(pathway.queue._full_state())

    def hand_back(self) -> None:
        if not self._is_direct:
            self._pathway.queue._restore_from_full_state(self.read())

    def read(self) -> Any:
        if self._is_direct:
            return EMPTY
        flat = np.empty(self._library.read_queue(*self._where, None), np.int32)
        self._library.read_queue(*self._where, flat.ctypes.data)
        ends, synapses = np.split(flat[1:], [flat[0]])
        return 0, [each.tolist() for each in np.split(synapses, ends[:-1])]

    def write(self, state: Any) -> None:
        if not self._is_direct:
            ring = [*state[1][state[0] :], *state[1][: state[0]]]
            ends = np.cumsum([len(each) for each in ring])
            flat = np.array([len(ring), *ends, *(n for each in ring for n in each)], np.int32)
            self._library.write_queue(*self._where, flat.ctypes.data)
