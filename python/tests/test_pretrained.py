import json
import pickle

import numpy as np
import pandas as pd
import pytest
from checkpoints import ODD_TEXTS, RECORD, TEXTS, picture, png, write
from numpy.testing import assert_allclose, assert_array_equal
from safetensors.numpy import load_file, save_file

import singa_like as sl

CASES = json.loads(RECORD.read_text())
MODELS = [name for name, case in CASES.items() if "shapes" in case]
READERS = {"wordpiece": "BertModel", "bytes": "GPT2LMHeadModel", "split_bytes": "LlamaForCausalLM"}
PNG = png(picture())
POOLED = {
    "modules.json": [
        {"path": "", "type": "sentence_transformers.models.Transformer"},
        {"path": "1_Pooling", "type": "sentence_transformers.models.Pooling"},
        {"path": "2_Normalize", "type": "sentence_transformers.models.Normalize"},
    ],
    "1_Pooling/config.json": {"pooling_mode_max_tokens": True},
    "sentence_bert_config.json": {"max_seq_length": 30},
}
CHATML = (
    "{% for message in messages %}{{ '<|im_start|>' + message['role'] + '\n' + message['content'] "
    "+ '<|im_end|>' + '\n' }}{% endfor %}{% if add_generation_prompt %}"
    "{{ '<|im_start|>assistant\n' }}{% endif %}"
)


def checkpoint(root, name, more=None, **config):
    case = CASES[name]
    files = case["files"] | {"config.json": case["files"]["config.json"] | config}
    if case["tokenizer"]:
        files["tokenizer.json"] = CASES[case["tokenizer"]]["json"]
    return write(root / name, files | (more or {}), case["shapes"])


def outputs_of(model, name):
    """As they were recorded. The texts are one batch here, and were alone there."""
    if not CASES[name]["tokenizer"]:
        return model.predict(PNG)
    if "greedy" in CASES[name]:
        return [model.predict([model.tokenize(text)])[0, -1, :8] for text in TEXTS]
    rows = model.predict(TEXTS)
    if rows.ndim == 2:
        return rows
    return [row[len(model.tokenize(text)) - 1, :8] for row, text in zip(rows, TEXTS, strict=True)]


def assert_as_recorded(model, name):
    expected = np.array(CASES[name]["outputs"])
    assert_allclose(outputs_of(model, name), expected, atol=2e-5 * abs(expected).max(), rtol=0)


@pytest.mark.parametrize("name", MODELS)
def test_each_family_gives_what_transformers_does_and_can_be_written_back(tmp_path, name):
    source = checkpoint(tmp_path, name)
    model = sl.load(source)
    assert_as_recorded(model, name)
    assert_as_recorded(pickle.loads(pickle.dumps(model)), name)

    model.export(tmp_path / "again", "transformers")
    assert_as_recorded(sl.load(tmp_path / "again"), name)
    config = json.loads((tmp_path / "again/config.json").read_text())
    assert config.get("architectures", [name]) == [name]
    given, written = (
        load_file(each / "model.safetensors") for each in (source, tmp_path / "again")
    )
    assert all("pooler" in key or "cls." in key for key in set(given) - set(written))
    for key, values in written.items():
        assert_array_equal(values, given[key])
    with pytest.raises(sl.InputError, match="exists"):
        model.export(source, "transformers")


@pytest.mark.parametrize("name", ["GPT2LMHeadModel", "LlamaForCausalLM"])
def test_language_models_write_the_same_text(tmp_path, name):
    model = sl.load(checkpoint(tmp_path, name))
    options = {"tokens": 12, "temperature": 0, "end_token": -1}
    assert model.generate(model.tokenize(TEXTS[0]), **options) == CASES[name]["greedy"]
    # Random tokens end within characters, and form some that are not UTF-8.
    options = {"tokens": 50, "seed": 1, "temperature": 5, "end_token": -1}
    ids = model.generate(model.tokenize("a"), **options)
    assert "".join(model.stream("a", **options)) == model.detokenize(ids)


@pytest.mark.parametrize("kind", READERS)
def test_tokenizers_give_the_same_ids_and_text(tmp_path, kind):
    model = sl.load(checkpoint(tmp_path, READERS[kind]))
    assert [model.tokenize(text) for text in TEXTS + ODD_TEXTS] == CASES[kind]["ids"]
    assert [model.detokenize(ids) for ids in CASES[kind]["ids"]] == CASES[kind]["decoded"]
    assert model.tokenize("the" * 200_000)  # Quadratic time would take hours.


