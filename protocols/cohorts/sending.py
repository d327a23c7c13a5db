"""Pickles a script's plans for workers, and tells whether two plans would send the same."""

import hashlib
import os
import pickle
from types import CodeType
from typing import Any

from perceptlab.circuits.parameters import Parameters
from perceptlab.protocols.design.pickling import Pickler
from perceptlab.protocols.design.protocol import Claim
from perceptlab.stimuli import Stimulus


class _Digester(Pickler):
    """Leaves out what cannot change a result: line numbers, wording, and the order of sets."""

    def __init__(self) -> None:
        self.digest = hashlib.sha256()
        super().__init__(self)

    def write(self, data: bytes) -> None:
        self.digest.update(data)

    def persistent_id(self, obj: Any) -> int | None:
        if type(obj) is str:
            text = obj, os.environ.get(obj) if obj.isidentifier() else None
            self.write(ascii(text).encode())
        elif type(obj) is Stimulus:  # there may be thousands, each of a dozen parts
            self.write(ascii((obj.name, obj.pixels.shape, obj.pixels.dtype.str)).encode())
            self.write(obj.pixels.tobytes())
        elif type(obj) in (set, frozenset):
            self.write(ascii(sorted(map(digest_of, obj))).encode())
        else:
            return None
        return 0

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, CodeType):
            bare = obj.replace(co_firstlineno=1, co_linetable=b"", co_filename="")
            return self.dispatch_table[CodeType](bare)
        if isinstance(obj, Claim):
            return tuple, ((obj.name, obj.holds),)
        reduced = super().reducer_override(obj)
        if isinstance(obj, type) and issubclass(obj, Parameters) and reduced is not NotImplemented:
            # The rest follows from the fields, and depends on what the process has done before.
            for name in [each for each in reduced[2][0] if each.startswith("__pydantic")]:
                reduced[2][0].pop(name)
            reduced[2][0]["fields"] = [
                (n, f.default, f.metadata) for n, f in obj.model_fields.items()
            ]
        return reduced


def digest_of(value: Any) -> str:
    """Of all that a worker would get, and of the environment variables that it names."""
    digester = _Digester()
    digester.dump(value)
    return digester.digest.hexdigest()


def call(sent: bytes) -> Any:
    return pickle.loads(sent)()
