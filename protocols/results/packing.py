"""Nested lists and dictionaries of numbers, text and arrays, as the content of an `.npz` file."""

import io
import json
from pathlib import Path
from typing import Any

import numpy as np

from perceptlab.circuits import Array

ARRAY = "npz member"  # the key of the JSON object that stands for an array


def pack(values: object) -> bytes:
    """Tuples become lists. An array that occurs twice is stored once. Nothing is pickled."""
    arrays: dict[str, Any] = {}
    members: dict[int, str] = {}

    def set_apart(array: Array) -> dict[str, str]:
        member = members.setdefault(id(array), str(len(members)))
        arrays[member] = array
        return {ARRAY: member}

    text = json.dumps(values, default=set_apart).encode()
    file = io.BytesIO()
    np.savez(file, json=np.frombuffer(text, np.uint8), **arrays)
    return file.getvalue()


def unpack(source: Path | bytes, with_arrays: bool = True) -> Any:
    """What was packed. Reading is much quicker without the arrays."""
    with (
        io.BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file,
        np.load(file, allow_pickle=False) as members,
    ):
        text = members["json"].tobytes()
        if not with_arrays:
            return json.loads(text)
        arrays = dict(members)
    return json.loads(text, object_hook=lambda part: arrays[part[ARRAY]] if ARRAY in part else part)


def is_repeated(saved: Any, fresh: Any) -> bool:
    """Whether two such values agree, up to the last digits, which another C library may change."""
    if isinstance(saved, dict):
        return saved.keys() == fresh.keys() and all(is_repeated(saved[k], fresh[k]) for k in saved)
    saved, fresh = np.asarray(saved), np.asarray(fresh)
    if np.array_equal(saved, fresh):
        return True
    is_comparable = saved.shape == fresh.shape and saved.dtype.kind == "f"
    return is_comparable and np.allclose(saved, fresh, rtol=1e-12, atol=0, equal_nan=True)
