import numpy as np
import pytest
from messages import snapshot_record

import singa_like as sl

X = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)


def small_net():
    layers = [sl.layers.Dense(6), sl.layers.ReLU(), sl.layers.Dense(3)]
    return sl.Net(layers, input_shape=(4,), device="cpu")


def test_a_job_and_bare_weights_give_the_net_again(tmp_path):
    net = small_net()
    net.export(tmp_path / "job.prototxt")
    net.snapshot().export(tmp_path / "weights", format="nncombinator-text")
    again = sl.import_net(
        tmp_path / "job.prototxt",
        weights=tmp_path / "weights",
        format="nncombinator-text",
        data={"class_name": ["a", "b", "c"]},
    )
    np.testing.assert_array_equal(again.predict(X), net.predict(X))
    assert list(again.class_names) == ["a", "b", "c"]
    again.fit(X, [0, 1, 2, 0, 1], epochs=1, progress=False)
    assert not np.array_equal(again.predict(X), net.predict(X))


def test_a_snapshot_of_singa_is_recognised(tmp_path):
    sl.Net([sl.layers.Dense(3, name="fc")], input_shape=(4,)).export(tmp_path / "job.prototxt")
    weight, bias = np.arange(12.0).reshape(4, 3), np.array([1.0, -2.0, 3.0])
    records = snapshot_record(b"fc/weight", weight) + snapshot_record(b"fc/bias", bias)
    (tmp_path / "saved.bin").write_bytes(records)
    net = sl.import_net(tmp_path / "job.prototxt", weights=tmp_path / "saved", device="cpu")
    np.testing.assert_allclose(net.predict(X), X @ weight + bias, atol=1e-5)


def test_an_exported_job_starts_from_the_model_that_is_named(tmp_path):
    net = small_net()
    net.save(tmp_path / "model.safetensors")
    net.export(tmp_path / "job.prototxt", weights=tmp_path / "model.safetensors")
    assert 'init_from: "model.safetensors"' in (tmp_path / "job.prototxt").read_text()


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(sl.InputError, match="format"):
        small_net().export(tmp_path / "net.bin")
    assert not list(tmp_path.iterdir())
