"""A program written against singa_like 0.1.0, which every later version must run unchanged.

It uses each public name, and asserts only what the docs promise. It reads the files beside it, and
writes into a temporary folder.
"""

import contextlib
import csv
import math
import os
import pickle
import shutil
import tempfile
from pathlib import Path

import numpy as np

import singa_like as sl
from singa_like import constraints, layers, losses, optimizers

HERE = Path(__file__).resolve().parent
X = np.random.RandomState(0).normal(size=(120, 4))  # NumPy keeps this generator's values.
Y = X[:, :3].argmax(axis=1)
ONES = {"type": "constant", "value": 1}


def close(found, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.asarray(found), expected, rtol=tolerance, atol=tolerance)


@contextlib.contextmanager
def raises(kind):
    try:
        yield
    except kind:
        return
    raise AssertionError(f"no {kind.__name__} was raised")


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def small_net(**settings):
    members = [layers.Dense(16, name="hidden"), layers.ReLU(), layers.Dense(3, name="out")]
    return sl.Net(
        members, (4,), **{"optimizer": optimizers.Adam(0.03), "device": "cpu", **settings}
    )


def stored_files():
    table, expected = HERE / "flowers.csv", read_csv(HERE / "expected.csv")
    model = sl.load(HERE / "model.safetensors", device="cpu", threads=1, precision="float32")
    assert isinstance(model, sl.Model)
    probabilities = model.probabilities(table)
    assert model.classify(table).tolist() == [row["class"] for row in expected]
    close(probabilities.max(axis=1), [float(row["probability"]) for row in expected], 1e-4)
    close(model.probabilities(read_csv(table)), probabilities)
    assert model.output_shape == (len(model.class_names),)
    assert list(model.input_shapes) == ["data"]

    found = model.predict_files(table, layer="", skip_bad_images=False)
    assert isinstance(found, sl.Predictions)
    assert found.names == list(range(1, len(expected) + 1))
    close(found.outputs, model.predict(table, layer=model.summary().layers[-1].name))
    assert model.evaluate(table).samples == len(expected)

    model.save("again.safetensors")
    copies = (
        sl.load("again.safetensors"),
        sl.load(model.to_bytes()),
        pickle.loads(pickle.dumps(model)),
    )
    for copy in copies:
        close(copy.probabilities(table), probabilities)
    model.export("model.prototxt", weights="again.safetensors")
    assert model.lipschitz().p == 2
    for name, value in sl.Net.load(HERE / "model.safetensors").params().items():
        close(value, model.params()[name])
    assert sl.Net.load(HERE / "run/checkpoint.safetensors", device="cpu").steps > 0


def jobs():
    for name in "job.prototxt", "flowers.csv":
        shutil.copy(HERE / name, name)
    seen = []
    result = sl.train(
        "job.prototxt",
        "batch_size=8",
        out="fresh",
        resume=False,
        overwrite=True,
        on_epoch=seen.append,
        progress=False,
        group=sl.Group.alone(),
        epochs=2,
        optimizer={"learning_rate": 0.02},
        data={"test": {"path": "flowers.csv"}},
    )
    assert isinstance(result, sl.TrainResult)
    assert (list(result.history), result.train, result.processes) == (seen, seen[1].train, 1)
    assert result.seconds > 0
    assert (result.validation is None) == (seen[0].validation is None)
    close(result.test.loss, result.model.evaluate("flowers.csv").loss)
    close(
        sl.load("fresh/model.safetensors").predict("flowers.csv"),
        result.model.predict("flowers.csv"),
    )

    np.save("x.npy", X)
    np.save("y.npy", X @ [1, -2, 0.5, 0] + 3)
    job = {"data": {"train": {"path": "x.npy", "labels": "y.npy"}}, "layer": [layers.Dense(1)]}
    line = sl.train(job, loss="mse", optimizer=optimizers.SGD(0.5), epochs=60, progress=False).model
    close(line.predict([[1, 1, 2, 7]]), [[3]], 1e-2)
    assert line.evaluate("x.npy", targets="y.npy").rmse < 0.01


