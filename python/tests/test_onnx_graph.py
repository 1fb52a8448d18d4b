"""Graphs that no layers express run as one, and must give ONNX Runtime's outputs."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from test_onnx_import import Graph, onnx, onnxruntime

import singa_like as sl

LINE, VOLUME, TOKENS = (4, 9), (2, 5, 6, 4), (5, 8)


def saved(model, folder):
    path = folder / "net.onnx"
    path.write_bytes(model.SerializeToString())
    return path


def samples(g, batch=3):
    return {"x": g.rng.normal(size=(batch, *g.sample)).astype(g.dtype)}


def agree(path, feed):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    model = sl.load(sl.load(path, device="cpu").to_bytes(), device="cpu")
    actual = model.run(feed)
    assert len(actual) == len(session.get_outputs())
    for output, expected in zip(session.get_outputs(), session.run(None, feed), strict=True):
        assert_allclose(actual[output.name], expected, rtol=1e-4, atol=2e-5, strict=True)
    return model


def gelu(g, x):
    return g.Mul(g.Mul(x, g.Add(g.Erf(g.Div(x, 2**0.5)), 1.0)), 0.5)


def shuffled(g):
    x = g.Conv("x", g.w(6, 4, 1, 1))
    return g.Reshape(g.Transpose(g.Reshape(x, [0, 2, 3, 7, 6]), perm=[0, 2, 1, 3, 4]), [0, 6, 7, 6])


def residual(g):
    y = g.Add(g.Add(g.MatMul("x", g.w(8, 8)), g.w(8)), "x")
    return g.LayerNormalization(gelu(g, g.Clip(y, -1.0, 2.0)), g.w(8), g.w(8))


def excited(g):
    x = g.Conv("x", g.w(6, 4, 1, 1), g.w(6))
    x = g.Mul(x, g.Sigmoid(x))
    gate = g.HardSigmoid(g.Conv(g.GlobalAveragePool(x), g.w(6, 6, 1, 1)))
    return g.Selu(g.Add(g.Conv(g.Mul(gate, x), g.w(4, 6, 1, 1)), "x"))


def attention(g):
    q, k, v = (g.Reshape(g.MatMul("x", g.w(8, 8)), [0, 2, 5, 4]) for _ in range(3))
    scores = g.MatMul(g.Mul(q, 0.7), g.Mul(g.Transpose(k, perm=[0, 1, 3, 2]), 0.6))
    return g.MatMul(g.Softmax(scores, axis=-1), v)


def recurrent(op, gates, **attributes):
    def build(g):
        weights = g.w(2, gates * 3, 8), g.w(2, gates * 3, 3), g.w(2, gates * 6)
        x = g.Transpose("x", perm=[1, 0, 2])
        y = getattr(g, op)(x, *weights, hidden_size=3, direction="bidirectional", **attributes)
        return g.Sin(g.Transpose(y, perm=[2, 0, 1, 3]))

    return TOKENS, build


def resized(mode, rule, scale):
    scales = [1, 1, scale, 1.5]
    return None, lambda g: g.Resize("x", "", scales, mode=mode, coordinate_transformation_mode=rule)


GRAPHS = {
    "line": (LINE, lambda g: g.Relu(g.Add(g.Conv("x", g.w(4, 2, 3), group=2, pads=[2, 0]), "x"))),
    "volume": (VOLUME, lambda g: g.Conv("x", g.w(3, 2, 2, 3, 2), g.w(3), pads=[1, 0, 1, 0, 1, 1])),
    "back": (None, lambda g: g.ConvTranspose("x", g.w(4, 3, 3, 2), g.w(3), strides=[2, 3])),
    "volume back": (VOLUME, lambda g: g.ConvTranspose("x", g.w(2, 3, 3, 1, 2), strides=[2, 1, 2])),
    "average": (LINE, lambda g: g.AveragePool("x", kernel_shape=[3], pads=[1, 2], strides=[2])),
    "maximum": (VOLUME, lambda g: g.MaxPool("x", kernel_shape=[2, 2, 3], auto_pad="SAME_LOWER")),
    "nearest": resized("nearest", "asymmetric", 2),
    "linear": resized("linear", "half_pixel", 3),
    "cubic": resized("cubic", "align_corners", 2),
    "shrunk": ((1, 10, 4), resized("linear", "asymmetric", 0.7)[1]),
    "shuffled": (None, shuffled),
    "residual": (TOKENS, residual),
    "attention": (TOKENS, attention),
    "gates": (None, lambda g: g.Mul(g.HardSwish("x"), g.HardSigmoid(g.GlobalAveragePool("x")))),
    "excited": (None, excited),
    "overhang": (LINE, lambda g: g.MaxPool("x", kernel_shape=[10], strides=[2], ceil_mode=1)),
    "smooth": (None, lambda g: g.Selu(g.Elu(g.Sub(g.Softplus("x"), 1.0)))),
    "instance": (None, lambda g: g.InstanceNormalization("x", g.w(4), g.w(4))),
    "reflected": (None, lambda g: g.Pad("x", [0, 0, 2, 0, 0, 0, 1, 3], mode="reflect")),
    "backwards": (None, lambda g: g.Slice("x", [-2], [-(2**63)], [3], [-2])),
    "lstm": recurrent("LSTM", 4),
    "gru": recurrent("GRU", 3),
    "pytorch's gru": recurrent("GRU", 3, linear_before_reset=1),
    "rnn": recurrent("RNN", 1, activations=["Relu", "Tanh"]),
}


def graph_of(name, **options):
    sample, build = GRAPHS[name]
    g = Graph(**options) if sample is None else Graph(sample, **options)
    return g, build


@pytest.mark.parametrize("name", GRAPHS)
def test_it_agrees_with_onnx_runtime(tmp_path, name):
    g, build = graph_of(name)
    feed = samples(g)
    model = agree(saved(g.model(build(g)), tmp_path), feed)
    assert_array_equal(model.predict(feed["x"]), *model.run(feed).values())


@pytest.mark.parametrize("name", [name for name in GRAPHS if name != "residual"])
def test_its_gradient_is_the_derivative(tmp_path, name):
    g, build = graph_of(name, dtype=np.float64)
    net = sl.import_net(saved(g.model(build(g)), tmp_path), device="cpu")
    x, step = samples(g)["x"], samples(g)["x"] * 1e-7
    dy = g.rng.normal(size=net.predict(x).shape)
    leaf = sl.Tensor(x, "float64", requires_grad=True)
    (net(leaf) * sl.Tensor(dy, "float64")).sum().backward()
    change = ((net.predict(x + step) - net.predict(x - step)) * dy).sum() / 2
    assert (leaf.grad.numpy() * step).sum() == pytest.approx(change, rel=1e-5)


def test_it_trains_with_a_fixed_batch_and_is_quantised(tmp_path):
    g, build = graph_of("residual", batch=2)
    net = sl.import_net(saved(g.model(build(g)), tmp_path), device="cpu")
    x = samples(g, 5)["x"]
    assert_allclose(net.predict(x)[4:], net.predict(x[4:]), atol=1e-6)
    before = {name: values.copy() for name, values in net.state_dict().items()}
    net.compile(sl.optimizers.Adam(0.01), "mse")
    losses = [net.train_on_batch(x, x).loss for _ in range(3)]
    assert losses[2] < losses[0]
    assert len(before) == 4
    assert all((values != before[name]).any() for name, values in net.state_dict().items())
    assert_array_equal(pickle.loads(pickle.dumps(net)).predict(x), net.predict(x))
    assert len(repr(net) + repr(net.layers[0])) < 999
    small = sl.load(net.snapshot().quantize().to_bytes())
    assert sorted(values.dtype.name for values in small.params().values())[-1] == "int8"
    assert 0 < np.abs(small.predict(x) - net.predict(x)).max() < 0.1


def described(name, kind, shape):
    return onnx.helper.make_tensor_value_info(name, getattr(onnx.TensorProto, kind), shape)


def test_integers_branches_and_outputs_without_a_batch(tmp_path):
    g = Graph()
    count = g.ReduceSum(g.Cast("mask", to=onnx.TensorProto.INT64), keepdims=0)
    branches = {
        name: onnx.helper.make_graph(
            [onnx.helper.make_node(op, ["ids", count], [name])],
            name,
            [],
            [described(name, "INT64", None)],
        )
        for name, op in (("then_branch", "Div"), ("else_branch", "Mod"))
    }
    chosen = g.If(g.Greater(count, 2), **branches)
    model = g.model()
    del model.graph.input[:]
    model.graph.input.extend(
        [described("ids", "INT64", ["N", "T"]), described("mask", "BOOL", ["T"])]
    )
    model.graph.output.extend([described(count, "INT64", []), described(chosen, "INT64", None)])
    ids = np.array([[-7, 2**60 + 1, 5]])
    for mask in [True, True, True], [True, False, True]:
        loaded = agree(saved(model, tmp_path), {"ids": ids, "mask": np.array(mask)})
    assert loaded.run({"ids": ids, "mask": np.ones(3, bool)})[chosen][0, 1] == (2**60 + 1) // 3
    with pytest.raises(sl.InputError, match="use it with the model's run"):
        loaded.predict(np.zeros((1, 1)))
    with pytest.raises(sl.InputError, match='the input "mask" is missing'):
        loaded.run({"ids": ids})
    with pytest.raises(sl.InputError, match='input "ids"'):
        loaded.run({"ids": ids / 2, "mask": np.ones(3, bool)})


def test_functions_and_quantised_pairs(tmp_path):
    g = Graph((8,))
    leaky = onnx.helper.make_node("LeakyRelu", ["a"], ["b"])
    leaky.attribute.add(name="alpha", type=onnx.AttributeProto.FLOAT, ref_attr_name="slope")
    weight = g.DequantizeLinear(g.rng.integers(-9, 9, (8, 2), dtype=np.int8), [0.1, 0.2])
    x = g.DequantizeLinear(g.QuantizeLinear("x", 0.02, np.uint8(99)), 0.02, np.uint8(99))
    y = g.Leak(
        g.Leak(g.MatMul(g.Neg(x), weight), domain="mine", slope=0.5), domain="mine", slope=0.3
    )
    model = g.model(y)
    model.functions.append(
        onnx.helper.make_function(
            "mine", "Leak", ["a"], ["b"], [leaky], model.opset_import, ["slope"]
        )
    )
    model.opset_import.add(domain="mine", version=1)
    agree(saved(model, tmp_path), samples(g))


def test_a_graph_that_became_layers_runs_by_its_names_too(tmp_path):
    g = Graph()
    hidden = g.Relu(g.Conv("x", g.w(5, 4, 3, 3)))
    pooled = g.Squeeze(g.GlobalMaxPool(hidden), [3])
    model = agree(saved(g.model(pooled, hidden), tmp_path), samples(g))
    assert not any(name.startswith("graph.") for name in model.params())


def test_one_message_lists_all_that_is_not_supported(tmp_path):
    g = Graph()
    y = g.Relu(g.Det(g.Det(g.Erf("x", colour=1))), domain="mine")
    y = g.ScatterND(g.Cast(y, to=onnx.TensorProto.STRING), [[0]], "x", reduction="max")
    g.Unread("x")
    with pytest.raises(sl.InputError) as error:
        sl.load(saved(g.model(y), tmp_path))
    assert str(error.value).splitlines()[1:] == [
        '  Erf "v0_0": the attribute colour is not supported',
        '  Det "v1_0", Det "v2_0": the op Det is not supported',
        '  Relu "v3_0": ops of the domain "mine" are not supported',
        '  Cast "v4_0": the element type number 8 is not supported',
        '  ScatterND "v5_0": the reduction "max" is not supported',
    ]


def test_resizing_bytes_as_pytorch_aligns_corners(tmp_path):
    g = Graph((1, 7, 5), dtype=np.uint8)
    scales = g.Concat(*(g.Constant(value_floats=[1.0, s]) for s in (1.0, 1.5)), axis=0)
    y = g.Resize("x", "", scales, mode="linear", coordinate_transformation_mode="align_corners")
    model = g.model(y)
    model.producer_name = "pytorch"
    x = np.broadcast_to(np.arange(5, dtype=np.uint8) * 50, (1, 1, 7, 5))
    resized = sl.load(saved(model, tmp_path)).run({"x": x})[y]
    assert_array_equal(resized[0, 0, 0], [0, 33, 66, 100, 133, 166, 200])


def test_settings_do_not_learn_and_a_last_softmax_gives_the_probabilities(tmp_path):
    g = Graph((1, 1, 2))
    y = g.Resize("x", "", g.Concat([1.0, 1.0], [1.0, 2.0], axis=0))
    model = sl.load(saved(g.model(g.Softmax(g.Flatten(y))), tmp_path))
    x = samples(g)["x"]
    assert not model.params()
    assert_allclose(model.probabilities(x), model.predict(x), rtol=1e-6)


def test_time_is_not_taken_for_the_batch(tmp_path):
    g = Graph(TOKENS)
    y = g.RNN("x", g.w(1, 3, 8), g.w(1, 3, 3), hidden_size=3)
    model = agree(saved(g.model(y), tmp_path), samples(g))
    with pytest.raises(sl.InputError, match="use it with the model's run"):
        model.predict(samples(g)["x"])


def test_an_axis_varies_although_it_is_cut(tmp_path):
    g = Graph(("T",))
    model = sl.load(saved(g.model(g.Slice("x", [0], [64], [1])), tmp_path))
    assert [model.predict(np.ones((2, n))).shape for n in (10, 99)] == [(2, 10), (2, 64)]


def test_a_net_whose_output_varies_trains(tmp_path):
    g = Graph(("T", 4))
    net = sl.import_net(saved(g.model(g.Sigmoid(g.MatMul("x", g.w(4, 4)))), tmp_path))
    net.compile(sl.optimizers.Adam(0.01), "mse")
    x = np.ones((2, 7, 4))
    assert net.train_on_batch(x, x).loss > net.train_on_batch(x, x).loss


def test_sizes_follow_the_input_from_run_to_run(tmp_path):
    g = Graph(("T",))
    length = g.Cast(g.Gather(g.Shape("x"), [1]), to=1)
    found = g.Cast(g.Size(g.NonZero(g.Relu("x"))), to=1)
    model = sl.load(saved(g.model(g.Add(g.Mul("x", g.Sqrt(length)), g.Neg(found))), tmp_path))
    for row in [1, 1, 1, 1], [1, 1, 1, 1], [1, 0, 0, 0], [1], [1, 0, 0, 0]:
        x = np.array([row], np.float32)
        (y,) = model.run({"x": x}).values()
        assert_array_equal(y, x * len(row) ** 0.5 - 2 * sum(row))
