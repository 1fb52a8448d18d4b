"""Compares published models with `transformers`, `tokenizers` and timm: their ids, their outputs
and their greedy text. The models are downloaded into Hugging Face's cache."""

import random
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import transformers
from numpy.typing import NDArray
from PIL import Image
from tokenizers import Tokenizer

from common import WRITER, argument_parser, exit_with, markdown_table, note, run_ours

MODELS = [
    "sentence-transformers/all-MiniLM-L6-v2",
    "google-bert/bert-base-uncased",
    "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
    "distilbert/distilgpt2",
    WRITER,
    "google/vit-base-patch16-224",
    "timm/resnet18.a1_in1k",
    "timm/resnet50.a1_in1k",
]
TOLERANCE = 1e-4
PROMPT = "The capital of France, où l'on mange bien, is"


def every_character() -> list[str]:
    """Lines with each character of Unicode's first planes, among pieces of ordinary text."""
    dice = random.Random(0)
    codes = [*range(1, 0xD800), *range(0xE000, 0x34000), *range(0xE0000, 0xE0200)]
    others = ["a", "Z", "7", " ", "  ", "\t", "'s", ".", "é", "e\u0301", "ing", "[SEP]", ""]
    parts = [dice.choice(others) + chr(c) + dice.choice(others) for c in codes if c not in (10, 13)]
    return ["".join(parts[i : i + 16]) for i in range(0, len(parts), 16)]


class Comparison:
    def __init__(self, program: Path, name: str, folder: Path) -> None:
        self.program, self.name, self.folder = program, name, folder
        self.source = name if Path(name).is_dir() else f"hf:{name}"
        self.row = {"Model": name, "Error": "", "Other ids": "", "Greedy text": ""}
        self.agrees = True

    def ours(self, command: str, *arguments: str | Path) -> dict[str, Any]:
        return run_ours([self.program, command, self.source, *arguments], {})[0]

    def outputs(self, samples: Path, expected: NDArray[Any]) -> None:
        self.ours("predict", samples, "--output", self.folder / "y.npy")
        error = abs(np.load(self.folder / "y.npy") - expected).max() / abs(expected).max()
        self.row["Error"] = f"{error:.1e}"
        self.agrees &= bool(error < TOLERANCE)

    def ids(self, tokenizer: Any) -> None:
        lines = every_character()
        (self.folder / "lines.txt").write_text("\n".join(lines), encoding="utf-8")
        tokenizer.no_padding()
        tokenizer.no_truncation()
        theirs = [each.ids for each in tokenizer.encode_batch(lines)]
        ours = self.ours("tokenize", self.folder / "lines.txt")["tokens"]
        wrong = [line for line, a, b in zip(lines, ours, theirs, strict=True) if a != b]
        for line in wrong[:3]:
            note(f"{self.name}: other ids for {line!a}")
        self.row["Other ids"] = f"{len(wrong)} of {len(lines):,} lines"
        self.agrees &= not wrong

    def text(self, model: Any) -> None:
        tokenizer = transformers.AutoTokenizer.from_pretrained(self.name)
        ids = tokenizer(PROMPT, return_tensors="pt").input_ids
        expected = model(ids)[0]
        np.save(self.folder / "x.npy", ids.numpy())
        # Only sentence-transformers' models are loaded with their pooling.
        pooled = self.ours("summary", "--no-norms")["output_shape"][0] != -1 and expected.ndim == 3
        self.outputs(self.folder / "x.npy", (expected.mean(1) if pooled else expected).numpy())
        # `transformers` may change the steps that the file states.
        stated = transformers.utils.cached_file(
            self.name, "tokenizer.json", _raise_exceptions_for_missing_entries=False
        )
        self.ids(Tokenizer.from_file(stated) if stated else tokenizer.backend_tokenizer)
        if not model.can_generate():
            return
        theirs = model.generate(ids, max_new_tokens=40, do_sample=False)[0, ids.shape[1] :].tolist()
        ours = self.ours("generate", "--prompt", PROMPT, "--tokens=40", "--temperature=0")["tokens"]
        same = ours == [each for each in theirs if each != tokenizer.eos_token_id]
        self.row["Greedy text"] = "the same" if same else "differs"
        self.agrees &= same

    def run(self) -> None:
        blots = np.random.default_rng(0).integers(0, 256, (30, 45, 3), np.uint8)
        path = self.folder / "photo.jpg"
        Image.fromarray(blots).resize((1001, 667)).save(path)
        if self.name.startswith("timm/"):
            model = timm.create_model(f"hf_hub:{self.name}", pretrained=True).eval()
            prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
            return self.outputs(path, model(prepare(Image.open(path))[None]).numpy())
        kind = getattr(
            transformers, transformers.AutoConfig.from_pretrained(self.name).architectures[0]
        )
        model = kind.from_pretrained(self.name, dtype=torch.float32).eval()
        if model.config.model_type != "vit":
            return self.text(model)
        prepare = transformers.ViTImageProcessorPil.from_pretrained(self.name)
        return self.outputs(
            path, model(**prepare(Image.open(path), return_tensors="pt"))[0].numpy()
        )


def main() -> int:
    parser = argument_parser("./dev bench hub", __doc__, jobs=[])
    parser.add_argument(
        "models", nargs="*", default=MODELS, metavar="MODEL", help="a name or a folder"
    )
    args = parser.parse_args()
    done = []
    for name in args.models:
        note(name)
        with tempfile.TemporaryDirectory() as folder, torch.no_grad():
            done.append(Comparison(args.program, name, Path(folder)))
            done[-1].run()
    print(markdown_table([each.row for each in done]))
    return 0 if all(each.agrees for each in done) else 1


if __name__ == "__main__":
    exit_with(main)
