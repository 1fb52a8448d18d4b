"""Estimators for scikit-learn, with the net and the recipe that `singa-like init` writes.

model = sl.sklearn.Classifier().fit(frame, labels)
scores = cross_val_score(sl.sklearn.Regressor(epochs=30), x, y)
"""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _native
from . import layers as built_in
from ._fields import assignments_for
from ._frames import Frame, is_frame
from ._group import Group
from ._model import Model
from ._progress import Observer
from ._python_layer import Layer
from ._sparse import is_scipy_sparse, matrix_feed
from ._table_fit import Examples, train_on_table
from ._tensor import as_tensor
from ._train import result_of

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.utils import check_array, check_consistent_length, check_random_state, column_or_1d
    from sklearn.utils.class_weight import compute_sample_weight
    from sklearn.utils.multiclass import check_classification_targets, type_of_target
    from sklearn.utils.validation import check_is_fitted, validate_data
except ImportError as error:
    raise ImportError(
        "singa_like.sklearn needs scikit-learn 1.6 or later; install it with "
        f"`pip install -U scikit-learn` ({error})"
    ) from error

__all__ = ["Classifier", "Regressor"]

_T = TypeVar("_T")
# A model of a table is given a sparse matrix in dense parts of about this many values.
_VALUES_IN_A_PART = 1 << 22


def _holds_text(x: Any) -> bool:
    """Whether it is an array or a list of rows with cells that are text, dates or durations."""
    if not isinstance(x, np.ndarray | list | tuple):
        return False
    cells = x if isinstance(x, np.ndarray) else np.array(x, dtype=object)
    if cells.dtype.kind != "O":
        return cells.dtype.kind in "UTMm"
    kinds = set(map(type, cells.flat))
    return any(issubclass(each, str) or hasattr(each, "isoformat") for each in kinds)


