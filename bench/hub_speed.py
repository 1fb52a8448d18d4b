"""Times published models against their usual programs, in float32: tokenizing, embedding and
fine-tuning on a table of texts. The programs take turns, and a ratio is the median of the rounds'.
Our times are those of the whole process; the others' leave out loading."""

import csv
import itertools
import os
import random
import re
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

from common import WRITER, argument_parser, count, exit_with, markdown_table, run_ours

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
BATCH = 32
THREADS = len(os.sched_getaffinity(0))

# It does the work. One that times itself returns its seconds; otherwise the whole call is timed.
Work = Callable[[], object]
# The task, ours, and the others by name.
Race = tuple[str, Work, dict[str, Work]]


def seconds(work: Work) -> float:
    start = time.perf_counter()
    result = work()
    return result if isinstance(result, float) else time.perf_counter() - start


class Tasks:
    def __init__(self, program: Path, table: Path, folder: Path, steps: int) -> None:
        self.program, self.folder, self.steps = program, folder, steps
        with table.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        random.Random(0).shuffle(rows)
        self.rows = [(" ".join(text.split()), label) for text, label in rows]
        self.texts = [text for text, _ in self.rows]
        self.tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)

    def ours(self, *arguments: str | Path) -> dict[str, Any]:
        return run_ours([self.program, *arguments], {})[0]

    def lines(self, texts: list[str]) -> Path:
        (self.folder / "lines.txt").write_text("\n".join(texts), encoding="utf-8")
        return self.folder / "lines.txt"

    def tokenize(self) -> Iterator[Race]:
        texts = self.texts * 10
        for name in ENCODER, WRITER:
            yield self._tokenize(name, texts)

    def _tokenize(self, name: str, texts: list[str]) -> Race:
        theirs = transformers.AutoTokenizer.from_pretrained(name).backend_tokenizer
        theirs.no_padding()
        command: list[str | Path] = [self.program, "tokenize", f"hf:{name}", self.lines(texts)]
        return (
            f"Tokenize {len(texts):,} texts for {name.split('/')[1]}",
            lambda: subprocess.run(command, stdout=subprocess.DEVNULL, check=True),
            {"tokenizers": lambda: theirs.encode_batch_fast(texts)},
        )

    def embed(self) -> Iterator[Race]:
        texts = self.texts[:3080]
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = THREADS
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])

        def theirs() -> None:
            ids = sorted(self.tokenizer(texts).input_ids, key=len)
            for first in range(0, len(ids), BATCH):
                x = self.tokenizer.pad(
                    {"input_ids": ids[first : first + BATCH]}, return_tensors="np"
                )
                (y,) = session.run(None, {**x, "token_type_ids": 0 * x.input_ids})
                y = np.einsum("ntw,nt->nw", y, x.attention_mask.astype(np.float32))
                y /= np.linalg.norm(y, axis=1, keepdims=True)

        lines = self.lines(texts)
        yield (
            f"Embed {len(texts):,} texts",
            lambda: self.ours("embed", f"hf:{ENCODER}", lines, "--output", self.folder / "x.npy"),
            {"ONNX Runtime, sorted batches": theirs},
        )

    def finetune(self) -> Iterator[Race]:
        rows = self.rows[: self.steps * BATCH]
        with (self.folder / "rows.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("text", "label"), *rows])
        job = self.folder / "job.prototxt"
        settings = ["epochs=1", f"batch_size={BATCH}", "data.validation_fraction=0"]
        self.ours(
            "init",
            self.folder / "rows.csv",
            f"--pretrained=hf:{ENCODER}",
            f"--out={job}",
            *(f"--set={each}" for each in settings),
        )

        classes = sorted({label for _, label in rows})
        model = transformers.AutoModel.from_pretrained(ENCODER, add_pooling_layer=False).train()
        head = torch.nn.Linear(model.config.hidden_size, len(classes))
        optimizer = torch.optim.AdamW([*model.parameters(), *head.parameters()], 1e-4, fused=True)

        def epoch(ordered: list[tuple[str, str]]) -> None:
            for first in range(0, len(ordered), BATCH):
                texts, labels = zip(*ordered[first : first + BATCH], strict=True)
                x = self.tokenizer(list(texts), padding=True, return_tensors="pt")
                mask = x.attention_mask[..., None]
                scores = head((model(**x)[0] * mask).sum(1) / mask.sum(1))
                targets = torch.tensor([classes.index(label) for label in labels])
                torch.nn.functional.cross_entropy(scores, targets).backward()
                optimizer.step()
                optimizer.zero_grad()

        def ours() -> float:
            """Without the judging and saving after the epoch, which the other side skips too."""
            command = [
                str(self.program),
                "train",
                str(job),
                "--overwrite",
                f"--out={self.folder}/run",
            ]
            log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
            return len(rows) / float(
                re.findall(r"([\d,]+) samples/s$", log, re.M)[-1].replace(",", "")
            )

        by_length = sorted(rows, key=lambda row: len(self.tokenizer.tokenize(row[0])))
        epoch(rows[:BATCH])
        peers: dict[str, Work] = {
            "transformers, padded batches": lambda: epoch(rows),
            "transformers, sorted batches": lambda: epoch(by_length),
        }
        yield f"Fine-tune on {len(rows):,} texts", ours, peers


def results(race: Race, rounds: int) -> Iterator[dict[str, str]]:
    task, ours, peers = race
    times = [[seconds(work) for work in (ours, *peers.values())] for _ in range(rounds)]
    for i, peer in enumerate(peers, 1):
        ratios = [each[i] / each[0] for each in times]
        spread = f"{min(ratios):.2f}–{max(ratios):.2f}"
        yield {
            "Task": task,
            "Against": peer,
            "singa-like, s": f"{statistics.median(each[0] for each in times):.2f}",
            "The other, s": f"{statistics.median(each[i] for each in times):.2f}",
            "Speed-up (range)": f"{statistics.median(ratios):.2f}× ({spread})",
        }


def main() -> int:
    parser = argument_parser("./dev bench hub-speed", __doc__, jobs=[])
    parser.add_argument("table", type=Path, help="a CSV file with a text and a class in each row")
    parser.add_argument("tasks", nargs="*", default=["tokenize", "embed", "finetune"])
    parser.add_argument("--rounds", type=count, default=5)
    parser.add_argument("--steps", type=count, default=20, help="of fine-tuning in each round")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        tasks = Tasks(args.program, args.table, Path(folder), args.steps)
        races = itertools.chain.from_iterable(getattr(tasks, name)() for name in args.tasks)
        print(markdown_table([row for race in races for row in results(race, args.rounds)]))
    return 0


if __name__ == "__main__":
    exit_with(main)
