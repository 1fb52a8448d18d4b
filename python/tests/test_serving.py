"""What a long-lived process relies on: threads agree, and memory stays flat."""

import gc
import os
import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import singa_like as sl
from singa_like.layers import BatchNorm, Convolution, Dense, Pooling, ReLU

X = np.random.default_rng(0).normal(size=(32, 8, 8, 8)).astype(np.float32)
Y = np.arange(32) % 3


class Doubling(sl.Layer):
    def forward(self, x):
        self.save(x)
        return 2 * x

    def backward(self, dy):
        self.restore()
        return 2 * dy


@pytest.mark.parametrize("source", [lambda net: net, sl.Net.snapshot], ids=["net", "model"])
def test_threads_that_predict_at_once_agree_with_serial_calls(source):
    def fresh():
        layers = [Convolution(8, 3), BatchNorm(), ReLU(), Pooling(2, 2), Doubling(), Dense(3)]
        return source(sl.Net(layers, X.shape[1:], device="cpu"))

    def work(predictor, count):
        x = X[:count]
        inner = predictor.predict(x, layer="relu1")
        return predictor.predict(x), inner, predictor.evaluate(x, Y[:count]).loss

    serial, shared, start = fresh(), fresh(), threading.Barrier(8)
    expected = {count: work(serial, count) for count in range(1, 33)}

    def thread(seed):
        start.wait()  # So they also race for the first call, which packs the weights.
        for count in np.random.default_rng(seed).permutation(list(expected)):
            for found, right in zip(work(shared, count), expected[count], strict=True):
                assert_array_equal(found, right)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(thread, range(8)))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


def live_objects():
    """Without the up to 4,096 attribute names that Python caches, in slots chosen by address."""
    gc.collect()
    (sys._clear_internal_caches if sys.version_info >= (3, 13) else sys._clear_type_cache)()
    return sys.getallocatedblocks()


def test_memory_stays_flat_over_many_calls():
    device = sl.Device(threads=1)
    net = sl.Net([Dense(8), Doubling(), Dense(3)], X.shape[1:], device=device)
    model = net.snapshot()

    def use(rounds):
        for i in range(rounds):
            x, y = X[: 1 + i % 32].copy(), Y[: 1 + i % 32]
            net.train_on_batch(x, y)
            model.probabilities(x)
            net.forward(x, train=True)
            net.clear_saved()
            with pytest.raises(sl.InputError):
                model.predict(x[:, :2])
            if i % 16 == 0:
                net.fit(x, y, epochs=1, progress=False)
                pickle.loads(pickle.dumps(model)).predict(x)
        return live_objects(), device.memory_use()["in_use"], resident_bytes()

    before, after = use(256), use(2048)
    objects, tensors, resident = np.subtract(after, before)
    # A round that kept one object would add 2,048, or 128 in fit, and one that kept its batch
    # 66 MiB.
    assert tensors == 0
    assert objects < 100
    assert resident < 4 << 20
