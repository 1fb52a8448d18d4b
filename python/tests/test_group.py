"""Several processes. The cases themselves are in group_cases.py."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from program import MPI_SETTINGS, PACKAGE

import singa_like as sl

# In a wheel, and in a build.
MODULES = [*PACKAGE.glob("lib*/libsinga-like-mpi.so"), *PACKAGE.glob("../../lib/*-mpi.so")]
needs_mpi = pytest.mark.skipif(
    not (MODULES and shutil.which("ompi_info")), reason="there is no Open MPI, or no MPI module"
)


def launch(folder, processes, *cases):
    mpirun = ["mpirun", "--host", f"localhost:{processes}", "--oversubscribe", "--bind-to", "none"]
    script = [sys.executable, Path(__file__).with_name("group_cases.py"), *cases]
    return subprocess.run(
        [*mpirun, "--timeout", "120", "-n", str(processes), *script],
        cwd=folder,
        env=os.environ | MPI_SETTINGS,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=False,
    )


@needs_mpi
@pytest.mark.parametrize("processes", [2, 3])
def test_processes_train_one_model_and_survive_failures(tmp_path, processes):
    failures = "caught_failures", "caught_interrupt"
    done = launch(
        tmp_path, processes, *failures, "collectives", "fit", "own_loop", "job", "modules"
    )
    assert done.returncode == 0, done.stderr
    assert all(f"passed in {rank}." in done.stdout for rank in range(processes))
    assert done.stderr.count(f", in {processes} processes") == done.stderr.count("epoch 2:") == 1


@needs_mpi
@pytest.mark.parametrize(
    ("processes", "case", "words"),
    [
        (3, "bad_job", ["singa_like.InputError"]),
        (3, "bad_callback", ["process 2: ZeroDivisionError: division by zero", "in <lambda>"]),
        (2, "interrupted", ["KeyboardInterrupt: process 1"]),
        (2, "later_fault", ["LookupError: of its own"]),
    ],
)
def test_an_uncaught_failure_is_printed_once(tmp_path, processes, case, words):
    done = launch(tmp_path, processes, case)
    assert done.returncode in (1, 130), done.stderr
    for text in "Traceback", *words:
        assert done.stderr.count(text) == 1, done.stderr


def test_without_a_launcher_the_world_is_this_process():
    world, hook = sl.Group.world(), sys.excepthook
    assert world is sl.Group.alone()
    assert (world.rank, world.size, world.share(5)) == (0, 1, slice(0, 5))
    values = np.arange(3.0)
    for result in world.sum(values), world.broadcast(values):
        assert result.tolist() == [0, 1, 2]
        assert not np.shares_memory(result, values)
    with pytest.raises(ZeroDivisionError):
        world.together(lambda: 1 / 0)
    assert sys.excepthook is hook


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: sl.Group(), r"Group\.world\(\)"),
        (lambda _: sl.train({}, group="alone"), "got 'alone'"),
        (lambda group: group.sum("text"), "real numbers"),
        (lambda group: group.sum(2**53), "smaller than"),
        (lambda group: group.sum(np.ma.masked_equal([1, 2], 1)), "mask"),
        (lambda group: group.broadcast(1, source=1), "no process 1"),
    ],
)
def test_refuses(call, message):
    with pytest.raises(sl.InputError, match=message):
        call(sl.Group.alone())
