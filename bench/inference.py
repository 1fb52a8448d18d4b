"""Times prediction by singa-like against ONNX Runtime and OpenVINO at their best.

All get the same ONNX file, with random weights, and their scores are checked against PyTorch's. The
peers know the batch size, and have input and output bound in advance. ONNX Runtime has all its
graph optimisations, and OpenVINO its hint for latency. They cannot be held to AVX2.

For int8 the net is quantised with a scale for each channel of the weights, and calibrated on the
same random samples. ONNX Runtime runs the fastest of its four forms, and OpenVINO its QDQ file.

Each program has its own process and the same threads, and they take turns. The speed-up is the
median of the rounds' ratios. Run nothing else meanwhile.
"""

import argparse
import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import measure
import peer
import race
import results
from common import Result, count, exit_with, job_path, note, run, run_ours, script
from measure import Conditions
from peak import Peak, step_flops

NETS = ["resnet18", "mobilenet_v2"]
BATCHES = [1, 16]
PRECISIONS = ["float32", "int8"]
MIN_SAMPLES = 16
OPENVINO_FORM = "QDQ u8s8"


@dataclasses.dataclass
class Files:
    """A net in one precision: our model and its error, and the peers' ONNX file in each form."""

    ours: Path
    error: float
    onnx: dict[str, str]


def prepare(net: str, folder: Path, precision: str, args: argparse.Namespace) -> Files:
    x, y, onnx = folder / "x.npy", folder / "ours.npy", folder / "net.onnx"
    ours, forms = folder / "float32.safetensors", {"": str(onnx)}
    if not ours.exists():
        note(f"{folder.name}: exporting to ONNX")
        run("the export", script("onnx_export", net, folder, samples=max(MIN_SAMPLES, *args.batch)))
        run_ours([args.program, "import", onnx, "--out", ours], {})
    if precision == "int8":
        note(f"{folder.name}: quantising")
        exact, ours = ours, folder / "int8.safetensors"
        run_ours([args.program, "quantize", exact, "--calibrate", x, "--out", ours], {})
        forms, _ = run("the quantisation", script("onnx_quantize", folder))
    run_ours([args.program, "predict", ours, x, "--output", y, "--device", "cpu"], {})
    checked, _ = run("the check", script("scores", y, precision=precision))
    return Files(ours, checked["error"], forms)


def compare(
    name: str,
    files: Files,
    batch: int,
    conditions: Conditions,
    peak: Peak,
    args: argparse.Namespace,
) -> Result:
    label = f"{name}, batch {batch}, {conditions.precision}"
    options = {"batch": batch, "threads": conditions.threads, "precision": conditions.precision}

    def start_onnx(form: str) -> peer.Worker:
        return peer.Worker("ONNX Runtime", script("onnx_worker", files.onnx[form], **options), form)

    flags = ["--inference", "--device", "cpu", "--threads", str(conditions.threads)]
    ours = race.Bench([args.program, "bench", files.ours, *flags], {"batch_size": batch})
    key = (conditions, label, peer.version("onnxruntime"))
    model = files.onnx[OPENVINO_FORM if conditions.precision == "int8" else ""]
    with (
        peer.fastest(label, list(files.onnx), start_onnx, key) as onnx,
        peer.Worker("OpenVINO", script("openvino_worker", model, **options)) as openvino,
    ):
        peaks = race.run(label, [ours, onnx, openvino], peak, args.rounds, args.seconds)
    flops = step_flops(args.program, files.ours.with_stem("float32"), training=False)
    return {
        "job": name,
        "batch": batch,
        "ours": {"error": files.error, **ours.rounds.summary()},
        **race.ranked([side.against(ours) | side.facts for side in (onnx, openvino)]),
        "peak": ours.rounds.share_of(peaks, batch * flops),
    }


def measured(root: Path, conditions: Conditions, args: argparse.Namespace) -> Iterator[Result]:
    peak = Peak(conditions)
    for name, net in {Path(net).stem: net for net in args.nets}.items():
        (root / name).mkdir(exist_ok=True)
        files = prepare(net, root / name, conditions.precision, args)
        for batch in args.batch:
            yield compare(name, files, batch, conditions, peak, args)


def net_source(name: str) -> str:
    """A job's path, or else what may be torchvision's name."""
    try:
        return str(job_path(name))
    except argparse.ArgumentTypeError:
        return name


def main() -> int:
    parser = measure.argument_parser("./dev bench inference", __doc__, jobs=[], avx2=False)
    measure.add_seconds(parser)
    measure.add_precisions(parser, PRECISIONS)
    parser.add_argument(
        "nets",
        nargs="*",
        type=net_source,
        default=[net_source(name) for name in NETS],
        metavar="NET",
        help="a job file, the name of one in bench/jobs, or a classifier of torchvision at 224×224"
        f" (default: {' '.join(NETS)})",
    )
    parser.add_argument(
        "--batch", type=count, action="append", help=f"repeat it for several (default: {BATCHES})"
    )
    args = parser.parse_args()
    args.batch = sorted(set(args.batch or BATCHES))
    names = f"ONNX Runtime {peer.version('onnxruntime')} and OpenVINO {peer.version('openvino')}"
    saved = []
    with tempfile.TemporaryDirectory() as folder:
        for precision in dict.fromkeys(args.precision or PRECISIONS):
            conditions = measure.establish(args.threads, avx2=False, precision=precision)
            rows = measured(Path(folder), conditions, args)
            saved += results.save("inference", rows, conditions, args, peer=names)
    results.show(saved, args)
    return 0


if __name__ == "__main__":
    exit_with(main)
