import pickle

import numpy as np
import pytest

import singa_like as sl
from singa_like import functional as fn
from singa_like import layers


def counting_model():
    return sl.Net(
        [
            layers.Embedding(10, 16, positions=12, name="tokens"),
            layers.Transformer(1, 2, causal=True),
            layers.Dense(axis=-1, tie="tokens"),
        ],
        input_shape=[-1],
        optimizer=sl.optimizers.Adam(0.01),
        device="cpu",
    )


def test_a_net_learns_the_next_id_and_generates_ids():
    rows = (np.arange(200)[:, None] + np.arange(9)) % 10
    net = counting_model()
    net.fit(rows[:, :-1], rows[:, 1:], epochs=6, batch_size=20, accumulate=2, progress=False)
    metrics = net.evaluate(rows[:, :3], rows[:, 1:4])
    assert (metrics.samples, metrics.accuracy) == (600, 1)
    assert metrics.perplexity == pytest.approx(np.exp(metrics.loss))
    assert net.probabilities(rows[:2, :5]).sum(-1) == pytest.approx(np.ones((2, 5)))
    assert net.generate([7], 5, temperature=0) == [8, 9, 0, 1, 2]
    assert list(net.stream([7], temperature=0, end_token=1)) == [8, 9, 0]

    again = pickle.loads(pickle.dumps(net))
    assert again.accumulate == 2
    assert again.generate([1, 2], 30, seed=4) == net.generate([1, 2], 30, seed=4, cache=False)
    assert "dense1.weight" not in again.state_dict()
    with pytest.raises(sl.InputError, match="id 10 is out of range"):
        net.stream([10])
    with pytest.raises(sl.InputError, match="prompt is empty"):
        net.generate([])


def test_padded_texts_are_classified_at_any_length(tmp_path):
    random = np.random.default_rng(0)
    ids = random.integers(0, 6, (300, 7))
    mask = np.arange(7) < random.integers(1, 8, (300, 1))
    labels = ((ids == 5) & mask).any(1).astype(int)
    net = sl.Net(
        [
            layers.Embedding(6, 16, input=["ids", "mask"], name="tokens"),
            layers.Transformer(1, 2, input=["tokens", "mask"], name="blocks"),
            layers.TokenPooling("max", input=["blocks", "mask"]),
            layers.Dense(2),
        ],
        inputs={"ids": [-1], "mask": [-1]},
        optimizer=sl.optimizers.Adam(0.01),
        device="cpu",
    )
    history = net.fit(
        (ids, mask),
        labels,
        validation_fraction=0.2,
        epochs=8,
        batch_size=20,
        out=tmp_path / "run",
        progress=False,
    )
    assert history[-1].validation.accuracy == 1
    model = sl.load(tmp_path / "run/model.safetensors")
    short = {"ids": np.array([[1, 5], [1, 5]]), "mask": np.array([[1, 1], [1, 0]])}
    assert model.classify(short).tolist() == [1, 0]


def test_a_model_of_text_takes_and_gives_text(tmp_path):
    (tmp_path / "notes.txt").write_text("abç\n" * 300, encoding="utf-8")
    (tmp_path / "job.prototxt").write_text("""
        data { train { path: "notes.txt" } text { context: 8 end_token: "\\n" } }
        layer { type: "embedding" embedding_conf { num_output: 8 } }
        layer { type: "rnn" rnn_conf { hidden_size: 8 rnn_mode: "gru" } }
        layer { type: "dense" dense_conf { axis: -1 } }
        optimizer { learning_rate: 0.05 } batch_size: 10 epochs: 3""")
    sl.train(tmp_path / "job.prototxt", out=tmp_path / "run", progress=False)
    model = sl.load(tmp_path / "run/model.safetensors")
    assert model.generate("a", temperature=0) == "bç"
    assert list(model.stream("a", 4, temperature=0, end_token=-1)) == ["b", "ç", "\n", "a"]
    assert model.detokenize(model.tokenize("ça")) == "ça"
    assert model.evaluate(tmp_path / "notes.txt").perplexity < 1.1
    with pytest.raises(sl.InputError, match=r'"z" \(U\+007A\)'):
        model.generate("az")


def test_attention_is_a_function_and_a_child():
    q, k, v = np.random.default_rng(0).normal(size=(3, 2, 2, 5, 4))
    weights = np.exp(q @ k.swapaxes(2, 3) / 2) * np.tri(5)
    expected = weights / weights.sum(-1, keepdims=True) @ v
    found = fn.scaled_dot_product_attention(q, k, v, is_causal=True)
    np.testing.assert_allclose(found.numpy(), expected, atol=1e-12)

    class Block(sl.Module):
        def __init__(self):
            super().__init__()
            self.norm, self.attention = layers.RMSNorm(), layers.Attention(2, rotary=True)

        def forward(self, x):
            return x + self.attention(self.norm(x))

    block = Block()
    for tokens in 3, 5:
        block(sl.randn(2, tokens, 8)).square().sum().backward()
    assert [each.grad.shape for each in block.parameters()][:2] == [(8,), (8, 8)]


def test_what_would_mix_texts_or_tokens_in_silence_is_refused():
    x, inputs = np.ones((1, 4, 4)), {"x": [-1, 4], "mask": [-1]}
    rotary = sl.Net([layers.Attention(1, rotary=True, input=["x", "mask"])], inputs=inputs)
    assert rotary.predict((x, np.array([[0, 1, 0, 2]]))).shape == (1, 4, 4)
    with pytest.raises(sl.InputError, match="padding within a text"):
        rotary.predict((x, np.array([[1, 0, 1, 2]])))

    inputs |= {"memory": [-1, 4], "its_mask": [-1]}
    cross = sl.Net([layers.Attention(1, input=list(inputs))], inputs=inputs)
    with pytest.raises(sl.InputError, match="packs 2 texts, but its second sequence only 1"):
        cross.predict((x, np.array([[1, 1, 2, 2]]), x, np.ones((1, 4))))
    with pytest.raises(sl.InputError, match="across the tokens"):
        sl.Net([layers.Softmax()], input_shape=[-1, 3])


def test_packing_changes_neither_outputs_nor_steps():
    def trained(pack):
        stack = [
            layers.Embedding(6, 8, positions=5, padding=True, types=2, name="tokens"),
            layers.Transformer(2, 2, pack=pack, input=["tokens", "tokens:1"], name="blocks"),
            layers.TokenPooling(input=["blocks", "tokens:1"]),
            layers.Dense(2),
        ]
        net = sl.Net(stack, [-1], dtype="float64", seed=1, optimizer=sl.optimizers.SGD(0.5))
        net.train_on_batch(ids, np.array([0, 1, 1]))
        return net

    ids = np.array([[1, 2, -1, -1, -1], [-1] * 5, [5, 4, 3, 0, 1]])
    packed = trained(True)
    np.testing.assert_allclose(packed.predict(ids), trained(False).predict(ids), atol=1e-12)
    with pytest.raises(sl.InputError, match="after the padding"):
        packed.predict([[-1, 2]])
