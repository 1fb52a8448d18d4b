"""Where tensors lie and are computed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from . import _native
from ._schema import brief, suggest

_PRECISIONS = {
    "float32": _native.Precision_kStrict,
    "tf32": _native.Precision_kTf32,
    "bfloat16": _native.Precision_kBfloat16,
}


def _precision_code(name: str) -> int:
    if name not in _PRECISIONS:
        raise _native.InputError(f"unknown precision {name!r}; {suggest(name, _PRECISIONS)}")
    return _PRECISIONS[name]


class Device:
    """A CPU or a GPU. Wherever a device is asked for, its name will do.

    Args:
        name: "cpu", "cuda", "cuda:1", or "auto" for the first GPU if there is one.
        threads: The CPU's threads; 0 takes all the cores that the process may use.
        precision: "tf32" or "bfloat16" may round the operands of convolutions and products.
        winograd: Whether 3×3 convolutions may use Winograd's algorithm.

    Devices are equal if they have the same name, and so the same memory.
    """

    def __init__(
        self,
        name: str = "cpu",
        *,
        threads: int = 0,
        precision: str = "float32",
        winograd: bool = True,
    ) -> None:
        if not isinstance(name, str):
            raise _native.InputError(
                f'a device is a Device or a name, such as "cpu" or "cuda:0", got {brief(name)}'
            )
        self._options = {"threads": threads, "precision": precision, "winograd": winograd}
        self._native = (
            _native.default_device()
            if (name, threads, precision, winograd) == ("cpu", 0, "float32", True)
            else _native.create_device(name, threads, _precision_code(precision), winograd)
        )

    @classmethod
    def _of(cls, handle: _native.Device, options: dict[str, Any] | None = None) -> Device:
        """`options` are the keywords that the handle was made with."""
        device = cls.__new__(cls)
        device._native, device._options = handle, options or {}
        return device

    @property
    def name(self) -> str:
        return self._native.name()

    @property
    def description(self) -> str:
        """The hardware, in words."""
        return self._native.description()

    @property
    def is_host(self) -> bool:
        """Whether NumPy can read its memory."""
        return self._native.is_host()

    def synchronize(self) -> None:
        """Waits for the work that the device has been given."""
        self._native.sync()

    def memory_use(self) -> dict[str, int]:
        """The bytes that are `in_use`, their `peak`, and those `reserved` from the system."""
        return self._native.memory_use()

    def release_memory(self) -> None:
        """Gives unused memory back to the system."""
        self._native.release_memory()

    def __eq__(self, other: object) -> bool:
        return self.name == (other.name if isinstance(other, Device) else other)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return f"Device({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return _reopen, (self.name, self._options)


def _reopen(name: str, options: dict[str, Any]) -> Device:
    return Device(name, **options)


def reopen_nearest(name: str, options: dict[str, Any]) -> Device:
    """For a pickled net, which may arrive on a machine without its GPU."""
    try:
        return Device(name, **options)
    except _native.InputError:
        return Device("auto", **options)


def job_device_options(settings: dict[str, Any]) -> dict[str, Any]:
    """A job's precision may also be float64, which is the net's type and no option of a device."""
    return settings if settings["precision"] in _PRECISIONS else settings | {"precision": "float32"}


@dataclass(frozen=True)
class DeviceInfo:
    """A row of `devices()`."""

    name: str
    available: bool
    description: str
    """What it is, or why it cannot be used."""


def devices() -> list[DeviceInfo]:
    """Every device, and a row for each back end that is unavailable."""
    return [DeviceInfo(**row) for row in _native.list_devices()]


def as_device(device: Device | str | None) -> Device:
    """None is the CPU."""
    return device if isinstance(device, Device) else Device("cpu" if device is None else device)


def device_handle(device: Device | str | None) -> _native.Device:
    return _native.default_device() if device is None else as_device(device)._native
