"""SciPy's sparse matrices as samples."""

import resource

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like.layers import Concat, Dense, DiffDense, ReLU

sparse = pytest.importorskip("scipy.sparse")

RNG = np.random.default_rng(0)
X = (RNG.normal(size=(60, 12)) * (RNG.random((60, 12)) < 0.3)).astype(np.float32)
X[7] = 0
Y = X[:, :3].argmax(axis=1)


def new_net(first=Dense, input_shape=12):
    return sl.Net([first(8), ReLU(), Dense(3)], input_shape, device=sl.Device(threads=1))


def fit(net, x, **settings):
    return net.fit(x, Y, epochs=2, batch_size=16, validation=(x, Y), progress=False, **settings)


@pytest.mark.parametrize("first", [Dense, DiffDense])
@pytest.mark.parametrize(
    "kind", ["csr_matrix", "csc_array", "coo_array", "lil_matrix", "dok_array"]
)
def test_a_matrix_gives_what_its_array_does(first, kind):
    matrix, net, dense = getattr(sparse, kind)(X), new_net(first, None), new_net(first)
    assert_allclose(fit(net, matrix).validation_loss, fit(dense, X).validation_loss, rtol=1e-5)
    assert_allclose(net.predict(matrix), dense.predict(X), atol=1e-5)
    assert_allclose(net.snapshot().probabilities(matrix), dense.probabilities(X), atol=1e-5)
    assert net.evaluate(matrix, Y).loss == pytest.approx(dense.evaluate(X, Y).loss)
    assert net.train_on_batch(matrix, Y).loss == pytest.approx(dense.train_on_batch(X, Y).loss)


def test_entries_may_be_unsorted_or_repeated_and_are_left_as_they_are():
    matrix = sparse.csr_array(([1, 2, 4], [5, 0, 5], [0, 3, 3]), shape=(2, 12))
    net = new_net()
    assert_allclose(net.predict(matrix), net.predict(matrix.toarray()), atol=1e-6)
    assert matrix.indices.tolist() == [5, 0, 5]
    assert_allclose(net.predict(sparse.csr_array((2, 12))), net.predict(np.zeros((2, 12))))


def test_several_inputs_lie_side_by_side():
    def joined():
        layers = [DiffDense(4, input="a", name="h"), Concat(input=["h", "b"]), Dense(3)]
        return sl.Net(layers, inputs={"a": 10, "b": 2}, device=sl.Device(threads=1))

    net, dense, matrix = joined(), joined(), sparse.csr_array(X)
    assert_allclose(fit(net, matrix).loss, fit(dense, X).loss, rtol=1e-5)
    assert net.train_on_batch(matrix, Y).loss == pytest.approx(dense.train_on_batch(X, Y).loss)
    with pytest.raises(sl.InputError, match="hstack"):
        net.predict((matrix[:, :10], matrix[:, 10:]))


def test_only_dense_batches_can_be_normalised():
    found, expected = (fit(new_net(), x, normalize="standard") for x in (sparse.csr_array(X), X))
    assert_allclose(found.loss, expected.loss, rtol=1e-5)
    with pytest.raises(sl.InputError, match="cannot be normalised"):
        fit(new_net(DiffDense), sparse.csr_array(X), normalize="standard")


@pytest.mark.parametrize("first", [Dense, DiffDense])
def test_the_whole_matrix_is_never_dense(first):
    rows, width = 3000, 100_000  # 1.2 GB as float32.
    matrix = sparse.eye_array(rows, width, format="csr")
    net = sl.Net([first(2)], width, optimizer="sgd", device=sl.Device(threads=1))
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    net.fit(matrix, np.arange(rows) % 2, epochs=1, progress=False)
    assert net.predict(matrix).shape == (rows, 2)
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before < 500_000  # KiB


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (X[:, :5], r"12 columns, got the shape \(60, 5\)"),
        (np.where(np.arange(60)[:, None] == 2, np.nan, X), "row 3: .* value 1 is NaN"),
        (X[:9], "9 samples"),
        (X * 1j, "real numbers"),
    ],
)
def test_names_a_mistake(x, message):
    with pytest.raises(sl.InputError, match=message):
        fit(new_net(), sparse.csr_array(x))
