"""Learning from a DataFrame with categories, dates and text."""

import copy
import pickle
import subprocess
import sys

import numpy as np
import pytest
from frames import pd, r2, trips
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like.layers import Dense, ReLU

TRIPS, LATER = trips(), trips(100, seed=1)
INPUTS, KINDS = TRIPS.drop(columns="fare"), np.where(TRIPS.fare > 1200, "dear", "cheap")


def fit(table=TRIPS, target="fare", *assignments, **fields):
    settings = {"epochs": 2, "threads": 1, "progress": False} | fields
    return sl.fit(table, target, *assignments, **settings)


def command(folder, *arguments):
    program = [sys.executable, "-c", "from singa_like._cli import main; main()"]
    return subprocess.run([*program, *arguments], cwd=folder, capture_output=True, check=True)


def unbuilt(outputs=1, loss="mse"):
    layers = [Dense(32), ReLU(), Dense(outputs)]
    adam = sl.optimizers.Adam(0.01)
    return sl.Net(layers, loss=loss, optimizer=adam, device=sl.Device(threads=1))


def test_a_frame_gives_the_model_that_init_and_train_make_of_its_file(tmp_path):
    TRIPS.to_csv(tmp_path / "trips.csv", index=False)
    LATER.to_csv(tmp_path / "later.csv", index=False)
    zone = "data.table.category_column=zone"
    command(tmp_path, "init", "trips.csv", "--target", "fare", "--set", zone)
    expected = sl.train(tmp_path / "job.prototxt", epochs=2, threads=1, progress=False)
    result = fit()
    assert result.history.loss == expected.history.loss
    assert result.validation == expected.validation
    assert_array_equal(result.model.predict(LATER), expected.model.predict(tmp_path / "later.csv"))
    rows = LATER.drop(columns="load").to_dict("records")
    rows = [row | {"load": load} for row, load in zip(rows, LATER.load.to_numpy(), strict=True)]
    assert_array_equal(result.model.predict(rows), result.model.predict(LATER))


def test_it_learns_from_every_kind_of_column():
    assert r2(LATER.fare, fit(epochs=30).model.predict(LATER)) > 0.85


@pytest.mark.parametrize("target", [TRIPS.fare, TRIPS.fare.to_numpy(), list(TRIPS.fare), "FARE"])
def test_the_target_is_a_name_or_values(target):
    result = fit(TRIPS if isinstance(target, str) else INPUTS, target)
    assert result.history.loss == fit().history.loss


def test_classes_are_text_or_a_category_of_numbers():
    assert fit(INPUTS, list(KINDS)).model.class_names == ["cheap", "dear"]
    grades = pd.Series(pd.Categorical(np.arange(300) % 30 + 0.5))
    assert len(fit(INPUTS, grades).model.class_names) == 30


def test_settings_come_before_a_columns_type():
    model = fit(data={"ignore_column": ["zone"]}).model
    assert_array_equal(model.predict(LATER.drop(columns="zone")), model.predict(LATER))


def test_no_column_of_an_array_is_left_out():
    x = np.column_stack([np.arange(40), np.ones(40), np.arange(40) % 7 / 2])
    with pytest.warns(UserWarning, match='"column 2" is 1 in every training row'):
        model = fit(x, x[:, 0] * 2.5).model
    assert model.input_shapes == {"data": (3,)}


def test_nothing_that_a_file_needs_is_guessed():
    frame = pd.DataFrame({"1": ["a", "b"] * 10 + ["Total"], "2": np.arange(21) % 8 + 0.5})
    assert fit(frame, "2", data={"validation_fraction": 0}).train.samples == 21


def test_rows_without_a_target_are_named_and_left_out():
    frame = TRIPS.assign(fare=TRIPS.fare.mask(TRIPS.index == 4))
    with pytest.warns(UserWarning, match="1 row with no value for the target.*row 5"):
        result = fit(frame)
    assert result.train.samples + result.validation.samples == 299


def test_validation_is_a_table_or_a_pair():
    result = fit(validation=LATER)
    assert (result.train.samples, result.validation.samples) == (300, 100)
    assert result.validation == result.model.evaluate(LATER, LATER.fare)
    pair = LATER.drop(columns="fare"), LATER.fare.to_numpy()
    assert fit(validation=pair).validation == result.validation


def test_a_run_resumes_and_its_files_hold_no_unused_cell(tmp_path):
    frame = TRIPS.assign(note=[f"secret{i}" for i in range(300)])
    settings = {"epochs": 3, "data": {"ignore_column": "note"}}

    def stop(epoch):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(frame, out=tmp_path, on_epoch=stop, **settings)
    resumed = fit(frame, out=tmp_path, resume=True, **settings)
    assert resumed.history.loss == fit(frame, **settings).history.loss
    assert (tmp_path / "report.html").exists()
    assert not any(b"secret" in path.read_bytes() for path in tmp_path.iterdir() if path.is_file())


