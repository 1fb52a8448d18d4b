"""A job file's layers as PyTorch's modules."""

import functools
import math
from collections.abc import Callable

import torch
from torch import nn

import torch_transformer as tokens
from prototxt import Message
from torch_transformer import Shape


class Dense(nn.Linear):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return super().forward(x.flatten(1))


class Add(nn.Module):
    inplace = False

    def forward(self, first: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
        for other in others:
            first = first.add_(other) if self.inplace else first + other
        return first


class Concat(nn.Module):
    def __init__(self, axis: int) -> None:
        super().__init__()
        self._axis = axis

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return torch.cat(inputs, self._axis)


class Recurrent(nn.Module):
    def __init__(self, cells: nn.RNNBase, return_sequences: bool) -> None:
        super().__init__()
        self.cells = cells
        self._return_sequences = return_sequences

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        outputs, last = self.cells(x.flatten(1, -2))
        if self._return_sequences:
            return outputs
        states = last[0] if isinstance(last, tuple) else last  # An LSTM gives h and c.
        return torch.cat(tuple(states[-2 if self.cells.bidirectional else -1 :]), 1)


def _sides(conf: Message, name: str, default: int) -> tuple[int, int]:
    """Height and width, from one value, from two, or from the _h and _w forms."""
    values = conf.values(name, int) or [default]
    stem = name.removesuffix("_size")
    return conf.get(f"{stem}_h", values[0]), conf.get(f"{stem}_w", values[-1])


def _dense(layer: Message, shape: Shape) -> nn.Module:
    conf = layer.message("dense_conf")
    conf.ignore("weight_filler", "bias_filler")
    if conf.get("axis", 1) == -1:
        return nn.Linear(shape[-1], conf.get("num_output", 0), bias=conf.get("bias_term", True))
    if conf.get("axis", 1) != 1:
        raise conf.error("the axis must be 1 or -1")
    return Dense(math.prod(shape), conf.get("num_output", 0), bias=conf.get("bias_term", True))


def _convolution(layer: Message, shape: Shape) -> nn.Module:
    conf = layer.message("convolution_conf")
    conf.ignore("weight_filler", "bias_filler")
    return nn.Conv2d(
        shape[0],
        conf.get("num_output", 0),
        _sides(conf, "kernel_size", 0),
        stride=_sides(conf, "stride", 1),
        padding=_sides(conf, "pad", 0),
        dilation=_sides(conf, "dilation", 1),
        groups=conf.get("group", 1),
        bias=conf.get("bias_term", True),
    )


def _pooling(layer: Message, _shape: Shape) -> nn.Module:
    conf = layer.message("pooling_conf")
    average = conf.get("pool", "MAX") in ("AVE", "1")
    if conf.get("global_pooling", False):
        return (nn.AdaptiveAvgPool2d if average else nn.AdaptiveMaxPool2d)(1)
    return (nn.AvgPool2d if average else nn.MaxPool2d)(
        _sides(conf, "kernel_size", 0),
        stride=_sides(conf, "stride", 1),
        padding=_sides(conf, "pad", 0),
        ceil_mode=conf.get("ceil", False),
    )


def _batchnorm(layer: Message, shape: Shape) -> nn.Module:
    conf = layer.message("batchnorm_conf")
    # What PyTorch calls momentum is the new batch's share.
    share = conf.get("factor", 1 - conf.get("momentum", 0.9))
    kind = nn.BatchNorm2d if len(shape) == 3 else nn.BatchNorm1d
    return kind(shape[0], eps=conf.get("epsilon", 1e-5), momentum=share)


def _relu(layer: Message, _shape: Shape) -> nn.Module:
    slope = layer.message("relu_conf").get("negative_slope", 0.0)
    return nn.LeakyReLU(slope) if slope else nn.ReLU()


def _clip(layer: Message, _shape: Shape) -> nn.Module:
    conf = layer.message("clip_conf")
    # ReLU6 is this too. In place it would be slower: it copies its input for the backward pass.
    return nn.Hardtanh(conf.get("min", -math.inf), conf.get("max", math.inf))


def _prelu(layer: Message, shape: Shape) -> nn.Module:
    conf = layer.message("prelu_conf")
    conf.ignore("filler")
    return nn.PReLU(1 if conf.get("channel_shared", False) else shape[0])


def _lrn(layer: Message, _shape: Shape) -> nn.Module:
    conf = layer.message("lrn_conf")
    return nn.LocalResponseNorm(
        conf.get("local_size", 5),
        alpha=conf.get("alpha", 1.0),
        beta=conf.get("beta", 0.75),
        k=conf.get("k", 1.0),
    )


CELLS: dict[str, Callable[..., nn.RNNBase]] = {
    "relu": functools.partial(nn.RNN, nonlinearity="relu"),
    "tanh": nn.RNN,
    "lstm": nn.LSTM,
    "gru": nn.GRU,
}


def _rnn(layer: Message, shape: Shape) -> nn.Module:
    conf = layer.message("rnn_conf")
    mode = conf.get("rnn_mode", "relu").lower()
    if mode not in CELLS:
        raise conf.error(f'the rnn_mode "{mode}" is not one of {", ".join(CELLS)}')
    cells = CELLS[mode](
        shape[-1],
        conf.get("hidden_size", 0),
        num_layers=conf.get("num_stacks", 1),
        dropout=conf.get("dropout", 0.0),
        bidirectional=conf.get("direction", "").lower() == "bidirectional",
        batch_first=True,
    )
    return Recurrent(cells, conf.get("return_sequences", True))


def _norm(kind: str, layer: Message, shape: Shape) -> nn.Module:
    return tokens.norm(kind, layer.message(f"{kind}_conf"), shape[-1])


def _attention(layer: Message, *shapes: Shape) -> nn.Module:
    return tokens.Attention(layer.message("attention_conf"), *tokens.widths(*shapes))


def _transformer(layer: Message, *shapes: Shape) -> nn.Module:
    return tokens.Transformer(layer.message("transformer_conf"), *tokens.widths(*shapes))


# Each makes a module from a layer's settings and the shapes of its inputs' samples.
LAYERS: dict[str, Callable[..., nn.Module]] = {
    "add": lambda *_: Add(),
    "attention": _attention,
    "batchnorm": _batchnorm,
    "clip": _clip,
    "concat": lambda layer, *_: Concat(layer.message("concat_conf").get("axis", 1)),
    "convolution": _convolution,
    "dense": _dense,
    "dropout": lambda layer, _: nn.Dropout(layer.message("dropout_conf").get("dropout_ratio", 0.5)),
    "embedding": lambda layer, *_: tokens.Embedding(layer.message("embedding_conf")),
    "flatten": lambda *_: nn.Flatten(),
    "gelu": lambda layer, _: nn.GELU(layer.message("gelu_conf").get("approximate", "none")),
    "identity": lambda *_: nn.Identity(),
    "layernorm": functools.partial(_norm, "layernorm"),
    "lrn": _lrn,
    "merge": lambda *_: Add(),
    "multiply": lambda *_: tokens.Multiply(),
    "pooling": _pooling,
    "prelu": _prelu,
    "relu": _relu,
    "rmsnorm": functools.partial(_norm, "rmsnorm"),
    "rnn": _rnn,
    "sigmoid": lambda *_: nn.Sigmoid(),
    "softmax": lambda *_: nn.Softmax(dim=1),
    "swish": lambda *_: nn.SiLU(),
    "tanh": lambda *_: nn.Tanh(),
    "token_pooling": lambda *_: tokens.MeanOfTokens(),
    "transformer": _transformer,
}
# The backward pass does not read these modules' outputs, so their only reader may overwrite them.
OVERWRITABLE = (Add, Dense, nn.BatchNorm1d, nn.BatchNorm2d, nn.Conv2d)
OVERWRITING = (Add, nn.LeakyReLU, nn.ReLU)
