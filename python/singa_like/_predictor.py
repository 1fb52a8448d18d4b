"""What a Net and a Model both do: predict from inputs of any form, and describe themselves."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import DTYPES, view
from ._batches import Batches, are_batches
from ._frames import is_frame
from ._loss import Loss
from ._results import LipschitzBound, Metrics, Summary
from ._rows import (
    as_row,
    encodes_frames,
    names_columns,
    table_feed,
    table_samples,
    target_names,
    weighted,
    whole_table,
)
from ._sparse import SparseRows, is_scipy_sparse, matrix_feed
from ._targets import as_labels, in_order
from ._tensor import Tensor, as_tensor
from ._writer import Writer, utf8

StrPath: TypeAlias = str | os.PathLike[str]
# An array, Tensor or SparseRows, several of them, a table's rows, images' bytes or a path.
Inputs: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Predictions:
    """The output for each sample of a file or folder, and its path or its row's number."""

    names: list[str | int]
    outputs: NDArray[Any]


class SquareParamName(str):
    """The key in `params` of a matrix whose shape does not show its layout. It follows the matrix
    into copies of the dict, where `load_state_dict` knows it. A pickle gets plain text."""

    __slots__ = ()

    def __deepcopy__(self, memo: object) -> SquareParamName:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)


def to_numpy(tensor: Tensor, readonly: bool = False) -> NDArray[Any]:
    """A view, or a copy of what is on a GPU. NumPy has no bfloat16, so that becomes float32."""
    if tensor._type not in DTYPES:
        tensor = tensor.astype("float32")
    return view(_native.to_host(tensor), readonly)


def _batch(x: Any) -> Tensor:
    if is_scipy_sparse(x):
        raise _native.InputError(
            "give one sparse matrix for all inputs, side by side, as scipy.sparse.hstack joins them"
        )
    return x._packed if isinstance(x, SparseRows) else as_tensor(x)


def _finite(outputs: NDArray[Any]) -> NDArray[Any]:
    """A sigmoid or a softmax can turn an infinity into a probability that looks sound."""
    for place in np.argwhere(~np.isfinite(outputs)):
        raise _native.InputError(
            f"row {place[0] + 1} has no class, because its output is not finite; look for NaN "
            "or very large values in its inputs"
        )
    return outputs


def _is_path(x: object) -> bool:
    return isinstance(x, str | os.PathLike)


def _all_are(x: object, kinds: Any) -> bool:
    return isinstance(x, list | tuple) and bool(x) and all(isinstance(each, kinds) for each in x)


def _are_texts(x: Any) -> bool:
    """A list, an array or a Series of strings."""
    column = isinstance(x, list | tuple) or (getattr(x, "ndim", 0) == 1 and hasattr(x, "tolist"))
    return column and not isinstance(x, Tensor) and _all_are(list(x), str)


