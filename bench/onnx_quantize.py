"""Quantises what onnx_export.py wrote, in each way that may be ONNX Runtime's fastest.

The weights get a scale for each channel, and the activations' ranges are those on x.npy. It prints
each way's file as JSON.
"""

import argparse
import itertools
import json
from pathlib import Path

import numpy
from onnxruntime import quantization

import worker
from scores import Array

FORMATS = ["QDQ", "QOperator"]
# The activations' type, and then the weights'.
TYPES = {"u8s8": quantization.QuantType.QInt8, "u8u8": quantization.QuantType.QUInt8}


class Samples:
    """A reader of calibration data."""

    def __init__(self, x: Array) -> None:
        self._feeds = ({"x": sample[None]} for sample in x)

    def get_next(self) -> dict[str, Array] | None:
        return next(self._feeds, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder

    answers = worker.take_standard_output()
    prepared = folder / "prepared.onnx"
    quantization.quant_pre_process(folder / "net.onnx", prepared, skip_symbolic_shape=True)
    files = {}
    for form, types in itertools.product(FORMATS, TYPES):
        path = files[f"{form} {types}"] = str(folder / f"{form}-{types}.onnx")
        quantization.quantize_static(
            prepared,
            path,
            Samples(numpy.load(folder / "x.npy")),
            quantization.QuantFormat[form],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
            weight_type=TYPES[types],
        )
    print(json.dumps(files), file=answers, flush=True)


if __name__ == "__main__":
    main()
