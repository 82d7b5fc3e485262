"""Print the seconds of a ResNet-18 training step on `cpu` and on `cuda`, in both layouts. The two must agree."""

import copy
import importlib
import time
from typing import Any

torch = importlib.import_module("torch")
nn = torch.nn
IMAGES, SIDE, ROUNDS = 16, 224, 5


def normalised(inputs: int, outputs: int, taps: int, stride: int) -> list[Any]:
    return [nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False), nn.BatchNorm2d(outputs)]


class Block(nn.Module):  # type: ignore[misc, name-defined]
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.path = nn.Sequential(
            *normalised(inputs, outputs, 3, stride), nn.ReLU(True), *normalised(outputs, outputs, 3, 1)
        )
        self.shortcut = nn.Sequential(*(normalised(inputs, outputs, 1, stride) if stride > 1 else []))

    def forward(self, x: Any) -> Any:
        return self.path(x).add_(self.shortcut(x)).relu_()


def resnet() -> Any:
    widths = 64, 64, 64, 128, 128, 256, 256, 512, 512
    stem = *normalised(3, 64, 7, 2), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)
    return nn.Sequential(
        *stem, *map(Block, widths, widths[1:]), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 1000)
    )


class Training:
    def __init__(self, model: Any, images: Any, labels: Any, device: str) -> None:
        self.model, self.images, self.labels = copy.deepcopy(model).to(device), images.to(device), labels.to(device)
        self.optimizer = torch.optim.SGD(self.model.parameters(), lr=0.01, momentum=0.9, weight_decay=1e-4)

    def step(self) -> float:
        self.optimizer.zero_grad()
        loss = nn.functional.cross_entropy(self.model(self.images), self.labels)
        loss.backward()
        self.optimizer.step()
        return float(loss.item())

    def seconds(self) -> float:
        start = time.perf_counter()
        self.step()
        return time.perf_counter() - start


def measure(layout: str, memory_format: object) -> None:
    torch.manual_seed(0)
    model = resnet().to(memory_format=memory_format)
    batch = torch.randn(IMAGES, 3, SIDE, SIDE).to(memory_format=memory_format), torch.randint(1000, [IMAGES])
    cpu, cuda = (Training(model, *batch, device) for device in ("cpu", "cuda"))
    torch.testing.assert_close(cuda.step(), cpu.step(), rtol=1e-5, atol=0)
    # Rounding moves a few activations across a ReLU's corner, which changes their whole share of a gradient.
    for ours, theirs in zip(cuda.model.parameters(), cpu.model.parameters()):
        assert (ours.grad.cpu() - theirs.grad).norm() < 0.02 * theirs.grad.norm()
    torch.testing.assert_close(
        cuda.model.state_dict(), cpu.model.state_dict(), rtol=1e-4, atol=1e-4, check_device=False
    )
    rounds = [(cpu.seconds(), cuda.seconds()) for _ in range(ROUNDS)]
    for device, times in zip(("cpu", "cuda"), zip(*rounds)):
        print(layout, device, min(times))


if __name__ == "__main__":
    measure("NCHW", torch.contiguous_format)
    measure("NHWC", torch.channels_last)
