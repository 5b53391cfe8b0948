"""Audits an AAR or an APK, ours or anyone's."""

import zipfile
import zlib
from collections import Counter
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

from tvm_android.artifacts.files import check_zip_limits, read_file
from tvm_android.audit.aar import aar_findings
from tvm_android.audit.apk import apk_findings
from tvm_android.audit.binary_xml import read_binary_xml
from tvm_android.audit.common import (
    MANIFEST,
    api_level,
    manifest_findings,
    native_findings,
    rpc_findings,
)
from tvm_android.audit.findings import Audit, Finding
from tvm_android.audit.libraries import SMALL_PAGES, drivers_opened
from tvm_android.audit.unpacking import unpacked_libraries
from tvm_android.errors import InputError

_OLDEST_NATIVE_API = 21


def audit_package(path: Path, *, allow_4k_pages: bool = False) -> Audit:
    file = read_file(path)
    try:
        with zipfile.ZipFile(path) as archive:
            check_zip_limits(archive, file)
            audit = _audit(path, archive)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise InputError(
            f"{path} is not an AAR or an APK, or is damaged: {error}.", "Build or copy it again."
        ) from error
    findings = (
        replace(finding, severity="warning")
        if allow_4k_pages and finding.problem.startswith(SMALL_PAGES)
        else finding
        for finding in audit.findings
    )
    return replace(audit, findings=tuple(findings))


def _audit(path: Path, archive: zipfile.ZipFile) -> Audit:
    names = archive.namelist()
    is_apk = bool({"classes.dex", "resources.arsc"} & set(names)) or (
        path.suffix == ".apk" and "classes.jar" not in names
    )
    findings = [
        Finding(name, "appears twice") for name, count in Counter(names).items() if count > 1
    ]
    manifest = None
    try:
        manifest = (read_binary_xml if is_apk else ElementTree.fromstring)(archive.read(MANIFEST))
    except KeyError:
        findings.append(Finding(MANIFEST, "is missing"))
    except (ElementTree.ParseError, ValueError) as error:
        findings.append(Finding(MANIFEST, f"is not {'binary' if is_apk else 'text'} XML ({error})"))
    min_sdk = api_level(manifest, "minSdkVersion")
    api = max(min_sdk or 0, _OLDEST_NATIVE_API)
    libraries = {
        entry.filename: entry.file_size
        for entry in archive.infolist()
        if entry.filename.startswith("lib/" if is_apk else "jni/") and not entry.is_dir()
    }
    with unpacked_libraries(archive, list(libraries)) as unpacked:
        findings += native_findings(unpacked, api)
    opened = {name for library in unpacked for name in drivers_opened(library.words)}
    package = None if manifest is None else manifest.get("package")
    findings += rpc_findings(
        unpacked,
        manifest if is_apk and (package or "").endswith(".tuner") else None,
    )
    findings += () if manifest is None else manifest_findings(manifest, opened)
    findings += apk_findings(path, archive, manifest) if is_apk else aar_findings(archive, api)
    return Audit(
        path,
        package,
        min_sdk,
        libraries,
        tuple(findings),
    )
