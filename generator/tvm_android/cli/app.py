"""The commands' options, and the one place where errors become exit statuses."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import click

import tvm_android
from tvm_android.cli import reports
from tvm_android.errors import CheckError, InputError, ToolError, TvmAndroidError


def _remember_debug(context: click.Context, _: click.Parameter, value: bool) -> None:
    context.meta["debug"] = value or context.meta.get("debug")


_debug = click.option(
    "--debug",
    is_flag=True,
    expose_value=False,
    callback=_remember_debug,
    help="Show a traceback on failure.",
)
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
_inputs = click.option(
    "--input",
    "inputs",
    multiple=True,
    metavar="NAME=FILE.npy",
    help="An input, by the model's own name.",
)
_allow_4k = click.option(
    "--allow-4k-pages",
    is_flag=True,
    help="Accept libraries that 16 KB phones and Google Play refuse.",
)
_device = click.option(
    "--device", type=click.Choice(["auto", "cpu", "opencl"]), default="auto", show_default=True
)
_threads = click.option(
    "--threads",
    type=int,
    default=0,
    help="Threads to compute with.  [default: one for each big core]",
)


class _Commands(click.Group):
    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        super().add_command(_debug(cmd), name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (click.ClickException, click.exceptions.Exit, click.Abort, BrokenPipeError):
            raise
        except Exception as error:
            if ctx.meta.get("debug"):
                raise
            known = error if isinstance(error, TvmAndroidError) else _unexpected(error)
            click.echo(f"error: {known}", err=True)
            ctx.exit(known.exit_status)


def _unexpected(error: Exception) -> TvmAndroidError:
    if isinstance(error, OSError):
        return ToolError(f"{error}.", "Check the path, its permissions and the free disk space.")
    return ToolError(
        f"tvm-android itself failed: {error!r}.",
        "Run it again with --debug, and report the traceback.",
    )


def _show(
    report: dict[str, Any], as_json: bool, text: Callable[[dict[str, Any]], Iterable[str]]
) -> None:
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(text(report)))


def _named(
    pairs: Iterable[str], option: str = "--input", value: str = "FILE.npy"
) -> dict[str, str]:
    files: dict[str, str] = {}
    for pair in pairs:
        name, separator, path = pair.partition("=")
        if not separator or name in files:
            raise InputError(
                f"Cannot use {option} {pair}.", f"Give each input once, as NAME={value}."
            )
        files[name] = path
    return files


def _show_built(built: Any, as_json: bool) -> None:
    report = {
        "folder": str(built.folder),
        "class": built.java_class,
        "aar": built.aar and str(built.aar),
    }
    last = f"AAR: {built.aar}" if built.aar else f"Next: tvm-android build {built.folder}"
    _show(report, as_json, lambda _: [f"Project: {built.folder} ({built.java_class})", last])


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tvm-android")
@_debug
def main() -> None:
    """Turns models compiled by Apache TVM into an Android SDK."""


@main.command()
@click.argument("artifacts", nargs=-1, metavar="[NAME=]ARTIFACT...")
@click.option("--out", required=True, metavar="DIR", help="A new or empty folder.")
@click.option("--config", metavar="FILE", help="A project file, in place of artifacts and options.")
@click.option("--name", help="The Java class.  [default: from the first model]")
@click.option("--package", help="The Java package.  [default: com.example.NAME]")
@click.option("--abi", "abis", multiple=True, help="arm64-v8a (the default) or x86_64. Repeatable.")
@click.option(
    "--opencl/--no-opencl",
    default=None,
    help="Whether to include OpenCL.  [default: if a model has an OpenCL build]",
)
@click.option(
    "--cpu-features",
    multiple=True,
    metavar="LIST",
    help="What arm64 CPUs must have, such as dotprod,fp16.",
)
@click.option("--min-sdk", type=int, help="The oldest Android API level.  [default: 24]")
@_allow_4k
@click.option("--build", is_flag=True, help="Build the AAR too.")
@_json
def new(as_json: bool, **options: Any) -> None:
    """Write an Android project for compiled or ONNX models.

    Several models are chained in order. A NAME given twice is one model with two builds.
    """
    _show_built(tvm_android.new(**options), as_json)


@main.command()
@click.argument("folder", default=".", metavar="[DIR]")
@_json
def build(folder: str, as_json: bool) -> None:
    """Update a project from its file, and build its AAR."""
    _show_built(tvm_android.build(folder), as_json)


@main.command()
@click.argument("folder", metavar="DIR")
@_inputs
@click.option("--output", metavar="OUT.npz", help="Where to save the outputs.")
@_device
@_threads
@click.option(
    "--system-root",
    metavar="ROOT",
    help="Run the Android library under qemu, with this linker and libc.",
)
@click.option("--abi", help="The library for --system-root.  [default: the project's first]")
@_json
def run(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Run a project once, through its Java class."""
    arrays = tvm_android.run(inputs=_named(inputs), **options)
    outputs = [
        {"name": name, "dtype": array.dtype.name, "shape": list(array.shape)}
        for name, array in arrays.items()
    ]
    _show(
        {"outputs": outputs},
        as_json,
        lambda _: (f"{o['name']}: {o['dtype']}{o['shape']}" for o in outputs),
    )