def test_bytes_that_are_not_utf8_are_replaced_as_python_does(tmp_path):
    model = sl.load(checkpoint(tmp_path, "GPT2LMHeadModel"))
    ids = model.tokenize("\U0010fffd\u20ac")
    assert len(ids) == 7
    for kept in ([0, 1, 2], [0, 1, 4, 5, 6], [1, 2, 4], [0, 1, 2, 3, 6]):
        raw = bytes("\U0010fffd\u20ac".encode()[i] for i in kept)
        assert model.detokenize([ids[i] for i in kept]) == raw.decode(errors="replace")


def test_the_older_files_of_a_tokenizer_give_the_same_ids(tmp_path):
    words, pairs = (CASES[kind]["json"]["model"] for kind in ("wordpiece", "bytes"))
    older = {
        "wordpiece": {"vocab.txt": "\r\n".join(sorted(words["vocab"], key=words["vocab"].get))},
        "bytes": {
            "vocab.json": pairs["vocab"],
            "merges.txt": "#version: 0.2\n" + "\n".join(map(" ".join, pairs["merges"])),
            "added_tokens.json": {"<|": 299},
            "tokenizer_config.json": {"eos_token": {"content": "<|end|>"}},
        },
    }
    for kind, files in older.items():
        folder = checkpoint(tmp_path, READERS[kind], files)
        (folder / "tokenizer.json").unlink()
        model = sl.load(folder)
        assert [model.tokenize(text) for text in TEXTS + ODD_TEXTS] == CASES[kind]["ids"]


def test_embeddings_are_pooled_as_the_checkpoint_says(tmp_path):
    plain = sl.load(checkpoint(tmp_path, "BertModel"))
    tokens = [plain.predict([text])[0] for text in TEXTS]
    assert_allclose(plain.embed(TEXTS), [each.mean(0) for each in tokens], atol=1e-5)

    model = sl.load(checkpoint(tmp_path / "pooled", "BertModel", POOLED))
    expected = [each.max(0) / np.linalg.norm(each.max(0)) for each in tokens]
    assert_allclose(model.embed(pd.Series(TEXTS * 40)), expected * 40, atol=1e-5)
    assert_allclose(model.embed(TEXTS[1]), expected[1:2], atol=1e-5)
    with pytest.warns(match="1 of 2 texts is cut at the model's 30 tokens, first in row 2"):
        cut = model.embed(["a " * 28, "a " * 99])
    assert_allclose(cut[0], cut[1], atol=1e-6)
    with pytest.raises(sl.InputError, match="does not continue"):
        model.generate("a")


def test_old_names_shards_and_half_precision(tmp_path):
    name = "BertForSequenceClassification"
    folder = checkpoint(tmp_path, name)
    tensors = load_file(folder / "model.safetensors")
    (folder / "model.safetensors").unlink()
    places = {}
    for i, (key, values) in enumerate(tensors.items()):
        old = key.removeprefix("bert.").replace("Norm.weight", "Norm.gamma")
        save_file({old: values.astype(np.float64 if i % 2 else np.float32)}, folder / f"{i}.st")
        places[old] = f"{i}.st"
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert_as_recorded(sl.load(folder), name)

    save_file({k: x.astype(np.float16) for k, x in tensors.items()}, folder / "model.safetensors")
    assert_allclose(sl.load(folder).predict(TEXTS), CASES[name]["outputs"], atol=1e-2)
    assert sl.load(folder).class_names == ["no", "maybe", "yes"]


