"""All that is saved of one participant in one condition."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from perceptlab.circuits import Array, Labelled, Weights
from perceptlab.circuits.running.recording import Recording, Trace
from perceptlab.protocols.results.packing import is_repeated
from perceptlab.stimuli import Movie, Stimulus

NOT_SCORED = -1


@dataclass
class Outcome:
    names: list[str]  # of the stimuli, in the order that they were first shown
    images: Array
    counts: list[int]  # of the trials in each phase
    variables: dict[str, Labelled]  # each gets a leading participant axis; `shown` indexes `names`
    fault: str
    snapshots: list[Weights]  # for kept participants; an unchanged one is the same object again
    recordings: list[tuple[dict[str, Any], Recording]]  # with the trial that each is of
    film: dict[str, Labelled] = field(default_factory=dict)  # of the first participant
    # Each movie's place among the stimuli, its frames and their durations.
    movies: list[tuple[int, Array, Array]] = field(default_factory=list)

    @classmethod
    def unpacked(cls, values: dict[str, Any]) -> Self:
        """From `vars(outcome)`, once packing has turned its tuples into lists."""

        def named(arrays: dict[str, Any], kind: type = Labelled) -> dict[str, Any]:
            return {name: kind(tuple(axes), *rest) for name, (axes, *rest) in arrays.items()}

        outcome = cls(**values)
        outcome.variables, outcome.film = named(outcome.variables), named(outcome.film)
        outcome.recordings = [(about, named(traces, Trace)) for about, traces in outcome.recordings]
        return outcome

    def _parts(self) -> Iterator[tuple[object, object]]:
        yield from ((name, getattr(self, name)) for name in ("names", "images", "counts", "fault"))
        yield from (((name,), values) for name, (_, values) in self.variables.items())
        yield from enumerate(self.snapshots)
        for place, frames, durations in self.movies:
            yield ("movie", place), {"frames": frames, "durations": durations}
        for about, traces in self.recordings:
            yield from (((*about.values(), name), trace.values) for name, trace in traces.items())

    def is_repeated_by(self, fresh: Self, in_full: bool = True) -> bool:
        """Unless it is to be `in_full`, the fresh outcome may have further variables."""
        own = dict(self._parts())
        others = {key: part for key, part in fresh._parts() if in_full or key in own}
        return is_repeated(own, others)


def movies_of(stimuli: Sequence[Stimulus]) -> list[tuple[int, Array, Array]]:
    """Those that are movies, as an `Outcome` keeps them."""
    return [
        (place, movie.frames, np.array(movie.durations))
        for place, movie in enumerate(stimuli)
        if isinstance(movie, Movie)
    ]


def in_order_of_showing(shown: Array) -> tuple[Array, Array]:
    """The stimuli that were shown, by first appearance, and `shown` as an index into those."""
    first = np.full(shown.max(initial=0) + 1, len(shown))
    np.minimum.at(first, shown, np.arange(len(shown)))
    order = np.argsort(first, kind="stable")
    rank = np.argsort(order).astype(np.min_scalar_type(len(order)))
    return order[: np.count_nonzero(first < len(shown))], rank[shown]
