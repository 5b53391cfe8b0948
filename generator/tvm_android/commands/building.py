"""`new` and `build`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from tvm_android.audit.packages import audit_package
from tvm_android.errors import CheckError, InputError
from tvm_android.execution.references import ASSETS, self_test_files
from tvm_android.native.linking import NativeJob, build_libraries
from tvm_android.native.repair import plan_repairs
from tvm_android.progress import say
from tvm_android.project.apps import sample_files
from tvm_android.project.config import read_config
from tvm_android.project.creation import (
    copy_inputs,
    draft_config,
    group_artifacts,
    require_vacant,
    staged,
)
from tvm_android.project.loading import Project, load_project
from tvm_android.project.ownership import RECORD, Content, refresh
from tvm_android.project.rendering import project_files
from tvm_android.project.tuner import tuner_files
from tvm_android.targets import parse_abi, parse_cpu_features
from tvm_android.tools.gradle import run_gradle, wrapper_files
from tvm_android.tools.keys import signing_environment
from tvm_android.writing import replace_file


@dataclass(frozen=True)
class Built:
    folder: Path
    java_class: str
    aar: Path | None
    apk: Path | None = None
    tuner: Path | None = None


def new(
    artifacts: Sequence[str | Path] = (),
    *,
    out: str | Path,
    config: str | Path | None = None,
    name: str | None = None,
    package: str | None = None,
    abis: Sequence[str] = (),
    opencl: bool | None = None,
    cpu_features: Sequence[str] = (),
    min_sdk: int | None = None,
    allow_4k_pages: bool = False,
    build: bool = False,
) -> Built:
    """Writes a project for `[NAME=]ARTIFACT`s chained in order, or for a project file."""
    out = Path(out).expanduser()
    require_vacant(out)
    options = {
        "name": name,
        "package": package,
        "abis": [parse_abi(abi).name for abi in abis] or None,
        "min_sdk": min_sdk,
        "opencl": opencl,
        "allow_4k_pages": allow_4k_pages or None,
        "cpu_features": list(parse_cpu_features(cpu_features)) or None,
    }
    given = {key: value for key, value in options.items() if value is not None}
    if config is not None and (artifacts or given):
        raise InputError(
            "--config takes the models and options from that file.", "Put the others there too."
        )
    if config is not None:
        project = load_project(read_config(Path(config).expanduser()))
    elif artifacts:
        project = load_project(*draft_config(group_artifacts(artifacts), given))
    else:
        raise InputError("No model was given.", "Name a compiled model, or use --config.")
    jobs = [project.native_job(target) for target in project.targets]
    with staged(out) as folder:
        project = load_project(copy_inputs(project, folder), project.models)
        _generate(project, jobs)
        aar = _package(project)[0] if build else None
    return _built(project, out, aar and out / aar.relative_to(folder))


def build(folder: str | Path = ".", *, apk: bool = False, tuner: bool = False) -> Built:
    """Brings a project up to date with its file, and builds and audits its AAR, and any apps."""
    project = load_project(read_config(Path(folder).expanduser()))
    if apk and project.open_stages:
        raise InputError(
            f"The sample app cannot supply the Java stage '{project.open_stages[0]}'.",
            'Name its source in the project file: implementation = "path/to/Class.java".',
        )
    jobs = [project.native_job(target) for target in project.targets]
    apps = [app for app, wanted in (("sample", apk), ("tuner", tuner)) if wanted]
    with FileLock((project.config.folder / RECORD).with_name("lock")):
        _generate(project, jobs, apps)
        made = dict(zip(["aar", *apps], _package(project, apps), strict=True))
    return _built(project, project.config.folder, *map(made.get, ("aar", "sample", "tuner")))


def _built(project: Project, folder: Path, *packages: Path | None) -> Built:
    return Built(folder, f"{project.sdk.package}.{project.sdk.name}", *packages)


def _generate(project: Project, jobs: Sequence[NativeJob], apps: Sequence[str] = ()) -> None:
    files: dict[str, Content] = {
        **project_files(project),
        **sample_files(project),
        **wrapper_files(),
    }
    for name, read in project.models.items():
        if read.builds[0].graph and not read.builds[0].graph.inputs:
            say(
                f"warning: the params of '{name}' give every argument a value, so it has no "
                f"inputs. Name them in the project file: inputs = [...] under [models.{name}]."
            )
    for job in jobs:
        target = job.toolchain.target
        for name, builds in job.models.items():
            if all(build.device != "cpu" for build in builds):
                say(
                    f"warning: '{name}' has no CPU build for {target.name} to fall back to, so "
                    "it fails on phones without a working OpenCL driver."
                )
        if job.opencl and not any(build.gpu for build in job.builds):
            say(
                f"warning: no model has an OpenCL build for {target.name}. Make one with "
                "`tvm-android compile --opencl`."
            )
        for model in job.builds:
            if model.library is not None and (notes := plan_repairs(model, target, job.api).notes):
                say(f"In our copy of {model.source}: {', '.join(notes)}.")
        files.update(
            {
                f"sdk/src/main/jniLibs/{target.name}/{library.name}": library
                for library in build_libraries(job)
            }
        )
    files.update(self_test_files(project) if "sample" in apps else {})
    files.update(tuner_files(project, jobs) if "tuner" in apps else {})
    optional = {"sample": f"{ASSETS}/", "tuner": "tuner/"}
    refresh(
        project.config.folder,
        files,
        spared=tuple(optional[app] for app in optional if app not in apps),
    )
    (project.config.folder / "gradlew").chmod(0o755)


def _package(project: Project, apps: Sequence[str] = ()) -> list[Path]:
    """The AAR, then each app's APK. Only what passes its audit reaches dist/."""
    folder = project.config.folder
    signing = signing_environment() if apps else {}
    say("Running Gradle")
    run_gradle(
        folder,
        f"-PtvmAndroid.apps={','.join(apps)}",
        ":sdk:aar",
        *(f":{app}:apk" for app in apps),
        online=bool(apps),
        env=signing,
    )
    made = [
        folder / "sdk/build/outputs/aar" / project.aar_name,
        *(folder / f"{app}/build/outputs/apk/{project.file_stem}-{app}.apk" for app in apps),
    ]
    for path in made:
        audit = audit_package(path, allow_4k_pages=project.sdk.allow_4k_pages)
        if not audit.ok:
            raise CheckError(
                "\n  ".join([f"{path.name} failed its audit:", *map(str, audit.findings)])
            )
        for finding in audit.findings:
            say(f"warning: {finding}")
    for path in made:
        replace_file(folder / "dist" / path.name, path)
    return [folder / "dist" / path.name for path in made]
