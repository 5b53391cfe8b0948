"""A serialized module of GPU kernels. Every generation of TVM writes nearly the same bytes."""

import re

from tvm_android.artifacts.binary import Reader
from tvm_android.model import GpuKernel

DEVICES = ("opencl", "cuda", "vulkan", "metal", "rocm", "webgpu", "hexagon")


def read_kernels(reader: Reader) -> tuple[GpuKernel, ...]:
    def describe() -> tuple[str, tuple[tuple[int, int, int], ...], tuple[str, ...]]:
        name, _ = reader.text(), reader.text()
        return name, tuple(reader.sequence(reader.dtype)), tuple(reader.sequence(reader.text))

    reader.text()  # The format.
    kernels = reader.sequence(describe)
    source = reader.text()
    # From 2021 each kernel is a program of its own, after a line that names it.
    parts = re.split(r"^// Function: (\S+)$", source, flags=re.M)
    own = dict(zip(parts[1::2], parts[2::2], strict=True))
    return tuple(GpuKernel(*kernel, own.get(kernel[0], source)) for kernel in sorted(kernels))
