import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file
from test_pretrained import CASES, checkpoint

import singa_like as sl

IMAGES = np.random.RandomState(0).uniform(-1, 1, (20, 3, 10, 10)).astype(np.float32)
IDS = [[5, 9, 3, 7, 1]]


def image_model():
    layers = [
        sl.layers.Convolution(16, 3),
        sl.layers.BatchNorm(),
        sl.layers.ReLU(),
        sl.layers.Convolution(32, 3),
        sl.layers.Dense(5),
    ]
    return sl.Net(layers, input_shape=(3, 10, 10), device="cpu").snapshot()


def distance(actual, expected):
    return np.linalg.norm(actual - expected) / np.linalg.norm(expected)


def test_a_quantized_model_is_near_its_original_and_is_saved_whole(tmp_path):
    model = image_model()
    small = model.quantize(IMAGES)
    assert 0 < distance(small.predict(IMAGES), model.predict(IMAGES)) < 0.03
    small.save(tmp_path / "small.safetensors")
    stored = load_file(tmp_path / "small.safetensors")
    assert stored["dense1.weight"].dtype == np.int8
    widened = stored["dense1.weight"] * stored["dense1.weight_scale"][:, None]
    assert distance(widened, model.state_dict()["dense1.weight"]) < 0.01
    for again in sl.load(tmp_path / "small.safetensors"), pickle.loads(pickle.dumps(small)):
        assert_array_equal(again.predict(IMAGES), small.predict(IMAGES))


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "greedy" in case])
def test_a_language_model_needs_no_samples(tmp_path, name):
    model = sl.load(checkpoint(tmp_path, name), device="cpu")
    small = model.quantize()
    assert 0 < distance(small.predict(IDS), model.predict(IDS)) < 0.03
    options = {"tokens": 6, "temperature": 0}
    assert small.generate("The", **options) == small.generate("The", cache=False, **options)
    with pytest.raises(sl.InputError, match="int8 model cannot be exported"):
        small.export(tmp_path / "out", format="transformers")


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if "greedy" in case])
def test_16_bit_weights_are_served_as_they_are(tmp_path, name):
    folder = checkpoint(tmp_path, name)
    tensors = load_file(folder / "model.safetensors")
    save_file({k: v.astype(np.float16) for k, v in tensors.items()}, folder / "model.safetensors")
    half, wide = sl.load(folder, device="cpu"), sl.load(folder, device="cpu", widen=True)
    assert {value.dtype.name for value in half.params().values()} == {"float16", "float32"}
    assert {value.dtype.name for value in wide.params().values()} == {"float32"}
    for ids in IDS, [IDS[0][:1]]:
        assert_allclose(half.predict(ids), wide.predict(ids), atol=2e-5)
    assert_allclose(sl.load(half.to_bytes()).predict(IDS), wide.predict(IDS), atol=2e-5)
    half.export(tmp_path / "out", format="transformers")
    assert_allclose(sl.load(tmp_path / "out").predict(IDS), wide.predict(IDS), atol=2e-5)


@pytest.mark.parametrize("shape", [(6, 20), (6, 4, 5, 6)])
def test_signals_and_volumes_are_calibrated_too(shape):
    members = [
        sl.layers.Convolution(8, 3, pad=1),
        sl.layers.ReLU(),
        sl.layers.Convolution(4, 2, group=2),
    ]
    model = sl.Net(members, input_shape=shape, loss="mse", device="cpu").snapshot()
    x = np.random.default_rng(0).normal(size=(8, *shape)).astype(np.float32)
    assert 0 < distance(model.quantize(x).predict(x), model.predict(x)) < 0.03
