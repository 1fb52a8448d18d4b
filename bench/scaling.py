"""Measures how singa-like's training step grows in time and memory with ten times the batch.

The two batch sizes take turns, and the time's ratio is the median of the rounds' ratios. Resident
memory includes the program itself, which flatters a small job, so the tensors' peak is given too.
"""

import argparse
from pathlib import Path

import measure
import results
from common import Result, exit_with, note
from measure import Conditions, Rounds

FACTOR = 10


def compare(job: Path, conditions: Conditions, args: argparse.Namespace) -> Result:
    small, large = Rounds(), Rounds()
    for number in range(1, args.rounds + 1):
        before = measure.time_ours(small, job, conditions, args)
        batch = before["batch_size"]
        after = measure.time_ours(large, job, conditions, args, batch_size=FACTOR * batch)
        note(f"{job.stem}: round {number}/{args.rounds}: {small.ms[-1]:.2f}, {large.ms[-1]:.2f} ms")
    return {
        "job": job.stem,
        "batch": batch,
        "large_batch": FACTOR * batch,
        "small": {"peak_tensor_bytes": before["peak_bytes"], **small.summary()},
        "large": {"peak_tensor_bytes": after["peak_bytes"], **large.against(small)},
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
