"""Sets PyTorch's times beside those of singa-like, for a GPU bundle.

Each line of standard input has a job's name, a precision and our milliseconds a step, or nan. What
follows a slash in the precision only labels the row. Unlike compare.py, it starts PyTorch once and
times each mode once, so that all jobs and precisions take minutes. It leaves torch.compile out.
"""

import argparse
import functools
import math
import sys
import traceback

import torch

import prototxt
from common import exit_with, job_path, note
from torch_worker import Training, require_device

SECONDS = 0.3
MODES = ["eager", "graph", "channels-last+graph"]


@functools.cache
def torch_ms(name: str, precision: str, mode: str, device: str) -> float:
    """Milliseconds a step, or nan after a failure, so that the other modes are still timed."""
    try:
        job = prototxt.read(job_path(name))
        return Training(job, mode, device, precision).ms_per_step(SECONDS)
    except RuntimeError:
        note(f"{name}, {precision}: PyTorch ({mode}) failed:\n{traceback.format_exc()}")
        return math.nan


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    device = parser.parse_args().device
    require_device(device)
    modes = MODES if device != "cpu" else ["eager", "channels-last"]

    def show(job: str, precision: str, *cells: str) -> None:
        print(f"{job:10} {precision:13}", *(f"{cell:>19}" for cell in cells), flush=True)

    print(f"PyTorch {torch.__version__}, in milliseconds a step and as a multiple of our time:")
    show("job", "precision", "singa-like", *modes)
    failed = False
    for name, label, text in map(str.split, sys.stdin):
        ours = float(text)
        times = [torch_ms(name, label.partition("/")[0], mode, device) for mode in modes]
        show(name, label, f"{ours:.4f}", *(f"{ms:.4f} ({ms / ours:.2f}x)" for ms in times))
        failed |= any(map(math.isnan, times))
    return int(failed)


if __name__ == "__main__":
    exit_with(main)
