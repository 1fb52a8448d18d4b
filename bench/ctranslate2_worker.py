"""Times CTranslate2's greedy generation, for generation.py."""

import argparse
import time

import ctranslate2
from tokenizers import Tokenizer

import worker
from common import WRITER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder that writer_export.py wrote")
    parser.add_argument("--prompt", required=True)
    parser.add_argument("--tokens", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--precision", required=True)
    args = parser.parse_args()

    answers = worker.take_standard_output()
    model = ctranslate2.Generator(
        args.model, compute_type=args.precision, intra_threads=args.threads
    )
    prompt = Tokenizer.from_pretrained(WRITER).encode(args.prompt).tokens

    def write(tokens: int) -> None:
        limits = {"min_length": tokens, "max_length": tokens}
        model.generate_batch([prompt], include_prompt_in_result=False, **limits)

    def ms_per_token(_: float) -> float:
        write(1)  # Wakes the threads.
        start = time.perf_counter()
        write(args.tokens)
        return 1000 * (time.perf_counter() - start) / int(args.tokens)

    worker.serve(answers, ms_per_token, version=ctranslate2.__version__)


if __name__ == "__main__":
    main()
