"""The `flakehouse` command, also run as `python -m flakehouse`."""

import signal
import sys

from . import _native


def main() -> int:
    """Runs the command line of this process, and returns its exit code."""
    # Python's handler would only take note of Ctrl-C until the command has ended.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.run(["flakehouse", *sys.argv[1:]])


if __name__ == "__main__":
    sys.exit(main())
