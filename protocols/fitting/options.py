"""The options of a fit."""

from typing import Any

from pydantic import Field, field_validator

from perceptlab.protocols.design.options import Options

USUAL_FOLDS = 5
RIVALS = "guessing", "prototype", "exemplar", "alcove"


class FitOptions(Options):
    free: dict[str, Any] = Field(default_factory=dict)  # LOW:HIGH, a pair, or None for the usual
    folds: int | None = Field(default=None, ge=1)
    per_person: bool = False
    rivals: tuple[str, ...] = RIVALS
    starts: int = Field(default=3, ge=1, le=64)
    samples: int = Field(default=8, ge=1, le=1000)  # of a circuit that differs from run to run
    recover: bool = False
    truth: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def kind(cls) -> str:
        return "a fit"

    @field_validator("rivals", mode="before")
    @classmethod
    def _split(cls, value: Any) -> Any:
        if isinstance(value, str):
            return [] if value == "none" else [each.strip() for each in value.split(",")]
        return value

    @field_validator("free", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if not isinstance(value, str | list | tuple):
            return value
        given = [
            str(each).partition("=") for each in ([value] if isinstance(value, str) else value)
        ]
        ranges = {name.strip(): span if equals else None for name, equals, span in given}
        if len(ranges) < len(given):
            raise ValueError("a parameter is given twice")
        return ranges
