"""Checks that a few training steps from the same weights end where PyTorch's do.

The reference is PyTorch in float64. In float64 every weight and running statistic must be within
1e-9 of it.

In float32 the yardstick is PyTorch's own distance from the reference. That distance hangs on the
few ReLUs that rounding happens to flip, and can differ a hundredfold between two correct runs. So
it is the largest of three runs, two of them on inputs disturbed by one part in 100,000, and ours
may be at most three times as far.
"""

import math
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy
import torch
from safetensors.torch import load_file, save_file

import prototxt
import torch_net
from common import JOBS, RunError, argument_parser, count, exit_with, markdown_table, note, run_ours

Tensors = dict[str, torch.Tensor]

FLOAT64_TOLERANCE = 1e-9
FLOAT32_FACTOR = 3
FLOAT32_JITTERS = [0, 1e-5, 1e-5]
# Small rates and a large ε keep one flipped sign from swamping the comparison.
OPTIMIZERS = {
    "sgd": 'type: "sgd" learning_rate: 0.001 momentum: 0.9 weight_decay: 0.05',
    "nesterov": 'type: "nesterov" learning_rate: 0.001 momentum: 0.8 weight_decay: 0.05',
    "adam": 'type: "adam" learning_rate: 0.0001 weight_decay: 0.05 delta: 0.001',
    "adagrad": 'type: "adagrad" learning_rate: 0.001 weight_decay: 0.05 delta: 0.001',
    "rmsprop": 'type: "rmsprop" learning_rate: 0.0001 rho: 0.9 momentum: 0.5 delta: 0.001',
    # With a short memory the second moment soon falls, so its maximum matters.
    "amsgrad": 'type: "amsgrad" learning_rate: 0.0001 beta_2: 0.5 delta: 0.001',
    "adamw": 'type: "adamw" learning_rate: 0.0001 weight_decay: 0.5 delta: 0.001',
    "clip_norm": 'type: "sgd" learning_rate: 0.01 momentum: 0.9 weight_decay: 0.05 clip_norm: 0.1',
}
# By default most jobs meet only these.
MAIN_OPTIMIZERS = ["sgd", "nesterov", "adam"]
# Small nets of the layers that the timed jobs lack.
LAYER_JOBS = ["rnn", "prelu_lrn"]
# Small transformers, with each variant of attention.
ATTENTION_JOBS = ["causal", "grouped_rotary", "padded", "packed", "cross"]