def test_a_duration_is_its_seconds():
    seconds = np.arange(300) % 97 * 60
    model = fit(TRIPS.assign(wait=pd.to_timedelta(seconds, "s"))).model
    expected = fit(TRIPS.assign(wait=seconds)).model.predict(TRIPS.assign(wait=seconds))
    timed = TRIPS.assign(wait=pd.to_timedelta(seconds, "s"))
    assert_array_equal(model.predict(timed), expected)
    assert_allclose(model.predict(timed[:3].to_dict("records")), expected[:3], rtol=1e-5)


def test_polars_gives_what_pandas_does():
    pl = pytest.importorskip("polars")
    frame = TRIPS.assign(zone="z" + TRIPS.zone.astype(str))
    cells = frame.astype(object).where(frame.notna(), None).to_dict("list")
    other = pl.DataFrame(cells, schema_overrides={"zone": pl.Categorical, "load": pl.Float32})
    assert_array_equal(fit(other).model.predict(other), fit(frame).model.predict(frame))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fit(target="fair"), 'no column "fair".*fare'),
        (lambda: fit(target=None), "expected the target"),
        (lambda: fit(target=TRIPS.fare), "among the inputs too"),
        (lambda: fit(INPUTS, [1.0, 2.0]), '"target" has 2 values, but the table has 300 rows'),
        (lambda: fit(TRIPS[:0]), "no rows"),
        (lambda: fit(TRIPS.assign(load=np.inf)), 'row 1, column "load": expected a finite'),
        (lambda: fit(TRIPS.assign(load=[[1]] * 300)), "a cell holds"),
        (lambda: fit(pd.concat([TRIPS, TRIPS.city], axis=1)), 'several columns "city"'),
        (lambda: fit("trips.csv"), "expected a table"),
        (lambda: fit(epoch=1), "epochs"),
        (lambda: sl.Net([Dense(1)], 8, loss="mse").fit(TRIPS, "fare"), "no input_shape"),
        (lambda: sl.Net([Dense(1)], 8).fit(INPUTS, KINDS, table={}), "table is for"),
        (lambda: unbuilt().fit(sl.SparseRows([[1]]), [1.0]), "give it input_shape"),
        (lambda: unbuilt().save("net"), "first fit builds it"),
        (lambda: unbuilt().fit([(INPUTS, TRIPS.fare)]), "whole DataFrame"),
    ],
)
def test_names_a_mistake(call, message):
    with pytest.raises(sl.InputError, match=message):
        call()


def test_a_net_without_an_input_shape_encodes_a_frame_and_keeps_its_layout(tmp_path):
    net = unbuilt()
    history = net.fit(TRIPS, "fare", epochs=30, validation=(LATER, "fare"), progress=False)
    expected = net.predict(LATER)
    assert r2(LATER.fare, expected) > 0.85
    assert history[history.kept_epoch - 1].validation == net.evaluate(LATER, LATER.fare)
    net.save(tmp_path / "net")
    LATER.to_csv(tmp_path / "later.csv", index=False)
    for each in sl.load(tmp_path / "net"), sl.Net.load(tmp_path / "net"), copy.deepcopy(net):
        assert_allclose(each.predict(LATER.iloc[:, ::-1]), expected, rtol=1e-6)
        assert_allclose(each.predict(tmp_path / "later.csv"), expected, rtol=1e-6)
    assert net.fit(LATER, LATER.fare, epochs=1, progress=False).loss[0] < history.loss[0] / 4
    assert net.train_on_batch(LATER[:8], LATER.fare[:8]).samples == 8


def test_such_a_net_learns_classes_and_rows_of_values():
    net = unbuilt(2, "softmax_cross_entropy")
    net.fit(INPUTS, pd.Series(KINDS), epochs=20, validation_fraction=0.1, progress=False)
    assert np.mean(net.classify(INPUTS) == KINDS) > 0.9
    both, net = TRIPS[["fare", "distance"]], unbuilt(2)
    net.fit(INPUTS, both.add_prefix("true "), epochs=30, progress=False)
    assert min(r2(both, net.predict(INPUTS))) > 0.85


def test_table_changes_how_its_columns_are_read():
    nets = unbuilt(), unbuilt()
    for net, table in zip(nets, [None, {"category_column": ["seats"]}], strict=True):
        net.fit(TRIPS, "fare", epochs=1, table=table, progress=False)
    plain, coded = (net.input_shapes["data"][0] for net in nets)
    assert coded - plain == TRIPS.seats.nunique() - 1


