"""train, and the models that it gives."""

import io
import json
import os
import pickle
import signal
import struct
import sys
import threading
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like.layers import Dense, Pooling

X = np.random.default_rng(0).normal(size=(64, 4)).astype(np.float32)
Y = X[:, :3].argmax(axis=1)


@pytest.fixture
def job(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    (tmp_path / "job.prototxt").write_text("""
        data { train { path: "x.npy" labels: "y.npy" } test { path: "x.npy" labels: "y.npy" } }
        layer { name: "fc" type: "dense" dense_conf { num_output: 3 } }
        optimizer { type: "sgd" learning_rate: 0.1 momentum: 0.9 }
        batch_size: 16 epochs: 2
    """)
    return tmp_path / "job.prototxt"


def test_trains_and_loads(job, tmp_path):
    epochs = []
    result = sl.train(job, out=tmp_path / "run", epochs=3, on_epoch=epochs.append)
    assert list(result.history) == epochs
    assert (len(epochs), result.train, result.validation) == (3, epochs[-1].train, None)
    model = sl.load(tmp_path / "run/model.safetensors", device="cpu", threads=1)
    model.save(tmp_path / "again")
    assert model.evaluate(X, Y) == model.evaluate(tmp_path / "x.npy", tmp_path / "y.npy")
    assert model.evaluate(X, Y).accuracy == result.test.accuracy
    copies = (
        sl.load(tmp_path / "again"),
        sl.load(model.to_bytes()),
        pickle.loads(pickle.dumps(model)),
    )
    for each in result.model, *copies:
        assert_array_equal(each.predict(X), model.predict(X))
    assert_allclose(model.probabilities(tmp_path / "x.npy"), model.probabilities(X))
    with pytest.raises(sl.InputError, match="overwrite"):
        sl.train(job, out=tmp_path / "run")
    assert len(sl.train(job, out=tmp_path / "run", overwrite=True).history) == 2


def test_every_way_to_set_a_field_agrees(job, tmp_path):
    source = {"path": tmp_path / "x.npy", "labels": tmp_path / "y.npy"}
    optimizer = sl.optimizers.SGD(0.05, momentum=0.9)
    fields = {"layer": [Dense(5)], "optimizer": optimizer, "epochs": np.int64(2), "batch_size": 16}
    results = [
        sl.train(job, "layer[fc].dense_conf.num_output=5", optimizer={"learning_rate": 0.05}),
        sl.train(job, **fields, schedule="constant", data={"train": source, "shuffle": True}),
        sl.train({"data": {"train": source}, **fields}),
    ]
    assert results[0].history.loss == results[1].history.loss == results[2].history.loss


def test_text_stays_text(job):
    names = ['a, "b"', " it's, ] ", "é\\n"]
    layers = [Pooling(pool="AVE", kernel_size=1), Dense(3, name='x" } {\n')]
    model = sl.train(job, data={"class_name": names}, layer=layers, input_shape=(1, 2, 2)).model
    assert model.class_names == names
    assert model.summary().layers[1].name == 'x" } {\n'
    with pytest.raises(sl.InputError, match="epochs"):
        sl.train(job, epoch=1)


def test_resumes_after_a_callback_raised(job, tmp_path):
    with pytest.raises(ZeroDivisionError):
        sl.train(job, out=tmp_path / "run", on_epoch=lambda epoch: 1 / 0)
    resumed = sl.train(job, out=tmp_path / "run", resume=True)
    assert_array_equal(resumed.model.predict(X), sl.train(job).model.predict(X))


@pytest.mark.parametrize("in_memory", [False, True])
def test_another_thread_runs_and_sends_ctrl_c(job, in_memory):
    """The runs would take hours, and call no Python within an epoch."""
    timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    net = sl.Net([Dense(512), Dense(512), Dense(3)], 4)
    many = np.tile(X, (1000, 1)), np.tile(Y, 1000)
    try:
        with pytest.raises(KeyboardInterrupt):
            timer.start()
            if in_memory:
                net.fit(*many, epochs=10**4, batch_size=1, progress=False)
            else:
                sl.train(job, epochs=10**9, progress=False)
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)
    assert net.steps < len(many[1])
    assert net.predict(X).shape == (64, 3)


