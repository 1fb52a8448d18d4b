"""Graphs that become layers must give ONNX Runtime's outputs, or be refused with a reason."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

IMAGE = (4, 7, 6)


class Graph:
    """g.Relu(x) adds a node and gives its output's name. Arrays and lists become initializers."""

    def __init__(self, sample=IMAGE, *, batch="N", opset=17, dtype=np.float32, inputs=("x",)):
        self.sample, self.batch, self.opset, self.dtype = sample, batch, opset, dtype
        self.inputs, self.nodes, self.tensors = inputs, [], []
        self.rng = np.random.default_rng(0)

    def constant(self, values, name=None):
        values = np.asarray(values)
        values = values.astype(self.dtype) if values.dtype.kind == "f" else values
        self.tensors.append(onnx.numpy_helper.from_array(values, name or f"c{len(self.tensors)}"))
        return self.tensors[-1].name

    def w(self, *shape, name=None, low=-1):
        return self.constant(self.rng.uniform(low, 1, shape), name)

    def __getattr__(self, op):
        def add(*inputs, outputs=1, **attributes):
            names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
            results = [f"v{len(self.nodes)}_{k}" for k in range(outputs)]
            self.nodes.append(onnx.helper.make_node(op, names, results, **attributes))
            return results if outputs > 1 else results[0]

        return add

    def model(self, *outputs):
        kind = onnx.helper.np_dtype_to_tensor_dtype(np.dtype(self.dtype))
        describe = onnx.helper.make_tensor_value_info
        graph = onnx.helper.make_graph(
            self.nodes,
            "test",
            [describe(name, kind, [self.batch, *self.sample]) for name in self.inputs],
            [describe(name, kind, None) for name in outputs],
            self.tensors,
        )
        opsets = [onnx.helper.make_opsetid("", self.opset)]
        return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def load(model, path, **fields):
    path.write_bytes(model.SerializeToString())
    return sl.import_net(path, format="onnx-layers", device="cpu", **fields)


def agree(g, path, *outputs, tolerance=1e-5):
    net = load(g.model(*outputs), path)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    batch = 3 if g.batch == "N" else g.batch
    feed = {name: g.rng.normal(size=(batch, *g.sample)).astype(g.dtype) for name in g.inputs}
    x = [values.astype(np.result_type(values, np.float32)) for values in feed.values()]
    for k, expected in enumerate(session.run(None, feed)):
        actual = net.predict(x if len(x) > 1 else x[0], layer=outputs[k] if k else "")
        assert actual.shape == expected.shape
        assert_allclose(actual, expected, rtol=tolerance, atol=tolerance)
    return net


def refusal(model, path, **fields):
    with pytest.raises(sl.InputError) as error:
        load(model, path, **fields)
    assert str(path) in str(error.value)
    return str(error.value)


def batch_of(g, x):
    return g.Unsqueeze(g.Gather(g.Shape(x), 0), [0])


def mlp(g, x):
    return g.Gemm(x, g.w(168, 5), g.w(5))


