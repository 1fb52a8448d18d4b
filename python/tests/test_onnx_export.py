"""ONNX's checker and ONNX Runtime judge what we export."""

import itertools
import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl
from singa_like import layers

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

NEEDED = {
    "Add": {"input": ["data", "data"]},
    "Clip": {"min": -0.5, "max": 0.25},
    "Concat": {"input": ["data", "data"]},
    "Convolution": {"num_output": 2, "kernel_size": 3},
    "Dense": {"num_output": 3},
    "DiffDense": {"num_output": 3},
    "Ensemble": {"num_output": 2, "hidden": [4, 3]},
    "Pooling": {"kernel_size": 2},
    "RNN": {"hidden_size": 3},
    "Slice": {"slice_point": 1},
    "Attention": {"num_heads": 2},
    "Embedding": {"vocabulary": 3, "num_output": 2},
    "Multiply": {"input": ["data", "data"]},
    "Deconvolution": {"num_output": 2, "kernel_size": 3},
    "GroupNorm": {"num_groups": 1},
    "Pad": {"pad": [1, 2]},
    "Reshape": {"shape": [0, -1]},
    "Transformer": {"num_layers": 1, "num_heads": 1},
}
OF_SEQUENCES = {"Attention", "RNN", "TokenPooling", "Transformer"}
NO_DOUBLE = {
    *("Convolution", "Deconvolution", "GroupNorm", "InstanceNorm", "LRN", "RNN", "Upsample"),
    *("ELU", "GELU", "Hardsigmoid", "Hardswish", "Mish", "SELU", "Softplus"),
}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def make(stack, shape=None, **options):
    """A net whose parameters all differ, so that no two can be swapped unseen."""
    net = sl.Net(stack, input_shape=shape, device="cpu", **options)
    rng = np.random.default_rng(0)
    for layer in net.layers:
        for name, value in layer.params.items():
            layer.set_param(
                name, rng.uniform(0.5 if name.endswith("running_var") else -1, 1, value.shape)
            )
    return net


def session_of(path):
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def agree(net, path, tolerance=1e-4):
    net.export(path)
    session, again = session_of(path), sl.load(path, device="cpu")
    dtype = {"tensor(double)": np.float64, "tensor(int64)": np.int64}.get(
        session.get_inputs()[0].type, np.float32
    )
    rng = np.random.default_rng(1)
    for batch, length in (1, 10), (3, 15):
        sizes = {
            name: [length + i if size < 0 else size for i, size in enumerate(shape)]
            for name, shape in net.input_shapes.items()
        }
        feed = {
            name: (
                rng.uniform(0, 3, (batch, *shape))
                if dtype == np.int64
                else rng.normal(size=(batch, *shape))
            ).astype(dtype)
            for name, shape in sizes.items()
        }
        x = list(feed.values())
        x = x if len(x) > 1 else x[0]
        for i, (output, actual) in enumerate(
            zip(session.get_outputs(), session.run(None, feed), strict=True)
        ):
            expected = net.predict(x, layer=output.name if i else "")
            assert actual.shape == expected.shape
            assert_allclose(actual, expected, rtol=0, atol=tolerance)
        assert_allclose(again.predict(x), net.predict(x), rtol=0, atol=tolerance)
    return onnx.load(path)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", sorted({*layers.__all__} - {"Layer"}))
def test_every_layer(name, dtype, path):
    layer = getattr(layers, name)(**NEEDED.get(name, {}))
    shape = (5, 4) if name in OF_SEQUENCES else (3, 5, 4)
    net = make([layer], (5,) if name in ("Columns", "Ensemble") else shape, dtype=dtype)
    if dtype == "float64" and name in NO_DOUBLE:
        with pytest.warns(match="rounded from float64"):
            agree(net, path)
    else:
        agree(net, path, 1e-4 if dtype == "float32" else 1e-6)


