"""Nets that learn."""

from __future__ import annotations

import html
import math
import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np

from . import _loss, _native, _optimizer
from ._arrays import is_readonly_view, type_code
from ._device import Device, as_device, reopen_nearest
from ._fields import run_folder
from ._fit import (
    FitObserver,
    Given,
    Normalize,
    fit_settings,
    regresses,
    warn_of_two_softmaxes,
)
from ._frames import is_frame
from ._group import Group, group_or_world
from ._learner import Learner, LossLike, OptimizerLike
from ._model import Model
from ._predictor import Inputs, Predictor, SquareParamName, StrPath
from ._progress import Callbacks
from ._results import History, InitReport
from ._rows import has_only_names
from ._schema import brief, suggest
from ._sparse import SparseRows
from ._targets import names_in
from ._tensor import TensorLike, as_tensor
from ._unbuilt import NotYet, find_input
from .layers import Layer


class Net(Learner):
    """A graph of layers, whose output is the last one's. A layer reads the one before it, or those
    that its `input` names.

        net = Net([Dense(64), ReLU(), Dense(3)], input_shape=(4,))
        history = net.fit(x, labels, epochs=20)

    Args:
        layers: They are set up here, and belong to this net from now on.
        input_shape: One sample's shape, of the input "data". Default: the first `fit` builds the
            net for its samples, and so for the encoded rows of a DataFrame.
        inputs: In its place, several inputs' shapes by name. -1 is an axis that varies.
        input_types: For the inputs that hold integers or booleans, their types by name. One type
            stands for all inputs.
        optimizer, loss: An object, a type's name or a dict of settings.
        dtype: float32 or float64.
        seed: Decides the starting weights, dropout and the order of samples.

    Threads take turns with a net. To predict while it learns, give the others a `snapshot`.
    """

    __doc__ = f"{__doc__}\n    {Predictor.__doc__}"

    # The constructor's arguments, until there is an input to build it for.
    _unbuilt: dict[str, Any] | None = None
    _net: Any = NotYet()
    _lock: Any = NotYet()
    _info: Any = NotYet()

    def __init__(
        self,
        layers: Iterable[Layer],
        input_shape: int | Sequence[int] | None = None,
        *,
        inputs: Mapping[str, int | Sequence[int]] | None = None,
        input_types: Any = None,
        optimizer: OptimizerLike = "adam",
        loss: LossLike = "softmax_cross_entropy",
        device: Device | str = "auto",
        dtype: Any = "float32",
        seed: int = 0,
    ) -> None:
        members = list(layers) if isinstance(layers, Iterable) else []
        if not members or not all(isinstance(each, Layer) for each in members):
            raise _native.InputError(f"expected layers, such as [Dense(10)], got {brief(layers)}")
        optimizer, loss = _optimizer.resolve(optimizer), _loss.resolve(loss)
        chosen, code = as_device(device), type_code(dtype)
        if input_shape is None and inputs is None:
            self._layers, self._group = tuple(members), None
            self._unbuilt = {
                "layers": members,
                "input_types": input_types,
                "optimizer": optimizer,
                "loss": loss,
                "device": chosen,
                "dtype": dtype,
                "seed": seed,
            }
            return
        conf = {"input": input_confs(input_shape, inputs, input_types)}
        net = _native.new_net(conf, chosen._native, code, seed)
        with ExitStack() as stack:
            for layer in members:
                stack.enter_context(layer._alone("add"))
            for layer in members:
                layer._prepare_for_net()
                net.add(layer._native, layer._conf())
            self._start(net, {}, chosen, members)
        self._unbuilt = None
        self.compile(optimizer, loss)

    def _build_for(self, given: Given, table: Mapping[str, Any] | None) -> list[str]:
        """Builds a net that has no input yet. It gives the lines that describe a table."""
        if table is not None and not (self._unbuilt and is_frame(given.x)):
            raise _native.InputError(
                "table is for the DataFrame that builds a net without an input_shape; leave it out"
            )
        if not self._unbuilt:
            return []
        if given.batches and is_frame(given.x):
            raise _native.InputError(
                "one batch does not show all that a table's columns hold; fit the net on a whole "
                "DataFrame first, or give it an input_shape"
            )
        found = find_input(given.x, given.targets, table, self._layers[0]._conf())
        self._unbuilt["layers"] = found.with_columns(self._layers)
        Net.__init__(self, input_shape=found.shape, **self._unbuilt)
        self._info = found.info
        return found.description

    def compile(self, optimizer: OptimizerLike | None = None, loss: LossLike | None = None) -> None:
        """Replaces the optimizer, whose state starts afresh, or the loss, or both."""
        if not self._unbuilt:
            return super().compile(optimizer, loss)
        given: dict[str, Any] = {"optimizer": optimizer, "loss": loss}
        changes = {name: value for name, value in given.items() if value is not None}
        return Net.__init__(self, **self._unbuilt | changes)

    def fit(
        self,
        x: Inputs,
        targets: Any = None,
        *,
        epochs: int = 10,
        batch_size: int = 128,
        validation: tuple[Inputs, Any] | Iterable[Any] | None = None,
        validation_fraction: float = 0,
        schedule: str | Mapping[str, Any] | None = None,
        early_stopping: int | None = None,
        keep: str | None = None,
        monitor: str | None = None,
        normalize: Normalize = None,
        augment: Mapping[str, Any] | None = None,
        class_names: Sequence[str] | None = None,
        table: Mapping[str, Any] | None = None,
        shuffle: bool = True,
        out: StrPath | None = None,
        overwrite: bool = False,
        tensorboard: bool = False,
        on_epoch: Callbacks = None,
        progress: bool = True,
        group: Group | None = None,
        local_batchnorm: bool | None = None,
        accumulate: int | None = None,
        sample_weight: TensorLike | None = None,
        scale_targets: bool | None = None,
        average_weights: float | None = None,
    ) -> History:
        """Trains on samples in memory, as a job does, from the weights that the net has now.

        Args:
            x: After a DataFrame, the net finds the columns of all later ones by name. Without
                `targets`, it is an iterable of (x, targets) batches, such as a DataLoader.
            targets: Labels from 0, rows of values, class names, labels [N, tokens], or masks
                [N, H, W]; or the name of a DataFrame's column.
            validation: (x, targets), or batches of such, to evaluate after each epoch.
            validation_fraction: In its place, the share of `x` to set aside.
            schedule: "linear", "cosine" or "plateau", or a job's block, such as
                {"type": "linear", "warmup": 0.2} or {"type": "plateau", "patience": 3}.
            early_stopping: Stops after this many epochs without a new best.
            keep: With validation data, whose weights the net ends with: "best" or "last".
            monitor: What makes an epoch the best: "loss", "accuracy", "auc", "f1", "iou", "rmse",
                "mae" or "r2".
            normalize: "standard" fits each channel's or column's mean and deviation, unless the net
                has some; (mean, std) gives them; "none" drops them. The net keeps them for all
                later calls and its files. Default: as the net is, which at first is "none".
            augment: A job's block, such as {"pad": 4, "flip": True, "contrast": 0.3, "mixup": 0.2}.
            class_names: The names of labels 0, 1 and so on. Default: the net's, or else those among
                the targets, in alphabetical order.
            table: For the DataFrame that builds the net, a job's block, such as
                {"category_column": ["zip"]}.
            out: A folder for the model, metrics and report, which `overwrite` may replace.
            tensorboard: Whether that folder also gets an event file for TensorBoard.
            on_epoch: A function, or several, to call with each Epoch. It may predict, evaluate,
                save or set the learning rate. One that raises ends the run.
            progress: Whether to show how far the run is.
            group: The processes that train together: by default the net's, or Group.world(). All
                pass the same samples, and `batch_size` is that of all together. Only the first
                shows progress and writes to `out`.
            local_batchnorm: Whether batch norm takes each process's share by itself, which is
                faster. Default: as `set_group` was told, or else not.
            accumulate: Works through each batch in this many parts, to save memory. It sets the
                net's `accumulate`.
            sample_weight: How much each sample of `x` counts in the loss. Only their ratios matter.
            scale_targets: Whether a regression learns each target less its mean and divided by its
                deviation. The net keeps those, and predicts in the targets' own units. Default: as
                the net is, which at first is true only if a DataFrame builds it.
            average_weights: The decay, such as 0.999, of a moving average of the weights. That
                average is validated, and the net ends with it.

        The net keeps what it has learnt when an error or Ctrl-C ends the run.
        """
        team = group_or_world(self._group if group is None else group)

        def work() -> _native.Run:
            train, held = Given(x, targets, epochs), Given.for_validation(validation, epochs)
            if train.batches and (batch_size != 128 or not shuffle):
                raise _native.InputError(
                    "batches come in their own sizes and order; leave out batch_size and shuffle"
                )
            if isinstance(x, SparseRows) and normalize not in (None, "none"):
                raise _native.InputError("sparse rows cannot be normalised; leave normalize out")
            description = self._build_for(train, table)
            with (
                self._changing(),
                self._naming_columns(train.x, train.targets),
                FitObserver(self, progress and team.rank == 0, on_epoch) as observer,
            ):
                self._require_loss()
                self._require_none_frozen()
                warn_of_two_softmaxes(self)
                unnamed = class_names is None and not self.class_names
                given = names_in(train.targets) if unnamed and not train.batches else class_names
                settings, known = fit_settings(self._info, normalize, given)
                settings |= {"validation_fraction": validation_fraction or None, "shuffle": shuffle}
                scales = scale_targets
                if (
                    scales is None
                    and description
                    and regresses(self)
                    and not settings["class_name"]
                ):
                    scales = True  # As for a job's table.
                conf = {
                    "data": settings | {"augment": augment, "scale_targets": scales},
                    "epochs": epochs,
                    "batch_size": batch_size,
                    "seed": self._net.seed(),
                    "schedule": schedule,
                    "early_stopping": early_stopping,
                    "keep": keep,
                    "monitor": monitor,
                    "tensorboard": tensorboard,
                    "local_batchnorm": local_batchnorm,
                    "accumulate": accumulate,
                    "average_weights": average_weights,
                }
                names = settings["class_name"] or self.class_names
                feeds = (
                    train.feed(self, names, sample_weight),
                    held.feed(self, names) if held else None,
                )
                folder = run_folder(out, overwrite)
                observer.say(description)
                return _native.fit(
                    self._net, *feeds, conf, known, folder, overwrite, team._handle, observer
                )

        return History._of(team.together(work).summary())

    def init_from(self, path: StrPath) -> InitReport:
        """Copies those tensors of a safetensors file, ours or PyTorch's, that have the name and
        shape of a parameter. With a model's first layer come its `image` settings, and the column
        names of a DataFrame that it was fitted on. It takes no normalisation and no class names."""
        with self._changing():
            report = InitReport(**self._net.init_from(os.fspath(path)))
            if self._net.params()[0]["name"] in report.loaded:
                self._read_inputs_like(_info_in(path), os.fspath(path), not report.unchanged)
        return report

    def _read_inputs_like(self, theirs: Mapping[str, Any], path: str, whole: bool) -> None:
        shapes = self._net.input_shapes()
        if "image" in theirs and len(shapes[0]) == 3:
            self._info = self._info | {"image": theirs["image"] | self._info.get("image", {})}
        layout = theirs.get("table")
        if not layout or layout["column"] == self._info.get("table", {}).get("column"):
            return
        fits = has_only_names(layout) and len(layout["column"]) == sum(map(math.prod, shapes))
        if fits and not self._info.keys() & {"table", "resize", "libsvm"}:
            several = theirs.get("multi_label", True) or not whole
            table = layout if whole else {"column": layout["column"]}
            self._info = {"multi_label": several, "table": table} | self._info
            return
        warnings.warn(
            f"{path} reads the columns {brief([column['name'] for column in layout['column']])} "
            "by name, and this net does not take that over; give it their values in that order, "
            "prepared as that model did, or train on with Net.load",
            stacklevel=3,
        )

    def load_state_dict(self, state: Mapping[str, TensorLike], strict: bool = True) -> InitReport:
        """Sets the parameters from what `state_dict` gives, ours or PyTorch's. Without `strict`,
        tensors may be missing or not fit, as for `init_from`. An error changes nothing."""
        if not isinstance(state, Mapping):
            raise _native.InputError(
                f"expected a dict of arrays by name, got {brief(state)}; for a file, use init_from"
            )
        for name, value in state.items():
            turned = isinstance(value, np.ndarray) and not value.flags.c_contiguous  # As by .T
            copied = isinstance(name, SquareParamName) and not turned
            if copied or (is_readonly_view(value) and np.ndim(value) == 2):
                raise _native.InputError(
                    f'"{name}" is from params(), where a dense weight is [inputs, outputs]; '
                    "take the tensors from state_dict()"
                )
        tensors = {name: as_tensor(value) for name, value in state.items()}
        with self._changing():
            return InitReport(**self._net.init_from_tensors(tensors, strict))

    def snapshot(self) -> Model:
        """A copy of the net as it is now, which never changes."""
        with self._reading():
            model = Model._of(_native.snapshot(self._net, self._info), self._device_options)
            model._own_loss, model._target_names = self._own_loss, self._target_names
            return model

    def save(self, path: StrPath, *, optimizer: bool = False) -> None:
        """Writes a safetensors file. With `optimizer` it also holds the optimizer and its state, so
        that the net from `Net.load` trains on as if it had never stopped."""
        with self._reading():
            self._net.save(os.fspath(path), self._info, optimizer)

    @classmethod
    def load(
        cls,
        path: StrPath,
        *,
        device: Device | str = "auto",
        optimizer: OptimizerLike | None = None,
        loss: LossLike | None = None,
    ) -> Net:
        """A model or checkpoint, to train on. `optimizer` and `loss` replace the file's; where it
        has no optimizer, that is Adam. A loss or an optimizer of your own is in no file: give
        it again, and the optimizer gets its saved state."""
        net, chosen = cls.__new__(cls), as_device(device)
        given = None if optimizer is None else _optimizer.resolve(optimizer)
        own = None if given is None or hasattr(given, "_type") else given
        stored = _native.load_net(
            os.fspath(path), chosen._native, True, own._for_net() if own else None
        )
        net._restore(stored, chosen, None if own else given, loss)
        net._own_optimizer = own
        return net

    def _restore(
        self,
        stored: _native.StoredNet,
        device: Device,
        optimizer: OptimizerLike | None,
        loss: LossLike | None,
    ) -> None:
        net = stored.net()
        layers = [Layer._of(net.layer_at(i)) for i in range(net.layer_count())]
        self._start(net, stored.info(), device, layers)
        self.compile(optimizer, loss)

    def __repr__(self) -> str:
        if self._unbuilt:
            return f"<Net: {len(self._layers)} layers, which its first fit builds>"
        return super().__repr__()

    def _repr_html_(self) -> str:
        return html.escape(repr(self)) if self._unbuilt else super()._repr_html_()

    def __getstate__(self) -> dict[str, Any]:
        if self._unbuilt:
            return {"unbuilt": self._unbuilt}
        with self._reading():
            device, classes = self._surroundings()
            return {
                "classes": classes,
                "file": self._net.to_bytes(self._info, True),
                "device": device,
                "loss": self._own_loss,
                "optimizer": self._own_optimizer,
                "learning_rate": self.learning_rate,
                "projections": dict(self._projections),
                "target_names": self._target_names,
                "accumulate": self._net.parts_of_step(),
            }

    def __setstate__(self, state: Mapping[str, Any]) -> None:
        if "unbuilt" in state:
            Net.__init__(self, **state["unbuilt"])
            return
        device = reopen_nearest(*state["device"])
        own = self._own_optimizer = state.get("optimizer")
        stored = _native.net_from_bytes(
            state["file"], device._native, True, own._for_net() if own else None
        )
        self._restore(stored, device, None, state["loss"])
        if own:  # The file holds the learning rate, and the object does not.
            self.learning_rate = state["learning_rate"]
        self._target_names = state.get("target_names", ())
        self._net.set_parts_of_step(state.get("accumulate", 1))
        for param, project in state["projections"].items():
            self.set_projection(param, project)


