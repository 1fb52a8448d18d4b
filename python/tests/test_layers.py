import inspect
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like import _native, layers

NEEDED = {
    "Attention": {"num_heads": 2},
    "Clip": {"min": -0.5},
    "Convolution": {"num_output": 2, "kernel_size": 3, "pad": 1},
    "Deconvolution": {"num_output": 2, "kernel_size": 2, "stride": 2},
    "GroupNorm": {"num_groups": 1},
    "Pad": {"pad": [1, 2]},
    "Reshape": {"shape": [2, -1]},
    "Dense": {"num_output": 3},
    "DiffDense": {"num_output": 3},
    "Dropout": {"dropout_ratio": 0},
    "Embedding": {"vocabulary": 5, "num_output": 2},
    "Ensemble": {"num_output": 2, "hidden": [4, 3], "members": 1},
    "Pooling": {"kernel_size": 2},
    "RNN": {"hidden_size": 2, "rnn_mode": "lstm"},
    "Slice": {"slice_point": 1, "axis": 2},
    "Transformer": {"num_layers": 1, "num_heads": 2},
}
NAMES = [name for name in layers.__all__ if name != "Layer"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def listed(value):
    return value if isinstance(value, list) else [value]


def example(name):
    layer = getattr(layers, name)(**NEEDED.get(name, {})).astype("float64")
    if name == "Embedding":
        return layer, [np.array([[0, 4, 4], [2, 1, 3]])]
    shape = (3, 4, 4) if name in ("Attention", "TokenPooling", "Transformer") else (3, 1, 4, 4)
    shape = (3, 4) if name in ("Columns", "Ensemble") else shape
    count = 2 if name in ("Add", "Concat", "Multiply") else 1
    return layer, [normal(*shape, seed=i) for i in range(count)]


def test_there_is_a_class_for_each_type():
    types = [getattr(layers, name).layer_type for name in NAMES]
    assert types == [row["type"] for row in _native.layer_types()]
    assert {"BatchNorm", "ReLU", "PReLU", "LRN", "RNN", "DiffDense", "Add"} < set(NAMES)


def test_the_build_writes_stubs_and_docstrings():
    assert "num_output: int" in (Path(layers.__file__).parent / "layers.pyi").read_text()
    assert all("Args:" in getattr(layers, name).__doc__ for name in NAMES)


@pytest.mark.parametrize("name", [name for name in NAMES if name != "Embedding"])
def test_backward_is_the_derivative_and_results_share_nothing(name):
    layer, x = example(name)
    y = listed(layer.forward(x, train=True))
    dy = [normal(*each.shape, seed=5) for each in y]
    dx, grads = layer.backward(dy)
    assert len(grads) == len(layer.param_values())

    def objective(step):
        moved = listed(layer.forward([each + step * direction for each in x], train=True))
        return sum(np.sum(a * b) for a, b in zip(moved, dy, strict=True))

    direction = normal(*x[0].shape, seed=9)
    slope = (objective(1e-6) - objective(-1e-6)) / 2e-6
    assert_allclose(sum(np.sum(each * direction) for each in listed(dx)), slope, rtol=1e-6)
    arrays = [*x, *y, *dy, *listed(dx), *listed(layer(x)), *layer.param_values()]
    assert not any(np.shares_memory(a, b) for i, a in enumerate(arrays) for b in arrays[:i])


@pytest.mark.parametrize("name", NAMES)
def test_a_pickle_computes_the_same(name):
    layer, x = example(name)
    layer.forward(x, train=True)
    again = pickle.loads(pickle.dumps(layer))
    assert repr(again) == repr(layer)
    assert_array_equal(listed(again(x))[0], listed(layer(x))[0])


def test_batch_norm_by_hand():
    x, dy = normal(8, 2), normal(8, 2, seed=1)
    bn = sl.layers.BatchNorm(momentum=0.9)
    bn.setup((2,))
    y = bn.forward(sl.Tensor(x), train=True)
    dx, grads = bn.backward(sl.Tensor(dy))
    assert_allclose(np.asarray(y), (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5), atol=1e-6)
    assert_allclose(bn.params["running_mean"], 0.1 * x.mean(0), atol=1e-7)
    assert_allclose(grads[1], dy.sum(0), atol=1e-6)
    assert (dx.shape, grads[2:]) == ((8, 2), [None, None])


def test_signatures_docs_and_repr():
    parameters = inspect.signature(layers.Convolution).parameters
    assert list(parameters)[:2] == ["num_output", "kernel_size"]
    assert parameters["group"].default == 1
    assert "Zeros on each side" in layers.Convolution.__doc__
    assert repr(layers.Dropout(0.2, name="d")) == "Dropout(dropout_ratio=0.2, name='d')"
    assert layers.Convolution(16, 3, pad=1).setup((3, 8, 8)) == (16, 8, 8)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: layers.Dense(num_outputs=3), "did you mean 'num_output'"),
        (lambda: layers.Dense(3, 4), "too many positional"),
        (lambda: layers.Dense(-1), "num_output"),
        (lambda: layers.Dense(2.5), "num_output"),
        (lambda: layers.Dense(3, weight_filler={"typ": "msra"}), '"type"'),
        (lambda: layers.Pooling(2, pool="mean"), "unknown value"),
        (lambda: layers.Dense(3, max_gain=2).setup(4), "in a Net"),
        (lambda: layers.ReLU(param=[{}]).setup(4), "0 parameters"),
        (lambda: layers.ReLU().backward([[1.0]]), "earlier forward"),
    ],
)
def test_mistakes_are_named(make, message):
    with pytest.raises(sl.InputError, match=message):
        make()


