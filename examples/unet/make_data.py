"""Makes images and masks for job.prototxt: Fashion-MNIST's clothes, strewn over a noisy ground."""

import argparse
import gzip
import struct
import zlib
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

SIDE, ITEM, ITEMS = 64, 28, 3
# Each Fashion-MNIST label's class here: 1 clothing, 2 trousers, 3 shoe and 4 bag. 0 is the ground.
CLASSES = [1, 2, 1, 1, 1, 3, 1, 3, 4, 3]
UNSURE = 255


def read_idx(path: Path) -> NDArray[np.uint8]:
    data = gzip.decompress(path.read_bytes())
    axes = data[3]
    shape = np.frombuffer(data, ">u4", count=axes, offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape)


def write_png(path: Path, grey: NDArray[np.uint8]) -> None:
    def chunk(body: bytes) -> bytes:
        return struct.pack(">I", len(body) - 4) + body + struct.pack(">I", zlib.crc32(body))

    header = struct.pack(">IIB4x", grey.shape[1], grey.shape[0], 8)
    rows = zlib.compress(b"".join(b"\0" + row.tobytes() for row in grey))
    chunks = map(chunk, [b"IHDR" + header, b"IDAT" + rows, b"IEND"])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(b"\x89PNG\r\n\x1a\n" + b"".join(chunks))


def make_set(source: Path, part: str, count: int, out: Path) -> None:
    items = read_idx(source / f"{part}-images-idx3-ubyte.gz")
    labels = read_idx(source / f"{part}-labels-idx1-ubyte.gz")
    rng = np.random.default_rng(count)
    for number in range(count):
        image = rng.integers(0, 96, (SIDE, SIDE), np.uint8)
        mask = np.zeros_like(image)
        for index in range(ITEMS * number, ITEMS * (number + 1)):
            item = items[index]
            top, left = rng.integers(0, SIDE - ITEM + 1, 2)
            place = np.s_[top : top + ITEM, left : left + ITEM]
            image[place][item > 8] = item[item > 8]
            mask[place][item > 8] = UNSURE  # The faint rim of an item.
            mask[place][item > 32] = CLASSES[labels[index]]
        write_png(out / "images" / f"{number:04}.png", image)
        write_png(out / "masks" / f"{number:04}.png", mask)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default="/usr/share/datasets/fashion-mnist")
    parser.add_argument("--out", type=Path, default=Path(__file__).parent / "data")
    arguments = parser.parse_args()
    make_set(arguments.source, "train", 3000, arguments.out / "train")
    make_set(arguments.source, "t10k", 500, arguments.out / "test")


if __name__ == "__main__":
    main()
