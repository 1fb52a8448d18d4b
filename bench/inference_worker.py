"""What the workers of inference.py share."""

import argparse
import functools
from collections.abc import Callable
from pathlib import Path

import numpy

import scores
import worker
from scores import Array

Step = Callable[[], object]


def main(name: str, prepare: Callable[[argparse.Namespace, Array, Array], Step]) -> None:
    """`prepare` gives a step that reads the first array and writes the second, without copies."""
    parser = argparse.ArgumentParser(description=f"Times {name}, for inference.py.")
    parser.add_argument("model", type=Path, help="an ONNX file in the folder of onnx_export.py")
    parser.add_argument("--batch", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--precision", required=True)
    args = parser.parse_args()

    answers = worker.take_standard_output()
    folder = args.model.parent
    x, y = (numpy.zeros_like(numpy.load(folder / f"{each}.npy")[: args.batch]) for each in "xy")
    step = prepare(args, x, y)
    error = scores.error(name, scores.predicted(folder, x, y, step), folder, args.precision)
    worker.serve(answers, functools.partial(worker.median_ms, step), error=error)
