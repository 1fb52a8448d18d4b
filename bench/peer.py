"""PyTorch in processes of its own, and the search for its fastest mode."""

import hashlib
import importlib.metadata
import json
import statistics
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import prototxt
from common import BENCH, BUILD, RunError, note

# A compiled net is channels-last too. "graph" replays the whole step as one CUDA graph.
CPU_MODES = ["eager", "channels-last", "compile"]
GPU_MODES = [*CPU_MODES, "graph", "channels-last+graph", "compile+graph"]
CHOICES = BUILD / "bench-modes"
TRIAL_ROUNDS = 5
TRIAL_SECONDS = 0.5


@dataclass(frozen=True)
class Conditions:
    """What both programs run under."""

    processor: str
    threads: int
    avx2: bool
    device: str
    precision: str

    def settings(self) -> dict[str, object]:
        """Those that both take as arguments. The limit to AVX2 is in the environment."""
        return {"threads": self.threads, "device": self.device, "precision": self.precision}


def version() -> str:
    try:
        return importlib.metadata.version("torch")
    except importlib.metadata.PackageNotFoundError:
        raise RunError(f"{sys.executable} has no PyTorch; ./dev bench installs it") from None


class Worker:
    """A warm PyTorch process, which is idle between calls of `time`."""

    def __init__(
        self, job: Path, mode: str, conditions: Conditions, keep_freed_memory: bool = True
    ) -> None:
        self.job = job
        self.mode = mode
        self.peak_bytes = 0
        command = [sys.executable, str(BENCH / "torch_worker.py"), str(job), f"--mode={mode}"]
        command += [f"--{name}={value}" for name, value in conditions.settings().items()]
        if keep_freed_memory:
            command.append("--keep-freed-memory")
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self.gpu: str = self._answer()["gpu"]

    def __enter__(self) -> "Worker":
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
            raise prototxt.JobError(f"{self.job} cannot be run in PyTorch")
        raise RunError(f"PyTorch ({self.mode}) ended with status {self._process.returncode}")

    def time(self, seconds: float) -> float:
        """Milliseconds a step."""
        assert self._process.stdin
        with suppress(BrokenPipeError):  # The missing answer reports it.
            self._process.stdin.write(f"{seconds}\n".encode())
        answer = self._answer()
        self.peak_bytes = answer["peak_bytes"]
        return float(answer["ms_per_step"])


def start_fastest(job: Path, modes: Sequence[str], conditions: Conditions) -> Worker:
    """A worker in the fastest of these modes. The choice is remembered in the build folder."""
    if len(prototxt.read(job).values("input_shape", int)) != 3:
        # Without images there is no layout to choose.
        plain = [mode.removeprefix("channels-last").lstrip("+") or "eager" for mode in modes]
        modes = list(dict.fromkeys(plain))
    if len(modes) == 1:
        return Worker(job, modes[0], conditions)

    sources = [path.read_bytes() for path in (job, *sorted(BENCH.glob("torch_*.py")))]
    key = repr((conditions, sorted(modes), sys.executable, version(), sources))
    choice = CHOICES / hashlib.sha256(key.encode()).hexdigest()
    if choice.exists() and choice.read_text() in modes:
        return Worker(job, choice.read_text(), conditions)

    with ExitStack() as started:
        workers = []
        for mode in modes:
            note(f"{job.stem}: preparing PyTorch ({mode})")
            try:
                workers.append(started.enter_context(Worker(job, mode, conditions)))
            except RunError as error:
                # Leaving a mode out in silence would flatter us.
                raise RunError(f"{error}; --modes can leave this mode out") from None
        # The modes take turns too, so that the machine's drift does not pick the winner.
        rounds = [[worker.time(TRIAL_SECONDS) for worker in workers] for _ in range(TRIAL_ROUNDS)]
        slowness = [
            statistics.median(times[i] / min(times) for times in rounds) for i in range(len(modes))
        ]
        times = ", ".join(
            f"{mode} {ratio:.2f}" for mode, ratio in zip(modes, slowness, strict=True)
        )
        note(f"{job.stem}: PyTorch's relative times: {times}")
        fastest = workers.pop(slowness.index(min(slowness)))
        CHOICES.mkdir(parents=True, exist_ok=True)
        choice.write_text(fastest.mode)
        started.pop_all()
    for worker in workers:
        worker.close()
    return fastest


def frugal_peak_bytes(job: Path, mode: str, conditions: Conditions) -> int:
    """Peak resident memory without what costs memory to gain speed: mallopt and the compiler."""
    with Worker(job, mode.replace("compile", "channels-last"), conditions, False) as worker:
        worker.time(0)
        return worker.peak_bytes
