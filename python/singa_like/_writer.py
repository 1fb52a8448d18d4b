"""Text in and out of a model."""

from __future__ import annotations

import abc
import secrets
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import view
from ._tensor import as_tensor

Ids = Sequence[int] | NDArray[Any]


class Writer(abc.ABC):
    """What a Net and a Model do with text."""

    @abc.abstractmethod
    def _reading(self) -> AbstractContextManager[object]:
        """Keeps the net as it is."""

    @abc.abstractmethod
    def _as_model(self) -> _native.Model:
        """Valid while reading."""

    def tokenize(self, text: str) -> list[int]:
        """The ids of a text, for a model that was trained on one."""
        with self._reading():
            return [int(each) for each in view(self._as_model().tokenize(text), True)]

    def detokenize(self, ids: Ids) -> str:
        with self._reading():
            return self._as_model().detokenize(as_tensor(np.asarray(ids)))

    @overload
    def stream(self, prompt: str, tokens: int = ..., **options: Any) -> Iterator[str]: ...
    @overload
    def stream(self, prompt: Ids, tokens: int = ..., **options: Any) -> Iterator[int]: ...
    def stream(self, prompt: str | Ids, tokens: int = 200, **options: Any) -> Iterator[Any]:
        """`generate`, one token at a time as they come."""
        return self._stream(prompt, tokens, **options)

    @overload
    def generate(self, prompt: str, tokens: int = ..., **options: Any) -> str: ...
    @overload
    def generate(self, prompt: Ids, tokens: int = ..., **options: Any) -> list[int]: ...
    def generate(self, prompt: str | Ids, tokens: int = 200, **options: Any) -> str | list[int]:
        """What the model adds to a prompt: text for text, and ids for ids.

        Args:
            tokens: The most tokens to add.
            temperature: Divides the logits. 0 always takes the likeliest token. Default: 1.
            top_k: Draws among this many of the likeliest tokens.
            top_p: And among the fewest of those whose probabilities add up to this.
            seed: The same seed gives the same text. Default: a new one each time.
            end_token: The id at which to stop, or -1 for none. Default: the model's.
            slide: The tokens to drop when the text outgrows the context. Default: 1 for a context
                of up to 256, and otherwise a quarter of it.
            cache: Whether to use a key-value cache, which changes only speed and rounding.
        """
        pieces = list(self._stream(prompt, tokens, **options))
        return "".join(pieces) if isinstance(prompt, str) else pieces

    def _stream(
        self,
        prompt: str | Ids,
        tokens: int,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        seed: int | None = None,
        end_token: int | None = None,
        slide: int = 0,
        cache: bool = True,
    ) -> Iterator[Any]:
        with self._reading():
            model = self._as_model()
            ids = model.tokenize(prompt) if isinstance(prompt, str) else np.asarray(prompt)
            source = _native.stream(
                model,
                as_tensor(ids),
                tokens,
                temperature,
                top_k or 0,
                1.0 if top_p is None else top_p,
                secrets.randbits(63) if seed is None else seed,
                end_token is not None,
                end_token or 0,
                slide,
                cache,
            )

        def pieces() -> Iterator[Any]:  # An error in the arguments has been raised by now.
            while True:
                with self._reading():
                    token = source.next_id()
                if token < 0:
                    return
                yield model.detokenize(as_tensor([token])) if isinstance(prompt, str) else token

        return pieces()
