"""Other frameworks in processes of their own, and the search for a program's fastest mode."""

import argparse
import hashlib
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import prototxt
from common import BENCH, BUILD, RunError, note, script
from measure import Conditions
from race import AnySide, Side

# A compiled net is channels-last too. "graph" replays the whole step as one CUDA graph.
CPU_MODES = ["eager", "channels-last", "compile"]
GPU_MODES = [*CPU_MODES, "graph", "channels-last+graph", "compile+graph"]
# A Python whose PyTorch multiplies with OpenBLAS, which on some processors is twice as fast as MKL.
OPENBLAS_PYTHON = os.environ.get("SINGA_OPENBLAS_PYTHON")
WITH_OPENBLAS = ", OpenBLAS"
CHOICES = BUILD / "bench-modes"
TRIAL_ROUNDS = 5
TRIAL_SECONDS = 0.5


def version(package: str) -> str:
    try:
        return importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        raise RunError(f"{sys.executable} has no {package}; install it with pip") from None


def add_modes(parser: argparse.ArgumentParser, known: Sequence[str], default: str) -> None:
    def modes(text: str) -> list[str]:
        for mode in text.split(","):
            if mode not in known:
                raise argparse.ArgumentTypeError(f'the modes are {", ".join(known)}; got "{mode}"')
        return list(dict.fromkeys(text.split(",")))

    parser.add_argument(
        "--modes",
        type=modes,
        help=f"PyTorch's modes to try, with commas between: {', '.join(known)}"
        f" (default: {default}). The fastest is remembered in build/bench-modes",
    )


class Worker(Side):
    """A warm process, which is idle between calls of `time`. worker.py is its side."""

    def __init__(self, name: str, command: Sequence[str | Path], mode: str = "") -> None:
        super().__init__(name, mode)
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.facts = self._answer()

    def close(self) -> None:
        """The process ends when its input does."""
        if self._process.returncode is None:
            self._process.communicate()

    def _answer(self) -> Any:
        assert self._process.stdout
        if line := self._process.stdout.readline():
            return json.loads(line)
        self.close()
        if self._process.returncode == 2:
            raise prototxt.JobError(f"{self} cannot run this job")
        raise RunError(f"{self} ended with status {self._process.returncode}")

    def time(self, seconds: float) -> float:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The missing answer reports it.
            self._process.stdin.write(f"{seconds}\n".encode())
        answer = self._answer()
        self.peak_bytes = answer["peak_bytes"]
        return float(answer["ms_per_step"])


class TorchWorker(Worker):
    """PyTorch's training steps in one mode."""

    def __init__(
        self, job: Path, mode: str, conditions: Conditions, keep_freed_memory: bool = True
    ) -> None:
        plain = mode.removesuffix(WITH_OPENBLAS)
        command = script("torch_worker", job, mode=plain, **conditions.settings())
        if plain != mode:  # These variables would keep OpenBLAS from its best kernels.
            held = ["OPENBLAS_CORETYPE=Haswell"] if conditions.avx2 else []
            unset = ["-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE"]
            command[:1] = ["env", *unset, *held, str(OPENBLAS_PYTHON)]
        if keep_freed_memory:
            command.append("--keep-freed-memory")
        super().__init__("PyTorch", command, mode)


def start_fastest(job: Path, modes: Sequence[str], conditions: Conditions) -> TorchWorker:
    """PyTorch in the fastest of these modes and of its builds."""
    if len(prototxt.read(job).values("input_shape", int)) != 3:
        # Without images there is no layout to choose.
        plain = [mode.removeprefix("channels-last").lstrip("+") or "eager" for mode in modes]
        modes = list(dict.fromkeys(plain))
    if OPENBLAS_PYTHON and conditions.device == "cpu":
        modes = [*modes, *(mode + WITH_OPENBLAS for mode in modes)]
    sources = [path.read_bytes() for path in (job, *sorted(BENCH.glob("torch_*.py")))]
    key = (conditions, sorted(modes), sys.executable, version("torch"), sources)

    def start(mode: str) -> TorchWorker:
        try:
            return TorchWorker(job, mode, conditions)
        except RunError as error:
            # Leaving a mode out in silence would flatter us.
            raise RunError(f"{error}; --modes can leave this mode out") from None

    return fastest(job.stem, modes, start, key)


def fastest(
    label: str, modes: Sequence[str], start: Callable[[str], AnySide], key: object
) -> AnySide:
    """A program in the fastest of these modes.

    The build folder remembers the choice under `key`, which is all that the choice depends on.
    """
    if len(modes) == 1:
        return start(modes[0])
    choice = CHOICES / hashlib.sha256(repr(key).encode()).hexdigest()
    if choice.exists() and choice.read_text() in modes:
        return start(choice.read_text())

    # Each mode challenges the fastest so far, so that only two of them are in memory.
    note(f"{label}: finding the fastest of {len(modes)} modes")
    best = start(modes[0])
    for mode in modes[1:]:
        with ExitStack() as started:
            started.push(best)
            pair: list[AnySide] = [best, start(mode)]
            started.push(pair[1])
            # They take turns too, so that the machine's drift does not pick the winner.
            ratio = statistics.median(
                pair[1].time(TRIAL_SECONDS) / pair[0].time(TRIAL_SECONDS)
                for _ in range(TRIAL_ROUNDS)
            )
            note(f"{label}: {pair[1]} takes {ratio:.2f} times as long as ({best.mode})")
            started.pop_all()
        best = pair.pop(ratio < 1)
        pair[0].close()
    CHOICES.mkdir(parents=True, exist_ok=True)
    choice.write_text(best.mode)
    return best


def frugal_peak_bytes(job: Path, mode: str, conditions: Conditions) -> int:
    """Peak resident memory without what costs memory to gain speed: mallopt and the compiler."""
    with TorchWorker(job, mode.replace("compile", "channels-last"), conditions, False) as worker:
        worker.time(0)
        return worker.peak_bytes
