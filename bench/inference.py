"""Times prediction by singa-like against ONNX Runtime at its best.

ONNX Runtime gets the job's PyTorch net, exported for the very batch size, with all its graph
optimisations and with input and output bound in advance. Its scores are checked against PyTorch's.
It cannot be held to AVX2. Each program has its own process and the same threads, and they take
turns. The speed-up is the median of the rounds' ratios. Run nothing else meanwhile.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure
import peer
import results
from common import Result, count, exit_with, note, run, script
from measure import Conditions, Rounds
from peak import Peak, step_flops

BATCHES = [1, 16]


def compare(
    job: Path, conditions: Conditions, peak: Peak, args: argparse.Namespace
) -> Iterator[Result]:
    flops = step_flops(args.program, job, training=False)
    batches = sorted(set(args.batch or BATCHES))
    with tempfile.TemporaryDirectory() as folder:
        note(f"{job.stem}: exporting to ONNX")
        exported, _ = run("the export", script("onnx_export", job, folder, *map(str, batches)))
        for batch in batches:
            ours, theirs = Rounds(), Rounds()
            peaks: list[float] = []
            command = script("onnx_worker", exported[str(batch)], threads=conditions.threads)
            with peer.Worker("ONNX Runtime", command) as worker:
                for number in range(1, args.rounds + 1):
                    peaks += peak.sample()
                    measure.time_ours(ours, job, conditions, args, "--inference", batch_size=batch)
                    theirs.add(worker.time(args.seconds), worker.peak_bytes)
                    times = f"singa-like {ours.ms[-1]:.2f} ms, ONNX Runtime {theirs.ms[-1]:.2f} ms"
                    note(f"{job.stem}, batch {batch}: round {number}/{args.rounds}: {times}")
            yield {
                "job": job.stem,
                "batch": batch,
                "ours": ours.summary(),
                "peer": theirs.against(ours),
                "peak": ours.share_of(peaks, batch * flops),
            }


def main() -> int:
    parser = measure.argument_parser("./dev bench inference", __doc__, ["resnet18"], avx2=False)
    parser.add_argument(
        "--batch", type=count, action="append", help=f"repeat it for several (default: {BATCHES})"
    )
    args = parser.parse_args()
    name = f"ONNX Runtime {peer.version('onnxruntime')}"
    conditions = measure.establish(args.threads, avx2=False)
    peak = Peak(conditions)
    measured = (result for job in args.jobs for result in compare(job, conditions, peak, args))
    results.publish("inference", measured, conditions, args, peer=name)
    return 0


if __name__ == "__main__":
    exit_with(main)
