"""The processor's peaks, and the FLOPs of a step to hold against them.

The FLOPs are those of direct convolutions and products. Winograd's method does fewer, so a step can
reach more than the whole peak.
"""

import os
import shlex
import subprocess
import tempfile
from pathlib import Path

from common import BENCH, RunError, run, run_ours
from measure import Conditions

LIMITS = ["float32", "bfloat16", "int8", "read"]


class Peak:
    """peak.cc, compiled for this very processor, measuring one of LIMITS.

    That is by default the arithmetic of the conditions' precision.
    """

    def __init__(self, conditions: Conditions, limit: str = "") -> None:
        self._command: list[str] = []
        limit = limit or conditions.precision
        if conditions.device != "cpu" or limit not in LIMITS:
            return
        self._folder = tempfile.TemporaryDirectory()
        program = f"{self._folder.name}/peak"
        compiler = shlex.split(os.environ.get("CXX", "c++"))
        flags = ["-std=c++20", "-O2", "-march=native", "-ffp-contract=fast", "-fopenmp"]
        if conditions.avx2:
            flags += ["-mno-avx512f", "-mno-avxvnni"]
        try:
            subprocess.run([*compiler, *flags, BENCH / "peak.cc", "-o", program], check=True)
        except (OSError, subprocess.CalledProcessError) as error:
            raise RunError(f"cannot compile peak.cc; CXX names the compiler: {error}") from None
        self._command = [program, str(conditions.threads), limit]

    def sample(self) -> list[float]:
        """Its operations or bytes a second just now. Empty for a GPU and for float64."""
        return [run("peak.cc", self._command)[0]["per_second"]] if self._command else []


def step_flops(program: Path, job: Path, training: bool) -> float:
    """Those of one sample."""
    summary, _ = run_ours([program, "summary", job], {})
    forward = [float(layer["flops"]) for layer in summary["layers"] if layer["flops"]]
    # Each of a layer's two gradients costs a forward pass, and the first layer needs only one.
    spared = forward[:1] if summary["layers"][0]["type"] != "embedding" else []
    return 3 * sum(forward) - sum(spared) if training else sum(forward)
