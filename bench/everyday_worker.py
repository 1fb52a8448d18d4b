"""Runs an ONNX file in singa-like or ONNX Runtime for everyday.py, and prints one line of JSON."""

import importlib
import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np


def runner(library: str, path: Path) -> Callable[[dict[str, Any]], Any]:
    module: Any = importlib.import_module(library)
    if library == "singa_like":
        model = module.load(path, device="cpu", threads=2)
        return lambda inputs: model.run(inputs)["y"]
    options = module.SessionOptions()
    options.intra_op_num_threads = 2
    session = module.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda inputs: session.run(None, inputs)[0]


def check(path: Path, inputs: dict[str, Any], expected: Any) -> dict[str, Any]:
    """The error, also after saving, and whether a step of training lowers the loss."""
    sl: Any = importlib.import_module("singa_like")
    actual = sl.load(sl.load(path).to_bytes(), device="cpu").run(inputs)["y"]
    net = sl.import_net(path, device="cpu")
    net.compile(sl.optimizers.Adam(1e-6), "mse")
    x = list(inputs.values()) if len(inputs) > 1 else inputs["x"]
    losses = [net.train_on_batch(x, expected + 1).loss for _ in range(2)]
    error = np.abs(actual - expected).max() / np.abs(expected).max()
    return {"error": float(error), "learns": bool(losses[1] < losses[0])}


def milliseconds(run: Callable[[dict[str, Any]], Any], inputs: dict[str, Any]) -> float:
    times: list[float] = []
    while len(times) < 5 or sum(times) < 0.4:
        start = time.perf_counter()
        run(inputs)
        times.append(time.perf_counter() - start)
    return 1e3 * statistics.median(times[2:])


def main() -> None:
    task, path = sys.argv[1], Path(sys.argv[2])
    inputs = dict(np.load(path.with_name("inputs.npz")))
    if task == "check":
        print(json.dumps(check(path, inputs, np.load(path.with_name("y.npy")))))
    else:
        first = {name: x[:1] for name, x in inputs.items()}
        print(json.dumps({"ms": milliseconds(runner(task, path), first)}))


if __name__ == "__main__":
    main()