class _Estimator(BaseEstimator):
    """Each parameter that is None is as `init` chooses it for the data.

    Args:
        epochs, batch_size, learning_rate, weight_decay: As in a job.
        validation_fraction: The share of the rows that is set aside to choose the best epoch. With
            0, all rows are learnt from and the last epoch is kept.
        layers: Hidden layers in place of init's net, such as [Dense(64), ReLU()]. The output layer
            is added.
        settings: Any other fields of the job, as `train` takes them for keywords.
        random_state: The job's seed. None or a RandomState draws one.
        threads: Default: the cores that the process is allowed.
        verbose: Whether to show what was made of each column, and how far the run is.

    Attributes:
        model_: The trained Model, which can be saved and exported.
        history_: The run's History.
    """

    def __init__(
        self,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        validation_fraction: float | None = None,
        layers: Sequence[Layer] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
        threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.epochs = epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.layers = layers
        self.settings = settings
        self.random_state = random_state
        self.device = device
        self.threads = threads
        self.verbose = verbose

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.categorical = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _checked(self, x: Any, reset: bool) -> Any:
        """A sparse matrix or a Frame, whose columns are those of the fit."""
        if is_frame(x):
            validate_data(self, x, reset=reset, skip_check_array=True)
            return Frame.of(x)
        dtype = object if _holds_text(x) else (np.float64, np.float32)
        finite = dtype is not object and (is_scipy_sparse(x) or "allow-nan")
        x = validate_data(
            self, x, reset=reset, accept_sparse="csr", dtype=dtype, ensure_all_finite=finite
        )
        return x if is_scipy_sparse(x) else Frame.of(x)

    def _require_targets(self, y: Any) -> None:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )

    def _assignments(self, outputs: int, of_table: bool) -> list[str]:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(2**31)
        layers = (
            None if self.layers is None else [*self.layers, built_in.Dense(outputs, name="out")]
        )
        if layers and of_table and not isinstance(layers[0], built_in.Columns):
            layers.insert(0, built_in.Columns(number_width=0))  # It embeds categories and words.
        own = {
            "epochs": self.epochs,
            "batch_size": self.batch_size,
            "optimizer": {"learning_rate": self.learning_rate, "weight_decay": self.weight_decay},
            "data": {"validation_fraction": self.validation_fraction},
            "layer": layers,
            "seed": seed,
            "device": self.device,
            "threads": self.threads,
        }
        return [*assignments_for(own), *assignments_for(self.settings or {})]

    def _fit(self, x: Any, targets: NDArray[Any], weights: Any, classes: int, loss: str) -> None:
        """`targets` are labels of `classes`, or with 0 classes rows of values."""
        if weights is not None:
            weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="weights")
            if weights.ndim != 1:
                raise ValueError(f"sample_weight must be 1D, got the shape {weights.shape}")
        check_consistent_length(x if is_scipy_sparse(x) else x[x.columns[0]], targets, weights)
        outputs = classes or targets.shape[1]
        own = self._assignments(outputs, of_table=not is_scipy_sparse(x))
        # As everywhere in scikit-learn, classes are balanced only on request.
        changes = [f"loss.type={loss}", "loss.balanced=false", *own]
        self._columns = None if is_scipy_sparse(x) else x.columns
        # What the library says of a file's numbers, such as a constant column, is no news here.
        self._quiet = is_scipy_sparse(x) or x.numbers() == x.columns
        train = _train_on_matrix if is_scipy_sparse(x) else _train_on_frame
        with Observer(bool(self.verbose), None) as observer:
            run = self._run(lambda: train(x, targets, weights, classes, changes, observer))
        result = result_of(run)
        self.model_, self.history_ = result.model, result.history
        # In float32 a row's last digits would depend on the other rows of the call.
        wide = _native.widened(result.model._as_model())
        self._wide = Model._of(wide, result.model._device_options)

    def _run(self, work: Callable[[], _T]) -> _T:
        return _native.quietly(work) if self._quiet and not self.verbose else work()

    def _outputs(self, x: Any, method: Callable[[Model, Any], NDArray[Any]]) -> NDArray[Any]:
        check_is_fitted(self)
        x = self._checked(x, reset=False)
        parts: Iterable[Any]
        if self._columns is None:
            parts = [x if is_scipy_sparse(x) else _as_numbers(x)]
        elif is_scipy_sparse(x):
            rows = max(1, _VALUES_IN_A_PART // x.shape[1])
            dense = (x[first : first + rows].toarray().T for first in range(0, x.shape[0], rows))
            parts = (Frame(zip(self._columns, each, strict=True)) for each in dense)
        else:
            parts = [Frame(zip(self._columns, x.to_dict().values(), strict=True))]
        return self._run(lambda: np.concatenate([method(self._wide, each) for each in parts]))


def _as_numbers(frame: Frame) -> NDArray[Any]:
    return np.asarray(check_array(np.column_stack(list(frame.to_dict().values()))))


def _train_on_frame(
    frame: Frame,
    targets: NDArray[Any],
    weights: NDArray[Any] | None,
    classes: int,
    assignments: Sequence[str],
    observer: Observer,
) -> _native.Run:
    examples = Examples(frame, targets, weights)
    examples.numbers = frame.numbers()  # Each is a feature, whatever it looks like.
    declared = {"data": {"table": {"category_column": examples.targets}}} if classes else {}
    changes = [*assignments_for(declared), *assignments]
    return train_on_table(examples, changes, observer, Group.alone())


def _train_on_matrix(
    matrix: Any,
    targets: NDArray[Any],
    weights: NDArray[Any] | None,
    classes: int,
    assignments: Sequence[str],
    observer: Observer,
) -> _native.Run:
    rows, width = matrix.shape
    counts = np.bincount(targets).tolist() if classes else []
    outputs = [] if classes else [f"layer[out].dense_conf.num_output={targets.shape[1]}"]
    job = _native.draft_for_matrix(rows, width, counts, [*outputs, *assignments])
    feed = matrix_feed(matrix, [(width,)]).with_targets(as_tensor(targets))
    if weights is not None:
        feed = feed.with_weights(as_tensor(weights))
    return _native.train_on_feed(job, feed, Group.alone()._handle, observer)


class Classifier(ClassifierMixin, _Estimator):
    """Predicts a class, or several yes/no labels, from an array, a sparse matrix or a DataFrame of
    numbers, categories, dates and text, with or without missing values.

    `class_weight` is "balanced", or a dict from classes to their weights.
    """

    __doc__ = f"{__doc__}\n    {_Estimator.__doc__}"

    def __init__(
        self,
        *,
        epochs: int | None = None,
        batch_size: int | None = None,
        learning_rate: float | None = None,
        weight_decay: float | None = None,
        validation_fraction: float | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        layers: Sequence[Layer] | None = None,
        settings: Mapping[str, Any] | None = None,
        random_state: int | np.random.RandomState | None = 0,
        device: str = "auto",
        threads: int | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            epochs=epochs,
            batch_size=batch_size,
            learning_rate=learning_rate,
            weight_decay=weight_decay,
            validation_fraction=validation_fraction,
            layers=layers,
            settings=settings,
            random_state=random_state,
            device=device,
            threads=threads,
            verbose=verbose,
        )
        self.class_weight = class_weight

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Classifier:
        """`y` has a class for each row, or a row of 0s and 1s with a column for each label."""
        self._require_targets(y)
        x = self._checked(X, reset=True)
        y = y.toarray() if is_scipy_sparse(y) else y
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        several = type_of_target(y) == "multilabel-indicator"
        y = y if several else column_or_1d(y, warn=True)
        if self.class_weight is not None:
            by_class = compute_sample_weight(self.class_weight, y)
            check_consistent_length(by_class, sample_weight)
            sample_weight = by_class * (1 if sample_weight is None else np.asarray(sample_weight))
        if several:
            if not np.isin(y, (0, 1)).all():
                raise ValueError(f"several labels a row must be 0 or 1, got {np.unique(y)}")
            self._fit(x, y.astype(np.float64), sample_weight, 0, "sigmoid_cross_entropy")
            self.classes_, self._marks = np.arange(y.shape[1]), y.dtype
            return self
        classes, labels = np.unique(y, return_inverse=True)
        if len(classes) < 2:
            raise ValueError(f"a classifier needs at least 2 classes, but y has 1 class: {y[0]!r}")
        self._fit(x, labels, sample_weight, len(classes), "softmax_cross_entropy")
        self.classes_, self._marks = classes, None
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each of `classes_`, or of each label."""
        return self._outputs(X, Model.probabilities)

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's likeliest class, or its row of 0s and 1s."""
        probabilities = self.predict_proba(X)
        if self._marks is not None:
            return (probabilities >= _native.kLabelThreshold).astype(self._marks)
        return np.asarray(self.classes_[probabilities.argmax(axis=1)])


class Regressor(RegressorMixin, _Estimator):
    """Predicts one or several values from an array, a sparse matrix or a DataFrame of numbers,
    categories, dates and text, with or without missing values."""

    __doc__ = f"{__doc__}\n\n    {_Estimator.__doc__}"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Regressor:
        """`y` has a value for each row, or a row of values."""
        self._require_targets(y)
        x = self._checked(X, reset=True)
        y = check_array(y, ensure_2d=False, dtype=np.float64, ensure_min_samples=2, input_name="y")
        self._fit(x, y.reshape(len(y), -1), sample_weight, 0, "mse")
        self._flat = y.ndim == 1
        return self

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The values, in the shape that `y` had."""
        values = self._outputs(X, Model.predict)
        return values[:, 0] if self._flat and values.shape[1] == 1 else values
