"""Our extension: one network learns eight concepts from interleaved, unlabelled samples."""

import math
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array, Attractor
from perceptlab.circuits.extensions import Assemblies, Bipolar, Storkey
from perceptlab.protocols import Participant, Phase, Protocol, Setup, Test, Train, Trial, figures
from perceptlab.protocols.paradigms.concepts import NEGATIVE_SHARE, PARTIAL_SHARE
from perceptlab.protocols.paradigms.glyph_sets import CJK_BLOCK, read_glyphs
from perceptlab.protocols.results.overlap import RECALLED_FROM, jaccard
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.glyphs import CELL
from perceptlab.stimuli.stimulus import pixels_of

COMPANIONS, CUES, CUE_NOISE = 2000, 40, 0.02
SAMPLES_EACH = 60
CAPACITIES, CAPACITY_POOL = (1, 2, 4, 8, 16, 32), "capacity"
# Further concepts, with which capacity is measured.
SPARE_NOUNS = "车船门窗桌椅灯床天地风雨雪星河海房路桥城店楼园井米竹刀衣茶纸笔琴"


def _pairs(lefts: list[Stimulus], rights: list[Stimulus]) -> list[Stimulus]:
    names = (left.name + right.name for left, right in zip(lefts, rights, strict=True))
    return list(map(Stimulus, names, np.concatenate((pixels_of(lefts), pixels_of(rights)), axis=2)))


@dataclass(frozen=True)
class Nouns:
    nouns: tuple[Stimulus, ...]
    companions: tuple[Stimulus, ...]

    def _beside(self, noun: Stimulus, rng: np.random.Generator) -> Stimulus:
        return _pairs([self.companions[rng.integers(len(self.companions))]], [noun])[0]

    def samples(self, rng: np.random.Generator) -> list[Stimulus]:
        drawn = rng.integers(len(self.companions), size=len(self.nouns) * SAMPLES_EACH)
        companions = [self.companions[at] for at in drawn.tolist()]
        return _pairs(companions, [noun for noun in self.nouns for _ in range(SAMPLES_EACH)])

    @property
    def cued(self) -> tuple[Stimulus, ...]:
        return self.nouns * math.ceil(CUES / len(self.nouns))

    def cues(self, share: float, rng: np.random.Generator) -> list[Stimulus]:
        cues = [self._beside(stimuli.partial(noun, share, rng), rng) for noun in self.cued]
        return [stimuli.noisy(cue, CUE_NOISE, rng).named(cue.name) for cue in cues]

    def schedule(self, interleaved: bool = True) -> list[Phase]:
        return [
            Train("learning", self.samples, cycles=1, shuffled=interleaved),
            Test("recall", partial(self.cues, PARTIAL_SHARE)),
            Test("negative", partial(self.cues, NEGATIVE_SHARE)),
        ]

    def shares_recalled(self, trials: list[Trial]) -> list[float]:
        """Cues that bring back the noun without its companion, and with or without it."""
        recalled = np.array([trial["recalled"] for trial in trials])
        bare = np.pad(pixels_of(self.cued), [(0, 0), (0, 0), (CELL, 0)])
        overlaps = (jaccard(recalled[..., left:], bare[..., left:]) for left in (0, CELL))
        return [float(np.mean(overlap >= RECALLED_FROM)) for overlap in overlaps]


def read_nouns(setup: Setup) -> Nouns:
    characters = setup["companions"]
    if characters == "random":
        characters = map(chr, setup.rng.choice(CJK_BLOCK, COMPANIONS, replace=False))
    return Nouns(read_glyphs(setup, "nouns"), tuple(map(stimuli.text, characters)))


protocol = Protocol(
    "many-concepts",
    Assemblies(),
    title="Many concepts in one network (our extension)",
    parameters={"nouns": "马牛羊鱼花书人鸟", "companions": "random"},
    meanings={
        "nouns": "the characters that are the concepts",
        "companions": "the characters that may stand beside a noun, or random for 2,000 at random",
    },
    materials=read_nouns,
    notes=[
        "This protocol is in neither paper. Assembly units stand between the pixels; each keeps "
        "what its samples share, and no sample has a label.",
        "A cue has 80% of a noun (a negative cue 20%), a random companion, and 2% of all pixels "
        "flipped. It is recalled when the Jaccard overlap with the bare noun is at least 0.9.",
    ],
)

add, control = protocol.condition, partial(protocol.condition, control=True)
add("main", Nouns.schedule, "Assemblies; the concepts are interleaved.")
add("sequential", partial(Nouns.schedule, interleaved=False), "One concept after another.")
control("chen", Nouns.schedule, "The circuit of Chen et al.", circuit=Attractor())
control("hopfield", Nouns.schedule, "Hopfield's rule.", circuit=Bipolar())
control("storkey", Nouns.schedule, "Storkey's rule.", circuit=Bipolar(recurrent=Storkey()))


@protocol.measure("share of cues recalled")
def share_recalled(participant: Participant) -> float:
    return float(participant.materials.shares_recalled(participant.trials("recall"))[0])


@protocol.claim(
    "recalls-all",
    "90% of cues recall their noun without its companion, and no negative cue recalls anything.",
    source="ours",
)
def recalls_all(participant: Participant) -> bool:
    is_silent = not any(trial["recalled"].any() for trial in participant.trials("negative"))
    return share_recalled(participant) >= 0.9 and is_silent


@protocol.measure(
    "capacity",
    axes={"order": None, "concepts": CAPACITIES, "scoring": None},
    conditions=["main", "chen", "hopfield", "storkey"],
)
def capacity(participant: Participant) -> Array:
    """(order, concepts, scoring): the share of cues recalled by fresh networks of this circuit."""
    fresh = partial(
        Participant, participant.circuit, participant.seed, participant.index, pool=CAPACITY_POOL
    )
    own: Nouns = participant.materials
    nouns = tuple(dict.fromkeys([*own.nouns, *map(stimuli.text, SPARE_NOUNS)]))
    in_turn, shares = fresh(), []
    for known, count in pairwise((0, *CAPACITIES)):
        whole, added = replace(own, nouns=nouns[:count]), replace(own, nouns=nouns[known:count])
        at_once = fresh().run(Train("learning", whole.samples, cycles=1))
        in_turn.run(Train(f"up to {count}", added.samples, cycles=1, shuffled=False))
        cues = whole.cues(PARTIAL_SHARE, participant.rng("capacity", count))
        tests = at_once.probe(cues), in_turn.probe(cues)
        shares.append([whole.shares_recalled(trials) for trials in tests])
    return np.swapaxes(shares, 0, 1)


protocol.show(figures.capacity, figures.settling)

if __name__ == "__main__":
    protocol.main()
