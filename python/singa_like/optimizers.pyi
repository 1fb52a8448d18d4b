# Written by python/generate_stubs.py; do not edit.
from ._optimizer import Optimizer as Optimizer
from ._schema import Settings

class AMSGrad(Optimizer):
    """As Adam, with the largest v so far."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        delta: float = 1e-08,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class AdaGrad(Optimizer):
    """v ← v + g²; w ← w − lr·g/(√v + delta)"""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        delta: float = 1e-10,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class Adam(Optimizer):
    """w ← w − lr·m/(√v + delta), for running means of g and g² that decay by beta_1 and beta_2."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        delta: float = 1e-08,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class AdamW(Optimizer):
    """As Adam, but the decay is w ← w·(1 − lr·weight_decay) and no part of the gradient."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        beta_1: float = 0.9,
        beta_2: float = 0.999,
        delta: float = 1e-08,
        weight_decay: float = 0.01,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class Nesterov(Optimizer):
    """As SGD, with w ← w − lr·(g + momentum·v)."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class RMSProp(Optimizer):
    """v ← rho·v + (1 − rho)·g²; w ← w − lr·g/(√v + delta), with momentum on request."""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        rho: float = 0.99,
        momentum: float | None = None,
        delta: float = 1e-08,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...

class SGD(Optimizer):
    """g ← g + weight_decay·w; v ← momentum·v + g; w ← w − lr·v"""

    def __init__(
        self,
        learning_rate: float = 0.001,
        *,
        momentum: float = 0.0,
        weight_decay: float = 0.0,
        clip_norm: float | None = None,
        regularizer: Settings | None = None,
        constraint: Settings | None = None,
    ) -> None: ...
