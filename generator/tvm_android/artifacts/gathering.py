"""Which files belong together: code, and the graphs and params that are its companions."""

from collections.abc import Sequence
from pathlib import Path

from tvm_android.artifacts.files import Content, folder_files, sniff
from tvm_android.errors import InputError

COMPANIONS = (Content.PARAMS, Content.JSON)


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
    return list(dict.fromkeys(files))


def is_companion(path: Path) -> bool:
    return path.is_file() and sniff(path) in COMPANIONS


def companions_of(code: Path, given: Sequence[Path], *, look_around: bool) -> list[Path]:
    """For each kind, the nearest that there are.

    Builds for different machines have different graphs, and are kept in different folders. So those
    given in the code's own folder come first, then those given in a folder with no code. Those that
    merely lie beside it come before those given with other code.
    """
    home = code.parent.resolve()
    homes = {path.parent.resolve() for path in given if not is_companion(path)}
    rings = (
        [path for path in given if path.parent.resolve() == home],
        [path for path in given if path.parent.resolve() not in homes],
        folder_files(code.parent) if look_around else [],
        given,
    )
    return [
        path
        for content in COMPANIONS
        for path in next(
            filter(None, ([path for path in ring if sniff(path) is content] for ring in rings)), []
        )
    ]


def code_beside(companions: Sequence[Path]) -> list[Path]:
    folders = dict.fromkeys(path.parent for path in companions)
    built = (Content.ELF, Content.ARCHIVE, Content.MACH_O, Content.WINDOWS)
    return [path for folder in folders for path in folder_files(folder) if sniff(path) in built]
