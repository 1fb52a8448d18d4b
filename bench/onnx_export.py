"""Exports a job's PyTorch net, or a classifier of torchvision, for inference.py.

It writes net.onnx, whose batch is free, random samples x.npy and PyTorch's scores for them, y.npy.
"""

import argparse
import contextlib
import io
import warnings
from pathlib import Path

import numpy
import torch
import torchvision

import prototxt
import torch_net
from common import exit_with

IMAGE = (3, 224, 224)
EXPORTERS = {"dynamo": True, "TorchScript": False}


def randomize(model: torch.nn.Module, x: torch.Tensor) -> torch.nn.Module:
    """Gives the net weights of which every one matters, and outputs on x with a deviation of 1."""
    model.requires_grad_(False)
    weighted = [m for m in model.modules() if isinstance(m, torch.nn.Conv2d | torch.nn.Linear)]
    for layer in weighted:
        torch.nn.init.kaiming_normal_(layer.weight)
        if layer.bias is not None:
            layer.bias.normal_(std=0.1)
    for norm in model.modules():
        if isinstance(norm, torch.nn.BatchNorm1d | torch.nn.BatchNorm2d):
            norm.weight.uniform_(0.5, 1.5)
            norm.bias.normal_(std=0.2)
            norm.momentum = 1.0
    model.train()(torch.randn_like(x))  # The running statistics become this batch's.
    deviation = model.eval()(x).std()
    for parameter in weighted[-1].parameters():
        parameter.div_(deviation)
    return model


def export(model: torch.nn.Module, x: torch.Tensor, path: Path, dynamo: bool) -> None:
    names = {"input_names": ["x"], "output_names": ["y"]}
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(io.StringIO()):
        if dynamo:
            free = ({0: torch.export.Dim("batch")},)
            torch.onnx.export(model, (x,), path, dynamo=True, dynamic_shapes=free, **names)
        else:
            axes = {"x": {0: "batch"}, "y": {0: "batch"}}
            torch.onnx.export(model, (x,), path, dynamo=False, dynamic_axes=axes, **names)


def build(name: str) -> tuple[torch.nn.Module, tuple[int, ...]]:
    """The net, and the shape of a sample."""
    if name in torchvision.models.list_models(torchvision.models):
        return torchvision.models.get_model(name), IMAGE
    if not Path(name).is_file():
        raise prototxt.JobError(f'"{name}" is neither a job nor a classifier of torchvision')
    net, _ = torch_net.build(prototxt.read(Path(name)), fused=False)
    return net, net.shapes["data"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("net", help="torchvision's name, or a job file")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--samples", type=int, required=True)
    args = parser.parse_args()

    torch.manual_seed(0)
    net, shape = build(args.net)
    x = torch.randn(args.samples, *shape)
    randomize(net, x)
    numpy.save(args.folder / "x.npy", x.numpy())
    numpy.save(args.folder / "y.npy", net(x).numpy())
    export(net, x[:2], args.folder / "net.onnx", dynamo=False)
    print("{}")
    return 0


if __name__ == "__main__":
    exit_with(main)
