"""Nets whose samples have an axis of any length."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like.layers import BatchNorm, Convolution, Dense, Pooling, ReLU

pytestmark = pytest.mark.usefixtures("seeded")

RNG = np.random.default_rng(0)


class Bag(sl.Module):
    def __init__(self):
        super().__init__()
        self.table = sl.zeros(5, 2, requires_grad=True)

    def forward(self, ids):
        return self.table[ids]


def test_integer_inputs_of_any_length(tmp_path):
    class Mean(sl.Module):
        def forward(self, x):
            return x.mean(1)

    net = sl.Net([Bag(), Mean()], (-1,), input_types="int64", optimizer=sl.optimizers.Adam(0.1))
    assert (net.input_shapes, net.layers[0].output_shape) == ({"data": (-1,)}, (-1, 2))
    ids = RNG.integers(0, 2, (32, 1)) * 3 + RNG.integers(0, 2, (32, 6))
    net.fit(ids, ids[:, 0] // 3, epochs=10, progress=False)
    net.save(tmp_path / "net.safetensors")
    assert sl.load(tmp_path / "net.safetensors").classify([[4, 3], [0, 1]]).tolist() == [1, 0]

    np.save(tmp_path / "x.npy", ids)
    np.save(tmp_path / "y.npy", ids[:, 0] // 3)
    (tmp_path / "job.prototxt").write_text("""
        data { train { path: "x.npy" labels: "y.npy" } }
        input { name: "ids"\tshape: [-1] type: "int64" }
        layer { type: "bag" } layer { type: "mean" }
        optimizer { type: "adam" learning_rate: 0.1 }""")
    result = sl.train(tmp_path / "job.prototxt", epochs=5, out=tmp_path / "run", progress=False)
    assert result.model.classify([[3]]).tolist() == [1]


def test_images_of_any_size():
    def new_net(shape):
        members = [
            Convolution(4, 3, stride=2, bias_term=False),  # Adam would magnify its gradient of 0.
            BatchNorm(),
            ReLU(),
            Pooling(global_pooling=True),
            Dense(2),
        ]
        return sl.Net(members, shape, dtype="float64")

    for size in (5, 6), (9, 7):
        x = RNG.normal(size=(3, 2, *size))
        fixed, free = new_net((2, *size)), new_net((2, -1, -1))
        for net in fixed, free:
            net.train_on_batch(x, [0, 1, 0])
        assert_allclose(free.predict(x), fixed.predict(x), rtol=1e-10)


def test_a_net_whose_output_varies_can_be_fitted():
    net = sl.Net([Convolution(1, 1)], (1, -1, -1), loss="mse", optimizer=sl.optimizers.SGD(0.02))
    x = RNG.normal(size=(16, 1, 3, 5))
    net.fit(x, 2 * x, epochs=40, progress=False)
    assert_allclose(net.predict(np.ones((1, 1, 2, 2))), 2, atol=0.01)
