"""Losses. Their keywords are the fields of a job's `loss`.

Samples with the label `ignore_label` count in no loss or gradient, and a sample's loss is
multiplied by its class's `class_weight`. `label_smoothing` applies when a loss is called and when a
net trains with it, but not when a net is evaluated.
"""

from ._loss import BuiltInLoss as _BuiltIn
from ._loss import Loss

__all__ = [
    "MAE",
    "MSE",
    "BinaryCrossEntropy",
    "CrossEntropy",
    "Focal",
    "Huber",
    "KLDivergence",
    "Loss",
    "Quantile",
    "SigmoidCrossEntropy",
    "SigmoidFocal",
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


class MSE(_BuiltIn, type="mse", classes=False):
    """½·Σ(y − t)²"""


class MAE(_BuiltIn, type="mae", classes=False):
    """Σ|y − t|"""


class Huber(_BuiltIn, type="huber", classes=False, setting="delta"):
    """½·e² for an error e up to `delta` in size, and delta·(|e| − ½·delta) beyond. Where a net's
    targets are scaled, `delta` counts their standard deviations."""


class Quantile(_BuiltIn, type="quantile", classes=False, setting="quantile"):
    """The pinball loss, which is least at the target's `quantile`: by default 0.5. With a list of
    quantiles each has an output, and a target of one value serves them all."""


class Focal(_BuiltIn, type="focal", setting="gamma"):
    """−Σ t·(1 − p)^gamma·log p with p = softmax(x), from the logits x."""


class SigmoidFocal(_BuiltIn, type="sigmoid_focal", setting="gamma"):
    """The focal loss of p = sigmoid(x), for a single output or for several labels a sample."""


class KLDivergence(_BuiltIn, type="kl_divergence"):
    """Σ t·(log t − log softmax(x)), from the logits x and the probabilities t."""
