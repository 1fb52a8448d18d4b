"""What all optimizers do. optimizers.py has the types."""

from __future__ import annotations

import inspect
import math
import threading
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from . import _native, _schema
from ._parameters import Parameters, copies_between
from ._tensor import Tensor, TensorLike

if TYPE_CHECKING:
    from ._python_layer import Layer

_COMMON = ("learning_rate", "weight_decay", "clip_norm", "regularizer", "constraint")


class Optimizer:
    """Changes parameters by their gradients: those of a Net, or any list of tensors.

        optimizer = Adam(model.parameters(), learning_rate=0.01)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    To write one, override `update`, and `init_state` if it keeps something for each parameter:

        class SignMomentum(Optimizer):
            def init_state(self, param):
                return {"velocity": zeros_like(param)}

            def update(self, param, grad, state, learning_rate):
                state["velocity"] = 0.9 * state["velocity"] + grad
                param -= learning_rate * state["velocity"].sign()

    It works in a Net too, and takes the settings that all have: learning_rate, weight_decay,
    clip_norm, regularizer and constraint.
    """

    _types: ClassVar[dict[str, type[Optimizer]]] = {}
    _type: ClassVar[str]
    _awaited_state: Mapping[str, Any] | None = None
    __signature__: ClassVar[inspect.Signature]

    def __init_subclass__(
        cls, type: str = "", own: Sequence[str] = (), defaults: Mapping[str, float] = {}
    ) -> None:
        if not type:
            if cls.apply is not Optimizer.apply:
                raise TypeError("a Net would not call this apply; override update instead")
            if cls.update is not Optimizer.update and hasattr(cls, "_type"):
                raise TypeError(
                    "a built-in optimizer has no update to replace; derive from Optimizer"
                )
            return
        fields = _schema.fields("OptimizerConf")
        settings = {
            name: {**fields[name], "default": defaults.get(name, fields[name]["default"])}
            for name in (*own, *_COMMON)
        }
        cls.__signature__ = _schema.signature(settings, ["learning_rate"])
        cls._type = type
        cls._types[type] = cls

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        params = kwargs.pop("params", None)
        if args and isinstance(args[0], Iterable) and not isinstance(args[0], str | np.ndarray):
            params, args = args[0], args[1:]
        for theirs, ours in ("lr", "learning_rate"), ("eps", "delta"):  # PyTorch's names.
            if theirs in kwargs and ours not in kwargs:
                kwargs[ours] = kwargs.pop(theirs)
        if "betas" in kwargs and not kwargs.keys() & {"beta_1", "beta_2"}:
            kwargs["beta_1"], kwargs["beta_2"] = kwargs.pop("betas")
        if hasattr(self, "_type"):
            given = _schema.bind(type(self).__name__, self.__signature__, args, kwargs)
            self._native = _native.create_optimizer({"type": self._type, **given})
        elif (type(self).update, type(self).step) != (Optimizer.update, Optimizer.step):
            fields = {name: _schema.fields("OptimizerConf")[name] for name in _COMMON}
            given = _schema.bind(
                type(self).__name__, _schema.signature(fields, _COMMON[:1]), args, kwargs
            )
            self._native = _native.new_python_optimizer(self, given)
        else:
            raise TypeError(
                "choose one of the types of optimizer, such as Adam, or override update"
            )
        self._params = Parameters.of(() if params is None else params)
        self._lock = threading.Lock()
        self._stepped: dict[str, Tensor | None] = {}

    def _conf(self) -> dict[str, Any]:
        if not hasattr(self, "_type"):
            raise _native.InputError(
                "a job or a layer takes only built-in optimizers; give your own to a Net"
            )
        return self._native.conf()

    def _for_net(self) -> _native.Optimizer:
        """A net has an optimizer of its own, so one object can describe that of many. For one that
        is written in Python, the net must keep this object."""
        if hasattr(self, "_type"):
            return _native.create_optimizer(self._conf())
        if type(self).update is Optimizer.update:
            raise _native.InputError(
                "a Net calls an optimizer's update, and not its step; override that"
            )
        return _native.new_python_optimizer(self, self._native.conf())

    @property
    def params(self) -> list[Tensor]:
        """The tensors that it was given."""
        return list(self._params)

    @params.setter
    def params(self, tensors: Iterable[Tensor]) -> None:
        self._params = Parameters.of(tensors)

    @property
    def learning_rate(self) -> float:
        """Setting it keeps the optimizer's state."""
        return learning_rate_of(self._native)

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self._native.setup({**self._native.conf(), "learning_rate": float(rate)})

    lr = learning_rate

    def step(self, params: Iterable[Tensor] | None = None) -> None:
        """Updates those of its tensors, or of `params`, that have a `grad`."""
        with self._lock:
            if self._awaited_state is not None:
                self.load_state_dict(self._awaited_state)
            self._native.step(list(self._params if params is None else Parameters.of(params)))

    def zero_grad(self) -> None:
        """Drops the `grad` of each of its tensors."""
        for param in self._params._find(False):
            param.grad = None

    def _state(self) -> dict[str, Tensor]:
        leaves = [(i, x) for i, x in enumerate(self._params) if x.requires_grad]
        return {
            f"{i}/{name}": each
            for i, x in leaves
            for name, each in self._native.state_of(x).items()
        }

    def state_dict(self) -> dict[str, Any]:
        """Copies of what it keeps for its tensors, as arrays named "<place in the list>/<role>"."""
        if self._awaited_state is not None:
            return dict(self._awaited_state)
        return {name: each.numpy().copy(order="C") for name, each in self._state().items()}

    def load_state_dict(self, state: Mapping[str, TensorLike]) -> None:
        """Takes over what `state_dict` gave for the same list of tensors. If a model has yet to
        create those, the first step does."""
        given = {name: Tensor(values).copy() for name, values in state.items()}
        try:
            own = self._state()
        except _native.InputError:
            self._awaited_state = {name: each.numpy() for name, each in given.items()}
            return
        for step in copies_between(given, own, strict=True, prefix=""):
            step()
        self._awaited_state = None

    def init_state(self, param: Tensor) -> dict[str, Tensor]:
        """The tensors that `update` keeps for a parameter, as they start. Checkpoints hold them."""
        return {}

    def update(
        self, param: Tensor, grad: Tensor, state: dict[str, Any], learning_rate: float
    ) -> Tensor | None:
        """Changes one parameter in place, or returns its new value. `state` has what `init_state`
        gave, and "step", which counts from 1. Nothing is recorded meanwhile."""
        raise NotImplementedError(f"{type(self).__name__} has no update")

    def _on_state(self, param: Tensor) -> dict[str, Tensor]:
        return {name: Tensor(x).detach().copy() for name, x in self.init_state(param).items()}

    def _on_update(
        self, kept: dict[str, Tensor], param: Tensor, grad: Tensor, rate: float, step: int
    ) -> None:
        state: dict[str, Any] = {**kept, "step": step}
        value = self.update(param, grad, state, rate)
        if state.keys() - {"step"} != kept.keys():
            raise _native.InputError(
                f"the state holds {list(kept)}; create any further entry in init_state"
            )
        # A new value may be the memory of another that is about to change.
        pairs = [(param, param if value is None else value), *((kept[k], state[k]) for k in kept)]
        for old, new in [(old, Tensor(new).copy()) for old, new in pairs if new is not old]:
            old.copy_(new)

    def apply(
        self,
        target: Layer | TensorLike,
        gradient: TensorLike,
        *,
        name: str | None = None,
        learning_rate: float | None = None,
    ) -> None:
        """Takes one step, in place. clip_norm holds for each parameter by itself.

        Args:
            target: A layer, or a writable tensor or array.
            gradient: The target's. For a layer, the list that its `backward` gave.
            name: What the moments of a tensor are kept under. Default: its place in memory.
            learning_rate: For this step, in place of the optimizer's.
        """
        if learning_rate is None:
            learning_rate = learning_rate_of(self._native)
        if not 0 <= learning_rate < math.inf:
            raise _native.InputError(
                f"the learning rate must be finite and not negative, got {learning_rate}"
            )
        with self._lock:
            if isinstance(target, Tensor | np.ndarray):
                self._step_tensor(target, gradient, name, learning_rate)
            elif name is None and hasattr(target, "_stepping"):
                with target._stepping(gradient) as steps:
                    for key, spec, value, grad in steps:
                        if key not in self._stepped:
                            self._native.register(key, spec)
                            self._stepped[key] = None
                        self._native.apply(learning_rate, key, grad, value)
            else:
                raise TypeError(
                    "expected a tensor, an array, or a layer without `name`, "
                    f"got {type(target).__name__}"
                )

    def _step_tensor(self, target: Any, gradient: Any, name: str | None, rate: float) -> None:
        array = isinstance(target, np.ndarray)
        if not target.flags.writeable if array else target.readonly:
            raise _native.InputError(
                "the target is read-only; for a layer's parameters, call apply(layer, gradients)"
            )
        value = Tensor(target).detach().copy()
        grad = Tensor(gradient, value.dtype, value.device)
        if target.dtype.kind != "f" or grad.shape != value.shape:
            raise _native.InputError(
                f"expected a floating target and a gradient of its shape, got {target.dtype} "
                f"{value.shape} and {grad.shape}"
            )
        if name is None:
            address = target.ctypes.data if array else target._address
            name = f"{address:#x} {value.shape}"
            self._stepped[name] = target  # While it lives, no other comes to lie there.
        self._stepped.setdefault(name, None)
        self._native.apply(rate, name, grad, value)
        (target if array else target.detach())[...] = value

    def __repr__(self) -> str:
        conf = self._native.conf()
        conf.pop("type", None)
        return _schema.call_text(type(self).__name__, conf)

    def __reduce__(self) -> tuple[Any, ...]:
        if self._stepped or self._native.steps() or [*self._params._find(False)]:
            raise TypeError(
                "an optimizer's tensors and moments cannot be pickled; its state_dict() can"
            )
        if hasattr(self, "_type"):
            return resolve, (self._conf(),)
        own = {
            k: v
            for k, v in vars(self).items()
            if k not in ("_native", "_params", "_lock", "_stepped")
        }
        return _blank, (type(self), self._native.conf()), own


def _blank(cls: type[Optimizer], conf: dict[str, Any]) -> Optimizer:
    optimizer = cls.__new__(cls)
    Optimizer.__init__(optimizer, **conf)
    return optimizer


def resolve(optimizer: Optimizer | str | Mapping[str, Any]) -> Optimizer:
    """The optimizer itself, or one from a type's name or a dict of its settings."""
    if isinstance(optimizer, Optimizer):
        return optimizer
    if not isinstance(optimizer, str | Mapping):
        raise TypeError(
            "expected an Optimizer such as Adam(), its name or a dict, "
            f"got {_schema.brief(optimizer)}"
        )
    conf = _native.create_optimizer(_schema.block(optimizer)).conf()
    return Optimizer._types[conf.pop("type")](**conf)


def learning_rate_of(native: _native.Optimizer) -> float:
    usual = _schema.fields("OptimizerConf")["learning_rate"]["default"]
    return float(native.conf().get("learning_rate", usual))
