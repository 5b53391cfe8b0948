"""`device test` and `device bench`, against a scripted adb."""

import json
from xml.etree import ElementTree

import pytest

from support.projects import cli, refused

FATES = {
    "good": (0, "pass"),
    "wrong": (1, "fail"),
    "bare": (1, "not checked"),
    "locked": (3, "Allow USB debugging"),
    "asleep": (3, "asleep is offline"),
    "udev": (3, "udev rule"),
    "old": (2, "runs armeabi-v7a, armeabi, and the project is built for arm64-v8a"),
    "rekeyed": (3, "adb -s rekeyed uninstall com.example.demo.sample"),
    "java": (1, "PID: 4242"),
    "native": (1, "Fatal signal 11"),
    "killed": (1, "lack of memory"),
    "unplugged": (3, "was lost"),
    "slow": (1, "no report in 1 seconds"),
}


def test_every_fate_at_once(colours, attach, tmp_path):
    attach(*FATES)
    result = cli(
        "device", "test", colours.folder, "--json", "--timeout", 1, "--junit", tmp_path / "j.xml"
    )
    assert result.exit_code == 3
    reports = json.loads(result.stdout)["devices"]
    assert [report["serial"] for report in reports] == list(FATES)
    for report, (status, said) in zip(reports, FATES.values(), strict=True):
        assert report["exit_status"] == status
        assert said in report.get("problem", report["status"])
        assert "PID: 1111" not in report.get("problem", "")
    junit = ElementTree.parse(tmp_path / "j.xml")
    assert [
        len(junit.findall(f".//{tag}")) for tag in ("testcase", "failure", "skipped", "error")
    ] == [13, 1, 1, 10]


def test_bench_on_chosen_phones(colours, attach, tmp_path):
    attach("good", "bare", "wrong")
    result = cli(
        "device", "bench", colours.folder, "--serial", "good", "--serial", "bare", "--device", "cpu"
    )
    assert result.exit_code == 0
    assert result.stdout.splitlines()[1].split() == "good Acme 9 pass 7.0 12.5 14.0".split()
    commands = (tmp_path / "commands").read_text()
    assert "--ei runs 50 --es device cpu" in commands
    assert "wrong" not in commands


@pytest.mark.parametrize("command", ["test", "bench"])
def test_no_such_phone(command, colours, attach):
    attach()
    result = cli("device", command, colours.folder)
    assert (result.exit_code, "No device is attached" in result.stderr) == (3, True)
    attach("good")
    assert "Did you mean 'good'" in refused("device", command, colours.folder, "--serial", "god")
