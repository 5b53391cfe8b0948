"""The commands that reach a phone."""

from collections.abc import Callable
from typing import Any

import click

import tvm_android
from tvm_android.cli import reports
from tvm_android.cli.common import Commands, device_option, json_option, show, threads_option


@click.group(cls=Commands)
def device() -> None:
    """Run the sample app on phones, through adb."""


def _shared(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        json_option,
        click.option("--junit", metavar="FILE", help="Write JUnit XML too."),
        click.option(
            "--timeout",
            type=click.FloatRange(0),
            default=300,
            show_default=True,
            help="Seconds to wait for each report.",
        ),
        threads_option,
        device_option,
        click.option(
            "--serial", "serials", multiple=True, help="A phone. Repeatable.  [default: all]"
        ),
        click.argument("folder", metavar="DIR"),
    ):
        command = option(command)
    return command


def _finish(report: dict[str, Any], as_json: bool) -> None:
    show(report, as_json, reports.phones)
    click.get_current_context().exit(max(item["exit_status"] for item in report["devices"]))


@device.command()
@_shared
def test(as_json: bool, **options: Any) -> None:
    """Check the models' results on each phone."""
    _finish(tvm_android.device_test(**options), as_json)


@device.command()
@_shared
@click.option("--runs", type=int, default=50, show_default=True)
def bench(as_json: bool, **options: Any) -> None:
    """Check and time the models on each phone."""
    _finish(tvm_android.device_bench(**options), as_json)
