"""Refreshes the generated files, and never loses one that the user wrote or edited."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from tvm_android.errors import InputError, some
from tvm_android.writing import replace_file

RECORD = ".tvm-android/files.json"

Content = bytes | Path


def _checksum(content: Content) -> str:
    """Blind to line ends, which git changes on Windows."""
    if isinstance(content, Path) and content.suffix == ".so":
        with content.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    data = content.read_bytes() if isinstance(content, Path) else content
    return hashlib.sha256(data.replace(b"\r\n", b"\n")).hexdigest()


def _read_record(root: Path) -> dict[str, list[str]]:
    try:
        record = {
            name: list(sums)
            for name, sums in json.loads((root / RECORD).read_bytes())["files"].items()
        }
    except FileNotFoundError:
        return {}
    except (ValueError, KeyError, TypeError, AttributeError):
        raise InputError(
            f"{root / RECORD} is damaged.", "Restore it from version control, or delete it."
        ) from None
    return {
        name: sums
        for name, sums in record.items()
        if (root / name).resolve().is_relative_to(root.resolve())
    }


def _write_record(root: Path, record: Mapping[str, list[str]]) -> None:
    replace_file(
        root / RECORD,
        json.dumps({"format": 1, "files": record}, indent=1, sort_keys=True).encode() + b"\n",
    )


def refresh(root: Path, files: Mapping[str, Content], spared: tuple[str, ...] = ()) -> None:
    """Makes the generated files exactly `files`, touching only those that change.

    Those in the `spared` folders, which this build does not make, stay as they are.
    """
    before = _read_record(root)
    files = {
        **{
            name: root / name
            for name in before
            if name.startswith(spared) and (root / name).is_file()
        },
        **files,
    }
    after = {
        name: before[name] if content == root / name else [_checksum(content)]
        for name, content in files.items()
    }
    either = {
        name: [*before.get(name, []), *after.get(name, [])] for name in sorted({*before, *after})
    }
    present = {name: _checksum(root / name) for name in either if (root / name).is_file()}
    if edited := [name for name, checksum in present.items() if checksum not in either[name]]:
        raise InputError(
            f"These generated files in {root} have been edited: {some(edited)}.",
            "Move your changes to files of your own, then delete these, and they are written "
            "again.",
        )
    if before != after:
        # Until all is written both versions count as ours, so an interrupted build can be repeated.
        _write_record(root, either)
    for name, content in files.items():
        if present.get(name) not in after[name]:
            replace_file(root / name, content)
    for name in present.keys() - files.keys():
        (root / name).unlink()
        with suppress(OSError):
            for folder in Path(name).parents[:-1]:
                (root / folder).rmdir()
    if before != after:
        _write_record(root, after)


def users_files(root: Path, pattern: str) -> list[str]:
    ours = _read_record(root)
    return [
        name
        for path in sorted(root.glob(pattern))
        if (name := path.relative_to(root).as_posix()) not in ours
    ]
