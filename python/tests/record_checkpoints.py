"""Writes checkpoints.json. Run it with a Python that has transformers, timm and Pillow."""

import json
import tempfile
from pathlib import Path

import timm
import tokenizers as tk
import torch
import transformers as tf
from checkpoints import ODD_TEXTS, RECORD, TEXTS, picture, write
from PIL import Image
from safetensors.numpy import load_file

LABELS = {"id2label": {0: "no", 1: "maybe", 2: "yes"}}
SIZES = {
    "hidden_size": 8,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "intermediate_size": 12,
}
BERT = SIZES | {"vocab_size": 130, "max_position_embeddings": 40}
DISTILBERT = {"vocab_size": 130, "dim": 8, "n_layers": 1, "n_heads": 2, "hidden_dim": 12}
GPT2 = {"vocab_size": 300, "n_embd": 8, "n_layer": 2, "n_head": 2, "n_positions": 64}
LLAMA = SIZES | {"vocab_size": 300, "num_key_value_heads": 1, "head_dim": 6, "rope_theta": 50.0}
ENDS = {"bos_token_id": 0, "eos_token_id": 0}
CASES = {
    "BertModel": ("wordpiece", BERT),
    "BertForMaskedLM": (
        "wordpiece",
        BERT | {"hidden_act": "gelu_new", "tie_word_embeddings": False},
    ),
    "BertForSequenceClassification": ("wordpiece", BERT | LABELS),
    "BertForTokenClassification": ("wordpiece", BERT | LABELS),
    "DistilBertForMaskedLM": ("wordpiece", DISTILBERT),
    "DistilBertForSequenceClassification": ("wordpiece", DISTILBERT | LABELS),
    "DistilBertForQuestionAnswering": ("wordpiece", DISTILBERT),
    "GPT2LMHeadModel": ("bytes", GPT2 | ENDS),
    "GPT2ForSequenceClassification": ("bytes", GPT2 | ENDS | LABELS),
    "LlamaForCausalLM": ("split_bytes", LLAMA | ENDS),
    "ViTForImageClassification": (None, SIZES | LABELS | {"image_size": 12, "patch_size": 4}),
}


def trained(model, trainer, **parts):
    tokenizer = tk.Tokenizer(model)
    for name, part in parts.items():
        setattr(tokenizer, name, part)
    tokenizer.train_from_iterator([*TEXTS, *ODD_TEXTS[:-1], "the then there"] * 2, trainer)
    return tokenizer


def make_tokenizers():
    pre = tk.pre_tokenizers
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    wordpiece = trained(
        tk.models.WordPiece(unk_token="[UNK]"),
        tk.trainers.WordPieceTrainer(vocab_size=130, special_tokens=special),
        normalizer=tk.normalizers.BertNormalizer(),
        pre_tokenizer=pre.BertPreTokenizer(),
        post_processor=tk.processors.TemplateProcessing(
            "[CLS] $A [SEP]", special_tokens=[("[CLS]", 2), ("[SEP]", 3)]
        ),
        decoder=tk.decoders.WordPiece(),
    )

    def bytewise(**parts):
        trainer = tk.trainers.BpeTrainer(
            vocab_size=299, special_tokens=["<|end|>"], initial_alphabet=pre.ByteLevel.alphabet()
        )
        return trained(tk.models.BPE(), trainer, decoder=tk.decoders.ByteLevel(), **parts)

    words = tk.Regex(r"(?i:'s|'t)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s*[\r\n]+|\s+(?!\S)|\s+")
    steps = [pre.Digits(), pre.Split(words, "isolated"), pre.ByteLevel(False, use_regex=False)]
    split = bytewise(normalizer=tk.normalizers.NFC(), pre_tokenizer=pre.Sequence(steps))
    split.add_tokens([tk.AddedToken("<pad>", lstrip=True, rstrip=True)])
    plain = bytewise(pre_tokenizer=pre.ByteLevel(add_prefix_space=False))
    plain.add_tokens(["<|"])
    return {"wordpiece": wordpiece, "bytes": plain, "split_bytes": split}


def rounded(tensor):
    return [float(f"{value:.6g}") for value in tensor.flatten().tolist()]


def record_model(name, tokenizer, settings, folder):
    kind = getattr(tf, name)
    kind(kind.config_class(**settings)).save_pretrained(folder)
    files = {"config.json": json.loads((folder / "config.json").read_text())}
    if tokenizer is None:
        files["preprocessor_config.json"] = {"size": 12, "image_mean": [0.4, 0.5, 0.6]}
    shapes = {key: x.shape for key, x in load_file(folder / "model.safetensors").items()}
    model = kind.from_pretrained(write(folder, files, shapes)).eval()
    case = {"files": files, "shapes": shapes}
    if tokenizer is None:
        processor = tf.ViTImageProcessorPil.from_pretrained(folder)
        pixels = processor(Image.fromarray(picture()), return_tensors="pt")
        return case | {"outputs": [rounded(model(**pixels)[0])]}
    texts = [torch.tensor([tokenizer.encode(text).ids]) for text in TEXTS]
    if "LMHead" in name or "Causal" in name:
        ids = model.generate(texts[0], max_new_tokens=12, do_sample=False, eos_token_id=None)
        case["greedy"] = ids[0, texts[0].shape[1] :].tolist()
    if "Question" in name:
        return case | {"outputs": [rounded(torch.cat(model(ids)[:2])[:, -1]) for ids in texts]}
    # Of a sequence, the first values at its last token.
    return case | {
        "outputs": [rounded(torch.atleast_2d(model(ids)[0][0])[-1, :8]) for ids in texts]
    }


def record_resnet(name, folder):
    model = timm.create_model(name, num_classes=3).eval()
    settings = {"input_size": [3, 38, 38], "interpolation": "bicubic", "crop_pct": 0.9}
    settings |= {"mean": [0.4, 0.5, 0.6], "std": [0.2, 0.3, 0.2]}
    files = {"config.json": {"architecture": name, "num_classes": 3, "pretrained_cfg": settings}}
    shapes = {key: list(x.shape) for key, x in model.state_dict().items() if x.ndim > 0}
    weights = load_file(write(folder, files, shapes) / "model.safetensors")
    model.load_state_dict({key: torch.from_numpy(x) for key, x in weights.items()})
    pixels = timm.data.create_transform(**settings)(Image.fromarray(picture()))
    return {"files": files, "shapes": shapes, "outputs": [rounded(model(pixels[None]))]}


@torch.no_grad()
def main():
    made = make_tokenizers()
    record = {}
    for name, tokenizer in made.items():
        ids = [tokenizer.encode(text).ids for text in TEXTS + ODD_TEXTS]
        texts = [tokenizer.decode(each, skip_special_tokens=False) for each in ids]
        record[name] = {"json": json.loads(tokenizer.to_str()), "ids": ids, "decoded": texts}
    with tempfile.TemporaryDirectory() as root:
        for name, (tokenizer, settings) in CASES.items():
            case = record_model(name, made.get(tokenizer), settings, Path(root, name))
            record[name] = case | {"tokenizer": tokenizer}
        for name in "resnet18", "resnet26d":
            record[name] = record_resnet(name, Path(root, name)) | {"tokenizer": None}
    lines = [f'"{name}":{json.dumps(case, separators=(",", ":"))}' for name, case in record.items()]
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
