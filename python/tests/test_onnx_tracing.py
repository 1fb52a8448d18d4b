"""What has no writer is traced. ONNX Runtime and our own import must give what it does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load_file, save_file
from test_onnx_export import make, onnx, session_of
from test_onnx_graph import GRAPHS, graph_of, samples, saved
from test_pretrained import CASES, TEXTS, checkpoint

import singa_like as sl
from singa_like import functional, layers

RNG = np.random.default_rng(0)
# None of these lengths is among those that the export tries.
SIZES = (1, 10), (3, 15), (6, 21)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def normal(*shape):
    return RNG.normal(size=shape).astype(np.float32)


def assert_gives(path, feed, expected):
    """Both runtimes give the arrays, which are the file's first outputs."""
    session = session_of(path)
    ours = sl.load(path, device="cpu").run(feed)
    for output, theirs, wanted in zip(
        session.get_outputs(), session.run(None, feed), expected, strict=False
    ):
        for actual in theirs, ours[output.name]:
            assert_allclose(actual, wanted, rtol=1e-5, atol=1e-4, strict=True)


class Of(sl.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def exported(function, path, shape=(-1, 4)):
    module = Of(function).eval()
    module(normal(2, *(8 if size < 0 else size for size in shape)))
    module.export(path, input_shape=shape)
    return module


def written_into(x):
    y = sl.zeros(*x.shape[:2], 6)
    row = y[:, 0]
    y[..., 1:5] = x
    y[:, ::2, 0] += x[:, ::2, 3]
    y *= 2
    y[y > 1] = 0.5
    return y, row


def filled_by_the_host(x):
    gains = sl.zeros(4)
    gains[1:] = sl.tensor([1.0, 2.0, 3.0])
    return x * float(gains.sum()) * gains + np.ones(x.shape, np.float32)


def in_windows(x):
    padded = functional.pad(x, (0, 0, 0, -x.shape[1] % 4))
    windows = padded.reshape(len(x) * padded.shape[1] // 4, 4, 4).softmax(1)
    return windows.reshape(len(x), -1, 4)[:, : x.shape[1]]


def heads(x):
    return x.reshape(*x.shape[:2], 2, 2).transpose(1, 2)


def places(x):
    return x.argmax(-1).long()


UNARY = "abs sign floor round ceil exp erf sin cos tan atan sinh cosh tanh asinh sigmoid silu relu"
POSITIVE = "sqrt rsqrt log log1p asin acos atanh reciprocal"
REDUCTIONS = "sum mean amax amin logsumexp var std norm"
FUNCTIONS = {
    "unary": lambda x: [getattr(x / 4, name)() for name in UNARY.split()],
    "positive": lambda x: [getattr(x.sigmoid(), name)() for name in POSITIVE.split()],
    "binary": lambda x: [2 - x, 1 / (x * x + 1), 2**x, x // 0.3, x % -0.7, x.maximum(x.flip(1))],
    "activations": lambda x: [
        functional.gelu(x),
        functional.gelu(x, "tanh"),
        functional.leaky_relu(x),
        functional.softplus(x),
        x.clip(-0.5, None),
        x.clip(x[:, :1], 1),
        x.softmax(1),
        x.log_softmax(-1),
    ],
    "logic": lambda x: [
        (x > 0) & (x <= 1) | ~(x != 0) ^ (x < -1),
        sl.where(x > 0, x > 1, x < -1),
        x.masked_fill(x < 0, -np.inf),
        (x > 0).any(1),
        (x > -2).all(2),
        x.isfinite(),
    ],
    "integers": lambda x: [
        (places(x) - 2) // 3,
        (places(x) - 2) % 3,
        places(x) ** 2 * 0.5,
        places(x).sum(1),
        places(x).cumsum(1).clip(2, 9),
        (x > 0).sum(1),
        (x * 3).int().abs(),
        functional.one_hot(places(x), 4),
    ],
    "reductions": lambda x: [
        getattr(x, name)(axis=axis, keepdims=axis == 1)
        for name in REDUCTIONS.split()
        for axis in (1, (1, 2), None)
    ],
    "more reductions": lambda x: [x.sigmoid().prod(1), x.norm(1, 2), x.argmin(1), x.cumsum(1)],
    "order": lambda x: [*x.topk(2), *x.sort(1), x.topk(x.shape[1] // 2, 1, False).values],
    "products": lambda x: [
        x @ x.mT / x.shape[1] ** 0.5,
        x @ np.arange(4, dtype=np.float32),
        sl.einsum("ntc,nsc->nts", x, x),
        sl.einsum("ntt->n", x @ x.mT),
    ],
    "views": lambda x: [
        x.flatten(1),
        x.permute(2, 0, 1),
        x.unsqueeze(1).expand(-1, x.shape[1], -1, -1),
        x[:, 1:-1, None, ::2],
        x[:, -1],
        x[:, ::-2],
        x[:, :12],
        x[..., 0][:, x.shape[1] // 2 :],
        *x.chunk(2, -1),
        x.repeat(2, 3),
        x,
        x,
    ],
    "a slice that was all of a short axis": lambda x: [x[:, :300].sum(1), x[:, :9] * 2, x],
    "joining": lambda x: [sl.concat([x, x[:, :1]], 1).flip(1), sl.stack([x, -x], -1)],
    "padding": lambda x: [
        functional.pad(x, (1, -1, 1, 0), mode, 2 if mode == "constant" else None)
        for mode in ("constant", "reflect", "replicate", "circular")
    ],
    "indices": lambda x: [
        x.gather(2, places(x)[..., None]),
        x.scatter(2, places(x)[..., None], 0.0),
        x.scatter_add(2, places(x)[..., None], x),
        x[sl.arange(len(x)), x[..., 0].argmax(1)],
        x[:, :, [3, -4]],
        x.index_select(2, [1, 1]),
    ],
    "positions": lambda x: [
        x + (sl.arange(x.shape[1]) / (x.shape[1] - 1))[:, None],
        x * sl.arange(1, x.shape[1] + 1)[:, None],
        (x @ x.mT).tril() + sl.eye(x.shape[1]) * sl.ones(x.shape[1], x.shape[1]).triu(),
    ],
    "norms": lambda x: [
        functional.layer_norm(x, 4),
        functional.rms_norm(x, x.shape[1:]),
        functional.group_norm(x.mT, 2),
    ],
    "attention": lambda x: functional.scaled_dot_product_attention(
        functional.rotate_positions(heads(x), 3), heads(x)[:, :1], heads(x)[:, 1:], is_causal=True
    ),
    "halves": lambda x: x.astype("float16").float(),
    "writes in place": written_into,
    "values of the host": filled_by_the_host,
    "windows": in_windows,
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_operations_with_a_free_batch_and_length(name, path):
    module = exported(FUNCTIONS[name], path)
    for batch, length in SIZES:
        x = normal(batch, length, 4)
        y = module(x)
        assert_gives(
            path,
            {"data": x},
            [each.numpy() for each in (y if isinstance(y, list | tuple) else [y])],
        )


class Segmenter(sl.Module):
    def __init__(self):
        super().__init__()
        self.stem = sl.Sequential(
            layers.Convolution(4, 3, pad=1), layers.BatchNorm(), layers.PReLU()
        )
        self.down = sl.Sequential(layers.Pooling(kernel_size=4, stride=4), layers.LRN(local_size=2))
        self.gate, self.drop = layers.Dense(4), layers.Dropout()
        self.up = sl.tensor(normal(4, 2, 4, 4), requires_grad=True)

    def forward(self, x):
        skip = self.stem(x)
        low = self.drop(self.down(skip))
        low = low * self.gate(low.mean((2, 3))).sigmoid()[..., None, None]
        return sl.concat([functional.conv_transpose2d(low, self.up, stride=4), skip], 1)


def test_images_whose_sides_vary_apart_and_must_be_multiples(path):
    net = make([Segmenter(), layers.Pooling(kernel_size=2, stride=2)], (3, -1, -1))
    net.export(path)
    for shape in (1, 3, 12, 20), (3, 3, 28, 8):
        x = normal(*shape)
        assert_gives(path, {"data": x}, [net.predict(x)])
    names = {tensor.name for tensor in onnx.load(path).graph.initializer}
    assert names >= set(net.state_dict())


@pytest.mark.parametrize("pool", ["MAX", "AVE"])
@pytest.mark.parametrize(
    "settings",
    [
        {"global_pooling": True},
        {"kernel_size": 3, "stride": 2, "pad": 1},
        {"kernel_size": 3, "stride": 2, "ceil": True},
        {"kernel_size": 3, "stride": 3, "pad": 1, "ceil": True},
        {"kernel_size": 2, "stride": 3, "pad": 1, "ceil": True},
    ],
)
def test_pooling_of_any_size(pool, settings, path):
    net = make([layers.Pooling(pool=pool, **settings)], (2, -1, -1))
    net.export(path)
    for side in 9, 10, 11:
        x = normal(2, 2, side, side + 5)
        assert_gives(path, {"data": x}, [net.predict(x)])


def masked_ids(batch, length):
    mask = np.arange(length) < RNG.integers(1, length + 1, (batch, 1))
    return RNG.integers(0, 9, (batch, length)), mask.astype(np.int64)


@pytest.mark.parametrize("pool", ["mean", "max", "first", "last"])
def test_padded_texts(pool, path):
    stack = [
        layers.Embedding(9, 8, positions=30, padding=True, name="e"),
        layers.Transformer(num_layers=1, num_heads=2, pack=True, name="t", input=["e", "e:1"]),
        layers.TokenPooling(pool=pool, input=["t", "e:1"]),
        layers.Dense(3),
    ]
    net = make(stack, (-1,))
    net.export(path)
    for size in SIZES:
        ids, mask = masked_ids(*size)
        ids[mask == 0] = -1
        assert_gives(path, {"data": ids}, [net.predict(ids)])


def test_two_sequences_keep_their_own_lengths(path):
    stack = [
        layers.Embedding(9, 8, name="a", input=["ids", "mask"]),
        layers.Embedding(9, 8, name="b", input="source"),
        layers.Transformer(
            num_layers=1,
            num_heads=4,
            num_kv_heads=2,
            causal=True,
            rotary=True,
            input=["a", "mask", "b", "source_mask"],
        ),
        layers.Dense(9, axis=-1, tie="a"),
    ]
    names = "ids", "mask", "source", "source_mask"
    net = make(stack, inputs=dict.fromkeys(names, (-1,)), input_types="int64")
    net.export(path)
    for batch, length in SIZES:
        x = [*masked_ids(batch, length), *masked_ids(batch, 27 - length)]
        assert_gives(path, dict(zip(names, x, strict=True)), [net.predict(x)])
    tensors = onnx.load(path).graph.initializer
    assert [each.name for each in tensors if each.dims == [9, 8]] == ["a.weight", "b.weight"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.get("shapes")])
def test_published_models(name, tmp_path, path):
    model = sl.load(checkpoint(tmp_path, name), device="cpu")
    model.export(path)
    (given,) = session_of(path).get_inputs()
    if not CASES[name]["tokenizer"]:
        x = RNG.uniform(0, 255, (2, *model.input_shapes["data"])).astype(np.float32)
    else:
        x = np.array([model.tokenize(TEXTS[1])[:14], model.tokenize(TEXTS[1])[1:15]])
        assert_allclose(
            sl.load(path, device="cpu").predict(TEXTS[:1]), model.predict(TEXTS[:1]), atol=1e-4
        )
    assert_gives(path, {given.name: x}, [model.predict(x)])


def test_weights_that_are_held_in_16_bits(tmp_path, path):
    folder = checkpoint(tmp_path, "LlamaForCausalLM")
    tensors = load_file(folder / "model.safetensors")
    save_file({k: x.astype(np.float16) for k, x in tensors.items()}, folder / "model.safetensors")
    model, ids = sl.load(folder, device="cpu"), masked_ids(2, 10)[0]
    model.export(path)
    assert_gives(path, {session_of(path).get_inputs()[0].name: ids}, [model.predict(ids)])


class Tagger(sl.Module):
    def __init__(self):
        super().__init__()
        self.words = layers.Embedding(9, 4)
        self.reader = layers.RNN(hidden_size=3, rnn_mode="lstm", return_sequences=True)
        self.head = sl.Net([layers.Dense(4), layers.ReLU(), layers.Dense(2)], 3, device="cpu")

    def forward(self, ids, gains):
        states = self.reader(self.words(ids)) * gains[..., None]
        return states, self.head(states.mean(1))


def test_a_module_by_itself_from_examples_or_shapes(path):
    model, ids, gains = Tagger().eval(), masked_ids(3, 10)[0], normal(3, 10)
    with pytest.raises(sl.InputError, match="call it once"):
        model.export(path, ids, gains)
    expected = [y.detach().numpy() for y in model(ids, gains)]
    model.export(path, ids[:1], gains[:1])
    assert_gives(path, {"input1": ids, "input2": gains}, expected)
    assert session_of(path).get_outputs()[0].shape == ["batch", 10, 3]

    model.export(path, inputs={"ids": (-1,), "gains": (-1,)}, input_types={"ids": "int64"})
    assert_gives(path, {"ids": ids, "gains": gains}, expected)
    with pytest.raises(sl.InputError, match="an example of each input"):
        model.export(path)


class Swirl(layers.Layer):
    def forward(self, x):
        return x.sin() * x

    def backward(self, dy):
        raise NotImplementedError


def test_a_layer_with_a_backward_of_its_own(path):
    net = make([layers.Dense(4), Swirl()], (3,))
    net.export(path)
    x = normal(7, 3)
    assert_gives(path, {"data": x}, [net.predict(x)])


def caught(x):
    try:
        return x * x.sum().item()
    except sl.InputError:
        return x


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda x: x if x.sum() > 0 else -x, "outside tensor operations"),
        (lambda x: sl.tensor(np.tanh(x.numpy())), "outside tensor operations"),
        (lambda x: x[x > 0].sum() * x, "indexing by a mask"),
        (caught, "outside tensor operations"),
        (lambda x: x + sl.randn_like(x), '"random", which cannot be traced'),
        (lambda x: sum(x.unbind(1)), "loop over the batch"),
        (lambda x: x if len(x) == 1 else x - x.mean(0), "results differ"),
        (
            lambda x: x * np.arange(x.shape[1], dtype=np.float32)[:, None],
            "differs from call to call",
        ),
        (lambda x: x * np.sin(x.shape[1]).item(), "cannot be worked out"),
    ],
)
def test_what_cannot_be_traced_is_refused_with_its_cause(function, cause, path):
    class Odd(sl.Module):
        def forward(self, x):
            return function(x)

    net = sl.Net([layers.Tanh(), Odd(name="odd")], (-1, 4), device="cpu")
    with pytest.raises(sl.InputError, match=f'layer "odd" .*{cause}'):
        net.export(path)
    assert not path.exists()


@pytest.mark.parametrize("name", GRAPHS)
def test_an_imported_graph_is_written_again(name, tmp_path):
    g, build = graph_of(name)
    given = onnx.shape_inference.infer_shapes(g.model(build(g)))
    model, feed = sl.load(saved(given, tmp_path), device="cpu"), samples(g)
    model.export(tmp_path / "again.onnx")
    assert_gives(tmp_path / "again.onnx", feed, [model.predict(feed["x"])])


@pytest.mark.parametrize("normalize", ["none", "standard"])
@pytest.mark.parametrize("opset", [13, 20])
def test_an_imported_graph_is_written_with_its_new_weights(opset, normalize, tmp_path, path):
    make_node, floats = onnx.helper.make_node, onnx.TensorProto.FLOAT
    graph = onnx.helper.make_graph(
        [make_node("MatMul", ["x", "w"], ["h"]), make_node("Sin", ["h"], ["y"])],
        "net",
        [onnx.helper.make_tensor_value_info("x", floats, ["n", 3])],
        [onnx.helper.make_tensor_value_info("y", floats, ["n", 2])],
        [onnx.numpy_helper.from_array(normal(3, 2), "w")],
    )
    versions = [onnx.helper.make_opsetid("", opset)]
    onnx.save(onnx.helper.make_model(graph, opset_imports=versions), tmp_path / "given.onnx")
    net, x = sl.import_net(tmp_path / "given.onnx", device="cpu"), normal(8, 3)
    before = net.predict(x)
    net.fit(x, [0, 1] * 4, epochs=3, normalize=normalize, progress=False)
    assert abs(net.predict(x) - before).max() > 1e-3
    net.export(path)
    assert onnx.load(path).opset_import[0].version == opset
    assert_gives(path, {session_of(path).get_inputs()[0].name: x}, [net.predict(x)])


def halvings(count):
    return [layers.Convolution(2, 3, pad=1, stride=2, name=f"down{i}") for i in range(count)]


DEEP = {
    "pooling": lambda: [*halvings(7), layers.Pooling(2, 2), layers.Pooling(global_pooling=True)],
    "norm": lambda: [*halvings(7), layers.GroupNorm(1), layers.Reshape([0, -1])],
    "u-net": lambda: [*halvings(8), layers.Upsample(input=["down7", "down1"], mode="linear")],
    "shrunk": lambda: [layers.Upsample(0.7), layers.Upsample(1.1)],
    "corners": lambda: [layers.Upsample(1.7, mode="linear", align_corners=True)],
}


@pytest.mark.parametrize("name", DEEP)
def test_sizes_stay_free_after_many_strides_and_odd_scales(name, path):
    net = sl.Net(DEEP[name](), input_shape=(1, -1, -1), loss="mse")
    net.export(path)
    x = normal(1, 1, 530, 390) / 10
    assert_gives(path, {"data": x}, [net.predict(x)])


@pytest.mark.parametrize("kernel", [10, 400])
def test_a_module_is_traced_on_inputs_that_outlast_its_strides(kernel, path):
    def frames(x):
        y = functional.avg_pool1d(x, kernel, 320)
        return y / y.shape[2] + sl.arange(y.shape[2])

    module = Of(frames).eval()
    x = normal(2, 2, 16001)
    expected = module(x).numpy()
    module.export(path, input_shape=(2, -1))
    assert_gives(path, {"data": x}, [expected])


@pytest.mark.parametrize(
    "function", [lambda x: x * min(300, x.shape[1]), lambda x: x / min(8, len(x))]
)
def test_a_branch_on_a_larger_size_is_refused(function, path):
    with pytest.raises(sl.InputError, match="wrong for an input"):
        exported(function, path)


def test_log1p_keeps_its_digits_near_0(path):
    exported(lambda x: x.abs().log1p() * 1e8, path)
    x = normal(1, 3, 4) * 1e-8
    assert_gives(path, {"data": x}, [np.abs(x) * np.float32(1e8)])
