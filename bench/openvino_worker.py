"""Times OpenVINO, for inference.py."""

import argparse
import functools
import sys
from typing import Any

import openvino  # type: ignore[import-not-found]

import inference_worker
from scores import Array

TYPES = {"float32": ["f32"], "int8": ["u8", "i8"]}
PRODUCTS = ["Convolution", "FullyConnected"]


def require_precision(compiled: Any, precision: str) -> None:
    """OpenVINO computes in another type, in silence, wherever it sees fit."""
    layers = [layer.get_rt_info() for layer in compiled.get_runtime_model().get_ops()]
    products = [layer for layer in layers if layer["layerType"].astype(str) in PRODUCTS]
    types = [layer["runtimePrecision"].astype(str) for layer in products]
    if others := [each for each in types if each not in TYPES[precision]]:
        count = f"{len(others)} of {len(types)} convolutions and products"
        sys.exit(f"OpenVINO runs {count} in {others[0]}, and not in {precision}")


def prepare(args: argparse.Namespace, x: Array, y: Array) -> inference_worker.Step:
    settings = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": args.threads,
        "ENABLE_HYPER_THREADING": True,  # Or else it takes at most one thread for each core.
    }
    if args.precision == "float32":
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    core = openvino.Core()
    model = core.read_model(args.model)
    model.reshape(list(x.shape))
    compiled = core.compile_model(model, "CPU", settings)
    require_precision(compiled, args.precision)
    request = compiled.create_infer_request()
    request.set_input_tensor(openvino.Tensor(x, shared_memory=True))
    request.set_output_tensor(openvino.Tensor(y, shared_memory=True))
    return functools.partial(request.infer, share_outputs=True)


if __name__ == "__main__":
    inference_worker.main("OpenVINO", prepare)
