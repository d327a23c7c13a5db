"""What a report says of one run."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain

import numpy as np

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.figures.general import estimates
from perceptlab.protocols.report.circuit_words import Variant
from perceptlab.protocols.report.drawing import Picture
from perceptlab.protocols.report.recall import recall_of
from perceptlab.protocols.report.slider import Slider
from perceptlab.protocols.results import human, tables
from perceptlab.protocols.results.accuracy import accuracy_by_block, unlearned
from perceptlab.protocols.results.origins import recorded_origins
from perceptlab.protocols.results.reading import Results
from perceptlab.protocols.results.tables import Measures, Row


class Summary:
    """It keeps no file open, so a worker can send it back."""

    def __init__(self, results: Results, measured: Measures) -> None:
        self.header = next(iter(results.headers.values()))
        self.conditions = {name: _condition(results, name) for name in results}
        self.claims = tables.claim_rows(results)
        self.measures = {name: estimates(groups) for name, groups in measured.items()}
        self.comparisons = tables.comparison_rows(results, measured)
        self.faults = list(_faults(results))
        self.caps = list(_caps(results))
        self.unlearned = list(unlearned(results))
        self.against_people = list(human.against_people(results))
        self.blocks = {} if self.against_people else accuracy_by_block(results)
        self.recall = recall_of(results)
        recorded = self.about.get("command")  # without what `conditions` tells
        self.command = Command(**recorded) if recorded else None
        self.pictures: list[Picture] = []
        self.sliders: list[Slider] = []
        self.varied: dict[str, str] = {}  # what sets it apart in a sweep or a replication

    @property
    def about(self) -> Row:
        return next(iter(self.conditions.values()))

    @property
    def circuit(self) -> Variant:
        circuit: Variant = self.about["circuit"]
        return circuit

    @property
    def label(self) -> str:
        varied = self.varied or {"reading": self.header["reading"]}
        return ", ".join(
            v if k in ("reading", "dynamics") else f"{k}={v}" for k, v in varied.items()
        )

    @property
    def key_picture(self) -> Picture | None:
        """The first after the stimuli, unless there is one of people or of accuracy."""
        drawn = [picture for picture in self.pictures if not picture.problem]
        ranks = {"people": -2, "accuracy": -1, "stimuli": 1}
        return min(drawn, key=lambda picture: ranks.get(picture.name, 0), default=None)


def _condition(results: Results, name: str) -> Row:
    """Its description, with what the rest of its file adds."""
    header, about, data = results.headers[name], results.descriptions[name], results[name]
    parameters = results.parameters(name)
    learning = np.split(data["learning"].values, data["trials_done"].values[1:-1])
    phases = zip(about["phases"], learning, strict=True)
    return {
        **about,
        "phases": [phase | {"learns": trials.any()} for phase, trials in phases],
        "parameters": parameters,
        "circuit": Variant(
            header["circuit"], header["reading"], parameters, recorded_origins(header)
        ),
        "versions": json.loads(header["versions"]),
        "participants": header["participants"],
        "kept": data.sizes["kept"],
    }


def _faults(results: Results) -> Iterator[str]:
    for condition, data in results.items():
        if faults := Counter(filter(None, data["fault"].values)):
            yield (
                f"{condition}: {faults.total()} of {data.sizes['participant']} participants were "
                f"not scored (most often {faults.most_common(1)[0][0]})."
            )


def _caps(results: Results) -> Iterator[str]:
    for condition, data in results.items():
        for phase, count in Counter(chain(*tables.capped_phases(results, condition))).items():
            yield (
                f"{condition}: {count} of {data.sizes['participant']} participants reached the "
                f"cap on the trials of {phase}."
            )