def test_progress_in_a_log_and_none(job, capfd):
    sl.train(job)
    out, err = capfd.readouterr()
    assert (out, "\r" in err) == ("", False)
    assert err.splitlines()[-1].startswith("epoch 2: loss")
    sl.train(job, progress=False)
    assert capfd.readouterr() == ("", "")


def test_progress_on_a_terminal(job, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    monkeypatch.setenv("TERM", "xterm")
    sl.train(job)
    assert "\repoch 1/2 [=>" in sys.stderr.getvalue()
    assert sys.stderr.getvalue().endswith("\r\x1b[K")


def test_progress_in_a_notebook(job, monkeypatch, capfd):
    outputs = []

    def display(bundle, raw, display_id):
        shown = [json.dumps(bundle)]
        outputs.append(shown)
        return SimpleNamespace(update=lambda bundle, raw: shown.append(json.dumps(bundle)))

    shell = SimpleNamespace(kernel=None)
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    monkeypatch.setitem(sys.modules, "IPython.display", SimpleNamespace(display=display))
    sl.train(job)
    (shown,) = outputs
    assert "<progress" in shown[0]
    assert ("<progress" in shown[-1], shown[-1].count("<tr>")) == (False, 3)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("mark", ".,")
def test_rows_of_a_table(tmp_path, mark):
    lines = [f"{i / 8};{i % 3};{['true', 'false'][i % 2]};{i * 100 + 5000}" for i in range(40)]
    for name, rows in ("train.csv", lines), ("new.csv", ["1.2340;2;true;", ";;false;", "0.5;1;;"]):
        text = "\n".join(["Size;zone;new;price", *rows])
        (tmp_path / name).write_text(text.replace(".", mark))
    table = {"category_column": "zone", "decimal_mark": mark}
    data = {"train": {"path": tmp_path / "train.csv"}, "target": "price", "table": table}
    job = {"data": data, "layer": [Dense(1)], "loss": "mse"}
    model = sl.train(job, out=tmp_path / "run").model
    rows = [
        {"size": 1.234, "zone": 2.0, "new": True, "unused": [1]},
        {"size": np.nan, "zone": None, "new": np.False_},
        {"size": np.float32(0.5), "zone": "1", "new": None},
    ]
    expected = model.predict(tmp_path / "new.csv")
    for x in rows, SimpleNamespace(to_dict=lambda orient: rows):
        assert_array_equal(model.predict(x), expected)
    assert_allclose(model.predict(rows[0]), expected[:1])
    with pytest.raises(sl.InputError, match="zone"):
        model.predict({"size": 1, "new": True})

    net, prices = sl.Net.load(tmp_path / "run/model.safetensors"), [5000, 6000, 7000]
    net.learning_rate = 0
    rmse = pytest.approx(np.sqrt(np.mean((expected[:, 0] - prices) ** 2)), rel=1e-5)
    assert net.fit(rows, prices, epochs=1)[0].train.rmse == rmse
    assert net.train_on_batch(rows, prices).rmse == rmse


def bitmap(colour):
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 102, 54, 40, 4, 4, 1, 24)
    return header + bytes(colour) * 16


def test_images(tmp_path):
    for name, colour in ("blue", (255, 0, 0)), ("red", (0, 0, 255)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "0.bmp").write_bytes(bitmap(colour))
    job = {"data": {"train": {"path": tmp_path}}, "input_shape": (3, 2, 2), "layer": [Dense(2)]}
    model = sl.train(job, optimizer={"learning_rate": 0.1}).model
    found = model.predict_files(tmp_path)
    assert [name.split("/")[-2] for name in found.names] == model.class_names == ["blue", "red"]
    assert_array_equal(model.predict([bitmap((255, 0, 0)), bitmap((0, 0, 255))]), found.outputs)
    assert model.classify(bitmap((0, 0, 250))).tolist() == ["red"]
    assert model.evaluate(tmp_path).accuracy == 1
    with pytest.raises(sl.InputError, match="JPEG"):
        model.predict(b"no image")
