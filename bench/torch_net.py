"""A job file's net and optimizer in PyTorch, written as a careful PyTorch user would."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from prototxt import Message
from torch_layers import LAYERS, OVERWRITABLE, OVERWRITING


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
        self.input_shape = tuple(job.values("input_shape", int))
        if not self.input_shape:
            raise job.error("set input_shape, the shape of one sample")
        self.nodes: list[Node] = []
        self.layers = nn.ModuleList()
        samples = {"data": torch.zeros(1, *self.input_shape)}
        counts: Counter[str] = Counter()
        name = "data"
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
                module = LAYERS[kind](layer, tuple(samples[inputs[0]].shape[1:]))
                with torch.no_grad():
                    samples[name] = module.eval()(*(samples[source] for source in inputs))
            except (RuntimeError, TypeError, ValueError) as error:
                raise layer.error(f'PyTorch refuses layer "{name}": {error}') from None
            self.nodes.append(Node(name, inputs, []))
            self.layers.append(module.train())
        self.classes = samples[name].numel()
        self._save_memory()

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

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        live = {"data": x}
        for node, module in zip(self.nodes, self.layers, strict=True):
            x = live[node.name] = module(*[live[source] for source in node.inputs])
            for source in node.last_uses:
                del live[source]
        return x.flatten(1)

    def tensors(self) -> dict[str, torch.Tensor]:
        """Live views of the parameters and running statistics, named as in a model file."""
        return {
            f"{name}.{role.removeprefix('cells.')}": tensor
            for name, module in self._modules_by_name().items()
            for role, tensor in module.state_dict().items()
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
    """The net, converted by `to` as in Module.to, and its optimizer, for F.cross_entropy.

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
    if loss.get("type", "softmax_cross_entropy").lower() != "softmax_cross_entropy":
        raise loss.error("the loss must be softmax_cross_entropy")
    job.ignore("name", "data", "epochs", "batch_size", "seed", "schedule", "init_from")
    job.ignore("device", "precision", "threads")  # The scripts set these for both programs.
    for message, name in job.unread():
        raise message.error(f"{name} has no counterpart in the PyTorch net")
    return net, optimizer