def test_parameters_are_live_read_only_and_can_be_set():
    dense = layers.Dense(2, name="out")
    dense.setup(2)
    weight = np.asarray(dense.params["weight"])
    dense.set_param("weight", [[1, 2], [3, 4]])
    dense.set_param("weight", weight.T)
    dense.set_param("bias", 10)
    assert dense.param_names() == ["out.weight", "out.bias"]
    assert weight.tolist() == [[1, 3], [2, 4]]
    assert dense([[1, 0]]).tolist() == [[11, 13]]
    with pytest.raises(ValueError, match="read-only"):
        weight[0] = 0
    with pytest.raises(sl.InputError, match="did you mean 'weight'"):
        dense.set_param("weights", 0)
    with pytest.raises(sl.InputError, match="shape"):
        dense.set_param("weight", np.zeros(4))


@pytest.mark.parametrize("name", ["Dense", "Sigmoid"])
def test_writes_to_an_input_or_output_do_not_reach_backward(name):
    layer, (x,) = example(name)
    dy = np.ones(layer.forward(x, train=True).shape)
    dx, grads = layer.backward(dy)
    np.asarray(layer.forward(x, train=True))[...] = x[0, 0, 0, 0]
    x[...] = 0
    dx_after, grads_after = layer.backward(dy)
    for before, after in zip([dx, *grads], [dx_after, *grads_after], strict=True):
        assert_array_equal(before, after)


def test_a_layer_in_a_net_can_be_read_and_copied_but_not_remade():
    dense = layers.Dense(3, optimizer=sl.optimizers.SGD(0.1))
    net, x = sl.Net([dense], input_shape=(4,)), normal(2, 4)
    for remake in (lambda: dense.setup(5), lambda: dense.astype("float64")):
        with pytest.raises(sl.InputError, match="in a net"):
            remake()
    dense.set_param("bias", 2)
    assert_array_equal(dense(x), net.predict(x))
    assert_array_equal(pickle.loads(pickle.dumps(dense))(x, train=True), net.predict(x))


def test_overriding_a_built_in_layer_is_refused():
    with pytest.raises(TypeError, match="subclass Layer"):
        type("Doubled", (layers.Dense,), {"forward": lambda self, x, train: x})
