"""How a module finds its children and parameters among its attributes, and keeps their state."""

from __future__ import annotations

import contextlib
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeVar

from numpy.typing import NDArray

from . import _hooks, _native
from ._device import Device
from ._layer import NOT_CALLED, UNPICKLED, LayerBase, one_or_list
from ._native import InputError
from ._net import Net
from ._parameters import copies_between
from ._predictor import to_numpy
from ._python_layer import Layer
from ._tensor import Tensor, TensorLike, keeping_type

_Self = TypeVar("_Self", bound="ModuleParts")
_UNPICKLED = (*UNPICKLED, "_parts", "_registered", "_added")
_NOT_PARTS = frozenset((*_UNPICKLED, "_adopted", "_awaited_state", "_settings", "_shapes"))
_building = threading.local()


@contextlib.contextmanager
def building() -> Iterator[None]:
    """Around a constructor or `setup`, whose work is done again when a file is loaded."""
    depth = getattr(_building, "depth", 0)
    _building.depth = depth + 1
    try:
        yield
    finally:
        _building.depth = depth


def _with_own_constants(value: Any, depth: int = 0) -> Any:
    """A constant may be an array's memory or another model's, and loading will write to it."""
    if isinstance(value, Tensor):
        return value if value.requires_grad or value._frozen else value.copy()
    if depth < 4 and type(value) in (list, tuple, dict) and any(_hooks.found_in(value, Tensor)):
        if isinstance(value, dict):
            return {key: _with_own_constants(each, depth + 1) for key, each in value.items()}
        return type(value)(_with_own_constants(each, depth + 1) for each in value)
    return value


