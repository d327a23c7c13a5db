"""The samples, cues and claims of Chen et al.: does what the samples share become an attractor?"""

from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array, Attractor
from perceptlab.protocols import figures
from perceptlab.protocols.design.episode import Trial, pixels_of
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import INITIAL, Participant
from perceptlab.protocols.design.phases import Phase, Test, Track, Train
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.stimuli import Stimulus

LEARNING, RECALL = "learning", "recall"
PAPER_DRAWS = 150
CELL = 16  # the side of a character
PARTIAL_SHARE, NEGATIVE_SHARE = 0.8, 0.2
BASIN_SHARES = np.linspace(0, 1, 11)


@dataclass(frozen=True)
class Samples:
    samples: tuple[Stimulus, ...]
    novel: Stimulus
    shared: Array  # the cells of the characters that all samples have

    @property
    def concept(self) -> Array:
        return self.samples[0].pixels & self.shared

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

    def cues(self, rng: np.random.Generator) -> list[Stimulus]:
        """The paper's cues A to D, then the other samples."""
        partial_cue = self.weakened(PARTIAL_SHARE, rng).named("partial (B)")
        negative = self.weakened(NEGATIVE_SHARE, rng).named("negative (D)")
        trained, novel = self.samples[0], self.novel
        trained, novel = trained.named(f"{trained.name} (A)"), novel.named(f"{novel.name} (C)")
        return [trained, partial_cue, novel, negative, *self.samples[1:]]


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
    return int(np.count_nonzero(participant.weights("recurrent") != 0))


def learn_and_recall(materials: Samples) -> list[Phase]:
    # Independent draws: shuffled passes would keep pixels that most companions share.
    learning = Train(
        LEARNING, materials.samples, draws=PAPER_DRAWS, track=[Track("connections", connections)]
    )
    return [learning, Test(RECALL, materials.cues)]


def recalls(participant: Participant, trial: Trial) -> bool:
    """Whether the cue settled with the shared characters exactly right."""
    materials: Samples = participant.materials
    is_right = np.array_equal(trial["recalled"] & materials.shared, materials.concept)
    return is_right and not trial["cycled"]


def _cue_recalls(position: int, participant: Participant) -> bool:
    return recalls(participant, participant.trials(RECALL)[position])


def _rejects_negative(participant: Participant) -> bool:
    """A network that recalls nothing rejects nothing."""
    return _cue_recalls(0, participant) and not _cue_recalls(3, participant)


def _sample_trials(participant: Participant) -> list[Trial]:
    """All but the cues B to D."""
    first, _, _, _, *others = participant.trials(RECALL)
    return [first, *others]


def _recalls_samples(participant: Participant) -> bool:
    return all(recalls(participant, trial) for trial in _sample_trials(participant))


def _pruned(participant: Participant) -> bool:
    counts = list(participant.tracked("connections").values())
    return bool(0 < counts[-1] < 0.05 * counts[0])


def _concept_block(participant: Participant) -> bool:
    materials: Samples = participant.materials
    neurons, ink = np.flatnonzero(materials.shared), materials.concept[materials.shared]
    pairs = np.outer(ink, ink) & ~np.eye(len(ink), dtype=bool)
    return np.array_equal(
        participant.weights("recurrent", LEARNING)[np.ix_(neurons, neurons)], pairs
    )


def mean_weight(participant: Participant, after: str = LEARNING) -> float:
    weights = participant.weights("recurrent", after)
    return float(weights.sum() / max(1, np.count_nonzero(weights != 0)))


def strong_weights(participant: Participant) -> bool:
    return (
        abs(mean_weight(participant, INITIAL) - 0.6) < 0.005 and mean_weight(participant) >= 0.9985
    )


def stable(participant: Participant) -> bool:
    learned, later = participant.weights("recurrent", LEARNING), participant.weights("recurrent")
    first, bound = participant.weights("recurrent", INITIAL), 0.15 * learned.sum()
    return bool(np.abs(later - learned).sum() < bound < np.abs(learned - first).sum())


def residuals_vanish(participant: Participant) -> bool:
    size, left = participant.materials.concept.sum(), participant.tracked("connections")
    return _concept_block(participant) and bool(left[max(left)] == size * (size - 1))


def _basin(participant: Participant) -> list[bool]:
    rng = participant.rng("basin")
    cues = [participant.materials.weakened(share, rng) for share in BASIN_SHARES]
    return [recalls(participant, trial) for trial in participant.probe(cues, RECALL)]


def _formed(participant: Participant) -> Array:
    recalled = [trial["recalled"] for trial in _sample_trials(participant)]
    return np.asarray(np.all(recalled, axis=0, keepdims=True))


def concept_protocol(name: str, title: str, samples: str, novel: str) -> Protocol:
    """The circuit, claims and figures that the paper's three experiments have in common."""
    protocol = Protocol(
        name,
        Attractor(theta=30),
        title=title,
        parameters={"samples": samples, "novel": novel},
        materials=read_samples,
        presets={level: {"theta": None} for level in ("rate", "spiking")},  # gains then scale
        notes=Attractor.choices,
    )
    paper = partial(protocol.claim, source="paper")
    paper("pruned", "Some connections remain, but under 5%.")(_pruned)
    paper("concept-block", "The shared characters' pixel pairs get weight 1.")(_concept_block)
    paper("recalls-sample", "Every sample recalls the concept.")(_recalls_samples)
    paper("recalls-partial", "80% of the concept recalls it.")(partial(_cue_recalls, 1))
    paper("recalls-novel", "An unseen sample recalls it.")(partial(_cue_recalls, 2))
    paper("rejects-negative", "20% of the concept does not recall it, though a sample does.")(
        _rejects_negative
    )
    protocol.column("recalls")(recalls)
    protocol.measure("basin", axes=["share"], conditions=["main"])(_basin)
    protocol.measure("concept", axes=["which", "row", "col"])(_formed)
    protocol.show(figures.weight_matrix, figures.settling, figures.concept)
    protocol.show(figures.pruning, figures.basin)
    return protocol
