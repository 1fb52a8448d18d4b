"""Settings from Python's values: none is ignored, and none is too deep to refuse."""

import functools
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import singa_like as sl
from singa_like import _fields, _native
from singa_like.layers import Convolution, Dense

X = np.random.default_rng(0).normal(size=(8, 4))
Y = np.arange(8) % 2


class Tagged(sl.Layer):
    def __init__(self, tag=None):
        super().__init__()

    def forward(self, x):
        return x


def small():
    return sl.Net([Dense(2)], 4, device="cpu")


def fit(**settings):
    return small().fit(X, Y, epochs=1, progress=False, **settings)


def nested(depth, wrap):
    return functools.reduce(lambda inner, _: wrap(inner), range(depth), 1)


def endless():
    ring, loop = [], {}
    ring += [ring, ring]
    loop["data"] = loop
    return [ring, loop, nested(50_000, lambda x: [x]), nested(50_000, lambda x: {"data": x})]


@pytest.mark.parametrize(
    "call",
    [
        lambda value: sl.train({"layer": value}),
        lambda value: sl.train({}, data=value),
        lambda value: sl.import_net("net.onnx", data=value),
        lambda value: Dense(2, param=value),
        lambda value: sl.optimizers.SGD(regularizer=value),
        lambda value: sl.Net(value, 4),
        lambda value: sl.Net([Dense(2)], value),
        lambda value: sl.Net([Dense(2)], 4, device=value),
        lambda value: fit(schedule=value),
        lambda value: fit(augment=value),
        lambda value: fit(group=value),
        lambda value: fit(class_names=[value]),
    ],
)
def test_endless_settings_are_refused(call):
    for value in endless():
        with pytest.raises(sl.InputError):
            call(value)


def test_the_limit_on_nesting():
    deepest = nested(_fields.MAX_NESTING, lambda x: [x])
    assert _fields.plain(deepest) == deepest
    with pytest.raises(sl.InputError, match="nested 32 deep"):
        sl.train({"layer": deepest})


def test_no_block_of_the_schema_contains_itself():
    """That bounds how deep the extension module goes into a dict."""
    schema = _native.schema()

    def depth(message, above):
        assert message not in above
        kinds = {str(field["type"]) for field in schema[message].values()} & schema.keys()
        return 1 + max((depth(kind, [*above, message]) for kind in kinds), default=0)

    assert 2 * max(depth(message, []) for message in schema) < _fields.MAX_NESTING


@pytest.mark.parametrize("text", ["[" * 100_000, '{"__array__": 1}', '{"__array__": [1, "O", []]}'])
def test_a_layers_argument_from_a_file_is_checked(tmp_path, text):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    data = {"train": {"path": tmp_path / "x.npy", "labels": tmp_path / "y.npy"}}
    layer = {"type": "tagged", "custom_conf": {"key": "tag", "value": text}}
    with pytest.raises(sl.InputError, match="'tag' cannot be read"):
        sl.train({"data": data, "layer": [layer, Dense(2)]}, progress=False)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sl.train({"learning_rate": 1}), "it belongs inside optimizer"),
        (lambda: sl.train({}, learning_rate=1), "it belongs inside optimizer"),
        (lambda: sl.train({}, epoch=None), 'unknown field "epoch"'),
        (lambda: sl.train({}, data={"augmnt": {}}), 'unknown field "augmnt"'),
        (lambda: sl.train({}, overwrite=True), "set out"),
        (lambda: fit(overwrite=True), "set out"),
        (lambda: fit(out=""), "out is a folder"),
        (lambda: small().export("net.onnx", weights="w"), "for a job"),
        (lambda: small().set_group(None, local_batchnorm=True), "for a group"),
        (lambda: sl.load(b"", device=sl.Device(), threads=1), "to the Device"),
    ],
)
def test_no_setting_is_ignored(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


def test_a_name_stands_for_a_type():
    named = Dense(2, weight_filler="xavier", optimizer="sgd")
    assert repr(named) == repr(Dense(2, weight_filler={"type": "xavier"}, optimizer='type: "sgd"'))


def test_a_model_keeps_all_of_its_devices_settings():
    exact = sl.Device(threads=1, winograd=False)
    net = sl.Net([Convolution(16, 3, pad=1)], (16, 8, 8), device=exact)
    x = np.random.default_rng(0).normal(size=(4, 16, 8, 8))
    model = sl.load(bytearray(net.snapshot().to_bytes()), device=exact)
    assert_array_equal(model.predict(x), net.predict(x))
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(x), net.predict(x))
    assert not np.array_equal(sl.load(model.to_bytes(), device="cpu").predict(x), net.predict(x))
