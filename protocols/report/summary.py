"""What a report says of one run."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from perceptlab.protocols.results.accuracy import Block
from perceptlab.protocols.results.statistics import Estimate
from perceptlab.protocols.results.tables import Row


class Picture(NamedTuple):
    name: str
    caption: str
    path: Path
    problem: str | None = None

    def embedded(self) -> str:
        return "data:image/png;base64," + base64.b64encode(self.path.read_bytes()).decode()


@dataclass
class Summary:
    header: dict[str, Any]
    conditions: dict[str, dict[str, Any]]
    claims: list[Row]
    measures: dict[str, dict[str, Estimate]]
    comparisons: list[Row]
    faults: list[str]
    pictures: list[Picture]
    unlearned: list[str]
    blocks: dict[str, list[Block]]
    against_people: list[str]
    varied: dict[str, str] = field(default_factory=dict)

    @property
    def about(self) -> dict[str, Any]:
        return next(iter(self.conditions.values()))

    @property
    def label(self) -> str:
        varied = self.varied or {"reading": self.header["reading"]}
        return ", ".join(
            v if k in ("reading", "dynamics") else f"{k}={v}" for k, v in varied.items()
        )
