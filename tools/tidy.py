"""Runs clang-tidy on a build's units in parallel, but not on those it has seen clean before."""

import argparse
import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
CONFIG = ROOT / ".clang-tidy"
TIDY = [
    "clang-tidy-22",  # It skips system headers, where earlier ones spend most of their time.
    "--quiet",
    f"--config-file={CONFIG}",
    "--extra-arg=-Wno-unknown-warning-option",
    "--extra-arg=-w",  # The build reports the compiler's warnings.
    "--extra-arg=-DHWY_COMPILE_ONLY_STATIC",  # Each kernel once, not once an instruction set.
]
GCC_ONLY = re.compile(r"-fno-reorder-blocks-and-partition|-fno-align-jumps|--param=.*")
FINDING_START = re.compile(r"^(?=\S.*:\d+:\d+: (?:error|warning): )", re.MULTILINE)


@dataclass(frozen=True)
class Unit:
    """One run of the compiler: a source file, or a generated file that includes a folder's."""

    file: Path
    directory: Path
    command: list[str]
    sources: list[Path]

    @property
    def name(self) -> str:
        paths = [os.path.relpath(source, ROOT) for source in self.sources]
        return os.path.commonpath(paths)

    @property
    def size(self) -> int:
        return sum(source.stat().st_size for source in self.sources)


def read_units(build: Path) -> list[Unit]:
    """The units made of our own C++ files."""
    units = []
    for entry in json.loads((build / "compile_commands.json").read_text()):
        file = Path(entry["file"])
        sources = [file]
        if file.parent.name == "Unity":
            sources = [Path(path) for path in re.findall(r'#include "(.+)"', file.read_text())]
        sources = [path.resolve() for path in sources if path.suffix == ".cc"]
        sources = [path for path in sources if not path.is_relative_to(build)]
        if sources:
            units.append(
                Unit(file, Path(entry["directory"]), shlex.split(entry["command"]), sources)
            )
    return units


def digest(data: bytes) -> str:
    """A hash that is the same wherever the checkout is."""
    return hashlib.sha256(data.replace(bytes(ROOT), b"")).hexdigest()


@functools.cache
def file_digest(path: Path) -> str:
    return digest(path.read_bytes())


@functools.cache
def compiler_headers(compiler: str) -> str:
    """The folder of the compiler's own headers. Clang needs its omp.h."""
    return subprocess.check_output([compiler, "-print-file-name=include"], text=True).strip()


def fingerprint(unit: Unit, version: str) -> str | None:
    """A hash of all that decides the findings, or None if the unit cannot be preprocessed.

    It covers the files that the preprocessor reads, since its output lacks NOLINT comments.
    """
    output = unit.command.index("-o")
    command = unit.command[:output] + unit.command[output + 2 :]
    listing = subprocess.run(
        [*command, "-M"], cwd=unit.directory, capture_output=True, text=True, check=False
    )
    if listing.returncode != 0:
        return None
    _target, *inputs = shlex.split(listing.stdout.replace("\\\n", " "))
    contents = [file_digest(CONFIG), *(file_digest(unit.directory / path) for path in inputs)]
    return digest("\n".join([version, *TIDY, *command, *inputs, *contents]).encode())


def check(unit: Unit, cache: Path, version: str) -> tuple[str, list[str]]:
    """How it went, and the findings."""
    key = fingerprint(unit, version)
    if key and (cache / key).exists():
        return "unchanged", []
    start = time.monotonic()
    flags = [
        flag for flag in unit.command[1 : unit.command.index("-o")] if not GCC_ONLY.fullmatch(flag)
    ]
    result = subprocess.run(
        [*TIDY, unit.file, "--", *flags, "-idirafter", compiler_headers(unit.command[0])],
        cwd=unit.directory,
        capture_output=True,
        text=True,
        check=False,
    )
    took = f"{time.monotonic() - start:.0f} s"
    if result.returncode == 0:
        if key:
            (cache / key).touch()
        return f"clean, {took}", []
    findings = [text for text in FINDING_START.split(result.stdout) if text]
    return f"FAILED, {took}", findings or [f"status {result.returncode}\n{result.stderr}"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", help="regular expressions on the files' paths")
    parser.add_argument("--build", type=Path, required=True, help="has compile_commands.json")
    parser.add_argument(
        "--cache", type=Path, required=True, help="keeps a mark for each clean unit"
    )
    args = parser.parse_args()

    build = args.build.resolve()
    try:
        wanted = re.compile("|".join(args.patterns))
    except re.error as error:
        parser.error(f"a pattern is not a regular expression: {error}")
    units = [
        unit
        for unit in read_units(build)
        if any(wanted.search(os.path.relpath(source, ROOT)) for source in unit.sources)
    ]
    if not units:
        parser.error(f"no .cc file of the build matches {wanted.pattern!r}")
    units.sort(key=lambda unit: -unit.size)  # So that no long one starts last.
    args.cache.mkdir(parents=True, exist_ok=True)
    version = subprocess.check_output([TIDY[0], "--version"], text=True)

    # A header's finding comes from every unit that includes it, and is shown once.
    shown: set[str] = set()
    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        runs = {pool.submit(check, unit, args.cache, version): unit for unit in units}
        for count, run in enumerate(as_completed(runs), 1):
            outcome, findings = run.result()
            print(f"clang-tidy [{count}/{len(units)}] {runs[run].name}: {outcome}")
            print("".join(text for text in findings if text not in shown), end="", flush=True)
            shown.update(findings)
    finally:
        pool.shutdown(cancel_futures=True)
    return 1 if shown else 0


if __name__ == "__main__":
    sys.exit(main())
