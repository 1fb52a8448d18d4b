"""Trains and runs neural networks, on the CPU or an NVIDIA GPU.

import singa_like as sl

net = sl.Net([sl.layers.Dense(64), sl.layers.ReLU(), sl.layers.Dense(3)], input_shape=(4,))
history = net.fit(x, labels, epochs=20)

result = sl.train("job.prototxt", out="run")
scores = sl.load("run/model.safetensors").predict(x)

The names in each module's `__all__` are public, and keep working in later versions.
"""

from . import _native, constraints, layers, losses, optimizers
from ._device import Device, DeviceInfo, devices
from ._group import Group
from ._incremental import Evaluator, State
from ._interchange import import_net
from ._model import Model, load
from ._native import DivergenceError, Error, InputError
from ._net import Net
from ._predictor import Predictions
from ._results import Epoch, History, InitReport, LayerSummary, LipschitzBound, Metrics, Summary
from ._sparse import SparseRows
from ._tensor import Tensor, from_dlpack
from ._train import TrainResult, train
from .layers import Layer
from .losses import Loss
from .optimizers import Optimizer

__version__ = _native.version()

__all__ = [
    "Device",
    "DeviceInfo",
    "DivergenceError",
    "Epoch",
    "Error",
    "Evaluator",
    "Group",
    "History",
    "InitReport",
    "InputError",
    "Layer",
    "LayerSummary",
    "LipschitzBound",
    "Loss",
    "Metrics",
    "Model",
    "Net",
    "Optimizer",
    "Predictions",
    "SparseRows",
    "State",
    "Summary",
    "Tensor",
    "TrainResult",
    "constraints",
    "devices",
    "from_dlpack",
    "import_net",
    "layers",
    "load",
    "losses",
    "optimizers",
    "train",
]
