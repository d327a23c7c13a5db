"""Finds the protocol behind a built-in name, a Python script or a trial table."""

import runpy
from contextvars import ContextVar
from copy import copy
from importlib import import_module
from pathlib import Path

from perceptlab.circuits.neighbours import Neighbours
from perceptlab.circuits.parameters import unknown
from perceptlab.protocols.design.command import Command
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.protocol import Protocol

PAPERS = ("infant", "categories", "horse", "three", "addition")
EXTENSIONS = (
    "many-concepts",
    "parts-to-concepts",
    "part-whole",
    "transfer",
    "habituation",
    "orientation",
)
FEATURE_LEARNING = ("learning-order", "unitisation", "scene-statistics")
BENCHMARKS = ("six-types", "five-four", "dot-patterns", "base-rates", "distinctiveness")
BUILT_IN = (*PAPERS, *EXTENSIONS, *FEATURE_LEARNING, *BENCHMARKS)
is_loading = ContextVar("is_loading", default=False)


def load_protocol(source: Protocol | str | Path) -> Protocol:
    if isinstance(source, Protocol):
        return source
    protocol, word = copy(_found(source)), str(source)
    is_namesake = isinstance(source, Path) and word in BUILT_IN
    protocol.command = Command(program=["perceptlab", "run"], arguments=["./" * is_namesake + word])
    return protocol


def _found(source: str | Path) -> Protocol:
    if source in BUILT_IN:
        found: Protocol = import_module(
            f"perceptlab.protocols.{str(source).replace('-', '_')}"
        ).protocol
        return found
    path = Path(source)
    if not path.exists():
        if path.suffix:
            raise ProtocolError(f"There is no file {path}.")
        choices = unknown("protocol", str(source), BUILT_IN)
        raise ProtocolError(
            f"{choices} Or give the path of a script, a trial table or a folder of them."
        )
    if path.suffix.lower() == ".py":
        return _from_script(path)
    from perceptlab.protocols.paradigms.trial_table import table_protocol

    return table_protocol(path)


def _from_script(path: Path) -> Protocol:
    neighbours, token = Neighbours(path.resolve()), is_loading.set(True)
    try:
        with neighbours.importable(), blamed_on(f"Loading {path}"):
            names = runpy.run_path(str(path.resolve()), run_name="script")
    finally:
        is_loading.reset(token)
    found = list({id(v): v for v in names.values() if isinstance(v, Protocol)}.values())
    if isinstance(chosen := names.get("protocol", found[0] if len(found) == 1 else None), Protocol):
        chosen = copy(chosen)  # it may be a built-in one
        chosen.neighbours = neighbours
        return chosen
    raise ProtocolError(f"{path} has {len(found)} protocols. Define one, named `protocol`.")
