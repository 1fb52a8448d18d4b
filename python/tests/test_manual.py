import gzip
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

import singa_like as sl

ROOT = Path(__file__).resolve().parents[2]


@pytest.mark.parametrize(
    ("pages", "needed"),
    [
        (["docs/python.md", "README.md", "docs/autograd.md", "docs/text.md"], "scipy"),
        (["docs/sklearn.md"], "sklearn"),
    ],
)
def test_the_examples_run_in_order(tmp_path, monkeypatch, pages, needed):
    pytest.importorskip("pandas")
    pytest.importorskip(needed)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": __name__}
    for page in pages:
        text = (ROOT / page).read_text()
        blocks = list(re.finditer(r"```python\n(.*?)```", text, re.DOTALL))
        assert blocks
        for block in blocks:
            padding = "\n" * text.count("\n", 0, block.start(1))  # For a traceback's line numbers.
            exec(compile(padding + block[1], page, "exec"), names)


def test_the_script_trains_what_the_demo_does(tmp_path, monkeypatch, capsys):
    rng, data = np.random.default_rng(0), {}
    for field, part in ("train", "train"), ("test", "t10k"):
        data[field] = {
            "path": tmp_path / f"{part}-images-idx3-ubyte.gz",
            "labels": tmp_path / f"{part}-labels-idx1-ubyte.gz",
        }
        for path, shape in zip(data[field].values(), [(20, 28, 28), (20,)], strict=True):
            header = bytes([0, 0, 8, len(shape)]) + np.array(shape, ">u4").tobytes()
            path.write_bytes(gzip.compress(header + rng.integers(0, 10, shape, np.uint8).tobytes()))

    def epochs():
        out, err = capsys.readouterr()
        return re.findall(r"epoch \d: loss [^;]*", err), out

    result = sl.train(ROOT / "examples/fashion_cnn/job.prototxt", data=data)
    expected, _ = epochs()
    monkeypatch.setattr(sys, "argv", ["fashion_cnn.py", "--data", str(tmp_path)])
    runpy.run_path(str(ROOT / "examples/python/fashion_cnn.py"), run_name="__main__")
    found, out = epochs()
    assert (len(found), found) == (3, expected)
    assert out.startswith(f"test accuracy {result.test.accuracy:.2%} after ")
