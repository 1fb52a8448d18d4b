"""Checks that #include lines point one way, as docs/architecture.md says."""

import argparse
import graphlib
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

# A part may include itself, and the parts of a lower level. `proto` is the generated headers.
LEVELS = {
    "core": 0,
    "proto": 1,
    "model": 2,
    "io": 3,
    "check": 4,
    "data": 4,
    "hub": 5,
    "serve": 6,
    "job": 7,
    "convert": 8,
    "train": 9,
    "c_api": 10,
    "cli": 10,
    "python": 10,
}
# The public headers whose folder does not name their part. singa.h gathers all the parts.
PUBLIC_PARTS = {
    "include/singa-like/io/model.h": "serve",
    "include/singa-like/io/pretrained.h": "hub",
    "include/singa-like/train/job.h": "job",
    "include/singa-like/train/interchange.h": "convert",
    "include/singa-like/c_api.h": "c_api",
    "include/singa-like/singa.h": "train",
    "include/singa-like/as_singa.h": "train",
}
# Each library's headers, and the only folders that may include them.
CONFINED = {
    "NVIDIA's headers": (
        re.compile(r"(cuda|cublas|cudnn|curand|nccl|nvml|nvtx|nvrtc)\w*\.h|(cub|cuda|thrust)/.*"),
        ("src/core/device/cuda/", "test/cuda/"),
    ),
    "libcurl's headers": (re.compile(r"curl/.*"), ("src/hub/",)),
    "MPI's headers": (re.compile(r"mpi(-ext)?\.h"), ("src/core/group/mpi/",)),
}
# Where the compiler looks for a header, after the including file's own folder.
SEARCHED = ("include", "src", "python", "test")
# These are written as a user would, against the public headers.
USERS = ("examples/", "test/compat/")
SUFFIXES = {".h", ".cc", ".cu", ".cuh", ".i"}
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


@dataclass(frozen=True)
class Include:
    """Paths start at the root. `target` is None for a header that is not in the tree."""

    file: str
    line: int
    name: str
    target: str | None


def find_header(name: str, beside: Path, root: Path) -> str | None:
    for folder in (beside.parent, *(root / each for each in SEARCHED)):
        path = (folder / name).resolve()
        if path.is_file() and path.is_relative_to(root):
            return str(path.relative_to(root))
    return None


def read_includes(root: Path) -> Iterator[Include]:
    for folder in (*SEARCHED, "bench", "examples"):
        for path in sorted((root / folder).rglob("*")):
            if path.suffix not in SUFFIXES or not path.is_file():
                continue
            lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
            for number, line in enumerate(lines, 1):
                if match := INCLUDE.match(line):
                    target = find_header(match[1], path, root)
                    yield Include(str(path.relative_to(root)), number, match[1], target)


def part_of(path: str) -> str | None:
    """The part of the product that a file is in."""
    if path in PUBLIC_PARTS:
        return PUBLIC_PARTS[path]
    match PurePosixPath(path).parts:
        case ("include", _, part, *_) | ("src", part, *_) | ("python" as part, *_):
            return part
    return None


def faults_of(include: Include) -> Iterator[str]:
    file, target = include.file, include.target
    own, other = part_of(file), part_of(target or "")
    if target is None and include.name.endswith(".pb.h"):
        other = "proto"
    if own and own not in LEVELS:
        yield f"{own} has no level in {Path(__file__).name}"
    elif own == "core" and (other == "proto" or include.name.startswith("google/protobuf/")):
        yield "core knows no protobuf"
    elif own and other and own != other and LEVELS.get(other, -1) >= LEVELS[own]:
        yield f"{own} cannot include {other}"
    elif own and target and not other:
        yield f"{own} cannot include a file of {PurePosixPath(target).parts[0]}/"
    private = target is not None and other is not None and not target.startswith("include/")
    if private and file.startswith(("include/", *USERS)):
        yield "only public headers may be included here"
    for library, (pattern, folders) in CONFINED.items():
        if target is None and pattern.fullmatch(include.name) and not file.startswith(folders):
            yield f"{library} belong in {' and '.join(folders)}"


def leaks(includes: list[Include]) -> Iterator[tuple[Include, str]]:
    """Includes, from outside a library's folders, of our headers that bring that library in."""
    for library, (pattern, folders) in CONFINED.items():
        carriers = {
            each.file for each in includes if not each.target and pattern.fullmatch(each.name)
        }
        while more := {each.file for each in includes if each.target in carriers} - carriers:
            carriers |= more
        for each in includes:
            inward = each.target in carriers and (each.target or "").startswith(folders)
            if inward and not each.file.startswith(folders):
                yield each, f"it brings in {library}, which belong in {' and '.join(folders)}"


def find_cycle(graph: Mapping[str, set[str]]) -> list[str]:
    """Files that each include the next, and end where they began. Empty if there are none."""
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return list(reversed(error.args[1]))
    return []


def check(root: Path) -> list[str]:
    """A line for each fault."""
    includes = list(read_includes(root.resolve()))
    faults = [(each, fault) for each in includes for fault in faults_of(each)]
    faults += leaks(includes)
    lines = [f"{each.file}:{each.line}: {each.name}: {fault}" for each, fault in faults]
    graph: dict[str, set[str]] = {}
    for each in includes:
        if each.target:
            graph.setdefault(each.file, set()).add(each.target)
    while cycle := find_cycle(graph):
        lines.append(f"{cycle[0]}: a cycle: {' -> '.join(cycle)}")
        graph[cycle[0]].remove(cycle[1])
    return lines


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "root", nargs="?", type=Path, default=Path(__file__).parents[1], help="default: this tree"
    )
    root = parser.parse_args().root
    if not (root / "src").is_dir():
        parser.error(f"{root} has no folder src")
    faults = check(root)
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
