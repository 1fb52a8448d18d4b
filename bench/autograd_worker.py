"""Times small recorded operations in the library that is named, or one of singa_like's Modules."""

import importlib
import json
import statistics
import sys
import time
import timeit
from typing import Any

OPERATIONS = {
    "add": "x + y",
    "multiply": "x * 2",
    "tanh": "x.tanh()",
    "matmul": "x @ y",
    "sum": "x.sum(1)",
    "reshape": "x.reshape(4, 16)",
    "index": "x[:, 1]",
    "backward": "((x @ y).tanh() * x + y).mean().backward()",
}


def time_operations(library: Any) -> dict[str, float]:
    """The microseconds of each, by the best of several runs of a hundred."""
    names = {name: library.full((8, 8), 0.5, requires_grad=True) for name in "xy"}
    return {
        name: 1e4 * min(timeit.repeat(code, number=100, repeat=300, globals=names))
        for name, code in OPERATIONS.items()
    }


def time_module(job: str) -> dict[str, float]:
    """The milliseconds of a training step in a loop of one's own, and as the layer of a Net."""
    sl: Any = importlib.import_module("singa_like")
    nn = sl.layers

    def convolve(width: int, kernel: int, stride: int = 1) -> Any:
        return sl.Sequential(
            nn.Convolution(width, kernel, stride=stride, pad=kernel // 2, bias_term=False),
            nn.BatchNorm(),
        )

    class Block(sl.Module):  # type: ignore[misc]
        def __init__(self, width: int, stride: int) -> None:
            super().__init__()
            self.first, self.second = convolve(width, 3, stride), convolve(width, 3)
            self.shortcut = convolve(width, 1, stride) if stride > 1 else nn.Identity()

        def forward(self, x: Any) -> Any:
            return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()

    def build() -> Any:
        if job == "mlp":
            hidden = [
                each
                for _ in range(2)
                for each in (nn.Dense(512, bias_term=False), nn.BatchNorm(), nn.ReLU())
            ]
            return sl.Sequential(*hidden, nn.Dense(10))
        blocks = [
            Block(width, 2 if i == 0 and width > 16 else 1)
            for width in (16, 32, 64)
            for i in range(3)
        ]
        return sl.Sequential(
            convolve(16, 3),
            nn.ReLU(),
            *blocks,
            nn.Pooling(pool="AVE", global_pooling=True),
            nn.Dense(10),
        )

    def optimizer(*params: Any) -> Any:
        if job == "mlp":
            return sl.optimizers.Adam(*params, learning_rate=0.001)
        return sl.optimizers.SGD(*params, learning_rate=0.01, momentum=0.9, weight_decay=0.0005)

    shape = (784,) if job == "mlp" else (3, 32, 32)
    x, labels = sl.randn(128, *shape), (sl.arange(128) % 10).int()
    model, loss = build(), sl.losses.SoftmaxCrossEntropy()
    own, net = (
        optimizer(model.parameters()),
        sl.Net([build()], shape, optimizer=optimizer(), device="cpu"),
    )

    def own_loop() -> None:
        own.zero_grad()
        loss(model(x), labels).mean().backward()
        own.step()

    def milliseconds(step: Any) -> float:
        timeit.timeit(step, number=3)
        times, end = [], time.perf_counter() + 2
        while time.perf_counter() < end:
            times.append(timeit.timeit(step, number=1))
        return 1e3 * statistics.median(times)

    return {
        "loop": milliseconds(own_loop),
        "net": milliseconds(lambda: net.train_on_batch(x, labels)),
    }


if __name__ == "__main__":
    what = sys.argv[1]
    print(
        json.dumps(
            time_module(what)
            if what in ("mlp", "resnet20")
            else time_operations(importlib.import_module(what))
        )
    )
