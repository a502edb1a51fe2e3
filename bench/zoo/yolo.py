# mypy: allow-subclassing-any
"""YOLO11n, from its published description: 80 classes and 2.6 million weights."""

import torch
from torch import Tensor, nn

CLASSES = 80
BINS = 16  # Each side of a box is a distribution over this many distances from its cell.


def conv(source: int, width: int, size: int = 1, stride: int = 1, groups: int = 1, linear: bool = False) -> nn.Module:
    layers = nn.Conv2d(source, width, size, stride, size // 2, groups=groups, bias=False), nn.BatchNorm2d(width)
    return nn.Sequential(*layers, nn.Identity() if linear else nn.SiLU())


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


def bottleneck(width: int, hidden: int) -> nn.Module:
    return Residual(conv(width, hidden, 3), conv(hidden, width, 3))


class C3k(nn.Module):
    """Two bottlenecks at half the width, beside a bypass."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.deep = nn.Sequential(conv(width, half), bottleneck(half, half), bottleneck(half, half))
        self.bypass, self.merge = conv(width, half), conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(torch.cat([self.deep(x), self.bypass(x)], 1))


class C3k2(nn.Module):
    """Splits in two, and merges both halves with what a block makes of the second."""

    def __init__(self, source: int, width: int, half: int, deep: bool = False) -> None:
        super().__init__()
        self.split, self.merge = conv(source, 2 * half), conv(3 * half, width)
        self.block = C3k(half) if deep else bottleneck(half, half // 2)

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.split(x).chunk(2, 1)
        return self.merge(torch.cat([first, second, self.block(second)], 1))


class Sppf(nn.Module):
    """A pyramid of max pools, each taken of the last."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.reduce, self.merge = conv(width, width // 2), conv(2 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        levels = [self.reduce(x)]
        for _ in range(3):
            levels.append(nn.functional.max_pool2d(levels[-1], 5, 1, 2))
        return self.merge(torch.cat(levels, 1))


class Attention(nn.Module):
    """Each head has values 64 wide and keys 32 wide. A depthwise convolution of the values gives position."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.qkv, self.project = conv(width, 2 * width, linear=True), conv(width, width, linear=True)
        self.position = conv(width, width, 3, groups=width, linear=True)

    def forward(self, x: Tensor) -> Tensor:
        batch, width, rows, columns = x.shape
        q, k, v = self.qkv(x).view(batch, width // 64, 128, rows * columns).split([32, 32, 64], 2)
        weights = (q.transpose(2, 3) @ k * 32**-0.5).softmax(3)
        return self.project((v @ weights.transpose(2, 3)).view(x.shape) + self.position(v.reshape(x.shape)))


class C2Psa(nn.Module):
    """A transformer block on half of the channels."""

    def __init__(self, width: int) -> None:
        super().__init__()
        half = width // 2
        self.split, self.merge = conv(width, width), conv(width, width)
        self.block = nn.Sequential(
            Residual(Attention(half)), Residual(conv(half, width), conv(width, half, linear=True))
        )

    def forward(self, x: Tensor) -> Tensor:
        first, second = self.split(x).chunk(2, 1)
        return self.merge(torch.cat([first, self.block(second)], 1))


class Head(nn.Module):
    """Returns [batch, 4 * BINS + CLASSES, cells] from one level of the pyramid."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.sides = nn.Sequential(conv(width, 64, 3), conv(64, 64, 3), nn.Conv2d(64, 4 * BINS, 1))
        separable = (nn.Sequential(conv(n, n, 3, groups=n), conv(n, CLASSES)) for n in (width, CLASSES))
        self.classes = nn.Sequential(*separable, nn.Conv2d(CLASSES, CLASSES, 1))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([self.sides(x), self.classes(x)], 1).flatten(2)


class Yolo11n(nn.Module):
    """Returns [batch, 4 + CLASSES, cells]: each box's centre and size, then its scores.

    Boxes are fractions of the image's size. In pixels, they would hide any error in the scores.
    """

    def __init__(self, size: int) -> None:
        super().__init__()
        self.stage3 = nn.Sequential(
            conv(3, 16, 3, 2), conv(16, 32, 3, 2), C3k2(32, 64, 16), conv(64, 64, 3, 2), C3k2(64, 128, 32)
        )
        self.stage4 = nn.Sequential(conv(128, 128, 3, 2), C3k2(128, 128, 64, deep=True))
        self.stage5 = nn.Sequential(conv(128, 256, 3, 2), C3k2(256, 256, 128, deep=True), Sppf(256), C2Psa(256))
        self.upsample, self.up4, self.up3 = nn.Upsample(scale_factor=2), C3k2(384, 128, 64), C3k2(256, 64, 32)
        self.halve3, self.down4 = conv(64, 64, 3, 2), C3k2(192, 128, 64)
        self.halve4, self.down5 = conv(128, 128, 3, 2), C3k2(384, 256, 128, deep=True)
        self.heads = nn.ModuleList(Head(width) for width in (64, 128, 256))
        self.distances = torch.arange(float(BINS)).view(1, BINS, 1, 1)
        sides = [size // stride for stride in (8, 16, 32)]
        cells = torch.tensor([(x + 0.5, y + 0.5, 1 / n) for n in sides for y in range(n) for x in range(n)])
        self.centres, self.cell_sizes = cells.T.contiguous().split([2, 1])

    def forward(self, x: Tensor) -> Tensor:
        p3 = self.stage3(x)
        p4 = self.stage4(p3)
        p5 = self.stage5(p4)
        p4 = self.up4(torch.cat([self.upsample(p5), p4], 1))
        p3 = self.up3(torch.cat([self.upsample(p4), p3], 1))
        p4 = self.down4(torch.cat([self.halve3(p3), p4], 1))
        p5 = self.down5(torch.cat([self.halve4(p4), p5], 1))
        cells = torch.cat([head(level) for head, level in zip(self.heads, (p3, p4, p5), strict=True)], 2)
        sides, scores = cells.split([4 * BINS, CLASSES], 1)
        probabilities = sides.view(x.shape[0], 4, BINS, -1).transpose(1, 2).softmax(1)
        before, after = nn.functional.conv2d(probabilities, self.distances)[:, 0].chunk(2, 1)
        boxes = torch.cat([self.centres + (after - before) / 2, before + after], 1) * self.cell_sizes
        return torch.cat([boxes, scores.sigmoid()], 1)
