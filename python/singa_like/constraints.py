"""Limits on weights and gradients, as values for a layer's or an optimizer's settings.

    Dense(64, **max_gain(2))
    Dense(64, **lipschitz(1.5, p=1), **params(non_negative()))

For a projection of your own, see `Net.set_projection`.
"""

from typing import Any

__all__ = [
    "clip",
    "gradient_norm",
    "l1",
    "l2",
    "lipschitz",
    "max_gain",
    "max_norm",
    "non_negative",
    "params",
    "spectral",
]

_Settings = dict[str, Any]


def max_gain(bound: float) -> _Settings:
    """For a dense, convolution or batch norm layer: after each step, W ← W/max(1, n/bound), where n
    is the largest ‖Wx‖/‖x‖ in the step's batch."""
    return {"max_gain": bound}


def lipschitz(bound: float, p: float = 2) -> _Settings:
    """For the same layers: n is the layer's operator norm, for p = 1, 2 or math.inf."""
    return {"lipschitz": {"bound": bound, "p": p}}


def params(*each: _Settings | None) -> _Settings:
    """For a layer: the settings below for each parameter, in order. Join several with `|`."""
    return {"param": [settings or {} for settings in each]}


def clip(low: float, high: float) -> _Settings:
    """Holds a parameter within [low, high] after each step."""
    return {"projection": {"type": "clip", "min": low, "max": high}}


def non_negative() -> _Settings:
    """Sets a parameter's negative values to 0 after each step."""
    return {"projection": {"type": "non_negative"}}


def max_norm(bound: float) -> _Settings:
    """Scales the weights that reach each output down to this L2 norm after each step."""
    return {"projection": {"type": "max_norm", "max": bound}}


def gradient_norm(bound: float) -> _Settings:
    """For a parameter or an optimizer: scales a parameter's gradient down to this L2 norm."""
    return {"constraint": {"type": "l2", "threshold": bound}}


def l1(coefficient: float) -> _Settings:
    """For a parameter or an optimizer: adds coefficient·Σ|w| to the loss."""
    return {"regularizer": {"type": "l1", "coefficient": coefficient}}


def l2(coefficient: float) -> _Settings:
    """For a parameter or an optimizer: adds ½·coefficient·Σw² to the loss."""
    return {"regularizer": {"type": "l2", "coefficient": coefficient}}


def spectral(coefficient: float) -> _Settings:
    """For a weight: adds coefficient times the square of its largest singular value to the loss."""
    return {"regularizer": {"type": "spectral", "coefficient": coefficient}}
