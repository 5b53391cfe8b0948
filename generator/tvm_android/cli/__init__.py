"""The command line. It only parses and prints: the work is in `tvm_android.commands`."""

from tvm_android.cli.app import main
from tvm_android.cli.phones import device, rpc

main.add_command(device)
main.add_command(rpc)

__all__ = ["main"]
