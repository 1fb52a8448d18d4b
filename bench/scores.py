"""Checks a program's scores against those of PyTorch that onnx_export.py saved."""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path

import numpy
from numpy.typing import NDArray

Array = NDArray[numpy.float32]

# Random weights amplify rounding: int8 puts mobilenet_v2's scores off by a quarter in every peer.
# Unrelated scores are off by 1 or more.
TOLERANCES = {"float32": 1e-4, "int8": 0.5}


def error(name: str, y: Array, folder: Path, precision: str) -> float:
    """The relative error of the first samples' scores. Ends the process if it is too large."""
    expected = numpy.load(folder / "y.npy")[: len(y)]
    share = float(numpy.linalg.norm(y - expected) / numpy.linalg.norm(expected))
    if not share < TOLERANCES[precision]:
        sys.exit(f"{name}'s {precision} scores differ from PyTorch's by a share of {share:.1e}")
    return share


def predicted(folder: Path, x: Array, y: Array, step: Callable[[], object]) -> Array:
    """The scores of the samples that fill whole batches, from a step that reads x and writes y."""
    samples, batches = numpy.load(folder / "x.npy"), []
    for end in range(len(x), len(samples) + 1, len(x)):
        x[:] = samples[end - len(x) : end]
        step()
        batches.append(y.copy())
    return numpy.concatenate(batches)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scores", type=Path, help="singa-like's, in the folder of the export")
    parser.add_argument("--precision", required=True)
    args = parser.parse_args()
    share = error("singa-like", numpy.load(args.scores), args.scores.parent, args.precision)
    print(json.dumps({"error": share}))


if __name__ == "__main__":
    main()
