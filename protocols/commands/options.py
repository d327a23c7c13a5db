"""The options that several commands share, and their translation into keyword arguments."""

from collections.abc import Callable, Iterable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import BadParameter, Option

Command = TypeVar("Command", bound=Callable[..., None])


def option(usage: str, meaning: str, **limits: int) -> Any:
    """Declare an option by how it is written, such as "--out DIR", and by its help text."""
    flag, _, placeholder = usage.partition(" ")
    return Option(flag, metavar=placeholder or None, help=meaning, **limits)  # type: ignore[call-overload]


Ink = Annotated[
    str | None,
    option("--ink dark|light", "Read images as black and white drawings, with this tone as ink."),
]


def _shared(
    out: Annotated[
        Path | None,
        option("--out DIR", "Write the results into this folder, and not into one under results/."),
    ] = None,
    participants: Annotated[
        int | None,
        option(
            "--participants N",
            "How many participants are simulated. Usually 30, and for a log, one per person.",
        ),
    ] = None,
    seed: Annotated[
        int, option("--seed S", "Fixes the random numbers: the same seed gives the same results.")
    ] = 0,
    jobs: Annotated[
        int | None,
        option("--jobs J", "How many processes work at once. By default there is one per core."),
    ] = None,
    keep: Annotated[
        str, option("--keep N|all", "How many participants have weights and recordings saved.")
    ] = "5",
    conditions: Annotated[
        list[str] | None,
        option("--condition NAME", "Run only this condition. Repeat the option for several."),
    ] = None,
    reading: Annotated[
        str | None,
        option(
            "--reading NAME",
            "How the gaps in the paper of Gerganov et al. are filled: literal, completed or gated.",
        ),
    ] = None,
    dynamics: Annotated[
        str | None,
        option(
            "--dynamics NAME",
            "The kind of neuron, such as discrete, rate or spiking, or your own in a FILE.py.",
        ),
    ] = None,
    circuit: Annotated[
        str | None,
        option("--circuit NAME", "Use another network: a built-in one, or your own in a FILE.py."),
    ] = None,
    settings: Annotated[
        list[str] | None,
        option(
            "--set NAME=VALUE",
            "Give a parameter another value; `perceptlab list PROTOCOL` shows them. Repeat the "
            "option for several.",
        ),
    ] = None,
    stimuli: Annotated[
        Path | None,
        option(
            "--stimuli DIR",
            "Take the images from this folder. They need the names that the protocol or the "
            "table uses.",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        option(
            "--column ROLE=NAME",
            "Say which column of a trial table has a role, as in category=corrAns. Repeat the "
            "option for several.",
        ),
    ] = None,
    ink: Ink = None,
    force: Annotated[
        bool, option("--force", "Start afresh, and replace the earlier results in the folder.")
    ] = False,
    scheduler: Annotated[
        str | None,
        option("--scheduler ADDRESS", "Work on the Dask cluster whose scheduler has this address."),
    ] = None,
) -> None:
    """Its signature declares the shared options."""


def shared(without: Iterable[str] = ()) -> Callable[[Command], Command]:
    """Give a command the shared options after its own. They arrive in its `**options`."""
    added = [p for name, p in signature(_shared).parameters.items() if name not in without]

    def extend(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
        command.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return extend


def assignments(flag: str, given: Iterable[str] | None) -> dict[str, str]:
    """Turn the NAME=VALUE texts of a repeated option into a dictionary."""
    pairs: dict[str, str] = {}
    for text in given or ():
        name, equals, value = (part.strip() for part in text.partition("="))
        if not (name and equals and value):
            raise BadParameter(f"write NAME=VALUE, not {text!r}.", param_hint=flag)
        if pairs.setdefault(name, value) != value:
            raise BadParameter(f"{name} is given twice.", param_hint=flag)
    return pairs


def keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options that were used as `run`, `sweep`, `replicate` and `fit` take them."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, flag in (("settings", "--set"), ("columns", "--column")):
        if name in given:
            given[name] = assignments(flag, given[name])
    given["client"] = given.pop("scheduler", None)
    return given