def test_an_array_builds_the_net_that_its_shape_would():
    x = np.random.default_rng(0).normal(size=(20, 3))
    waiting = sl.Net([Dense(2)], seed=3)
    waiting.compile("sgd")
    assert "first fit" in repr(waiting)
    nets = [pickle.loads(pickle.dumps(waiting)), waiting]
    nets.append(sl.Net([Dense(2)], 3, optimizer="sgd", seed=3))
    losses = [net.fit(x, x[:, 0] > 0, epochs=2, progress=False).loss for net in nets]
    assert losses[0] == losses[1] == losses[2]


def test_importing_the_package_imports_no_optional_library():
    code = "import sys, singa_like; print({'pandas', 'scipy', 'sklearn'} & set(sys.modules))"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "set()\n"


QUICK = {"epochs": 2, "threads": 1, "progress": False}


def test_a_frame_is_evaluated_as_its_file_is(tmp_path):
    rows = TRIPS.assign(share=np.arange(len(TRIPS)) % 3)
    rows.to_csv(tmp_path / "rows.csv", index=False)
    model = sl.fit(rows, ["fare", "distance"], sample_weight="share", **QUICK).model
    expected = model.evaluate(tmp_path / "rows.csv").r2
    assert model.evaluate(rows).r2 == pytest.approx(expected)
    assert model.evaluate(rows, rows[["distance", "fare"]]).r2 == pytest.approx(expected)
    both = rows[["fare", "distance"]]
    assert model.evaluate(rows.astype({"share": str}), both).r2 == pytest.approx(expected)
    batches = [(rows[:50], both[:50]), (rows[50:], both[50:])]
    assert model.evaluate(batches).r2 == pytest.approx(expected)
    assert model.evaluate(rows.assign(share=1)).r2 != pytest.approx(expected)


def test_numbers_that_may_be_classes_or_their_positions_get_a_warning():
    rows = pd.DataFrame({"x": np.arange(60) % 7, "grade": np.arange(60) % 3 + 1})
    model, low = sl.fit(rows, "grade", **QUICK).model, rows[rows.grade < 3]
    assert (
        model.evaluate(low, "grade")
        == model.evaluate(low, low.grade)
        == model.evaluate(low, low[["grade"]])
    )
    with pytest.warns(match="positions among the classes"):
        model.evaluate(low, low.grade.to_numpy())


def test_times_are_read_by_their_own_clock():
    times = pd.date_range("2024-01-01", periods=200, freq="31h", tz="Etc/GMT+8")
    model = sl.fit(pd.DataFrame({"at": times, "y": times.hour + 0.5}), "y", **QUICK).model
    aware = pd.DataFrame({"at": times[:3]})
    assert_allclose(
        model.encode(aware), model.encode(pd.DataFrame({"at": times[:3].tz_localize(None)}))
    )
    with pytest.warns(match="has a time zone"):
        model.predict(pd.DataFrame({"at": times[:3].tz_convert("UTC")}))


def test_floats_and_durations_do_not_depend_on_the_columns_beside_them():
    rows = pd.DataFrame({"x": [2.375, 3.0, 7.625] * 20, "cost": ["2,40 €", "3,10 €"] * 30})
    rows["wait"] = pd.Series([pd.Timedelta(minutes=i % 4) for i in range(60)], dtype=object)
    model = sl.fit(rows, np.arange(60) / 7, **QUICK).model
    assert_allclose(model.encode(rows[:2]), [[2.375, 2.4, 0], [3, 3.1, 60]])


def test_a_net_of_ones_own_takes_weights_and_keeps_its_columns_in_the_runs_folder(tmp_path):
    rows = pd.DataFrame({"p": np.arange(200) % 5, "q": np.arange(200) % 7, "w": [1, 0] * 100})
    targets, net = np.array([[0.0, 1], [10, 21]] * 100), unbuilt(2)
    net.fit(rows, targets, table={"weight_column": "w"}, epochs=150, out=tmp_path, progress=False)
    found = sl.load(tmp_path / "model.safetensors").predict(rows[["q", "p"]])
    assert_allclose(found, net.predict(rows), atol=1e-4)
    assert_allclose(found.mean(axis=0), [0, 1], atol=0.5)
    with pytest.raises(sl.InputError, match="among the inputs too"):
        unbuilt().fit(TRIPS, TRIPS.fare)


def test_init_from_keeps_the_categories_that_its_vectors_are_for(tmp_path):
    rows = pd.DataFrame({"zone": [f"z{i % 40}" for i in range(400)], "y": np.arange(400) % 40 / 3})
    first = sl.fit(rows, "y", out=tmp_path, **QUICK).model
    more = pd.concat([rows, pd.DataFrame({"zone": ["a"] * 5, "y": 1.0})])
    settings = {"init_from": tmp_path / "model.safetensors", "optimizer": {"learning_rate": 1e-9}}
    assert_allclose(
        sl.fit(more, "y", **settings, **QUICK).model.predict(rows), first.predict(rows), atol=1e-3
    )
