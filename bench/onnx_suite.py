"""Runs the cases of ONNX's own test suite, which the wheel onnx==1.22.0 carries.

A case is right, refused with an InputError, or wrong. The tolerances are the suite's.
"""

import argparse
import importlib
import os
import subprocess
import sys
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from common import OUR_PACKAGE, exit_with, note

VERSION = "1.22.0"
DATA = "onnx/backend/test/data"


def download() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / "singa-like" / f"onnx-{VERSION}"
    if not (folder / "complete").exists():
        note(f"downloading the suite to {folder}")
        pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "-d", str(folder), f"onnx=={VERSION}"], check=True)
        with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
            wheel.extractall(folder, [name for name in wheel.namelist() if name.startswith(DATA)])
        (folder / "complete").touch()
    return folder / DATA


def read(folder: Path, kind: str, names: list[str]) -> dict[str, NDArray[Any]]:
    return {
        name: onnx.numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb"))
        for i, name in enumerate(names)
    }


def difference(actual: NDArray[Any], expected: NDArray[Any]) -> str:
    if (actual.dtype, actual.shape) != (expected.dtype, expected.shape):
        return f"{actual.dtype} {actual.shape} for {expected.dtype} {expected.shape}"
    if expected.dtype.kind != "f":
        return "" if np.array_equal(actual, expected) else "other values"
    near = np.isclose(actual, expected, rtol=1e-3, atol=1e-7, equal_nan=True)
    return "" if near.all() else f"{actual[~near][0]} for {expected[~near][0]}"


def judge(sl: Any, case: Path) -> tuple[str, str]:
    graph = onnx.load(case / "model.onnx").graph
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [value.name for value in graph.input if value.name not in constants]
    try:
        model = sl.load(case / "model.onnx", device="cpu")
        for folder in sorted(case.glob("test_data_set_*")):
            expected = read(folder, "output", [value.name for value in graph.output])
            actual = model.run(read(folder, "input", inputs))
            for name, values in expected.items():
                if problem := difference(actual[name], values):
                    return "wrong", f"{name}: {problem}"
    except (sl.InputError, IndexError) as error:
        return "refused", " ".join(str(error).replace(f"{case}/model.onnx: ", "").split())
    return "right", ""


def main() -> int:
    parser = argparse.ArgumentParser("./dev bench onnx-suite", description=__doc__)
    parser.add_argument("pattern", nargs="?", default="*", help="of the cases' names")
    parser.add_argument("--refusals", action="store_true", help="list them too")
    args = parser.parse_args()
    sys.path.append(str(OUR_PACKAGE))
    sl = importlib.import_module("singa_like")
    counts: Counter[str] = Counter()
    for path in sorted(download().glob(f"*/{args.pattern}/model.onnx")):
        verdict, detail = judge(sl, path.parent)
        counts[verdict] += 1
        if verdict == "wrong" or (verdict == "refused" and args.refusals):
            print(f"{verdict}: {path.parent.name}: {detail}")
    summary = ", ".join(
        f"{counts[verdict]:,} {verdict}" for verdict in ("right", "refused", "wrong")
    )
    print(f"{counts.total():,} cases: {summary}")
    return 1 if counts["wrong"] else 0


if __name__ == "__main__":
    exit_with(main)
