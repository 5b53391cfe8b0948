"""Audits an AAR, ours or anyone's."""

import io
import re
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

from tvm_android.artifacts.files import MAX_UNPACKED_BYTES, read_file
from tvm_android.audit.classes import read_class
from tvm_android.audit.keep_rules import keep_rule_faults
from tvm_android.audit.libraries import DRIVER, SMALL_PAGES, drivers_opened, library_faults
from tvm_android.elf.reader import Elf, read_elf
from tvm_android.errors import InputError, some

_ANDROID = "{http://schemas.android.com/apk/res/android}"
_MANIFEST = "AndroidManifest.xml"
_METADATA = "META-INF/com/android/build/gradle/aar-metadata.properties"
_METADATA_KEYS = (
    "aarFormatVersion",
    "aarMetadataVersion",
    "minCompileSdk",
    "minCompileSdkExtension",
    "minAndroidGradlePluginVersion",
)
_ARCHITECTURES = {"arm64-v8a": "arm64", "x86_64": "x86_64", "armeabi-v7a": "armv7", "x86": "x86"}
_FROM_API_26 = ("java.nio.file.", "java.time.", "java.util.Base64")
_OLDEST_NATIVE_API = 21


@dataclass(frozen=True)
class Finding:
    where: str
    problem: str
    severity: Literal["error", "warning"] = "error"

    def __str__(self) -> str:
        return f"{self.where} {self.problem}"


@dataclass(frozen=True)
class Audit:
    path: Path
    package: str | None
    min_sdk: int | None
    libraries: dict[str, int]
    """Sizes in bytes, by path in the AAR."""
    findings: tuple[Finding, ...]

    @property
    def ok(self) -> bool:
        return all(finding.severity != "error" for finding in self.findings)


def audit_aar(path: Path, *, allow_4k_pages: bool = False) -> Audit:
    try:
        with zipfile.ZipFile(io.BytesIO(read_file(path).data)) as aar:
            if sum(entry.file_size for entry in aar.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than {MAX_UNPACKED_BYTES >> 30} GB.")
            audit = _audit(path, aar)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{path} is not an AAR, or is damaged: {error}.", "Build or copy it again."
        ) from error
    findings = (
        replace(finding, severity="warning")
        if allow_4k_pages and finding.problem.startswith(SMALL_PAGES)
        else finding
        for finding in audit.findings
    )
    return replace(audit, findings=tuple(findings))


def _audit(path: Path, aar: zipfile.ZipFile) -> Audit:
    names = aar.namelist()
    findings = [
        Finding(name, "appears twice") for name, count in Counter(names).items() if count > 1
    ]
    findings += [
        Finding(name, "is missing")
        for name in (_MANIFEST, "classes.jar", "R.txt", _METADATA)
        if name not in names
    ]
    package, min_sdk = (
        _read_manifest(aar.read(_MANIFEST), findings) if _MANIFEST in names else (None, None)
    )
    api = max(min_sdk or 0, _OLDEST_NATIVE_API)
    if _METADATA in names:
        keys = re.findall(r"^\s*(\w+)\s*=", aar.read(_METADATA).decode("latin-1"), re.M)
        findings += [
            Finding(_METADATA, f"has no {key}") for key in _METADATA_KEYS if key not in keys
        ]
    if "classes.jar" in names:
        rules = aar.read("proguard.txt").decode(errors="replace") if "proguard.txt" in names else ""
        findings += _java_findings(aar.read("classes.jar"), rules, api)
    libraries = {
        entry.filename: entry.file_size
        for entry in aar.infolist()
        if entry.filename.startswith("jni/") and not entry.is_dir()
    }
    findings += _native_findings(aar, list(libraries), api)
    declared = (
        re.findall(
            r"<uses-native-library[^>]*?name=\W([^\"']+)",
            aar.read(_MANIFEST).decode(errors="replace"),
        )
        if _MANIFEST in names
        else []
    )
    if undeclared := {
        name for library in libraries for name in drivers_opened(aar.read(library))
    } - set(declared):
        findings.append(
            Finding(
                _MANIFEST,
                f"has no uses-native-library for {some(sorted(undeclared))}, so OpenCL cannot be "
                "opened from Android 12",
            )
        )
    return Audit(path, package, min_sdk, libraries, tuple(findings))


def _read_manifest(text: bytes, findings: list[Finding]) -> tuple[str | None, int | None]:
    try:
        manifest = ElementTree.fromstring(text)
    except ElementTree.ParseError as error:
        findings.append(Finding(_MANIFEST, f"is not text XML ({error})"))
        return None, None
    levels = [element.get(f"{_ANDROID}minSdkVersion", "") for element in manifest.iter("uses-sdk")]
    min_sdk = next((int(level) for level in levels if level.isdecimal()), None)
    if not manifest.get("package"):
        findings.append(Finding(_MANIFEST, "has no package"))
    if min_sdk is None:
        findings.append(Finding(_MANIFEST, "has no uses-sdk with a minSdkVersion"))
    for element in manifest.iter("uses-native-library"):
        name = element.get(f"{_ANDROID}name", "")
        if DRIVER.fullmatch(name) and element.get(f"{_ANDROID}required") != "false":
            findings.append(
                Finding(
                    _MANIFEST,
                    f"requires {name}, so the app cannot be installed without that driver",
                )
            )
    return manifest.get("package"), min_sdk


def _java_findings(jar_bytes: bytes, rules: str, api: int) -> Iterator[Finding]:
    try:
        with zipfile.ZipFile(io.BytesIO(jar_bytes)) as jar:
            classes = [
                read_class(jar.read(name)) for name in jar.namelist() if name.endswith(".class")
            ]
    except (zipfile.BadZipFile, zlib.error, ValueError) as error:
        yield Finding("classes.jar", f"is damaged ({error})")
        return
    yield from (Finding("proguard.txt", fault) for fault in keep_rule_faults(rules, classes))
    for java in classes:
        if api < 26 and (
            late := sorted(name for name in java.references if name.startswith(_FROM_API_26))
        ):
            yield Finding(java.name, f"uses {some(late)}, which Android has only from API 26")
    if newer := [java.name for java in classes if java.release > 8 or java.has_lambdas]:
        yield Finding("classes.jar", f"has classes that need desugaring: {some(newer)}", "warning")


def _native_findings(aar: zipfile.ZipFile, paths: list[str], api: int) -> Iterator[Finding]:
    by_abi: dict[str, list[str]] = defaultdict(list)
    for path in paths:
        abi, _, name = path.removeprefix("jni/").partition("/")
        if abi in _ARCHITECTURES and "/" not in name:
            by_abi[abi].append(name)
        else:
            yield Finding(path, "is not directly in the folder of an Android ABI")
    for abi, names in by_abi.items():
        packaged: dict[str, Elf] = {}
        for name in names:
            try:
                packaged[name] = read_elf(aar.read(f"jni/{abi}/{name}"), name)
            except InputError:
                yield Finding(f"jni/{abi}/{name}", "is not an ELF library")
        for name, elf in packaged.items():
            where = f"jni/{abi}/{name}"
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
        if absent := sorted({name for others in by_abi.values() for name in others} - set(names)):
            yield Finding(f"jni/{abi}", f"lacks {some(absent)}, which other ABIs have", "warning")
