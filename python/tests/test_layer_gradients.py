"""Automatic differentiation through built-in layers and whole nets."""

import copy
import runpy
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like import layers
from singa_like.layers import Dense, Tanh

pytestmark = pytest.mark.usefixtures("seeded")

RNG = np.random.default_rng(0)
X = RNG.normal(size=(64, 4))


EVERY_LAYER = {
    "Convolution": (2, 3),
    "Deconvolution": (2, 2),
    "GroupNorm": (1,),
    "Pad": ([1, 2],),
    "Reshape": ([2, -1],),
    "Dense": (3,),
    "DiffDense": (3,),
    "Pooling": (2,),
    "RNN": (3,),
    "Clip": (-0.5, 0.5),
    "Attention": (2,),
    "Transformer": (1, 2),
}


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    "name",
    sorted(set(layers.__all__) - {"Layer", "Dropout", "Add", "Concat", "Multiply", "Embedding"}),
)
def test_every_layer_can_be_called_in_a_trace(name, training):
    settings = {"slice_point": 2, "axis": 2} if name == "Slice" else {}
    if name == "Ensemble":  # Several members would be drawn anew in each call.
        settings = {"num_output": 2, "hidden": [4], "members": 1 if training else 3}
    layer = getattr(layers, name)(
        *(() if settings else EVERY_LAYER.get(name, ())), **settings
    ).astype("float64")
    shape = (3, 4, 4) if name in ("Attention", "TokenPooling", "Transformer") else (3, 1, 4, 4)
    shape = (3, 4) if name in ("Columns", "Ensemble") else shape
    x = sl.Tensor(RNG.normal(size=shape), requires_grad=True)

    def total():
        y = layer(x, train=training)
        return sum(each.sin().sum() for each in (y if isinstance(y, list) else [y]))

    total()
    tensors = [x, *layer.parameters()]
    for tensor, gradient in zip(tensors, sl.grad(total(), tensors), strict=True):
        step = 1e-6 * RNG.normal(size=tensor.shape)
        with sl.no_grad():
            tensor.copy_(tensor + step)
            high = total().item()
            tensor.copy_(tensor - 2 * step)
            assert_allclose(
                high - total().item(), 2 * (gradient * step).sum().item(), rtol=1e-5, atol=1e-13
            )
            tensor.copy_(tensor + step)


def test_two_nets_train_against_each_other():
    maker = sl.Net([Dense(1)], 1, optimizer=sl.optimizers.SGD(0.05))
    judge = sl.Net([Dense(4), Tanh(), Dense(1)], 1, optimizer=sl.optimizers.Adam(0.01))
    noise, real = sl.zeros(8, 1), sl.full((8, 1), 2.0, requires_grad=True)
    for _ in range(300):
        judge.zero_grad()
        score = judge(real).mean()
        (slope,) = sl.grad(score, real, create_graph=True)
        (judge(maker(noise).detach()).mean() - score + 100 * slope.square().sum()).backward()
        judge.update()
        (-judge(maker(noise)).mean()).backward()
        maker.update()
    assert abs(maker.predict(noise)[0, 0] - 2) < 0.3


def test_the_gan_example_learns_its_distribution():
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples/python/gan.py"))
    assert_allclose(names["drawn"].mean(0), names["wanted"].mean(0), atol=0.15)
    assert_allclose(np.cov(names["drawn"].T), np.cov(names["wanted"].T), atol=0.25)


def test_one_parameter_can_be_tied():
    tied = {"tie": "encoder.weight", "tie_transposed": True}
    members = [Dense(2, name="encoder", bias_term=False), Dense(4, name="decoder", param=tied)]
    net = sl.Net(members, 4, loss="mse", optimizer=sl.optimizers.SGD(0.1), dtype="float64")
    assert list(net.params()) == ["encoder.weight", "decoder.bias"]
    traced = copy.deepcopy(net)
    w = sl.Tensor(net.params()["encoder.weight"], requires_grad=True)
    ((X @ w @ w.T - X).square().sum(1).mean() / 2).backward()
    net.train_on_batch(X, X)
    sl.losses.MSE()(traced(X), X).mean().backward()
    traced.update()
    for each in net, traced:
        assert_allclose(each.params()["encoder.weight"], w.detach() - 0.1 * w.grad)
