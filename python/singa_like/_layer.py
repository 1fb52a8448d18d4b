"""What users do with any layer, built in or written in Python."""

from __future__ import annotations

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, ClassVar, TypeVar

import numpy as np

from . import _arrays, _hooks, _native, _schema
from ._autograd import no_grad
from ._device import Device, device_handle
from ._native import InputError
from ._native import Layer as NativeLayer
from ._optimizer import Optimizer
from ._parameters import Trainable, copies_between
from ._sparse import SparseRows
from ._tensor import Tensor, TensorLike, as_tensor, read_only

COMMON = ("name", "input", "param", "share", "optimizer", "max_gain", "lipschitz")
_NET_ONLY = ("share", "optimizer", "max_gain", "lipschitz")
_Self = TypeVar("_Self", bound="LayerBase")
_serials = itertools.count()
NOT_CALLED = "the parameters are created by the first call; call it on a batch, or use setup(shape)"


def checked(conf: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of a LayerConf as the library reads it, so that a wrong value shows at once."""
    if isinstance(conf.get("optimizer"), Optimizer):
        conf = {**conf, "optimizer": conf["optimizer"]._conf()}
    return _native.read_layer_conf(dict(conf))


def as_shapes(shapes: Any) -> list[Any]:
    """From one size, one shape or a list of shapes."""
    if isinstance(shapes, int | np.integer):
        return [[shapes]]
    return list(shapes) if any(isinstance(each, Sequence) for each in shapes) else [shapes]


def as_list(values: TensorLike, count: int) -> list[Any]:
    """A list of batches is several, and so is any list where several are expected."""
    if isinstance(values, list | tuple) and (
        count > 1 or all(getattr(each, "ndim", 0) > 1 for each in values)
    ):
        return list(values)
    return [values]


def one_or_list(values: Sequence[Any]) -> Any:
    return values[0] if len(values) == 1 else list(values)


def _detached(results: Sequence[Tensor | None], others: Sequence[Tensor], copy: bool) -> list[Any]:
    """Results that share no memory with `others` or with each other."""
    taken = list(others)
    tensors: list[Tensor | None] = []
    for each in results:
        if each is None:
            tensors.append(None)
            continue
        shared = copy or any(_native.shares_memory(each, other) for other in taken)
        tensors.append(each.copy() if shared else each)
        taken.append(each)
    return tensors


def _placed(x: Tensor, dtype: Any, device: Device) -> Tensor:
    return Tensor(x, dtype, None if x.device == device else device).detach()


class LayerBase(Trainable):
    layer_type: ClassVar[str]
    """What jobs and files call this class."""

    _native: NativeLayer
    _settings: dict[str, Any]  # Its LayerConf, without the type.
    _shapes: list[tuple[int, ...]]  # Its inputs' samples', where they are known.
    _pending: list[tuple[Any, Device]]  # The type and device of each forward not yet undone.
    _lock: contextlib.AbstractContextManager[Any]
    _serial: int  # Tells its parameters from all others.
    _in_net: bool
    _owning_module: Callable[[], Any] | None = None  # A weak reference to the one that holds it.
    _training_mode: bool | None = None  # None follows the module that calls or holds it.
    _awaited_state: tuple[dict[str, Tensor], bool] | None = None  # For when it has been set up.

    def _attach(self, native: NativeLayer) -> None:
        self._native, self._settings, self._shapes, self._pending = native, {}, [], []
        self._lock, self._serial, self._in_net = threading.RLock(), next(_serials), False
        self._leaves = {}

    def _adopt(self, lock: contextlib.AbstractContextManager[Any]) -> None:
        """A net has set it up. From now on the net's lock guards it, and it cannot be remade."""
        with self._lock:
            self._lock, self._serial, self._in_net = lock, next(_serials), True
            self._pending = []
            if self._native.python_half() is None:
                self._shapes = []

    def _conf(self) -> dict[str, Any]:
        return {**self._settings, "type": self.layer_type}

    def _conf_for_call(self) -> dict[str, Any]:
        return self._conf()

    def _guarded(self) -> contextlib.AbstractContextManager[Any]:
        """The lock, unless this thread is within a call that holds it."""
        return self._lock if _hooks.current(self) is None else contextlib.nullcontext()

    @contextlib.contextmanager
    def _alone(self, action: str) -> Iterator[None]:
        if _hooks.current(self) is not None:
            raise InputError(f"cannot {action} a layer from its own methods")
        with self._lock:
            if self._in_net:
                raise InputError(
                    f"cannot {action} the layer {self.name!r}, which is in a net; "
                    "use the net, or a copy.deepcopy of the layer"
                )
            yield

    @property
    def name(self) -> str:
        """The one it was given, or that its net gave it."""
        with self._guarded():
            return str(self._settings.get("name") or self._native.name())

    @property
    def output_shape(self) -> Any:
        """One sample's, or a list of them for several outputs. None before `setup`."""
        with self._guarded():
            if not (self._shapes or self._in_net):
                return None
            return one_or_list([tuple(shape) for shape in self._native.output_shapes()])

    def setup(self, shape: Any) -> Any:
        """Creates the parameters anew, and returns `output_shape`.

        Args:
            shape: One sample's, without the batch's axis; for several inputs, a list of them.
        """
        if _hooks.current(self) is not None:
            return None
        with self._alone("set up"):
            for setting in _NET_ONLY:
                if setting in self._settings:
                    raise InputError(f"{setting} only has an effect in a Net")
            self._set_up(as_shapes(shape), self._conf_for_call())
            return self.output_shape

    def _set_up(self, shapes: Sequence[Sequence[int]], conf: dict[str, Any]) -> None:
        self._shapes, self._pending, self._serial = [], [], next(_serials)
        self._native.setup(shapes, conf)
        self._load_awaited()
        if self._leaves:
            self._named_leaves()
        count, entries = len(self._native.param_values()), len(conf.get("param", ()))
        if entries > count:
            raise InputError(f"the layer has {count} parameters, but {entries} `param` entries")
        self._shapes = [tuple(map(int, shape)) for shape in shapes]

    def forward(self, x: TensorLike, train: bool = _hooks.UNSAID) -> Any:
        """The output for a batch, as a Tensor. Several inputs or outputs are lists.

        The batch is converted to the parameters' type and device. A layer that is not set up yet
        takes its shape from it. With `train`, the layer keeps what `backward` needs; such calls
        stack up, and `backward` undoes the last first.

        Within a Module, for an input that requires a gradient, and once `parameters` has been asked
        for, the call is recorded instead. Then `Tensor.backward` finds its gradients.
        """
        return self._run(x, train)

    def _run(self, x: TensorLike, train: bool | None) -> Any:
        if _hooks.current(self) is not None:
            raise NotImplementedError(f"{type(self).__name__} has no forward")
        train = self._mode_of_call(train)
        if _hooks.running_modules() or (self._owner() is not None and not self._in_net):
            return self._trace(x, train)
        with self._alone("train") if train else self._lock:
            inputs = self._inputs(x)
            if not (self._shapes or self._in_net):
                LayerBase.setup(self, [each.shape[1:] for each in inputs])
            if self._traces or any(each._tracked for each in inputs):
                return self._trace(inputs if len(inputs) > 1 else inputs[0], train)
            params = self._native.param_values()
            like = params[0] if params else inputs[0]
            place = (like.dtype if like.dtype in ("float32", "float64") else "float32", like.device)
            given = (
                inputs if isinstance(x, SparseRows) else [_placed(each, *place) for each in inputs]
            )
            # The layer keeps inputs and outputs, and would not notice a write through NumPy.
            if train:
                given = [each.copy() for each in given]
            outputs = self._native.forward(train, given)
            if train:
                self._pending.append(place)
            return one_or_list(_detached(outputs, [*given, *params], copy=train))

    def _owner(self) -> Any:
        return self._owning_module() if self._owning_module else None

    def _is_training(self) -> bool:
        """In a call that says nothing, outside any module."""
        if self._training_mode is None:
            return (owner := self._owner()) is not None and owner._is_training()
        return self._training_mode

    def _mode_of_call(self, train: bool | None) -> bool:
        if not _hooks.running_modules():
            return _hooks.mode(train, self._is_training())
        unsaid = train is None or train is _hooks.UNSAID
        own = unsaid and self._training_mode is not None and not _hooks.in_a_net()
        return _hooks.mode(self._training_mode if own else train, False)

    def train(self: _Self, mode: bool = True) -> _Self:
        """Says whether its calls train, unless they say so themselves. A Net decides by itself."""
        self._training_mode = mode
        return self

    def eval(self: _Self) -> _Self:
        return self.train(False)

    def _inputs(self, x: TensorLike) -> list[Tensor]:
        if isinstance(x, SparseRows):
            if not (self._shapes or self._in_net):
                raise InputError("sparse rows do not show the input's size; call setup first")
            return [x._packed]
        count = len(self._shapes) or len(self._settings.get("input", ()))
        inputs = [x] if isinstance(x, Tensor) else [as_tensor(each) for each in as_list(x, count)]
        if not inputs or any(each.ndim == 0 for each in inputs):
            raise InputError("expected a batch, whose first axis counts the samples")
        return inputs

    def _trace(self, x: TensorLike, train: bool) -> Any:
        inputs = self._inputs(x)
        if not (self._shapes or self._in_net) or self._awaited_state:
            self._prepare_first_call(inputs)
        outputs = self._native.call(train, inputs, self)
        if not (self._shapes or self._in_net):
            self._shapes = [each.shape[1:] for each in inputs]
        readonly = [each for each in inputs if each.readonly]
        if readonly:
            outputs = [
                read_only(y) if any(_native.shares_memory(y, each) for each in readonly) else y
                for y in outputs
            ]
        return one_or_list(outputs)

    def _prepare_first_call(self, inputs: list[Tensor]) -> None:
        with self._lock:
            self._native.preset(self._conf_for_call())
            running = _hooks.running_modules()
            (running[0].module if running else self._owner())._gather()
            if self._awaited_state:
                with no_grad():
                    self._native.call(False, inputs, self)
                self._load_awaited()

    def _tensors_on_disk(self) -> dict[str, Tensor]:
        return {self._native.role_of(i): x for i, x in enumerate(self._native.tensors_on_disk())}

    def _copies_for(
        self, state: dict[str, Tensor], strict: bool, prefix: str = ""
    ) -> list[Callable[[], None]]:
        """Checks a state that is as files hold it, and gives the steps that load it."""
        if not self._native.is_set_up():
            return [lambda: setattr(self, "_awaited_state", (state, strict))]
        return [
            *copies_between(state, self._tensors_on_disk(), strict, prefix),
            lambda: setattr(self, "_awaited_state", None),
        ]

    def _load_awaited(self) -> None:
        if self._awaited_state:
            for step in self._copies_for(
                *self._awaited_state, f"{self.name}." if self.name else ""
            ):
                step()

    def _named_leaves(self, complete: bool = True) -> dict[str, Tensor]:
        if complete and not self._native.is_set_up():
            raise InputError(NOT_CALLED)
        leaves = enumerate(self._native.leaves())
        return self._kept(
            (self._native.role_of(i), x) for i, x in leaves if x.requires_grad and x.is_leaf
        )

    def _prepare_for_net(self) -> None:
        self.clear_saved()
        self._shapes = []  # If a later layer is refused, this one is left not set up.

    def backward(self, dy: TensorLike) -> Any:
        """Undoes the last `forward` with `train`, from the gradient of its output.

        Returns:
            The input's gradient, and a list with one for each of `param_values()`: None for those
            that do not learn.
        """
        if _hooks.current(self) is not None:
            raise NotImplementedError(f"{type(self).__name__} has no backward")
        with self._alone("train"):
            if not self._pending:
                raise InputError("backward needs an earlier forward with train=True")
            count = len(self._native.output_shapes())
            given = [Tensor(each, *self._pending[-1]).detach() for each in as_list(dy, count)]
            try:
                inputs, params = self._native.backward(given)
            except BaseException:
                self.clear_saved()  # It may have taken back a part of what was saved.
                raise
            self._pending.pop()
            gradients = _detached([*inputs, *params], given, copy=False)
            return one_or_list(gradients[: len(inputs)]), gradients[len(inputs) :]

    def __call__(self, x: TensorLike, train: bool | None = None) -> Any:
        """The same as `forward`. Within a Module, `train` is by default that module's mode."""
        return self._run(x, train)

    def clear_saved(self) -> None:
        """Forgets the forwards that no `backward` has undone."""
        with self._alone("clear"):
            self._native.clear_saved(0)
            self._pending = []

    def param_values(self) -> list[Tensor]:
        """Live, read-only views of the parameters, running statistics included."""
        with self._guarded():
            return [read_only(each) for each in self._native.param_values()]

    def param_names(self) -> list[str]:
        """One for each of `param_values()`, such as "dense1.weight"."""
        with self._guarded():
            return self._native.param_names()

    @property
    def params(self) -> Mapping[str, Tensor]:
        """`param_values()` by their names within the layer, such as "weight". Wherever its calls
        are recorded, these carry gradients too."""
        held = _hooks.running_modules() or (self._owner() is not None and not self._in_net)
        if (held or self._traces) and _hooks.current(self) is None:
            return self._by_role(self._native.all_leaves())
        return self._params()

    def _params(self) -> Mapping[str, Tensor]:
        with self._guarded():
            return self._by_role(self._native.param_values())

    def _by_role(self, values: list[Tensor]) -> Mapping[str, Tensor]:
        return MappingProxyType(
            {self._native.role_of(i): read_only(x) for i, x in enumerate(values)}
        )

    def set_param(self, name: str, values: TensorLike) -> None:
        """Copies values of the same shape, or one number, into one of `params`."""
        with self._guarded():
            params = self._params()
            if name not in params:
                remedy = _schema.suggest(name, params) if params else "it has none, or needs setup"
                raise InputError(f"the layer has no parameter {name!r}; {remedy}")
            param = params[name]
            source = Tensor(values, param.dtype).detach().copy()  # It may view the parameter.
            if source.ndim == 0:
                source = Tensor(np.full(param.shape, source.numpy()))
            if source.shape != param.shape:
                raise InputError(f"the {name} has the shape {param.shape}, got {source.shape}")
            _native.copy_data(param, source)

    def to(self: _Self, device: Device | str) -> _Self:
        """Moves the parameters, or chooses where `setup` creates them."""
        with self._alone("move"):
            self._native.to_device(device_handle(device))
            self.clear_saved()
            self._named_leaves(complete=False)  # Those that were given out follow.
        return self

    def astype(self: _Self, dtype: Any) -> _Self:
        """Converts the parameters to float32 or float64, or chooses that for `setup`."""
        with self._alone("convert"):
            self._native.as_type(_arrays.type_code(dtype))
            self.clear_saved()
            self._named_leaves(complete=False)  # Those that were given out follow.
        return self

    @contextlib.contextmanager
    def _stepping(
        self, gradients: Sequence[TensorLike]
    ) -> Iterator[list[tuple[str, dict[str, Any], Tensor, Tensor]]]:
        """For an optimizer: each parameter's key, ParamSpec, value and gradient."""
        with self._alone("step"):
            params, specs = self._params(), self._settings.get("param", [])
            if not isinstance(gradients, list | tuple) or len(gradients) != len(params):
                raise InputError(f"expected a list with the gradients of {list(params)}")
            steps = []
            for i, (name, value) in enumerate(params.items()):
                if gradients[i] is None:
                    continue
                grad = Tensor(gradients[i], value.dtype, value.device)
                if grad.shape != value.shape:
                    raise InputError(f"the {name} has the shape {value.shape}, got {grad.shape}")
                spec = specs[i] if i < len(specs) else {}
                steps.append((f"{name} of {self._serial}", spec, value, grad))
            yield steps
            self._native.commit_statistics()

    def __getstate__(self) -> dict[str, Any]:
        """A copy stands alone, with the same parameters."""
        with self._guarded():
            state = {name: value for name, value in vars(self).items() if name not in UNPICKLED}
            state["_values"] = {
                name: value.numpy().copy() for name, value in self._params().items()
            }
            state["_frozen"] = [name for name, x in self._leaves.items() if not x.requires_grad]
            if self._in_net and not self._shapes and state["_values"]:
                state["_shapes"] = [self._native.in_sample_shape()]
            if self._in_net:
                kept = self._settings.items()
                state["_settings"] = {k: v for k, v in kept if k not in ("input", *_NET_ONLY)}
            return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        values, frozen = state.pop("_values"), state.pop("_frozen", ())
        vars(self).update(state)
        for value in itertools.islice(values.values(), 1):
            self._native.as_type(_arrays.type_code(value.dtype))
        if self._shapes:
            self._set_up(self._shapes, self._conf_for_call())
        vars(self).update(state)  # What a subclass's setup has just started afresh.
        for name, value in values.items():
            self.set_param(name, value)
        for name in frozen:
            self._named_leaves()[name].requires_grad = False


UNPICKLED = ("_native", "_pending", "_lock", "_serial", "_in_net", "_leaves", "_owning_module")
