"""DataFrames and dicts, whose columns are found by name."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from program import run

import singa_like as sl
from singa_like import _cells
from singa_like.layers import Concat, Dense

pd = pytest.importorskip("pandas")

X = np.random.default_rng(0).normal(size=(48, 3))
Y = X.argmax(axis=1)
FRAME = pd.DataFrame(X, columns=["petal_length", "width", 2024])
OTHER_ORDER = FRAME.iloc[:, ::-1].set_axis(["2024", "Width", "Petal Length"], axis=1).assign(id="a")


def trained(tmp_path, frame, target, outputs=1, **table):
    frame.to_csv(tmp_path / "train.csv", index=False)
    data = {"train": {"path": tmp_path / "train.csv"}, "target": target, "table": table}
    loss = "mse" if outputs == 1 else "softmax_cross_entropy"
    job = {"data": data, "layer": [Dense(outputs)], "loss": loss, "epochs": 1, "threads": 1}
    return sl.train(job, progress=False).model


def fitted(x=FRAME, y=Y, **settings):
    net = sl.Net([Dense(3)], 3, device=sl.Device(threads=1), **settings)
    net.fit(x, y, epochs=2, progress=False)
    return net


@pytest.mark.filterwarnings("ignore:.*takes a table's rows as numbers")
@pytest.mark.parametrize("targets", [["a"], ["a", "b"]])
@pytest.mark.parametrize("through_onnx", [False, True])
def test_an_exported_job_reads_a_table_as_its_model_did(tmp_path, targets, through_onnx):
    frame = (FRAME * 9 + 170).assign(a=X[:, 0] * 5 + 40, b=X[:, 1] - 7)
    frame.to_csv(tmp_path / "train.csv", index=False)
    frame.iloc[:, ::-1].to_csv(tmp_path / "reversed.csv", index=False)
    ignored = [] if "b" in targets else ["b"]
    data = {"train": {"path": tmp_path / "train.csv"}, "targets": targets, "ignore_column": ignored}
    layers = [sl.layers.Ensemble(len(targets), members=2, hidden=[4])]
    job = {"data": data, "layer": layers, "loss": "mse", "epochs": 3, "threads": 1}
    model = sl.train(job, progress=False).model
    model.save(tmp_path / "model.safetensors")
    if through_onnx:
        model.export(tmp_path / "model.onnx")
        done = run(tmp_path, "import", "model.onnx", "--out", "model.safetensors")
        assert ": 1 layer and " in done.stdout
    run(tmp_path, "export", "model.safetensors", "--out", "further.prototxt")

    settings = [f"data.train.path={tmp_path}/reversed.csv", "optimizer.learning_rate=1e-12"]
    further = sl.train(tmp_path / "further.prototxt", *settings, progress=False).model
    assert_allclose(further.predict(frame), model.predict(frame), rtol=1e-5)


def test_every_form_of_a_table_gives_what_its_file_does(tmp_path):
    frame = pd.DataFrame(
        {
            "petal_length": np.arange(48) / 8,
            7: X[:, 0].astype(np.float32),
            "zone": np.arange(48) % 3,
            "new": np.arange(48) % 2 == 0,
            "kind": pd.Categorical(["oak", "elm", "ash", "fir"] * 12),
            "count": np.arange(48) % 11,
            "day": pd.to_datetime(["2024-01-01", "2024-01-02"] * 24),
            "price": X[:, 1],
        }
    )
    model = trained(tmp_path, frame, "price", category_column=["zone", "day"], missing=["-999"])
    new = frame[:4].rename(columns={"petal_length": "Petal Length"}).iloc[:, ::-1]
    new = new.astype({"zone": "Int64", "new": "boolean", "count": "Int64"})
    new.loc[0, ["Petal Length", "count"]] = 1.234, -999
    new.loc[1, :] = None
    new.loc[1, "price"] = 1
    new.to_csv(tmp_path / "new.csv", index=False)
    expected = model.predict(tmp_path / "new.csv")
    assert len(np.unique(expected)) == 4

    floats = new.astype({"zone": float, "count": float})
    for x in new, floats:
        assert_array_equal(model.predict(x), expected)
    for x in new.to_dict("records"), new.astype(object):  # These widen the float32 column.
        assert_allclose(model.predict(x), expected, rtol=1e-5)
    for row in new.iloc[0], new.iloc[0].to_dict():
        assert_allclose(model.predict(row), expected[:1], rtol=1e-5)
    for x in new.drop(columns="zone"), new.drop(columns="zone").to_dict("records"):
        with pytest.raises(sl.InputError, match='no column "zone"'):
            model.predict(x)
    with pytest.raises(sl.InputError, match='several columns "zone"'):
        model.predict(pd.concat([new, new["zone"]], axis=1))


def test_a_code_that_was_read_as_a_number_finds_its_category(tmp_path):
    frame = pd.DataFrame({"code": ["042", "7.0", "3.1", "3.10"] * 12, "y": X[:, 0]})
    model = trained(tmp_path, frame, "y", category_column=["code"])
    assert_array_equal(model.predict([{"code": 42}, {"code": 7}]), model.predict(frame[:2]))


def test_a_number_that_several_codes_share_is_reported():
    with pytest.warns(UserWarning, match="3.1, but several.*dtype=str"):
        texts = _cells.as_texts([42.0, 3.1, "3.10"], ["042", "3.1", "3.10"], False, "code")
    assert texts == ["042", "3.1", "3.10"]


def test_the_target_column_holds_classes_even_if_they_are_numbers(tmp_path):
    frame = FRAME.assign(grade=Y + 1)
    model = trained(tmp_path, frame, "grade", outputs=3)
    part = frame[frame.grade < 3]
    part.to_csv(tmp_path / "part.csv", index=False)
    assert model.evaluate(part, part.grade) == model.evaluate(tmp_path / "part.csv")


def test_a_net_remembers_the_columns_that_it_was_fitted_on(tmp_path):
    net = fitted()
    expected = fitted(X).predict(X)
    net.save(tmp_path / "net")
    copies = sl.Net.load(tmp_path / "net"), sl.load(tmp_path / "net"), copy.deepcopy(net)
    for each in net, net.snapshot(), pickle.loads(pickle.dumps(net)), *copies:
        for x in X, {"data": X}, FRAME, OTHER_ORDER, OTHER_ORDER.to_dict("records"):
            assert_array_equal(each.predict(x), expected)
        assert each.evaluate(OTHER_ORDER, Y) == each.evaluate(X, Y)


def test_the_command_line_finds_the_columns_of_a_fitted_net(tmp_path):
    net = fitted(y=pd.Series(np.array(["a", "b", "c"])[Y], name="kind"))
    net.save(tmp_path / "net")
    OTHER_ORDER.assign(kind=net.classify(X)).to_csv(tmp_path / "new.csv", index=False)
    program = [sys.executable, "-c", "from singa_like._cli import main; main()"]
    command = [*program, "eval", tmp_path / "net", tmp_path / "new.csv"]
    assert "100.00%" in subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(("loss", "y"), [("softmax_cross_entropy", Y), ("mse", X)])
def test_further_training_finds_columns_by_name(loss, y):
    named, plain = fitted(FRAME, y, loss=loss), fitted(X, y, loss=loss)
    histories = []
    for net, x in (named, OTHER_ORDER), (plain, X):
        histories.append(net.fit(x, y, validation=(x, y), epochs=2, progress=False))
        net.train_on_batch(x, y)
    assert histories[0].validation_loss == histories[1].validation_loss
    assert_array_equal(named.predict(OTHER_ORDER), plain.predict(X))


def test_the_first_fit_matches_its_validation_data_by_name():
    first, second = (
        sl.Net([Dense(3)], 3).fit(FRAME, Y, validation=(x, Y), epochs=1, progress=False)
        for x in (OTHER_ORDER, X)
    )
    assert first.validation_loss == second.validation_loss


def test_a_loop_of_ones_own_remembers_columns_too():
    net = sl.Net([Concat(input=["a", "b"]), Dense(3)], inputs={"a": 1, "b": 2})
    net.train_on_batch(FRAME, Y)
    net.train_on_batch(OTHER_ORDER, Y)
    assert_array_equal(net.predict(OTHER_ORDER), net.predict({"a": X[:, :1], "b": X[:, 1:]}))


def test_other_names_are_refused_with_a_remedy():
    net = fitted()
    for other in FRAME.set_axis(["a", "b", "c"], axis=1), pd.DataFrame(X):
        with pytest.raises(sl.InputError, match=r'no column "petal_length".*to_numpy\(\)'):
            net.predict(other)
        assert_array_equal(net.predict(other.to_numpy()), net.predict(FRAME))


def test_columns_without_names_of_their_own_go_by_position():
    assert_array_equal(fitted(pd.DataFrame(X)).predict(FRAME), fitted(X).predict(X))
    with pytest.warns(UserWarning, match="by position"):
        net = fitted(FRAME.set_axis(["a", "a", "b"], axis=1))
    assert_array_equal(net.predict(FRAME), fitted(X).predict(X))


def test_a_refused_fit_leaves_no_names():
    net = sl.Net([Dense(3)], 3)
    with pytest.raises(sl.InputError, match="NaN"):
        net.fit(FRAME.assign(width=np.nan), Y)
    assert net.predict(pd.DataFrame(X)).shape == (48, 3)


def test_a_fitted_net_fills_nothing_in():
    with pytest.raises(sl.InputError, match="row 2"):
        fitted().classify([FRAME.iloc[0].to_dict(), FRAME.iloc[1].to_dict() | {"width": None}])


def test_a_series_is_the_only_column():
    net = sl.Net([Dense(1)], 1, loss="mse")
    net.fit(FRAME[["width"]], X[:, 0], epochs=1, progress=False)
    assert_array_equal(net.predict(FRAME["width"]), net.predict(X[:, 1:2]))
    assert_allclose(net.predict(FRAME.iloc[0]), net.predict(X[:1, 1:2]))


def test_a_file_with_a_gap_is_refused_by_a_fitted_net(tmp_path):
    FRAME.assign(width=np.nan).to_csv(tmp_path / "new.csv", index=False)
    with pytest.raises(sl.InputError, match=r'row 1.*"width": there is no value'):
        fitted().predict(tmp_path / "new.csv")


def test_rows_and_wrapped_frames_are_read_by_name_too():
    frame = FRAME.set_axis(["a", "b", "c"], axis=1)
    turned = frame.iloc[:, ::-1]
    for net in fitted(frame), fitted({"data": frame}):
        for x in {"data": turned}, list(turned.itertuples()), [row for _, row in turned.iterrows()]:
            assert_array_equal(net.predict(x), net.predict(X))
    numbered = fitted(pd.DataFrame(X))
    assert_array_equal(numbered.predict(pd.DataFrame(X)[[2, 1, 0]]), numbered.predict(X))


def test_the_columns_of_targets_are_found_by_name():
    targets = pd.DataFrame(X * [1, 5, 9], columns=["u", "v", "w"])
    net = fitted(X, targets, loss="mse")
    for each in net, copy.deepcopy(net), pickle.loads(pickle.dumps(net.snapshot())):
        assert each.evaluate(X, targets.iloc[:, ::-1]) == each.evaluate(X, targets.to_numpy())
    with pytest.warns(UserWarning, match="by position"):
        net.evaluate(X, targets.rename(columns={"u": "t"}))


def test_init_from_brings_the_names_of_columns_or_a_warning(tmp_path):
    source, net = fitted(), sl.Net([Dense(3)], 3, seed=1)
    source.save(tmp_path / "net")
    net.init_from(tmp_path / "net")
    assert_array_equal(net.predict(OTHER_ORDER), source.predict(X))
    trained(tmp_path, FRAME.assign(y=Y), "y", outputs=3).save(tmp_path / "job")
    with pytest.warns(UserWarning, match="petal_length.*Net.load"):
        sl.Net([Dense(3)], 3).init_from(tmp_path / "job")


def test_assignments_to_a_list_of_columns_add_up(tmp_path):
    FRAME.assign(y=Y).to_csv(tmp_path / "train.csv", index=False)
    job = {"data": {"train": {"path": tmp_path / "train.csv"}, "target": "y"}, "layer": [Dense(3)]}
    data = {"ignore_column": ["width"]}
    result = sl.train(job, "data.ignore_column=2024", data=data, epochs=1, progress=False)
    assert result.model.input_shapes == {"data": (1,)}


def test_assignments_to_the_list_of_date_columns_add_up(tmp_path):
    days = pd.date_range("2024-01-01", periods=48)
    frame = FRAME.assign(start=days, end=days[::-1], y=Y)
    expected = trained(tmp_path, frame, "y", outputs=3, date_column=["start", "end"])
    job = {"data": {"train": {"path": tmp_path / "train.csv"}, "target": "y"}, "layer": [Dense(3)]}
    changes = "data.table.date_column=start", "data.table.date_column=end"
    model = sl.train(job, *changes, epochs=1, progress=False).model
    assert_array_equal(model.encode(frame), expected.encode(frame))


def test_a_job_on_arrays_takes_the_normalisation_of_a_net_with_named_columns(tmp_path):
    net = sl.Net([Dense(3)], 3)
    net.fit(pd.DataFrame(X + 5), Y, epochs=1, normalize="standard", progress=False)
    net.save(tmp_path / "net")
    net.export(tmp_path / "job.prototxt", weights=tmp_path / "net")
    assert "target" not in (tmp_path / "job.prototxt").read_text()
    np.save(tmp_path / "x.npy", X)
    np.save(tmp_path / "y.npy", Y)
    data = {"train": {"path": tmp_path / "x.npy", "labels": tmp_path / "y.npy"}}
    job = {"data": data, "layer": [Dense(3)], "init_from": tmp_path / "net", "epochs": 1}
    model = sl.train(job, optimizer={"learning_rate": 0}, progress=False).model
    assert_allclose(model.predict(X), net.predict(X), rtol=1e-5)