@pytest.mark.parametrize("shape", [(6,), (6, 3), (6, 3, 2), (6, 2, 3, 2)])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Bias", {}),
        ("Scale", {}),
        ("PReLU", {}),
        ("PReLU", {"channel_shared": True}),
        ("PReLU", {"format": "NHWC"}),
        ("Dense", {"num_output": 3, "transpose": True}),
        ("ReLU", {"negative_slope": 0.1}),
        ("Softmax", {}),
        ("Softmax", {"axis": -1}),
        ("Flatten", {}),
        ("Clip", {"min": 0}),
        ("Clip", {"max": 0}),
        ("Add", {}),
        ("Add", {"input": ["data"] * 3}),
        ("Concat", {"input": ["data"] * 2, "axis": -1}),
        ("Slice", {"slice_point": 1, "axis": -1}),
        ("Dense", {"num_output": 2, "bias_term": False}),
        ("LRN", {"local_size": 1}),
        ("LRN", {"local_size": 3}),
        ("LRN", {"local_size": 4, "alpha": 2, "beta": 0.6, "k": 1.5}),
        ("LRN", {"local_size": 14}),
        ("LRN", {"alpha": 0, "k": 2}),
        ("LRN", {"beta": -0.5}),
    ],
)
def test_any_rank(name, settings, shape, path):
    agree(make([getattr(layers, name)(**settings)], shape), path)


@pytest.mark.parametrize("shape", [(6,), (6, 3)])
def test_batch_norm_of_rows(shape, path):
    agree(make([layers.BatchNorm(epsilon=0.01)], shape), path)


def test_convolution_settings(path):
    sides = {"kernel_size": [3, 2], "stride": [2, 1], "pad": [1, 0], "dilation": [1, 2]}
    layer = layers.Convolution(num_output=6, group=2, bias_term=False, **sides)
    agree(make([layer], (4, 9, 8)), path)


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize("shape", [(2, 6, 6), (16, 6, 7)])
def test_pooling(pool, shape, path):
    agree(make([layers.Pooling(pool=pool, global_pooling=True)], shape), path)
    for kernel, stride, ceil in itertools.product((1, 2, 3), (1, 2, 3, 4), (False, True)):
        for pad in range(kernel):
            layer = layers.Pooling(pool=pool, kernel_size=kernel, stride=stride, pad=pad, ceil=ceil)
            agree(make([layer], shape), path)


@pytest.mark.parametrize("mode", ["relu", "tanh", "lstm", "gru"])
@pytest.mark.parametrize("direction", ["unidirectional", "bidirectional"])
@pytest.mark.parametrize("sequences", [True, False])
@pytest.mark.parametrize(("stacks", "shape"), [(1, (1, 4, 2)), (2, (4, 2))])
def test_recurrent(mode, direction, sequences, stacks, shape, path):
    layer = layers.RNN(
        hidden_size=3,
        rnn_mode=mode,
        direction=direction,
        return_sequences=sequences,
        num_stacks=stacks,
    )
    agree(make([layer], shape), path)


@pytest.mark.parametrize("mode", ["tanh", "lstm", "gru"])
@pytest.mark.parametrize(
    ("stacks", "direction", "state"), [(1, "unidirectional", (3,)), (2, "bidirectional", (4, 3))]
)
@pytest.mark.parametrize("sequences", [True, False])
def test_recurrent_with_a_state_and_channels_first(mode, stacks, direction, state, sequences, path):
    parts = ["h", "c"] if mode == "lstm" else ["h"]
    layer = layers.RNN(
        hidden_size=3,
        rnn_mode=mode,
        direction=direction,
        num_stacks=stacks,
        return_sequences=sequences,
        return_state=True,
        channels_first=True,
        name="rnn",
        input=["x", *parts],
    )
    heads = [layers.Tanh(input=f"rnn:{k + 1}") for k in range(len(parts))]
    net = make(
        [layer, *heads, layers.Tanh(input="rnn")],
        inputs={"x": (2, -1), **dict.fromkeys(parts, state)},
    )
    assert len(agree(net, path).graph.output) == 1 + len(parts)