@main.command()
@click.argument("folder", metavar="DIR")
@_inputs
@_device
@_threads
@click.option("--runs", type=int, default=50, show_default=True)
@_json
def bench(inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Time a project on this machine."""
    _show(tvm_android.bench(inputs=_named(inputs), **options), as_json, reports.timings)


@main.command("compile")
@click.argument("model")
@click.option("--out", required=True, metavar="FILE.tvm")
@click.option(
    "--shape",
    "shapes",
    multiple=True,
    metavar="NAME=batch,3,224,224",
    help="An input's sizes. Names stand for those that vary.",
)
@_inputs
@click.option(
    "--abi", "abis", multiple=True, help="arm64-v8a or x86_64. Repeatable.  [default: both]"
)
@click.option("--float16", is_flag=True, help="Store weights as float16, at half the size.")
@click.option(
    "--winograd/--no-winograd", default=True, help="Let weights grow by up to 28% for speed."
)
@click.option("--tolerance", type=float, help="The error allowed, over an output's largest value.")
@click.option("--opencl", is_flag=True, help="Add a build for the GPU beside the CPU's.")
@_json
def compile_model(
    shapes: tuple[str, ...],
    inputs: tuple[str, ...],
    abis: tuple[str, ...],
    as_json: bool,
    **options: Any,
) -> None:
    """Compile an ONNX or torch.export file to a bundle.

    The result is checked on a sample: the --input arrays, or made-up ones.
    """
    report = tvm_android.compile(
        shapes=_named(shapes, "--shape", "1,3,224,224"),
        inputs=_named(inputs),
        abis=abis or None,
        **options,
    )
    _show(report, as_json, reports.compilation)


@main.command()
@click.argument("paths", nargs=-1, required=True, metavar="ARTIFACT...|DIR")
@_json
def inspect(paths: tuple[str, ...], as_json: bool) -> None:
    """Describe a compiled model, or draw a project's pipeline."""
    _show(tvm_android.inspect(*paths), as_json, reports.inspection)


@main.command()
@click.argument("path", metavar="FILE.aar")
@_allow_4k
@_json
def verify(as_json: bool, **options: Any) -> None:
    """Audit an AAR against Android's rules."""
    report = tvm_android.verify(**options)
    _show(report, as_json, reports.audit)
    click.get_current_context().exit(0 if report["ok"] else CheckError.exit_status)


@main.command()
@_json
def doctor(as_json: bool) -> None:
    """Say which tools were found and which are missing."""
    report = tvm_android.doctor()
    _show(report, as_json, reports.diagnosis)
    click.get_current_context().exit(0 if report["ok"] else ToolError.exit_status)


@main.command()
@click.option("--out", default="tvm-android-demo", show_default=True, metavar="DIR")
@_json
def demo(out: str, as_json: bool) -> None:
    """Take a small built-in model all the way to an AAR."""
    _show(tvm_android.demo(out), as_json, reports.demonstration)
