"""The command that the package carries, and what a build says when packages are missing."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import singa_like as sl

ROOT = Path(__file__).resolve().parents[2]


def run(*command):
    return subprocess.run(command, capture_output=True, text=True, check=False)


def command(*arguments):
    return run(sys.executable, "-c", "from singa_like._cli import main; main()", *arguments)


def test_the_command_is_the_program_of_this_version():
    done = command("--version")
    assert done.returncode == 0
    assert sl.__version__ in done.stdout


def test_the_command_passes_on_arguments_and_the_exit_status():
    done = command("train", "no such $job.prototxt")
    assert done.returncode == 2
    assert "no such $job.prototxt" in done.stderr


def test_the_package_is_typed():
    package = Path(sl.__file__).parent
    assert (package / "py.typed").exists()
    assert (package / "_native.pyi").exists()


@pytest.mark.skipif(not shutil.which("cmake"), reason="CMake is not installed")
def test_cmake_names_all_missing_packages_at_once(tmp_path):
    hidden = [f"-DCMAKE_DISABLE_FIND_PACKAGE_{name}=ON" for name in ("fmt", "hwy", "SWIG")]
    options = [
        "-GNinja",
        "-DSINGA_PYTHON=ON",
        "-DSINGA_BUILD_TESTS=OFF",
        f"-DPython_EXECUTABLE={sys.executable}",
    ]
    done = run("cmake", "-S", ROOT, "-B", tmp_path, *options, *hidden)
    assert done.returncode != 0
    assert "sudo apt-get install libfmt-dev libhwy-dev swig\n" in done.stderr
