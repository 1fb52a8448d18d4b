"""Event files, as TensorBoard's own reader finds them."""

import csv
import signal
import subprocess
import sys

import numpy as np
import pytest
from nets import X, Y, fit, small

import singa_like as sl

reader = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


@pytest.fixture
def job(tmp_path):
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    (tmp_path / "job.prototxt").write_text("""
        data { train { path: "x.npy" labels: "y.npy" } validation_fraction: 0.25 }
        layer { type: "dense" dense_conf { num_output: 3 } }
        schedule { type: "step" step_epochs: 1 gamma: 0.5 }
        batch_size: 16 epochs: 4 tensorboard: true
    """)
    return tmp_path / "job.prototxt"


def event_files(folder):
    return list(folder.glob("*tfevents*"))


def scalars(events):
    events.Reload()
    tags = events.Tags()["scalars"]
    return {tag: [(each.step, each.value) for each in events.Scalars(tag)] for tag in tags}


def assert_events_match_the_csv(folder, epochs):
    rows = list(csv.DictReader((folder / "metrics.csv").read_text().splitlines()))
    assert len(rows) == epochs
    expected = {}
    for column in rows[0].keys() - {"epoch"}:
        tag = column if column == "learning_rate" else "/".join(column.split("_")[::-1])
        expected[tag] = [(int(row["epoch"]), np.float32(row[column])) for row in rows]
    assert {"loss/train", "auc/validation", "learning_rate"} <= expected.keys()
    assert scalars(reader.EventAccumulator(str(folder))) == expected
    assert len(event_files(folder)) == 1


def test_a_reader_follows_a_fit(tmp_path):
    events, seen = reader.EventAccumulator(str(tmp_path)), []

    def look(_):
        seen.append(len(scalars(events)["loss/validation"]))

    fit(small(), epochs=3, validation=(X, Y), out=tmp_path, tensorboard=True, on_epoch=look)
    assert seen == [1, 2, 3]
    assert_events_match_the_csv(tmp_path, 3)


def test_it_needs_a_folder_and_a_request(tmp_path):
    with pytest.raises(sl.InputError, match="tensorboard needs a folder"):
        fit(small(), tensorboard=True)
    fit(small(), epochs=1, out=tmp_path)
    assert not event_files(tmp_path)


def test_a_resumed_run_may_begin_to_write_them(job, tmp_path):
    out = tmp_path / "run"
    sl.train(job, out=out, epochs=2, tensorboard=False, progress=False)
    sl.train(job, out=out, resume=True, progress=False)
    assert_events_match_the_csv(out, 4)


def test_overwriting_replaces_them(job, tmp_path):
    out = tmp_path / "run"
    sl.train(job, out=out, progress=False)
    sl.train(job, out=out, overwrite=True, epochs=2, seed=1, progress=False)
    assert_events_match_the_csv(out, 2)
    foreign = out / "events.out.tfevents.1.host"
    foreign.touch()
    sl.train(job, out=out, overwrite=True, tensorboard=False, progress=False)
    assert event_files(out) == [foreign]


def test_resuming_mends_what_a_kill_has_torn(job, tmp_path):
    script = """if True:
        import signal, sys, singa_like as sl
        def kill(epoch):
            if epoch.epoch == 2:
                signal.raise_signal(signal.SIGKILL)
        sl.train(sys.argv[1], out=sys.argv[2], on_epoch=kill, progress=False)
    """
    out = tmp_path / "run"
    done = subprocess.run([sys.executable, "-c", script, job, out], check=False)
    assert done.returncode == -signal.SIGKILL
    assert_events_match_the_csv(out, 2)
    (path,) = event_files(out)
    path.write_bytes(path.read_bytes()[:-9])
    sl.train(job, out=out, resume=True, progress=False)
    assert_events_match_the_csv(out, 4)
