"""Tensors on their way to and from another process.

Each is a 32-bit rank (-1 for an output that was skipped), a DLDataType, 64-bit sizes and the data,
all little-endian.
"""

import math
import struct
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tvm_android.tensors import DTYPES, dtype_name

Array = NDArray[Any]


def numpy_dtype(name: str) -> np.dtype[Any]:
    if name != "bfloat16":
        return np.dtype(name)
    import ml_dtypes  # It takes up to a second.

    halved: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return halved


def write_tensors(path: Path, arrays: Iterable[Array]) -> None:
    with path.open("wb") as file:
        for array in arrays:
            file.write(
                struct.pack(
                    f"<iBBH{array.ndim}q", array.ndim, *DTYPES[array.dtype.name], 1, *array.shape
                )
            )
            file.write(array.tobytes())


def read_tensors(path: Path) -> list[Array | None]:
    arrays: list[Array | None] = []
    with path.open("rb") as file:
        while head := file.read(4):
            rank = int.from_bytes(head, "little", signed=True)
            if rank < 0:
                arrays.append(None)
                continue
            code, bits, lanes, *shape = struct.unpack(f"<BBH{rank}q", file.read(4 + 8 * rank))
            dtype = numpy_dtype(dtype_name(code, bits, lanes))
            arrays.append(
                np.frombuffer(file.read(math.prod(shape) * dtype.itemsize), dtype)
                .reshape(shape)
                .copy()
            )
    return arrays