class Trial:
    """A job's net with one optimizer, starting weights and data, for both programs to train."""

    def __init__(self, source: Path, optimizer: str, steps: int, folder: Path) -> None:
        original = prototxt.read(source)
        torch.manual_seed(0)
        net, _ = torch_net.build(original, fused=False)
        if any(isinstance(m, torch.nn.Dropout) or getattr(m, "dropout", 0) for m in net.modules()):
            raise original.error("the two programs draw different dropout masks; remove dropout")
        self._folder = folder
        self._job = folder / "job.prototxt"
        settings = f"optimizer {{ {OPTIMIZERS[optimizer]} }}\n"
        self._job.write_text(original.text("input_shape", "input", "layer", "loss") + settings)

        # Moved off 0 and 1, where a mishandled scale, shift or statistic would not show.
        self.start: Tensors = {
            name: tensor + 0.2 * torch.rand_like(tensor) if tensor.dim() == 1 else tensor
            for name, tensor in net.tensors().items()
        }
        self._batch_size = max(2, min(16, 2**19 // sum(map(math.prod, net.shapes.values()))))
        self._x, self._labels = net.random_batch(steps * self._batch_size)
        rows = self._x[0] if len(self._x) == 1 else torch.cat([x.flatten(1) for x in self._x], 1)
        save_file(
            {name: tensor.clone() for name, tensor in self.start.items()},
            folder / "start.safetensors",
        )
        numpy.save(folder / "x.npy", rows.numpy())
        numpy.save(folder / "labels.npy", self._labels.numpy())

    def pytorch(self, dtype: torch.dtype, jitter: float = 0) -> Tensors:
        """Trains, on inputs that are off by a share of about `jitter`."""
        net, optimizer = torch_net.build(prototxt.read(self._job), fused=False, dtype=dtype)
        for name, tensor in net.tensors().items():
            tensor.copy_(self.start[name])
        inputs = [
            (x * (1 + jitter * torch.randn_like(x))).to(dtype) if x.is_floating_point() else x
            for x in self._x
        ]
        batches = (each.split(self._batch_size) for each in (*inputs, self._labels))
        for *x, labels in zip(*batches, strict=True):
            optimizer.zero_grad()
            net.loss(x, labels).backward()
            optimizer.step()
        return net.tensors()

    def ours(self, program: Path, device: str, precision: str) -> Tensors:
        out = self._folder / precision
        settings = {
            "init_from": self._folder / "start.safetensors",
            "data.train.path": self._folder / "x.npy",
            "data.train.labels": self._folder / "labels.npy",
            "data.shuffle": "false",
            "data.normalize": "none",
            "epochs": 1,
            "batch_size": self._batch_size,
            "device": device,
            "precision": precision,
        }
        run_ours([program, "train", self._job, "--out", out], settings)
        tensors: Tensors = load_file(out / "model.safetensors")
        for name, expected in self.start.items():
            if name not in tensors or tensors[name].shape != expected.shape:
                raise RunError(f"our model file has no {name} of shape {list(expected.shape)}")
        return tensors


def differences(tensors: Tensors, reference: Tensors, statistics: bool) -> torch.Tensor:
    """Those of the running statistics, or else those of the weights, as one vector."""
    names = [name for name in reference if (".running_" in name) == statistics]
    parts = [(tensors[name].double() - reference[name]).flatten() for name in names]
    return torch.cat([torch.zeros(1), *parts])  # A net may have no statistics.


def judge(trial: Trial, program: Path, device: str) -> Iterator[dict[str, str]]:
    """A row of the table for each precision."""
    reference = trial.pytorch(torch.float64)

    def largest(tensors: Tensors) -> list[float]:
        return [differences(tensors, reference, kind).abs().max().item() for kind in (False, True)]

    def distances(tensors: Tensors) -> list[float]:
        return [differences(tensors, reference, kind).norm().item() for kind in (False, True)]

    def row(precision: str, ours: Tensors, peers: list[Tensors], agree: bool) -> dict[str, str]:
        worst = [max(kind) for kind in zip(*map(largest, peers), strict=True)]
        return {
            "Precision": precision,
            "Weights, statistics": "{:.1e}, {:.1e}".format(*largest(ours)),
            "PyTorch's worst float32": ", ".join(f"{value:.1e}" for value in worst),
            "Agree": "yes" if agree else "NO",
        }

    # Each comparison is false for NaN.
    ours = trial.ours(program, device, "float64")
    yield row("float64", ours, [], all(value <= FLOAT64_TOLERANCE for value in largest(ours)))

    ours = trial.ours(program, device, "float32")
    peers = [trial.pytorch(torch.float32, jitter) for jitter in FLOAT32_JITTERS]
    limits = [FLOAT32_FACTOR * max(kind) for kind in zip(*map(distances, peers), strict=True)]
    agree = all(value <= limit for value, limit in zip(distances(ours), limits, strict=True))
    yield row("float32", ours, peers, agree)


def main() -> int:
    parser = argument_parser("./dev bench parity", __doc__, [*JOBS, *LAYER_JOBS, *ATTENTION_JOBS])
    parser.add_argument(
        "--optimizer",
        action="append",
        choices=OPTIMIZERS,
        help=f"default: {', '.join(MAIN_OPTIMIZERS)}, but all for {', '.join(LAYER_JOBS)}",
    )
    parser.add_argument("--steps", type=count, default=3, help="default: 3")
    parser.add_argument("--device", default="cpu", help="ours: cpu (default), cuda or cuda:N")
    args = parser.parse_args()

    rows: list[dict[str, str]] = []
    for job in args.jobs:
        usual = OPTIMIZERS if job.stem in LAYER_JOBS else MAIN_OPTIMIZERS
        for optimizer in args.optimizer or usual:
            note(f"{job.stem}: {optimizer}")
            with tempfile.TemporaryDirectory() as folder:
                trial = Trial(job, optimizer, args.steps, Path(folder))
                labels = {"Job": job.stem, "Optimizer": optimizer}
                rows += [labels | row for row in judge(trial, args.program, args.device)]
    print(f"Largest differences from PyTorch {torch.__version__} in float64, {args.steps} steps:\n")
    print(markdown_table(rows))
    failed = sum(row["Agree"] != "yes" for row in rows)
    print(f"\n{len(rows) - failed} agree, {failed} disagree")
    return 1 if failed else 0


if __name__ == "__main__":
    exit_with(main)
