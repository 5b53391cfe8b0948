"""Reads the files of one model, of whatever kind."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tvm_android.artifacts.bundle import bundle_builds, read_bundle
from tvm_android.artifacts.files import Content, File, folder_files, read_file, sniff, unpack
from tvm_android.artifacts.recognition import recognise
from tvm_android.artifacts.relax import KERNEL, read_relax
from tvm_android.elf.reader import read_elf
from tvm_android.errors import InputError, some
from tvm_android.model import Build, Machine, Model

_COMPANIONS = (Content.PARAMS, Content.JSON)


@dataclass(frozen=True)
class Artifact:
    """One compiled file. It has builds, or else a refusal."""

    source: str
    kind: str
    machine: Machine | None
    builds: tuple[Build, ...] = ()
    refusal: InputError | None = None


def model_files(paths: Sequence[Path]) -> list[Path]:
    """Replaces each folder by the files in it that matter."""
    files = []
    for path in paths:
        found = folder_files(path) if path.is_dir() else [path]
        if not found:
            raise InputError(
                f"The folder {path} holds no compiled model.",
                "Give the .tar or .so that export_library wrote.",
            )
        files += found
    return files


def is_companion(path: Path) -> bool:
    """Whether this is params or JSON, which belong with a compiled file."""
    return path.is_file() and sniff(path) in _COMPANIONS


def read_artifacts(paths: Sequence[Path]) -> list[Artifact]:
    """Params and JSON files go with every compiled file beside them."""
    files = [read_file(path) for path in model_files(paths)]
    companions = [file for file in files if file.content in _COMPANIONS]
    compiled = [file for file in files if file.content not in _COMPANIONS]
    if compiled:
        return [_read(file, companions) for file in compiled]
    if all(file.content is Content.PARAMS for file in files):
        raise InputError(
            f"{some(file.name for file in files)} holds only weights.",
            "Give the compiled model too.",
        )
    return [_read(companions[0], companions[1:])]


def read_model(name: str, paths: Sequence[Path]) -> Model:
    artifacts = read_artifacts(paths)
    for artifact in artifacts:
        if artifact.refusal:
            raise artifact.refusal
    return Model(name, tuple(build for artifact in artifacts for build in artifact.builds))


def _read(file: File, companions: Sequence[File]) -> Artifact:
    if file.content is Content.BUNDLE:
        return Artifact(file.name, "bundle", None, bundle_builds(read_bundle(file), file.name))
    members = [*(unpack(file) if file.content is Content.ARCHIVE else [file]), *companions]
    elves = [
        read_elf(member.data, member.name) for member in members if member.content is Content.ELF
    ]
    machine = elves[0].machine if elves else None
    if len({(elf.architecture, elf.kind) for elf in elves}) > 1:
        raise InputError(
            f"{file.name} mixes code of several machines or forms.",
            "Give each build as a file of its own.",
        )
    if any(KERNEL in name for elf in elves for name in elf.exports):
        params = [member for member in members if member.content is Content.PARAMS]
        return Artifact(file.name, "relax", machine, (read_relax(file.name, elves, params),))
    kind = recognise(members, elves)
    return Artifact(
        file.name,
        kind.name,
        machine,
        refusal=InputError(f"{file.name} is {kind.description}.", kind.fix),
    )
