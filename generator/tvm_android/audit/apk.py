"""The rules for an APK alone."""

import hashlib
import mmap
import struct
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from tvm_android.audit.common import ANDROID, MANIFEST, api_level
from tvm_android.audit.findings import Finding
from tvm_android.targets import PAGE_SIZE

_SIGNING_BLOCK = b"APK Sig Block 42"
_CHUNK = 1 << 20
_OLDEST_INSTALLABLE_TARGET = 24


def apk_findings(path: Path, apk: zipfile.ZipFile, manifest: Element | None) -> Iterator[Finding]:
    if "classes.dex" not in apk.namelist():
        yield Finding("classes.dex", "is missing")
    application = None if manifest is None else manifest.find("application")
    in_place = application is not None and application.get(f"{ANDROID}extractNativeLibs") == "false"
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for entry in apk.infolist():
            mapped = in_place and entry.filename.startswith("lib/") and not entry.is_dir()
            alignment = PAGE_SIZE if mapped else 4 if entry.filename == "resources.arsc" else 0
            start = (
                entry.header_offset
                + 30
                + sum(struct.unpack_from("<HH", data, entry.header_offset + 26))
            )
            if alignment and (entry.compress_type != zipfile.ZIP_STORED or start % alignment):
                yield Finding(
                    entry.filename,
                    f"must be stored uncompressed, at a multiple of {alignment} bytes",
                )
        if fault := _signature_fault(data):
            yield Finding(path.name, fault)
    if manifest is not None:
        yield from _manifest_findings(manifest)


def _manifest_findings(manifest: Element) -> Iterator[Finding]:
    if (api_level(manifest, "targetSdkVersion") or 0) < _OLDEST_INSTALLABLE_TARGET:
        yield Finding(
            MANIFEST,
            f"targets an API below {_OLDEST_INSTALLABLE_TARGET}, which Android 15 refuses to "
            "install",
        )
    launchers = [
        component
        for component in manifest.iterfind("application/*")
        if any(
            item.get(f"{ANDROID}name") == "android.intent.category.LAUNCHER"
            for item in component.iter("category")
        )
    ]
    if not launchers:
        yield Finding(MANIFEST, "has no launcher activity")
    for launcher in launchers:
        name = launcher.get(f"{ANDROID}name")
        if launcher.get(f"{ANDROID}exported") != "true":
            yield Finding(MANIFEST, f'does not give its launcher activity {name} exported="true"')


def _signature_fault(data: mmap.mmap) -> str | None:
    """Checks that the signing block has the digest of the contents, but not who signed it."""
    end = data.rfind(b"PK\x05\x06")
    (directory,) = struct.unpack_from("<I", data, end + 16)
    if directory < 32 or data[directory - 16 : directory] != _SIGNING_BLOCK:
        return "is not signed with scheme v2 or later"
    block = max(0, directory - 8 - struct.unpack_from("<Q", data, directory - 24)[0])
    # The digest is of the zip as it would be without the block.
    last = data[end : end + 16] + struct.pack("<I", block) + data[end + 20 :]
    spans = [
        (start, min(start + _CHUNK, stop))
        for first, stop in ((0, block), (directory, end))
        for start in range(first, stop, _CHUNK)
    ]
    for algorithm in (hashlib.sha256, hashlib.sha512):
        chunks = (data[span[0] : span[1]] if span else last for span in (*spans, None))
        digests = [
            algorithm(b"\xa5" + struct.pack("<I", len(chunk)) + chunk).digest() for chunk in chunks
        ]
        if (
            algorithm(b"\x5a" + struct.pack("<I", len(digests)) + b"".join(digests)).digest()
            in data[block:directory]
        ):
            return None
    return "has been changed since it was signed"
