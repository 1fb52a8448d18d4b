"""Exports a job's PyTorch net for inference.py.

For each batch size it writes a folder with net.onnx, a batch x.npy and PyTorch's scores y.npy. It
prints the folders as JSON.
"""

import argparse
import json
from pathlib import Path

import numpy
import torch

import prototxt
import torch_net
from common import exit_with


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("folder", type=Path, help="gets a folder for each batch size")
    parser.add_argument("batches", type=int, nargs="+")
    args = parser.parse_args()

    torch.manual_seed(0)
    net, _ = torch_net.build(prototxt.read(args.job), fused=False)
    net.eval().requires_grad_(False)
    # Statistics as after training: at 0 and 1 an optimiser could drop batch norm, not fold it.
    for name, tensor in net.tensors().items():
        if tensor.dim() == 1:
            scales = name.endswith((".weight", ".running_var"))
            tensor.uniform_(*((0.5, 1.5) if scales else (-0.2, 0.2)))
    for batch in args.batches:
        folder = args.folder / str(batch)
        folder.mkdir()
        x = torch.randn(batch, *net.shapes["data"])
        numpy.save(folder / "x.npy", x.numpy())
        numpy.save(folder / "y.npy", net(x).numpy())
        names = {"input_names": ["x"], "output_names": ["y"]}
        torch.onnx.export(net, (x,), folder / "net.onnx", dynamo=False, **names)
    print(json.dumps({batch: str(args.folder / str(batch)) for batch in args.batches}))
    return 0


if __name__ == "__main__":
    exit_with(main)
