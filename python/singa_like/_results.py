"""What training, evaluating and inspecting a net give."""

from __future__ import annotations

import html
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, overload


@dataclass(frozen=True)
class Metrics:
    """Means over samples. A classifier has an `accuracy`, and a regression an `rmse`. With a label
    for each token they are means over tokens, which `samples` counts, and there is a `perplexity`.
    With masks they are means over the `pixels` that count, and evaluation gives each class's IoU
    over the whole set, which is None for one that never occurs, and their mean `iou`.

    Evaluation also gives a classifier's `auc` and `f1`, and a regression's `mae` and `r2`, where
    they are defined. Of two classes they are the second's, and else the means over the classes,
    labels or targets. Where several targets have names, `targets` has each one's figures.
    """

    samples: int
    loss: float
    accuracy: float | None = None
    rmse: float | None = None
    perplexity: float | None = None
    pixels: int | None = None
    iou: float | None = None
    class_iou: list[float | None] | None = field(default=None, hash=False)
    auc: float | None = None
    f1: float | None = None
    mae: float | None = None
    r2: float | None = None
    targets: dict[str, dict[str, float | None]] | None = field(default=None, hash=False)

    def __str__(self) -> str:
        text = f"loss {self.loss:#.4g}"
        if self.perplexity is not None:
            text += f", perplexity {self.perplexity:#.4g}"
        if self.accuracy is not None:
            text += f", accuracy {self.accuracy:.2%}"
        if self.iou is not None:
            text += f", IoU {self.iou:.2%}"
        for name in ("rmse", "auc", "f1", "mae", "r2"):
            if (value := getattr(self, name)) is not None:
                text += f", {name} {value:#.4g}"
        return text


def metrics_or_none(values: Mapping[str, Any] | None) -> Metrics | None:
    return None if values is None else Metrics(**values)


@dataclass(frozen=True)
class Epoch:
    """One epoch, counted from 1. `train` is over its batches, as the net was when it met each."""

    epoch: int
    learning_rate: float
    train: Metrics
    validation: Metrics | None
    seconds: float
    samples_per_second: float

    @classmethod
    def _of(cls, values: Mapping[str, Any]) -> Epoch:
        train, validation = Metrics(**values["train"]), metrics_or_none(values["validation"])
        return cls(**{**values, "train": train, "validation": validation})


@dataclass(frozen=True)
class Table:
    """Rows of text, for a terminal or a notebook. The first `labels` columns align left."""

    caption: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    labels: int = 0

    def text(self) -> str:
        rows = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        specs = [f"{'<' if i < self.labels else '>'}{width}" for i, width in enumerate(widths)]
        return "\n".join([*("  ".join(map(format, row, specs)) for row in rows), self.caption])

    def html(self) -> str:
        def line(tag: str, cells: Sequence[str]) -> str:
            return f"<tr>{''.join(f'<{tag}>{html.escape(cell)}</{tag}>' for cell in cells)}</tr>"

        return (
            f"<table><caption>{html.escape(self.caption)}</caption>"
            f"<thead>{line('th', self.header)}</thead>"
            f"<tbody>{''.join(line('td', row) for row in self.rows)}</tbody></table>"
        )


def epoch_table(caption: str, epochs: Sequence[Epoch]) -> Table:
    validated = any(each.validation for each in epochs)
    header = ["epoch", "train", *["validation"] * validated, "seconds"]
    rows = [
        [str(e.epoch), str(e.train), *[str(e.validation)] * validated, f"{e.seconds:.1f}"]
        for e in epochs
    ]
    return Table(caption, header, rows)


