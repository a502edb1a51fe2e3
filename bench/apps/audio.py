"""App models that listen: a recognizer's recurrent layers, a streaming denoiser and a keyword spotter."""

import torch
from torch import Tensor, nn

from bench.apps.parts import App, Net, conv_norm


def bilstm() -> App:
    """Two bidirectional LSTM layers over 200 frames, as in CRNN and Kokoro."""
    layers = nn.LSTM(80, 128, 2, bidirectional=True, batch_first=True)
    net = Net(lambda m, x: m.out(m.layers(x)[0]).log_softmax(-1), layers=layers, out=nn.Linear(256, 40))
    return net, (torch.randn(1, 200, 80),)


def gru_stream() -> App:
    """Like RNNoise: one frame of 10 ms through three small GRUs, whose states go in and out."""

    def forward(m: Net, x: Tensor, a: Tensor, b: Tensor, c: Tensor) -> tuple[Tensor, ...]:
        dense = m.dense(x).tanh()
        voice, a = m.layers[0](dense, a)
        noise, b = m.layers[1](torch.cat([dense, voice, x], -1), b)
        gains, c = m.layers[2](torch.cat([voice, noise, x], -1), c)
        return m.out(gains).sigmoid(), a, b, c

    layers = [nn.GRU(24, 24), nn.GRU(90, 48), nn.GRU(114, 96)]
    net = Net(forward, dense=nn.Linear(42, 24), layers=layers, out=nn.Linear(96, 22))
    return net, tuple(torch.randn(1, 1, width) for width in (42, 24, 48, 96))


def stft_kws() -> App:
    """A log-mel front end with an STFT of 400 samples, and a DS-CNN."""

    def forward(m: Net, x: Tensor) -> Tensor:
        power = (torch.stft(x, 400, 160, window=m.window, return_complex=False) ** 2).sum(-1)
        return m.body((m.mel @ power + 1e-6).log()[:, None])

    blocks = (nn.Sequential(conv_norm(32, 32, groups=32), conv_norm(32, 32, 1)) for _ in range(3))
    body = nn.Sequential(conv_norm(1, 32, 3, 2), *blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(32, 12))
    return Net(forward, window=torch.hann_window(400), mel=torch.rand(40, 201), body=body), (torch.randn(1, 48000),)


MODELS = [bilstm, gru_stream, stft_kws]
