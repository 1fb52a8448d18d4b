"""What the scripts share: finding jobs, running programs, and printing."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from prototxt import BUILT_PROGRAM, PROGRAM_VARIABLE, JobError

BENCH = Path(__file__).resolve().parent
BUILD = BENCH.parent / "build"
# The Python for which the extension module is built, and the folder that holds the package.
OUR_PYTHON, OUR_PACKAGE = BUILD / "venv/bin/python", BUILD / "release/python"
JOBS = ["mlp", "cnn", "resnet20", "resnet18", "vgg", "mobilenet"]
# Timed too, unless other jobs are named. The last has odd sizes throughout.
TRANSFORMER_JOBS = ["gpt_tiny", "gpt_small", "gpt2", "gpt_odd"]
WRITER = "HuggingFaceTB/SmolLM2-135M-Instruct"

# One workload's measurements, as they are saved in JSON.
Result = dict[str, Any]


class RunError(Exception):
    """One of the programs failed."""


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


def program_path(text: str) -> Path:
    os.environ[PROGRAM_VARIABLE] = text
    return Path(text)


def argument_parser(
    command: str, description: str | None, jobs: Sequence[str] = JOBS
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        command, description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    if jobs:
        parser.add_argument(
            "jobs",
            nargs="*",
            type=job_path,
            default=[job_path(name) for name in jobs],
            metavar="JOB",
            help="a job file with input_shape, or the name of one in bench/jobs"
            f" (default: {' '.join(jobs)})",
        )
    parser.add_argument(
        "--program",
        type=program_path,
        default=BUILT_PROGRAM,
        help="the singa-like to run (default: the release build's)",
    )
    return parser


def run(name: str, command: Sequence[str | Path]) -> tuple[dict[str, Any], int]:
    """Runs a program that prints JSON. Gives that, and its peak resident bytes.

    Linux counts this interpreter's memory at the fork too, so a smaller peak reads as that.
    """
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        try:
            process = subprocess.Popen(command, stdout=output, stderr=errors)
        except OSError as error:
            raise RunError(f"cannot run {command[0]}: {error.strerror}; try ./dev build") from None
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        errors.seek(0)
        if process.returncode != 0:
            raise RunError(f"{name} ended with status {process.returncode}:\n{errors.read()}")
        return json.load(output), 1024 * usage.ru_maxrss


def run_ours(
    command: Sequence[str | Path], settings: Mapping[str, object]
) -> tuple[dict[str, Any], int]:
    """Runs a command of singa-like, with these changes to its job."""
    arguments = [*command, "--json"]
    for field, value in settings.items():
        arguments += ["--set", f"{field}={value}"]
    return run("singa-like", arguments)


def script(name: str, *arguments: str | Path, **options: object) -> list[str | Path]:
    """The command that runs another of these scripts in this Python."""
    flags = [f"--{option}={value}" for option, value in options.items()]
    return [sys.executable, BENCH / f"{name}.py", *arguments, *flags]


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
