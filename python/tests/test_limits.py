"""Limits on checkpoints, tokenizers, text, masks and the layers that go with them. What is too
large is refused before any room is made for it, so each case runs with little memory."""

import gzip
import json
import resource
import struct

import numpy as np
import pytest
from checkpoints import png
from program import run
from test_pretrained import CASES, checkpoint

HUGE = 2**31 - 1


def refusal(folder, *arguments):
    def confine():
        resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
        resource.setrlimit(resource.RLIMIT_CPU, (20, 20))

    before = set(folder.rglob("*"))
    outcome = run(folder, *arguments, preexec_fn=confine)
    assert outcome.returncode == 2, outcome.stderr
    assert {path for path in folder.rglob("*") if path.is_file()} <= before
    return outcome.stderr


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("BertModel", {"num_hidden_layers": HUGE}, "from 1 to 1000"),
        ("BertModel", {"hidden_size": HUGE + 1}, "from 0 to 2147483647"),
        ("BertModel", {"vocab_size": HUGE}, "out of memory"),
        ("BertModel", {"intermediate_size": HUGE}, "out of memory"),
        ("BertForSequenceClassification", {"id2label": None, "num_labels": HUGE}, "out of memory"),
        ("GPT2LMHeadModel", {"n_positions": HUGE}, "out of memory"),
        ("LlamaForCausalLM", {"head_dim": 2**20}, "config.json makes it"),
        ("ViTForImageClassification", {"intermediate_size": HUGE}, "out of memory"),
        ("resnet18", {"num_classes": HUGE}, "out of memory"),
        ("BertModel", {"deep": json.loads("[" * 32 + "]" * 32)}, "nested too deeply"),
    ],
)
def test_sizes_in_a_config(tmp_path, name, config, message):
    folder = checkpoint(tmp_path, name, **config)
    assert message in refusal(tmp_path, "quantize", folder, "--out", "out")


@pytest.mark.parametrize("name", ["config.json", "tokenizer.json", "model.safetensors.index.json"])
def test_a_file_of_settings(tmp_path, name):
    folder = checkpoint(tmp_path, "BertModel")
    (folder / "model.safetensors").unlink()
    with (folder / name).open("wb") as file:
        file.truncate(2**26 + 1)
    assert "67108864" in refusal(tmp_path, "quantize", folder, "--out", "out")


def split_at(pattern):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated"}


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("model", {"vocab": {"[UNK]": 0, "a": 2**21}}, "below 2097152"),
        (
            "pre_tokenizer",
            {"type": "Sequence", "pretokenizers": [split_at("a")] * 18},
            "not supported",
        ),
        ("pre_tokenizer", split_at("(a|aa)+$"), "pattern fails"),
    ],
)
def test_a_tokenizer(tmp_path, part, change, message):
    settings = CASES["wordpiece"]["json"]
    (tmp_path / "t.json").write_text(json.dumps(settings | {part: settings[part] | change}))
    (tmp_path / "lines.txt").write_text("a" * 90 + "b")
    assert message in refusal(tmp_path, "tokenize", "t.json", "lines.txt")


@pytest.mark.parametrize(
    ("kind", "settings", "message"),
    [
        ("transformer", "num_layers: 1001 num_heads: 1", "from 1 to 1000"),
        ("transformer", f"num_layers: 1000 num_heads: 1 hidden: {HUGE}", "out of memory"),
        ("attention", f"num_heads: 1 lora {{ rank: {HUGE} }}", "out of memory"),
        ("upsample", "scale: 1e8", "out of memory"),
        ("ensemble", f"num_output: 2 hidden: {[1] * 101}", "at most 100 hidden layers"),
        ("ensemble", f"num_output: 2 members: {2**24}", "out of memory"),
        ("columns", "bins: 1025", "1024 bins"),
        ("columns", f"category {{ position: 0 vocabulary: {2**24 + 1} }}", "limit is 16777216"),
        ("embedding", f"vocabulary: {HUGE} num_output: 64", "out of memory"),
    ],
)
def test_a_layer(tmp_path, kind, settings, message):
    shape = [4, 4] if kind in ("transformer", "attention", "upsample") else [4]
    (tmp_path / "job.prototxt").write_text(f"""
        input_shape: {shape} layer {{ type: "{kind}" {kind}_conf {{ {settings} }} }}
        loss {{ type: "mse" }} device: "cpu" threads: 1""")
    assert message in refusal(tmp_path, "bench", "job.prototxt")


def test_a_gzip_bomb_of_text(tmp_path):
    (tmp_path / "notes.txt.gz").write_bytes(gzip.compress(b"ab" * 2**19) * 4096)
    folder = checkpoint(tmp_path, "GPT2LMHeadModel")
    for command in "tokenize", "eval":
        assert "over 500 times its size" in refusal(tmp_path, command, folder, "notes.txt.gz")


def test_the_colours_of_masks(tmp_path):
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
        for i in range(4):
            pixels = np.random.default_rng(i).integers(0, 256, (10, 10, 3), np.uint8)
            (tmp_path / folder / f"{i}.png").write_bytes(png(pixels))
    assert "over 256 colours" in refusal(tmp_path, "init", ".")


@pytest.mark.parametrize(
    ("name", "values", "message"), [(4097, 1, "4096"), (1, HUGE, "limit for the weights")]
)
def test_a_snapshot(tmp_path, name, values, message):
    with (tmp_path / "weights.bin").open("wb") as file:
        file.write(b"sg\1\0" + struct.pack("<Q", name) + b"w" * name + struct.pack("<Q", values))
        file.truncate(file.tell() + values)
    (tmp_path / "job.prototxt").write_text(
        'input_shape: 2 layer { type: "dense" dense_conf { num_output: 2 } }'
    )
    call = ["import", "job.prototxt", "--weights", "weights.bin", "--out", "out"]
    assert message in refusal(tmp_path, *call)
