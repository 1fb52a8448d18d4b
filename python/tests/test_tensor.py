import copy
import gc
import operator
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl


def values(*shape, dtype="float32"):
    return np.random.default_rng(0).uniform(0.5, 2, shape).astype(dtype)


def unaligned(x):
    moved = np.zeros(x.nbytes + 1, "uint8")[1:].view(x.dtype).reshape(x.shape)
    moved[...] = x
    return moved


def in_records(x):
    records = np.zeros(x.shape, [("value", x.dtype), ("tag", "uint8")])
    records["value"] = x
    return records["value"]


LAYOUTS = {
    "row-major": (lambda x: x, True),
    "fortran": (np.asfortranarray, True),
    "strided": (lambda x: x[::2, 1::2], True),
    "broadcast": (lambda x: np.broadcast_to(x[0], (5, 6)), True),
    "windows": (lambda x: np.lib.stride_tricks.sliding_window_view(x[0], 3), True),
    "one reversed row": (lambda x: x[::-1][:1], True),
    "reversed": (lambda x: x[::-1, ::-1], False),
    "byte-swapped": (lambda x: x.astype(x.dtype.newbyteorder()), False),
    "unaligned": (unaligned, False),
    "records": (in_records, False),
}


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_computes_right_and_is_shared_where_it_can_be(layout, dtype):
    arrange, shared = LAYOUTS[layout]
    x = arrange(values(4, 6, dtype=dtype))
    t = sl.Tensor(x)
    assert t.dtype == dtype
    assert np.shares_memory(np.asarray(t), x) == shared
    assert_array_equal(t + t, x + x)
    assert_array_equal(t.reshape(-1), x.reshape(-1))
    assert_allclose(t.sum(0), x.sum(0), rtol=1e-6)
    assert_allclose(t @ t.T, x @ x.T, rtol=1e-5)


@pytest.mark.parametrize(
    ("given", "held"),
    [("bool", "uint8"), ("int8", "int32"), ("uint16", "int32"), ("float16", "float32")],
)
def test_other_types_convert_exactly(given, held):
    x = np.array([0, 1, -3]).astype(given)
    assert sl.Tensor(x).dtype == held
    assert sl.Tensor(x).tolist() == x.tolist()


def test_labels_fit_up_to_the_limits_of_int32():
    assert sl.Tensor([-(2**31), 2**31 - 1]).tolist() == [-(2**31), 2**31 - 1]
    assert sl.Tensor([2**40], "float64").item() == 2**40


@pytest.mark.parametrize(
    "make",
    [
        lambda: sl.Tensor([2**31], "int32"),
        lambda: sl.Tensor(np.array([2**64 - 1], "uint64")),
        lambda: sl.Tensor([2**70]),
        lambda: sl.Tensor([1j]),
        lambda: sl.Tensor(["1"]),
        lambda: sl.Tensor(None),
        lambda: sl.Tensor(np.ma.array([1.0, 2.0], mask=[0, 1])),
        lambda: sl.Tensor([-1], "uint8"),
        lambda: sl.Tensor([1], "int16"),
        lambda: sl.Tensor([np.nan]).astype("int32"),
        lambda: sl.Tensor([256.0]).astype("uint8"),
        lambda: sl.Tensor([2**30]) * 2,
        lambda: sl.Tensor([2**30] * 2).sum(),
        lambda: sl.Tensor([2**16]) @ sl.Tensor([2**16]),
        lambda: sl.Tensor([1, 2]).item(),
        lambda: sl.Tensor([1, 2]).sum(1),
        lambda: sl.Tensor([1, 2]).reshape(3, -1),
        lambda: sl.Tensor([1, 2]) + sl.Tensor([1, 2, 3]),
        lambda: sl.Tensor([1, 2]) @ sl.Tensor([1, 2, 3]),
        lambda: sl.Tensor([1]).to("tpu"),
    ],
)
def test_what_would_be_wrong_is_refused(make):
    with pytest.raises(sl.InputError):
        make()


@pytest.mark.parametrize("shape", [(), (0,), (3, 0)])
def test_shapes_without_axes_or_values(shape):
    assert np.asarray(sl.Tensor(np.ones(shape)) + 1).shape == shape
    assert sl.Tensor.zeros(shape).sum().item() == 0


def test_memory_lives_as_long_as_anything_shows_it():
    x = values(1000)
    alive, last = weakref.ref(x), x[-1]
    view = np.asarray(sl.Tensor(x)[500:])
    del x
    gc.collect()
    assert alive() is not None
    assert view[-1] == last
    del view
    assert alive() is None


def test_read_only_memory_is_never_written():
    x = values(2, 3)
    x.flags.writeable = False
    t = sl.Tensor(x)
    views = [t, t.T, t[0], t[::2], t.reshape(6), t.astype("float32"), t.to("cpu"), sl.Tensor(t)]
    for view in views:
        with pytest.raises(sl.InputError, match="read-only"):
            operator.iadd(view, 1)
        with pytest.raises(sl.InputError, match="read-only"):
            view[0] = 1
        for array in (np.asarray(view), view.numpy()):
            with pytest.raises(ValueError, match="WRITEABLE"):
                array.flags.writeable = True
        assert not np.shares_memory(np.from_dlpack(view), x)
    assert not t.copy().readonly
    assert not (t + 1).readonly


