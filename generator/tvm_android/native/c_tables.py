"""Constant C initializers, and the file of bytes that they point into."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import BinaryIO

ALIGNMENT = 128
"""Kernels from TVM 0.7 to 0.9 assume this much."""


def c_string(text: str | None) -> str:
    if text is None:
        return "0"
    return (
        '"'
        + "".join(
            chr(byte)
            if byte < 128 and (chr(byte).isalnum() or byte in b" ._/")
            else f"\\{byte:03o}"
            for byte in text.encode()
        )
        + '"'
    )


def c_enum(name: str) -> str:
    return "kTvma" + name.title().replace("_", "")


def c_struct(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def c_array(item: str, values: Sequence[object]) -> str:
    return f"(const {item}[]){c_struct(*values)}" if values else "0"


def c_list(item: str, values: Iterable[object]) -> str:
    listed = list(values)
    return "\n" + c_struct(c_array(item, listed), len(listed))


def c_type(dtype: tuple[int, int, int], shape: Sequence[object] | None) -> str:
    sizes = [size if isinstance(size, int) else -1 for size in shape or ()]
    return c_struct(
        c_struct(*dtype), -1 if shape is None else len(sizes), c_array("int64_t", sizes)
    )


class DataFile:
    """Stores each distinct run of bytes once, however many builds have it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.offsets: dict[bytes, int] = {}

    def place(self, data: bytes | memoryview) -> str:
        key = hashlib.sha256(data).digest()
        if key not in self.offsets:
            self.file.write(bytes(-self.file.tell() % ALIGNMENT))
            self.offsets[key] = self.file.tell()
            self.file.write(data)
        return f"tvma_data + {self.offsets[key]}"
