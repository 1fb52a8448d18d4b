"""Checks that torchvision's nets, as both of PyTorch's ONNX exporters write them, import and agree.

The weights are random, and the batch is left free.
"""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision

from common import argument_parser, exit_with, markdown_table, note, run_ours
from onnx_export import EXPORTERS, export, randomize

MODELS = ["resnet18", "vgg11", "squeezenet1_1", "mobilenet_v2"]
TOLERANCE = 1e-4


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
        model = randomize(torchvision.models.get_model(name), x)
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