CASES = {
    "conv": lambda g: g.Conv("x", g.w(6, 4, 3, 3), g.w(6), pads=[1, 1, 1, 1]),
    "conv_sides": lambda g: g.Conv(
        "x", g.w(6, 2, 3, 2), group=2, pads=[0, 1, 0, 1], strides=[2, 1], dilations=[1, 2]
    ),
    "conv_same": lambda g: g.Conv("x", g.w(2, 4, 3, 5), auto_pad="SAME_LOWER"),
    "max_ceil": lambda g: g.MaxPool("x", kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "max_same": lambda g: g.MaxPool("x", kernel_shape=[3, 3], auto_pad="SAME_UPPER"),
    "average_ceil": lambda g: g.AveragePool("x", kernel_shape=[2, 3], strides=[2, 2], ceil_mode=1),
    "average_padded": lambda g: g.AveragePool(
        "x", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=1
    ),
    "average_1x1": lambda g: g.AveragePool("x", kernel_shape=[1, 1]),
    "global": lambda g: g.Add(g.GlobalAveragePool("x"), g.GlobalMaxPool("x")),
    "mean": lambda g: g.ReduceMean("x", axes=[-1, -2]),
    "mean_flat": lambda g: g.Softmax(g.ReduceMean("x", axes=[2, 3], keepdims=0)),
    "batchnorm": lambda g: g.BatchNormalization(
        "x", g.w(4), g.w(4), g.w(4), g.w(4, low=0.1), epsilon=0.01
    ),
    "lrn": lambda g: g.LRN("x", size=3, alpha=0.5),
    "activations": lambda g: g.Tanh(g.Sigmoid(g.LeakyRelu("x", alpha=0.2))),
    "swish": lambda g: g.Mul(g.Sigmoid("x"), "x"),
    "prelu": lambda g: g.PRelu(g.PRelu("x", g.w(4, 1, 1)), g.w(1)),
    "clip": lambda g: g.Clip(g.Clip("x", "", 0.5), g.Constant(value_float=-0.25)),
    "bounds": lambda g: g.Min(0.5, g.Max("x", g.CastLike(-1, "x"))),
    "dropout": lambda g: g.Identity(g.Dropout("x", 0.25)),
    "channels": lambda g: g.Div(
        g.Sub(g.Mul(g.w(1, 4, 1, 1), g.Add("x", g.w(4, 1, 1))), 0.5), g.w(4, 1, 1, low=0.5)
    ),
    "constant_minus": lambda g: g.Sub(g.w(4, 1, 1), "x"),
    "folded": lambda g: g.Mul("x", g.Unsqueeze(g.Div(g.w(4), 3.0), [1, 2])),
    "sum": lambda g: g.Sum("x", g.Relu("x"), g.Tanh("x")),
    "gemm": lambda g: g.Gemm(g.Flatten("x"), g.w(5, 168), g.w(1, 5), transB=1, alpha=2.0, beta=0.5),
    "matmul": lambda g: g.Add(g.w(5), g.MatMul(g.Flatten("x"), g.Transpose(g.w(5, 168)))),
    "view": lambda g: mlp(g, g.Reshape("x", g.Concat(batch_of(g, "x"), [-1], axis=0))),
    "view_rest": lambda g: mlp(g, g.Reshape("x", [-1, 168])),
    "view_zero": lambda g: g.Reshape("x", [0, -1]),
    "squeeze": lambda g: g.Conv(
        g.Unsqueeze(g.Relu(g.Squeeze(g.GlobalMaxPool("x"), [2, 3])), [-1, 2]), g.w(2, 4, 1, 1)
    ),
    "softmax_channels": lambda g: g.Softmax("x", axis=1),
    "concat": lambda g: g.Concat("x", g.Relu("x"), axis=-1),
    "concat_flat": lambda g: g.Concat(g.Flatten("x"), g.Flatten(g.GlobalMaxPool("x")), axis=1),
    "split": lambda g: g.Concat(*reversed(g.Split("x", [2, 5], axis=2, outputs=2)), axis=2),
    "split_second": lambda g: g.Split("x", axis=1, outputs=2)[1],
    "slice": lambda g: g.Slice("x", [1, -4], [3, 2**63 - 1], [1, 3]),
    "there_and_back": lambda g: g.Transpose(
        g.Relu(g.Transpose("x", perm=[0, 2, 3, 1])), perm=[0, 3, 1, 2]
    ),
}


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("batch", ["N", 1])
def test_ops_agree(case, batch, path):
    g = Graph(batch=batch)
    agree(g, path, CASES[case](g))


@pytest.mark.parametrize("batch", [1, 4])
@pytest.mark.parametrize("rest", [-1, 168])
def test_a_fixed_batch_becomes_free(batch, rest, path):
    g = Graph(batch=batch)
    net = agree(g, path, mlp(g, g.Reshape("x", [batch, rest])))
    assert net.predict(np.zeros((7, *IMAGE), np.float32)).shape == (7, 5)


def test_old_opsets_have_attributes_and_a_softmax_over_all_later_axes(path):
    g = Graph(opset=9)
    agree(g, path, g.Flatten(g.Softmax(g.Dropout(g.Clip("x", min=-1.0, max=0.5), ratio=0.1))))


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float16, 1e-2), (np.float64, 1e-13)])
def test_other_types(dtype, tolerance, path):
    g = Graph(dtype=dtype)
    agree(g, path, mlp(g, g.Flatten("x")), tolerance=tolerance)


