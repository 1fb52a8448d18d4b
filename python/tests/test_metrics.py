"""AUC, F1, MAE and R² against scikit-learn's, and what a run does with them."""

import csv
import html
import re

import numpy as np
import pytest

import singa_like as sl
from singa_like.layers import Dense

rng = np.random.default_rng(0)
# More than one part of an evaluation, and so few distinct rows that many scores tie.
X = rng.integers(0, 3, (5000, 3)).astype(np.float64)
NOISY = X + rng.normal(size=X.shape)


@pytest.fixture
def theirs():
    return pytest.importorskip("sklearn.metrics")


def linear(outputs, loss="softmax_cross_entropy"):
    optimizer = sl.optimizers.Adam(0.02)
    return sl.Net([Dense(outputs)], input_shape=(3,), loss=loss, optimizer=optimizer, seed=1)


def fit(net, targets, **settings):
    return net.fit(X, targets, **{"epochs": 1, "progress": False} | settings)


def about(value):
    return pytest.approx(value, rel=1e-9)


@pytest.mark.parametrize("net", [(2, "softmax_cross_entropy"), (1, "sigmoid_cross_entropy")])
def test_two_classes(theirs, net):
    net, y = linear(*net), (NOISY[:, 0] > 1.5).astype(int)
    fit(net, y, epochs=3)
    found = net.evaluate(X, y)
    assert found.auc == about(theirs.roc_auc_score(y, net.probabilities(X)[:, 1]))
    assert found.f1 == about(theirs.f1_score(y, net.classify(X)))
    assert (found.mae, found.r2) == (None, None)
    assert f"auc {found.auc:#.4g}, f1 " in str(found)
    negatives = net.evaluate(X, 0 * y)
    assert (negatives.auc, negatives.f1) == (None, None)


def test_more_classes_of_which_one_never_occurs(theirs):
    net, y = linear(4), NOISY.argmax(1)
    fit(net, y)
    found, scores = net.evaluate(X, y), net.probabilities(X)
    each = [theirs.roc_auc_score(y == label, scores[:, label]) for label in range(3)]
    assert found.auc == about(np.mean(each))
    assert found.f1 == about(theirs.f1_score(y, net.classify(X), average="macro"))


def test_several_labels(theirs):
    net, y = linear(3, "sigmoid_cross_entropy"), NOISY > 1
    fit(net, y.astype(float))
    found, scores = net.evaluate(X, y.astype(float)), net.probabilities(X)
    assert found.auc == about(theirs.roc_auc_score(y, scores))
    assert found.f1 == about(theirs.f1_score(y, scores >= 0.5, average="macro"))


@pytest.mark.parametrize("width", [1, 3])
def test_regression(theirs, width):
    net, y = linear(width, "mse"), (NOISY * [1, 2, 5])[:, :width]
    fit(net, y)
    found, predicted = net.evaluate(X, y), net.predict(X).astype(np.float64)
    assert found.rmse == about(theirs.mean_squared_error(y, predicted) ** 0.5)
    assert found.mae == about(theirs.mean_absolute_error(y, predicted))
    assert found.r2 == about(theirs.r2_score(y, predicted))
    assert (found.auc, found.f1) == (None, None)
    assert net.evaluate(X, np.full_like(y, 0.1)).r2 is None


@pytest.mark.parametrize("loss", ["mae", "huber", "quantile"])
def test_other_losses_and_scaled_targets(theirs, loss):
    net, y = linear(3, loss), NOISY * [1, 20, 500] + 1000
    found = fit(net, y, scale_targets=True, validation=(X, y))[0].validation
    predicted = net.predict(X).astype(np.float64)
    assert found.rmse == about(theirs.mean_squared_error(y, predicted) ** 0.5)
    assert found.mae == about(theirs.mean_absolute_error(y, predicted))
    assert found.r2 == about(theirs.r2_score(y, predicted))


def test_several_quantiles_have_only_a_loss(tmp_path):
    net, y = linear(2, {"type": "quantile", "quantile": [0.1, 0.9]}), NOISY[:, 0]
    found = fit(net, y, validation=(X, y), out=tmp_path)[0].validation
    assert (found.rmse, found.mae, found.r2) == (None, None, None)
    assert "baseline" not in (tmp_path / "report.html").read_text().partition("<body>")[2]


@pytest.mark.parametrize(
    ("monitor", "best"), [("auc", max), ("f1", max), ("r2", max), ("mae", min), ("rmse", min)]
)
def test_the_monitored_metric_picks_the_epoch(monitor, best, tmp_path):
    classifies = monitor in ("auc", "f1")
    net = linear(3) if classifies else linear(3, "mse")
    y = NOISY.argmax(1) if classifies else NOISY
    net.learning_rate = 0.5  # So that the epochs go up and down.
    held = X[:300], y[:300]
    history = fit(net, y, epochs=8, validation=held, monitor=monitor, out=tmp_path)
    values = [getattr(epoch.validation, monitor) for epoch in history]
    assert len(set(values)) > 2
    assert values[history.kept_epoch - 1] == best(values) == getattr(net.evaluate(*held), monitor)
    rows = csv.DictReader((tmp_path / "metrics.csv").read_text().splitlines())
    assert [float(row[f"validation_{monitor}"]) for row in rows] == values


@pytest.mark.parametrize(
    ("net", "monitor", "cause"),
    [
        ((2,), "auc", "all validation samples have the same class"),
        ((2,), "f1", "no validation sample has the second class"),
        ((101,), "auc", "it is computed for up to 100 classes, and there are 101"),
        ((2,), "mae", "it needs a regression"),
        ((1, "mse"), "auc", "it needs a classifier"),
        ((1, "mse"), "r2", "the target has the same value in all validation samples"),
    ],
)
def test_an_undefined_metric_cannot_be_monitored(net, monitor, cause, tmp_path):
    net, y = linear(*net), (X[:, 0] > 1).astype(int)
    with pytest.raises(sl.InputError, match=f"no {monitor} to monitor, because {cause}"):
        fit(net, y, validation=(X, 0 * y), monitor=monitor, out=tmp_path / "run")
    assert net.steps == 0
    assert not (tmp_path / "run").exists()


def test_a_tables_report_finds_the_columns_that_matter(tmp_path):
    colours = rng.choice(["<b>red", "green", "blue"], 400)
    prices = 10 * NOISY[:400, 1] + 4 * (colours == "green") + rng.normal(size=400)
    with (tmp_path / "a.csv").open("w", newline="") as file:
        rows = zip(NOISY[:400, 0], colours, NOISY[:400, 1], prices, strict=True)
        csv.writer(file).writerows([("noise", "<i>colour", "size", "price"), *rows])
    (tmp_path / "job.prototxt").write_text("""
        data { train { path: "a.csv" } target: "price" validation_fraction: 0.25 }
        layer { type: "dense" dense_conf { num_output: 1 } }
        loss { type: "mse" } optimizer { type: "adam" learning_rate: 0.03 }
        batch_size: 32 epochs: 20
    """)
    sl.train(tmp_path / "job.prototxt", out=tmp_path / "run", progress=False)
    page = (tmp_path / "run/report.html").read_text()
    assert "<i>colour" not in page
    assert "<b>red" not in page
    words = " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())
    assert re.search(r"Rise in the loss RMSE size \S+ \S+ <i>colour \S+ \S+ noise ", words)
    assert "Always the mean, " in words
    worst = re.search(r"Error size <i>colour noise row (\d+) \S+ \S+ \S+ (\S+) (\S+)", words)
    row = int(worst[1]) - 1
    assert (float(worst[2]), worst[3]) == (NOISY[row, 1], colours[row])
