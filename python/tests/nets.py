"""A small classifier and its data."""

import numpy as np

import singa_like as sl
from singa_like.layers import BatchNorm, Dense, ReLU

X = np.random.default_rng(0).normal(size=(96, 4)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)


def small(**settings):
    layers = [Dense(16, name="hidden"), BatchNorm(), ReLU(), Dense(3, name="out")]
    settings.setdefault("optimizer", {"learning_rate": 0.03})
    return sl.Net(layers, input_shape=(4,), **settings)


def fit(net, x=X, y=Y, **settings):
    return net.fit(x, y, **{"epochs": 2, "batch_size": 16, "progress": False, **settings})
