"""Times PyTorch's training step in one mode, for compare.py."""

import argparse
import sys
from collections.abc import Callable
from pathlib import Path

import torch

import prototxt
import torch_net
import worker

WARM_UP_STEPS = 3
# Waiting for a GPU after every step would keep the host from running ahead of it.
GPU_STEPS_A_SAMPLE = 50


def memory_format(job: prototxt.Message, mode: str) -> torch.memory_format:
    images = len(job.values("input_shape", int)) == 3
    channels_last = images and ("channels-last" in mode or "compile" in mode)
    return torch.channels_last if channels_last else torch.preserve_format


def require_device(device: str) -> None:
    if device != "cpu" and not torch.cuda.is_available():
        sys.exit(
            "this PyTorch finds no GPU; set SINGA_TORCH_PYTHON to a Python with its CUDA build"
        )


class Training:
    """Steps on one random batch."""

    def __init__(self, job: prototxt.Message, mode: str, device: str, precision: str) -> None:
        features = mode.split("+")
        self._device = torch.device(device)
        dtype = torch.float64 if precision == "float64" else torch.float32
        if self._device.type == "cuda":
            torch.cuda.set_device(self._device.index or 0)
            torch.backends.cudnn.benchmark = True
            torch.backends.cudnn.allow_tf32 = precision == "tf32"
            torch.backends.cuda.matmul.allow_tf32 = precision == "tf32"

        to = {"device": device, "dtype": dtype, "memory_format": memory_format(job, mode)}
        self._net, self._optimizer = net, optimizer = torch_net.build(job, fused=True, **to)
        inputs, labels = net.random_batch(job.get("batch_size", 128))
        x = [each.to(**to) if each.is_floating_point() else each.to(device) for each in inputs]
        labels = labels.to(device)

        forward = torch.compile(net.loss) if "compile" in features else net.loss
        if precision == "bfloat16":
            forward = torch.autocast(self._device.type, torch.bfloat16, cache_enabled=False)(
                forward
            )

        def step() -> None:
            optimizer.zero_grad()
            forward(x, labels).backward()
            optimizer.step()

        self._step = self._capture(step) if "graph" in features else step
        for _ in range(WARM_UP_STEPS):
            self._step()

    def _capture(self, step: Callable[[], None]) -> Callable[[], None]:
        """The whole step as one CUDA graph."""
        self._uncaptured = step  # Owns the batch that the graph reads.
        for group in self._optimizer.param_groups:
            if "capturable" in group:
                group["capturable"] = True
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            for _ in range(WARM_UP_STEPS):
                step()
        torch.cuda.current_stream().wait_stream(stream)
        self._optimizer.zero_grad()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            step()
        replay: Callable[[], None] = graph.replay
        return replay

    def _restart(self) -> None:
        """Starts afresh, as ours does: a batch learnt by heart gives slow, denormal values."""
        for module in self._net.modules():
            if hasattr(module, "reset_parameters"):
                module.reset_parameters()
        for state in self._optimizer.state.values():
            for tensor in state.values():
                tensor.zero_()

    def _gpu_sample(self) -> None:
        for _ in range(GPU_STEPS_A_SAMPLE):
            self._step()
        torch.cuda.synchronize()

    def ms_per_step(self, seconds: float) -> float:
        self._restart()
        if self._device.type == "cuda":
            return worker.median_ms(self._gpu_sample, seconds) / GPU_STEPS_A_SAMPLE
        return worker.median_ms(self._step, seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--mode", required=True)
    parser.add_argument("--device", required=True)
    parser.add_argument("--precision", required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--keep-freed-memory", action="store_true")
    args = parser.parse_args()

    answers = worker.take_standard_output()
    if args.keep_freed_memory:
        worker.keep_freed_memory()
    require_device(args.device)
    on_gpu = args.device != "cpu"
    torch.set_num_threads(args.threads)
    torch.manual_seed(0)
    try:
        training = Training(prototxt.read(args.job), args.mode, args.device, args.precision)
    except prototxt.JobError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    worker.serve(answers, training.ms_per_step, gpu=torch.cuda.get_device_name() if on_gpu else "")


if __name__ == "__main__":
    main()
