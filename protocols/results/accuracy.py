"""How well categories were learned: block by block, and in the end."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.results.reading import Results, notes_of
from perceptlab.protocols.results.statistics import Estimate, estimate

BLOCKS, LEAST_BLOCK, MOST_OWN_BLOCKS = 10, 8, 100  # in a phase


class Block(NamedTuple):
    phase: str
    name: str
    trials: int
    correct: Estimate

    @property
    def label(self) -> str:
        return f"{self.phase}, {self.name}" if self.name else self.phase

    @property
    def percent(self) -> str:
        _, mean, low, high, *_ = self.correct
        return f"{mean:.0%}" + (f" [{100 * low:.0f}-{100 * high:.0f}]" if low == low else "")


def _blocks(within: Array, learns: Array, own: Array | None) -> Iterator[tuple[str, Array]]:
    """A phase's probes by its own column `block`, or else in up to ten equal stretches."""
    if own is not None:
        names = dict.fromkeys(np.broadcast_to(own, within.shape)[within])
        if len(names) <= MOST_OWN_BLOCKS:
            yield from ((name and f"block {name}", within & (own == name)) for name in names)
            return
    rank, is_learning = within.cumsum(axis=1), (within & learns).any()
    most = int(rank.max())
    size = max(LEAST_BLOCK, -(-most // BLOCKS)) if is_learning else most
    for start in range(0, most, size):
        stop = min(start + size, most)
        yield f"{start + 1}-{stop}" if is_learning else "", within & (start < rank) & (rank <= stop)


def accuracy_by_block(results: Results) -> dict[str, list[Block]]:
    """Of the conditions in which participants answer while they learn."""
    found: dict[str, list[Block]] = {}
    for condition, data in results.items():
        if "out" not in data or "teacher" not in data:
            continue
        trials, phases = data["probe_trial"].values, data["probe_phase"].values
        if not (learns := data["learning"].values[trials]).any():
            continue
        teacher = data["teacher"].values[:, trials]
        asked = teacher.any(axis=2) & (data["fault"].values == "")[:, None]
        if "level" in data:  # a staircase holds accuracy constant
            asked &= np.isnan(data["level"].values)
        right = asked & (data["choice"].values == teacher.argmax(axis=2))
        notes, had = notes_of(data), data["shown"].values[:, trials] >= 0
        own = next((v for name, v in notes.items() if name.strip().casefold() == "block"), None)
        phases = notes.get("phase", phases) if "note_code" in data else phases
        for phase in dict.fromkeys(np.broadcast_to(phases, had.shape)[had]):
            for name, probes in _blocks(had & (phases == phase), learns, own):
                if (counts := (asked & probes).sum(axis=1)).any():
                    shares = (right & probes).sum(axis=1)[counts > 0] / counts[counts > 0]
                    block = Block(str(phase), name, int(counts.max()), estimate(shares))
                    found.setdefault(condition, []).append(block)
    return found


def unlearned(results: Results) -> Iterator[str]:
    """A line for each condition, controls apart, that ends no better than chance."""
    for condition, data in results.items():
        if "mastery" not in data or results.descriptions[condition]["control"]:
            continue
        mastery = data["mastery"].to_series().unstack().dropna(how="all")
        chance, overall = 1 / data.sizes["output"], estimate(mastery.mean(axis=1).to_numpy())
        missed = [repr(name) for name, share in mastery.mean().items() if share <= chance]
        if not overall.n or data.sizes["output"] < 2:
            continue
        # A wide interval alone, as with two participants, is no sign of failure.
        if overall.mean <= chance or (overall.low <= chance and overall.mean < chance + 0.1):
            where = "at or under" if overall.mean <= chance else "not clearly above"
            yield (
                f"{condition}: the circuit did not learn what it was taught. It ends {where} "
                f"chance, with {overall.mean:.0%} correct where guessing gives {chance:.0%}."
            )
        elif missed:
            yield (
                f"{condition}: the circuit did not learn {', '.join(missed[:10])}. On the stimuli "
                f"taught as such it ends at or under chance ({chance:.0%})."
            )
