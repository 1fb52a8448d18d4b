"""Trains and runs neural networks, on the CPU or an NVIDIA GPU.

import singa_like as sl

net = sl.Net([sl.layers.Dense(64), sl.layers.ReLU(), sl.layers.Dense(3)], input_shape=(4,))
history = net.fit(x, labels, epochs=20)

result = sl.train("job.prototxt", out="run")
scores = sl.load("run/model.safetensors").predict(x)

The names in each module's `__all__` are public, and keep working in later versions.
"""

from typing import TYPE_CHECKING as _TYPE_CHECKING

from . import _native, constraints, functional, layers, losses, optimizers
from ._autograd import Function, enable_grad, grad, is_grad_enabled, no_grad
from ._device import Device, DeviceInfo, devices
from ._functions import (
    arange,
    concat,
    einsum,
    eye,
    full,
    full_like,
    linspace,
    manual_seed,
    ones,
    ones_like,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    stack,
    tensor,
    where,
    zeros,
    zeros_like,
)
from ._group import Group
from ._incremental import Evaluator, State
from ._interchange import import_net
from ._model import Model, load
from ._module import Module, Sequential
from ._native import DivergenceError, Error, InputError
from ._net import Net
from ._predictor import Predictions
from ._results import Epoch, History, InitReport, LayerSummary, LipschitzBound, Metrics, Summary
from ._sparse import SparseRows
from ._table_fit import fit
from ._tensor import Tensor, from_dlpack
from ._train import TrainResult, train
from .layers import Layer
from .losses import Loss
from .optimizers import Optimizer

if _TYPE_CHECKING:
    from . import sklearn as sklearn
else:

    def __getattr__(name: str) -> object:
        """Imports `sklearn`, and with it scikit-learn, on first use."""
        if name != "sklearn":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        import importlib

        return importlib.import_module(".sklearn", __name__)


__version__ = _native.version()

cat = concat
float32, float64, int32, int64 = "float32", "float64", "int32", "int64"
# These methods are functions too: exp(x) is x.exp().
abs = Tensor.abs
amax = Tensor.amax
amin = Tensor.amin
argmax = Tensor.argmax
argmin = Tensor.argmin
clamp = Tensor.clamp
clip = Tensor.clip
cos = Tensor.cos
cumsum = Tensor.cumsum
erf = Tensor.erf
exp = Tensor.exp
flip = Tensor.flip
gather = Tensor.gather
log = Tensor.log
log1p = Tensor.log1p
log_softmax = Tensor.log_softmax
logsumexp = Tensor.logsumexp
matmul = Tensor.matmul
maximum = Tensor.maximum
mean = Tensor.mean
minimum = Tensor.minimum
relu = Tensor.relu
rsqrt = Tensor.rsqrt
sigmoid = Tensor.sigmoid
sin = Tensor.sin
softmax = Tensor.softmax
sqrt = Tensor.sqrt
squeeze = Tensor.squeeze
sum = Tensor.sum
tanh = Tensor.tanh
topk = Tensor.topk
tril = Tensor.tril
triu = Tensor.triu
unsqueeze = Tensor.unsqueeze
var = Tensor.var

# abs and sum are left out, so that `import *` does not hide Python's.
__all__ = [
    "Device",
    "DeviceInfo",
    "DivergenceError",
    "Epoch",
    "Error",
    "Evaluator",
    "Function",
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
    "Module",
    "Net",
    "Optimizer",
    "Predictions",
    "Sequential",
    "SparseRows",
    "State",
    "Summary",
    "Tensor",
    "TrainResult",
    "amax",
    "amin",
    "arange",
    "argmax",
    "argmin",
    "cat",
    "clamp",
    "clip",
    "concat",
    "constraints",
    "cos",
    "cumsum",
    "devices",
    "einsum",
    "enable_grad",
    "erf",
    "exp",
    "eye",
    "fit",
    "flip",
    "float32",
    "float64",
    "from_dlpack",
    "full",
    "full_like",
    "functional",
    "gather",
    "grad",
    "import_net",
    "int32",
    "int64",
    "is_grad_enabled",
    "layers",
    "linspace",
    "load",
    "log",
    "log1p",
    "log_softmax",
    "logsumexp",
    "losses",
    "manual_seed",
    "matmul",
    "maximum",
    "mean",
    "minimum",
    "no_grad",
    "ones",
    "ones_like",
    "optimizers",
    "rand",
    "rand_like",
    "randint",
    "randn",
    "randn_like",
    "randperm",
    "relu",
    "rsqrt",
    "sigmoid",
    "sin",
    "softmax",
    "sqrt",
    "squeeze",
    "stack",
    "tanh",
    "tensor",
    "topk",
    "train",
    "tril",
    "triu",
    "unsqueeze",
    "var",
    "where",
    "zeros",
    "zeros_like",
]
