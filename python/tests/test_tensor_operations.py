"""The tensor library's values, against NumPy. Its derivatives are checked in C++."""

import math
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like import functional

RNG = np.random.default_rng(0)
X = RNG.uniform(0.1, 0.9, (2, 3, 4))
PLACES = RNG.integers(0, 3, (2, 5, 4))


def softmax(x, axis):
    return np.exp(x) / np.exp(x).sum(axis, keepdims=True)


def added_at(x, index, values):
    x = x.copy()
    np.add.at(x, index, values)
    return x


def standardized(x, axes):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 1e-5)


WINDOWS = np.lib.stride_tricks.sliding_window_view(X[None], (2, 2), (2, 3))
FILTERS = RNG.normal(size=(5, 2, 2, 2))
ALONG_1 = np.arange(2)[:, None, None], PLACES[:, :3], np.arange(4)
CASES = {
    "x.rsqrt()": X**-0.5,
    "x.log1p()": np.log1p(X),
    "x.erf()": np.vectorize(math.erf)(X),
    "sl.sin(x) + x.cos() * x.tan()": 2 * np.sin(X),
    "x.asin() + x.acos() + x.atan()": np.pi / 2 + np.arctan(X),
    "x.sinh().asinh() + x.cosh().acosh() + x.atanh()": 2 * X + np.arctanh(X),
    "(9 * x).floor() + (9 * x).ceil() * (9 * x).round()": np.floor(9 * X)
    + np.ceil(9 * X) * np.round(9 * X),
    "x.clamp(min=0.3) + x.clip(max=0.6)": X.clip(0.3) + X.clip(None, 0.6),
    "x // 0.25 + x % 0.25": X // 0.25 + X % 0.25,
    "sl.where((x > 0.3) & ~(x > 0.7), x, -1)": np.where((X > 0.3) & (X <= 0.7), X, -1),
    "x.masked_fill(X[0] > 0.5, 7)": np.where(X[0] > 0.5, 7, X),
    "x.ge(0.5)": X >= 0.5,
    "x.sum(dim=(0, -1), keepdim=True)": X.sum((0, 2), keepdims=True),
    "x.var(1) + x.std(axis=1, correction=0)": X.var(1, ddof=1) + X.std(1),
    "x.amax((0, 1)) * x.amin((0, 1)) + x.prod((0, 1))": X.max((0, 1)) * X.min((0, 1))
    + X.prod((0, 1)),
    "x.max(dim=1).values": X.max(1),
    "x.min(dim=-1, keepdim=True).indices": X.argmin(-1, keepdims=True),
    "(1000 * x).logsumexp(2)": np.logaddexp.reduce(1000 * X, 2),
    "x.cumsum(dim=1)": X.cumsum(1),
    "x.norm(dim=0)": np.linalg.norm(X, axis=0),
    "x.softmax(0) + x.log_softmax(-1)": softmax(X, 0) + np.log(softmax(X, -1)),
    "x.topk(2).values": np.sort(X)[..., :1:-1],
    "x.topk(1, 1, False)[1]": X.argmin(1, keepdims=True),
    "x.argsort(dim=1)": X.argsort(1),
    "x.permute(2, 0, 1)": X.transpose(2, 0, 1),
    "x.transpose(-1, 0)": X.swapaxes(0, 2),
    "x.unsqueeze(-2).expand(-1, -1, 2, -1).flatten(1)": np.repeat(X[:, :, None], 2, 2).reshape(
        2, -1
    ),
    "x[:1].squeeze()": X[0],
    "x.flip(0, 2) + x.flip(dims=[1])": X[::-1, :, ::-1] + X[:, ::-1],
    "x.repeat(1, 2, 1)": np.tile(X, (1, 2, 1)),
    "x.tril(-1) - x.triu(2)": np.tril(X, -1) - np.triu(X, 2),
    "x.split(3, dim=2)[1]": X[..., 3:],
    "x.chunk(2, 1)[0]": X[:, :2],
    "x.unbind(1)[2]": X[:, 2],
    "sl.concat([x, X[:, :1]], dim=1)": np.concatenate([X, X[:, :1]], 1),
    "sl.stack([x, x * 2], -1)": np.stack([X, X * 2], -1),
    "x.gather(1, PLACES)": np.take_along_axis(X, PLACES, 1),
    "x.scatter_add(1, PLACES[:, :3], x)": added_at(X, ALONG_1, X),
    "x.index_add(0, [1, 1], x)": added_at(X, [1, 1], X),
    "(x > 0.5).nonzero()": np.argwhere(X > 0.5),
    "x @ x.mT": X @ X.swapaxes(1, 2),
    "x[:, None] @ X.reshape(3, 4, 2)": X[:, None] @ X.reshape(3, 4, 2),
    "sl.einsum('bij,bkj,k->ib', x, x, X[0, :, 0])": np.einsum("bij,bkj,k->ib", X, X, X[0, :, 0]),
    "F.pad(x, (2, 1), 'reflect')": np.pad(X, [(0, 0), (0, 0), (2, 1)], "reflect"),
    "F.pad(x, (0, -1, 1, 0), value=3)": np.pad(
        X[..., :-1], [(0, 0), (1, 0), (0, 0)], constant_values=3
    ),
    "F.conv2d(x[None], FILTERS)": np.einsum("nchwij,kcij->nkhw", WINDOWS, FILTERS),
    "F.max_pool2d(x[None], 2, 1)": WINDOWS.max((4, 5)),
    "F.avg_pool2d(x[None], 2)": WINDOWS.mean((4, 5))[:, :, ::2, ::2],
    "F.layer_norm(x, 4)": standardized(X, 2),
    "F.group_norm(x, 1)": standardized(X, (1, 2)),
    "F.batch_norm(x, None, None, training=True)": standardized(X, (0, 2)),
    "F.rms_norm(x, [4], eps=0)": X / np.sqrt((X**2).mean(2, keepdims=True)),
    "F.embedding(PLACES, x[0])": X[0][PLACES],
    "F.one_hot(PLACES, 3)": np.eye(3)[PLACES],
    "F.linear(x, X[0], X[0, :, 0])": X @ X[0].T + X[0, :, 0],
}


