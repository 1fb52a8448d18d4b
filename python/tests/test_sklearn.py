"""The estimators for scikit-learn."""

import pickle
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from frames import r2, trips
from numpy.testing import assert_allclose, assert_array_equal

import singa_like as sl
from singa_like.layers import Dense, ReLU

pytest.importorskip("sklearn", "1.6")

from scipy import sparse
from sklearn.base import clone
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks

Classifier, Regressor = sl.sklearn.Classifier, sl.sklearn.Regressor
QUICK = {"epochs": 10, "learning_rate": 0.02, "threads": 1}
TRIPS, LATER = trips(), trips(100, seed=1)
FARES, LATER_FARES = TRIPS.pop("fare"), LATER.pop("fare")
X = np.random.default_rng(0).normal(size=(200, 4))


def expected_failures(estimator):
    reason = "a weighted row falls in one batch, and its copies in several, as for sklearn's MLP"
    names = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    return dict.fromkeys(names, reason)


@estimator_checks.parametrize_with_checks(
    [Classifier(**QUICK), Regressor(**QUICK)], expected_failed_checks=expected_failures
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", [Classifier, Regressor])
def test_the_names_of_columns_are_checked(kind):
    estimator_checks.check_dataframe_column_names_consistency(kind.__name__, kind(**QUICK))


def test_the_defaults_are_those_of_init():
    expected = sl.fit(TRIPS, FARES, epochs=3, threads=1, progress=False)
    regressor = Regressor(epochs=3, threads=1).fit(TRIPS, FARES)
    assert regressor.history_.loss == expected.history.loss
    assert_allclose(regressor.predict(LATER), expected.model.predict(LATER)[:, 0], rtol=1e-5)
    assert_array_equal(regressor.model_.predict(LATER), expected.model.predict(LATER))


def test_a_search_over_a_frame_of_every_kind_of_column():
    grid = {"learning_rate": [1e-6, 0.02], "layers": [None, [Dense(16), ReLU()]]}
    search = GridSearchCV(Regressor(**QUICK), grid, cv=2, error_score="raise").fit(TRIPS, FARES)
    assert search.best_params_["learning_rate"] == 0.02
    assert search.score(LATER, LATER_FARES) > 0.8
    copy = pickle.loads(pickle.dumps(search.best_estimator_))
    assert_array_equal(copy.predict(LATER), search.predict(LATER))


def test_a_pipeline_of_sparse_text_in_several_processes():
    texts = [f"{word} film number {i % 7}" for i in range(40) for word in ("good", "bad")]
    pipeline = make_pipeline(TfidfVectorizer(), Classifier(**QUICK))
    assert min(cross_val_score(pipeline, texts, ["yes", "no"] * 40, cv=2, n_jobs=2)) == 1


def test_an_array_may_hold_text_and_gaps():
    rows = [[kind, None if i % 9 == 0 else i % 13] for i, kind in enumerate(["a", "b", "c"] * 30)]
    labels = [row[0] == "b" for row in rows]
    assert Classifier(**QUICK).fit(rows, labels).predict(rows).tolist() == labels


def test_every_column_of_numbers_is_a_feature():
    x = np.column_stack([np.arange(200), np.ones(200), X[:, 0]])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        regressor = Regressor(**QUICK).fit(x, np.arange(200))
        regressor.predict(x * 100)
    assert regressor.model_.input_shapes == {"data": (3,)}
    assert regressor.score(x, np.arange(200)) > 0.9


def test_the_estimator_decides_what_y_is():
    values = Regressor(**QUICK).fit(X, X[:, 0] > 0).predict(X)
    assert len(np.unique(values)) == 200
    assert_allclose(Regressor(**QUICK).fit(X, np.full(200, 7)).predict(X), 7, atol=0.2)
    for classes in np.arange(70) * 10 - 30, np.array(["NA", "?", " a", "A", "1", "1.0"]):
        y = classes[np.arange(200) % len(classes)]
        x = np.eye(len(classes))[np.arange(200) % len(classes)]
        classifier = Classifier(threads=1).fit(x, y)
        assert_array_equal(classifier.classes_, np.sort(classes))
        assert_array_equal(classifier.predict(np.eye(len(classes))), classes)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_several_outputs(form):
    values = X[:, :2] * [1, 1000] + [0, 1e5]
    assert min(r2(values, Regressor(**QUICK).fit(form(X), values).predict(X))) > 0.9
    labels = np.column_stack([X[:, :2] > 0, np.zeros(200)]).astype(int)
    found = Classifier(**QUICK).fit(form(X), labels).predict(sparse.csr_array(X))
    assert np.mean(found == labels) > 0.93


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_weights_choose_between_rows_that_disagree(form):
    x, y = form(np.tile(X, (2, 1))), np.concatenate([X[:, 0], -X[:, 0]])
    for sign, weights in (1, [1, 0]), (-1, [0, 5]):
        regressor = Regressor(**QUICK).fit(x, y, sample_weight=np.repeat(weights, 200))
        assert regressor.score(X, sign * X[:, 0]) > 0.9
    classifier = Classifier(class_weight={True: 50, False: 1}, **QUICK).fit(x, y > 0)
    assert classifier.predict(X).mean() > 0.95


def test_the_seed_decides_the_model_in_any_thread():
    def predictions(seed):
        return clone(Regressor(random_state=seed, **QUICK)).fit(X, X[:, 0]).predict(X).tolist()

    with ThreadPoolExecutor(3) as pool:
        first, second, other = pool.map(predictions, [1, 1, None])
    assert first == second != other


def test_settings_reach_the_job():
    settings = {"loss": "mae", "data": {"ignore_column": ["toll"]}}
    regressor = Regressor(settings=settings, validation_fraction=0, **QUICK).fit(TRIPS, FARES)
    assert regressor.history_[0].validation is None
    assert regressor.model_.predict(LATER.drop(columns="toll")).shape == (100, 1)
    with pytest.raises(ValueError, match="did you mean"):
        Regressor(settings={"epoch": 1}).fit(TRIPS, FARES)


def test_without_scikit_learn_it_says_what_to_install():
    code = "import sys, singa_like; sys.modules['sklearn'] = None; singa_like.sklearn"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert "pip install -U scikit-learn" in done.stderr
