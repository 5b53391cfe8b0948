"""The command line. It only parses and prints: the work is in `tvm_android.commands`."""

from tvm_android.cli.app import main
from tvm_android.cli.phones import device

main.add_command(device)

__all__ = ["main"]
