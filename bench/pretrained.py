"""Imports ImageNet weights into bench/jobs/resnet18.prototxt, and compares with torchvision."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file, save_file

ROOT = Path(__file__).resolve().parent.parent
TOLERANCE = 1e-3


def our_logits(
    program: Path, weights: dict[str, torch.Tensor], images: torch.Tensor
) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        save_file(weights, f"{folder}/weights.safetensors")
        np.save(f"{folder}/images.npy", images.numpy())
        job = ROOT / "bench/jobs/resnet18.prototxt"
        settings = ["--weights", "weights.safetensors", "--set", "data.normalize=imagenet"]
        for call in (
            ["import", str(job), *settings, "--out", "model.safetensors"],
            ["predict", "model.safetensors", "images.npy", "--output", "logits.npy"],
        ):
            subprocess.run([program, *call], cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return torch.from_numpy(np.load(f"{folder}/logits.npy"))


def their_logits(weights: dict[str, torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    net = torchvision.models.resnet18().eval()
    net.load_state_dict(weights)
    normalize = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    with torch.no_grad():
        return net(normalize(images / 255))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path, help="timm/resnet18.a1_in1k's model.safetensors")
    parser.add_argument("--program", type=Path, default=ROOT / "build/release/bin/singa-like")
    args = parser.parse_args()

    torch.manual_seed(0)
    blots = torch.nn.functional.interpolate(torch.rand(8, 3, 14, 14), size=224, mode="bilinear")
    images = (200 * blots + 55 * torch.rand(8, 3, 224, 224)).to(torch.uint8)
    stored = load_file(args.weights)
    for kind in (torch.float32, torch.float16, torch.bfloat16):
        weights = {name: x.to(kind) if x.is_floating_point() else x for name, x in stored.items()}
        ours = our_logits(args.program.resolve(), weights, images)
        difference = float((ours - their_logits(weights, images)).abs().max())
        print(f"{kind} weights: logits up to {ours.abs().max():.1f} differ by {difference:.1e}")
        if not difference < TOLERANCE:
            sys.exit(f"that is more than {TOLERANCE}")


if __name__ == "__main__":
    main()
