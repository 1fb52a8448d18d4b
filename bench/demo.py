"""Times the demo's job from the start of the process to its end, in singa-like and in PyTorch.

Both read and normalise Fashion-MNIST, train with the same epochs, batch, optimizer and schedule,
evaluate on the test images and save the model. PyTorch runs in the mode with the fastest step, with
its fused optimizer and with glibc keeping freed memory. Run nothing else meanwhile.
"""

import argparse
import functools
import tempfile
import time
from pathlib import Path

import measure
import peer
import prototxt
import results
from common import BENCH, Result, count, exit_with, note, run, run_ours, script
from measure import Conditions, Rounds

JOB = BENCH.parent / "examples/fashion_cnn/job.prototxt"
# Compiling counts in a whole process, so the fastest step would not show it to be the best mode.
MODES = ["eager", "channels-last"]


def fastest_mode(conditions: Conditions, args: argparse.Namespace, folder: Path) -> str:
    if len(args.modes) == 1:
        return str(args.modes[0])
    summary, _ = run_ours([args.program, "summary", JOB], {})
    job = folder / f"{JOB.parent.name}.prototxt"
    job.write_text(f"input_shape: {summary['input_shape']}\n{prototxt.read(JOB).text()}")
    with peer.start_fastest(job, args.modes, conditions) as worker:
        return worker.mode


def compare(conditions: Conditions, args: argparse.Namespace, folder: Path) -> Result:
    mode = fastest_mode(conditions, args, folder)
    settings = conditions.settings()
    options = {"out": folder / "pytorch.safetensors", "mode": mode, "threads": args.threads}
    if args.limit:
        settings |= {"data.train.limit": args.limit, "data.test.limit": args.limit}
        options["limit"] = args.limit
    command = [args.program, "train", JOB, "--out", folder / "run", "--overwrite"]
    programs = {
        "singa-like": functools.partial(run_ours, command, settings),
        "PyTorch": functools.partial(run, "PyTorch", script("torch_train", JOB, **options)),
    }
    rounds = {name: Rounds() for name in programs}
    accuracy = {}
    for number in range(1, args.rounds + 1):
        for name, program in programs.items():
            start = time.perf_counter()
            printed, peak_resident_bytes = program()
            seconds = time.perf_counter() - start
            rounds[name].add(1000 * seconds, peak_resident_bytes)
            accuracy[name] = printed["test"]["accuracy"]
            note(f"round {number}/{args.rounds}: {name} {seconds:.1f} s, {accuracy[name]:.2%}")
    ours, theirs = rounds.values()
    return {
        "job": JOB.parent.name,
        "ours": {"accuracy": accuracy["singa-like"], **ours.summary()},
        "peer": {"accuracy": accuracy["PyTorch"], "mode": mode, **theirs.against(ours)},
    }


def main() -> int:
    parser = measure.argument_parser("./dev bench demo", __doc__, jobs=[])
    peer.add_modes(parser, peer.CPU_MODES, ",".join(MODES))
    parser.add_argument("--limit", type=count, help="use only so many images of each set")
    parser.set_defaults(rounds=1, modes=MODES)
    args = parser.parse_args()
    name = f"PyTorch {peer.version('torch')}"
    conditions = measure.establish(args.threads, args.avx2)
    with tempfile.TemporaryDirectory() as folder:
        result = compare(conditions, args, Path(folder))
    results.publish("demo", [result], conditions, args, peer=name, modes=args.modes)
    return 0


if __name__ == "__main__":
    exit_with(main)
