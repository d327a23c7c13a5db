"""The options of a fit."""

from typing import Any

from pydantic import Field, PositiveInt, field_validator

from perceptlab.protocols.design.options import Options

USUAL_FOLDS, USUAL_STARTS = 5, 6
RIVALS = "guessing", "prototype", "exemplar", "alcove"


class FitOptions(Options):
    free: dict[str, Any] = Field(default_factory=dict)  # LOW:HIGH, a pair, or None for the usual
    folds: int | None = Field(default=None, ge=1)
    per_person: bool = False
    rivals: tuple[str, ...] = RIVALS
    by: str | None = None
    starts: int = Field(default=USUAL_STARTS, ge=1, le=64)
    samples: int = Field(default=8, ge=1, le=1000)  # of a circuit that differs from run to run
    recover: bool = False
    truth: dict[str, float] = Field(default_factory=dict)

    @classmethod
    def kind(cls) -> str:
        return "a fit"

    @property
    def needs_responses(self) -> bool:
        return not self.truth

    @field_validator("free", mode="before")
    @classmethod
    def _named(cls, value: Any) -> Any:
        if not isinstance(value, str | list | tuple):
            return value
        given = [
            str(text).rpartition("=") for text in ([value] if isinstance(value, str) else value)
        ]
        ranges = {(name or span).strip(): span if name else None for name, _, span in given}
        if len(ranges) < len(given):
            raise ValueError("a parameter is given twice")
        return ranges


class PowerOptions(FitOptions):
    people: tuple[PositiveInt, ...] = Field(default=(5, 10, 20), min_length=1)
    repeats: int = Field(default=10, ge=1, le=10_000)
    spread: float = Field(default=0.3, ge=0, le=2)  # the deviation of people's positions

    @classmethod
    def kind(cls) -> str:
        return "a power analysis"

    @property
    def needs_responses(self) -> bool:
        return False

    @field_validator("people", mode="before")
    @classmethod
    def _numbers(cls, value: Any) -> Any:
        return str(value).split(",") if isinstance(value, str | int) else value
