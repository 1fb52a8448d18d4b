"""What `init` writes for a table, from the file to predictions and ONNX."""

import csv
import datetime
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import singa_like as sl

PROGRAM = [sys.executable, "-c", "from singa_like._cli import main; main()"]
QUICK = ["--set", "epochs=25", "--set", "threads=1"]


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments):
    done = subprocess.run([*PROGRAM, *arguments], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done


def write(name, rows):
    with Path(name).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def trained(rows, *arguments):
    write("t.csv", rows)
    said = run("init", "t.csv", *arguments, *QUICK)
    run("train", "job.prototxt", "--out", "run")
    return said


def trips(count, seed):
    """Each kind of column adds a part of the fare that has a deviation of 4 or more."""
    rng, rows = np.random.default_rng(seed), []
    for i in range(count):
        start = datetime.datetime(2024, 1, 1) + datetime.timedelta(minutes=int(rng.integers(1e5)))
        minutes, zone, rain, tipped = (
            rng.integers(5, 30),
            rng.integers(50),
            *rng.integers(2, size=2),
        )
        words = [*rng.choice([f"word{k}" for k in range(40)], 3), "heavy rain" if rain else "fine"]
        rows.append(
            {
                "trip_id": f"T{i}",
                "start": start.strftime("%d/%m/%Y %H:%M"),
                "end": (start + datetime.timedelta(minutes=int(minutes))).isoformat(),
                "zone": f"Z{zone}",
                "note": " ".join(rng.permutation(words)),
                "tip": f"${rng.integers(1, 9)}.50" if tipped else "",
                "fare": minutes + 10 * (zone % 2 + rain + tipped + (start.weekday() > 4)),
            }
        )
    return rows


def test_every_kind_of_column_is_learnt_from_and_exports():
    said = trained(trips(2000, 0), "--target", "fare")
    assert said.stderr == ""
    new = trips(200, 1)
    write("new.csv", new)
    assert json.loads(run("eval", "run/model.safetensors", "new.csv", "--json").stdout)["rmse"] < 2
    printed = run("predict", "run/model.safetensors", "new.csv").stdout
    fares = [float(row["fare"]) for row in csv.DictReader(io.StringIO(printed))]
    model = sl.load("run/model.safetensors")
    assert_allclose(model.predict(new).ravel(), fares, rtol=1e-5)
    assert_allclose(model.predict(new[7]).ravel(), fares[7], rtol=1e-5)

    onnxruntime = pytest.importorskip("onnxruntime")
    run("export", "run/model.safetensors", "--out", "model.onnx")
    session = onnxruntime.InferenceSession("model.onnx")
    (given,) = session.run(None, {"data": model.encode(new).astype(np.float32)})
    assert_allclose(given.ravel(), fares, atol=0.01)
    assert_allclose(sl.load("model.onnx").predict(new).ravel(), fares, atol=0.01)


def test_a_text_that_tells_nothing_is_not_learnt_by_heart():
    rng = np.random.default_rng(0)
    words = [f"word{i}" for i in range(1500)]
    rows = [
        {"x": round(x, 2), "note": " ".join(rng.choice(words, 8)), "y": round(x + noise / 5, 2)}
        for x, noise in rng.normal(size=(1500, 2))
    ]
    write("t.csv", rows)
    assert '"note"' in run("init", "t.csv", "--target", "y", *QUICK).stdout

    def error(*settings):
        return sl.train("job.prototxt", *settings, progress=False).history[-1].validation.rmse

    assert error() < 0.22 < error("layer[0].columns_conf.vector_l2=0")  # The noise gives 0.2.


def test_several_targets_keep_their_units():
    x = np.random.default_rng(0).uniform(size=(600, 2)).round(3)
    rows = [{"a": a, "b": b, "big": 5e4 + 1e4 * (a + b), "small": (a - b) / 1e3} for a, b in x]
    trained(rows, "--target", "small", "--target", "big")
    write("new.csv", [{"b": 0.25, "a": 0.75}])
    (row,) = csv.DictReader(io.StringIO(run("predict", "run/model.safetensors", "new.csv").stdout))
    assert float(row["big"]) == pytest.approx(6e4, abs=500)
    assert float(row["small"]) == pytest.approx(5e-4, abs=5e-5)


def test_labels_in_one_cell_are_found():
    x = np.random.default_rng(0).normal(size=(600, 3)).round(2)
    tags = np.array(["red", "round", "small"])
    rows = [
        {"a": a, "b": b, "c": c, "tags": "|".join(tags[[a > 0, b > 0, c > 0]])} for a, b, c in x
    ]
    assert "3 labels" in trained(rows, "--target", "tags").stdout
    write("new.csv", [{"a": 1, "b": -1, "c": 1.5}, {"a": -1, "b": -1, "c": -1}])
    printed = csv.DictReader(io.StringIO(run("predict", "run/model.safetensors", "new.csv").stdout))
    assert [set(row["labels"].split(";")) for row in printed] == [{"red", "small"}, {""}]


def test_weights_decide_between_rows_that_disagree():
    rows = [{"x": i % 7, "w": 1 + 8 * (i % 2), "y": 10.5 * (i % 2)} for i in range(700)]
    trained(rows, "--target", "y", "--set", "data.table.weight_column=w")
    assert_allclose(sl.load("run/model.safetensors").predict({"x": 3}), [[9.45]], atol=0.4)


def test_init_warns_of_a_column_that_gives_the_target_away():
    write(
        "t.csv",
        [{"age": i * 37 % 61, "refund": i % 3 or "", "label": i % 3 > 0} for i in range(200)],
    )
    assert '"refund" alone predicts the target' in run("init", "t.csv").stderr


@pytest.mark.parametrize(
    ("typed", "target"), [(b"wieght\nweight\n", "weight"), (b"1\n", "age"), (b"\n", "height")]
)
def test_init_asks_for_the_target_at_a_terminal(typed, target):
    write("t.csv", [{"age": i % 31, "weight": i % 17 / 2, "height": i % 23 / 4} for i in range(99)])
    ours, theirs = pty.openpty()
    os.write(ours, typed)
    take_terminal = "import fcntl, termios; fcntl.ioctl(0, termios.TIOCSCTTY); "
    command = [*PROGRAM[:2], take_terminal + PROGRAM[2], "init", "t.csv"]
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    subprocess.run(command, **streams, start_new_session=True, check=True, timeout=60)
    shown = os.read(ours, 10_000)
    os.close(ours)
    os.close(theirs)
    assert b"by name or number" in shown
    assert f'  target: "{target}"\n' in Path("job.prototxt").read_text()
    assert "is a guess" in run("init", "t.csv", "--overwrite").stdout  # Nobody could answer.


def test_predict_keeps_columns_beside_its_answers():
    trained([{"cost": f"${i % 9}", "y": i % 9 / 2} for i in range(99)], "--target", "y")
    rows = [{"cost": "$3", "Order ID": "007"}, {"cost": "$5", "Order ID": 'a,"b"'}]
    write("new.csv", rows)
    call = ["predict", "run/model.safetensors", "--keep", "order_id", "new.csv", "new.csv"]
    printed = list(
        csv.DictReader(io.StringIO(run(*call, "--keep", "cost", "--batch-size", "1").stdout))
    )
    assert [(row["order_id"], row["cost"]) for row in printed] == [
        ("007", "$3"),
        ('a,"b"', "$5"),
    ] * 2
    assert run(*call[:2], "t.csv", "--keep", "y").stdout.startswith(
        'sample,"input_y","y"\n1,"0.0",'
    )
    found = json.loads(run(*call, "--json").stdout)["predictions"]
    assert found[1]["kept"] == {"order_id": 'a,"b"'}
    assert_allclose(
        [each["values"][0] for each in found], [float(row["y"]) for row in printed], rtol=1e-5
    )
