"""Tiny checkpoints of each family. record_checkpoints.py notes their files, the shapes of their
tensors and what `transformers` makes of them; the weights follow from the tensors' names."""

import json
import struct
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

RECORD = Path(__file__).with_name("checkpoints.json")
TEXTS = ["The cat sat.", "Où est le café? It's 12,345 km away!", "a"]
ODD_TEXTS = [
    "",
    "  two\t\tspaces \n\n and\u00a0more\u2003 ",
    "İstanbul ΣΊΣΥΦΟΣ straße e\u0301\u0323 \ufb01",
    "日本語と한국어 \U0001f468\u200d\U0001f469 \U00031350\U00011f50a1",
    "zero\0 \x7f\x85 \ufffd\u180e \u0898\u2e4f \u00ad",
    "I'll DON'T we've [SEP]x[MASK] <|end|><|end|> <| <pad> y",
    "the" * 60,
]


def weight(name, shape):
    values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
    if len(shape) > 1:
        return (values * 1.5 / np.sqrt(np.prod(shape[1:]))).astype(np.float32)
    return (values / 4 + name.endswith(("weight", "var"))).astype(np.float32)


def picture():
    return np.random.RandomState(0).randint(0, 256, (45, 70, 3)).astype(np.uint8)


def png(pixels):
    def chunk(kind, data):
        return (
            struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))
        )

    height, width, _ = pixels.shape
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", rows) + chunk(b"IEND", b"")


def write(folder, files, shapes):
    """`files` holds JSON's values, or text."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        text = content if isinstance(content, str) else json.dumps(content)
        (folder / name).write_text(text, encoding="utf-8")
    tensors = {name: weight(name, shape) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return folder
