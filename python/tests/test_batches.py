"""Iterables of batches in fit and evaluate."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like.layers import RNN, Concat, Dense, ReLU

X = np.random.default_rng(0).normal(size=(100, 4)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)
BATCHES = [(X[i : i + 32], Y[i : i + 32]) for i in range(0, 100, 32)]


class Loader:
    """It has no length, and gives all its batches in the same memory."""

    def __iter__(self):
        buffer = np.empty((32, 4), np.float32)
        for x, y in BATCHES:
            buffer[: len(x)] = x
            yield [buffer[: len(x)], y]


def new_net(input_shape=4, rate=0.01):
    layers, adam = [Dense(8), ReLU(), Dense(3)], sl.optimizers.Adam(rate)
    return sl.Net(layers, input_shape, optimizer=adam, device=sl.Device(threads=1))


def fit(x, net=None, **settings):
    return (net or new_net()).fit(x, **{"epochs": 3, "progress": False} | settings)


@pytest.mark.parametrize(
    ("batches", "settings"),
    [
        (BATCHES, {"schedule": {"type": "cosine", "warmup": 0.2}}),
        (BATCHES, {"normalize": ([1], [2]), "accumulate": 2}),
        (Loader(), {"schedule": {"type": "step", "step_epochs": 1, "gamma": 0.5}}),
        (lambda: iter(BATCHES), {}),
    ],
)
def test_batches_give_what_their_arrays_do(batches, settings):
    net, whole = new_net(None), new_net()
    found = fit(batches, net, validation=batches, **settings)
    arrays = {"targets": Y, "batch_size": 32, "shuffle": False, "validation": (X, Y)}
    expected = fit(X, whole, **arrays, **settings)
    assert found.loss == expected.loss
    assert [e.learning_rate for e in found] == [e.learning_rate for e in expected]
    assert_allclose(found.validation_loss, expected.validation_loss, rtol=1e-6)
    assert_array_equal(net.predict(X), whole.predict(X))
    assert net.evaluate(batches).accuracy == pytest.approx(whole.evaluate(X, Y).accuracy)


def test_a_generator_gives_one_epoch():
    assert fit(iter(BATCHES), epochs=1)[0].train.samples == 100


def test_a_length_may_be_wrong():
    class Guessing(Loader):
        def __len__(self):
            return 2

    history = fit(Guessing(), schedule="linear")
    assert [e.train.samples for e in history] == [100] * 3
    assert history[0].learning_rate > history[2].learning_rate > 0


def test_early_stopping_keeps_the_best_epoch_and_writes_the_run(tmp_path):
    net, seen = new_net(rate=0.1), []
    wrong = [(x, (y + 1) % 3) for x, y in BATCHES[:2]]
    settings = {"early_stopping": 2, "monitor": "loss", "on_epoch": seen.append, "out": tmp_path}
    history = fit(Loader(), net, epochs=20, validation=wrong, **settings)
    assert (history.kept_epoch, len(history), seen) == (1, 3, list(history))
    assert sl.load(tmp_path / "model.safetensors").evaluate(wrong) == history[0].validation
    assert "batches of 32" in (tmp_path / "report.html").read_text()


def test_arrays_may_be_validated_on_batches():
    history = fit(X, targets=Y, validation=BATCHES[2:])
    assert history[0].validation.samples == 36


def test_batches_may_differ_in_length_or_have_several_inputs():
    sequences = [(np.ones((2, length, 1)), [0, 1]) for length in (3, 7)]
    net = sl.Net([RNN(4, return_sequences=False), Dense(2)], (-1, 1))
    assert fit(sequences, net)[0].train.samples == 4
    net = sl.Net([Concat(input=["a", "b"]), Dense(3)], inputs={"a": 1, "b": 3})
    named = [({"b": x[:, 1:], "a": x[:, :1]}, y) for x, y in BATCHES]
    assert fit(named, net)[0].train.samples == 100
    assert net.evaluate(named).loss == pytest.approx(net.evaluate(X, Y).loss)


def test_the_loader_may_read_the_net_and_its_exception_ends_the_run():
    net = new_net()

    def loader():
        yield BATCHES[0]
        yield X, net.classify(X)
        raise OSError("no disk")

    with pytest.raises(OSError, match="no disk"):
        fit(loader, net)
    assert net.steps == 2


def test_progress_is_shown_without_a_length(capsys):
    fit(Loader(), progress=True)
    assert "batches on " in capsys.readouterr().err


def test_pytorchs_loader():
    torch = pytest.importorskip("torch")
    samples = torch.utils.data.TensorDataset(torch.from_numpy(X), torch.from_numpy(Y))
    loader = torch.utils.data.DataLoader(samples, batch_size=32, num_workers=1)
    found, expected = (fit(x, schedule="cosine", validation=x) for x in (loader, BATCHES))
    assert (found.loss, found.validation_loss) == (expected.loss, expected.validation_loss)


class Once:
    def __init__(self):
        self.batches = iter(BATCHES)

    def __iter__(self):
        return self.batches


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(each for each in BATCHES), "generator gives each batch only once.*3 epochs"),
        (lambda: fit(BATCHES, validation=iter(BATCHES)), "each validation batch only once"),
        (lambda: fit(Once()), "must start again"),
        (lambda: fit(iter([]), epochs=1), "at least one batch"),
        (lambda: fit(Loader(), schedule="cosine"), "schedule cosine.*length"),
        (lambda: fit(Loader(), schedule={"warmup": 0.1}), "warmup.*length"),
        (lambda: fit(BATCHES, validation_fraction=0.1), "validation_fraction needs all"),
        (lambda: fit(BATCHES, normalize="standard"), '"standard" needs all'),
        (lambda: fit(BATCHES, batch_size=8), "leave out batch_size"),
        (lambda: fit(iter([BATCHES[0], X]), epochs=1), r"batch 2: expected a pair"),
        (lambda: fit([BATCHES[0], (X[:, :3], Y)]), "batch 2: .*shape"),
        (lambda: fit([BATCHES[0], (X, Y + 1)]), "batch 2: .*3"),
        (lambda: fit([(X[:2], ["a", "b"])]), "batch 1: .*class_names"),
    ],
)
def test_names_a_mistake(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()
