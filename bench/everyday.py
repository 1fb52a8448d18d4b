"""Imports ten everyday models from both of PyTorch's ONNX exporters.

Each must agree with PyTorch on another batch size than it was exported with, and learn in a step.
One sample's prediction is timed against ONNX Runtime, on the newer exporter's file.
"""

import argparse
import contextlib
import io
import os
import statistics
import sys
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch

from common import BENCH, BUILD, OUR_PACKAGE, OUR_PYTHON, exit_with, markdown_table, note, run
from everyday_nets import NETS, build
from onnx_export import EXPORTERS

TOLERANCE = 1e-4


def export(name: str, folder: Path) -> None:
    model, batch = build(name), NETS[name][1]
    example = tuple(batch(2, 16))
    names = ["x", "mask"][: len(example)]
    free = {0: "batch", 1: "length"} if name == "bert" else {0: "batch"}
    folder.mkdir(parents=True, exist_ok=True)
    for exporter, dynamo in EXPORTERS.items():
        axes: dict[str, Any] = (
            {"dynamic_shapes": [free] * len(names)}
            if dynamo
            else {"dynamic_axes": dict.fromkeys(names, free) | {"y": {0: "batch"}}}
        )
        path = folder / f"{exporter}.onnx"
        with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
            torch.onnx.export(
                model, example, path, input_names=names, output_names=["y"], dynamo=dynamo, **axes
            )
    inputs = batch(3, 128)
    arrays: dict[str, Any] = {key: x.numpy() for key, x in zip(names, inputs, strict=True)}
    np.savez(folder / "inputs.npz", **arrays)
    np.save(folder / "y.npy", model(*inputs).numpy())


def work(task: str, path: Path) -> Any:
    python = sys.executable if task == "onnxruntime" else OUR_PYTHON
    return run(str(path), [python, BENCH / "everyday_worker.py", task, path])[0]


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench everyday", description=__doc__)
    parser.add_argument("models", nargs="*", default=list(NETS), help=" ".join(NETS))
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    os.environ["PYTHONPATH"] = str(OUR_PACKAGE)
    rows, ratios, passed = [], [], True
    for name in args.models:
        if name not in NETS:
            parser.error(f'there is no model "{name}"')
        note(name)
        folder = BUILD / "everyday" / name
        if not (folder / "y.npy").exists():
            export(name, folder)
        checks = [work("check", folder / f"{exporter}.onnx") for exporter in EXPORTERS]
        error, learns = max(c["error"] for c in checks), all(c["learns"] for c in checks)
        passed = passed and learns and error <= TOLERANCE
        rounds = [
            [
                work(library, folder / "dynamo.onnx")["ms"]
                for library in ("singa_like", "onnxruntime")
            ]
            for _ in range(args.rounds)
        ]
        ours, theirs = map(statistics.median, zip(*rounds, strict=True))
        ratios.append(statistics.median(b / a for a, b in rounds))
        row = {"Model": name, "Error": f"{error:.1e}", "Learns": "yes" if learns else "no"}
        times = {"singa-like, ms": f"{ours:.3g}", "ONNX Runtime, ms": f"{theirs:.3g}"}
        rows.append(row | times | {"Speed-up": f"{ratios[-1]:.2f}×"})
    print(markdown_table(rows))
    print(f"\nThe geometric mean of the speed-ups is {statistics.geometric_mean(ratios):.2f}×.")
    return 0 if passed else 1


if __name__ == "__main__":
    exit_with(main)
