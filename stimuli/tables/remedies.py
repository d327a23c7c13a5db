"""The options that messages suggest, written so that they can be pasted in a shell or in Python."""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping

_WORD = r"""(?:'[^']*'|"(?:\\"|[^"])*"|[^\s'"])+"""
_ASSIGNMENTS = re.compile(
    rf"(?<!\S)--(column|recode) (?=\S*=|'[^']*=|\"[^\"]*=){_WORD}(?: --\1 {_WORD})*"
)
_VALUE = re.compile(rf"(?<!\S)--(where|learn|features(?! [a-z]+ )) ({_WORD})")


def option(name: str, *values: str) -> str:
    """Write an option once for each value, quoted for this system's shell."""
    if os.name == "nt":
        return " ".join(f"--{name} {subprocess.list2cmdline([value])}" for value in values)
    return " ".join(f"--{name} {shlex.quote(value)}" for value in values)


def column_option(role: str, *names: str) -> str:
    return option("column", f"{role}={','.join(names)}")


def recoding(old: str, new: str) -> str:
    """OLD=NEW. An equals sign within the old label gets a backslash."""
    return old.replace("=", r"\=") + f"={new}"


def split_recoding(written: str) -> tuple[str, str]:
    old, new = re.split(r"(?<!\\)=", written, maxsplit=1)
    return old.replace(r"\=", "=").strip(), new.strip()


def recode_option(pairs: Mapping[str, str]) -> str:
    return option("recode", *(recoding(old, new) for old, new in pairs.items()))


def in_expression(column: str) -> str:
    return column if column.isidentifier() else f"`{column}`"


def quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def in_python(message: str) -> str:
    """Turn the options for reading a table into the keyword arguments that do the same."""

    def as_dictionary(found: re.Match[str]) -> str:
        written = found[0].rstrip(".,")
        pairs = dict(map(split_recoding, shlex.split(written)[1::2]))
        keyword = "columns" if found[1] == "column" else "recode"
        return f"{keyword}={quoted(pairs)}{found[0][len(written) :]}"

    message = _VALUE.sub(lambda found: f"{found[1]}={shlex.split(found[2])[0]!r}", message)
    return _ASSIGNMENTS.sub(as_dictionary, message)
