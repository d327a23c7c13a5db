"""The options that several commands share, and their translation into keyword arguments."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

Out = Annotated[Path | None, Option(metavar="DIR", help="Results folder [default: results/NAME].")]
Participants = Annotated[
    int | None,
    Option(metavar="N", help="Size of the cohort [default: mostly 30; one per subject]."),
]
Seed = Annotated[int, Option(metavar="S", help="Seed of the cohort.")]
Jobs = Annotated[int | None, Option(metavar="J", help="Worker processes [default: all cores].")]
Keep = Annotated[str, Option(metavar="N|all", help="Participants whose weights are saved.")]
Conditions = Annotated[
    list[str] | None, Option("--condition", metavar="NAME", help="Only this condition; repeatable.")
]
Reading = Annotated[str | None, Option(metavar="NAME", help="literal, completed or gated.")]
Dynamics = Annotated[
    str | None, Option(metavar="NAME", help="Such as rate, spiking, cortical or FILE.py.")
]
CircuitName = Annotated[
    str | None, Option(metavar="NAME", help="In place of the protocol's own; or FILE.py.")
]
Settings = Annotated[
    list[str] | None, Option("--set", metavar="NAME=VALUE", help="Change a parameter; repeatable.")
]
Stimuli = Annotated[Path | None, Option(metavar="DIR", help="Laid out like the protocol's own.")]
Columns = Annotated[
    list[str] | None,
    Option("--column", metavar="ROLE=NAME", help="What a table's column holds; repeatable."),
]
Ink = Annotated[
    str | None, Option(metavar="dark|light", help="Read images as drawings in this ink.")
]
Font = Annotated[Path | None, Option(metavar="FILE", help="A font for text [default: Unifont].")]
Force = Annotated[bool, Option("--force", help="Simulate again, replacing earlier results.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Dask scheduler.")]
ProtocolName = Annotated[
    str, typer.Argument(help="A built-in name, a script, a trial table or a folder of them.")
]

SHARED = "participants seed jobs keep conditions reading dynamics circuit stimuli ink force".split()  # noqa: SIM905


def assignments(option: str, given: Iterable[str] | None) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for each in given or ():
        name, equals, value = (part.strip() for part in each.partition("="))
        if not (name and equals and value):
            raise typer.BadParameter(f"write NAME=VALUE, not {each!r}.", param_hint=option)
        if pairs.setdefault(name, value) != value:
            raise typer.BadParameter(f"{name} is given twice.", param_hint=option)
    return pairs


def chosen(context: typer.Context, *own: str) -> dict[str, Any]:
    """The shared options of the running command and its `own`, as `run` takes them."""
    given = context.params
    options = {
        name: given[name] for name in (*SHARED, *own) if given.get(name) not in (None, (), [])
    }
    if columns := assignments("--column", given.get("columns")):
        options["columns"] = columns
    settings = assignments("--set", given.get("settings"))
    return options | {"settings": settings, "out": given["out"], "client": given.get("scheduler")}