def fitting():
    net, names, seen = small_net(loss="softmax_cross_entropy", seed=1), ["a", "b", "c"], []
    history = net.fit(
        X,
        targets=np.array(names)[Y],
        epochs=20,
        batch_size=30,
        validation=(X[:40], Y[:40]),
        schedule={"type": "cosine", "warmup": 0.1},
        early_stopping=50,
        keep="best",
        monitor="loss",
        normalize="standard",
        class_names=names,
        shuffle=True,
        out="fitted",
        overwrite=True,
        on_epoch=[seen.append],
        progress=False,
        group=sl.Group.world(),
        local_batchnorm=False,
    )
    assert isinstance(history, sl.History)
    assert (len(history), list(history.epochs), history.processes, net.steps) == (20, seen, 1, 80)
    assert history.kept_epoch == 1 + np.argmin(history.validation_loss)
    assert history.loss[-1] < history.loss[0] and history.seconds > 0
    assert min(history.accuracy[-1], history.validation_accuracy[-1]) > 0.8
    last = history[-1]
    assert isinstance(last, sl.Epoch) and isinstance(last.train, sl.Metrics)
    assert (last.epoch, last.train.samples, last.validation.samples) == (20, 120, 40)
    assert last.train.rmse is None and last.learning_rate < 0.03
    assert last.seconds >= 0 and last.samples_per_second > 0
    assert (net.class_names, net.classify([[0, 0, 4, 0]]).tolist()) == (names, ["c"])
    close(net.evaluate(X, targets=Y).accuracy, np.mean(net.predict(X).argmax(axis=1) == Y))
    close(net.probabilities(X).sum(axis=1), 1)
    close(net.predict_files("x.npy").outputs, sl.load("fitted/model.safetensors").predict(X))
    close(net.snapshot().predict(X), net.predict(X))

    images = sl.Net([layers.Dense(3)], input_shape=(1, 2, 2))
    settings = {"augment": {"pad": 1, "flip": True}, "normalize": (0, 2), "progress": False}
    run = images.fit(X.reshape(-1, 1, 2, 2), Y, epochs=1, validation_fraction=0.25, **settings)
    assert 0 < run[0].validation.samples == 120 - run[0].train.samples


def saving_and_exchange():
    net = small_net(dtype="float64")
    net.train_on_batch(X, Y)
    net.save("net.safetensors", optimizer=True)
    copies = sl.Net.load("net.safetensors", device="cpu"), pickle.loads(pickle.dumps(net))
    for each in net, *copies:
        each.train_on_batch(X, targets=Y)
        close(each.predict(X), net.predict(X), 1e-12)
    assert (
        sl.Net.load("net.safetensors", optimizer=optimizers.SGD(0.5), loss="mse").learning_rate
        == 0.5
    )

    tuned = sl.Net([layers.Dense(16, name="hidden"), layers.Dense(3, name="head")], 4)
    report = tuned.init_from("net.safetensors")
    assert isinstance(report, sl.InitReport)
    assert sorted(report.loaded) == ["hidden.bias", "hidden.weight"]
    assert sorted(report.unchanged) == ["head.bias", "head.weight"] and "out.bias" in report.skipped
    tuned.freeze("hid*")
    before = tuned.params()["hidden.weight"].copy()
    tuned.train_on_batch(X, Y)
    close(tuned.params()["hidden.weight"], before, 0)

    tuned.save("tuned.safetensors")
    tuned.export("tuned.onnx")
    tuned.export("tuned.job", format="job", weights="tuned.safetensors")
    from_onnx = sl.import_net("tuned.onnx", device="cpu", data={"class_name": ["a", "b", "c"]})
    from_job = sl.import_net(
        "tuned.job", "seed=1", weights="tuned.safetensors", format="safetensors"
    )
    assert from_onnx.class_names == ["a", "b", "c"]
    for each in from_onnx, from_job:
        close(each.predict(X), tuned.predict(X))


def a_loop_of_ones_own():
    dense = layers.Dense(1, weight_filler=ONES, name="d")
    net = sl.Net([layers.Concat(input=["a", "b"]), dense], inputs={"a": 1, "b": (1,)}, device="cpu")
    net.compile(optimizer={"type": "sgd", "learning_rate": 1}, loss=losses.MSE())
    net.learning_rate = 0.1
    world = sl.Group.world()
    net.set_group(world, local_batchnorm=False)
    assert (net.layers[1], net.device.name, net.dtype, net.group.size) == (
        dense,
        "cpu",
        "float32",
        1,
    )
    assert (net.input_shapes, net.output_shape) == ({"a": (1,), "b": (1,)}, (1,))
    batch = {"a": [[2.0]], "b": [[3.0]]}
    net.forward(batch, train=True)
    net.clear_saved()
    close(net.forward(batch, train=True), [[5]])
    close(net.backward([[2.0]], input_gradients=True)[1], [[2]])
    close(net.gradients()["d.weight"], [[4], [6]])
    net.set_projection("d.bias", project=lambda bias: bias + 1)
    net.update()
    close(net.params()["d.weight"], [[0.6], [0.4]])
    close(net.params()["d.bias"], [0.8])

    summary = net.summary()
    row = summary.layers[1]
    assert isinstance(summary, sl.Summary) and isinstance(row, sl.LayerSummary)
    assert (row.name, row.type, row.output_shape, row.parameters) == ("d", "dense", (1,), 3)
    assert summary.parameters == 3 and summary.flops >= row.flops > 0
    bound = sl.Net([layers.Dense(2, weight_filler=ONES, name="d")], 3).lipschitz(p=math.inf)
    assert isinstance(bound, sl.LipschitzBound) and bound.p == math.inf
    close([bound.net, bound.layers["d"]], 3)

    assert (world.rank, world.share(count=5), world.together(work=lambda: 7)) == (0, slice(0, 5), 7)
    close(world.sum(values=[1, 2]), [1, 2])
    close(world.broadcast([3.5], source=0), [3.5])