def test_in_place_operators_read_overlapping_wraps_first():
    x = values(40, 40)
    expected = x + x.T
    t = sl.Tensor(x)
    t += sl.Tensor(x.T)
    assert_array_equal(x, expected)
    with pytest.raises(sl.InputError, match="in place"):
        operator.iadd(t[0], t)
    with pytest.raises(sl.InputError, match="in place"):
        operator.imul(sl.Tensor([1]), 0.5)


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "pow", "lt", "le", "gt", "ne"])
def test_operators_broadcast_as_numpy_does(name):
    op, x, y = getattr(operator, name), values(3, 4), values(4)
    assert_allclose(op(sl.Tensor(x), sl.Tensor(y)), op(x, y), rtol=1e-6)
    assert_allclose(op(sl.Tensor(x), y), op(x, y), rtol=1e-6)
    assert_allclose(op(1.5, sl.Tensor(x)), op(1.5, x), rtol=1e-6)


def test_types_of_results():
    whole, single = sl.Tensor([2**24 + 1]), sl.Tensor([2**24], "float32")
    assert (whole + 2).tolist() == [2**24 + 3]
    assert (whole == single).tolist() == [0]
    assert (sl.Tensor([3]) / 2).tolist() == [1.5]
    assert (sl.Tensor([200], "uint8") * 2).tolist() == [400]
    assert (single * 0.1).dtype == "float32"
    assert (single * np.ones(1)).dtype == "float64"


@pytest.mark.parametrize("name", ["abs", "sign", "sqrt", "exp", "log", "tanh"])
def test_functions(name):
    x = values(5)
    assert_allclose(getattr(sl.Tensor(x), name)(), getattr(np, name)(x), rtol=1e-6)


def test_activations_and_bounds():
    t = sl.Tensor([-1.0, 0.0, 3.0])
    assert t.relu().tolist() == [0, 0, 3]
    assert t.sigmoid()[1].item() == 0.5
    assert t.clip(-0.5, 2).tolist() == [-0.5, 0, 2]


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)])
@pytest.mark.parametrize("name", ["sum", "mean", "max", "min"])
def test_reductions(name, axis):
    x = values(2, 3, 4)
    for keepdims in (False, True):
        expected = getattr(x, name)(axis, keepdims=keepdims)
        got = getattr(sl.Tensor(x), name)(axis, keepdims=keepdims)
        assert got.shape == expected.shape
        assert_allclose(got, expected, rtol=1e-6)
    assert getattr(np, name)(sl.Tensor(x)) == getattr(np, name)(x)


def test_argmax_and_products():
    x, v = values(2, 3, 4), values(4)
    assert sl.Tensor(x).argmax().item() == x.argmax()
    assert_array_equal(sl.Tensor(x).argmax(1), x.argmax(1))
    assert_allclose(sl.Tensor(x) @ v, x @ v, rtol=1e-6)
    assert_allclose(sl.Tensor(v) @ v, v @ v, rtol=1e-6)


@pytest.mark.parametrize(
    "key",
    [1, -1, (0, 2, 3), np.s_[1:, 1], np.s_[:, 2:1], np.s_[::-1], np.s_[..., None, ::2], [1, 0]],
)
def test_indexing(key):
    x = values(2, 3, 4)
    t = sl.Tensor(x.copy())
    assert t[key].shape == x[key].shape
    assert_array_equal(t[key], x[key])
    t[key] = x[key] = 7
    assert_array_equal(t, x)


def test_a_mask_is_never_taken_for_indices():
    labels = sl.Tensor([1, 0])
    assert labels[labels].tolist() == [0, 1]
    for mask in labels == 1, sl.Tensor([True, False]):
        assert labels[mask].tolist() == [1]
    for key in sl.Tensor([0.5, 1]), sl.Tensor([2, 0], "uint8"), [0.0, 1.0], 2:
        with pytest.raises(IndexError):
            labels[key]


def test_dlpack_shares_memory_both_ways():
    class Foreign:
        def __dlpack__(self, **options):
            return x.__dlpack__(**options)

        def __dlpack_device__(self):
            return place

    x, place = values(3, 2), (1, 0)
    assert np.shares_memory(np.from_dlpack(sl.Tensor(x).T), x)
    for convert in (sl.Tensor, sl.from_dlpack):
        assert np.shares_memory(convert(Foreign()), x)
    place = (2, 0)
    for convert in (sl.Tensor, sl.from_dlpack):
        with pytest.raises(sl.InputError, match="CPU"):
            convert(Foreign())


def test_pytorch_shares_memory_both_ways():
    torch = pytest.importorskip("torch")
    x = torch.ones(2, 3)
    torch.from_dlpack(sl.from_dlpack(x.T))[2, 1] = 5
    assert x[1, 2] == 5
    assert sl.Tensor(torch.arange(3)).tolist() == [0, 1, 2]


def test_copies_and_text():
    t = sl.Tensor([[1, 2], [3, 4]]).T
    for other in (pickle.loads(pickle.dumps(t)), copy.deepcopy(t)):
        assert other.tolist() == [[1, 3], [2, 4]]
        assert not np.shares_memory(other, t)
    assert repr(t) == "Tensor([[1, 3],\n        [2, 4]], dtype=int32)"
    assert (len(t), [row.tolist() for row in t], f"{t.mean():.2f}") == (2, t.tolist(), "2.50")


def test_devices():
    cpu = sl.devices()[0]
    assert (cpu.name, cpu.available) == ("cpu", True)
    device = pickle.loads(pickle.dumps(sl.Device("cpu", threads=1)))
    assert "1 thread" in device.description
    assert (sl.Tensor([1.0], device=device) + sl.Tensor([2.0])).item() == 3
    with pytest.raises(sl.InputError, match="did you mean 'tf32'"):
        sl.Device(precision="tf23")
