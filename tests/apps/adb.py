"""Stands in for adb. Its replies are worded as in adb's client, and each serial has a fate."""

import base64
import json
import os
import shlex
import sys
from pathlib import Path

STATES = {
    "locked": "unauthorized",
    "asleep": "offline",
    "udev": "no permissions (missing udev rules? user is in the plugdev group)",
}
JAVA_CRASH = (
    "12-25 10:00:00.001  4242  4260 E AndroidRuntime: Process: com.example.demo.sample, PID: 4242"
)
NATIVE_CRASH = """12-25 10:00:00.002  4242  4260 F libc    : Fatal signal 11 (SIGSEGV), code 1, fault addr 0x0
12-25 10:00:00.003  4301  4301 F DEBUG   : pid: 4242, tid: 4260  >>> com.example.demo.sample <<<"""
OLD_CRASH = (
    "12-24 09:00:00.000  1111  1111 E AndroidRuntime: Process: com.example.demo.sample, PID: 1111"
)


def report(serial, runs):
    status = {"wrong": "fail", "bare": "not checked"}.get(serial, "pass")
    timing = (
        {"benchmark": {"median_ms": 12.5, "p95_ms": 14.0, "times_ms": [12.5] * 900}} if runs else {}
    )
    outputs = [{"name": "a<b>\x01", "status": status, "detail": "Why."}]
    return {
        "status": status,
        "outputs": outputs,
        "phone": {"model": "Acme 9"},
        "load_ms": 7,
        **timing,
    }


def shell(serial, started, words):
    if words[0] == "getprop":
        print("armeabi-v7a,armeabi" if serial == "old" else "arm64-v8a,armeabi-v7a,armeabi")
    elif words[:2] == ["am", "start"]:
        started.write_text(json.dumps(words))
        print("Starting: Intent { (has extras) }\nStatus: ok\nComplete")
    elif words[0] == "pidof":
        if serial == "unplugged":
            sys.exit(f"adb: device '{serial}' not found")
        if serial in ("native", "killed"):
            sys.exit(1)
        print(4242)


def logcat(serial, started, arguments):
    if "crash" in arguments:
        fresh = {"java": JAVA_CRASH, "native": NATIVE_CRASH}.get(serial, "")
        print("--------- beginning of crash", OLD_CRASH, fresh * started.exists(), sep="\n")
    elif serial == "tuning":
        print("12-24 09:00:00.000 I/TvmAndroid( 1111): Listening on 127.0.0.1:1")
        print(
            "12-25 10:00:00.000 I/TvmAndroid( 4242): Listening on 127.0.0.1:9091" * started.exists()
        )
    elif serial not in ("java", "native", "killed", "slow"):
        words = json.loads(started.read_text())
        identity, runs = (words[words.index(name) + 1] for name in ("id", "runs"))
        text = base64.b64encode(json.dumps(report(serial, int(runs))).encode()).decode()
        parts = [text[start : start + 3000] for start in range(0, len(text), 3000)]
        print("--------- beginning of main\nearlier 0 1 e30=")
        for number, part in enumerate(parts):
            print(identity, number, len(parts), part, end="\r\n")


def main(arguments):
    folder = Path(os.environ["ADB_FOLDER"])
    with (folder / "commands").open("a") as log:
        print(*arguments, file=log)
    if arguments == ["devices"]:
        print("* daemon started successfully", file=sys.stderr)
        print("List of devices attached")
        for serial in os.environ["ADB_SERIALS"].split():
            print(serial, STATES.get(serial, "device"), sep="\t")
        return print()
    _, serial, command, *rest = arguments
    if command == "install":
        print("Performing Streamed Install")
        if serial == "rekeyed":
            sys.exit(
                f"adb: failed to install {rest[-1]}: Failure [INSTALL_FAILED_UPDATE_INCOMPATIBLE: signatures do not match]"
            )
        Path(rest[-1]).read_bytes()
        print("Success")
    elif command == "shell":
        shell(serial, folder / serial, shlex.split(rest[0]))
    elif command == "logcat":
        logcat(serial, folder / serial, rest)
    return None


if __name__ == "__main__":
    main(sys.argv[1:])
