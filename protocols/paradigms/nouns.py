"""Samples and cues for many concepts: each is a companion character followed by a noun."""

import re
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array
from perceptlab.protocols.design.episode import Trial
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Phase, Test, Train
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.figures.extensions import CAPACITIES
from perceptlab.protocols.paradigms.concept_formation import CELL, NEGATIVE_SHARE, PARTIAL_SHARE
from perceptlab.protocols.paradigms.overlap import RECALLED_FROM, jaccard
from perceptlab.stimuli import Stimulus

CJK_BLOCK = range(0x4E00, 0x9FA6)
COMPANIONS, CUES, CUE_NOISE, LEAST_RECALLED = 2000, 40, 0.02, 0.9
SAMPLES_EACH = 60
SPARE_NOUNS = (
    "车船门窗桌椅灯床天地风雨雪星河海房路桥城店楼园井米竹刀衣茶纸笔琴"  # to measure capacity
)


@dataclass(frozen=True)
class Nouns:
    nouns: tuple[Stimulus, ...]
    companions: tuple[Stimulus, ...]

    def _beside(self, noun: Stimulus, rng: np.random.Generator) -> Stimulus:
        companion = self.companions[rng.integers(len(self.companions))]
        return Stimulus(companion.name + noun.name, np.hstack([companion.pixels, noun.pixels]))

    def samples(self, rng: np.random.Generator) -> list[Stimulus]:
        return [self._beside(noun, rng) for noun in self.nouns for _ in range(SAMPLES_EACH)]

    @property
    def cued(self) -> tuple[Stimulus, ...]:
        return self.nouns * -(-CUES // len(self.nouns))

    def cues(self, share: float, rng: np.random.Generator) -> list[Stimulus]:
        cues = [self._beside(stimuli.partial(noun, share, rng), rng) for noun in self.cued]
        return [stimuli.noisy(cue, CUE_NOISE, rng).named(cue.name) for cue in cues]

    def schedule(self, interleaved: bool = True) -> list[Phase]:
        return [
            Train("learning", self.samples, cycles=1, shuffled=interleaved),
            Test("recall", partial(self.cues, PARTIAL_SHARE)),
            Test("negative", partial(self.cues, NEGATIVE_SHARE)),
        ]

    def share_recalled(self, trials: list[Trial], with_companion: bool = True) -> float:
        """The noun must come back, and (if that counts) its companion must not."""
        start = 0 if with_companion else CELL
        wanted = [np.pad(noun.pixels, [(0, 0), (CELL, 0)])[:, start:] for noun in self.cued]
        overlaps = map(jaccard, (trial["recalled"][:, start:] for trial in trials), wanted)
        return float(np.mean([overlap >= RECALLED_FROM for overlap in overlaps]))


def read_glyphs(setup: Setup, parameter: str) -> tuple[Stimulus, ...]:
    """The images of `--stimuli`, or else the characters of a parameter."""
    if setup.has_folder:
        glyphs = stimuli.read_folder(setup.root, CELL, setup.ink)
    else:
        glyphs = tuple(map(stimuli.text, re.sub(r"[\s,，、]", "", setup[parameter])))
    if not glyphs or len({glyph.pixels.tobytes() for glyph in glyphs}) < len(glyphs):
        raise ProtocolError(f"The {parameter} must be one or more pictures that all differ.")
    return glyphs


def read_nouns(setup: Setup) -> Nouns:
    characters = setup["companions"]
    if characters == "random":
        characters = map(chr, setup.rng.choice(CJK_BLOCK, COMPANIONS, replace=False))
    return Nouns(read_glyphs(setup, "nouns"), tuple(map(_glyph, characters)))


_glyph = cache(stimuli.text)


def share_recalled(participant: Participant) -> float:
    return float(participant.materials.share_recalled(participant.trials("recall")))


def recalls_all(participant: Participant) -> bool:
    is_silent = not any(trial["recalled"].any() for trial in participant.trials("negative"))
    return share_recalled(participant) >= LEAST_RECALLED and is_silent


def capacity(participant: Participant) -> Array:
    """(order, concepts, scoring): the share of cues recalled by fresh networks of this circuit."""
    own: Nouns = participant.materials
    nouns = tuple(dict.fromkeys([*own.nouns, *map(_glyph, SPARE_NOUNS)]))
    fresh = partial(
        Participant, participant.circuit, participant.seed, participant.index, pool="capacity"
    )
    in_turn, shares = fresh(), []
    for known, count in pairwise((0, *CAPACITIES)):
        some, added = replace(own, nouns=nouns[:count]), replace(own, nouns=nouns[known:count])
        mixed = fresh().run(Train("learning", some.samples, cycles=1))
        in_turn.run(Train(f"up to {count}", added.samples, cycles=1, shuffled=False))
        cues = some.cues(PARTIAL_SHARE, participant.rng("capacity", count))
        tested = [learner.probe(cues) for learner in (mixed, in_turn)]
        shares.append(
            [[some.share_recalled(each, whole) for whole in (True, False)] for each in tested]
        )
    return np.swapaxes(shares, 0, 1)
