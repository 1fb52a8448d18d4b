"""A program written against singa_like 0.2.0, which every later version must run unchanged.

It uses what that release added, reads the files beside it, and writes into its working folder.
"""

import csv
from pathlib import Path

import numpy as np

import singa_like as sl
from singa_like import layers, losses, optimizers

HERE = Path(__file__).resolve().parent
IMAGES = (np.arange(2 * 8 * 6 * 6) * 37 % 64 / 32 - 1).reshape(2, 8, 6, 6).astype("float32")
X = np.random.RandomState(0).normal(size=(200, 4))  # NumPy keeps this generator's values.
Y = (X[:, 0] * X[:, 1] > 0).astype(int)


def close(found, expected, tolerance=1e-4):
    np.testing.assert_allclose(np.ravel(found), np.ravel(expected), rtol=0, atol=tolerance)


def load(name):
    return sl.load(HERE / f"{name}.safetensors", device="cpu")


def released(name):
    return np.loadtxt(HERE / f"{name}.txt")


class CompatResidual(sl.Module):
    def __init__(self, scale=1.0, **settings):
        super().__init__(**settings)
        self.scale = scale

    def setup(self, shape):
        self.inner = layers.Dense(shape[0])
        self.gain = sl.ones(shape, requires_grad=True)

    def forward(self, x):
        return x + self.scale * self.gain * self.inner(x.relu())


def stored_models():
    for name in "cnn", "cnn_int8":
        close(load(name).predict(IMAGES), released(name))
    close(load("cnn").quantize(IMAGES).predict(IMAGES), released("cnn"), 0.2)
    close(load("python_module").predict(X[:2]), released("python_module"))
    load("python_module").export("module.onnx")
    (outputs,) = sl.load("module.onnx").run({"data": X[:2].astype("float32")}).values()
    close(outputs, released("python_module"))

    for name in "writer", "writer_int8":
        assert load(name).generate("one two", tokens=11, temperature=0) == " three four"
    assert load("writer").embed(["one", "two three"]).shape == (2, 16)

    with (HERE / "trips.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    table = load("model")
    close(table.predict(table.encode(rows)), table.predict(HERE / "trips.csv"))
    metrics = table.evaluate(HERE / "trips.csv")
    assert metrics.auc > 0.5 and metrics.f1 > 0


def derivatives():
    w = sl.Tensor([1.0, 2.0], requires_grad=True)
    (slope,) = sl.grad((w**3).sum(), [w], create_graph=True)
    slope.sum().backward()
    assert (slope.tolist(), w.grad.tolist()) == ([3, 12], [6, 12])

    sl.manual_seed(0)
    module = CompatResidual(0.5)
    module(X)
    optimizer = optimizers.Adam(module.parameters(), learning_rate=0.05)
    for _ in range(100):
        optimizer.zero_grad()
        losses.Huber()(module(X), X).mean().backward()
        optimizer.step()
    with sl.no_grad():
        close(module.eval()(X).numpy(), X, 0.1)


def training():
    members = [layers.Dense(32), layers.GELU(), layers.Dense(2)]
    loss = losses.SoftmaxCrossEntropy(label_smoothing=0.05)
    net = sl.Net(members, loss=loss, optimizer=optimizers.AdamW(0.03), device="cpu")
    history = net.fit(
        X,
        Y,
        epochs=40,
        batch_size=32,
        validation=(X, Y),
        monitor="auc",
        schedule={"type": "plateau", "patience": 5},
        average_weights=0.8,
        sample_weight=1 + Y,
        augment={"mixup": 0.1},
        progress=False,
    )
    assert history[history.kept_epoch - 1].validation.auc > 0.95
    net.fit([(X[:100], Y[:100]), (X[100:], Y[100:])], epochs=1, progress=False)

    result = sl.fit(X, 100 + X[:, 0] - X[:, 1], epochs=30, loss="mae", progress=False)
    assert result.validation.r2 > 0.8 and result.validation.mae < 0.5


if __name__ == "__main__":
    stored_models()
    derivatives()
    training()