def test_typed_fields_hold_what_raw_data_does(path):
    g = Graph((2,))
    for name, kind in [("a", onnx.TensorProto.FLOAT16), ("b", onnx.TensorProto.DOUBLE)]:
        g.tensors.append(onnx.helper.make_tensor(name, kind, [2], [0.5, -3.0]))
    net = load(g.model(g.Add(g.Mul("x", g.Cast("a", to=1)), g.Cast("b", to=1))), path)
    assert net.predict(np.float32([[2, 1]])).tolist() == [[1.5, -6]]


@pytest.mark.parametrize(("op", "gates"), [("RNN", 1), ("GRU", 3), ("LSTM", 4)])
@pytest.mark.parametrize("directions", [1, 2])
def test_recurrent_ops_with_their_rearrangements(op, gates, directions, path):
    g = Graph((5, 3))
    options = {"hidden_size": 4, "direction": ["forward", "bidirectional"][directions - 1]}
    options |= {"linear_before_reset": 1} if op == "GRU" else {}
    zeros = g.ConstantOfShape(g.Concat([directions], batch_of(g, "x"), [4], axis=0))
    x = g.Transpose("x", perm=[1, 0, 2])
    for width in (3, 4 * directions):
        shapes = [(4 * gates, width), (4 * gates, 4), (8 * gates,)]
        weights = [g.w(directions, *shape) for shape in shapes]
        y, last = getattr(g, op)(x, *weights, "", zeros, outputs=2, **options)
        x = g.Reshape(g.Transpose(y, perm=[0, 2, 1, 3]), [0, 0, -1])
    steps = g.Transpose(x, perm=[1, 0, 2])
    agree(g, path, g.Gather(steps, -1, axis=1), steps, g.Gather(last, -1))


def test_several_inputs_and_outputs(path):
    g = Graph((3,), inputs=("left", "right"))
    hidden = g.Relu(g.Concat("left", "right", axis=1))
    net = agree(g, path, g.Softmax(hidden), g.MatMul(hidden, g.w(6, 2)), hidden)
    assert list(net.input_shapes) == ["left", "right"]


def test_it_trains_further_with_the_weights_names_and_ties(path):
    g = Graph((3,))
    weight, bias = g.w(3, 3, name="block.0.weight"), g.w(3, name="block.0.bias")
    y = g.Add(g.MatMul(g.Tanh(g.Add(g.MatMul(g.Mul("x", 0.5), weight), bias)), weight), bias)
    model = g.model(y)
    model.graph.input.append(onnx.helper.make_tensor_value_info(weight, 1, [3, 3]))
    net = load(model, path)
    scale, first, _, second = net.layers
    assert first.name == "block.0"
    before = np.array(first.params["weight"])
    net.fit(np.eye(3, dtype=np.float32), [0, 1, 2], epochs=2, progress=False)
    assert not np.array_equal(first.params["weight"], before)
    assert np.array_equal(first.params["weight"], second.params["weight"])
    assert np.array_equal(scale.params["weight"], [0.5] * 3)


def test_an_open_shape_is_asked_for(path):
    g = Graph((4, "H", "W"))
    model = g.model(g.GlobalMaxPool("x"))
    assert "give it as input_shape" in refusal(model, path)
    assert "does not suit" in refusal(model, path, input_shape=(3, 5, 5))
    assert load(model, path, input_shape=(4, 5, 5)).input_shapes == {"data": (4, 5, 5)}


def test_one_message_lists_every_obstacle_and_nothing_else(path):
    g = Graph()
    y = g.Conv(g.Erf(g.Erf("x")), g.w(4, 4, 2, 2), pads=[0, 0, 1, 1], colour=1)
    y = g.MaxPool(g.Relu(y, domain="mine"), kernel_shape=[2, 2], dilations=[2, 2])
    y = g.AveragePool(g.Relu(y), kernel_shape=[3, 3], pads=[1, 1, 1, 1])
    g.Unread("x")
    assert refusal(g.model(mlp(g, g.Flatten(y))), path).splitlines()[1:] == [
        '  Erf "v0_0", Erf "v1_0": the op Erf is not supported',
        '  Conv "v2_0": the attribute colour is not supported',
        '  Conv "v2_0": pads [0, 0, 1, 1] differ between opposite sides',
        '  Relu "v3_0": ops of the domain "mine" are not supported',
        '  MaxPool "v4_0": pooling with dilations is not supported',
        '  AveragePool "v6_0": an average that leaves its padding out (count_include_pad 0) is not'
        " supported",
    ]


