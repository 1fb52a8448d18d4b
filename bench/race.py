"""Programs that take turns at the same work."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from common import Result, note, run_ours
from measure import Rounds
from peak import Peak

OURS = "singa-like"

AnySide = TypeVar("AnySide", bound="Side")


class Side(ABC):
    """A program in one mode, with its rounds so far and with what it said about itself."""

    def __init__(self, name: str, mode: str = "") -> None:
        self.name, self.mode = name, mode
        self.rounds = Rounds()
        self.facts: dict[str, Any] = {}
        self.peak_bytes = 0

    def __str__(self) -> str:
        return f"{self.name} ({self.mode})" if self.mode else self.name

    def __enter__(self: AnySide) -> AnySide:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:  # noqa: B027
        """Ends its process, if it keeps one."""

    @abstractmethod
    def time(self, seconds: float) -> float:
        """Milliseconds a step or a token. It also sets `peak_bytes`."""

    def against(self, other: "Side") -> Result:
        return {"name": self.name, "mode": self.mode, **self.rounds.against(other.rounds)}


class Bench(Side):
    """A command of `singa-like bench`, with these changes to its job."""

    def __init__(
        self, command: Sequence[str | Path], settings: Mapping[str, object], name: str = OURS
    ) -> None:
        super().__init__(name)
        self._command, self._settings = command, settings

    def time(self, seconds: float) -> float:
        command = [*self._command, "--seconds", str(seconds)]
        self.facts, self.peak_bytes = run_ours(command, self._settings)
        return float(self.facts["ms_per_step"])


def run(
    label: str, sides: Sequence[Side], peak: Peak | None, rounds: int, seconds: float
) -> list[float]:
    """Gives each side a turn in each round. Returns the peak's samples from between the rounds."""
    peaks: list[float] = []
    for number in range(1, rounds + 1):
        peaks += peak.sample() if peak else []
        for side in sides:
            side.rounds.add(side.time(seconds), side.peak_bytes)
        times = ", ".join(f"{side} {side.rounds.ms[-1]:.2f} ms" for side in sides)
        note(f"{label}: round {number}/{rounds}: {times}")
    return peaks


def ranked(peers: list[Result]) -> Result:
    """The part of a result that has all the peers, and the fastest."""
    return {"peers": peers, "peer": min(peers, key=lambda each: each["ratio"]["median"])}
