"""The rules that AARs and APKs share: for their manifests and their native libraries."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from xml.etree.ElementTree import Element

from tvm_android.audit.findings import Finding
from tvm_android.audit.libraries import DRIVER, RPC_SIGNS, library_faults
from tvm_android.audit.unpacking import Library
from tvm_android.elf.reader import Elf
from tvm_android.errors import some

ANDROID = "{http://schemas.android.com/apk/res/android}"
MANIFEST = "AndroidManifest.xml"

_ARCHITECTURES = {"arm64-v8a": "arm64", "x86_64": "x86_64", "armeabi-v7a": "armv7", "x86": "x86"}


def api_level(manifest: Element | None, attribute: str) -> int | None:
    levels = (
        element.get(ANDROID + attribute, "")
        for element in (() if manifest is None else manifest.iter("uses-sdk"))
    )
    return next((int(level) for level in levels if level.isdecimal()), None)


def manifest_findings(manifest: Element, opened: set[str]) -> Iterator[Finding]:
    """`opened` holds the OpenCL drivers that the package's libraries may open."""
    if not manifest.get("package"):
        yield Finding(MANIFEST, "has no package")
    if api_level(manifest, "minSdkVersion") is None:
        yield Finding(MANIFEST, "has no uses-sdk with a minSdkVersion")
    declared = {
        element.get(f"{ANDROID}name", ""): element.get(f"{ANDROID}required")
        for element in manifest.iter("uses-native-library")
    }
    for name, required in declared.items():
        if DRIVER.fullmatch(name) and required != "false":
            yield Finding(
                MANIFEST, f"requires {name}, so the app cannot be installed without that driver"
            )
    if undeclared := opened - declared.keys():
        yield Finding(
            MANIFEST,
            f"has no uses-native-library for {some(sorted(undeclared))}, so OpenCL cannot be "
            "opened from Android 12",
        )


def rpc_findings(libraries: Sequence[Library], tuner: Element | None) -> Iterator[Finding]:
    """`tuner` is the manifest, if this is the one kind of package that may have an RPC server."""
    if tuner is None:
        for library in (library for library in libraries if library.words.intersection(RPC_SIGNS)):
            yield Finding(
                library.path,
                "has an RPC server, which runs whatever code it is sent. Only the tuner's APK may",
            )
    elif all(
        item.get(f"{ANDROID}name") != "android.permission.INTERNET"
        for item in tuner.iter("uses-permission")
    ):
        yield Finding(MANIFEST, "lacks the INTERNET permission, which even a loopback socket needs")


def native_findings(libraries: Sequence[Library], api: int) -> Iterator[Finding]:
    folders: dict[str, dict[str, Elf]] = defaultdict(dict)
    for library in libraries:
        folder, _, name = library.path.rpartition("/")
        if folder.partition("/")[2] not in _ARCHITECTURES:
            yield Finding(library.path, "is not directly in the folder of an Android ABI")
        elif library.elf is None:
            yield Finding(library.path, "is not an ELF library")
        else:
            folders[folder][name] = library.elf
    for folder, packaged in folders.items():
        abi = folder.partition("/")[2]
        for name, elf in packaged.items():
            where = f"{folder}/{name}"
            if elf.architecture != _ARCHITECTURES[abi]:
                yield Finding(where, f"is built for {elf.architecture}")
            elif abi in ("arm64-v8a", "x86_64"):
                yield from (
                    Finding(where, fault) for fault in library_faults(name, elf, packaged, api)
                )
            else:
                yield Finding(
                    where, "is for a 32-bit ABI, which this audit does not cover", "warning"
                )
            if name == "libc++_shared.so":
                yield Finding(where, "collides with the app's own copy: link libc++ statically")
        if absent := sorted(
            {name for others in folders.values() for name in others} - packaged.keys()
        ):
            yield Finding(folder, f"lacks {some(absent)}, which other ABIs have", "warning")
