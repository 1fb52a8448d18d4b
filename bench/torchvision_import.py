"""Checks that torchvision's nets, as both of PyTorch's ONNX exporters write them, import and agree.

The weights are random, and the batch is left free.
"""

import contextlib
import io
import tempfile
import warnings
from pathlib import Path

import numpy as np
import torch
import torchvision

from common import argument_parser, exit_with, markdown_table, note, run_ours

MODELS = ["resnet18", "vgg11", "squeezenet1_1", "mobilenet_v2"]
EXPORTERS = {"dynamo": True, "TorchScript": False}
TOLERANCE = 1e-4


def random_model(name: str, x: torch.Tensor) -> torch.nn.Module:
    """A net whose outputs on x have a deviation of 1, and whose every parameter matters."""
    model: torch.nn.Module = torchvision.models.get_model(name).requires_grad_(False)
    weighted = [m for m in model.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    for layer in weighted:
        torch.nn.init.kaiming_normal_(layer.weight)
        if layer.bias is not None:
            layer.bias.normal_(std=0.1)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm2d):
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.normal_(std=0.2)
            norm.momentum = 1.0
    model.train()(torch.randn_like(x))  # The running statistics become this batch's.
    deviation = model.eval()(x).std()
    for parameter in weighted[-1].parameters():
        parameter.div_(deviation)
    return model


def export(model: torch.nn.Module, x: torch.Tensor, path: Path, dynamo: bool) -> None:
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        if dynamo:
            free = ({0: torch.export.Dim("batch")},)
            torch.onnx.export(model, (x,), path, dynamo=True, dynamic_shapes=free)
        else:
            axes = {"x": {0: "batch"}}
            torch.onnx.export(model, (x,), path, dynamo=False, input_names=["x"], dynamic_axes=axes)


def imported_outputs(program: Path, path: Path, x: torch.Tensor) -> torch.Tensor:
    model, inputs, outputs = (path.with_name(n) for n in ("model.safetensors", "x.npy", "y.npy"))
    np.save(inputs, x.numpy())
    run_ours([program, "import", path, "--out", model], {})
    run_ours([program, "predict", model, inputs, "--output", outputs, "--device", "cpu"], {})
    return torch.from_numpy(np.load(outputs))


def main() -> int:
    parser = argument_parser("./dev bench import", __doc__, jobs=[])
    parser.add_argument(
        "models",
        nargs="*",
        default=MODELS,
        metavar="MODEL",
        help=f"torchvision's name of a classifier (default: {' '.join(MODELS)})",
    )
    arguments = parser.parse_args()
    for name in set(arguments.models) - set(torchvision.models.list_models(torchvision.models)):
        parser.error(f'torchvision has no classifier named "{name}"')
    rows = []
    agree = True
    for name in arguments.models:
        torch.manual_seed(0)
        x = torch.randn(3, 3, 224, 224)
        model = random_model(name, x)
        expected = model(x)
        row = {"Model": name, "Largest logit": f"{expected.abs().max():.1f}"}
        for exporter, dynamo in EXPORTERS.items():
            note(f"{name}, {exporter}")
            with tempfile.TemporaryDirectory() as folder:
                path = Path(folder) / "model.onnx"
                export(model, x[:2], path, dynamo)
                difference = (imported_outputs(arguments.program, path, x) - expected).abs().max()
            row[f"Largest difference, {exporter}"] = f"{difference:.1e}"
            agree = agree and bool(difference <= TOLERANCE)
        rows.append(row)
    print(markdown_table(rows))
    print(f"\nPyTorch {torch.__version__}, torchvision {torchvision.__version__}.")
    if not agree:
        note(f"error: a difference is above {TOLERANCE}")
    return 0 if agree else 1


if __name__ == "__main__":
    exit_with(main)
