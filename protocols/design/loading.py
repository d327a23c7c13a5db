"""Finds the protocol behind a built-in name, a Python script or a trial table."""

import runpy
import sys
from contextvars import ContextVar
from importlib import import_module
from pathlib import Path

import cloudpickle

from perceptlab.circuits.description import unknown
from perceptlab.protocols.design.errors import ProtocolError, blamed_on
from perceptlab.protocols.design.protocol import Protocol

PAPERS = ("infant", "categories", "horse", "three", "addition")
EXTENSIONS = ("many-concepts", "parts-to-concepts", "part-whole", "transfer")
is_loading = ContextVar("is_loading", default=False)


def load_protocol(source: Protocol | str | Path) -> Protocol:
    if isinstance(source, Protocol):
        return source
    if source in (*PAPERS, *EXTENSIONS):
        found: Protocol = import_module(
            f"perceptlab.protocols.{str(source).replace('-', '_')}"
        ).protocol
        return found
    path = Path(source)
    if not path.is_file():
        if path.suffix:
            raise ProtocolError(f"There is no file {path}.")
        choices = unknown("protocol", str(source), (*PAPERS, *EXTENSIONS))
        raise ProtocolError(f"{choices} Or give the path of a script or a trial table.")
    if path.suffix.lower() == ".py":
        return _from_script(path)
    from perceptlab.protocols.paradigms.trial_table import table_protocol

    return table_protocol(path)


def _from_script(path: Path) -> Protocol:
    folder, token = str(path.resolve().parent), is_loading.set(True)
    sys.path.insert(0, folder)
    try:
        with blamed_on(f"Loading {path}"):
            names = runpy.run_path(str(path.resolve()), run_name="script")
    finally:
        sys.path.remove(folder)
        is_loading.reset(token)
    send_neighbours(Path(folder))
    found = list({id(v): v for v in names.values() if isinstance(v, Protocol)}.values())
    if isinstance(chosen := names.get("protocol", found[0] if len(found) == 1 else None), Protocol):
        return chosen
    raise ProtocolError(f"{path} has {len(found)} protocols. Define one, named `protocol`.")


def send_neighbours(folder: Path) -> None:
    """Modules beside a script travel with it, since a worker may not see that folder."""
    for name, module in list(sys.modules.items()):
        if "." not in name and (file := vars(module).get("__file__")) and name != "__main__":
            home = Path(file).parent
            if folder == (home.parent if hasattr(module, "__path__") else home):
                cloudpickle.register_pickle_by_value(module)
