"""The tuner's APK, and `rpc serve --serial` against a scripted adb."""

import shutil
import zipfile
from pathlib import Path

import pytest

import tvm_android
from support import linking, zoo
from support.robolectric import edited_apk, run_robolectric
from support.tools import program, system_root
from tvm_android.resources import NATIVE
from tvm_android.targets import ARM64
from tvm_android.tools import process, qemu


@pytest.fixture(scope="module")
def tuner(colours):
    return tvm_android.build(colours.folder, tuner=True).tuner


def test_it_passes_the_audits(tuner, colours, sniff):
    assert tvm_android.verify(tuner)["findings"] == []
    process.run("verify", [program("apksigner"), "verify", tuner])
    assert "android.permission.INTERNET" in process.run(
        "dump", [program("aapt2"), "dump", "badging", tuner]
    )
    assert sniff(colours.folder / "tuner/build/portable/classes") == "broken: false"


def test_no_other_package_may_have_the_server(tuner, colours, tmp_path):
    with zipfile.ZipFile(tuner) as apk:
        server = apk.read("lib/arm64-v8a/libtvm_android_rpc.so")
    for package in (colours.aar, colours.apk):
        edited = edited_apk(
            package,
            tmp_path / package.name,
            lambda name, data: server if name.endswith(".so") else data,
        )
        assert [
            "RPC server" in str(tvm_android.verify(path)["findings"]) for path in (package, edited)
        ] == [False, True]


def test_its_screen(tuner, colours, tmp_path):
    run_robolectric("TunerTour", colours.folder / "tuner", tuner, tmp_path, tmp_path)
    assert (tmp_path / "tuner.png").stat().st_size


def test_serving_from_a_phone(tuner, colours, attach, tmp_path):
    attach("tuning")
    with tvm_android.rpc_serve(
        colours.folder, serial="tuning", port=9091, tracker="localhost:9190", key="pixel"
    ) as server:
        assert (server.host, server.port) == ("127.0.0.1", 9091)
    commands = [
        line.removeprefix("-s tuning ") for line in (tmp_path / "commands").read_text().splitlines()
    ]
    assert f"install -r {tuner}" in commands
    assert "--es key pixel --es tracker_host 127.0.0.1 --es tracker_port 9190" in "".join(commands)
    assert [line for line in commands if "tcp:" in line or "force-stop" in line] == [
        "forward tcp:9091 tcp:9091",
        "reverse tcp:9190 tcp:9190",
        "shell am force-stop com.example.demo.tuner",
        "reverse --remove tcp:9190",
        "forward --remove tcp:9091",
    ]


def test_androids_linker_loads_what_link_library_makes(tuner, colours, tmp_path):
    root = system_root(ARM64)
    server = Path(
        shutil.copy(
            colours.folder / "tuner/src/main/jniLibs/arm64-v8a/libtvm_android_rpc.so", tmp_path
        )
    )
    (tmp_path / "uploads").mkdir()
    zoo.export(
        zoo.classifier(), tmp_path / "uploads/model.so", ARM64, fcompile=tvm_android.link_library
    )
    main = """
        #include <dlfcn.h>
        const char* tvma_start(void);
        int main(void) { return tvma_start() || !dlsym(dlopen("/proc/self/cwd/uploads/model.so", RTLD_NOW), "__tvm_ffi_softmax"); }
    """
    sources = [main, (NATIVE / "driver/entry.c").read_text(), server]
    linking.library(
        tmp_path / "main",
        sources,
        flags=["-pie", "--dynamic-linker=/system/bin/linker64", "--allow-shlib-undefined"],
        needed=("libc", "libdl"),
    )
    finished = qemu.run_under_root(root, ARM64, tmp_path, [tmp_path / "main"])
    assert finished.returncode == 0, finished.stderr
