"""Times training steps of singa-like against PyTorch at its best.

A step is forward, loss, backward and update. PyTorch runs in the fastest of its modes and of its
two builds, with its fused optimizer and with glibc keeping freed memory. Each program has its own
process and the same threads, and they take turns, because a machine's speed drifts. The speed-up is
the median of the rounds' ratios. Run nothing else meanwhile.

With --precision bfloat16 PyTorch runs under autocast. A processor with neither AVX-512 BF16 nor AMX
has to emulate that, so there our bfloat16 setting is timed against our float32, and must not lose.

./dev help lists the other benchmarks.
"""

import argparse
import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

import measure
import peer
import race
import results
from common import JOBS, TRANSFORMER_JOBS, Result, exit_with, note
from measure import Conditions
from peak import Peak, step_flops

BFLOAT16_FLAGS = ["avx512_bf16", "amx_bf16"]
OUR_FLOAT32 = "singa-like in float32"
# The share by which two runs of the same work differ on a quiet machine.
NOISE = 0.03


def against_pytorch(
    job: Path, conditions: Conditions, peak: Peak, args: argparse.Namespace
) -> Result:
    with ExitStack() as stack:
        best = stack.enter_context(peer.start_fastest(job, args.modes, conditions))
        peers = {"peer": best}
        if conditions.device != "cpu":
            peers["eager"] = stack.enter_context(peer.TorchWorker(job, "eager", conditions))
        result = compare(job, peers, conditions, peak, args)
    frugal = peer.frugal_peak_bytes(job, best.mode, conditions)
    result["peer"]["peak_resident_bytes"] = min(result["peer"]["peak_resident_bytes"], frugal)
    return result | {"gpu": best.facts["gpu"]}


def against_float32(
    job: Path, conditions: Conditions, peak: Peak, args: argparse.Namespace
) -> Result:
    settings = conditions.settings() | {"precision": "float32"}
    plain = race.Bench([args.program, "bench", job], settings, OUR_FLOAT32)
    result = compare(job, {"peer": plain}, conditions, peak, args)
    if result["peer"]["ratio"]["max"] < 1 - NOISE:
        note(f"warning: {job.stem} was slower with the bfloat16 setting in every round")
    return result


def compare(
    job: Path,
    peers: Mapping[str, race.Side],
    conditions: Conditions,
    peak: Peak,
    args: argparse.Namespace,
) -> Result:
    ours = race.Bench([args.program, "bench", job], conditions.settings())
    peaks = race.run(job.stem, [ours, *peers.values()], peak, args.rounds, args.seconds)
    batch = ours.facts["batch_size"]
    result = {"job": job.stem, "batch": batch, "ours": ours.rounds.summary()}
    result |= {role: side.against(ours) for role, side in peers.items()}
    if peaks:
        flops = batch * step_flops(args.program, job, training=True)
        result["peak"] = ours.rounds.share_of(peaks, flops)
    return result


def autocast_is_emulated(conditions: Conditions) -> bool:
    if (conditions.device, conditions.precision) != ("cpu", "bfloat16"):
        return False
    return conditions.avx2 or not any(map(measure.processor_has, BFLOAT16_FLAGS))


def parse_arguments() -> argparse.Namespace:
    parser = measure.argument_parser("./dev bench", __doc__, [*JOBS, *TRANSFORMER_JOBS])
    add = parser.add_argument
    add("--device", default="cpu", help="cpu (default), cuda or cuda:N")
    add("--precision", default="float32", choices=["float32", "float64", "tf32", "bfloat16"])
    add("--autocast", action="store_true", help="time autocast even where it is emulated")
    peer.add_modes(parser, peer.GPU_MODES, "all that the device has")
    args = parser.parse_args()

    if not re.fullmatch(r"cpu|cuda(:\d+)?", args.device):
        parser.error(f'--device must be cpu, cuda or cuda:N, got "{args.device}"')
    if args.device == "cpu" and args.precision == "tf32":
        parser.error("--precision tf32 needs --device cuda")
    if args.autocast and args.precision != "bfloat16":
        parser.error("--autocast needs --precision bfloat16")
    known = peer.CPU_MODES if args.device == "cpu" else peer.GPU_MODES
    args.modes = args.modes or known
    for mode in args.modes:
        if mode not in known:
            parser.error(f'the modes on {args.device} are {", ".join(known)}; got "{mode}"')
    return args


def main() -> int:
    args = parse_arguments()
    conditions = measure.establish(args.threads, args.avx2, args.device, args.precision)
    if autocast_is_emulated(conditions) and not args.autocast:
        note(
            "Without AVX-512 BF16 or AMX, PyTorch's autocast is extremely slow, so the peer is"
            f" {OUR_FLOAT32}. --autocast times PyTorch anyway."
        )
        against, method = against_float32, {"peer": OUR_FLOAT32}
    else:
        against = against_pytorch
        method = {"peer": f"PyTorch {peer.version('torch')}", "modes": args.modes}
    peak = Peak(conditions)
    measured = (against(job, conditions, peak, args) for job in args.jobs)
    results.publish("training", measured, conditions, args, **method)
    return 0


if __name__ == "__main__":
    exit_with(main)
