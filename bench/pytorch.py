"""Times PyTorch on the same card: CUDA graphs over cuDNN, with TF32 off, and without upload or download."""

import statistics
from collections.abc import Callable
from functools import cache

import torch

from bench.zoo.models import MODELS

TYPES = {"high": torch.float32, "low": torch.float16}


def milliseconds(work: Callable[[], object], runs: int) -> float:
    """Returns the median time, after as many runs to warm up."""

    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    times = []
    for _ in range(2 * runs):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        work()
        end.record()
        end.synchronize()
        times.append(start.elapsed_time(end))
    return float(statistics.median(times[runs:]))


def time_model(name: str, precision: str) -> float:
    """Images are channels-last in fp16, which tensor cores prefer."""
    torch.backends.cudnn.benchmark = True
    model, x = MODELS[name].build().eval().to("cuda", TYPES[precision]), MODELS[name].sample(1).cuda()
    if x.is_floating_point():
        layout = torch.channels_last if precision == "low" else torch.contiguous_format
        model, x = model.to(memory_format=layout), x.to(TYPES[precision], memory_format=layout)
    graph = torch.cuda.CUDAGraph()
    with torch.no_grad():
        milliseconds(lambda: model(x), 2)
        with torch.cuda.graph(graph):
            model(x)
    return milliseconds(graph.replay, 200)


@cache
def peak_flops(precision: str) -> float:
    """Returns the card's rate on a large GEMM of random matrices."""
    size = 8192
    a, b = (torch.randn(size, size, device="cuda", dtype=TYPES[precision]) for _ in range(2))
    return 2e3 * size**3 / milliseconds(lambda: a @ b, 10)
