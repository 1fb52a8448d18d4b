"""The method of every timing: equal conditions, alternating rounds, and the median of ratios."""

import argparse
import math
import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import common

CPU_INFO = Path("/proc/cpuinfo")
# Our kernels obey the first of these too.
AVX2_ENVIRONMENT = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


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


def establish(
    threads: int, avx2: bool, device: str = "cpu", precision: str = "float32"
) -> Conditions:
    """These conditions, for every program that is started from now on."""
    if avx2:
        os.environ.update(AVX2_ENVIRONMENT)
    return Conditions(_processor(), threads, avx2, device, precision)


def processor_has(flag: str) -> bool:
    return flag in CPU_INFO.read_text().split()


def _processor() -> str:
    """Its name and its widest vector instructions."""
    info = CPU_INFO.read_text()
    name = [*re.findall(r"model name\s*: (.+)", info), platform.machine()][0]
    for flag, label in (("avx512f", "AVX-512"), ("avx2", "AVX2"), ("asimd", "NEON")):
        if processor_has(flag):
            return f"{name} with {label}"
    return str(name)


def _allowed_cores() -> int:
    """The cores that affinity and the control group's quota allow."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def seconds(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"must be above 0, got {text}")
    return float(text)


def add_seconds(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seconds", type=seconds, default=2, help="a turn's length (default: 2)")


def add_precisions(parser: argparse.ArgumentParser, known: Sequence[str]) -> None:
    parser.add_argument(
        "--precision", choices=known, action="append", help="repeat it for several (default: all)"
    )


def argument_parser(
    command: str,
    description: str | None,
    jobs: Sequence[str],
    avx2: bool = True,
    threads: bool = True,
) -> argparse.ArgumentParser:
    """With `jobs`, a turn is some seconds of a job's steps. Without, it is a whole process."""
    parser = common.argument_parser(command, description, jobs)
    add, count = parser.add_argument, common.count
    add("--rounds", type=count, default=5, help="turns for each side (default: %(default)s)")
    if jobs:
        add_seconds(parser)
    if threads:
        add("--threads", type=count, default=_allowed_cores(), help="default: the cores allowed")
    if avx2:
        add("--avx2", action="store_true", help="hold both sides to AVX2")
    add("--json", action="store_true", help="print every measurement as JSON, not the table")
    return parser


def spread(values: Iterable[float]) -> dict[str, float]:
    ordered = sorted(values)
    return {"median": statistics.median(ordered), "min": ordered[0], "max": ordered[-1]}


@dataclass
class Rounds:
    """One side's measurements."""

    ms: list[float] = field(default_factory=list)
    peak_resident_bytes: int = 0

    def add(self, ms: float, peak_resident_bytes: int) -> None:
        self.ms.append(ms)
        self.peak_resident_bytes = max(self.peak_resident_bytes, peak_resident_bytes)

    def summary(self) -> dict[str, Any]:
        return {"median_ms": statistics.median(self.ms), **asdict(self)}

    def against(self, other: "Rounds") -> dict[str, Any]:
        """The summary, and how many times as long as the other's its rounds took."""
        ratios = (mine / theirs for mine, theirs in zip(self.ms, other.ms, strict=True))
        return {**self.summary(), "ratio": spread(ratios)}

    def share_of(self, peaks: Sequence[float], flops: float) -> dict[str, Any]:
        """The rate of steps of so many FLOPs, over the best FLOP/s seen between the rounds."""
        shares = (1000 * flops / ms / max(peaks) for ms in self.ms)
        return {"flops": flops, "flops_per_second": max(peaks), "share": spread(shares)}
