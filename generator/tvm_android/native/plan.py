"""Writes a pipeline as the C tables of plan.h, with its weights in one file beside them."""

import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import BinaryIO

from tvm_android.model import Build, Weight
from tvm_android.pipeline.conditions import Comparison, Term
from tvm_android.pipeline.graph import ImageRecipe, Link, Pipeline, Stage
from tvm_android.pipeline.interfaces import fixed_batch
from tvm_android.targets import CPU_FEATURES
from tvm_android.tensors import DTYPES

DATA_FILE = "data.bin"

_ALIGNMENT = 64
_ACCEPTS = {
    "<": "kTvmaLess",
    "<=": "kTvmaLess | kTvmaEqual",
    "==": "kTvmaEqual",
    "!=": "kTvmaLess | kTvmaGreater | kTvmaUnordered",
    ">=": "kTvmaGreater | kTvmaEqual",
    ">": "kTvmaGreater",
}


@dataclass(frozen=True)
class Placed:
    """A build, and where its code ends up."""

    model: str
    name: str
    build: Build
    library: str | None
    symbols: Mapping[str, str]
    """Its original symbols, with the names that they have after merging."""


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


def _enum(name: str) -> str:
    return "kTvma" + name.title().replace("_", "")


def _struct(*fields: object) -> str:
    return "{" + ", ".join(map(str, fields)) + "}"


def _array(item: str, values: Sequence[object]) -> str:
    return f"(const {item}[]){_struct(*values)}" if values else "0"


def _list(item: str, values: Iterable[object]) -> str:
    listed = list(values)
    return "\n" + _struct(_array(item, listed), len(listed))


def _type(dtype: tuple[int, int, int], shape: Sequence[object] | None) -> str:
    sizes = [size if isinstance(size, int) else -1 for size in shape or ()]
    return _struct(_struct(*dtype), -1 if shape is None else len(sizes), _array("int64_t", sizes))


class _Data:
    """Stores each distinct run of bytes once, however many builds have it."""

    def __init__(self, file: BinaryIO) -> None:
        self.file = file
        self.offsets: dict[bytes, int] = {}

    def place(self, data: bytes | memoryview) -> str:
        key = hashlib.sha256(data).digest()
        if key not in self.offsets:
            self.file.write(bytes(-self.file.tell() % _ALIGNMENT))
            self.offsets[key] = self.file.tell()
            self.file.write(data)
        return f"tvma_data + {self.offsets[key]}"


def write_plan(
    pipeline: Pipeline,
    builds: Sequence[Placed],
    java_class: str,
    fingerprint: str,
    cpu_features: Iterable[str],
    data_file: BinaryIO,
) -> str:
    """Returns the C source, which includes DATA_FILE."""
    data = _Data(data_file)
    slots = len(pipeline.slot_names)
    symbols = [name for placed in builds for name in placed.symbols.values()]
    plan = _struct(
        c_string(java_class.replace(".", "/")),
        c_string(fingerprint),
        _list(
            "TvmaCpuFeature",
            (_struct(c_string(name), *CPU_FEATURES[name]) for name in sorted(cpu_features)),
        ),
        _list("TvmaBuild", (_build(placed, data) for placed in builds)),
        _list("TvmaStage", (_stage(pipeline, stage, builds, data) for stage in pipeline.stages)),
        slots,
        len(pipeline.inputs),
        _list("int32_t", (output.slot for output in pipeline.outputs)),
        _list("int32_t", _last_uses(pipeline)),
        _list("double", (value.hex() for _, value in pipeline.thresholds)),
        _array("TvmaImageRecipe* const", [_image(item.image) for item in pipeline.inputs]),
    )
    return "\n".join(
        [
            '#include "plan.h"',
            f'__asm__(".section .rodata.tvma_data, \\"a\\"; .balign {_ALIGNMENT}; tvma_data: '
            f'.incbin \\"{DATA_FILE}\\"; .text");',
            'extern const char tvma_data[] __attribute__((visibility("hidden")));',
            *(f"extern char {name}[];" for name in symbols),
            f"const TvmaPlan tvma_plan = {plan};\n",
        ]
    )


def _build(placed: Placed, data: _Data) -> str:
    def weight(item: Weight) -> str:
        in_blob = placed.library is not None and item.offset is not None
        constant = -1 if item.constant is None else item.constant
        return _struct(
            _type(item.dtype, item.shape),
            0 if in_blob else data.place(item.data),
            item.offset if in_blob else 0,
            constant,
        )

    return _struct(
        c_string(placed.name),
        c_string(placed.library),
        c_string(placed.build.prefix),
        _list(
            "TvmaSymbol",
            (_struct(c_string(name), merged) for name, merged in placed.symbols.items()),
        ),
        data.place(placed.build.executable),
        len(placed.build.executable),
        _list("TvmaWeight", map(weight, placed.build.weights)),
    )


def _stage(pipeline: Pipeline, stage: Stage, builds: Sequence[Placed], data: _Data) -> str:
    axes = {link.port.name: link.batch_axis for link in stage.inputs if link.batch_axis is not None}
    entries = {}
    for number, placed in enumerate(builds):
        if placed.model == stage.model and (function := placed.build.function(stage.function)):
            batch = fixed_batch(function.inputs, axes)
            arguments = _list(
                "TvmaArgument",
                (_struct(_enum(item.kind), item.index) for item in function.arguments),
            )
            entries[batch] = _struct(number, c_string(function.name), batch, arguments)
    return _struct(
        c_string(stage.name),
        _enum(stage.kind),
        _list("TvmaPort", map(_port, stage.inputs)),
        _list("TvmaPort", map(_port, stage.outputs)),
        _list("TvmaTerm", (_term(pipeline, term) for term in stage.condition)),
        _list("TvmaEntry", (entries[batch] for batch in sorted(entries, reverse=True))),
        stage.k,
        data.place("\n".join(stage.labels).encode() + b"\0") if stage.labels else 0,
    )


def _port(link: Link) -> str:
    dtype = link.port.type.dtype
    axis = -1 if link.batch_axis is None else link.batch_axis
    return _struct(
        link.slot, axis, _type((*DTYPES[dtype], 1) if dtype else (0, 0, 0), link.port.type.shape)
    )


def _term(pipeline: Pipeline, term: Term) -> str:
    if not isinstance(term, Comparison):
        return _struct(f".kind = {_enum(term)}")
    names = [name for name, _ in pipeline.thresholds]
    bound = (names.index(term.bound), 0) if isinstance(term.bound, str) else (-1, term.bound.hex())
    return _struct(
        "kTvmaCompare",
        _enum(term.measure),
        pipeline.slot_names.index(term.tensor),
        _list("int64_t", term.index),
        _ACCEPTS[term.operator],
        *bound,
    )


def _image(recipe: ImageRecipe | None) -> str:
    if recipe is None:
        return "0"
    fields = (
        int(recipe.channels_last),
        _enum(recipe.channels),
        _enum(recipe.resize),
        recipe.crop_fraction,
        _struct(*recipe.gain),
        _struct(*recipe.bias),
    )
    return f"&(const TvmaImageRecipe){_struct(*fields)}"


def _last_uses(pipeline: Pipeline) -> list[int]:
    last = [-1] * len(pipeline.slot_names)
    for number, stage in enumerate(pipeline.stages):
        watched = [
            pipeline.slot_names.index(term.tensor)
            for term in stage.condition
            if isinstance(term, Comparison)
        ]
        for slot in (*watched, *(link.slot for link in (*stage.inputs, *stage.outputs))):
            last[slot] = number
    for output in pipeline.outputs:
        last[output.slot] = -1
    return last
