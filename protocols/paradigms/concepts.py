"""The procedure of Chen et al., and their claims about the attractor that it leaves."""

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array, PixelMemory
from perceptlab.protocols import figures
from perceptlab.protocols.design.effect import Effect
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Phase, Test, Track, Train
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.glyphs import CELL
from perceptlab.stimuli.stimulus import pixels_of

LEARNING, RECALL = "learning", "recall"
PRESETS = {level: {"theta": None} for level in ("rate", "spiking")}  # gains then scale
MEANINGS = {
    "samples": "the texts that are learned, equally long and with commas between",
    "novel": "a text that is never learned, and is a cue in the test",
}
DRAWS = 150  # of a sample, in learning
PARTIAL_SHARE, NEGATIVE_SHARE = 0.8, 0.2  # of the concept, in the cues B and D
BASIN_SHARES = np.linspace(0, 1, 11)
effect = partial(Effect, source="Chen et al. (2008)", circuit=PixelMemory, projections="recurrent")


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
        added = []
        for character in characters:
            companions = stimuli.text(character * cells).pixels
            added.append(Stimulus(f"{character}…", np.where(self.shared, self.concept, companions)))
        return replace(self, samples=(*self.samples, *added))

    def weakened(self, share: float, rng: np.random.Generator) -> Stimulus:
        """A sample that keeps its companion and only a share of the concept."""
        sample = self.samples[rng.integers(len(self.samples))]
        return stimuli.partial(sample, share, rng, within=self.shared)

    def cues(self, rng: np.random.Generator) -> list[Stimulus]:
        """The paper's cues A to D, then the other samples."""
        trained, *others = self.samples
        return [
            trained.named(f"{trained.name} (A)"),
            self.weakened(PARTIAL_SHARE, rng).named("partial (B)"),
            self.novel.named(f"{self.novel.name} (C)"),
            self.weakened(NEGATIVE_SHARE, rng).named("negative (D)"),
            *others,
        ]


def read_samples(setup: Setup) -> Samples:
    if setup.has_folder:
        samples, novel = setup.folder("samples"), setup.image("novel")
    else:
        texts = setup["samples"].replace("，", ",").split(",")
        samples = tuple(stimuli.text(text.strip()) for text in texts)
        novel = stimuli.text(setup["novel"])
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
    """A memory without such synapses has none to count, and may recall all the same."""
    is_recurrent = "w_recurrent" in participant.learner.machine.layouts
    return participant.connections("recurrent") if is_recurrent else 0


def schedule(materials: Samples) -> list[Phase]:
    # Independent draws: shuffled passes would keep pixels that most companions share.
    pruning = Track("connections", connections)
    learning = Train(LEARNING, materials.samples, draws=DRAWS, track=[pruning])
    return [learning, Test(RECALL, materials.cues)]


def recalls(participant: Participant, trial: Trial) -> bool:
    """Whether the cue settled with the shared characters exactly right."""
    materials: Samples = participant.materials
    is_right = np.array_equal(trial["recalled"] & materials.shared, materials.concept)
    return is_right and not trial.responses.get("cycled", False)


def _trials(participant: Participant, cue: str) -> list[Trial]:
    """The cue is "trained", "partial", "novel", "negative", or all the "samples"."""
    trained, weak, novel, negative, *others = participant.trials(RECALL)
    single = {"trained": trained, "partial": weak, "novel": novel, "negative": negative}
    return [trained, *others] if cue == "samples" else [single[cue]]


def _cue_recalls(cue: str, participant: Participant) -> bool:
    return all(recalls(participant, trial) for trial in _trials(participant, cue))


def _rejects_negative(participant: Participant) -> bool:
    return _cue_recalls("trained", participant) and not _cue_recalls("negative", participant)


def _is_pruned(participant: Participant) -> bool:
    counts = list(participant.tracked("connections").values())
    return bool(0 < counts[-1] / max(1, counts[0].item()) < 0.05)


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


def _failed_recalls(participant: Participant) -> list[int]:
    """Of the cues that should recall the concept and do not: their number, and pixels in all."""
    materials: Samples = participant.materials
    cues = (trial for cue in ("samples", "partial", "novel") for trial in _trials(participant, cue))
    failed = [trial["recalled"] for trial in cues if not recalls(participant, trial)]
    right = sum(int((recalled & materials.concept).sum()) for recalled in failed)
    stray = sum(int((recalled & materials.shared).sum()) for recalled in failed) - right
    return [len(failed), len(failed) * int(materials.concept.sum()), right, stray]


def score_recall(protocol: Protocol) -> None:
    """Add the claims, measures and figures that the paper's three experiments have in common."""
    paper = partial(protocol.claim, source="paper")
    paper("pruned", "Some connections remain, but under 5%.")(_is_pruned)
    paper("concept-block", "The shared characters' pixel pairs get weight 1.")(block_is_exact)
    for name, words, cue, headline in (
        ("recalls-sample", "Every sample recalls the concept.", "samples", True),
        ("recalls-partial", "80% of the concept recalls it.", "partial", False),
        ("recalls-novel", "An unseen sample recalls it.", "novel", True),
    ):
        paper(name, words, headline=headline)(partial(_cue_recalls, cue))
    words = "20% of the concept does not recall it, though a sample does."
    paper("rejects-negative", words)(_rejects_negative)
    # They go together, since a network that only echoes its cue passes three of the four.
    recall = "recalls-sample", "recalls-partial", "recalls-novel", "rejects-negative"
    protocol.effects = [
        effect("recall", claims=recall, projections=()),
        *map(effect, ("pruned", "concept-block")),
    ]
    protocol.column("recalls")(recalls)
    protocol.measure("basin", axes={"share": BASIN_SHARES}, conditions=["main"])(_basin)
    tallies = {"tally": ["cues", "wanted pixels", "right pixels", "stray pixels"]}
    protocol.measure("failed_recalls", axes=tallies)(_failed_recalls)
    protocol.measure("concept", axes=["which", "row", "col"])(_formed)
    protocol.show(figures.abstraction, figures.weight_matrix, figures.settling, figures.concept)
    protocol.show(figures.pruning, figures.basin)
