"""The options that several commands share, and their translation into keyword arguments."""

from collections.abc import Callable, Container, Iterable, Mapping
from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, TypeVar

from typer import BadParameter, Option

from perceptlab.protocols.commands.option_help import OPTION_HELP

Command = TypeVar("Command", bound=Callable[..., None])
OF_TABLES = "stimuli", "columns", "where", "learn", "recode", "features"


def option(usage: str, least: int | None = None, most: int | None = None) -> Any:
    """Declare an option by the way that it is written, such as "--out DIR"."""
    flag, _, placeholder = usage.partition(" ")
    return Option(flag, metavar=placeholder or None, help=OPTION_HELP[usage], min=least, max=most)


def _shared(
    out: Annotated[Path | None, option("--out DIR")] = None,
    participants: Annotated[int | None, option("--participants N")] = None,
    seed: Annotated[int, option("--seed S")] = 0,
    jobs: Annotated[int | None, option("--jobs J")] = None,
    keep: Annotated[str | None, option("--keep N|all")] = None,
    conditions: Annotated[list[str] | None, option("--condition NAME")] = None,
    reading: Annotated[str | None, option("--reading NAME")] = None,
    dynamics: Annotated[str | None, option("--dynamics NAME")] = None,
    circuit: Annotated[str | None, option("--circuit NAME")] = None,
    settings: Annotated[list[str] | None, option("--set NAME=VALUE")] = None,
    stimuli: Annotated[Path | None, option("--stimuli DIR")] = None,
    columns: Annotated[list[str] | None, option("--column ROLE=NAME")] = None,
    where: Annotated[list[str] | None, option("--where EXPRESSION")] = None,
    learn: Annotated[list[str] | None, option("--learn EXPRESSION")] = None,
    recode: Annotated[list[str] | None, option("--recode OLD=NEW")] = None,
    features: Annotated[str | None, option("--features A,B")] = None,
    ink: Annotated[str | None, option("--ink dark|light")] = None,
    force: Annotated[bool, option("--force")] = False,
    scheduler: Annotated[str | None, option("--scheduler ADDRESS")] = None,
) -> None:
    """Its signature declares the shared options."""


def shared(without: Container[str] = (), only: Container[str] = ()) -> Callable[[Command], Command]:
    """Give a command the shared options after its own. They arrive in its `**options`."""
    declared = signature(_shared).parameters.values()
    added = [p for p in declared if p.name not in without and (p.name in only or not only)]

    def extend(command: Command) -> Command:
        own = [p for p in signature(command).parameters.values() if p.kind != Parameter.VAR_KEYWORD]
        command.__signature__ = Signature([*own, *added])  # type: ignore[attr-defined]
        return command

    return extend


def assignments(flag: str, given: Iterable[str] | None) -> dict[str, str]:
    """Turn the NAME=VALUE texts of a repeated option into a dictionary."""
    pairs: dict[str, str] = {}
    for text in given or ():
        # The label in bias.LABEL may hold the sign, and so may a value that is a rule's text.
        parts = text.rpartition("=") if text.startswith("bias.") else text.partition("=")
        name, equals, value = (part.strip() for part in parts)
        if not (name and equals and value):
            raise BadParameter(f"write NAME=VALUE, not {text!r}.", param_hint=flag)
        if pairs.setdefault(name, value) != value:
            raise BadParameter(f"{name} is given twice.", param_hint=flag)
    return pairs


def table_keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options for a table as `read_trials` takes them. Repeated ones add up."""
    from perceptlab.stimuli.tables.remedies import split_recoding

    given: dict[str, Any] = {}
    for text in options.get("columns") or ():
        ((role, name),) = assignments("--column", [text]).items()
        earlier = given.setdefault("columns", {}).get(role)
        given["columns"][role] = f"{earlier},{name}" if earlier and name != "none" else name
    for name in ("where", "learn"):
        if options.get(name):
            first, *others = options[name]
            given[name] = " and ".join(f"({test})" for test in options[name]) if others else first
    for text in options.get("recode") or ():
        try:
            old, new = split_recoding(text)
        except ValueError:
            raise BadParameter(f"write OLD=NEW, not {text!r}.", param_hint="--recode") from None
        if given.setdefault("recode", {}).setdefault(old, new) != new:
            raise BadParameter(f"{old} is given twice.", param_hint="--recode")
    return given


def keywords(options: Mapping[str, Any]) -> dict[str, Any]:
    """Give the options that were used as `run`, `sweep`, `replicate` and `fit` take them."""
    given = {name: value for name, value in options.items() if value is not None}
    if "settings" in given:
        given["settings"] = assignments("--set", given["settings"])
    given["client"] = given.pop("scheduler", None)
    return given | table_keywords(options)
