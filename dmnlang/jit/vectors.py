"""Arrays of fixed-width vectors, for the operations in `primitives`."""

from mmap import ACCESS_COPY, mmap
from typing import Any

import numpy as np

from dmnlang.jit.structs import get_data_address

LANES = 32
SHORT_LANES = 8
_CACHE_LINE_BYTES = 64
_HUGE_PAGE_THRESHOLD = 1 << 22


def allocate_vectors(
    count: int, dtype: type, allocator: Any = np.zeros, *, is_short: bool = False
) -> np.ndarray[Any, Any]:
    """Return an array of shape (`count`, `LANES`), aligned to a cache line.

    Short vectors have the shape (`count`, 1, `SHORT_LANES`): a kernel is specialized on the number of axes.
    """
    shape = (1, SHORT_LANES) if is_short else (LANES,)
    byte_count = count * shape[-1] * np.dtype(dtype).itemsize
    memory: np.ndarray[Any, Any] = allocator(byte_count + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray((count, *shape), dtype, memory, -get_data_address(memory) % _CACHE_LINE_BYTES)


def allocate_scratch(count: int, dtype: type) -> np.ndarray[Any, Any]:
    """Return an uninitialized array of which usually only the start is used.

    For a large array numpy requests huge pages, and the first write then clears 2 MiB.
    """
    byte_count = count * np.dtype(dtype).itemsize
    if byte_count < _HUGE_PAGE_THRESHOLD:
        return np.empty(count, dtype)
    return np.frombuffer(mmap(-1, byte_count, access=ACCESS_COPY), dtype)
