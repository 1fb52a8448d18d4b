"""Times training steps of singa-like against PyTorch at its best.

A step is forward, loss, backward and update. PyTorch runs in the fastest of its modes and of its
two builds, with its fused optimizer and with glibc keeping freed memory. Each program has its own
process and the same threads, and they take turns, because a machine's speed drifts. The speed-up is
the median of the rounds' ratios. Run nothing else meanwhile.

./dev help lists the other benchmarks.
"""

import argparse
import re
from contextlib import ExitStack
from pathlib import Path

import measure
import peer
import results
from common import JOBS, TRANSFORMER_JOBS, Result, exit_with, note
from measure import Conditions, Rounds
from peak import Peak, step_flops


def compare(job: Path, conditions: Conditions, peak: Peak, args: argparse.Namespace) -> Result:
    ours = Rounds()
    peaks: list[float] = []
    with ExitStack() as stack:
        workers = {"peer": stack.enter_context(peer.start_fastest(job, args.modes, conditions))}
        if conditions.device != "cpu":
            workers["eager"] = stack.enter_context(peer.TorchWorker(job, "eager", conditions))
        peers = {name: Rounds() for name in workers}
        for number in range(1, args.rounds + 1):
            peaks += peak.sample()
            printed = measure.time_ours(ours, job, conditions, args)
            for name, worker in workers.items():
                peers[name].add(worker.time(args.seconds), worker.peak_bytes)
            times = f"singa-like {ours.ms[-1]:.2f} ms, PyTorch {peers['peer'].ms[-1]:.2f} ms"
            note(f"{job.stem}: round {number}/{args.rounds}: {times} ({workers['peer'].mode})")

    best, worker = peers["peer"], workers["peer"]
    frugal = peer.frugal_peak_bytes(job, worker.mode, conditions)
    best.peak_resident_bytes = min(best.peak_resident_bytes, frugal)
    batch = printed["batch_size"]
    result = {"job": job.stem, "batch": batch, "gpu": worker.facts["gpu"], "ours": ours.summary()}
    for name, rounds in peers.items():
        result[name] = {"mode": workers[name].mode, **rounds.against(ours)}
    if peaks:
        result["peak"] = ours.share_of(peaks, batch * step_flops(args.program, job, training=True))
    return result


def parse_arguments() -> argparse.Namespace:
    parser = measure.argument_parser("./dev bench", __doc__, [*JOBS, *TRANSFORMER_JOBS])
    add = parser.add_argument
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--precision", default="float32", choices=["float32", "float64", "tf32", "bfloat16"])
    peer.add_modes(parser, peer.GPU_MODES, "all that the device has")
    args = parser.parse_args()

    if not re.fullmatch(r"cpu|cuda(:\d+)?", args.device):
        parser.error(f'--device must be cpu, cuda or cuda:N, got "{args.device}"')
    if args.device == "cpu" and args.precision == "tf32":
        parser.error("--precision tf32 needs --device cuda")
    known = peer.CPU_MODES if args.device == "cpu" else peer.GPU_MODES
    args.modes = args.modes or known
    for mode in args.modes:
        if mode not in known:
            parser.error(f'the modes on {args.device} are {", ".join(known)}; got "{mode}"')
    return args


def main() -> int:
    args = parse_arguments()
    name = f"PyTorch {peer.version('torch')}"
    conditions = measure.establish(args.threads, args.avx2, args.device, args.precision)
    peak = Peak(conditions)
    measured = (compare(job, conditions, peak, args) for job in args.jobs)
    results.publish("training", measured, conditions, args, peer=name, modes=args.modes)
    return 0


if __name__ == "__main__":
    exit_with(main)
