"""Times ONNX Runtime on what onnx_export.py wrote, for inference.py."""

import argparse
import functools
import sys
from pathlib import Path

import numpy
import onnxruntime

import worker

TOLERANCE = 1e-4


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--threads", type=int, required=True)
    args = parser.parse_args()

    answers = worker.take_standard_output()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.intra_op_num_threads = args.threads
    options.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(
        args.folder / "net.onnx", options, providers=["CPUExecutionProvider"]
    )
    # Bound once, the batch and the scores are neither copied nor allocated in a step.
    x, expected = numpy.load(args.folder / "x.npy"), numpy.load(args.folder / "y.npy")
    y = numpy.zeros_like(expected)
    binding = session.io_binding()
    binding.bind_cpu_input("x", x)
    binding.bind_output("y", "cpu", 0, y.dtype, y.shape, y.ctypes.data)
    step = functools.partial(session.run_with_iobinding, binding)

    step()
    error = numpy.linalg.norm(y - expected) / numpy.linalg.norm(expected)
    if not error < TOLERANCE:
        sys.exit(f"ONNX Runtime's scores differ from PyTorch's by a share of {error:.1e}")
    worker.serve(answers, functools.partial(worker.median_ms, step))


if __name__ == "__main__":
    main()
