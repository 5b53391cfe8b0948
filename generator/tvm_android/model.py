"""What artifacts are read into: a model, its builds and their functions."""

import re
from dataclasses import dataclass, field
from typing import Literal

from tvm_android.tensors import Port, TensorType

RULE_PREFIX = "rule"


def has_rule(kernel: str) -> bool:
    """Whether this is one of `compile`'s own kernels, or only works out shapes."""
    return re.match(rf"{RULE_PREFIX}(\d+|check)_|shape_func", kernel) is not None


@dataclass(frozen=True)
class Machine:
    """`system` is "any" for code that names no C library, as objects never do."""

    architecture: str
    system: str

    def __str__(self) -> str:
        return self.architecture if self.system == "any" else f"{self.architecture} {self.system}"


@dataclass(frozen=True)
class Weight:
    dtype: tuple[int, int, int]
    shape: tuple[int, ...]
    data: memoryview = field(repr=False)
    offset: int | None = None
    """Where the data lies in the library's blob, when it came from there."""
    constant: int | None = None
    """Its place in the VM's constant pool, when it is not an argument."""


@dataclass(frozen=True)
class Argument:
    """Arguments are listed in postfix order: a tuple packs the `index` values before it."""

    kind: Literal["input", "weight", "tuple"]
    index: int


@dataclass(frozen=True)
class Function:
    name: str
    inputs: tuple[Port, ...]
    outputs: tuple[TensorType, ...]
    arguments: tuple[Argument, ...]
    output_names: tuple[str, ...] = ()
    """The model's own names, where the artifact has them."""
    obstacle: str = ""
    """Why a pipeline cannot call it."""


@dataclass(frozen=True)
class Build:
    """A model compiled for one machine, as objects or as a linked library."""

    source: str
    digest: str
    machine: Machine
    device: str
    functions: tuple[Function, ...]
    executable: bytes = field(repr=False)
    weights: tuple[Weight, ...] = field(repr=False)
    objects: tuple[bytes, ...] = field(default=(), repr=False)
    library: bytes | None = field(default=None, repr=False)
    prefix: str = ""
    needs: frozenset[str] = frozenset()
    """The global functions that it calls."""
    cpu_features: frozenset[str] = frozenset()

    def function(self, name: str) -> Function | None:
        return next((function for function in self.functions if function.name == name), None)


@dataclass(frozen=True)
class Model:
    name: str
    builds: tuple[Build, ...]
