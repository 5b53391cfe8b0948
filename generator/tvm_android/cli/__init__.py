"""The command line. It only parses and prints: the work is in `tvm_android.commands`."""

from tvm_android.cli.app import main

__all__ = ["main"]
