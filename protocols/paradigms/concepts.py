"""The samples and cues of Chen et al., and what is measured of the attractor that they leave."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array
from perceptlab.protocols import figures
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.stimulus import pixels_of

LEARNING, RECALL = "learning", "recall"
PRESETS = {level: {"theta": None} for level in ("rate", "spiking")}  # gains then scale
MEANINGS = {
    "samples": "the texts that are learned, equally long and with commas between",
    "novel": "a text that is never learned, and is a cue in the test",
}
CELL = 16  # the side of a character
BASIN_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Samples:
    samples: tuple[Stimulus, ...]
    novel: Stimulus
    shared: Array  # the cells of the characters that all samples have

    @cached_property
    def concept(self) -> Array:
        return np.asarray(self.samples[0].pixels & self.shared)

    def with_companions(self, characters: str) -> Self:
        """More samples, each with one of these characters in every cell that is not shared."""
        cells = self.shared.shape[1] // CELL
        added = [
            Stimulus(
                f"{each}…", np.where(self.shared, self.concept, stimuli.text(each * cells).pixels)
            )
            for each in characters
        ]
        return replace(self, samples=(*self.samples, *added))

    def weakened(self, share: float, rng: np.random.Generator) -> Stimulus:
        """A sample that keeps its companion and only a share of the concept."""
        sample = self.samples[rng.integers(len(self.samples))]
        return stimuli.partial(sample, share, rng, within=self.shared)

    def cues(self, rng: np.random.Generator, partial: float, negative: float) -> list[Stimulus]:
        """The paper's cues A to D, then the other samples."""
        partial_cue = self.weakened(partial, rng).named("partial (B)")
        negative_cue = self.weakened(negative, rng).named("negative (D)")
        trained, novel = self.samples[0], self.novel
        trained, novel = trained.named(f"{trained.name} (A)"), novel.named(f"{novel.name} (C)")
        return [trained, partial_cue, novel, negative_cue, *self.samples[1:]]


def read_samples(setup: Setup) -> Samples:
    if setup.has_folder:
        samples, novel = setup.folder("samples"), setup.image("novel")
    else:
        texts = setup["samples"].replace("，", ",").split(",")
        samples, novel = (
            tuple(stimuli.text(each.strip()) for each in texts),
            stimuli.text(setup["novel"]),
        )
    rows, cols = novel.shape
    if rows != CELL or cols % CELL or any(sample.shape != novel.shape for sample in samples):
        raise ProtocolError(
            f"The samples and the novel cue must be equally long rows of {CELL}x{CELL} characters. "
            "For other pictures, use `perceptlab concept`."
        )
    agree = (pixels_of(samples) == samples[0].pixels).all(axis=(0, 1))
    shared = np.broadcast_to(agree.reshape(-1, CELL).all(axis=1).repeat(CELL), novel.shape)
    if not (samples[0].pixels & shared).any():
        raise ProtocolError(
            "The samples have no character in common, so there is nothing to score."
        )
    return Samples(samples, novel, shared)


def connections(participant: Participant) -> int:
    return participant.connections("recurrent")


def recalls(participant: Participant, trial: Trial) -> bool:
    """Whether the cue settled with the shared characters exactly right."""
    materials: Samples = participant.materials
    is_right = np.array_equal(trial["recalled"] & materials.shared, materials.concept)
    return is_right and not trial["cycled"]


def _trials(participant: Participant, cue: str) -> list[Trial]:
    trained, partial, novel, negative, *others = participant.trials(RECALL)
    single = {"trained": trained, "partial": partial, "novel": novel, "negative": negative}
    return [trained, *others] if cue == "samples" else [single[cue]]


def cue_recalls(participant: Participant, cue: str) -> bool:
    """The cue is "trained", "partial", "novel", "negative", or all the "samples"."""
    return all(recalls(participant, trial) for trial in _trials(participant, cue))


def share_left(participant: Participant) -> float:
    first, *_, last = 2 * [*participant.tracked("connections").values()]
    return float(last / max(1, first.item()))


def block_is_exact(participant: Participant) -> bool:
    materials: Samples = participant.materials
    weights, ink = participant.weights("recurrent", LEARNING), materials.concept.ravel()
    shared, own = materials.shared.ravel(), np.flatnonzero(ink)
    # Counting spares copying the block, which is nearly all zeros.
    within = np.count_nonzero((weights.T != 0)[shared] & shared)
    is_full = np.array_equal(weights[np.ix_(own, own)], ~np.eye(len(own), dtype=bool))
    return is_full and within == len(own) * (len(own) - 1)


def _basin(participant: Participant) -> list[bool]:
    rng = participant.rng("basin")
    cues = [participant.materials.weakened(share, rng) for share in BASIN_SHARES]
    return [recalls(participant, trial) for trial in participant.probe(cues, RECALL)]


def _formed(participant: Participant) -> Array:
    recalled = [trial["recalled"] for trial in _trials(participant, "samples")]
    return np.asarray(np.all(recalled, axis=0, keepdims=True))


def show_recall(protocol: Protocol) -> None:
    """The columns, measures and figures that the paper's three experiments have in common."""
    protocol.column("recalls")(recalls)
    protocol.measure("basin", axes={"share": BASIN_SHARES}, conditions=["main"])(_basin)
    protocol.measure("concept", axes=["which", "row", "col"])(_formed)
    protocol.show(figures.abstraction, figures.weight_matrix, figures.settling, figures.concept)
    protocol.show(figures.pruning, figures.basin)
