"""Arrays and a JSON header as one checked run of bytes. An `.npz` takes longer to read."""

import json
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from perceptlab.circuits import Array

WORD = 8  # bytes, on which every array starts
SPARSE_FROM = 100_000  # bytes of a matrix, past which its rows of zeros are left out


def rows_in_use(values: Array) -> Array:
    """Those with any bit set."""
    bits = np.bitwise_or.reduce(values.view(f"u{values.itemsize}"), tuple(range(1, values.ndim)))
    return np.asarray(bits != 0)


def pack(header: Any, arrays: Sequence[Array]) -> bytes:
    listed, parts = [], []
    for each in arrays:
        is_sparse = each.ndim == 2 and each.nbytes >= SPARSE_FROM
        listed.append((each.dtype.str, each.shape, is_sparse))
        parts += [(used := rows_in_use(each)), each[used]] if is_sparse else [each]
    text = json.dumps([header, listed]).encode()
    pieces = [len(text).to_bytes(WORD), text, *(each.tobytes() for each in parts)]
    body = b"".join(piece for each in pieces for piece in (each, bytes(-len(each) % WORD)))
    return crc32(body).to_bytes(WORD) + body


def unpack(packed: bytes) -> tuple[Any, list[Array]]:
    """The arrays are read-only. Raises ValueError if anything is damaged."""
    if len(packed) <= WORD or int.from_bytes(packed[:WORD]) != crc32(memoryview(packed)[WORD:]):
        raise ValueError("The checksum does not match.")
    place = 2 * WORD

    def take(dtype: Any, *shape: int) -> Array:
        nonlocal place
        values = np.frombuffer(packed, dtype, math.prod(shape), place).reshape(shape)
        place += values.nbytes + -values.nbytes % WORD
        return values

    header, listed = json.loads(take("u1", int.from_bytes(packed[WORD:place])).tobytes())
    arrays = []
    for dtype, shape, is_sparse in listed:
        if is_sparse:
            used, whole = take(bool, shape[0]), np.zeros(shape, dtype)
            whole[used] = take(dtype, int(used.sum()), shape[1])
        arrays.append(whole if is_sparse else take(dtype, *shape))
    return header, arrays
