# Written by python/generate_stubs.py; do not edit.
from collections.abc import Sequence

from ._loss import BuiltInLoss
from ._loss import Loss as Loss

class BinaryCrossEntropy(BuiltInLoss):
    """−Σ t·log y + (1 − t)·log(1 − y), from the probabilities y."""

    def __init__(
        self,
        *,
        ignore_label: int | None = None,
        class_weight: float | Sequence[float] | None = None,
    ) -> None: ...

class CrossEntropy(BuiltInLoss):
    """−Σ t·log y, from the probabilities y."""

    def __init__(
        self,
        *,
        ignore_label: int | None = None,
        class_weight: float | Sequence[float] | None = None,
    ) -> None: ...

class MSE(BuiltInLoss):
    """½·Σ(y − t)²"""

    def __init__(
        self,
        *,
        ignore_label: int | None = None,
    ) -> None: ...

class SigmoidCrossEntropy(BuiltInLoss):
    """The binary cross entropy of y = sigmoid(x), from the logits x."""

    def __init__(
        self,
        *,
        ignore_label: int | None = None,
        class_weight: float | Sequence[float] | None = None,
    ) -> None: ...

class SoftmaxCrossEntropy(BuiltInLoss):
    """−Σ t·log softmax(x), from the logits x."""

    def __init__(
        self,
        *,
        ignore_label: int | None = None,
        class_weight: float | Sequence[float] | None = None,
    ) -> None: ...
