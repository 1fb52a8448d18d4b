"""llama.cpp as a peer, timed by its own llama-bench."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

import peer
from common import RunError, run
from measure import Conditions
from race import Side

PROGRAM = os.environ.get("SINGA_LLAMA_BENCH")
FLASH = ", flash attention"
TRIAL_TOKENS = 8


class Llama(Side):
    """Its mode is the type of a GGUF file in the folder, with or without FLASH."""

    def __init__(self, program: Path, folder: Path, mode: str, threads: int) -> None:
        # conda-forge builds it for every processor of an architecture, so on x86 without AVX.
        # Its program misreports the version.
        package = next(program.parents[1].glob("conda-meta/llama.cpp-*.json"), None)
        super().__init__("generic llama.cpp" if package else "llama.cpp", mode)
        if package:
            self.facts["version"] = f"b{package.name.split('-')[1]}"
        self.tokens = TRIAL_TOKENS
        kind = mode.removesuffix(FLASH)
        self._command: list[str | Path] = [program, "--model", folder / f"{kind}.gguf"]
        self._command += ["--threads", str(threads), "--flash-attn", str(int(kind != mode))]
        self._command += ["--device", "none", "--n-prompt", "0", "--repetitions", "1"]

    def time(self, seconds: float) -> float:
        command = [*self._command, "--n-gen", str(self.tokens), "--output", "jsonl"]
        printed, self.peak_bytes = run("llama-bench", command)
        self.facts.setdefault("version", f"b{printed['build_number']}")
        return 1000 / float(printed["avg_ts"])


def start_fastest(folder: Path, kinds: Sequence[str], tokens: int, conditions: Conditions) -> Llama:
    if not (found := shutil.which(str(PROGRAM))):
        raise RunError(f"SINGA_LLAMA_BENCH is {PROGRAM}, which is not a program")
    program = Path(found).resolve()
    modes = [kind + attention for kind in kinds for attention in ("", FLASH)]
    key = (conditions, program, program.stat().st_mtime)

    def start(mode: str) -> Llama:
        return Llama(program, folder, mode, conditions.threads)

    best = peer.fastest(conditions.precision, modes, start, key)
    best.tokens = tokens
    return best
