"""The `singa-like` command of an installed package."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def main() -> NoReturn:
    """Becomes the program that the package carries, so signals and the exit status are its own."""
    program = Path(__file__).with_name("bin") / "singa-like"
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    try:
        os.execv(program, [program.name, *sys.argv[1:]])
    except OSError as error:
        sys.exit(f"singa-like: cannot run {program}: {error.strerror}; install the package again")
