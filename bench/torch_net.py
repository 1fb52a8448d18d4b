"""A job file's net and optimizer in PyTorch, written as a careful PyTorch user would."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from prototxt import Message
from torch_layers import LAYERS, OVERWRITABLE, OVERWRITING
from torch_transformer import Embedding, TiedDense, file_tensors


@dataclass
class Node:
    name: str
    inputs: list[str]
    # The inputs that no later layer reads.
    last_uses: list[str]


class Net(nn.Module):
    """The graph of a job's layers, with PyTorch's own starting weights."""

    def __init__(self, job: Message) -> None:
        super().__init__()
        inputs_of_job = job.messages("input")
        self.shapes = {
            each.get("name", "data"): tuple(each.values("shape", int)) for each in inputs_of_job
        } or {"data": tuple(job.values("input_shape", int))}
        if not all(self.shapes.values()):
            raise job.error("set input_shape, the shape of one sample")
        self._masks = {
            each.get("name", "data") for each in inputs_of_job if each.get("type", "") == "int32"
        }
        self._vocabularies: dict[str, int] = {}
        loss = job.message("loss")
        loss.ignore("type")
        self.ignored = loss.values("ignore_label", int)
        self.nodes: list[Node] = []
        self.layers = nn.ModuleList()
        samples = {
            name: torch.ones(1, *shape, dtype=torch.long if name in self._masks else None)
            for name, shape in self.shapes.items()
        }
        counts: Counter[str] = Counter()
        name = next(iter(self.shapes))
        for layer in job.messages("layer"):
            kind = layer.get("type", "").lower()
            if kind not in LAYERS:
                raise layer.error(f'the layer type "{kind}" is not one of {", ".join(LAYERS)}')
            counts[kind] += 1
            inputs = layer.values("input", str) or [name]
            name = layer.get("name", f"{kind}{counts[kind]}")
            if name in samples:
                raise layer.error(f'the name "{name}" is taken')
            if unknown := [source for source in inputs if source not in samples]:
                raise layer.error(f'no earlier layer is named "{unknown[0]}"')
            try:
                module = self._module(kind, layer, [samples[source] for source in inputs])
                if isinstance(module, Embedding):
                    self._vocabularies[inputs[0]] = len(module.weight)
                    samples[inputs[0]] = samples[inputs[0]].long()
                with torch.no_grad():
                    samples[name] = module.eval()(*(samples[source] for source in inputs))
            except (RuntimeError, TypeError, ValueError) as error:
                raise layer.error(f'PyTorch refuses layer "{name}": {error}') from None
            self.nodes.append(Node(name, inputs, []))
            self.layers.append(module.train())
        # Scores [tokens, classes] have a label for each token.
        self._by_token = samples[name].dim() == 3
        self._output = samples[name].shape[1:] if self._by_token else (samples[name].numel(),)
        self._save_memory()

    def _module(self, kind: str, layer: Message, inputs: list[torch.Tensor]) -> nn.Module:
        tie = layer.fields.get("dense_conf", [layer])[0]
        if isinstance(tie, Message) and "tie" in tie.fields:
            conf = layer.message("dense_conf")
            conf.ignore("axis")
            return TiedDense(self._modules_by_name()[conf.get("tie", "")])
        return LAYERS[kind](layer, *(tuple(x.shape[1:]) for x in inputs))

    def random_batch(self, size: int) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Inputs and labels. An input of int32 is a mask: of packed texts if its name starts with
        "texts", and else of padding. A fifth of the labels are the ignored one, if there is one."""

        def draw(name: str, shape: tuple[int, ...]) -> torch.Tensor:
            if name in self._vocabularies:
                return torch.randint(self._vocabularies[name], (size, *shape))
            if name not in self._masks:
                return torch.randn(size, *shape)
            places = torch.arange(shape[0])
            ends = torch.randint(1, shape[0] + 1, (size, 1))
            starts = (torch.rand(size, shape[0]) < 0.1) & (places > 0) & name.startswith("texts")
            return (starts.cumsum(1) + 1) * (places < ends)

        labels = torch.randint(self._output[-1], (size, *self._output[:-1]))
        for ignored in self.ignored:
            labels[torch.rand(labels.shape) < 0.2] = ignored
        return [draw(*each) for each in self.shapes.items()], labels

    def loss(self, inputs: list[torch.Tensor], labels: torch.Tensor) -> torch.Tensor:
        scores = self(*inputs).reshape(-1, self._output[-1])
        ignored = self.ignored[0] if self.ignored else -100
        return nn.functional.cross_entropy(scores, labels.flatten(), ignore_index=ignored)

    def _save_memory(self) -> None:
        """Drops each tensor after its last reader, and works in place wherever that is safe."""
        last_readers = {source: node for node in self.nodes for source in node.inputs}
        for source, node in last_readers.items():
            node.last_uses.append(source)
        readers = Counter(source for node in self.nodes for source in node.inputs)
        modules = self._modules_by_name()
        for node in self.nodes:
            module, source = modules[node.name], node.inputs[0]
            if isinstance(module, OVERWRITING) and getattr(module, "negative_slope", 0) >= 0:
                maker = modules.get(source)
                module.inplace = readers[source] == 1 and isinstance(maker, OVERWRITABLE)

    def _modules_by_name(self) -> dict[str, nn.Module]:
        return {node.name: module for node, module in zip(self.nodes, self.layers, strict=True)}

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        live = dict(zip(self.shapes, inputs, strict=True))
        for node, module in zip(self.nodes, self.layers, strict=True):
            x = live[node.name] = module(*[live[source] for source in node.inputs])
            for source in node.last_uses:
                del live[source]
        return x if self._by_token else x.flatten(1)

    def tensors(self) -> dict[str, torch.Tensor]:
        """Live views of the parameters and running statistics, named as in a model file."""
        return {
            f"{name}.{role.removeprefix('cells.')}": tensor
            for name, module in self._modules_by_name().items()
            for role, tensor in file_tensors(module).items()
            if role != "num_batches_tracked"
        }