@dataclass(frozen=True, repr=False)
class History(Sequence[Epoch]):
    """A run's epochs. `kept_epoch` is the one whose weights the net or model has."""

    epochs: tuple[Epoch, ...]
    kept_epoch: int
    seconds: float
    processes: int = 1

    @classmethod
    def _of(cls, summary: Mapping[str, Any]) -> History:
        epochs = tuple(map(Epoch._of, summary["epochs"]))
        return cls(epochs, summary["kept_epoch"], summary["seconds"], summary["processes"])

    @property
    def loss(self) -> list[float]:
        """Each epoch's training loss."""
        return [each.train.loss for each in self]

    @property
    def accuracy(self) -> list[float]:
        """Each epoch's training accuracy; empty for a regression."""
        return [each.train.accuracy for each in self if each.train.accuracy is not None]

    @property
    def validation_loss(self) -> list[float]:
        """Each epoch's; empty without validation data."""
        return [each.validation.loss for each in self if each.validation]

    @property
    def validation_accuracy(self) -> list[float]:
        """Each epoch's; empty without validation data, or for a regression."""
        found = (each.validation.accuracy for each in self if each.validation)
        return [accuracy for accuracy in found if accuracy is not None]

    @property
    def validation_iou(self) -> list[float]:
        """Each epoch's mean IoU; empty without validation data that has masks."""
        found = (each.validation.iou for each in self if each.validation)
        return [iou for iou in found if iou is not None]

    @overload
    def __getitem__(self, index: int) -> Epoch: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Epoch]: ...
    def __getitem__(self, index: int | slice) -> Epoch | Sequence[Epoch]:
        return self.epochs[index]

    def __iter__(self) -> Iterator[Epoch]:
        return iter(self.epochs)

    def __len__(self) -> int:
        return len(self.epochs)

    def __repr__(self) -> str:
        kept = self[self.kept_epoch - 1]
        figures = f"validation {kept.validation}" if kept.validation else str(kept.train)
        return f"<History: kept epoch {self.kept_epoch} of {len(self)}; {figures}>"

    def _repr_html_(self) -> str:
        return epoch_table(f"Kept epoch {self.kept_epoch} of {len(self)}", self).html()


@dataclass(frozen=True)
class LayerSummary:
    """A layer's output shape and FLOPs for one sample, and its count of learnable values."""

    name: str
    type: str
    output_shape: tuple[int, ...]
    parameters: int
    flops: float


@dataclass(frozen=True, repr=False)
class Summary:
    """A net, layer by layer. It prints as a table."""

    layers: tuple[LayerSummary, ...]

    @classmethod
    def _of(cls, rows: Sequence[Mapping[str, Any]]) -> Summary:
        shaped: list[Any] = [{**row, "output_shape": tuple(row["output_shape"])} for row in rows]
        return cls(tuple(LayerSummary(**row) for row in shaped))

    @property
    def parameters(self) -> int:
        """The count of learnable values."""
        return sum(layer.parameters for layer in self.layers)

    @property
    def flops(self) -> float:
        """Of one sample's forward pass."""
        return sum(layer.flops for layer in self.layers)

    def _table(self) -> Table:
        rows = [
            [row.name, row.type, str(row.output_shape), f"{row.parameters:,}", f"{row.flops:,.0f}"]
            for row in self.layers
        ]
        caption = f"{self.parameters:,} parameters, {self.flops:,.0f} FLOPs a sample"
        return Table(caption, ["layer", "type", "output", "parameters", "FLOPs"], rows, labels=3)

    def __repr__(self) -> str:
        return self._table().text()

    def _repr_html_(self) -> str:
        return self._table().html()


@dataclass(frozen=True)
class InitReport:
    """The parameters that took a file's values, the file's unused tensors with the reason for each,
    and the parameters that stay as they were."""

    loaded: list[str]
    skipped: dict[str, str]
    unchanged: list[str]


@dataclass(frozen=True)
class LipschitzBound:
    """How much a change of the normalised input can grow, in the p-norm, through each layer and
    through the net. It is None for lrn, rnn and a layer of your own, and for a net with one."""

    p: float
    layers: dict[str, float | None]
    net: float | None
