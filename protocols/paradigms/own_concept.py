"""`perceptlab concept`: the attractor on a user's own samples."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from perceptlab import stimuli
from perceptlab.circuits import Array, Attractor, Circuit
from perceptlab.circuits.extensions import Assemblies
from perceptlab.protocols import figures
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError
from perceptlab.protocols.design.limits import check_size
from perceptlab.protocols.design.participant import Participant
from perceptlab.protocols.design.phases import Phase, Test, Track, Train
from perceptlab.protocols.design.protocol import Protocol
from perceptlab.protocols.design.setup import Setup
from perceptlab.protocols.paradigms.chance import chance_share, shared_share
from perceptlab.protocols.paradigms.concepts import (
    BASIN_SHARES,
    DRAWS,
    LEARNING,
    RECALL,
    connections,
)
from perceptlab.protocols.results.overlap import RECALLED_FROM, jaccard
from perceptlab.stimuli import Stimulus
from perceptlab.stimuli.folders import names_an_image
from perceptlab.stimuli.stimulus import pixels_of

LARGEST_IMAGE = 32 * 32  # pixels; a larger one is shrunk to about this many
SAMPLES_EACH = 60  # draws for each of several concepts
FLIPPED_SHARES = BASIN_SHARES / 2
DRAWS_BY_SAMPLES = {2: 20_000, 3: 3_000, 4: 3_000}


@dataclass(frozen=True)
class OwnSamples:
    samples: tuple[Stimulus, ...]
    probes: tuple[Stimulus, ...]
    draws: int
    concepts: int
    chance: float  # what as many unrelated samples share, as `shared_share` measures it


def _is_image(given: str) -> bool:
    """A mistyped file name is an error, not text to be drawn."""
    path = Path(given)
    could_be_a_file = bool(path.suffix) and len(given.encode()) < 256 * len(path.parts)
    return could_be_a_file and (names_an_image(given) or path.is_file())


def _image_shape(paths: Sequence[str], ink: str | None) -> tuple[int, int]:
    shapes = [stimuli.read_image(path, ink=ink).shape for path in paths]
    rows, cols = np.max(shapes, axis=0).tolist()
    is_row_of_characters = rows == 16 and len(set(shapes)) == 1
    scale = 1 if is_row_of_characters else min(1, math.sqrt(LARGEST_IMAGE / (rows * cols)))
    return max(1, round(rows * scale)), max(1, round(cols * scale))


def _read(
    samples: Sequence[str], probes: Sequence[str], font: Path | None, concepts: int, setup: Setup
) -> OwnSamples:
    given = (*samples, *probes)
    texts = {word: stimuli.text(word, font) for word in given if not _is_image(word)}
    shapes = {drawn.shape: word for word, drawn in texts.items()}
    for shape in shapes:
        check_size(setup.circuit.fitted(shape, 0))
    if len(shapes) > 1:
        one, other, *_ = shapes.values()
        raise ProtocolError(
            f"{one!r} and {other!r} differ in length, and a concept is tied to its place. Pad the "
            "shorter with spaces, so that the shared characters line up."
        )
    size = next(iter(shapes), None) or setup.circuit.image_size or _image_shape(samples, setup.ink)
    files = [word for word in given if word not in texts]
    known = texts | dict(zip(files, setup.read_drawings([*map(Path, files)], size), strict=True))
    shown, cues = (tuple(known[word] for word in words) for words in (samples, probes))
    distinct = list({known[word].pixels.tobytes(): word for word in samples}.values())
    of_one_concept = distinct[: math.ceil(len(distinct) / concepts)]
    chance = chance_share([word if word in texts else None for word in of_one_concept], font)
    draws = concepts * SAMPLES_EACH if concepts > 1 else _draws(shown, setup.circuit)
    return OwnSamples(shown, cues or shown, draws, concepts, chance)


def _draws(samples: Sequence[Stimulus], circuit: Circuit) -> int:
    """With few samples, each one's own pixels recur so often that they are slow to be pruned.

    That matters if they are many enough to outlast the cue, or to set the threshold.
    """
    images = pixels_of(samples)
    shared = images.all(axis=0).sum()
    own = images.sum(axis=(1, 2)).max() - shared
    if (
        isinstance(circuit, Attractor)
        and not circuit.dynamics.is_graded
        and 0 < circuit.theta_share * shared <= own
    ):
        return DRAWS_BY_SAMPLES.get(len(np.unique(images, axis=0)), DRAWS)
    return DRAWS


def _schedule(own: OwnSamples) -> list[Phase]:
    track = [Track("connections", connections)] if own.concepts == 1 else []
    return [Train(LEARNING, own.samples, draws=own.draws, track=track), Test(RECALL, own.probes)]


def concepts_of(participant: Participant) -> Array:
    """One concept is what every sample recalls. Several are the pictures that most samples do."""
    own: OwnSamples = participant.materials
    samples = list({sample.pixels.tobytes(): sample for sample in own.samples}.values())
    recalled = np.array([trial["recalled"] for trial in participant.probe(samples, RECALL)])
    if own.concepts == 1:
        candidates, least = [recalled.min(axis=0)], len(samples) / 2
    else:
        pictures, counts = np.unique(recalled, axis=0, return_counts=True)
        candidates, least = list(pictures[np.argsort(-counts, kind="stable")]), 2
    found: list[Array] = []
    for picture in candidates:
        recalling = jaccard(recalled, picture) >= RECALLED_FROM
        is_new = all(jaccard(picture, concept) < RECALLED_FROM for concept in found)
        if not is_new or recalling.sum() < least:
            continue
        if shared_share(picture, pixels_of(samples)[recalling]) > own.chance:
            found.append(picture)
    return np.array([*found, *np.zeros((own.concepts, *recalled.shape[1:]), bool)][: own.concepts])


def _formed(participant: Participant) -> bool:
    return all(concept.any() for concept in concepts_of(participant))


def _basin(flipping: bool, participant: Participant) -> Array:
    concept, rng = Stimulus("concept", concepts_of(participant)[0]), participant.rng("basin")
    if not concept.pixels.any():
        return np.full(len(BASIN_SHARES), np.nan)
    damage = stimuli.noisy if flipping else stimuli.partial
    cues = [damage(concept, share, rng) for share in (FLIPPED_SHARES if flipping else BASIN_SHARES)]
    recalled = np.array([trial["recalled"] for trial in participant.probe(cues, RECALL)])
    return jaccard(recalled, concept.pixels) >= RECALLED_FROM


def own_concept_protocol(
    samples: Sequence[str],
    probes: Sequence[str] = (),
    font: Path | None = None,
    concepts: int = 1,
) -> Protocol:
    """Samples and probes are texts or the paths of images. Without probes, the samples are cued."""
    protocol = Protocol(
        "concept",
        Attractor() if concepts == 1 else Assemblies(),
        title="A concept from your samples",
        materials=partial(_read, samples, probes, font, concepts),
        notes=[
            "A damaged cue counts as recalled when the Jaccard overlap with the concept is 0.9."
        ],
    )
    command = Command(program=["perceptlab", "concept"], arguments=[*map(str, samples)])
    protocol.command = command.with_options({"probe": probes, "concepts": concepts, "font": font})
    protocol.condition("main", _schedule)
    protocol.claim("concept-formed", "The samples share more than chance, and recall it.")(_formed)
    protocol.measure("concept", axes=["which", "row", "col"])(concepts_of)
    protocol.measure("basin", axes={"share": BASIN_SHARES})(partial(_basin, False))
    protocol.measure("noise_basin", axes={"flipped": FLIPPED_SHARES})(partial(_basin, True))
    protocol.show(figures.abstraction, figures.concept, figures.settling)
    protocol.show(figures.basin, figures.pruning)
    return protocol
