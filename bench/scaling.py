"""Measures how singa-like's training step grows in time and memory with ten times the batch.

The two batch sizes take turns, and the time's ratio is the median of the rounds' ratios. Resident
memory includes the program itself, which flatters a small job, so the tensors' peak is given too.
"""

import argparse
from pathlib import Path

import measure
import prototxt
import race
import results
from common import Result, exit_with
from measure import Conditions

FACTOR = 10


def compare(job: Path, conditions: Conditions, args: argparse.Namespace) -> Result:
    command, settings = [args.program, "bench", job], conditions.settings()
    batch = prototxt.read(job).get("batch_size", 128)
    small, large = (
        race.Bench(command, settings | {"batch_size": size}, f"batch {size}")
        for size in (batch, FACTOR * batch)
    )
    race.run(job.stem, [small, large], None, args.rounds, args.seconds)
    return {
        "job": job.stem,
        "batch": batch,
        "large_batch": FACTOR * batch,
        "small": {"peak_tensor_bytes": small.facts["peak_bytes"], **small.rounds.summary()},
        "large": {"peak_tensor_bytes": large.facts["peak_bytes"], **large.against(small)},
    }


def main() -> int:
    parser = measure.argument_parser("./dev bench scaling", __doc__, ["mlp", "cnn", "resnet20"])
    args = parser.parse_args()
    conditions = measure.establish(args.threads, args.avx2)
    measured = (compare(job, conditions, args) for job in args.jobs)
    results.publish("scaling", measured, conditions, args)
    return 0


if __name__ == "__main__":
    exit_with(main)
