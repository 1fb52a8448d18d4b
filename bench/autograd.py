"""Checks automatic differentiation against PyTorch's, and times it.

derivatives   Seeded random expressions must agree in value and in two derivatives, to 1e-10.
operations    The time of a small recorded operation, from C++ and from Python.
modules       A training step of a benchmark job, and of the same net written as a Module.
"""

import argparse
import os
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np

from common import (
    BENCH,
    BUILD,
    OUR_PACKAGE,
    OUR_PYTHON,
    argument_parser,
    count,
    exit_with,
    job_path,
    markdown_table,
    note,
    run,
    run_ours,
)

TOLERANCE = 1e-10
PARTS = ["derivatives", "operations", "modules"]


def check_derivatives(args: argparse.Namespace) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        saved = []
        for library, python in ("singa_like", OUR_PYTHON), ("torch", Path(sys.executable)):
            path = Path(folder) / f"{library}.npz"
            run(library, [python, BENCH / "expressions.py", library, str(args.expressions), path])
            saved.append(dict(np.load(path)))
    worst = dict.fromkeys(["value", "first", "second"], 0.0)
    for name, theirs in saved[1].items():
        ours = saved[0].get(name, np.empty(0))
        error = (
            np.abs(ours - theirs).max() / max(1, np.abs(theirs).max())
            if ours.shape == theirs.shape
            else np.inf
        )
        if not error <= TOLERANCE:
            note(f"{name}: the error is {error:.2g}")
        worst[name.split()[0]] = max(worst[name.split()[0]], np.nan_to_num(error, nan=np.inf))
    print(
        markdown_table(
            [
                {"Expressions": str(args.expressions)}
                | {f"Largest error, {part}": f"{error:.1e}" for part, error in worst.items()}
            ]
        ),
        end="\n\n",
    )
    return max(worst.values()) <= TOLERANCE


def time_operations() -> None:
    worker = BENCH / "autograd_worker.py"
    commands: dict[str, list[str | Path]] = {
        "C++, µs": [BUILD / "release/bin/bench-small-ops"],
        "Python, µs": [OUR_PYTHON, worker, "singa_like"],
        "PyTorch, µs": [sys.executable, worker, "torch"],
    }
    rounds = [{title: run(title, each)[0] for title, each in commands.items()} for _ in range(3)]
    columns = {
        title: {name: min(each[title][name] for each in rounds) for name in rounds[0][title]}
        for title in commands
    }
    rows = [
        {"Operation": name} | {title: f"{times[name]:.2f}" for title, times in columns.items()}
        for name in columns["C++, µs"]
    ]
    print(markdown_table(rows), end="\n\n")


def time_modules(program: Path) -> None:
    rows = []
    for job in "mlp", "resnet20":
        rounds = [
            {
                "job": run_ours([program, "bench", job_path(job)], {"device": "cpu"})[0][
                    "ms_per_step"
                ]
            }
            | run("singa_like", [OUR_PYTHON, BENCH / "autograd_worker.py", job])[0]
            for _ in range(3)
        ]
        ms = {name: statistics.median(each[name] for each in rounds) for name in rounds[0]}
        cells = {name: f"{ms[name]:.2f} ({ms[name] / ms['job']:.2f}×)" for name in ms}
        rows.append(
            {
                "Net": job,
                "Job, ms": f"{ms['job']:.2f}",
                "Module in a loop": cells["loop"],
                "Module in a Net": cells["net"],
            }
        )
    print(markdown_table(rows))


def main() -> int:
    parser = argument_parser("./dev bench autograd", __doc__, jobs=())
    parser.add_argument("--only", choices=PARTS, help="run one part")
    parser.add_argument("--expressions", type=count, default=3000, help="how many (default: 3000)")
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(OUR_PACKAGE)
    parts = [args.only] if args.only else PARTS
    agrees = "derivatives" not in parts or check_derivatives(args)
    if "operations" in parts:
        time_operations()
    if "modules" in parts:
        time_modules(args.program)
    return 0 if agrees else 1


if __name__ == "__main__":
    exit_with(main)
