"""What `perceptlab concept` found: the concepts, and which cue recalls which."""

from typing import NamedTuple

import numpy as np

from perceptlab.protocols.results.overlap import RECALLED_FROM, jaccard
from perceptlab.protocols.results.reading import Results
from perceptlab.stimuli import Stimulus


class Recall(NamedTuple):
    drawings: list[str]
    sentences: list[str]
    nearness: str = ""  # how close the recalls came that failed


def _nearness(results: Results) -> str:
    """For the papers' experiments, in which a recall must be exact."""
    if "failed_recalls" not in results.first:
        return ""
    tallies = results.first["failed_recalls"].values[results.first["fault"].values == ""]
    cues, wanted, right, stray = tallies.sum(axis=0)
    if not cues:
        return ""
    return (
        f"A recall must be exact and steady. Those that failed had on average {right / cues:.3g} "
        f"of the concept's {wanted / cues:.0f} pixels, and {stray / cues:.3g} stray ones."
    )


def recall_of(results: Results) -> Recall:
    claims = [claim["name"] for claim in next(iter(results.descriptions.values()))["claims"]]
    if claims != ["concept-formed"] or not {"concept", "noise_basin"} <= set(results.first):
        return Recall([], [], _nearness(results))
    data = results.first.isel(participant=np.flatnonzero(results.first["fault"].values == ""))
    if not (count := data.sizes["participant"]):
        return Recall([], [])
    concepts, formed = data["concept"].values > 0, data["holds"].values[:, 0] > 0
    names = data["stimulus"].values[data["shown"][0].values[data["probe_trial"].values]]
    recalled, wanted = data["recalled"].values, concepts.shape[1]
    if formed.sum() <= count / 2:
        what = f"Fewer than {wanted} concepts" if wanted > 1 else "No concept"
        missed = f"{count - formed.sum()} of {count} participants"
        return Recall([], [f"{what} formed beyond chance in {missed}."])
    # Each participant lists several concepts in an order of their own, so one list serves for all.
    shown = concepts.mean(axis=0) > 0.5 if wanted == 1 else concepts[formed.argmax()]
    targets = concepts if wanted == 1 else np.broadcast_to(shown, concepts.shape)
    drawings = [
        f"Concept {n}:\n{Stimulus('', concept).as_text()}" for n, concept in enumerate(shown, 1)
    ]
    sentences = []
    for probe, name in enumerate(names):
        hits = (jaccard(recalled[:, probe, None], targets) >= RECALLED_FROM).sum(axis=0)
        which = f"concept {hits.argmax() + 1} in {hits.max()} of {count} participants"
        sentences.append(f"{name} recalls {which if hits.any() else 'no concept'}.")
    return Recall(drawings, sentences)
