"""What compare.py and parity.py share: finding jobs, running singa-like, and printing."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from prototxt import JobError

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
JOBS = ["mlp", "cnn", "resnet20", "resnet18"]


class RunError(Exception):
    """One of the two programs failed."""


def job_path(name: str) -> Path:
    for path in (BENCH / "jobs" / f"{name}.prototxt", Path(name)):
        if path.is_file():
            return path
    known = sorted(path.stem for path in (BENCH / "jobs").glob("*.prototxt"))
    raise argparse.ArgumentTypeError(f'"{name}" is neither a file nor one of {", ".join(known)}')


def count(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, got {text}")
    return int(text)


def argument_parser(
    command: str, description: str | None, jobs: Sequence[str] = JOBS
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "jobs",
        nargs="*",
        type=job_path,
        default=[job_path(name) for name in jobs],
        metavar="JOB",
        help=f"a job file with input_shape, or one of {', '.join(jobs)} (default: all these)",
    )
    parser.add_argument(
        "--program",
        type=Path,
        default=BUILD / "release/bin/singa-like",
        help="the singa-like to run (default: the release build's)",
    )
    return parser


def run_ours(
    command: Sequence[str | Path], settings: Mapping[str, object]
) -> tuple[dict[str, Any], int]:
    """Runs a command of singa-like. Gives what it printed, and its peak resident bytes.

    Linux counts this interpreter's memory at the fork too, so a smaller peak reads as that.
    """
    arguments = [*command, "--json"]
    for field, value in settings.items():
        arguments += ["--set", f"{field}={value}"]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        try:
            process = subprocess.Popen(arguments, stdout=output, stderr=errors)
        except OSError as error:
            raise RunError(f"cannot run {command[0]}: {error.strerror}; try ./dev build") from None
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise RunError(f"singa-like ended with status {process.returncode}:\n{errors.read()}")
        return json.load(output), 1024 * usage.ru_maxrss


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def markdown_table(rows: Sequence[Mapping[str, str]]) -> str:
    """A table whose headings are the rows' keys."""
    lines = [list(rows[0]), *([cell.replace("|", r"\|") for cell in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def exit_with(main: Callable[[], int]) -> NoReturn:
    try:
        sys.exit(main())
    except (JobError, RunError) as error:
        note(f"error: {error}".rstrip())
        sys.exit(2 if isinstance(error, JobError) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