def _optimizer(conf: Message, net: Net, fused: bool) -> torch.optim.Optimizer:
    kind = conf.get("type", "adam").lower()
    settings: dict[str, Any] = {
        "params": net.parameters(),
        "lr": conf.get("learning_rate", 0.001),
        "weight_decay": conf.get("weight_decay", 0.01 if kind == "adamw" else 0.0),
    }
    if kind in ("adam", "amsgrad", "adamw"):
        return (torch.optim.AdamW if kind == "adamw" else torch.optim.Adam)(
            betas=(conf.get("beta_1", 0.9), conf.get("beta_2", 0.999)),
            eps=conf.get("delta", 1e-8),
            amsgrad=kind == "amsgrad",
            fused=fused,
            **settings,
        )
    if kind in ("sgd", "nesterov"):
        nesterov = kind == "nesterov"
        momentum = conf.get("momentum", 0.9 if nesterov else 0.0)
        return torch.optim.SGD(momentum=momentum, nesterov=nesterov, fused=fused, **settings)
    if kind == "adagrad":
        return torch.optim.Adagrad(eps=conf.get("delta", 1e-10), **settings)
    if kind == "rmsprop":
        return torch.optim.RMSprop(
            alpha=conf.get("rho", 0.99),
            eps=conf.get("delta", 1e-8),
            momentum=conf.get("momentum", 0.0),
            **settings,
        )
    known = "sgd, nesterov, adagrad, rmsprop, adam, amsgrad, adamw"
    raise conf.error(f'the optimizer "{kind}" is not one of {known}')


def build(job: Message, fused: bool, **to: Any) -> tuple[Net, torch.optim.Optimizer]:
    """The net, converted by `to` as in Module.to, and its optimizer.

    Refuses a job with a setting that would make our training step differ from this one.
    """
    net = Net(job).to(**to)
    conf = job.message("optimizer")
    optimizer = _optimizer(conf, net, fused)
    if limit := conf.get("clip_norm", 0.0):

        def clip(*_: object) -> None:
            nn.utils.clip_grad_norm_(net.parameters(), limit)

        optimizer.register_step_pre_hook(clip)
    loss = job.message("loss")
    loss.ignore("ignore_label")
    if loss.get("type", "softmax_cross_entropy").lower() != "softmax_cross_entropy":
        raise loss.error("the loss must be softmax_cross_entropy")
    job.ignore("name", "data", "epochs", "batch_size", "seed", "schedule", "init_from")
    job.ignore("device", "precision", "threads")  # The scripts set these for both programs.
    for message, name in job.unread():
        raise message.error(f"{name} has no counterpart in the PyTorch net")
    return net, optimizer