def _info_in(path: StrPath) -> dict[str, Any]:
    """A model's ModelInfo. Another program's file has none, and a pipe cannot be read again."""
    if not Path(path).is_file():
        return {}
    try:
        stored = _native.load_net(os.fspath(path), Device("cpu")._native, False, None)
    except _native.InputError:
        return {}
    stored.net().take_python_layers()  # Or the library would keep them.
    return dict(stored.info())


def input_confs(input_shape: Any, inputs: Any, types: Any) -> list[dict[str, Any]]:
    shapes = {"data": input_shape} if inputs is None else inputs
    if (input_shape is None) == (inputs is None) or not isinstance(shapes, Mapping):
        raise _native.InputError(
            "a net needs input_shape, one sample's shape, or else inputs, a dict of shapes by name"
        )
    for shape in shapes.values():
        if isinstance(shape, list | tuple) and None in shape:
            raise _native.InputError(
                f"an input's shape is one sample's, without the batch's axis, got {brief(shape)}"
            )
    types = types if isinstance(types, Mapping) else dict.fromkeys(shapes, types)
    for name in types.keys() - shapes.keys():
        raise _native.InputError(
            f"input_types: there is no input {name!r}; {suggest(name, shapes)}"
        )
    kept = {name: np.dtype(each) for name, each in types.items() if each is not None}
    names = {name: dtype.name for name, dtype in kept.items() if dtype.kind != "f"}
    return [
        {"name": name, "shape": shape, "type": names.get(name)} for name, shape in shapes.items()
    ]