def built_in_layers():
    x = np.array([[-1.0, 2.0]])
    sigmoid = 1 / (1 + np.exp(-x))
    slope = {"type": "constant", "value": 0.5}
    for layer, expected in [
        (layers.Dense(num_output=1, bias_term=True, weight_filler=ONES, bias_filler=ONES), [[2]]),
        (layers.DiffDense(1, bias_term=False, weight_filler=ONES), [[1]]),
        (layers.ReLU(negative_slope=0.1), [[-0.1, 2]]),
        (layers.PReLU(filler=slope, channel_shared=True, format="NCHW"), [[-0.5, 2]]),
        (layers.Sigmoid(), sigmoid),
        (layers.Swish(), x * sigmoid),
        (layers.Tanh(), np.tanh(x)),
        (layers.Softmax(), np.exp(x) / np.exp(x).sum()),
        (layers.Clip(min=0, max=1), [[0, 1]]),
        (layers.Identity(), x),
        (layers.Dropout(dropout_ratio=0.3), x),
        (layers.Bias(param={"filler": ONES}), x + 1),
        (layers.Scale(param={"filler": slope}), x / 2),
        (layers.BatchNorm(epsilon=3, scale=4, bias=[1, 0], frozen=True), [[-1, 4]]),
        (layers.BatchNorm(factor=0.2, scale_filler=slope, bias_filler=ONES), 1 + x / 2),
        (layers.BatchNorm(scale_decay=0.1, defer_stats=True), x),
    ]:
        close(layer(x), expected, 1e-4)
    close(layers.Add()([x, x]), 2 * x)
    close(layers.Concat(axis=1)([x, x]), [[-1, 2, -1, 2]])
    close(layers.Slice(slice_point=1, axis=1)(x)[1], [[2]])
    close(layers.Split(output_size=3)(x)[2], x)

    image = np.arange(9.0).reshape(1, 1, 3, 3)
    sides = {"kernel_h": 3, "kernel_w": 1, "stride_h": 1, "stride_w": 2, "pad_h": 0, "pad_w": 0}
    square = {"kernel_size": 2, "stride": 1, "pad": 0, "dilation": 2, "group": 1}
    for layer, expected in [
        (layers.Convolution(1, **square, weight_filler=ONES, bias_filler=ONES), [17]),
        (layers.Convolution(num_output=1, **sides, bias_term=False, weight_filler=ONES), [9, 15]),
        (layers.Pooling(kernel_size=2, stride=2, pool="MAX", pad=0, ceil=True), [4, 5, 7, 8]),
        (layers.Pooling(pool="AVE", **sides), [3, 5]),
        (layers.Pooling(pool="AVE", global_pooling=True), [4]),
        (layers.LRN(local_size=1, alpha=1, beta=1, k=2), (image / (2 + image**2)).ravel()),
    ]:
        close(layers.Flatten()(layer(image))[0], expected)

    rnn = layers.RNN(
        hidden_size=3,
        num_stacks=2,
        dropout=0.1,
        input_mode="linear",
        direction="bidirectional",
        rnn_mode="lstm",
        return_sequences=False,
    )
    assert rnn(np.ones((2, 5, 4))).shape == (2, 6)


def a_layer_alone():
    bn = layers.BatchNorm(momentum=0.9, name="bn").to(device="cpu").astype(dtype="float64")
    assert bn.setup(shape=(1,)) == bn.output_shape == (1,)
    assert (bn.name, bn.layer_type, bn.param_names()[0]) == ("bn", "batchnorm", "bn.weight")
    bn.set_param("weight", values=2)
    close(bn.forward(sl.Tensor([[1.0], [3.0]]), train=True), [[-2], [2]])
    dx, gradients = bn.backward(dy=sl.Tensor([[1.0], [1.0]]))
    close(dx, 0)
    optimizers.SGD(1).apply(bn, gradients, learning_rate=0.5)
    close(bn.params["bias"], [-1])
    close(bn.param_values()[2], [0.2])
    bn.clear_saved()


