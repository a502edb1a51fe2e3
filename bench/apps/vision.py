"""App models that understand an image or a video: detection, segmentation, optical flow and action recognition."""

import torch
import torchvision
from torch import Tensor, nn
from torch.nn.functional import max_pool2d

from bench.apps.parts import App, Net, bilinear, conv_norm, nearest, residual
from bench.export import calibrate_batch_norms


def yolo_nms() -> App:
    """Like YOLOv5: Focus, SPP, a nearest-neighbour FPN, box decoding and NMS."""

    def conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Module:
        return conv_norm(inputs, outputs, kernel, stride, activation=nn.SiLU)

    def stage(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(conv(inputs, outputs, 3, 2), residual(conv(outputs, outputs, 1), conv(outputs, outputs)))

    def decode(logits: Tensor, side: int) -> Tensor:
        y = (logits * 30).view(1, 3, 85, side, side).permute(0, 1, 3, 4, 2).sigmoid()
        steps = torch.arange(side, device=y.device)
        grid = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), -1).float()
        centres, sizes = (y[..., :2] * 2 - 0.5 + grid) * (320 / side), (y[..., 2:4] * 2) ** 2 * 40
        return torch.cat([centres, sizes, y[..., 4:]], -1).view(-1, 85)

    def forward(m: Net, x: Tensor) -> tuple[Tensor, ...]:
        p3 = m.s3(m.stem(torch.cat([x[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], 1)))
        p4 = m.s4(p3)
        p5 = m.s5(p4)
        p5 = m.spp(torch.cat([p5, *(max_pool2d(p5, k, 1, k // 2) for k in (5, 9, 13))], 1))
        p4 = m.f4(torch.cat([nearest(p5), p4], 1))
        p3 = m.f3(torch.cat([nearest(p4), p3], 1))
        y = torch.cat(
            [decode(head(p), side) for p, head, side in zip((p3, p4, p5), m.heads, (40, 20, 10), strict=True)]
        )
        scores, classes = (y[:, 5:] * y[:, 4:5]).max(1)
        scores, best = scores.topk(1000)
        y, classes = y[best], classes[best]
        boxes = torch.cat([y[:, :2] - y[:, 2:4] / 2, y[:, :2] + y[:, 2:4] / 2], 1)
        keep = torchvision.ops.nms(boxes + classes[:, None] * 1000.0, scores, 0.45)[:100]
        return boxes[keep], scores[keep], classes[keep]

    net = Net(
        forward,
        stem=nn.Sequential(conv(12, 16), stage(16, 32)),
        s3=stage(32, 64),
        s4=stage(64, 128),
        s5=conv(128, 128, 3, 2),
        spp=conv(512, 128, 1),
        f4=conv(256, 64, 1),
        f3=conv(128, 64, 1),
        heads=[nn.Conv2d(channels, 255, 1) for channels in (64, 64, 128)],
    )
    return net, (torch.randn(1, 3, 320, 320),)


def unet() -> App:
    """Transposed convolutions, bilinear upsampling, and a softmax over the channels."""

    def double(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(conv_norm(inputs, outputs), conv_norm(outputs, outputs))

    def forward(m: Net, x: Tensor) -> Tensor:
        skips = [m.down[0](x)]
        for layer in m.down[1:]:
            skips.append(layer(max_pool2d(skips[-1], 2)))
        y = skips.pop()
        for upsample, layer in zip(m.upsample, m.up, strict=True):
            y = layer(torch.cat([upsample(y), skips.pop()], 1))
        return m.out(y).softmax(1)

    transposed = [nn.ConvTranspose2d(64, 32, 2, 2), nn.ConvTranspose2d(32, 16, 4, 2, 1)]
    net = Net(
        forward,
        down=[double(3, 8), double(8, 16), double(16, 32), double(32, 64)],
        upsample=[*transposed, Net(lambda _, x: bilinear(x, align_corners=True))],
        up=[double(64, 32), double(32, 16), double(24, 8)],
        out=nn.Conv2d(8, 2, 1),
    )
    return net, (torch.randn(1, 3, 256, 256),)


def lraspp_argmax() -> App:
    """LR-ASPP on MobileNetV3, with full-size bilinear logits and an ArgMax."""
    body = torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights=None, weights_backbone=None)
    calibrate_batch_norms(body, torch.randn(2, 3, 320, 320))  # Its activations would vanish otherwise.
    return Net(lambda m, x: m.body(x)["out"].argmax(1), body=body), (torch.randn(1, 3, 320, 320),)


def video3d() -> App:
    """Like X3D and R(2+1)D: full, factored and depthwise 3-D convolutions, and 3-D pools."""
    Triple = tuple[int, int, int]

    def conv(inputs: int, outputs: int, kernel: Triple, stride: Triple = (1, 1, 1), groups: int = 1) -> nn.Module:
        layer = nn.Conv3d(inputs, outputs, kernel, stride, [size // 2 for size in kernel], groups=groups, bias=False)
        return nn.Sequential(layer, nn.BatchNorm3d(outputs), nn.ReLU())

    net = nn.Sequential(
        conv(3, 16, (1, 3, 3), (1, 2, 2)),
        conv(16, 16, (3, 1, 1)),
        nn.MaxPool3d((1, 2, 2)),
        conv(16, 32, (3, 3, 3)),
        residual(conv(32, 64, (1, 1, 1)), conv(64, 64, (3, 3, 3), groups=64), conv(64, 32, (1, 1, 1))),
        nn.AvgPool3d(2),
        conv(32, 64, (3, 3, 3)),
        nn.AdaptiveAvgPool3d(1),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
    return net, (torch.randn(1, 3, 8, 64, 64),)


def raft_small() -> App:
    """RAFT-small, with three updates."""

    net = Net(lambda m, a, b: m.body(a, b, num_flow_updates=3)[-1], body=torchvision.models.optical_flow.raft_small())
    return net, (torch.randn(1, 3, 128, 128), torch.randn(1, 3, 128, 128))


def roi_head() -> App:
    """Mask R-CNN's head: a RoiAlign of 50 boxes."""

    def forward(m: Net, x: Tensor, boxes: Tensor) -> Tensor:
        return m.out(torchvision.ops.roi_align(x, boxes, 7, 0.125, 2, True).flatten(1))

    corners = torch.rand(50, 2) * 200
    boxes = torch.cat([torch.zeros(50, 1), corners, corners + 20 + torch.rand(50, 2) * 90], 1)
    return Net(forward, out=nn.Linear(64 * 49, 64)), (torch.randn(1, 64, 40, 40), boxes)


MODELS = [yolo_nms, unet, lraspp_argmax, video3d, raft_small, roi_head]
