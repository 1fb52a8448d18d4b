"""Ten everyday PyTorch models, with random weights, and inputs for them."""

from collections.abc import Callable
from typing import Any

import torch
import torchvision
import transformers
from torch import Tensor, nn

from onnx_export import randomize


class UNet(nn.Module):
    def __init__(self, widths: tuple[int, ...] = (16, 32, 64, 128)) -> None:
        super().__init__()
        pairs = list(zip((3, *widths), widths, strict=False))
        self.down = nn.ModuleList(self.block(*pair) for pair in pairs)
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, 2) for a, b in pairs[:0:-1])
        self.join = nn.ModuleList(self.block(b, a) for a, b in pairs[:0:-1])
        self.out = nn.Conv2d(widths[0], 3, 1)

    @staticmethod
    def block(inputs: int, outputs: int) -> nn.Module:
        layers: list[nn.Module] = []
        for width in inputs, outputs:
            layers += [nn.Conv2d(width, outputs, 3, padding=1), nn.BatchNorm2d(outputs), nn.ReLU()]
        return nn.Sequential(*layers)

    def forward(self, x: Tensor) -> Any:
        skipped: list[Tensor] = []
        for block in self.down:
            x = block(nn.functional.max_pool2d(x, 2) if skipped else x)
            skipped.append(x)
        for up, join, skip in zip(self.up, self.join, skipped[-2::-1], strict=True):
            x = join(torch.cat([up(x), skip], 1))
        return self.out(x)


class Reader(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.words = nn.Embedding(1000, 128)
        self.lstm = nn.LSTM(128, 256, batch_first=True)
        self.out = nn.Linear(256, 5)

    def forward(self, ids: Tensor) -> Any:
        return self.out(self.lstm(self.words(ids))[0][:, -1])


class Part(nn.Module):
    """One of a model's named outputs."""

    def __init__(self, model: nn.Module, key: str) -> None:
        super().__init__()
        self.model, self.key = model, key

    def forward(self, x: Tensor, mask: Tensor | None = None) -> Any:
        return (self.model(x) if mask is None else self.model(x, attention_mask=mask))[self.key]


def signal_net() -> nn.Module:
    layers: list[nn.Module] = []
    for inputs, outputs in (4, 64), (64, 128), (128, 128):
        convolution = nn.Conv1d(inputs, outputs, 5, padding=2)
        layers += [convolution, nn.BatchNorm1d(outputs), nn.ReLU(), nn.MaxPool1d(2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool1d(1), nn.Flatten(), nn.Linear(128, 10))


def bert() -> nn.Module:
    sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
    config: Any = transformers.BertConfig
    classifier: Any = transformers.BertForSequenceClassification
    return Part(classifier(config(vocab_size=1000, **sizes)), "logits")


def vit() -> nn.Module:
    model: nn.Module = torchvision.models.VisionTransformer(224, 16, 12, 3, 192, 768)
    return model


def lraspp() -> nn.Module:
    return Part(
        torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None), "out"
    )


def images(batch: int, _length: int) -> list[Tensor]:
    return [torch.randn(batch, 3, 224, 224)]


def padded_ids(batch: int, length: int) -> list[Tensor]:
    mask = torch.arange(length) < length - torch.arange(batch)[:, None]
    return [torch.randint(1000, (batch, length)), mask.long()]


# Each has what makes it, and what makes a batch. Only BERT's length is free.
NETS: dict[str, tuple[Callable[[], nn.Module], Callable[[int, int], list[Tensor]]]] = {
    "efficientnet_b0": (torchvision.models.efficientnet_b0, images),
    "mobilenet_v3": (torchvision.models.mobilenet_v3_large, images),
    "convnext_tiny": (lambda: torchvision.models.convnext_tiny(layer_scale=0.5), images),
    "shufflenet_v2": (torchvision.models.shufflenet_v2_x1_0, images),
    "vit": (vit, images),
    "lraspp": (lraspp, images),
    "unet": (UNet, images),
    "conv1d": (signal_net, lambda batch, _: [torch.randn(batch, 4, 2048)]),
    "lstm": (Reader, lambda batch, _: [torch.randint(1000, (batch, 64))]),
    "bert": (bert, padded_ids),
}


def build(name: str) -> nn.Module:
    torch.manual_seed(0)
    make, batch = NETS[name]
    x = batch(2, 16)[0]
    model = randomize(make(), x) if x.is_floating_point() else make()
    return model.eval().requires_grad_(False)
