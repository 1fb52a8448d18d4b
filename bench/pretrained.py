"""Imports ImageNet weights into bench/jobs/resnet18.prototxt, and compares with torchvision."""

import tempfile
from pathlib import Path

import numpy as np
import torch
import torchvision
from safetensors.torch import load_file, save_file

from common import argument_parser, exit_with, job_path, note, run_ours

TOLERANCE = 1e-3


def our_logits(
    program: Path, weights: dict[str, torch.Tensor], images: torch.Tensor
) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as folder:
        stored, model, x, y = (
            f"{folder}/{name}" for name in ("weights", "model", "x.npy", "y.npy")
        )
        save_file(weights, stored)
        np.save(x, images.numpy())
        job, settings = job_path("resnet18"), {"data.normalize": "imagenet"}
        run_ours([program, "import", job, "--weights", stored, "--out", model], settings)
        run_ours([program, "predict", model, x, "--output", y], {})
        return torch.from_numpy(np.load(y))


def their_logits(weights: dict[str, torch.Tensor], images: torch.Tensor) -> torch.Tensor:
    net = torchvision.models.resnet18().eval()
    net.load_state_dict(weights)
    normalize = torchvision.transforms.Normalize((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
    with torch.no_grad():
        return net(normalize(images / 255))


def main() -> int:
    parser = argument_parser("./dev bench pretrained", __doc__, jobs=[])
    parser.add_argument("weights", type=Path, help="timm/resnet18.a1_in1k's model.safetensors")
    args = parser.parse_args()

    torch.manual_seed(0)
    blots = torch.nn.functional.interpolate(torch.rand(8, 3, 14, 14), size=224, mode="bilinear")
    images = (200 * blots + 55 * torch.rand(8, 3, 224, 224)).to(torch.uint8)
    stored = load_file(args.weights)
    for kind in (torch.float32, torch.float16, torch.bfloat16):
        weights = {name: x.to(kind) if x.is_floating_point() else x for name, x in stored.items()}
        ours = our_logits(args.program, weights, images)
        difference = float((ours - their_logits(weights, images)).abs().max())
        print(f"{kind} weights: logits up to {ours.abs().max():.1f} differ by {difference:.1e}")
        if not difference < TOLERANCE:
            note(f"error: that is more than {TOLERANCE}")
            return 1
    return 0


if __name__ == "__main__":
    exit_with(main)
