"""The options of a run."""

from pathlib import Path
from typing import Any, Literal

from pydantic import Field, ValidationInfo, field_validator

from perceptlab.circuits import Circuit, Dynamics
from perceptlab.circuits.catalogue import find
from perceptlab.circuits.circuit import DEFAULT_READING
from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.errors import ProtocolError

MOST_PARTICIPANTS = 1_000_000
TABLE_OPTIONS = "columns", "where", "learn", "recode", "features"


class Options(Parameters):
    error = ProtocolError

    participants: int = Field(default=30, ge=1, le=MOST_PARTICIPANTS)
    seed: int = Field(default=0, ge=0, lt=2**63)
    jobs: int | None = Field(default=None, ge=1)
    keep: int = Field(default=5, ge=1)
    conditions: tuple[str, ...] = ()
    reading: str = DEFAULT_READING
    dynamics: Dynamics | None = None
    circuit: Circuit | None = None
    settings: dict[str, Any] = Field(default_factory=dict)
    stimuli: Path | None = None
    ink: Literal["dark", "light"] | None = None
    columns: dict[str, str | list[str]] = Field(default_factory=dict)  # of a trial table, by role
    where: str | None = None
    learn: str | None = None
    recode: dict[str | int, str | int] = Field(default_factory=dict)
    features: tuple[str, ...] = ()
    force: bool = False
    quiet: bool = False

    @classmethod
    def kind(cls) -> str:
        return "a run"

    @property
    def of_table(self) -> dict[str, Any]:
        """Those that were given and say how to read a trial table, as `read_trials` takes them."""
        return {name: getattr(self, name) for name in TABLE_OPTIONS if getattr(self, name)}

    @field_validator("features", "rivals", mode="before", check_fields=False)  # rivals are a fit's
    @classmethod
    def _listed(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [] if value == "none" else [name.strip() for name in value.split(",")]
        return value

    @field_validator("keep", mode="before")
    @classmethod
    def _all(cls, value: Any) -> Any:
        return MOST_PARTICIPANTS if value == "all" else value

    @field_validator("conditions", mode="before")
    @classmethod
    def _one(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str) else value

    @field_validator("dynamics", "circuit", mode="before")
    @classmethod
    def _by_name(cls, value: Any, about: ValidationInfo) -> Any:
        family: Any = Circuit if about.field_name == "circuit" else Dynamics
        return find(family, str(value)) if isinstance(value, str | Path) else value
