"""Losses. Their keywords are the fields of a job's `loss`.

Samples with the label `ignore_label` count in no loss or gradient, and a sample's loss is
multiplied by its class's `class_weight`.
"""

from ._loss import BuiltInLoss, Loss, resolve

__all__ = [
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Loss",
    "SigmoidCrossEntropy",
    "SoftmaxCrossEntropy",
    "resolve",
]


class SoftmaxCrossEntropy(BuiltInLoss, type="softmax_cross_entropy"):
    """−Σ t·log softmax(x), from the logits x."""


class CrossEntropy(BuiltInLoss, type="cross_entropy"):
    """−Σ t·log y, from the probabilities y."""


class BinaryCrossEntropy(BuiltInLoss, type="binary_cross_entropy"):
    """−Σ t·log y + (1 − t)·log(1 − y), from the probabilities y."""


class SigmoidCrossEntropy(BuiltInLoss, type="sigmoid_cross_entropy"):
    """The binary cross entropy of y = sigmoid(x), from the logits x."""


class MSE(BuiltInLoss, type="mse"):
    """½·Σ(y − t)²"""
