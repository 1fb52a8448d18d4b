"""Times ONNX Runtime, for inference.py."""

import argparse
import functools

import onnxruntime

import inference_worker
from scores import Array


def prepare(args: argparse.Namespace, x: Array, y: Array) -> inference_worker.Step:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = args.threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    options.add_free_dimension_override_by_name("batch", len(x))
    session = onnxruntime.InferenceSession(args.model, options, providers=["CPUExecutionProvider"])
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    return functools.partial(session.run_with_iobinding, binding)


if __name__ == "__main__":
    inference_worker.main("ONNX Runtime", prepare)
