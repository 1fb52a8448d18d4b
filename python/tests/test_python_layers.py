import gc
import pickle
import subprocess
import sys
import traceback
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like.layers import Dense, Layer

X = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
LABELS = (X[:, 0] > 0).astype("int64")


class Amplifier(Layer):
    def __init__(self, start=1.0, extra=None, **settings):
        super().__init__(**settings)
        self.start, self.extra = start, extra

    def setup(self, shape):
        self.add_param("weight", shape, self.start)

    def forward(self, x, train):
        self.save(x)
        return x * self.params["weight"]

    def backward(self, dy):
        return dy * self.params["weight"], {"weight": (dy * self.restore()).sum(0)}


class Positive(Layer):
    layer_type = "keeps_positive"

    def forward(self, x):
        mask = np.asarray(x) > 0
        self.save(mask)
        return np.where(mask, x, 0)

    def backward(self, dy):
        dx = np.array(dy)
        dx[~self.restore()] = 0
        return dx


class SumAndProduct(Layer):
    def setup(self, shapes):
        return shapes

    def forward(self, x, train):
        self.save(*x)
        return x[0] + x[1], x[0] * x[1]

    def backward(self, dy):
        a, b = self.restore()
        return dy[0] + dy[1] * b, dy[0] + dy[1] * a


class Acting(Layer):
    def forward(self, x, train):
        return self.act(x)


def test_forwards_stack_up_alone():
    gain = Amplifier(2)
    assert gain.setup((3,)) == gain.setup(3) == (3,)
    assert_array_equal(gain.forward(X, train=True), 2 * X)
    gain.forward(3 * X, train=True)
    gain.forward(X[:1])
    for factor in (3, 1):
        dx, (grad,) = gain.backward(np.ones_like(X))
        assert_array_equal(dx, np.full_like(X, 2))
        assert_allclose(grad, factor * X.sum(0), rtol=1e-5)


def test_several_inputs_and_outputs():
    layer = SumAndProduct()
    assert_array_equal(layer([X, 2 * X], train=True), [X + 2 * X, 2 * X * X])
    assert_array_equal(layer.backward([0 * X, 0 * X + 1])[0], [2 * X, X])


def test_it_learns_as_the_built_in_layers_do():
    outputs = []
    for middle in ([Amplifier(), Positive()], [sl.layers.Scale(), sl.layers.ReLU()]):
        net = sl.Net([Dense(4), *middle, Dense(2)], input_shape=(3,), dtype="float64")
        net.fit(X, LABELS, epochs=3, batch_size=8, progress=False)
        outputs.append(net.predict(X))
    assert_allclose(*outputs, rtol=1e-9)


def test_files_snapshots_and_pickles_bring_it_back(tmp_path):
    extra = {"pair": (1, "a"), "none": None}
    gain = Amplifier(np.array([1.0, 2, 3]), extra, name="gain")
    net = sl.Net([gain, Positive()], input_shape=(3,))
    gain.set_param("weight", [3, 2, 1])
    net.save(tmp_path / "net.safetensors")
    loaded = sl.Net.load(tmp_path / "net.safetensors")
    for again in (loaded, net.snapshot(), pickle.loads(pickle.dumps(net))):
        assert_array_equal(again.predict(X), net.predict(X))
    for again in (loaded.layers[0], pickle.loads(pickle.dumps(gain))):
        assert (again.start.tolist(), again.extra, again.name) == ([1, 2, 3], extra, "gain")
        assert_array_equal(again(X), gain(X))


def test_a_job_names_it_by_its_type(tmp_path):
    rows = [f"{a},{b},{c},{'ny'[label]}" for (a, b, c), label in zip(X, LABELS, strict=True)]
    (tmp_path / "rows.csv").write_text("\n".join(["a,b,c,label", *rows]))
    (tmp_path / "job.prototxt").write_text(JOB)
    sl.train(tmp_path / "job.prototxt", out=tmp_path / "run", epochs=1, progress=False)
    gain = sl.Net.load(tmp_path / "run/model.safetensors").layers[0]
    assert (gain.start, gain.extra) == (5, "plain text")
    assert 0 < abs(gain.params["weight"] - 5).max().item() < 0.1


JOB = """
data { train { path: "rows.csv" } target: "label" }
layer {
  type: "amplifier"
  custom_conf { key: "start" value: "5" }
  custom_conf { key: "extra" value: "plain text" }
}
layer { type: "dense" dense_conf { num_output: 2 } }
"""


def test_an_argument_that_is_not_json_is_never_dropped_in_silence():
    with pytest.warns(UserWarning, match="extra"):
        net = sl.Net([Amplifier(extra=len)], input_shape=(3,))
    assert_array_equal(net.predict(X), X)
    with pytest.raises(sl.InputError, match="JSON"):
        net.snapshot()


def test_type_names():
    assert (SumAndProduct.layer_type, Positive.layer_type) == ("sum_and_product", "keeps_positive")
    assert type("Swish", (Layer,), {}).layer_type == "custom_swish"
    with pytest.raises(sl.InputError, match="built-in"):
        type("Mine", (Layer,), {"layer_type": "dense"})
    first, _ = (type("Twin", (Layer,), {"__module__": module}) for module in "ab")
    with pytest.raises(sl.InputError, match="layer_type of its own"):
        sl.Net([first()], 1)


def test_an_exception_keeps_its_traceback():
    def fail(x):
        raise KeyError("mine")

    layer = Acting()
    layer.act = fail
    net = sl.Net([layer, Dense(2)], input_shape=(3,))
    with pytest.raises(KeyError, match="mine") as caught:
        net.fit(X, LABELS, progress=False)
    assert traceback.extract_tb(caught.tb)[-1].name == "fail"


@pytest.mark.parametrize(
    ("act", "message"),
    [
        (lambda layer, x: x[:, :2], "must have the shape"),
        (lambda layer, x: None, "must have the shape"),
        (lambda layer, x: x.__iadd__(1), "read-only"),
        (lambda layer, x: layer.astype("float64"), "own methods"),
        (lambda layer, x: layer.add_param("late", 1), "for the setup"),
    ],
)
def test_a_wrong_forward_is_refused(act, message):
    layer = Acting()
    layer.act = lambda x: act(layer, x)
    with pytest.raises(sl.InputError, match=message):
        layer(X)


def test_a_reused_buffer_does_not_change_an_earlier_result():
    layer, buffer = Acting(), np.empty_like(X)
    layer.act = lambda x: np.add(x, 0, out=buffer)
    first = layer(X)
    layer(2 * X)
    assert_array_equal(first, X)


def test_a_net_keeps_it_alive_and_nothing_else_does():
    gc.disable()
    try:
        net = sl.Net([Amplifier(2)], input_shape=(3,))
        alive = weakref.ref(net.layers[0])
        assert_array_equal(net.forward(X, train=True), 2 * X)
        del net
        assert alive() is None
    finally:
        gc.enable()


def test_a_class_keeps_its_type_where_a_newer_built_in_layer_has_that_name():
    program = """
import pickle, numpy as np, singa_like as sl

class Softplus(sl.layers.Layer):
    def forward(self, x, train):
        return x + 1

class Mish(sl.Module):
    def forward(self, x):
        return x + 2

net = pickle.loads(pickle.dumps(sl.Net([Softplus(), Mish()], input_shape=1)))
zero = np.zeros((1, 1))
print(Softplus.layer_type, Mish.layer_type, net.predict(zero).item())
print(round(sl.layers.Softplus().forward(zero).item(), 3))
"""
    printed = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert printed.split() == ["softplus", "custom_mish", "3.0", "0.693"]
