"""Measures how much faster several single-threaded processes take a job's step than one does.

Cores that share caches and memory slow each other down even when they never wait for each other. So
each round also times as many independent copies, which shows what the machine allows.
"""

import argparse
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import common
import measure
import results
from common import Result, exit_with, note
from measure import Conditions, Rounds


def time_together(job: Path, conditions: Conditions, args: argparse.Namespace) -> tuple[float, int]:
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    launcher = ["mpirun", *as_root, "--oversubscribe", "-n", str(args.processes)]
    command = [*launcher, args.program, "bench", job, "--seconds", str(args.seconds)]
    printed, peak_resident_bytes = common.run_ours(command, conditions.settings())
    return printed["ms_per_step"], peak_resident_bytes


def time_copies(job: Path, conditions: Conditions, args: argparse.Namespace) -> float:
    """The milliseconds in which they take one step between them."""

    def steps_per_ms(_: int) -> float:
        return 1 / float(measure.time_ours(Rounds(), job, conditions, args)["ms_per_step"])

    with ThreadPoolExecutor(args.processes) as pool:
        return 1 / sum(pool.map(steps_per_ms, range(args.processes)))


def compare(job: Path, conditions: Conditions, args: argparse.Namespace) -> Result:
    one, together, copies = Rounds(), Rounds(), Rounds()
    for number in range(1, args.rounds + 1):
        batch = measure.time_ours(one, job, conditions, args)["batch_size"]
        together.add(*time_together(job, conditions, args))
        copies.add(time_copies(job, conditions, args), 0)
        times = ", ".join(f"{rounds.ms[-1]:.2f}" for rounds in (one, together, copies))
        note(f"{job.stem}: round {number}/{args.rounds}: {times} ms")
    return {
        "job": job.stem,
        "batch": batch,
        "processes": args.processes,
        "together": together.summary(),
        "one": one.against(together),
        "copies": copies.against(together),
    }


def main() -> int:
    parser = measure.argument_parser("./dev bench processes", __doc__, ["cnn"], threads=False)
    parser.add_argument("--processes", type=common.count, default=2, help="default: %(default)s")
    args = parser.parse_args()
    conditions = measure.establish(1, args.avx2)
    measured = (compare(job, conditions, args) for job in args.jobs)
    results.publish("processes", measured, conditions, args)
    return 0


if __name__ == "__main__":
    exit_with(main)