class Gain(sl.Layer):
    layer_type = "compat_gain"

    def __init__(self, start=1.0, **settings):
        super().__init__(**settings)
        self.start = start

    def setup(self, shape):
        self.add_param("gain", shape=shape, filler=self.start, learnable=True)

    def forward(self, x, train):
        assert 0 <= self.uniform_like(x).min().item() < 1
        self.save(x)
        return x * self.params["gain"]

    def backward(self, dy):
        return dy * self.params["gain"], [(dy * self.restore()).sum(0)]


class HalfSquare(sl.Loss):
    def forward(self, prediction, target):
        self.save(prediction - target)
        return ((prediction - target) ** 2).sum(1) / 2

    def backward(self):
        return self.restore()


def written_in_python():
    assert (layers.Layer, losses.Loss, optimizers.Optimizer) == (sl.Layer, sl.Loss, sl.Optimizer)
    net = sl.Net([Gain(2.0, name="g")], (4,), loss=HalfSquare(), optimizer=optimizers.SGD(0.5))
    net.fit(X, 3 * X, epochs=30, progress=False)
    close(net.params()["g.gain"], 3, 1e-3)
    net.save("gain.safetensors")
    again = sl.Net.load("gain.safetensors", loss=HalfSquare())
    assert again.layers[0].start == 2.0 and again.evaluate(X, 3 * X).loss < 1e-5


def losses_and_optimizers():
    log2 = math.log(2)
    weighted = losses.SoftmaxCrossEntropy(ignore_label=-1, class_weight=[1, 3])
    close(weighted.forward(np.zeros((2, 2)), target=[1, -1], train=True), [3 * log2, 0])
    close(weighted.backward(), [[1.5, -1.5], [0, 0]])
    close(losses.CrossEntropy()([[0.5, 0.5]], [0]), [log2])
    close(losses.BinaryCrossEntropy()([[0.5]], [[1.0]]), [log2])
    close(losses.SigmoidCrossEntropy()([[0.0]], [[1.0]]), [log2])
    close(losses.MSE()([[1.0, 2.0]], [[0.0, 0.0]]), [2.5])

    adam = {"beta_1": 0.8, "beta_2": 0.9, "delta": 1e-9}
    for optimizer, expected in [  # After one step from 1, with the gradient 2.
        (optimizers.SGD(learning_rate=0.1, momentum=0.9, weight_decay=1), 0.7),
        (optimizers.SGD(0.1, clip_norm=1), 0.9),
        (optimizers.SGD(0.1, **constraints.gradient_norm(bound=0.5)), 0.95),
        (optimizers.SGD(0.1, **constraints.l1(coefficient=1)), 0.7),
        (optimizers.SGD(0.1, **constraints.l2(coefficient=2)), 0.6),
        (optimizers.Nesterov(0.1, momentum=0.5), 0.7),
        (optimizers.AdaGrad(0.1, delta=2), 0.95),
        (optimizers.RMSProp(0.1, rho=0.75, momentum=0.5, delta=1e-9), 0.8),
        (optimizers.Adam(0.1, **adam), 0.9),
        (optimizers.AMSGrad(0.1, **adam), 0.9),
        (optimizers.AdamW(0.1, **adam, weight_decay=1), 0.8),
    ]:
        weight = np.ones(1)
        optimizer.apply(target=weight, gradient=[2.0], name="w")
        close(weight, expected)


def constrained_layers():
    def after_a_step(**settings):
        dense = layers.Dense(1, weight_filler=ONES, optimizer=optimizers.SGD(1e-9), **settings)
        net = sl.Net([dense], 4, loss="mse")
        net.train_on_batch(np.ones((1, 4)), [[0.0]])
        return dense.params["weight"]

    close(after_a_step(**constraints.max_gain(bound=1)), 0.5)
    close(after_a_step(**constraints.lipschitz(bound=1, p=math.inf)), 0.25)
    close(after_a_step(**constraints.params(constraints.max_norm(bound=1))), 0.5)
    close(after_a_step(**constraints.params(constraints.clip(low=0, high=0.3), None)), 0.3)
    both = constraints.non_negative() | constraints.spectral(coefficient=0.1)
    close(after_a_step(**constraints.params(both)), 1)
    twins = [layers.Dense(2, name="a", weight_filler=ONES), layers.Dense(2, share="a")]
    close(sl.Net(twins, 2).predict([[1, 2]]), [[6, 6]])


