"""A job file's layers for tokens as PyTorch's modules, written for speed as nanoGPT is."""

import math
from collections.abc import Callable
from typing import TypeAlias

import torch
from torch import nn
from torch.nn import functional

from prototxt import Message

Shape = tuple[int, ...]
Mask: TypeAlias = torch.Tensor | None

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "gelu_tanh": lambda: nn.GELU("tanh"),
    "gelu": nn.GELU,
    "relu": nn.ReLU,
    "swish": nn.SiLU,
}


class Projection(nn.Linear):
    """It starts as ours do in a transformer. Larger weights would give slow, denormal values."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=0.02)
        if self.bias is not None:
            nn.init.zeros_(self.bias)


class Embedding(nn.Module):
    def __init__(self, conf: Message) -> None:
        super().__init__()
        width, count = conf.get("num_output", 0), conf.get("positions", 0)
        self.weight = nn.Parameter(torch.empty(conf.get("vocabulary", 0), width))
        self.positions = nn.Parameter(torch.empty(count, width)) if count else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        for table in self.parameters():
            nn.init.normal_(table, std=0.02)

    def forward(self, ids: torch.Tensor, mask: Mask = None) -> torch.Tensor:
        x = functional.embedding(ids, self.weight)
        if self.positions is None:
            return x
        if mask is None:
            return x + self.positions[: ids.shape[1]]
        earlier = (mask[:, :, None] == mask[:, None, :]).tril(-1).sum(2)
        return x + self.positions[earlier * (mask != 0)]


class TiedDense(nn.Module):
    def __init__(self, embedding: nn.Module) -> None:
        super().__init__()
        self._embedding = [embedding]  # In a list it is no child.

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self._embedding[0].weight)


def _sequences(inputs: tuple[torch.Tensor, ...]) -> tuple[torch.Tensor, Mask, Mask, Mask]:
    """x, its mask, the sequence that cross attention reads, and its mask."""
    rest = list(inputs[1:])
    mask, memory, memory_mask = (
        rest.pop(0) if rest and rest[0].dim() == rank else None for rank in (2, 3, 2)
    )
    return inputs[0], mask, memory, memory_mask


class Attention(nn.Module):
    """Self-attention has one product for its queries, keys and values."""

    def __init__(self, conf: Message, width: int, memory_width: int | None) -> None:
        super().__init__()
        heads, bias = conf.get("num_heads", 0), conf.get("bias_term", True)
        self._size = conf.get("head_size", width // heads)
        keys = conf.get("num_kv_heads", heads) * self._size
        self._widths = {"query": heads * self._size, "key": keys, "value": keys}
        self._causal = conf.get("causal", False) and not memory_width
        rotary = conf.get("rotary", False) and not memory_width
        self._base = conf.get("rotary_base", 10000.0) * rotary
        self.dropout = conf.get("attention_dropout", conf.get("dropout", 0.0))
        self.query = Projection(width, self._widths.pop("query"), bias) if memory_width else None
        self.joined = Projection(memory_width or width, sum(self._widths.values()), bias)
        self.output = Projection(heads * self._size, width, bias)

    def split(self, joined: torch.Tensor) -> dict[str, torch.Tensor]:
        """Views of the parts of the joined weight or bias."""
        return dict(zip(self._widths, joined.split(list(self._widths.values())), strict=True))

    def _rotated(self, x: torch.Tensor) -> torch.Tensor:
        speeds = self._base ** (torch.arange(0, self._size, 2, dtype=torch.float64) / -self._size)
        angles = (torch.arange(x.shape[2])[:, None] * speeds).to(x.device)
        cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
        first, second = x.chunk(2, -1)
        return torch.cat((first * cos - second * sin, second * cos + first * sin), -1)

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        x, mask, memory, memory_mask = _sequences(inputs)
        parts = self.joined(x if memory is None else memory).split(list(self._widths.values()), -1)
        parts = parts if self.query is None else (self.query(x), *parts)
        q, k, v = (each.unflatten(-1, (-1, self._size)).transpose(1, 2) for each in parts)
        if self._base:
            q, k = self._rotated(q), self._rotated(k)
        visible, keys = None, mask if memory is None else memory_mask
        if keys is not None:
            visible = (keys != 0)[:, None, :].expand(-1, x.shape[1], -1)
            if mask is not None:
                visible = visible & ((mask[..., None] == keys[:, None, :]) | (mask[..., None] == 0))
            visible = (visible.tril() if self._causal else visible)[:, None]
        y = functional.scaled_dot_product_attention(
            q,
            k,
            v,
            visible,
            dropout_p=self.dropout * self.training,
            is_causal=self._causal and visible is None,
            enable_gqa=k.shape[1] != q.shape[1],
        )
        return self.output(y.transpose(1, 2).flatten(2))


def norm(kind: str, conf: Message, width: int) -> nn.Module:
    if kind == "rmsnorm":
        return nn.RMSNorm(width, conf.get("epsilon", 1e-6))
    return nn.LayerNorm(width, conf.get("epsilon", 1e-5), bias=conf.get("bias_term", True))


class Block(nn.Module):
    def __init__(self, conf: Message, width: int, memory_width: int | None) -> None:
        super().__init__()
        hidden, bias = conf.get("hidden", 4 * width), conf.get("bias_term", True)
        kind = conf.get("norm", "layernorm")
        self._post_norm = conf.get("post_norm", False)
        self.attention_norm = norm(kind, conf, width)
        self.attention = Attention(conf, width, None)
        if memory_width:
            self.cross_attention_norm = norm(kind, conf, width)
            self.cross_attention = Attention(conf, width, memory_width)
        self.feed_forward_norm = norm(kind, conf, width)
        self.gate = Projection(width, hidden, bias) if conf.get("gated", False) else None
        self.up, self.down = Projection(width, hidden, bias), Projection(hidden, width, bias)
        self.activation = ACTIVATIONS[conf.get("activation", "gelu_tanh")]()
        share = conf.get("dropout", 0.0)
        self.drop = nn.Dropout(share) if share else nn.Identity()

    def _feed_forward(self, x: torch.Tensor) -> torch.Tensor:
        if self.gate is None:
            return self.down(self.activation(self.up(x)))
        return self.down(self.activation(self.gate(x)) * self.up(x))

    def _add(
        self, x: torch.Tensor, norm: nn.Module, branch: Callable[..., torch.Tensor], *more: object
    ) -> torch.Tensor:
        if self._post_norm:
            return norm(x + self.drop(branch(x, *more)))
        return x + self.drop(branch(norm(x), *more))

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        x, mask, memory, _ = _sequences(inputs)
        x = self._add(x, self.attention_norm, self.attention, *([] if mask is None else [mask]))
        if memory is not None:
            x = self._add(x, self.cross_attention_norm, self.cross_attention, *inputs[1:])
        return self._add(x, self.feed_forward_norm, self._feed_forward)


class Transformer(nn.Module):
    def __init__(self, conf: Message, width: int, memory_width: int | None) -> None:
        super().__init__()
        count = conf.get("num_layers", 0)
        self.blocks = nn.ModuleList(Block(conf, width, memory_width) for _ in range(count))
        final = conf.get("final_norm", not conf.get("post_norm", False))
        self.norm = norm(conf.get("norm", "layernorm"), conf, width) if final else nn.Identity()

    def forward(self, x: torch.Tensor, *others: torch.Tensor) -> torch.Tensor:
        for block in self.blocks:
            x = block(x, *others)
        return self.norm(x)


class MeanOfTokens(nn.Module):
    def forward(self, x: torch.Tensor, mask: Mask = None) -> torch.Tensor:
        if mask is None:
            return x.mean(1)
        return (x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True).clamp(min=1)


class Multiply(nn.Module):
    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return math.prod(inputs)


def widths(shape: Shape, *others: Shape) -> tuple[int, int | None]:
    """That of the first sequence, and of the second if there is one."""
    return shape[-1], next((each[-1] for each in others if len(each) == 2), None)


def file_tensors(module: nn.Module) -> dict[str, torch.Tensor]:
    """Live views of a layer's state, named as in a model file."""
    tensors = {}
    for name, tensor in module.state_dict().items():
        path, joined, role = name.rpartition("joined.")
        if not joined:
            tensors[name] = tensor
            continue
        parts = module.get_submodule(path.rstrip(".")).split(tensor)
        tensors |= {f"{path}{part}.{role}": view for part, view in parts.items()}
    return {name.removeprefix("blocks."): tensor for name, tensor in tensors.items()}
