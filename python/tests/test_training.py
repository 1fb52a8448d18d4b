"""The training arguments of fit, and the losses' classes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like import losses
from singa_like.layers import Dense, DiffDense

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3))
Y = X @ [[300, 0.001], [-200, 0], [50, 0.002]] + [1000, 0.5]


def linear(outputs, loss="mse", rate=0.3, layer=Dense):
    optimizer = sl.optimizers.SGD(rate)
    return sl.Net([layer(outputs)], (3,), loss=loss, optimizer=optimizer, dtype="float64")


def scaled(layer=Dense):
    net = linear(2, layer=layer)
    net.fit(X, Y, epochs=50, scale_targets=True, progress=False)
    return net


def test_a_loss_takes_its_own_setting_and_no_other():
    error = np.array([[-3.0, 0.5]])
    assert_allclose(losses.Huber(2)(error, 0 * error), [4.125])
    assert_allclose(losses.Quantile([0.1, 0.9])(error, [0.0]), [0.35])
    assert_allclose(losses.Focal(gamma=1)(np.zeros((1, 2)), [1]), [np.log(2) / 2])
    assert repr(losses.SigmoidFocal(label_smoothing=0.1)) == "SigmoidFocal(label_smoothing=0.1)"
    for loss, setting in (losses.MAE, "delta"), (losses.Huber, "label_smoothing"):
        with pytest.raises(TypeError, match=setting):
            loss(**{setting: 0.5})


def test_a_loss_is_differentiable():
    x = sl.Tensor(X[:4], requires_grad=True)
    (3 * losses.MAE()(x, np.zeros((4, 3)))).sum().backward()
    assert_allclose(x.grad, 3 * np.sign(X[:4]))


def test_quantiles_of_one_target_cover_their_shares_of_it():
    y = X[:, 0] * 40 + RNG.exponential(100, 200)
    net = linear(3, losses.Quantile([0.1, 0.5, 0.9]))
    net.fit(X, y, epochs=300, schedule="linear", scale_targets=True, progress=False)
    error = y[:, None] - net.predict(X)
    assert_allclose((error < 0).mean(0), [0.1, 0.5, 0.9], atol=0.025)
    pinball = np.maximum(error * [0.1, 0.5, 0.9], error * [-0.9, -0.5, -0.1])
    assert_allclose(net.evaluate(X, y).loss, pinball.sum(1).mean())


def test_sample_weights_give_weighted_least_squares_whatever_their_scale():
    y, weights = RNG.normal(size=200), RNG.exponential(size=200)
    root, design = np.sqrt(weights), np.c_[X, np.ones(200)]
    expected = design @ np.linalg.lstsq(design * root[:, None], y * root, rcond=None)[0]
    for given in weights, (weights * 1e6).tolist():
        net = linear(1)
        net.fit(X, y, epochs=150, batch_size=200, sample_weight=given, progress=False)
        assert_allclose(net.predict(X)[:, 0], expected, atol=1e-6)


@pytest.mark.parametrize(
    ("weights", "fault"),
    [
        (np.ones(3), "one weight for each of the 200"),
        (-np.ones(200), "row 1: a weight must be 0 or more"),
        (np.zeros(200), "zero"),
    ],
)
def test_bad_sample_weights_are_refused(weights, fault):
    with pytest.raises(sl.InputError, match=fault):
        linear(2).fit(X, Y, sample_weight=weights, progress=False)


def test_a_net_keeps_its_scaling_of_each_target(tmp_path):
    net = scaled()
    assert_allclose(net.predict(X), Y, rtol=1e-7)
    assert net.train_on_batch(X[:5], Y[:5]).loss < 1e-12
    net.fit(X[:20], Y[:20], epochs=1, scale_targets=True, progress=False)
    net.save(tmp_path / "net.safetensors")
    assert_allclose(sl.load(tmp_path / "net.safetensors").predict(X), Y, rtol=1e-7)

    evaluator = sl.Evaluator(scaled(DiffDense))
    assert_allclose(evaluator.outputs(evaluator.refresh([1])), [800, 0.5], rtol=1e-6)
    with pytest.raises(sl.InputError, match="for a regression"):
        linear(2, "focal").fit(X, X[:, 0] > 0, scale_targets=True, progress=False)


def test_onnx_holds_the_scaling_of_each_target(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    path = tmp_path / "net.onnx"
    scaled().export(path)
    assert_allclose(runtime.InferenceSession(path).run(None, {"data": X})[0], Y, rtol=1e-7)
    again = sl.Net.load(path)
    assert len(again.layers) == 1
    assert_allclose(again.predict(X), Y, rtol=1e-7)


def test_the_average_is_nearer_the_optimum_than_noisy_steps_are():
    y = X[:, 0] + RNG.normal(size=200)
    design = np.c_[X, np.ones(200)]
    best = design @ np.linalg.lstsq(design, y, rcond=None)[0]
    distances = []
    for decay in None, 0.999:
        net = linear(1, rate=0.1)
        net.fit(X, y, epochs=40, batch_size=4, average_weights=decay, progress=False)
        distances.append(np.abs(net.predict(X)[:, 0] - best).mean())
    assert distances[1] < distances[0] / 3
    with pytest.raises(sl.InputError, match=r"such as 0\.999"):
        net.fit(X, y, average_weights=1, progress=False)


def test_a_plateau_lowers_the_learning_rate():
    rates = []
    linear(1, rate=0.1).fit(
        X,
        X[:, 0] + 5,
        epochs=4,
        validation=(X, -X[:, 0] - 5),
        schedule={"type": "plateau", "patience": 0, "gamma": 0.5},
        on_epoch=lambda epoch: rates.append(epoch.learning_rate),
        progress=False,
    )
    assert rates == [0.1, 0.1, 0.05, 0.025]


def test_mixup_trains_on_blends_and_refuses_sparse_rows():
    labels = (X[:, 0] > 0).astype(int)
    net = linear(2, "softmax_cross_entropy")
    history = net.fit(X, labels, epochs=30, batch_size=8, augment={"mixup": 8}, progress=False)
    assert net.evaluate(X, labels).accuracy > 0.95
    assert history.loss[-1] > 1.5 * net.evaluate(X, labels).loss
    with pytest.raises(sl.InputError, match="mixup cannot blend sparse rows"):
        linear(1, layer=DiffDense).fit(sl.SparseRows([[0], [2]]), [1.0, 0.0], augment={"mixup": 1})