def sparse_rows():
    first = layers.DiffDense(2, name="first", weight_filler=ONES)
    net = sl.Net([first, layers.Dense(1, weight_filler=ONES)], 100, loss="mse", device="cpu")
    rows = sl.SparseRows(rows=[[3, 17], [3, (25, 0.5)]])
    assert (len(rows), len(rows[1:])) == (2, 1)
    close(net.predict(rows), [[4], [3]])
    evaluator = sl.Evaluator(net=net)
    root = evaluator.refresh(features=[3, 17], layer="first")
    child = evaluator.update(parent=root, changes=[(17, -1), (25, 0.5)])
    assert isinstance(child, sl.State)
    close([evaluator.evaluate(root), *evaluator.outputs(child)], [4, 3])


def tensors_and_devices():
    device = sl.Device(name="cpu", threads=1, precision="float32", winograd=False)
    assert device == sl.Device() and device.is_host and device.description and str(device) == "cpu"
    cpu = next(each for each in sl.devices() if each.name == "cpu")
    assert isinstance(cpu, sl.DeviceInfo) and cpu.available and cpu.description
    zeros = sl.Tensor.zeros(shape=(2, 3), dtype="int32", device=device)
    device.synchronize()
    device.release_memory()
    use = device.memory_use()
    assert use["reserved"] >= use["in_use"] >= 24 and use["peak"] >= 24
    assert (zeros.shape, zeros.ndim, zeros.size, len(zeros)) == ((2, 3), 2, 6, 2)
    assert (zeros.dtype, zeros.device, zeros.readonly) == ("int32", device, False)

    a = np.array([[1.0, 4.0], [9.0, 2.0]])
    t = sl.Tensor(values=a, dtype="float64", device="cpu")
    for shared in t.numpy(), np.asarray(t), np.from_dlpack(t), sl.from_dlpack(source=a).numpy():
        assert np.shares_memory(shared, a)
    for found, expected in [
        ((1 + t + t) * 2 * t - 1, (1 + 2 * a) * 2 * a - 1),
        (2 * (1 - t) / 4 + 1 / t, (1 - a) / 2 + 1 / a),
        (t**2 + 2**t, a**2 + 2**a),
        (t @ t + a.tolist() @ t, 2 * a @ a),
        ((t < 2) + (t <= 2) + (t > 2) + (t >= 2) + (t == 2) + (t != 4), [[3, 2], [3, 4]]),
        (abs(-t) + (-t).abs() + (-t).sign() + (-t).relu(), 2 * a - 1),
        (t.sqrt() + t.log().exp(), np.sqrt(a) + a),
        (t.sigmoid() + t.tanh(), 1 / (1 + np.exp(-a)) + np.tanh(a)),
        (t.maximum(other=2).minimum(other=4) + t.clip(low=2, high=4), 2 * a.clip(2, 4)),
        (t.sum(axis=0, keepdims=True) + t.mean(axis=1, keepdims=True), [[12.5, 8.5], [15.5, 11.5]]),
        (t.max(axis=0, keepdims=False) + t.min(axis=1, keepdims=False), [10, 6]),
        (t.argmax(axis=1), [1, 0]),
        (t.reshape(-1)[1:3], [4, 9]),
        (t.transpose(1, 0) + t.T, 2 * a.T),
    ]:
        close(found, expected)
    u = t.to(device=device).astype(dtype="float32").copy()
    u[0] = 1
    u += 1
    u *= 3
    u -= 2
    u /= 2
    u **= 2
    close([row.tolist() for row in u], [[4, 4], [196, 12.25]])
    assert (t[0, 1].item(), float(t[0, 1]), int(t[0, 1]), f"{t[0, 1]:.1f}") == (4, 4, 4, "4.0")
    assert t[0, 1]


def errors():
    assert issubclass(sl.InputError, ValueError) and issubclass(sl.InputError, sl.Error)
    with raises(sl.InputError):
        sl.load("absent.safetensors")
    with raises(sl.InputError):
        small_net().fit(X, Y + 1, progress=False)
    with raises(sl.DivergenceError):
        small_net(optimizer=optimizers.SGD(1e30)).fit(X, Y, progress=False)


def main():
    assert tuple(map(int, sl.__version__.split(".")[:2])) >= (0, 1)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        stored_files()
        jobs()
        fitting()
        saving_and_exchange()
        a_loop_of_ones_own()
        built_in_layers()
        a_layer_alone()
        written_in_python()
        losses_and_optimizers()
        constrained_layers()
        sparse_rows()
        tensors_and_devices()
        errors()
        os.chdir(HERE)


if __name__ == "__main__":
    main()