class ModuleParts(Layer, built_in=True):
    _routed_methods = ("setup",)
    _new_native = staticmethod(_native.new_python_module)

    def _attach(self, native: _native.Layer) -> None:
        self._adopted: dict[str, Tensor] = {}  # The tensors among its attributes that are state.
        self._buffers: list[str] | None = None  # Those that do not learn. None until it is built.
        self._stashes: set[str] = set()  # The attributes in which forward keeps a tensor.
        self._parts: dict[str, Layer | Net] = {}
        self._registered: list[tuple[Any, ...]] | None = None  # What the library has been told of.
        self._added = 0  # How many parameters add_param has made.
        self._altered = False  # Whether it has a child that its constructor would not make again.
        self._is_loaded = False
        super()._attach(native)

    def __setattr__(self, name: str, value: Any) -> None:
        if name in _NOT_PARTS or "_native" not in vars(self):
            return super().__setattr__(name, value)
        running, own = _hooks.running_modules(), self._adopted.get(name)
        if own is not None and own is not value and self._is_fixed():  # A net holds that tensor.
            return self.set_param(name, value)
        if (
            running
            and isinstance(value, Tensor)
            and name not in (self._buffers or ())
            and own is not value
        ):
            again = isinstance(vars(self).get(name), Tensor)
            if again or any(value is each for each in running[-1].arguments):
                self._stashes.add(name)
        for _, layer in _hooks.found_in(value, Layer):
            layer._owning_module = weakref.ref(self)
            vars(self)["_altered"] |= not running and getattr(_building, "depth", 0) == 0
        return super().__setattr__(name, value)

    def _is_in_a_net(self) -> bool:
        """A loaded Model's layers are not marked as a Net's are."""
        return self._in_net or (self._is_loaded and self._native.sealed())

    def _is_fixed(self) -> bool:
        return self._in_net or _hooks.in_a_net()

    def _attributes(self, kinds: Any) -> Iterator[tuple[str, Any]]:
        for name, value in list(vars(self).items()):
            if name not in _NOT_PARTS and name not in self._stashes:
                yield from _hooks.found_in(value, kinds, name)

    def _gather(self, seen: set[int] | None = None) -> None:
        """Tells the library of the children and parameters that the attributes hold now. One that
        is held twice goes by its first name."""
        if seen is None and self._is_fixed():
            return
        seen = set() if seen is None else seen
        seen.add(id(self))
        found: dict[str, Any] = {}
        for name, part in self._attributes((Layer, Net, Tensor)):
            if id(part) not in seen and (
                not isinstance(part, Tensor) or self._is_state(name, part)
            ):
                seen.add(id(part))
                found[name] = part
        if _signature(found) != self._registered:
            self._register(found)
        for part in self._parts.values():
            if isinstance(part, ModuleParts):
                part._gather(seen)

    def _is_state(self, name: str, x: Tensor) -> bool:
        known = x._frozen or self._adopted.get(name) is x or name in (self._buffers or ())
        return x.is_leaf and (x.requires_grad or known)

    def _register(self, found: dict[str, Any]) -> None:
        self._registered = None
        self._native.forget_parts(self._added)
        for name, part in found.items():
            if isinstance(part, Tensor):
                self._native.adopt_param(name, part)
            elif isinstance(part, Layer):
                if part._in_net:
                    raise InputError(f"the layer {name} is in a net; use the net, or a deepcopy")
                part._native.preset(part._conf_for_call())
                self._native.add_child(name, part._native)
                part._owning_module = weakref.ref(self)
        self._adopted = {name: x for name, x in found.items() if isinstance(x, Tensor)}
        self._parts = {name: x for name, x in found.items() if not isinstance(x, Tensor)}
        self._registered = _signature(found)
        self._on_moved()

    def _walk(self, prefix: str = "") -> Iterator[tuple[str, Layer | Net]]:
        yield prefix, self
        for name, part in self._parts.items():
            inner = f"{prefix}{name}."
            yield from part._walk(inner) if isinstance(part, ModuleParts) else [(inner, part)]

    def named_children(self) -> list[tuple[str, Layer | Net]]:
        self._gather()
        return list(self._parts.items())

    # Building.

    def _needs_shapes(self) -> bool:
        return self._buffers is None and type(self).setup is not LayerBase.setup

    def _build(self, shapes: Sequence[Sequence[int]], specs: Sequence[Any] = ()) -> None:
        if self._buffers is not None:
            return
        with _hooks.serving(self, _hooks.Call("setup", saved=list(specs))), building():
            self.setup(one_or_list([tuple(shape) for shape in shapes]))
        for name, x in self._attributes(Tensor):
            if not x.is_leaf:
                raise InputError(
                    f"{type(self).__name__}.{name} is the result of an operation, so it cannot "
                    "learn; set requires_grad last, as in (0.1 * randn(4)).requires_grad_()"
                )
        for name in vars(self).keys() - _NOT_PARTS:
            vars(self)[name] = _with_own_constants(vars(self)[name])
        tensors = self._attributes(Tensor)
        self._buffers = [
            name
            for name, x in tensors
            if not (x.requires_grad or x._frozen or name in self._adopted)
        ]

    def _on_build(self, shapes: list[list[int]], conf: dict[str, Any]) -> None:
        self._is_loaded |= not self._constructed
        self._construct(conf)
        self._build(shapes, conf.get("param", []))
        running = _hooks.running_modules()
        (running[0].module if running else self)._gather()
        if self._registered is None:
            self._gather()
        self._load_awaited()

    def _on_moved(self) -> None:
        leaves = self._native.leaves()[self._added :] if self._adopted else []
        for x, leaf in zip(self._adopted.values(), leaves, strict=False):
            _native.follow(x, leaf)

    def add_param(
        self, name: str, shape: int | Sequence[int], filler: Any = 0.0, *, learnable: bool = True
    ) -> None:
        """In `__init__` or `setup`: creates the next of `params`. See `Layer.add_param`."""
        self._registered = None
        self._native.forget_parts(self._added)
        super().add_param(name, shape, filler, learnable=learnable)
        self._added += 1

    # Parameters.

    def _require_called(self) -> None:
        """Before any call, a list of the parameters would lack those that the call creates."""
        layers = [part for _, part in self._walk() if isinstance(part, Layer)]
        waiting = (
            each._needs_shapes() if isinstance(each, ModuleParts) else True for each in layers
        )
        if any(waiting) and not any(each._native.is_set_up() for each in layers):
            raise InputError(NOT_CALLED)

    def _named_leaves(self, complete: bool = True) -> dict[str, Tensor]:
        self._gather()
        if complete and not self._native.is_set_up():
            self._require_called()
        leaves: dict[str, Tensor] = {}
        for prefix, part in self._walk():
            own = part._own_leaves() if isinstance(part, ModuleParts) else part._named_leaves(False)
            leaves |= {prefix + name: leaf for name, leaf in own.items()}
        return leaves

    def _own_leaves(self) -> dict[str, Tensor]:
        added = enumerate(self._native.leaves()[: self._added] if self._added else ())
        leaves = self._kept((self._native.role_of(i), x) for i, x in added if x.requires_grad)
        constant = self._buffers or ()
        return leaves | {
            name: x for name, x in self._adopted.items() if x.requires_grad or name not in constant
        }

    def to(self: _Self, device: Device | str) -> _Self:
        self._gather()
        return super().to(device)

    def astype(self: _Self, dtype: Any) -> _Self:
        self._gather()
        return super().astype(dtype)

    # State.

    def _build_what_needs_no_shapes(self) -> None:
        self._gather()
        for _, part in list(self._walk()):
            if isinstance(part, ModuleParts) and not part._needs_shapes():
                part._build([])
        self._gather()

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """Copies of the parameters and running statistics, with PyTorch's names and shapes."""
        self._build_what_needs_no_shapes()
        tensors = self._tensors_on_disk()
        awaited = False
        for prefix, part in self._walk():
            if isinstance(part, Net):
                tensors |= {prefix + name: x for name, x in part._net.tensors_on_disk()}
            elif part._awaited_state:
                tensors |= {prefix + name: x for name, x in part._awaited_state[0].items()}
                awaited = True
        if not awaited:
            self._require_called()
        return {name: to_numpy(x).copy(order="C") for name, x in tensors.items()}

    def load_state_dict(self, state: Mapping[str, TensorLike], strict: bool = True) -> None:
        """Sets them from what `state_dict` gave. Without `strict`, names may be missing or unknown.
        An error changes nothing. A child that is not set up yet takes its part when first called.
        """
        self._build_what_needs_no_shapes()
        given = {name: keeping_type(values).detach().copy() for name, values in state.items()}
        for step in self._copies_for(given, strict):
            step()

    def _copies_for(
        self, state: dict[str, Tensor], strict: bool, prefix: str = ""
    ) -> list[Callable[[], None]]:
        if self._buffers is None:
            return [lambda: setattr(self, "_awaited_state", (state, strict))]
        steps: list[Callable[[], None]] = [lambda: setattr(self, "_awaited_state", None)]
        rest = dict(state)
        for name, part in self._parts.items():
            start = f"{name}."
            theirs = {
                key.removeprefix(start): rest.pop(key) for key in state if key.startswith(start)
            }
            if isinstance(part, Net):
                steps += copies_between(
                    theirs, dict(part._net.tensors_on_disk()), strict, prefix + start
                )
            else:
                steps += part._copies_for(theirs, strict, prefix + start)
        return steps + copies_between(rest, self._by_role(self._native.leaves()), strict, prefix)

    def __getstate__(self) -> dict[str, Any]:
        self._gather()
        state = {name: value for name, value in vars(self).items() if name not in _UNPICKLED}
        added = {
            self._native.role_of(i): x for i, x in enumerate(self._native.leaves()[: self._added])
        }
        frozen = [name for name, x in self._leaves.items() if not x.requires_grad]
        return state | {"_shapes": [], "_is_loaded": False, "_values": added, "_frozen": frozen}

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, x in state.pop("_values").items():
            self._native.as_type(x._type)
            self.add_param(name, x.shape, x.detach(), learnable=x.requires_grad)
        for name in state.pop("_frozen"):
            self._own_leaves()[name].requires_grad = False
        vars(self).update(state)
        for _, layer in self._attributes(Layer):
            layer._owning_module = weakref.ref(self)


def _signature(found: Mapping[str, Any]) -> list[tuple[Any, ...]]:
    return [(name, id(x), getattr(x, "requires_grad", None)) for name, x in found.items()]
