"""Optimizers, with PyTorch's formulas. Their keywords are the fields of a job's `optimizer`."""

from ._optimizer import Optimizer

__all__ = [
    "SGD",
    "AMSGrad",
    "AdaGrad",
    "Adam",
    "AdamW",
    "Nesterov",
    "Optimizer",
    "RMSProp",
]

_ADAM = ("beta_1", "beta_2", "delta")


class SGD(Optimizer, type="sgd", own=["momentum"], defaults={"momentum": 0.0}):
    """g ← g + weight_decay·w; v ← momentum·v + g; w ← w − lr·v"""


class Nesterov(Optimizer, type="nesterov", own=["momentum"], defaults={"momentum": 0.9}):
    """As SGD, with w ← w − lr·(g + momentum·v)."""


class AdaGrad(Optimizer, type="adagrad", own=["delta"], defaults={"delta": 1e-10}):
    """v ← v + g²; w ← w − lr·g/(√v + delta)"""


class RMSProp(Optimizer, type="rmsprop", own=["rho", "momentum", "delta"]):
    """v ← rho·v + (1 − rho)·g²; w ← w − lr·g/(√v + delta), with momentum on request."""


class Adam(Optimizer, type="adam", own=_ADAM):
    """w ← w − lr·m/(√v + delta), for running means of g and g² that decay by beta_1 and beta_2."""


class AMSGrad(Optimizer, type="amsgrad", own=_ADAM):
    """As Adam, with the largest v so far."""


class AdamW(Optimizer, type="adamw", own=_ADAM, defaults={"weight_decay": 0.01}):
    """As Adam, but the decay is w ← w·(1 − lr·weight_decay) and no part of the gradient."""
