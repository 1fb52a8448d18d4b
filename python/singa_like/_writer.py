"""Text in and out of a model."""

from __future__ import annotations

import abc
import secrets
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, overload

import numpy as np
from numpy.typing import NDArray

from . import _native
from ._arrays import view
from ._tensor import as_tensor

Ids = Sequence[int] | NDArray[Any]


def utf8(text: str) -> bytes:
    """The library names the place of a lone surrogate."""
    return str.encode(text, errors="surrogatepass")


class Writer(abc.ABC):
    """What a Net and a Model do with text."""

    @abc.abstractmethod
    def _reading(self) -> AbstractContextManager[object]:
        """Keeps the net as it is."""

    @abc.abstractmethod
    def _as_model(self) -> _native.Model:
        """Valid while reading."""

    def tokenize(self, text: str) -> list[int]:
        """The ids of a text, with the special tokens that the model's tokenizer adds."""
        with self._reading():
            return [int(each) for each in view(self._as_model().tokenize(utf8(text)), True)]

    def detokenize(self, ids: Ids) -> str:
        with self._reading():
            return self._as_model().detokenize(as_tensor(np.asarray(ids)))

    @overload
    def stream(self, prompt: str, tokens: int = ..., **options: Any) -> Iterator[str]: ...
    @overload
    def stream(self, prompt: Ids, tokens: int = ..., **options: Any) -> Iterator[int]: ...
    def stream(self, prompt: str | Ids, tokens: int = 200, **options: Any) -> Iterator[Any]:
        """`generate`, piece by piece as it comes. A piece of text has only whole characters."""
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
            chat: Whether the prompt is a message to a chat model, which then gives its answer.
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
        chat: bool = False,
    ) -> Iterator[Any]:
        if chat and not isinstance(prompt, str):
            raise _native.InputError("chat takes a text, and not ids")
        counts = {"tokens": tokens, "top_k": top_k, "seed": seed, "slide": slide}
        for name, number in counts.items():
            if number is not None and number < 0:
                raise _native.InputError(f"{name} must be 0 or more, got {number}")
        options = _native.generate_options(
            tokens,
            temperature,
            top_k or 0,
            1.0 if top_p is None else top_p,
            secrets.randbits(63) if seed is None else seed,
            end_token is not None,
            end_token or 0,
            slide,
            cache,
            chat,
        )
        with self._reading():  # An error in the arguments is raised here, before the first piece.
            model = self._as_model()
            if isinstance(prompt, str):
                return self._pieces(
                    _native.stream_text(model, utf8(prompt), options).next_piece, ""
                )
            ids = as_tensor(np.asarray(prompt))
            return self._pieces(_native.stream_ids(model, ids, options).next_id, -1)

    def _pieces(self, take: Callable[[], object], end: object) -> Iterator[Any]:
        while True:
            with self._reading():
                piece = take()
            if piece == end:
                return
            yield piece
