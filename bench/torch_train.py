"""Does in PyTorch what `singa-like train` does with a job of IDX images, for demo.py.

It reads, normalises, trains, evaluates and saves, and prints the test accuracy as JSON. The images
stay in one tensor, which is faster than a DataLoader.
"""

import argparse
import gzip
import json
import math
import struct
from collections.abc import Callable
from pathlib import Path

import torch
from safetensors.torch import save_file

import prototxt
import torch_net
import worker
from common import exit_with
from prototxt import JobError, Message
from torch_worker import memory_format


def read_idx(path: Path) -> torch.Tensor:
    try:
        content = bytearray(gzip.decompress(path.read_bytes()))
    except (OSError, EOFError) as error:
        raise JobError(f"cannot read {path}: {error}") from None
    if content[:3] != b"\0\0\x08":
        raise JobError(f"{path} is not an IDX file of bytes")
    shape = struct.unpack_from(f">{content[3]}I", content, 4)
    return torch.frombuffer(content, dtype=torch.uint8, offset=4 + 4 * len(shape)).view(shape)


def read_set(conf: Message, folder: Path, limit: int | None) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = (read_idx(folder / conf.get(name, ""))[:limit] for name in ("path", "labels"))
    return images.unsqueeze(1).float(), labels.long()


def schedule(conf: Message, steps: int) -> Callable[[int], float]:
    """Each step's share of the learning rate."""
    if conf.get("type", "").lower() != "linear":
        raise conf.error("the schedule must be linear")
    warmup = conf.get("warmup", 0.0) * steps
    return lambda step: (
        (step + 1) / warmup if step + 1 < warmup else 1 - max(0, step - warmup) / (steps - warmup)
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--mode", required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--limit", type=int)
    args = parser.parse_args()

    answers = worker.take_standard_output()
    worker.keep_freed_memory()
    torch.set_num_threads(args.threads)
    job = prototxt.read(args.job)
    torch.manual_seed(job.get("seed", 0))

    data = job.message("data")
    data.ignore("class_name")
    x, labels = read_set(data.message("train"), args.job.parent, args.limit)
    test_x, test_labels = read_set(data.message("test"), args.job.parent, args.limit)
    deviation, mean = torch.std_mean(x, correction=0)
    for images in (x, test_x):
        images.sub_(mean).div_(deviation)

    epochs, batch_size = job.get("epochs", 10), job.get("batch_size", 128)
    share = schedule(job.message("schedule"), epochs * math.ceil(len(x) / batch_size))
    job.fields["input_shape"] = [str(size) for size in x.shape[1:]]
    layout = memory_format(job, args.mode)
    net, optimizer = torch_net.build(job, fused=True, memory_format=layout)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, share)

    def loss(x: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return torch.nn.functional.cross_entropy(net(x), labels)

    forward = torch.compile(loss) if args.mode == "compile" else loss
    for _ in range(epochs):
        for batch in torch.randperm(len(x)).split(batch_size):
            optimizer.zero_grad()
            forward(x[batch].to(memory_format=layout), labels[batch]).backward()
            optimizer.step()
            scheduler.step()

    net.eval()
    with torch.inference_mode():
        scores = [net(images.to(memory_format=layout)) for images in test_x.split(batch_size)]
    accuracy = (torch.cat(scores).argmax(1) == test_labels).double().mean().item()
    save_file({name: tensor.contiguous() for name, tensor in net.tensors().items()}, args.out)
    print(json.dumps({"test": {"accuracy": accuracy}}), file=answers, flush=True)
    return 0


if __name__ == "__main__":
    exit_with(main)
