"""Other frameworks in processes of their own, and the search for PyTorch's fastest mode."""

import argparse
import hashlib
import importlib.metadata
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, TypeVar

import prototxt
from common import BENCH, BUILD, RunError, note, script
from measure import Conditions

# A compiled net is channels-last too. "graph" replays the whole step as one CUDA graph.
CPU_MODES = ["eager", "channels-last", "compile"]
GPU_MODES = [*CPU_MODES, "graph", "channels-last+graph", "compile+graph"]
# A Python whose PyTorch multiplies with OpenBLAS, which on some processors is twice as fast as MKL.
OPENBLAS_PYTHON = os.environ.get("SINGA_OPENBLAS_PYTHON")
WITH_OPENBLAS = ", OpenBLAS"
CHOICES = BUILD / "bench-modes"
TRIAL_ROUNDS = 5
TRIAL_SECONDS = 0.5

AnyWorker = TypeVar("AnyWorker", bound="Worker")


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


class Worker:
    """A warm process, which is idle between calls of `time`. worker.py is its side."""

    def __init__(self, name: str, command: Sequence[str | Path]) -> None:
        self._name = name
        self.peak_bytes = 0
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.facts: dict[str, Any] = self._answer()

    def __enter__(self: AnyWorker) -> AnyWorker:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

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
            raise prototxt.JobError(f"{self._name} cannot run this job")
        raise RunError(f"{self._name} ended with status {self._process.returncode}")

    def time(self, seconds: float) -> float:
        """Milliseconds a step."""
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
        self.mode = mode
        plain = mode.removesuffix(WITH_OPENBLAS)
        command = script("torch_worker", job, mode=plain, **conditions.settings())
        if plain != mode:  # These variables would keep OpenBLAS from its best kernels.
            held = ["OPENBLAS_CORETYPE=Haswell"] if conditions.avx2 else []
            unset = ["-u", "OPENBLAS_CORETYPE", "-u", "OPENBLAS_L2_SIZE"]
            command[:1] = ["env", *unset, *held, str(OPENBLAS_PYTHON)]
        if keep_freed_memory:
            command.append("--keep-freed-memory")
        super().__init__(f"PyTorch ({mode})", command)


def start_fastest(job: Path, modes: Sequence[str], conditions: Conditions) -> TorchWorker:
    """A worker in the fastest of these modes. The choice is remembered in the build folder."""
    if len(prototxt.read(job).values("input_shape", int)) != 3:
        # Without images there is no layout to choose.
        plain = [mode.removeprefix("channels-last").lstrip("+") or "eager" for mode in modes]
        modes = list(dict.fromkeys(plain))
    if OPENBLAS_PYTHON and conditions.device == "cpu":
        modes = [*modes, *(mode + WITH_OPENBLAS for mode in modes)]
    if len(modes) == 1:
        return TorchWorker(job, modes[0], conditions)

    sources = [path.read_bytes() for path in (job, *sorted(BENCH.glob("torch_*.py")))]
    key = repr((conditions, sorted(modes), sys.executable, version("torch"), sources))
    choice = CHOICES / hashlib.sha256(key.encode()).hexdigest()
    if choice.exists() and choice.read_text() in modes:
        return TorchWorker(job, choice.read_text(), conditions)

    # Each mode challenges the fastest so far, so that only two of them are in memory.
    fastest = _prepared(job, modes[0], conditions)
    for mode in modes[1:]:
        with ExitStack() as started:
            pair = [started.enter_context(fastest)]
            pair.append(started.enter_context(_prepared(job, mode, conditions)))
            # They take turns too, so that the machine's drift does not pick the winner.
            ratio = statistics.median(
                pair[1].time(TRIAL_SECONDS) / pair[0].time(TRIAL_SECONDS)
                for _ in range(TRIAL_ROUNDS)
            )
            note(f"{job.stem}: ({mode}) takes {ratio:.2f} times as long as ({fastest.mode})")
            started.pop_all()
        fastest = pair.pop(ratio < 1)
        pair[0].close()
    CHOICES.mkdir(parents=True, exist_ok=True)
    choice.write_text(fastest.mode)
    return fastest


def _prepared(job: Path, mode: str, conditions: Conditions) -> TorchWorker:
    note(f"{job.stem}: preparing PyTorch ({mode})")
    try:
        return TorchWorker(job, mode, conditions)
    except RunError as error:
        # Leaving a mode out in silence would flatter us.
        raise RunError(f"{error}; --modes can leave this mode out") from None


def frugal_peak_bytes(job: Path, mode: str, conditions: Conditions) -> int:
    """Peak resident memory without what costs memory to gain speed: mallopt and the compiler."""
    with TorchWorker(job, mode.replace("compile", "channels-last"), conditions, False) as worker:
        worker.time(0)
        return worker.peak_bytes
