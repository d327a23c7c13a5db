"""How well categories were learned: block by block, and in the end."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from perceptlab.circuits import Array
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.statistics import Estimate, estimate

if TYPE_CHECKING:
    import xarray as xr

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


def _blocks(data: "xr.Dataset", probes: Array) -> Iterator[tuple[str, Array]]:
    """A phase's probes by its own column `block`, or else in up to ten equal stretches."""
    for at, name in enumerate(data["note"].values if "note" in data else ()):
        cells = data["probe_note"].values[probes, at]
        if name.strip().casefold() == "block" and len(set(cells)) <= MOST_OWN_BLOCKS:
            yield from ((c and f"block {c}", probes[cells == c]) for c in dict.fromkeys(cells))
            return
    learns = data["learning"].values[data["probe_trial"].values[probes]].any()
    size = max(LEAST_BLOCK, -(-len(probes) // BLOCKS)) if learns else len(probes)
    for start in range(0, len(probes), size):
        stop = min(start + size, len(probes))
        yield f"{start + 1}-{stop}" if learns else "", probes[start:stop]


def accuracy_by_block(results: Results) -> dict[str, list[Block]]:
    """Of the conditions in which participants answer while they learn."""
    found: dict[str, list[Block]] = {}
    for condition, data in results.items():
        if "out" not in data or "teacher" not in data:
            continue
        trials, phases = data["probe_trial"].values, data["probe_phase"].values
        if not data["learning"].values[trials].any():
            continue
        teacher = data["teacher"].values[:, trials]
        asked = teacher.any(axis=2) & (data["fault"].values == "")[:, None]
        right = asked & (data["choice"].values == teacher.argmax(axis=2))
        for phase in dict.fromkeys(phases):
            for name, probes in _blocks(data, np.flatnonzero(phases == phase)):
                if (counts := asked[:, probes].sum(axis=1)).any():
                    shares = right[:, probes].sum(axis=1)[counts > 0] / counts[counts > 0]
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
            yield (
                f"{condition}: the circuit did not learn what it was taught. It ends at or under "
                f"chance, with {overall.mean:.0%} correct where guessing gives {chance:.0%}."
            )
        elif missed:
            yield (
                f"{condition}: the circuit did not learn {', '.join(missed[:10])}. On the stimuli "
                f"taught as such it ends at or under chance ({chance:.0%})."
            )
