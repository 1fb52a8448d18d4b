"""Trains the net of examples/fashion_cnn/job.prototxt on Fashion-MNIST, from NumPy arrays."""

import argparse
import gzip
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import singa_like as sl
from singa_like.layers import BatchNorm, Convolution, Dense, Layer, Pooling, ReLU


def read_idx(path: Path) -> NDArray[np.uint8]:
    data = gzip.decompress(path.read_bytes())
    axes = data[3]
    shape = np.frombuffer(data, ">u4", count=axes, offset=4)
    return np.frombuffer(data, np.uint8, offset=4 + 4 * axes).reshape(shape)


def stage(channels: int) -> list[Layer]:
    layers: list[Layer] = []
    for _ in range(2):
        convolution = Convolution(channels, kernel_size=3, pad=1, bias_term=False)
        layers += [convolution, BatchNorm(), ReLU()]
    return [*layers, Pooling(pool="MAX", kernel_size=2, stride=2)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default="/usr/share/datasets/fashion-mnist")
    folder = parser.parse_args().data
    train, test = (
        [read_idx(folder / f"{part}-{kind}-ubyte.gz") for kind in ("images-idx3", "labels-idx1")]
        for part in ("train", "t10k")
    )

    net = sl.Net(
        [*stage(32), *stage(64), Dense(128, bias_term=False), BatchNorm(), ReLU(), Dense(10)],
        input_shape=(1, 28, 28),
        optimizer=sl.optimizers.SGD(learning_rate=0.1, momentum=0.9, weight_decay=0.0005),
        seed=1,
    )
    schedule = {"type": "linear", "warmup": 0.2}
    history = net.fit(*train, epochs=3, batch_size=128, schedule=schedule, normalize="standard")
    print(f"test accuracy {net.evaluate(*test).accuracy:.2%} after {history.seconds:.1f} s")


if __name__ == "__main__":
    main()
