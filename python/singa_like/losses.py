"""Losses. Their keywords are the fields of a job's `loss`.

Samples with the label `ignore_label` count in no loss or gradient, and a sample's loss is
multiplied by its class's `class_weight`.
"""

from ._loss import BuiltInLoss as _BuiltIn
from ._loss import Loss

__all__ = [
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Loss",
    "SigmoidCrossEntropy",
    "SoftmaxCrossEntropy",
]


class SoftmaxCrossEntropy(_BuiltIn, type="softmax_cross_entropy"):
    """−Σ t·log softmax(x), from the logits x."""


class CrossEntropy(_BuiltIn, type="cross_entropy"):
    """−Σ t·log y, from the probabilities y."""


class BinaryCrossEntropy(_BuiltIn, type="binary_cross_entropy"):
    """−Σ t·log y + (1 − t)·log(1 − y), from the probabilities y."""


class SigmoidCrossEntropy(_BuiltIn, type="sigmoid_cross_entropy"):
    """The binary cross entropy of y = sigmoid(x), from the logits x."""


class MSE(_BuiltIn, type="mse", weighted=False):
    """½·Σ(y − t)²"""