@pytest.mark.parametrize("shape", [(4, 9), (4, 7, 6), (4, 5, 6, 7), (4, -1), (4, -1, -1)], ids=str)
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("Convolution", {"num_output": 2, "kernel_size": 3, "stride": 2, "pad_end": 1, "group": 2}),
        (
            "Deconvolution",
            {"num_output": 6, "kernel_size": 3, "stride": 2, "output_pad": 1, "group": 2},
        ),
        (
            "Deconvolution",
            {"num_output": 2, "kernel_size": 2, "dilation": 2, "pad": 1, "pad_end": 0},
        ),
        ("Pooling", {"kernel_size": 3, "stride": 2, "pad_end": 1, "ceil": True}),
        ("Pooling", {"pool": "AVE", "kernel_size": 3, "stride": 2, "pad": 1, "pad_end": 0}),
        ("Pooling", {"pool": "AVE", "kernel_size": 3, "stride": 3, "pad": 1, "ceil": True}),
        (
            "Pooling",
            {
                "pool": "AVE",
                "kernel_size": 3,
                "stride": 3,
                "pad": 1,
                "ceil": True,
                "count_pad": False,
            },
        ),
        ("Pooling", {"pool": "AVE", "global_pooling": True}),
        ("Upsample", {"scale": 3}),
        ("Upsample", {"scale": 1.5}),
        ("Upsample", {"size": 21}),
        ("Upsample", {"mode": "linear", "scale": 0.7}),
        ("Upsample", {"mode": "linear", "size": 11}),
        ("Upsample", {"mode": "linear", "scale": 1.5, "align_corners": True}),
        ("Upsample", {"mode": "cubic"}),
        ("BatchNorm", {}),
        ("GroupNorm", {"num_groups": 2}),
        ("InstanceNorm", {"affine": True}),
        ("Reshape", {"shape": [2, -1]}),
        ("Transpose", {"axes": [1, -1]}),
        ("Pad", {"pad": [2, -1], "value": 0.5}),
        ("Pad", {"pad": [1, 3], "mode": "reflect"}),
        ("Reduce", {"op": "logsumexp", "axis": -1, "keep_axes": True}),
        ("Reduce", {"op": "max"}),
        ("LogSoftmax", {"axis": -1}),
        ("ELU", {"alpha": 0.3}),
        ("LRN", {"local_size": 4}),
        ("Slice", {"slice_point": 1}),
    ],
    ids=str,
)
def test_signals_images_and_volumes(name, settings, shape, path):
    agree(make([getattr(layers, name)(**settings)], shape), path)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_upsampling_to_the_size_of_a_skip_connection(mode, path):
    stack = [
        layers.Convolution(2, 3, stride=2, pad=1, name="down"),
        layers.Upsample(mode=mode, name="up", input=["down", "data"]),
        layers.Concat(input=["up", "data"]),
    ]
    agree(make(stack, (3, -1, -1)), path)


def test_branches_shared_parameters_and_a_further_head(path):
    stack = [
        layers.Dense(6, name="a", input="left"),
        layers.Dense(6, name="b", input="right", share="a"),
        layers.Tanh(name="head"),
        layers.Slice(name="cut", input="a", slice_point=[1, 3]),
        layers.Split(name="fork", input="b"),
        layers.Concat(name="out", input=["cut:1", "fork:1"]),
    ]
    net = make(stack, inputs={"left": (2, 2), "right": 4}, loss="mse")
    rng = np.random.default_rng(0)
    x = [rng.normal(1, 2, (8, 2, 2)), rng.normal(-1, 3, (8, 4))]
    net.fit(x, rng.normal(5, 2, (8, 8)), epochs=1, normalize="standard", progress=False)
    graph = agree(net, path).graph
    assert [output.name for output in graph.output][1:] == ["head"]
    assert "preprocess/mean/right" in [node.name for node in graph.node]


def test_a_classifier_has_its_normalisation_and_class_names(path):
    stack = [layers.Convolution(4, 3), layers.BatchNorm(), layers.Swish(), layers.Dense(2)]
    net = make(stack, (3, 5, 5))
    x = np.random.default_rng(0).normal(size=(8, 3, 5, 5)) + np.arange(3).reshape(3, 1, 1)
    names = ['"cat"', "Bär"]
    net.fit(x, [0, 1] * 4, epochs=1, normalize="standard", class_names=names, progress=False)
    model = agree(net, path)
    assert [node.name for node in model.graph.node[:2]] == ["preprocess/mean", "preprocess/std"]
    metadata = {entry.key: entry.value for entry in model.metadata_props}
    assert json.loads(metadata["class_names"]) == names


def test_a_regression_answers_in_its_targets_units(tmp_path, path):
    rows = np.random.default_rng(0).normal([0, 3, 20], [1, 2, 5], size=(20, 3))
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b,y", comments="")
    (tmp_path / "job.prototxt").write_text(
        'data { train { path: "rows.csv" } target: "y" } loss { type: "mse" }\n'
        'layer { type: "dense" dense_conf { num_output: 1 } } epochs: 1 device: "cpu"'
    )
    sl.train(tmp_path / "job.prototxt", out=tmp_path / "run", progress=False)
    with pytest.warns(match="table's rows"):
        model = agree(sl.load(tmp_path / "run/model.safetensors"), path)
    assert [node.name for node in model.graph.node[-2:]] == ["target/std", "target/mean"]
