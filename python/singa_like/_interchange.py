"""Other programs' models."""

from __future__ import annotations

import os
from typing import Any

from . import _native
from ._device import Device, as_device
from ._fields import assignments_for
from ._net import Net
from ._predictor import StrPath


def import_net(
    path: StrPath,
    *assignments: str,
    weights: StrPath | None = None,
    format: str | None = None,
    device: Device | str = "auto",
    **fields: Any,
) -> Net:
    """Reads an ONNX file, a Caffe net, or a job with another program's weights, to predict or to
    train on. What cannot be converted exactly is an InputError that lists all of it.

        net = import_net("deploy.prototxt", weights="net.caffemodel")

    Args:
        weights: A caffemodel, or the job's weights.
        format: "onnx", "caffe" or, for a job's weights, "safetensors", "singa" (a Snapshot),
            "nncombinator-text", "nncombinator-binary" or "dopt". Default: one of the first four,
            by the files. "onnx-layers" takes an ONNX graph only if the library's own layers can
            express it.
        assignments, fields: Changes as `train` takes them, such as input_shape=(1, 28, 28) or
            data={"normalize": "imagenet"}.
    """
    stored = _native.import_net(
        os.fspath(path),
        "" if weights is None else os.fspath(weights),
        format or "",
        [*assignments_for(fields), *assignments],
    )
    chosen = as_device(device)
    stored.net().to_device(chosen._native)
    net = Net.__new__(Net)
    net._restore(stored, chosen, None, None)
    return net