@pytest.mark.parametrize(
    ("name", "config", "message"),
    [
        ("BertModel", {"model_type": "mpnet"}, '"mpnet" is not supported'),
        ("BertModel", {"architectures": ["BertForMultipleChoice"]}, "BertForMultipleChoice"),
        ("BertModel", {"position_embedding_type": "relative_key"}, "position_embedding_type"),
        ("BertModel", {"hidden_act": "mish"}, 'hidden_act is "mish"'),
        ("BertModel", {"hidden_size": "8"}, "hidden_size must be a whole number"),
        ("BertModel", {"num_hidden_layers": 3}, 'lack the tensor "encoder.layer.2'),
        ("BertModel", {"num_hidden_layers": 1}, 'have the tensor "encoder.layer.1'),
        ("BertModel", {"intermediate_size": 13}, r"is \[12, 8\], but config.json makes it \[13"),
        ("LlamaForCausalLM", {"rope_scaling": {"rope_type": "llama3"}}, "rope_scaling.rope_type"),
        ("LlamaForCausalLM", {"sliding_window": 4}, "sliding_window"),
        ("resnet18", {"model_args": {"global_pool": "avg", "output_stride": 8}}, "output_stride"),
        ("LlamaForCausalLM", {"tie_word_embeddings": True}, '"lm_head.weight" differs'),
        ("GPT2LMHeadModel", {"scale_attn_weights": False}, "scale_attn_weights"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, name, config, message):
    with pytest.raises(sl.InputError, match=message):
        sl.load(checkpoint(tmp_path, name, **config))


def test_damaged_files_and_pickles_are_refused(tmp_path):
    folder = checkpoint(tmp_path, "BertModel")
    for name in "tokenizer.json", "model.safetensors", "config.json":
        whole = (folder / name).read_bytes()
        (folder / name).write_bytes(whole[:-20])
        with pytest.raises(sl.InputError, match=f"{name}.*cut short"):
            sl.load(folder)
        (folder / name).write_bytes(whole)
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(sl.InputError, match="pickle"):
        sl.load(folder)


def test_a_chat_template_is_applied_or_refused(tmp_path):
    def load(template):
        more = {"tokenizer_config.json": {"chat_template": template}}
        return sl.load(checkpoint(tmp_path, "LlamaForCausalLM", more))

    spelt = "<|im_start|>user\nHi<|im_end|>\n<|im_start|>assistant\n"
    expected = load(None).generate(spelt, 20, seed=0)
    assert load(CHATML).generate("Hi", 20, seed=0, chat=True) == expected
    for template in None, CHATML.replace("assistant", "bot"):
        with pytest.raises(sl.InputError, match="chat template"):
            load(template).generate("Hi", chat=True)


def tuning_job(root, base, layers, rest=""):
    texts = [f"{first} {word}" for first in ("the", "a", "it's 12") for word in ("cat", "km")] * 8
    rows = pd.DataFrame({"id": range(48), "body": texts, "kind": ["no", "yes"] * 24})
    rows.assign(size=np.array([100, 300] * 24)).to_csv(root / "rows.csv", index=False)
    job = root / "job.prototxt"
    job.write_text(f"""
        data {{ train {{ path: "rows.csv" }} table {{ text_column: "body" }}
                target: "{"size" if "mse" in rest else "kind"}" }}
        pretrained {{ path: "{base.relative_to(root)}" }} {layers} {rest}
        optimizer {{ learning_rate: 0.02 }} batch_size: 8 epochs: 12 device: "cpu" """)
    return job, rows


@pytest.mark.parametrize(
    ("name", "more", "exported"),
    [
        ("BertForMaskedLM", None, "BertForSequenceClassification"),
        ("DistilBertForMaskedLM", None, "DistilBertForSequenceClassification"),
        ("BertModel", POOLED, "BertModel"),
        ("LlamaForCausalLM", None, "LlamaModel"),
    ],
)
@pytest.mark.filterwarnings("ignore:no class of transformers has this head")
def test_a_new_head_learns_from_a_column_of_text(tmp_path, name, more, exported):
    base = checkpoint(tmp_path, name, more)
    before = (base / "model.safetensors").read_bytes()
    job, rows = tuning_job(tmp_path, base, 'layer { type: "dense" dense_conf { num_output: 2 } }')
    sl.train(job, out=tmp_path / "run", progress=False)
    assert (base / "model.safetensors").read_bytes() == before
    model = sl.load(tmp_path / "run/model.safetensors")
    assert model.classify(rows).tolist() == rows.kind.tolist()
    assert model.evaluate(tmp_path / "rows.csv").accuracy == 1

    model.export(tmp_path / "out", "transformers")
    assert json.loads((tmp_path / "out/config.json").read_text())["architectures"] == [exported]
    again = sl.load(tmp_path / "out")
    assert again.class_names == ["no", "yes"]
    assert_allclose(again.predict(TEXTS), model.predict(TEXTS), atol=1e-5)


def test_a_regression_is_exported_in_the_units_of_its_target(tmp_path):
    base = checkpoint(tmp_path, "BertModel", POOLED)
    head = 'layer { type: "dense" dense_conf { num_output: 1 } }'
    job, _ = tuning_job(tmp_path, base, head, 'loss { type: "mse" }')
    model = sl.train(job, progress=False).model
    assert_allclose(model.predict(["a cat", "a km"]), [[100], [300]], atol=40)
    with pytest.warns(match="load the folder with SentenceTransformer"):
        model.export(tmp_path / "out", "transformers")
    assert_allclose(sl.load(tmp_path / "out").predict(TEXTS), model.predict(TEXTS), rtol=1e-5)

    model.save(tmp_path / "own.safetensors")
    for kept in tmp_path / "out", tmp_path / "own.safetensors":
        job, _ = tuning_job(tmp_path, kept, "", 'loss { type: "mse" }')
        again = sl.train(job, "data.train.limit=3", "optimizer.learning_rate=1e-9", progress=False)
        assert_allclose(again.model.predict(TEXTS), model.predict(TEXTS), rtol=1e-4)


def test_settings_that_would_change_the_ids_are_not_ignored_in_silence(tmp_path):
    with pytest.warns(match="disagrees with tokenizer.json in do_lower_case"):
        sl.load(
            checkpoint(tmp_path, "BertModel", {"tokenizer_config.json": {"do_lower_case": False}})
        )
    with pytest.raises(sl.InputError, match="truncation_side"):
        sl.load(
            checkpoint(
                tmp_path, "BertModel", {"tokenizer_config.json": {"truncation_side": "left"}}
            )
        )


@pytest.mark.parametrize(
    ("rest", "changed"),
    [
        ('freeze: "pretrained"', ()),
        ('freeze: ["tokens*", "blocks.0.*", "pooler", "head"]', ("blocks.1.",)),
        (
            'lora { rank: 2 layers: ["query", "blocks.1.up"] }',
            ("blocks.0.attention.query.weight", "blocks.1.attention.query.weight", "blocks.1.up.w"),
        ),
    ],
)
def test_only_what_is_to_learn_changes(tmp_path, rest, changed):
    base = checkpoint(tmp_path, "BertForSequenceClassification")
    job, _ = tuning_job(tmp_path, base, "", rest)
    before = sl.load(base).state_dict()
    after = sl.train(job, epochs=2, progress=False).model.state_dict()
    assert set(after) == set(before)
    differ = {key for key in after if not np.array_equal(after[key], before[key])}
    assert differ == {key for key in after if key.startswith(changed)}


def test_lora_lowers_a_language_models_loss_and_is_merged(tmp_path):
    base = checkpoint(tmp_path, "LlamaForCausalLM")
    (tmp_path / "notes.txt").write_text("The cat sat there, then.\n" * 300)
    settings = {
        "data": {"train": {"path": tmp_path / "notes.txt"}, "text": {"context": 16}},
        "pretrained": {"path": base},
        "lora": {"rank": 4},
        "optimizer": {"learning_rate": 0.02},
    }
    (tmp_path / "job.prototxt").write_text("batch_size: 16 epochs: 3")
    result = sl.train(tmp_path / "job.prototxt", out=tmp_path / "run", progress=False, **settings)
    before = sl.load(base).evaluate(tmp_path / "notes.txt").loss
    merged = sl.load(tmp_path / "run/model.safetensors")
    assert merged.evaluate(tmp_path / "notes.txt").loss < before - 0.5
    assert set(merged.state_dict()) == set(sl.load(base).state_dict())
    unmerged = sl.load(tmp_path / "run/checkpoint.safetensors")
    for model in unmerged, result.model:
        assert_allclose(model.predict([[5, 6, 7]]), merged.predict([[5, 6, 7]]), atol=1e-4)


def test_a_run_with_lora_resumes_exactly_after_its_best_epoch(tmp_path):
    base = checkpoint(tmp_path, "BertModel")
    head = 'layer { type: "dense" dense_conf { num_output: 2 } }'
    job, rows = tuning_job(tmp_path, base, head, 'lora { rank: 2 } monitor: "loss"')
    rows.assign(kind=["yes", "no"] * 24).to_csv(tmp_path / "wrong.csv", index=False)
    options = {"data": {"validation": {"path": tmp_path / "wrong.csv"}}, "progress": False}
    whole = sl.train(job, out=tmp_path / "whole", epochs=8, **options)
    assert sl.train(job, out=tmp_path / "parts", epochs=7, **options).history.kept_epoch < 7
    resumed = sl.train(job, out=tmp_path / "parts", epochs=8, resume=True, **options)
    assert_array_equal(resumed.model.predict(TEXTS), whole.model.predict(TEXTS))


def test_a_folder_of_images_is_learnt_with_the_models_preprocessing(tmp_path):
    base = checkpoint(tmp_path, "ViTForImageClassification")
    for i in range(16):
        (tmp_path / f"photos/{i % 2}").mkdir(parents=True, exist_ok=True)
        (tmp_path / f"photos/{i % 2}/{i}.png").write_bytes(png(picture() // 3 + 150 * (i % 2) + i))
    (tmp_path / "job.prototxt").write_text(f"""
        data {{ train {{ path: "photos" }} }} pretrained {{ path: "{base}" }} freeze: "pretrained"
        layer {{ type: "dense" dense_conf {{ num_output: 2 }} }}
        optimizer {{ learning_rate: 0.1 }} batch_size: 4""")
    model = sl.train(tmp_path / "job.prototxt", progress=False).model
    assert model.evaluate(tmp_path / "photos").accuracy == 1
    assert_allclose(model.embed(PNG), sl.load(base).embed(PNG), atol=1e-6)
