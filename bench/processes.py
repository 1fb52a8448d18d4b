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
import race
import results
from common import Result, exit_with
from measure import Conditions


class Copies(race.Side):
    """Independent processes. Their time is that in which they take one step between them."""

    def __init__(self, copies: list[race.Bench]) -> None:
        super().__init__("copies")
        self._copies = copies

    def time(self, seconds: float) -> float:
        with ThreadPoolExecutor(len(self._copies)) as pool:
            return 1 / sum(pool.map(lambda copy: 1 / copy.time(seconds), self._copies))


def compare(job: Path, conditions: Conditions, args: argparse.Namespace) -> Result:
    command, settings = [args.program, "bench", job], conditions.settings()
    as_root = ["--allow-run-as-root"] if os.geteuid() == 0 else []
    launcher = ["mpirun", *as_root, "--oversubscribe", "-n", str(args.processes)]
    one = race.Bench(command, settings, "one")
    together = race.Bench([*launcher, *command], settings, "together")
    copies = Copies([race.Bench(command, settings) for _ in range(args.processes)])
    race.run(job.stem, [one, together, copies], None, args.rounds, args.seconds)
    return {
        "job": job.stem,
        "batch": one.facts["batch_size"],
        "processes": args.processes,
        "together": together.rounds.summary(),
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
