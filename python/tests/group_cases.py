"""What test_group.py runs under mpirun: the cases that are named, in every process."""

import signal
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest

import singa_like as sl
from singa_like.layers import BatchNorm, Dense, Dropout, ReLU

X = np.random.default_rng(0).normal(size=(41, 4))
Y = (X[:, 0] > X[:, 1]).astype(int)
JOB = {
    "data": {"train": {"path": "x.npy", "labels": "y.npy"}},
    "layer": [Dense(2)],
    "device": "cpu",
    "batch_size": 8,
    "epochs": 2,
}


class Fragile(sl.Layer):
    breaks = False

    def forward(self, x):
        return x

    def backward(self, dy):
        if self.breaks:
            raise KeyError("in backward")
        return dy, []


def new_net(*more, seed=0):
    layers = [Dense(6), *more, BatchNorm(), ReLU(), Dropout(0.2), Dense(2)]
    optimizer = sl.optimizers.SGD(0.05, momentum=0.9)
    return sl.Net(layers, (4,), optimizer=optimizer, device="cpu", dtype="float64", seed=seed)


def distance(a, b):
    return max(np.abs(value - b.params()[name]).max() for name, value in a.params().items())


class Rows(sl.Module):
    """It makes two rows of each sample, for a batch norm among its children."""

    def __init__(self):
        super().__init__()
        self.inner = sl.Sequential(Dense(3), BatchNorm(), Dropout(0.2))

    def forward(self, x):
        return x + self.inner(x.reshape(2 * len(x), 3)).reshape(x.shape)


def modules(world):
    together, alone = new_net(Rows()), new_net(Rows())
    together.set_group(world)
    for count in 41, 7:
        mine = world.share(count)
        together.train_on_batch(X[mine], Y[mine])
        alone.train_on_batch(X[:count], Y[:count])
    assert distance(together, alone) < 1e-12


def is_last(world):
    return world.rank == world.size - 1


def write_data(world):
    def write():
        if world.rank == 0:
            np.save("x.npy", X)
            np.save("y.npy", Y)

    world.together(write)


def collectives(world):
    n = world.size
    assert world is sl.Group.world()
    assert world.sum(2**40 + world.rank).item() == n * 2**40 + n * (n - 1) // 2
    total = world.sum(np.arange(6, dtype="float32").reshape(2, 3).T)
    assert (total.dtype, total.tolist()) == ("float32", [[0, 3 * n], [n, 4 * n], [2 * n, 5 * n]])
    assert world.sum(np.zeros((0, 2))).shape == (0, 2)
    assert world.broadcast([2**62 + 1] if is_last(world) else None, n - 1).tolist() == [2**62 + 1]
    for count in 0, 1, 7:
        taken = np.zeros(count)
        taken[world.share(count)] = 1
        assert world.sum(taken).tolist() == [1] * count
    with pytest.raises(sl.InputError, match=r"shape \(1,\), but this one .* \(2,\)"):
        world.sum(np.ones(1 + is_last(world)))
    with pytest.raises(sl.InputError, match="gave the source 0, but this one"):
        world.broadcast(1, world.rank)
    with pytest.raises(sl.InputError, match=f"no process {n}"):
        world.broadcast(1, n)


def fit(world):
    one, many, local = new_net(), new_net(), new_net()
    settings = {"epochs": 2, "batch_size": 13, "progress": False}  # The last batch has 2.
    expected = one.fit(X, Y, group=sl.Group.alone(), **settings)
    history = many.fit(X, Y, **settings)
    assert (expected.processes, history.processes, many.group) == (1, world.size, None)
    assert history.loss == pytest.approx(expected.loss, abs=1e-12)
    assert distance(one, many) < 1e-12
    local.fit(X[:39], Y[:39], local_batchnorm=True, **settings)
    whole = new_net()
    whole.fit(X[:39], Y[:39], **settings)
    assert distance(whole, local) > 1e-4


def own_loop(world):
    one, many = new_net(), new_net(seed=world.rank)
    many.set_group(world)
    for count in 11, 1, 16:
        x, y, mine = X[:count], Y[:count], world.share(count)
        expected, found = one.train_on_batch(x, y), many.train_on_batch(x[mine], y[mine])
        assert (found.samples, found.loss) == (count, pytest.approx(expected.loss, abs=1e-12))
    for net, part in (one, slice(9)), (many, slice(9 if is_last(world) else 0)):
        loss = sl.losses.SoftmaxCrossEntropy()
        loss.forward(net.forward(X[part], train=True), Y[part], train=True)
        net.backward(loss.backward() / 9)
        net.update()
    assert distance(one, many) < 1e-12


def job(world):
    write_data(world)
    one = sl.train(JOB, group=sl.Group.alone(), progress=False)
    many = sl.train(JOB, out="run")
    assert (one.processes, many.processes) == (1, world.size)
    assert distance(one.model, many.model) < 1e-6
    assert distance(sl.load("run/model.safetensors"), many.model) == 0
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        sl.train(JOB, layer=[Dense(2), {"type": "softmax"}], progress=False)
    assert len(given) == (world.rank == 0)


def caught_failures(world):
    last = is_last(world)
    write_data(world)
    with pytest.raises(sl.InputError, match=r"missing\.prototxt"):
        sl.train("missing.prototxt" if last else JOB, progress=False)
    with pytest.raises(sl.InputError, match="validation is a pair"):
        new_net().fit(X, Y, validation=0.1 if last else None, progress=False)
    with pytest.raises(ZeroDivisionError if last else sl.Error, match="division by zero"):
        new_net().fit(X, Y, on_epoch=lambda _: 1 / (not last), progress=False)

    fragile, mine = Fragile(), world.share(len(X))
    fragile.breaks = last
    net = new_net(fragile)
    with pytest.raises(KeyError if last else sl.Error, match="in backward"):
        net.fit(X, Y, progress=False)
    net.set_group(world)
    with pytest.raises(KeyError if last else sl.Error, match="in backward"):
        net.train_on_batch(X[mine], Y[mine])
    fragile.breaks = False
    assert net.train_on_batch(X[mine], Y[mine]).samples == len(X)
    assert net.fit(X, Y, epochs=1, progress=False).processes == world.size


def interrupted(world):
    def soon(epoch):
        if epoch.epoch == 1 and is_last(world):
            signal.signal(signal.SIGALRM, signal.default_int_handler)
            signal.setitimer(signal.ITIMER_REAL, 0.05)

    write_data(world)
    sl.train(JOB, epochs=10**6, on_epoch=soon, progress=False)


def caught_interrupt(world):
    with pytest.raises(KeyboardInterrupt):
        interrupted(world)
    assert world.sum(1) == world.size


def bad_job(world):
    sl.train("missing.prototxt")


def bad_callback(world):
    new_net().fit(X, Y, on_epoch=lambda _: 1 / (not is_last(world)), progress=False)


def later_fault(world):
    with pytest.raises(sl.InputError):
        bad_job(world)
    if is_last(world):
        raise LookupError("of its own")


if __name__ == "__main__":
    assert "libmpi" not in Path("/proc/self/maps").read_text()
    for name in sys.argv[1:]:
        globals()[name](sl.Group.world())
    print(f"passed in {sl.Group.world().rank}.")