@pytest.mark.parametrize("code", CASES)
@pytest.mark.parametrize("order", "CF")
def test_values(code, order):
    got = eval(code, globals() | {"x": sl.Tensor(X.copy(order)), "F": functional})
    assert got.shape == CASES[code].shape
    assert_allclose(got, CASES[code], rtol=1e-12, atol=1e-14)


def test_random_indices_read_and_write_as_in_numpy():
    rng, x = np.random.default_rng(1), np.arange(120.0).reshape(4, 5, 3, 2)
    keys = [
        0,
        -1,
        np.int64(1),
        None,
        ...,
        slice(None),
        slice(1, None),
        slice(None, None, -2),
        slice(-9, 9, 3),
    ]
    keys += [[1, 0], np.array([[0], [-1]]), np.array([1, 1], "uint8"), [], True, 4]
    keys += [rng.random(shape) < 0.5 for shape in (4, 5, (5, 3), 2)]
    for _ in range(2000):
        key = tuple(keys[i] for i in rng.integers(len(keys), size=rng.integers(1, 5)))
        try:
            expected = x[key]
        except IndexError:
            if not any(np.size(each) == 0 for each in key):  # NumPy checks those less.
                with pytest.raises(IndexError):
                    sl.Tensor(x)[key]
            continue
        if expected.size == 0:
            continue
        got, written, wanted = sl.Tensor(x)[key], sl.Tensor(x.copy()), x.copy()
        assert got.shape == expected.shape, key
        written[key] = wanted[key] = -expected
        assert_array_equal(got, expected)
        assert_array_equal(written, wanted)


def test_integers_are_exact_and_keep_their_types():
    large = 2**62 + 1
    x = sl.tensor([large, -7])
    assert (x.dtype, sl.Tensor([large]).dtype, sl.tensor([True]).dtype) == (
        "int64",
        "int64",
        "bool",
    )
    assert ((x + 2).tolist(), (x // 2).tolist(), x.sum().item()) == (
        [large + 2, -5],
        [large // 2, -4],
        large - 7,
    )
    assert (sl.tensor([2**30 + 1]) @ sl.tensor([2**30 + 1])).item() == (2**30 + 1) ** 2
    assert pickle.loads(pickle.dumps(x[1:])).dtype == "int64"
    with pytest.raises(sl.InputError, match="does not fit"):
        x * 2


def test_arrangements_that_cannot_be_made():
    with pytest.raises(sl.InputError, match="chunks must be above 0"):
        sl.ones(4).chunk(0)
    with pytest.raises(sl.InputError, match="two axes"):
        sl.tensor(1.0).diagonal(dim1=0, dim2=-1)
    with pytest.raises(sl.InputError, match="cannot pad"):
        sl.functional.pad(sl.ones(4), (-(2**63), 0))


def test_new_tensors():
    assert (sl.tensor([1.5]).dtype, sl.tensor(np.ones(1)).dtype) == ("float32", "float64")
    assert (sl.arange(3).tolist(), sl.arange(1, 2, 0.5).tolist()) == ([0, 1, 2], [1, 1.5])
    assert (sl.ones(2, 1) + sl.full((1,), 2) + sl.eye(2)).tolist() == [[4, 3], [3, 4]]
    sl.manual_seed(3)
    first = sl.randn(1000)
    sl.manual_seed(3)
    assert_array_equal(sl.randn(1000), first)
    assert abs(first.std().item() - 1) < 0.1


def test_a_transpose_that_pytorch_reads_otherwise_warns():
    with pytest.warns(UserWarning, match="keeps the order"):
        assert sl.zeros(2, 3).transpose(0, 1).shape == (2, 3)
    assert sl.zeros(2, 3).transpose(dim0=0, dim1=1).shape == (3, 2)
