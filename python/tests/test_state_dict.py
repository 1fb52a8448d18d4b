"""Parameters as files hold them."""

import copy
import pickle
import struct
import warnings

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import singa_like as sl
from singa_like.layers import BatchNorm, Convolution, Dense

files = pytest.importorskip("safetensors.numpy")

X = np.random.default_rng(0).normal(size=(5, 2, 4, 4))


def mixed(seed, classes=3):
    layers = [Convolution(3, 3, name="z"), BatchNorm(name="y"), Dense(12, name="square")]
    return sl.Net([*layers, Dense(classes, name="a")], X.shape[1:], seed=seed)


def square(seed):
    return sl.Net([Dense(32, name="square")], X.shape[1:], seed=seed)


def convolutional(seed):
    return sl.Net([Convolution(3, 3, name="z")], X.shape[1:], seed=seed)


def test_it_is_what_a_saved_file_holds_in_the_order_of_the_layers(tmp_path):
    net = mixed(1)
    net.save(tmp_path / "net")
    state, saved = net.state_dict(), files.load_file(tmp_path / "net")
    assert list(state) == list(net.params()) != sorted(state)
    assert state.keys() == saved.keys()
    for name, value in state.items():
        assert_array_equal(value, saved[name])
        assert value.flags.c_contiguous
        value[...] = 0
    assert_array_equal(net.state_dict()["z.weight"], saved["z.weight"])


@pytest.mark.parametrize("make", [mixed, square, convolutional])
def test_it_comes_back_directly_and_through_a_file(tmp_path, make):
    source, direct, through_file = make(1), make(2), make(3)
    files.save_file(
        source.state_dict(), tmp_path / "w", None if make is mixed else {"format": "pt"}
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        direct.load_state_dict(source.state_dict() | {"y.num_batches_tracked": np.array(7)})
        through_file.init_from(tmp_path / "w")
    for net in direct, through_file:
        assert_array_equal(net.predict(X), source.predict(X))


def test_loading_is_strict_unless_told_otherwise():
    net, state = mixed(1), mixed(2).state_dict()
    before = net.predict(X)
    for wrong, message in [
        (state | {"more": np.ones(1)}, '"more"'),
        ({name: state[name] for name in list(state)[1:]}, '"z.weight"'),
        (mixed(2, classes=5).state_dict(), r"the net's is \[3\]"),
        (state | {"a.bias": np.full(3, np.nan)}, "NaN"),
        ("net.safetensors", "init_from"),
    ]:
        with pytest.raises(sl.InputError, match=message):
            net.load_state_dict(wrong)
    assert_array_equal(net.predict(X), before)
    report = net.load_state_dict(mixed(2, classes=5).state_dict(), strict=False)
    assert report.unchanged == ["a.weight", "a.bias"]


@pytest.mark.parametrize("classes", [3, 5])
def test_a_file_of_params_is_refused(tmp_path, classes):
    files.save_file(mixed(1).params(), tmp_path / "w")
    net = mixed(2, classes)
    with pytest.raises(sl.InputError, match="state_dict"):
        net.init_from(tmp_path / "w")
    assert_array_equal(net.predict(X), mixed(2, classes).predict(X))


@pytest.mark.parametrize("make", [square, convolutional])
def test_a_file_whose_layout_nothing_shows_is_reported(tmp_path, make):
    files.save_file(make(1).params(), tmp_path / "w")
    with pytest.warns(UserWarning, match="state_dict"):
        make(2).init_from(tmp_path / "w")


def test_params_are_no_state_dict():
    with pytest.raises(sl.InputError, match="state_dict"):
        square(2).load_state_dict(square(1).params())
    with pytest.raises(sl.InputError, match="state_dict"):
        mixed(2).load_state_dict(copy_of(mixed(1).params()), strict=False)


def test_nor_are_copies_of_them():
    net, params = square(2), square(1).params()
    for copied in copy_of(params), copy.deepcopy(params):
        with pytest.raises(sl.InputError, match="state_dict"):
            net.load_state_dict(copied)
    net.load_state_dict({name: value.T for name, value in params.items()})
    assert_array_equal(net.predict(X), square(1).predict(X))
    assert b"singa_like" not in pickle.dumps(params)


def test_init_from_reads_images_as_the_model_did(tmp_path):
    def make():
        return sl.Net([Dense(2, name="d")], (3, 1, 1))

    make().export(tmp_path / "net.onnx")
    source = sl.import_net(tmp_path / "net.onnx", "data.image.channels=bgr")
    source.save(tmp_path / "net")
    net = make()
    net.init_from(tmp_path / "net")
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 58, 54, 40, 1, 1, 1, 24)
    blue = header + bytes([255, 0, 0, 0])
    assert_array_equal(net.predict(blue), net.predict([[255, 0, 0]]))


def copy_of(params):
    return {name: value.copy() for name, value in params.items()}
