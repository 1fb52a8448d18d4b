"""The command-line program that belongs to the package under test."""

import subprocess
from pathlib import Path

import singa_like as sl

PACKAGE = Path(sl.__file__).parent
# In a wheel, or else in a build.
PROGRAM = next(PACKAGE.glob("bin/singa-like"), PACKAGE.parents[1] / "bin/singa-like")


def run(folder, *arguments, **options):
    return subprocess.run(
        [PROGRAM, *arguments], cwd=folder, capture_output=True, text=True, check=False, **options
    )