REFUSED = {
    "keep the samples apart": lambda g: g.Reshape("x", [-1, 42]),
    "can only flatten": lambda g: g.GlobalMaxPool(g.Reshape("x", [0, 4, 6, 7])),
    "no layer transposes": lambda g: g.Flatten(g.Transpose("x", perm=[0, 2, 3, 1])),
    "is over axis 3": lambda g: g.Softmax("x"),
    "not one value for each channel": lambda g: g.Add("x", g.w(6)),
    "it broadcasts": lambda g: g.Add("x", g.GlobalMaxPool("x")),
    "multiplies two computed": lambda g: g.Mul("x", g.Sigmoid(g.Relu("x"))),
    "divides by 0": lambda g: g.Div("x", 0.0),
    "divides by its input": lambda g: g.Div(1.0, "x"),
    "opposite sides": lambda g: g.MaxPool("x", kernel_shape=[2, 2], auto_pad="SAME_UPPER"),
    "output 2 is used": lambda g: g.MaxPool("x", kernel_shape=[2, 2], outputs=2)[1],
    "an even size": lambda g: g.LRN("x", size=2),
    "only H and W": lambda g: g.ReduceMean("x", axes=[1]),
    "each row": lambda g: g.MatMul("x", g.w(6, 2)),
    "batch's axis": lambda g: g.Concat("x", "x", axis=0),
    "training mode": lambda g: g.Dropout("x", 0.5, True),
    "must be of type INT": lambda g: g.Flatten("x", axis=1.0),
    "do not suit": lambda g: g.Conv("x", g.w(2, 3, 1, 1)),
    "finite": lambda g: g.Mul("x", np.nan),
    "far more than the file holds": lambda g: g.Add("x", g.ConstantOfShape([2**20, 2**20])),
    'gives the value "nothing"': lambda g: g.Relu("nothing"),
}


@pytest.mark.parametrize("reason", REFUSED)
def test_what_would_differ_is_refused(reason, path):
    g = Graph()
    assert reason in refusal(g.model(REFUSED[reason](g)), path)


def scaling():
    g = Graph((2,))
    return g.model(g.Mul("x", [2.0, 3.0]))


def test_a_cut_file_is_an_error(path):
    whole = scaling().SerializeToString()
    for size in range(len(whole)):
        path.write_bytes(whole[:size])
        with pytest.raises(sl.InputError, match="cut short"):
            sl.import_net(path)


@pytest.mark.parametrize("dims", [[3], [2**40], [2**62, 2**62], [-2]])
def test_a_lying_shape_is_an_error(dims, path):
    model = scaling()
    model.graph.initializer[0].dims[:] = dims
    assert 'tensor "c0"' in refusal(model, path)


def external(**entries):
    model = scaling()
    tensor = model.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = onnx.TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))
    return model


def test_external_data_comes_only_from_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    (folder / "sub").mkdir(parents=True)
    outside = tmp_path / "model.data"
    for file in (outside, folder / "sub/data"):
        file.write_bytes(np.float32([1, 4, 5]).tobytes())
    (folder / "in").symlink_to("sub/data")
    (folder / "out").symlink_to(outside)
    (folder / "up").symlink_to(tmp_path)
    path = folder / "net.onnx"
    for location in ("sub/data", "in"):
        net = load(external(location=location, offset=4, length=8), path)
        assert net.predict(np.float32([[1, 1]])).tolist() == [[4, 5]]
    for location in (outside, "../model.data", "out", "up/model.data", "sub", ""):
        assert "own folder" in refusal(external(location=location), path)
    assert "keep it beside" in refusal(external(location="missing"), path)
    for offset in (5, 2**64 - 1):
        assert "do not fit" in refusal(external(location="in", offset=offset), path)
    assert "number of bytes" in refusal(external(location="in", offset=-4), path)
    assert "take 8 bytes" in refusal(external(location="in", length=2**50), path)