class Predictor(Writer):
    """Inputs are raw values, and are normalised here as in training. They may be

    - an array or Tensor [N, sample...] of any type, a SciPy sparse matrix, or SparseRows;
    - for several inputs, a tuple of those or a dict by name;
    - for a model of a table, a dict from column names to cells, a list of such, or a DataFrame;
    - for a model that reads text, a list of strings;
    - the bytes of a JPEG, PNG or BMP file, or a list of such;
    - the path of a file or folder, as the command line takes it.

    A result has a row for each sample, even where there is one.
    """

    _net: _native.Net
    _info: dict[str, Any]
    _input_names: tuple[str, ...]
    _device_options: dict[str, Any]
    # The library refers to these weakly, so that the garbage collector can free a cycle.
    _python_layers: list[object]
    _own_loss: Loss | None = None
    # The columns of the first DataFrame of targets that it learnt from. A file does not hold them.
    _target_names: Sequence[str] = ()

    def _adopt(
        self, net: _native.Net, info: dict[str, Any], device_options: dict[str, Any]
    ) -> None:
        self._net, self._info, self._device_options = net, info, device_options
        self._python_layers = net.take_python_layers()
        self._input_names = tuple(each["name"] for each in net.conf()["input"])

    def _surroundings(self) -> tuple[tuple[str, dict[str, Any]], list[type]]:
        """What a pickle holds beside the file: the device, and the classes of the layers that are
        written in Python, which make another process import the modules that define them."""
        device = self._net.device().name(), self._device_options
        return device, [type(layer) for layer in self._python_layers]

    def _unwrapped(self, x: Inputs) -> Inputs:
        """The frame of {"data": frame}, unless it is to be read by position."""
        if isinstance(x, Mapping) and len(x) == 1 and tuple(x) == self._input_names:
            frame, layout = x[self._input_names[0]], self._info.get("table")
            if is_frame(frame) and (not layout or names_columns(frame.columns, layout)):
                return frame
        return x

    def _labels(self, targets: Any, class_names: Sequence[str]) -> Tensor:
        learnt = self._target_names or self._info.get("target_name", ())
        ordered = in_order(targets, class_names, learnt)
        return as_labels(ordered, class_names, self._info)

    def _is_table(self, x: Inputs) -> bool:
        """Whether `x` has columns that are found by name."""
        if isinstance(x, list | tuple) and x and "table" in self._info:
            # With several inputs, a Series is the batch of one.
            row = as_row(x[0]) if len(self._input_names) == 1 or isinstance(x[0], tuple) else None
            if isinstance(row, Mapping) and names_columns(row, self._info["table"]):
                return True
        if isinstance(x, Mapping) and set(x) == set(self._input_names):
            batches = (np.ndarray, Tensor, SparseRows, list, tuple)
            if all(isinstance(each, batches) or np.ndim(each) > 0 for each in x.values()):
                return False
        named = isinstance(x, Mapping) or hasattr(x, "to_dict")
        return _all_are(x, Mapping) or (named and "table" in self._info)

    def _batches(self, x: Inputs) -> list[Tensor]:
        """One for each input, or one that holds them all."""
        names = self._input_names
        if isinstance(x, Mapping):
            if set(x) != set(names):
                raise _native.InputError(
                    f"expected a batch for each of the inputs {list(names)}, got {list(x)}"
                )
            return [_batch(x[name]) for name in names]
        several = len(names) > 1 and isinstance(x, list | tuple)
        return [_batch(each) for each in x] if several else [_batch(x)]

    def _in_parts(self, x: Inputs) -> _native.Feed | None:
        """The samples of a sparse matrix or a table, which would be far larger as one array."""
        if is_scipy_sparse(x):
            return matrix_feed(x, self._net.input_shapes())
        x, layout = self._unwrapped(x), self._info.get("table")
        if layout and is_frame(x) and encodes_frames(layout):
            return table_feed(x, layout, self._as_model())
        return None

    def _samples(self, x: Inputs) -> list[Tensor]:
        if _is_path(x):
            raise _native.InputError("a net learns from samples in memory; for files, use train")
        if feed := self._in_parts(x):
            return feed.read(self._net)
        x = self._unwrapped(x)
        if "text" in self._info and _are_texts(x):
            return [self._as_model().samples_from_texts([utf8(text) for text in x])]
        if self._is_table(x):
            if "table" not in self._info:
                raise _native.InputError(
                    "this model was not trained on a table, so it knows no column names"
                )
            return [table_samples(x, self._info["table"], self._as_model())]
        files = [x] if isinstance(x, bytes | bytearray) else x
        if _all_are(files, bytes | bytearray):
            model = self._as_model()
            images = [to_numpy(model.sample_from_image(bytes(each))) for each in files]
            return [as_tensor(np.concatenate(images))]
        return self._batches(x)

    def predict(self, x: Inputs, *, layer: str = "") -> NDArray[Any]:
        """The last layer's output, in the target's units for a regression, or the named layer's."""
        if _is_path(x):
            return self.predict_files(x, layer=layer).outputs
        with self._reading():
            model = self._as_model()
            if feed := self._in_parts(x):
                return to_numpy(model.predict_feed(feed, layer))
            return to_numpy(model.predict(self._samples(x), layer))

    def encode(self, x: Inputs) -> NDArray[Any]:
        """A table's rows as the numbers that stand for them, which an exported ONNX file takes."""
        if not self._is_table(x):
            raise _native.InputError("encode takes a table's rows, for a model that knows columns")
        with self._reading():
            return to_numpy(self._samples(x)[0])

    def embed(self, x: Inputs) -> NDArray[Any]:
        """One vector for each text, image or other sample, pooled and normalised as the checkpoint
        says. A single string is one text. An image is the bytes of its file."""
        if _is_path(x) and not (isinstance(x, str) and "text" in self._info):
            raise _native.InputError(
                "embed takes texts or the bytes of images; read the file first"
            )
        with self._reading():
            samples = self._samples([x] if isinstance(x, str) else x)
            return to_numpy(self._as_model().embed(samples[0]))

    def predict_files(
        self, path: StrPath, *, layer: str = "", skip_bad_images: bool = False
    ) -> Predictions:
        """`predict` for a file or folder, with the name of each sample."""
        with self._reading():
            conf = {"skip_bad_images": skip_bad_images}
            found = self._as_model().predict_source({"path": path}, conf, layer)
        return Predictions(found["names"], to_numpy(found["outputs"]))

    def probabilities(self, x: Inputs) -> NDArray[Any]:
        """Each class's probability, [N, classes], or [N, classes, H, W] for a segmentation."""
        with self._reading():
            model = self._as_model()
            if _is_path(x):
                return to_numpy(model.probabilities_of(as_tensor(self.predict(x))))
            if feed := self._in_parts(x):
                return to_numpy(model.probabilities_of(model.predict_feed(feed, "")))
            return to_numpy(model.probabilities(self._samples(x)))

    def segment(self, x: Inputs) -> NDArray[Any]:
        """Each pixel's likeliest class, [N, H, W], from an output [classes, H, W] or another grid.
        A single channel tells two classes apart."""
        with self._reading():
            model = self._as_model()
            if _is_path(x):
                return to_numpy(model.masks_of(as_tensor(_finite(self.predict(x)))))
            return to_numpy(model.segment(self._samples(x)))

    def classify(self, x: Inputs) -> NDArray[Any]:
        """Each sample's likeliest class: its name if classes have names, or else its label. A
        multi-label model gives a list for each sample, of the labels with a probability of at least
        one half. A segmentation gives what `segment` does."""
        with self._reading():
            kind, names = self._as_model().output_kind(), self.class_names
            if kind == _native.OutputKind_kMasks:
                return self.segment(x)
            if kind == _native.OutputKind_kValues:
                raise _native.InputError(
                    "the outputs are not known to be classes; for their values use predict, and "
                    "for a classifier's classes give it class_names or a classification loss"
                )
            outputs = _finite(self.predict(x))
            probabilities = to_numpy(self._as_model().probabilities_of(as_tensor(outputs)))
        classes = np.array(names) if names else np.arange(probabilities.shape[1])
        if kind == _native.OutputKind_kClasses:
            return np.asarray(classes[probabilities.argmax(axis=1)])
        chosen = probabilities >= _native.kLabelThreshold
        return np.fromiter((classes[row].tolist() for row in chosen), object, len(chosen))

    def evaluate(self, x: Inputs, targets: Any = None) -> Metrics:
        """`targets` are labels, class names, masks or rows of values. With a path for `x`, they are
        in that file or folder, or `targets` is the path of a second one. `x` may also be an
        iterable of (x, targets) batches, or a DataFrame that has the columns that the model learnt
        to predict."""
        layout = self._info.get("table", {})
        named = targets is None or (isinstance(targets, str) and [targets] == target_names(layout))
        if is_frame(x) and named and target_names(layout):
            with self._reading():
                self._require_loss()
                table = whole_table(x, layout, self.class_names)
                return Metrics(**self._as_model().evaluate_table(table))
        if _is_path(x) and targets is not None and not _is_path(targets):
            raise _native.InputError(
                f"the labels of a file of samples are a path too, got {type(targets).__name__}"
            )
        if not _is_path(x) and targets is None and not are_batches(x):
            raise _native.InputError("evaluating samples needs their targets")
        with self._reading():
            self._require_loss()
            model = self._as_model()
            if _is_path(x):
                return Metrics(**model.evaluate_source({"path": x, "labels": targets}, {}))
            if targets is None:
                return Metrics(**model.evaluate_feed(Batches(x, 1).feed(self._to_evaluate)))
            if feed := self._in_parts(x):
                feed = self._answered(feed, x, targets, self.class_names)
                return Metrics(**model.evaluate_feed(feed))
            answers = self._labels(targets, self.class_names)
            return Metrics(**model.evaluate(self._samples(x), answers))

    def _to_evaluate(self, x: Inputs, targets: Any) -> _native.Feed:
        feed = self._in_parts(x) or _native.feed_of_arrays(self._samples(x))
        return self._answered(feed, x, targets, self.class_names)

    def _answered(
        self, feed: _native.Feed, x: Inputs, targets: Any, class_names: Sequence[str]
    ) -> _native.Feed:
        """The feed of `x` with its targets, and any weights."""
        feed = weighted(feed, self._unwrapped(x), self._info.get("table", {}))
        return feed.with_targets(self._labels(targets, class_names))

    def _require_loss(self) -> None:
        if self._net.loss() is None:
            raise _native.InputError(
                "it was saved without a built-in loss; give yours, as in Net.load(path, loss=...)"
            )

    @property
    def class_names(self) -> list[str]:
        """One for each class, or none where they have no names."""
        return list(self._info.get("class_name", []))

    @property
    def input_shapes(self) -> dict[str, tuple[int, ...]]:
        """One sample's shape, by the input's name."""
        with self._reading():
            return dict(zip(self._input_names, map(tuple, self._net.input_shapes()), strict=True))

    @property
    def output_shape(self) -> tuple[int, ...]:
        """That of one sample."""
        with self._reading():
            return tuple(self._net.output_shape())

    def params(self) -> dict[str, NDArray[Any]]:
        """Every parameter by "<layer>.<role>", running statistics included, as the layer keeps it.
        They are read-only, and on the CPU views that follow training: copy one to keep it.
        A dense weight is [inputs, outputs]; for a file or another program, take `state_dict`."""
        with self._reading():
            params: dict[str, NDArray[Any]] = {}
            for row in self._net.params():
                value = to_numpy(row["value"], readonly=True)
                square = value.ndim == 2 and value.shape[0] == value.shape[1] > 1
                params[SquareParamName(row["name"]) if square else row["name"]] = value
            return params

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copies of the parameters as files hold them, with PyTorch's names and shapes: a dense
        weight is [outputs, inputs]. They are contiguous, as safetensors.numpy.save_file needs."""
        with self._reading():
            tensors = self._net.tensors_on_disk()
            return {name: to_numpy(value).copy(order="C") for name, value in tensors}

    def export(
        self, path: StrPath, format: str | None = None, *, weights: StrPath | None = None
    ) -> None:
        """Writes it for another program, or as a job file.

        Args:
            format: "onnx", "job", "transformers" for a checkpoint's folder, "nncombinator-text" or
                "nncombinator-binary". Default: by the ending .onnx or .prototxt.
            weights: For a job, the saved model that it starts from.
        """
        as_job = (format or os.fspath(path)).lower().endswith("job" if format else ".prototxt")
        if weights is not None and not as_job:
            raise _native.InputError("weights is for a job; the other formats hold the weights")
        start = "" if weights is None else os.fspath(weights)
        with self._reading():
            self._net.export_to(os.fspath(path), self._info, format or "", start)

    def summary(self) -> Summary:
        """Each layer's output shape, parameters and FLOPs."""
        with self._reading():
            return Summary._of(self._net.summary())

    def lipschitz(self, p: float | None = None) -> LipschitzBound:
        """`p` is 1, 2 or math.inf. Default: that of the first `lipschitz` setting, else 2."""
        if p == 0:
            raise _native.InputError("p is 1, 2 or math.inf, got 0")
        with self._reading():
            found = self._net.lipschitz(p or 0)
            names = [layer["name"] for layer in self._net.conf()["layer"]]
        layers = dict(zip(names, found["layers"], strict=True))
        return LipschitzBound(found["p"], layers, found["net"])

    def __repr__(self) -> str:
        with self._reading():
            summary = self.summary()
            inputs = ", ".join(map(str, self.input_shapes.values()))
            return (
                f"<{type(self).__name__} {inputs} -> {self.output_shape}: {len(summary.layers)} "
                f"layers, {summary.parameters:,} parameters, on {self._net.device().name()}>"
            )

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
