"""App models that make an image: super-resolution, style transfer, frame interpolation, denoising and generation."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.apps.parts import App, Net, bilinear, nearest, residual


def espcn() -> App:
    """Super-resolution by three, with a pixel shuffle and a bicubic skip."""

    def forward(m: Net, x: Tensor) -> Tensor:
        return (m.body(x) + functional.interpolate(x, scale_factor=3.0, mode="bicubic")).clamp(0, 1)

    features = nn.Conv2d(3, 32, 5, padding=2), nn.PReLU(32), nn.Conv2d(32, 16, 3, padding=1), nn.PReLU(16)
    body = nn.Sequential(*features, nn.Conv2d(16, 27, 3, padding=1), nn.PixelShuffle(3))
    return Net(forward, body=body), (torch.rand(1, 3, 180, 320),)


def style() -> App:
    """Johnson's fast style transfer: reflection pads, instance norms, and 9x9 kernels at both ends."""

    def conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(nn.ReflectionPad2d(kernel // 2), nn.Conv2d(inputs, outputs, kernel, stride))

    def layer(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Module:
        return nn.Sequential(conv(inputs, outputs, kernel, stride), nn.InstanceNorm2d(outputs, affine=True), nn.ReLU())

    net = nn.Sequential(
        layer(3, 16, 9),
        layer(16, 32, 3, 2),
        layer(32, 64, 3, 2),
        *(residual(layer(64, 64, 3), conv(64, 64, 3), nn.InstanceNorm2d(64, affine=True)) for _ in range(3)),
        nn.Upsample(scale_factor=2),
        layer(64, 32, 3),
        nn.Upsample(scale_factor=2),
        layer(32, 16, 3),
        conv(16, 3, 9),
    )
    return net, (torch.randn(1, 3, 224, 224),)


def rife() -> App:
    """Frame interpolation: a flow from coarse to fine, by which both frames are warped at full size."""

    def warp(x: Tensor, flow: Tensor) -> Tensor:
        steps = torch.linspace(-1, 1, 256, device=x.device)
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"))[None] + flow * 0.1
        return functional.grid_sample(x, grid.permute(0, 2, 3, 1), padding_mode="border", align_corners=True)

    def block() -> nn.Module:
        down = nn.Conv2d(6, 16, 3, 2, 1), nn.PReLU(16), nn.Conv2d(16, 32, 3, 2, 1), nn.PReLU(32)
        middle = residual(nn.Conv2d(32, 32, 3, 1, 1), nn.PReLU(32))
        return nn.Sequential(*down, middle, nn.ConvTranspose2d(32, 5, 4, 2, 1))

    def forward(m: Net, a: Tensor, b: Tensor) -> Tensor:
        warped, flow = (a, b), 0
        for refine, scale in zip(m.blocks, (4, 2, 1), strict=True):
            x = torch.cat(warped, 1)
            flow = y = flow + bilinear(refine(bilinear(x, 1 / scale) if scale > 1 else x), 2 * scale)
            warped = warp(a, y[:, :2]), warp(b, y[:, 2:4])
        gate = y[:, 4:].sigmoid()
        return warped[0] * gate + warped[1] * (1 - gate)

    return Net(forward, blocks=[block() for _ in range(3)]), (torch.rand(1, 3, 256, 256), torch.rand(1, 3, 256, 256))


def diffusion() -> App:
    """A denoising U-Net: group norms, a time embedding, self- and cross-attention, and GEGLU."""

    def conv(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(nn.GroupNorm(32, inputs), nn.SiLU(), nn.Conv2d(inputs, outputs, 3, 1, 1))

    def block(inputs: int, outputs: int) -> nn.Module:
        return Net(
            lambda m, x, time: m.skip(x) + m.second(m.first(x) + m.time(time)[:, :, None, None]),
            first=conv(inputs, outputs),
            second=conv(outputs, outputs),
            time=nn.Linear(128, outputs),
            skip=nn.Conv2d(inputs, outputs, 1) if inputs != outputs else nn.Identity(),
        )

    def attend(m: Net, x: Tensor, text: Tensor) -> Tensor:
        y = m.groups(x).flatten(2).transpose(1, 2)
        normed = m.norm(y)
        y = y + m.own(normed, normed, normed, need_weights=False)[0]
        y = y + m.cross(m.norm(y), text, text, need_weights=False)[0]
        value, gate = m.up(m.norm(y)).chunk(2, -1)
        return x + (y + m.down(value * functional.gelu(gate))).transpose(1, 2).reshape(x.shape)

    def transformer(width: int) -> nn.Module:
        return Net(
            attend,
            groups=nn.GroupNorm(32, width),
            norm=nn.LayerNorm(width),
            own=nn.MultiheadAttention(width, 4, batch_first=True),
            cross=nn.MultiheadAttention(width, 4, kdim=96, vdim=96, batch_first=True),
            up=nn.Linear(width, 4 * width),
            down=nn.Linear(2 * width, width),
        )

    def forward(m: Net, x: Tensor, step: Tensor, text: Tensor) -> Tensor:
        angles = step[:, None] * m.frequencies
        time = functional.silu(m.time(torch.cat([angles.sin(), angles.cos()], 1)))
        fine = m.transformers[0](m.blocks[0](m.stem(x), time), text)
        coarse = m.transformers[1](m.blocks[1](m.down(fine), time), text)
        return m.out(m.blocks[2](torch.cat([nearest(coarse), fine], 1), time))

    net = Net(
        forward,
        frequencies=torch.exp(-torch.arange(32) / 4.0),
        time=nn.Linear(64, 128),
        stem=nn.Conv2d(4, 64, 3, 1, 1),
        down=nn.Conv2d(64, 64, 3, 2, 1),
        blocks=[block(64, 64), block(64, 128), block(192, 64)],
        transformers=[transformer(64), transformer(128)],
        out=conv(64, 4),
    )
    return net, (torch.randn(1, 4, 32, 32), torch.tensor([500.0]), torch.randn(1, 77, 96))


def stylegan() -> App:
    """The modulated convolution of StyleGAN2 and GFPGAN, whose weights are computed in the run."""

    def modulated(m: Net, x: Tensor, code: Tensor) -> Tensor:
        weights = m.weights * (m.style(code)[0] + 1)[None, :, None, None]
        weights = weights * torch.rsqrt((weights * weights).sum((1, 2, 3), True) + 1e-8)
        return functional.leaky_relu(functional.conv2d(x, weights, padding=1), 0.2)

    first, second = (Net(modulated, weights=torch.randn(n, 64, 3, 3), style=nn.Linear(64, 64)) for n in (64, 32))
    net = Net(
        lambda m, x, code: m.out(m.second(bilinear(m.first(x, code)), code)),
        first=first,
        second=second,
        out=nn.Conv2d(32, 3, 1),
    )
    return net, (torch.randn(1, 64, 32, 32), torch.randn(1, 64))


def nafnet() -> App:
    """The NAFNet denoiser: layer norms over the channels, gates, and a pixel shuffle and unshuffle."""

    def norm(x: Tensor) -> Tensor:
        mean = x.mean(1, True)
        return (x - mean) / ((x - mean).pow(2).mean(1, True) + 1e-6).sqrt()

    def gate(x: Tensor) -> Tensor:
        a, b = x.chunk(2, 1)
        return a * b

    def forward(m: Net, x: Tensor) -> Tensor:
        y = gate(m.spatial(norm(x)))
        x = x + m.project(y * m.excite(y.mean((2, 3), True)))
        return x + m.down(gate(m.up(norm(x))))

    def block(n: int) -> nn.Module:
        spatial = nn.Sequential(nn.Conv2d(n, 2 * n, 1), nn.Conv2d(2 * n, 2 * n, 3, 1, 1, groups=2 * n))
        squares = {name: nn.Conv2d(n, n, 1) for name in ("excite", "project", "down")}
        return Net(forward, spatial=spatial, up=nn.Conv2d(n, 2 * n, 1), **squares)

    coarse = residual(nn.PixelUnshuffle(2), nn.Conv2d(64, 32, 1), block(32), nn.Conv2d(32, 64, 1), nn.PixelShuffle(2))
    net = residual(nn.Conv2d(3, 16, 3, 1, 1), block(16), coarse, nn.Conv2d(16, 3, 3, 1, 1))
    return net, (torch.randn(1, 3, 256, 256),)


MODELS = [espcn, style, rife, diffusion, stylegan, nafnet]
