"""Times training steps of singa-like against PyTorch at its best.

A step is forward, loss, backward and update. PyTorch runs in the fastest of its modes, with its
fused optimizer and with glibc keeping freed memory. Each program has its own process and the same
threads, and they take turns, because a machine's speed drifts. The speed-up is the median of the
rounds' ratios. Run nothing else meanwhile.
"""

import argparse
import json
import math
import os
import platform
import re
import statistics
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import peer
from common import argument_parser, count, exit_with, markdown_table, note, run_ours

# Our kernels obey the first of these too.
AVX2_ENVIRONMENT = {
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
}


@dataclass
class Rounds:
    """One program's measurements."""

    ms: list[float] = field(default_factory=list)
    peak_resident_bytes: int = 0

    def summary(self) -> dict[str, Any]:
        return {"ms_per_step": statistics.median(self.ms), **asdict(self)}

    def speedup_over(self, other: "Rounds") -> dict[str, float]:
        ratios = [theirs / ours for ours, theirs in zip(self.ms, other.ms, strict=True)]
        return {"median": statistics.median(ratios), "min": min(ratios), "max": max(ratios)}


def processor() -> str:
    """Its name and its widest vector instructions."""
    info = Path("/proc/cpuinfo").read_text()
    name = [*re.findall(r"model name\s*: (.+)", info), platform.machine()][0]
    for flag, label in (("avx512f", "AVX-512"), ("avx2", "AVX2"), ("asimd", "NEON")):
        if flag in info.split():
            return f"{name} with {label}"
    return str(name)


def allowed_cores() -> int:
    """The cores that affinity and the control group's quota allow."""
    cores = len(os.sched_getaffinity(0))
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):
        return cores


def compare(job: Path, conditions: peer.Conditions, args: argparse.Namespace) -> dict[str, Any]:
    command = [args.program, "bench", job, "--seconds", str(args.seconds)]
    ours = Rounds()
    with ExitStack() as stack:
        workers = {"pytorch": stack.enter_context(peer.start_fastest(job, args.modes, conditions))}
        if conditions.device != "cpu":
            workers["pytorch_eager"] = stack.enter_context(peer.Worker(job, "eager", conditions))
        peers = {name: Rounds() for name in workers}
        for number in range(1, args.rounds + 1):
            printed, peak = run_ours(command, conditions.settings())
            ms = printed["ms_per_step"]
            ours.ms.append(ms)
            ours.peak_resident_bytes = max(ours.peak_resident_bytes, peak)
            for name, worker in workers.items():
                peers[name].ms.append(worker.time(args.seconds))
                peers[name].peak_resident_bytes = worker.peak_bytes
            theirs = f"PyTorch ({workers['pytorch'].mode}) {peers['pytorch'].ms[-1]:.2f} ms"
            note(f"{job.stem}: round {number}/{args.rounds}: singa-like {ms:.2f} ms, {theirs}")

    best, worker = peers["pytorch"], workers["pytorch"]
    frugal = peer.frugal_peak_bytes(job, worker.mode, conditions)
    best.peak_resident_bytes = min(best.peak_resident_bytes, frugal)
    result: dict[str, Any] = {"job": job.stem, "gpu": worker.gpu, "singa_like": ours.summary()}
    for name, rounds in peers.items():
        speedup = ours.speedup_over(rounds)
        result[name] = {"mode": workers[name].mode, "speedup": speedup, **rounds.summary()}
    return result


def table_row(result: dict[str, Any]) -> dict[str, str]:
    def ms(name: str) -> str:
        value = result[name]["ms_per_step"]
        return f"{value:.3g}" if value < 100 else f"{value:.0f}"

    def speedup(name: str) -> str:
        return "{median:.2f}× ({min:.2f}–{max:.2f})".format(**result[name]["speedup"])

    def mib(name: str) -> str:
        return f"{result[name]['peak_resident_bytes'] / 2**20:.0f}"

    row = {
        "Job": result["job"],
        "singa-like, ms": ms("singa_like"),
        "PyTorch, ms": ms("pytorch"),
        "Its best mode": result["pytorch"]["mode"],
        "Speed-up (range)": speedup("pytorch"),
    }
    if "pytorch_eager" in result:
        row |= {"Eager, ms": ms("pytorch_eager"), "Over eager": speedup("pytorch_eager")}
    return row | {"singa-like, MiB": mib("singa_like"), "PyTorch, MiB": mib("pytorch")}


def parse_arguments() -> argparse.Namespace:
    parser = argument_parser("./dev bench", __doc__)
    add = parser.add_argument
    add("--rounds", type=count, default=5, help="turns for each program (default: 5)")
    add("--seconds", type=float, default=2, help="the length of a turn (default: 2)")
    add("--threads", type=count, default=allowed_cores(), help="default: the cores allowed")
    add("--avx2", action="store_true", help="hold both programs to AVX2")
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--precision", default="float32", choices=["float32", "float64", "tf32", "bfloat16"])
    add(
        "--modes",
        type=lambda text: text.split(","),
        help=f"PyTorch's modes to try, with commas between: {', '.join(peer.GPU_MODES)}"
        " (default: all that the device has). The fastest is remembered in build/bench-modes",
    )
    add("--json", action="store_true", help="print every measurement as JSON, not the table")
    args = parser.parse_args()

    if not 0 < args.seconds < math.inf:
        parser.error(f"--seconds must be above 0, got {args.seconds}")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", args.device):
        parser.error(f'--device must be cpu, cuda or cuda:N, got "{args.device}"')
    if args.device == "cpu" and args.precision == "tf32":
        parser.error("--precision tf32 needs --device cuda")
    known = peer.CPU_MODES if args.device == "cpu" else peer.GPU_MODES
    args.modes = list(dict.fromkeys(args.modes or known))
    for mode in args.modes:
        if mode not in known:
            parser.error(f'the modes on {args.device} are {", ".join(known)}; got "{mode}"')
    return args


def main() -> int:
    args = parse_arguments()
    version = peer.version()
    conditions = peer.Conditions(processor(), args.threads, args.avx2, args.device, args.precision)
    if args.avx2:
        os.environ.update(AVX2_ENVIRONMENT)
    results = [compare(job, conditions, args) for job in args.jobs]

    if args.json:
        method = {"pytorch": version, "rounds": args.rounds, "seconds": args.seconds}
        print(json.dumps({**asdict(conditions), **method, "jobs": results}, indent=2))
        return 0
    machine = conditions.processor + (", held to AVX2" if args.avx2 else "")
    if gpu := results[0]["gpu"]:
        machine = f"{gpu} beside {machine}"
    print(f"{machine}; {args.threads} threads; {args.precision}; PyTorch {version}.")
    print(f"Medians of {args.rounds} rounds of {args.seconds:g} s; MiB is peak resident memory.\n")
    print(markdown_table([table_row(result) for result in results]))
    return 0


if __name__ == "__main__":
    exit_with(main)
