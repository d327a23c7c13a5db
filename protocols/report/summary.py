"""What a report says of one run."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from perceptlab.protocols.design.command import Command
from perceptlab.protocols.figures.sheet import embedded
from perceptlab.protocols.report.circuit_words import Variant
from perceptlab.protocols.report.recall import Recall
from perceptlab.protocols.report.slider import Slider
from perceptlab.protocols.results.accuracy import Block
from perceptlab.protocols.results.statistics import Estimate
from perceptlab.protocols.results.tables import Row

PNG_WIDTH = slice(16, 20)  # in the file's header


class Picture(NamedTuple):
    name: str
    caption: str
    path: Path
    problem: str | None = None

    def embedded(self) -> tuple[str, int]:
        """Its address in a page, and its width."""
        content = self.path.read_bytes()
        return embedded(content), int.from_bytes(content[PNG_WIDTH])


@dataclass
class Summary:
    header: dict[str, Any]
    conditions: dict[str, dict[str, Any]]
    claims: list[Row]
    measures: dict[str, dict[str, Estimate]]
    comparisons: list[Row]
    faults: list[str]
    caps: list[str]
    pictures: list[Picture]
    unlearned: list[str]
    blocks: dict[str, list[Block]]
    against_people: list[str]
    sliders: list[Slider]
    recall: Recall
    command: Command | None  # without what `conditions` tells
    varied: dict[str, str] = field(default_factory=dict)

    @property
    def about(self) -> dict[str, Any]:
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
