"""Shows a run's progress on standard error or in a notebook, and calls the user's callbacks."""

from __future__ import annotations

import html
import os
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

from . import _native
from ._results import Epoch, epoch_table

Callback = Callable[[Epoch], object]
Callbacks = Callback | Iterable[Callback] | None

_Self = TypeVar("_Self", bound="Observer")
_SECONDS_BETWEEN_LINES = 10


class _Lines:
    """Plain lines, for a log."""

    def __init__(self) -> None:
        self._last_line = time.monotonic()

    def _write(self, text: str) -> None:
        sys.stderr.write(text)
        sys.stderr.flush()

    def line(self, text: str) -> None:
        self._write(text + "\n")
        self._last_line = time.monotonic()

    def status(self, label: str, share: float, figures: str) -> None:
        if time.monotonic() - self._last_line >= _SECONDS_BETWEEN_LINES:
            self.line(f"{label} {figures}")

    def epoch(self, epoch: Epoch) -> None:
        validation = f"; validation {epoch.validation}" if epoch.validation else ""
        self.line(f"epoch {epoch.epoch}: {epoch.train}{validation}; {epoch.seconds:.1f} s")

    def clear(self) -> None:
        """Removes the status."""


class _Terminal(_Lines):
    """A bar below the lines."""

    def line(self, text: str) -> None:
        self.clear()
        super().line(text)

    def status(self, label: str, share: float, figures: str) -> None:
        try:
            width = (os.get_terminal_size(sys.stderr.fileno()).columns or 80) - 1
        except (OSError, ValueError):
            width = 79
        length = min(width - 66, 40)  # It does not follow the figures' length, or it would jitter.
        bar = f"[{'=' * int(share * length) + '>':<{length + 1}}]" if length >= 5 else ""
        self._write("\r" + f"{label} {bar}{figures}"[:width] + "\x1b[K")

    def clear(self) -> None:
        self._write("\r\x1b[K")


class _Notebook(_Lines):
    """One output that updates: a table of the latest epochs, and a bar."""

    def __init__(self) -> None:
        self._notes = ""
        self._epochs: list[Epoch] = []
        self._output: Any = None

    def _show(self, bar: str = "", text: str = "") -> None:
        table = epoch_table("", self._epochs[-20:])
        bundle = {
            "text/html": self._notes + (table.html() if self._epochs else "") + bar,
            "text/plain": (table.text() if self._epochs else "") + text,
        }
        if self._output is None:
            display = sys.modules["IPython.display"].display
            self._output = display(bundle, raw=True, display_id=True)
        else:
            self._output.update(bundle, raw=True)

    def line(self, text: str) -> None:
        self._notes += f"<div>{html.escape(text)}</div>"

    def status(self, label: str, share: float, figures: str) -> None:
        text = f"{label} {figures}"
        self._show(f'<div><progress value="{share:.3f}"></progress> {text}</div>', text)

    def epoch(self, epoch: Epoch) -> None:
        self._epochs.append(epoch)  # The next status shows it: a flood of updates would be dropped.

    def clear(self) -> None:
        if self._output is not None:
            self._show()


def _choose_display() -> _Lines | None:
    shell = sys.modules["IPython"].get_ipython() if "IPython.display" in sys.modules else None
    if hasattr(shell, "kernel"):
        return _Notebook()
    if sys.stderr is None:
        return None
    return _Terminal() if sys.stderr.isatty() and os.environ.get("TERM") != "dumb" else _Lines()


class Observer:
    """What the library calls during a run. Use it in a `with` block."""

    def __init__(self, progress: bool, callbacks: Callbacks) -> None:
        self._callbacks = [callbacks] if callable(callbacks) else list(callbacks or ())
        for callback in self._callbacks:
            if not callable(callback):
                raise _native.InputError(
                    f"on_epoch takes functions of an Epoch, got {type(callback).__name__}"
                )
        self._display = _choose_display() if progress else None

    def __enter__(self: _Self) -> _Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._display:
            self._display.clear()

    def say(self, lines: Iterable[str]) -> None:
        if self._display:
            for text in lines:
                self._display.line(text)

    def on_start(self, start: Mapping[str, Any]) -> None:
        if not self._display:
            return
        self.say(start["description"])
        if start["init"]:
            self._display.line(f"init_from loaded {len(start['init']['loaded'])} tensors")
        resumed = f", after step {start['steps_done']:,}" if start["steps_done"] else ""
        shared = f", in {start['processes']} processes" if start["processes"] > 1 else ""
        samples = f"{start['train_samples']:,} samples" if start["train_samples"] else "batches"
        self._display.line(f"{samples} on {start['device']}{shared}{resumed}")

    def on_progress(self, status: Mapping[str, Any]) -> None:
        if not self._display:
            return
        pace = (
            f"loss {status['train']['loss']:#.4g}  {status['samples_per_second']:,.0f} "
            f"{'samples' if status['train']['perplexity'] is None else 'tokens'}/s"
        )
        if status["steps"]:
            share = min(status["steps_done"] / status["steps"], 1)
            minutes, seconds = divmod(round(status["seconds_left"]), 60)
            figures = f"{int(100 * share):3}%  {pace}  {minutes}:{seconds:02} left"
        else:  # Batches of unknown number.
            share = (status["epoch"] - 1) / status["epochs"]
            figures = f"step {status['steps_done']:,}  {pace}"
        self._display.status(f"epoch {status['epoch']}/{status['epochs']}", share, figures)

    def on_epoch(self, values: Mapping[str, Any]) -> None:
        epoch = Epoch._of(values)
        if self._display:
            self._display.epoch(epoch)
        if self._callbacks:
            self._call_back(epoch)

    def _call_back(self, epoch: Epoch) -> None:
        for callback in self._callbacks:
            callback(epoch)
