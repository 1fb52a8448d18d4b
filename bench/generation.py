"""Times greedy generation by SmolLM2-135M-Instruct against CTranslate2 and llama.cpp.

Loading is left out. Our time and CTranslate2's include the prompt and the choice of each token, and
llama.cpp's includes neither. In bfloat16 only the weights are narrow, and llama.cpp takes the
faster of BF16 and F16. The limit is the memory's read rate over the bytes of the weights.

conda-forge's llama.cpp, which ./dev installs, is built without AVX. To meet it at its best, set
SINGA_LLAMA_BENCH to a llama-bench that was built for this processor.

Each program has its own process and the same threads, and they take turns. The speed-up is the
median of the rounds' ratios. Run nothing else meanwhile.
"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

import llama
import measure
import peer
import race
import results
from common import WRITER, Result, count, exit_with, note, run, run_ours, script
from measure import Conditions
from peak import Peak

PROMPT = "Once upon a time"
WEIGHT_BYTES = {"float32": 4, "bfloat16": 2, "int8": 1}
GGUF_TYPES = {"float32": ["F32"], "bfloat16": ["BF16", "F16"], "int8": ["Q8_0"]}
CTRANSLATE2_PRECISIONS = ["float32", "int8"]


class Ours(race.Side):
    def __init__(self, folder: Path, precision: str, args: argparse.Namespace) -> None:
        super().__init__(race.OURS)
        self._tokens = args.tokens
        model: str | Path = f"hf:{WRITER}"
        if precision == "int8":
            published, model = model, folder / "int8.safetensors"
            run_ours([args.program, "quantize", published, "--out", model], {})
        self._command = [args.program, "generate", model, "--prompt", PROMPT, "--temperature=0"]
        self._command += [f"--tokens={args.tokens}", f"--threads={args.threads}", "--device=cpu"]
        if precision == "float32":
            self._command.append("--widen")

    def time(self, seconds: float) -> float:
        self.facts, self.peak_bytes = run_ours(self._command, {})
        if (written := len(self.facts["tokens"])) < self._tokens:
            note(f"warning: {self} ended its text after {written} tokens")
        return 1000 / float(self.facts["tokens_per_second"])


def compare(folder: Path, weights: int, conditions: Conditions, args: argparse.Namespace) -> Result:
    precision = conditions.precision
    ours = Ours(folder, precision, args)
    peers: list[race.Side] = []
    with ExitStack() as stack:
        if precision in CTRANSLATE2_PRECISIONS:
            options = {"tokens": args.tokens, "threads": args.threads, "precision": precision}
            command = script("ctranslate2_worker", folder / "ctranslate2", prompt=PROMPT, **options)
            peers.append(stack.enter_context(peer.Worker("CTranslate2", command)))
        if llama.PROGRAM:
            peers.append(
                llama.start_fastest(folder, GGUF_TYPES[precision], args.tokens, conditions)
            )
        rates = race.run(precision, [ours, *peers], Peak(conditions, "read"), args.rounds, 0)
    return {
        "job": WRITER.partition("/")[2],
        "ours": {"text": ours.facts["text"], **ours.rounds.summary()},
        **race.ranked([side.against(ours) | side.facts for side in peers]),
        "memory": {
            "weight_bytes": weights * WEIGHT_BYTES[precision],
            "bytes_per_second": max(rates),
        },
    }


def main() -> int:
    parser = measure.argument_parser("./dev bench generation", __doc__, jobs=[], avx2=False)
    measure.add_precisions(parser, list(WEIGHT_BYTES))
    parser.add_argument("--tokens", type=count, default=100, help="in a turn (default: 100)")
    args = parser.parse_args()
    precisions = list(dict.fromkeys(args.precision or WEIGHT_BYTES))
    if not llama.PROGRAM:
        note("SINGA_LLAMA_BENCH is not set, so llama.cpp is left out, and with it bfloat16")
        precisions = [each for each in precisions if each in CTRANSLATE2_PRECISIONS]
        if not precisions:
            parser.error("bfloat16 has no other peer")

    saved = []
    with tempfile.TemporaryDirectory() as folder:
        note(f"converting {WRITER} for the peers")
        kinds = [kind for each in precisions for kind in GGUF_TYPES[each] if llama.PROGRAM]
        exported, _ = run("the conversion", script("writer_export", WRITER, folder, *kinds))
        for precision in precisions:
            conditions = measure.establish(args.threads, avx2=False, precision=precision)
            result = compare(Path(folder), exported["weights"], conditions, args)
            names = " and ".join(f"{each['name']} {each['version']}" for each in result["peers"])
            method = {"peer": names, "tokens": args.tokens}
            saved += results.save("generation", [result], conditions, args, **method)
    results.show(saved, args)
    return 0


if __name__ == "__main__":
    exit_with(main)
