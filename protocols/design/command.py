"""The command line that repeats a run, or what keeps there from being one."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from perceptlab.circuits import Circuit, Dynamics
from perceptlab.circuits.catalogue import BUILT_IN
from perceptlab.stimuli.tables.remedies import recoding

NO_EFFECT = "jobs", "force", "quiet"  # on the results
PER_FOLDER = "participants", "keep", "conditions", "seed"  # the result files tell these
FLAGS = {"settings": "set", "columns": "column", "conditions": "condition"}
DEFAULTS = {"concepts": "1"}
WITH_COMMAS = "features", "rivals", "people"


class NotExpressibleError(Exception):
    """No text on a command line gives this value."""


def _word(value: Any) -> str:
    if isinstance(value, Dynamics | Circuit) and type(value) in BUILT_IN:
        if not value.model_fields_set and value == type(value)():
            return value.kind()
    elif isinstance(value, np.floating):
        return str(float(value))
    elif value is None or isinstance(value, str | Path | Real | np.bool_):
        return "none" if value is None else str(value)
    raise NotExpressibleError


def _assignment(name: str, value: str) -> str:
    if not value or value != value.strip():  # the command line strips it
        raise NotExpressibleError
    return f"{name}={value}"


def _values(option: str, given: Any) -> Iterator[str]:
    """One for each time that the option is written."""
    if option == "free" and isinstance(given, Mapping):
        for name, span in given.items():
            ends = [span] if isinstance(span, str) else span or ()
            yield f"{name}={':'.join(map(_word, ends))}".removesuffix("=")
    elif option == "columns":
        for role, names in given.items():
            yield _assignment(role, names if isinstance(names, str) else ",".join(names) or "none")
    elif option == "recode":
        yield from (recoding(str(old), str(new)) for old, new in given.items())
    elif isinstance(given, Mapping):
        yield from (_assignment(name, _word(value)) for name, value in given.items())
    elif not isinstance(given, list | tuple):
        yield from {_word(given)} - {DEFAULTS.get(option)}
    elif option in WITH_COMMAS:
        yield from [",".join(map(_word, given))] if given else ["none"] * (option == "rivals")
    else:
        yield from map(_word, given)


class Command(BaseModel):
    model_config = ConfigDict(defer_build=True)

    program: list[str] = []
    arguments: list[str] = []
    options: list[str] = []
    obstacles: list[str] = []  # what was given from Python, and has no such form
    is_inferred: bool = False  # from the settings in files that recorded no command

    def with_options(self, given: Mapping[str, Any], leave_out: Iterable[str] = ()) -> Self:
        """`given` has the keywords of `run` or `fit`."""
        made = self.model_copy(deep=True)
        for name, value in sorted(given.items()):
            if name in (*NO_EFFECT, *leave_out) or value is None or value is False:
                continue
            flag = "--" + FLAGS.get(name, name).replace("_", "-")
            if value is True:
                made.options.append(flag)
                continue
            parts = {name: value}
            if isinstance(value, Mapping):  # an entry that cannot be written spoils no other
                parts = {key: {key: entry} for key, entry in value.items()}
            for label, part in parts.items():
                try:
                    made.options += [word for text in _values(name, part) for word in (flag, text)]
                except NotExpressibleError:
                    made.obstacles.append(f"the value of {label}")
        return made

    def as_sweep(self, axes: Mapping[str, Mapping[str, Any]], figures: bool) -> Self:
        """`axes` has the values of each name, by their labels."""
        made = self.model_copy(deep=True)
        is_script = made.program[:1] == ["python"]  # which sweeps only through --dynamics A,B
        if not is_script:
            made.program, made.options = ["perceptlab", "sweep"], ["--figures"] * figures
        for name, values in axes.items():
            try:
                words = [_word(value) for value in values.values()]
                if any("," in word for word in words):
                    raise NotExpressibleError
                listed = ",".join(words)
                option = [f"--{name}", listed] if is_script else ["--vary", f"{name}={listed}"]
                made.options += option
            except NotExpressibleError:
                made.obstacles.append(f"the values of {name}")
        return made

    def __str__(self) -> str:
        words = [*self.program, *self.arguments, *self.options]
        if any(word.startswith("-") for word in self.arguments):
            words = [*self.program, *self.options, "--", *self.arguments]
        if os.name != "nt":
            return shlex.join(words)
        quoted = (subprocess.list2cmdline([word]) for word in words)
        return " ".join(w if re.fullmatch(r'".*"|[\w\\/:.=-]+', w) else f'"{w}"' for w in quoted)
