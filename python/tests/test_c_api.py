"""The C API through ctypes, as a binding for another language would call it."""

import ctypes
import math
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_uint32, c_void_p
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import singa_like as sl

FILES = Path(__file__).resolve().parents[2] / "test/compat/0.2.0"
OK, BAD_INPUT, OUT_OF_MEMORY, DIVERGED = range(4)
TYPES = ["float32", "float64", "int32", "uint8", "int64", "bool"]

# The extension module finds the library's functions, wherever that is installed.
C = ctypes.CDLL(sl._native.__file__)
C.singa_last_error.restype = C.singa_version.restype = C.singa_model_class_name.restype = c_char_p
C.singa_tensor_rank.restype = C.singa_tensor_size.restype = c_size_t
C.singa_tensor_shape.restype = POINTER(c_size_t)
C.singa_tensor_values.restype = c_void_p


class Epoch(ctypes.Structure):
    _fields_ = [("epoch", c_uint32), ("figures", c_double * 5)]


OnEpoch = ctypes.CFUNCTYPE(None, POINTER(Epoch), c_void_p)


class TrainOptions(ctypes.Structure):
    _fields_ = [
        ("size", c_size_t),
        ("settings", POINTER(c_char_p)),
        ("setting_count", c_size_t),
        ("out", c_char_p),
        ("overwrite", c_int),
        ("resume", c_int),
        ("on_epoch", OnEpoch),
        ("should_stop", c_void_p),
        ("user", c_void_p),
    ]


def call(name, *arguments):
    """The status, and the handle or else the message."""
    handle = c_void_p(1)
    status = getattr(C, f"singa_{name}")(*arguments, byref(handle))
    assert (handle.value is None) == (status != OK)
    return status, handle if status == OK else C.singa_last_error().decode()


def made(name, *arguments):
    status, result = call(name, *arguments)
    assert status == OK, result
    return result


def array_of(kind, items):
    return (kind * len(items))(*items), c_size_t(len(items))


def tensor_of(array):
    code, values = TYPES.index(array.dtype.name), np.ascontiguousarray(array)
    return made(
        "tensor_create", code, *array_of(c_size_t, array.shape), c_void_p(values.ctypes.data)
    )


def taken(tensor):
    shape = C.singa_tensor_shape(tensor)[: C.singa_tensor_rank(tensor)]
    dtype = np.dtype(TYPES[C.singa_tensor_type(tensor)])
    size = C.singa_tensor_size(tensor) * dtype.itemsize
    values = ctypes.string_at(C.singa_tensor_values(tensor), size)
    C.singa_tensor_free(tensor)
    return np.frombuffer(values, dtype).reshape(shape)


def load(path):
    return made("model_load", bytes(path), b"cpu", 1)


def train(*settings, size=None, **fields):
    options = TrainOptions(
        size or ctypes.sizeof(TrainOptions), *array_of(c_char_p, settings), **fields
    )
    return call("train", bytes(FILES / "transformer/job.prototxt"), byref(options))


def test_the_version_is_the_packages():
    assert C.singa_version().decode() == sl.__version__


@pytest.mark.parametrize("dtype", TYPES)
@pytest.mark.parametrize("shape", [(2, 3), (0, 3)])
def test_a_tensor_gives_its_values_back(dtype, shape):
    array = np.arange(math.prod(shape)).reshape(shape).astype(dtype)
    assert_array_equal(taken(tensor_of(array)), array, strict=True)


def test_an_image_comes_back_with_its_channels_first(tmp_path):
    net = sl.Net([sl.layers.Convolution(5, 3)], (3, 6, 4), device="cpu")
    net.save(tmp_path / "net")
    images = np.random.default_rng(0).integers(0, 256, (2, 3, 6, 4), np.uint8)
    inputs = array_of(c_void_p, [tensor_of(images)])
    found = taken(made("model_predict", load(tmp_path / "net"), *inputs))
    assert_array_equal(found, sl.load(tmp_path / "net", device="cpu", threads=1).predict(images))


def test_rows_are_read_by_name_and_null_is_missing():
    rows = [
        {"note": "rain", "fare": None, "zone": "Z1", "end": "2024-02-01", "start": "2024-01-31"},
        {"note": None, "fare": "$9", "zone": "new", "end": "2024-01-05", "start": "2024-01-05"},
    ]
    names = array_of(c_char_p, [name.encode() for name in rows[0]])
    cells, _ = array_of(c_char_p, [cell and cell.encode() for row in rows for cell in row.values()])
    model = load(FILES / "model.safetensors")
    with pytest.warns(match="no value"):
        batch = made("model_encode_rows", model, *names, cells, c_size_t(2))
        assert_array_equal(taken(batch), sl.load(FILES / "model.safetensors").encode(rows))
    assert C.singa_model_class_name(model, c_size_t(3)) is None


def test_mistakes_are_statuses_with_messages():
    model, one = load(FILES / "cnn.safetensors"), array_of(c_size_t, [1])
    wrong = array_of(c_void_p, [tensor_of(np.zeros((1, 5)))])
    for arguments, words in [
        (("model_load", None, None, 0), "path is NULL"),
        (("model_load", bytes(FILES / "cnn.safetensors"), b"abacus", 0), "abacus"),
        (("model_load_bytes", b"nonsense", c_size_t(8), None, 0), ""),
        (("tensor_create", 9, *one, b"0000"), "9 is no singa_type"),
        (("tensor_create", 0, *one, None), "values is NULL"),
        (("tensor_create", 0, None, c_size_t(99), None), "rank must be"),
        (("model_predict", None, *wrong), "model is NULL"),
        (("model_predict", model, *wrong), "[8, 6, 6]"),
        (("model_predict", model, *array_of(c_void_p, [None])), "an input is NULL"),
        (("model_predict", model, None, c_size_t(0)), "input"),
        (("model_input_shape", model, c_size_t(1)), "no input 1"),
        (("model_embed_texts", model, *array_of(c_char_p, [b"a", None])), "texts[1] is NULL"),
        (("model_encode_rows", model, *array_of(c_char_p, [b"a"]), None, c_size_t(1)), "cells"),
        (("generation_start", model, b"once", None), "text"),
    ]:
        status, message = call(*arguments)
        assert (status, words in message) == (BAD_INPUT, True), (arguments[0], message)
    assert C.singa_model_load(b"x", None, 0, None) == BAD_INPUT
    assert call("tensor_create", 0, *array_of(c_size_t, [1 << 50]), b"0000")[0] == OUT_OF_MEMORY
    for kind in "tensor", "model", "generation":
        getattr(C, f"singa_{kind}_free")(None)


def test_each_thread_has_its_own_last_error():
    call("model_load", b"mine", None, 0)
    with ThreadPoolExecutor(1) as pool:
        assert "theirs" in pool.submit(call, "model_load", b"theirs", None, 0).result()[1]
    assert b"mine" in C.singa_last_error()


def test_training_tells_how_it_went():
    figures = []
    assert train(on_epoch=OnEpoch(lambda epoch, _: figures.append(epoch[0].figures[:])))[0] == OK
    assert np.isnan(figures).tolist() == [[False, False, False, True, True]] * 2
    assert train(b"optimizer.learning_rate=1e300")[0] == DIVERGED
    assert "epochs" in train(b"epoch=1")[1]
    assert "options.size is 8" in train(size=8)[1]
