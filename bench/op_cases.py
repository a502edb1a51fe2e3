"""The cases of the `ops` command: each op family alone, at the sizes that an app gives it.

op_graphs.py has the notation. A case's name starts with its family, so that `--only` can pick the family.
"""

import numpy as np
from onnx import TensorProto

from bench.op_graphs import Data, Op, indices, mask, weights

FRAME = 1, 3, 720, 1280
MAP = 1, 64, 56, 56  # A feature map in the middle of a CNN.
CLIP = 1, 64, 8, 28, 28  # The same for a video.
LOGITS = 1, 21, 256, 256  # The output of a segmentation model.
TOKENS = 1, 384, 768
POSITIVE = Data(MAP, 0.1, 4)
IDS = indices(1000, 256, 1024)
CORNERS = np.arange(64 * 112 * 112).reshape(1, 64, 112, 112)[..., ::2, ::2]  # The first tap of each 2x2 window.


def conv(x: object, *shape: int, **attributes: object) -> Op:
    """Returns a Conv with constant weights, which is padded to keep its size."""
    return Op("Conv", x, weights(*shape), pads=[size // 2 for size in shape[2:]] * 2, **attributes)


def resize(x: object, sizes: list[int], **attributes: object) -> Op:
    return Op("Resize", x, None, None, sizes, **attributes)


def pixel_unshuffle(x: Op, channels: int, side: int) -> Op:
    blocks = Op("Reshape", x, [1, channels, side // 2, 2, side // 2, 2])
    return Op("Reshape", Op("Transpose", blocks, perm=[0, 1, 3, 5, 2, 4]), [1, 4 * channels, side // 2, side // 2])


def recurrent(kind: str, gates: int, steps: int, width: int, hidden: int, ways: int = 1, **attributes: object) -> Op:
    parameters = weights(ways, gates * hidden, width), weights(ways, gates * hidden, hidden)
    direction = "bidirectional" if ways == 2 else "forward"
    bias = weights(ways, 2 * gates * hidden)
    return Op(kind, (steps, 1, width), *parameters, bias, hidden_size=hidden, direction=direction, **attributes)


def boxes(count: int, side: float) -> Op:
    """Returns boxes as two corners, inside an image with this side."""
    return Op(
        "Add",
        Op("Tile", Data((count, 2), 0, side * 0.7), [1, 2]),
        Op("Mul", Data((count, 4), side * 0.05, side * 0.3), [0.0, 0, 1, 1]),
    )


def nms(count: int, classes: int, threshold: float) -> Op:
    corners = Op("Unsqueeze", boxes(count, 640), [0])
    return Op("NonMaxSuppression", corners, Data((1, classes, count), 0, 1), [300], [0.45], [threshold])


CONVOLUTIONS = {
    "conv3d_1x1x1": conv(CLIP, 64, 64, 1, 1, 1),
    "conv3d_r2plus1d": conv(Op("Relu", conv(CLIP, 144, 64, 1, 3, 3)), 64, 144, 3, 1, 1),
    "conv3d_depthwise": conv(CLIP, 64, 1, 3, 3, 3, group=64),
    "conv_computed_stylegan": Op("Conv", (1, 128, 32, 32), (128, 128, 3, 3), pads=[1] * 4),
    "conv_computed_tracker": Op("Conv", (1, 256, 22, 22), (1, 256, 6, 6)),
    "conv_computed_depthwise": Op("Conv", (1, 256, 29, 29), (256, 1, 5, 5), group=256),
    "conv_one_channel": conv((1, 1, 512, 512), 1, 1, 5, 5),
    "conv_1d": conv((1, 64, 2000), 64, 64, 7),
    "conv_transpose": Op("ConvTranspose", MAP, weights(64, 32, 4, 4), strides=[2, 2], pads=[1] * 4),
    "conv_transpose_1d": Op("ConvTranspose", (1, 128, 400), weights(128, 64, 16), strides=[8], pads=[4, 4]),
    "conv_deformable": Op("DeformConv", (1, 64, 28, 28), weights(64, 64, 3, 3), (1, 18, 28, 28), pads=[1] * 4),
    "conv_integer": Op("ConvInteger", Data(MAP, 0, 255, "uint8"), Data((64, 64, 3, 3), 0, 255, "uint8", True)),
    "col2im": Op("Col2Im", (1, 16 * 9, 56 * 56), [56, 56], [3, 3], pads=[1] * 4),
    "pool_max": Op("MaxPool", MAP, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "pool_max_3d": Op("MaxPool", CLIP, kernel_shape=[3, 3, 3], strides=[2, 2, 2], pads=[1] * 6),
    "pool_max_9x9_one_channel": Op("MaxPool", (1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4),
    "pool_average_9x9_one_channel": Op("AveragePool", (1, 1, 480, 640), kernel_shape=[9, 9], pads=[4] * 4),
    "pool_max_with_indices": Op("MaxPool", (1, 64, 112, 112), kernel_shape=[2, 2], strides=[2, 2], outputs=2),
    "pool_global_average": Op("GlobalAveragePool", MAP),
    "pool_lp": Op("LpPool", MAP, kernel_shape=[3, 3], strides=[2, 2]),
    "unpool": Op("MaxUnpool", MAP, Op("Add", indices(2, *MAP), CORNERS), kernel_shape=[2, 2], strides=[2, 2]),
}

RESAMPLING = {
    "resize_bilinear_720p": resize(FRAME, [1, 3, 256, 256], mode="linear"),
    "resize_antialiased_720p": resize(FRAME, [1, 3, 256, 256], mode="linear", antialias=1),
    "resize_nearest_2x": resize(
        MAP, [1, 64, 112, 112], nearest_mode="floor", coordinate_transformation_mode="asymmetric"
    ),
    "resize_bilinear_2x": resize(MAP, [1, 64, 112, 112], mode="linear"),
    "resize_bicubic": resize((1, 3, 128, 128), [1, 3, 384, 384], mode="cubic"),
    "grid_sample": Op("GridSample", (1, 16, 128, 128), (1, 128, 128, 2)),
    "affine_grid": Op("AffineGrid", (1, 2, 3), [1, 3, 256, 256]),
    "roi_align": Op("RoiAlign", MAP, boxes(100, 56), [0] * 100, output_height=7, output_width=7, sampling_ratio=2),
}

SEQUENCES = {
    "stft": Op("STFT", (1, 48000, 1), 160, weights(400)),
    "stft_512": Op("STFT", (1, 48000, 1), 128, weights(512)),
    "dft_real": Op("DFT", (100, 512, 1), onesided=1),
    "dft_complex": Op("DFT", (100, 512, 2)),
    "dft_complex_inverse": Op("DFT", (100, 400, 2), inverse=1),
    "dft_complex_prime": Op("DFT", (20, 1021, 2)),
    "gru_small": recurrent("GRU", 3, 100, 48, 48, linear_before_reset=1),
    "lstm_bidirectional": recurrent("LSTM", 4, 200, 80, 128, ways=2),
    "rnn": recurrent("RNN", 1, 100, 64, 128),
}

MOVEMENT = {
    "pixel_unshuffle_between_convs": conv(pixel_unshuffle(conv((1, 3, 256, 256), 16, 3, 3, 3), 16, 256), 32, 64, 1, 1),
    "image_to_uint8_hwc": Op(
        "Cast", Op("Transpose", Op("Mul", Data(FRAME, 0, 1), 255.0), perm=[0, 2, 3, 1]), to=TensorProto.UINT8
    ),
    "image_from_uint8_hwc": Op(
        "Cast", Op("Transpose", Data((1, 720, 1280, 3), 0, 255, "uint8"), perm=[0, 3, 1, 2]), to=TensorProto.FLOAT
    ),
    "transpose_matrix": Op("Transpose", TOKENS, perm=[0, 2, 1]),
    "transpose_heads": Op("Transpose", (1, 384, 12, 64), perm=[0, 2, 1, 3]),
    "depth_to_space": Op("DepthToSpace", MAP, blocksize=2, mode="CRD"),
    "space_to_depth": Op("SpaceToDepth", MAP, blocksize=2),
    **{f"pad_{mode}": Op("Pad", MAP, [0, 0, 2, 2] * 2, mode=mode) for mode in ("constant", "reflect", "edge", "wrap")},
    "tile": Op("Tile", MAP, [1, 1, 2, 2]),
    "expand": Op("Expand", (1, 64, 1, 1), [1, 64, 112, 112]),
    "concat_channels": Op("Concat", MAP, MAP, axis=1),
    "concat_last": Op("Concat", (8400, 4), (8400, 1), (8400, 80), axis=1),
    "split": Op("Split", TOKENS, axis=2, num_outputs=3, outputs=3),
    "slice_strided": Op("Slice", (1, 3, 640, 640), [0, 0], [640, 640], [2, 3], [2, 2]),
    "slice_reversed": Op("Slice", MAP, [-1], [-57], [3], [-1]),
    "trilu": Op("Trilu", (512, 512)),
}

INDEXING = {
    "gather_embeddings": Op("Gather", weights(8000, 384), indices(8000, 1, 512)),
    "gather_channels": Op("Gather", MAP, indices(64, 64), axis=1),
    "gather_last": Op("Gather", (84, 8400), indices(8400, 2000), axis=1),
    "gather_elements": Op("GatherElements", (256, 1024), indices(1024, 256, 1024), axis=1),
    "gather_nd": Op("GatherND", (128, 128, 32), indices(128, 5000, 2)),
    # Faster R-CNN puts each pyramid level's pooled boxes in their places, with an index that is expanded.
    "scatter_elements_rcnn": Op(
        "ScatterElements",
        (100, 256, 7, 7),
        Op("Expand", indices(100, 50, 1, 1, 1), [50, 256, 7, 7]),
        (50, 256, 7, 7),
    ),
    "scatter_elements_add": Op(
        "ScatterElements", (256, 1024), indices(1024, 256, 512), (256, 512), axis=1, reduction="add"
    ),
    "scatter_nd_rows": Op(
        "ScatterND", (16384, 64), np.random.default_rng(0).permutation(16384)[:5000, None], (5000, 64)
    ),
    "scatter_nd_add": Op("ScatterND", (256, 256), indices(256, 50000, 2), (50000,), reduction="add"),
    "top_k_detections": Op("TopK", (1, 8400 * 10), [300], outputs=2),
    "top_k_vocabulary": Op("TopK", (1, 50000), [50], outputs=2),
    "top_k_neighbours": Op("TopK", (1024, 1024), [20], outputs=2),
    "top_k_sort": Op("TopK", (1, 6300), [6300], outputs=2),
    "top_k_channels": Op("TopK", (1, 21, 64, 64), [3], axis=1, outputs=2),
    "non_zero": Op("NonZero", mask(0.1, 512, 512)),
    "compress": Op("Compress", (8400, 84), mask(0.1, 8400), axis=0),
    "nms": nms(5000, 1, 0.25),
    "nms_classes": nms(8400, 80, 0.995),
    "one_hot": Op("OneHot", indices(256, 1024), 256, [0.0, 1.0]),
    "unique": Op("Unique", indices(1000, 20000), outputs=4),
    "reverse_sequence": Op("ReverseSequence", (200, 8, 128), indices(200, 8)),
}

REDUCTIONS = {
    **{f"reduce_sum_axis_{axis}": Op("ReduceSum", (8, 64, 56, 56), [axis]) for axis in range(4)},
    "reduce_mean_spatial": Op("ReduceMean", MAP, [2, 3]),
    "reduce_mean_all": Op("ReduceMean", FRAME),
    "reduce_max_channels": Op("ReduceMax", LOGITS, [1]),
    "reduce_max_last": Op("ReduceMax", (8400, 80), [1]),
    "reduce_sum_pairs": Op("ReduceSum", (300, 257, 2), [2]),
    "reduce_sum_int64": Op("ReduceSum", IDS, [1]),
    "reduce_l2": Op("ReduceL2", TOKENS, [2]),
    "reduce_log_sum_exp": Op("ReduceLogSumExp", TOKENS, [2]),
    "argmax_channels": Op("ArgMax", LOGITS, axis=1),
    "argmax_channels_last": Op("ArgMax", (1, 256, 256, 21), axis=3),
    "argmax_vocabulary": Op("ArgMax", (8, 50000), axis=1),
    "cumsum_last": Op("CumSum", (512, 512), 1),
    "cumsum_rows": Op("CumSum", (512, 512), 0),
    "cumsum_audio": Op("CumSum", (1, 48000, 9), 1),
    "cumsum_int64": Op("CumSum", IDS, 1),
    "softmax_last": Op("Softmax", (12, 197, 197)),
    "softmax_channels": Op("Softmax", LOGITS, axis=1),
    "softmax_log": Op("LogSoftmax", (200, 5000)),
    "hardmax": Op("Hardmax", (8400, 80)),
    "norm_layer": Op("LayerNormalization", TOKENS, weights(768), weights(768)),
    "norm_instance": Op("InstanceNormalization", MAP, weights(64), weights(64)),
    "norm_batch": Op("BatchNormalization", MAP, *[weights(64)] * 3, [1.0] * 64),
    "norm_lp": Op("LpNormalization", TOKENS),
    "norm_lrn": Op("LRN", MAP, size=5),
}

POINTWISE = {
    **{
        f"map_{kind.lower()}": Op(kind, MAP)
        for kind in ("Exp", "Tanh", "Erf", "Sin", "Tan", "Asin", "Sinh", "Gelu", "Mish")
    },
    **{f"map_{kind.lower()}": Op(kind, POSITIVE) for kind in ("Log", "Sqrt")},
    "map_pow": Op("Pow", POSITIVE, 2.2),
    "map_fmod": Op("Mod", MAP, 0.3, fmod=1),
    "add_broadcast": Op("Add", MAP, (64, 1, 1)),
    "add_int64": Op("Add", IDS, IDS),
    "mod_int64": Op("Mod", IDS, 80),
    "compare_float": Op("Greater", MAP, MAP),
    "compare_int64": Op("Equal", IDS, 0),
    "logical_and": Op("And", mask(0.5, *MAP), mask(0.5, *MAP)),
    "where": Op("Where", mask(0.5, *MAP), MAP, MAP),
    "cast_to_int64": Op("Cast", POSITIVE, to=TensorProto.INT64),
    "cast_from_int64": Op("Cast", IDS, to=TensorProto.FLOAT),
    "cast_through_float16": Op("Cast", Op("Cast", MAP, to=TensorProto.FLOAT16), to=TensorProto.FLOAT),
    "cast_from_float16": Op("Cast", Data(MAP, dtype="float16"), to=TensorProto.FLOAT),
    "quantize_dynamic": Op("DynamicQuantizeLinear", TOKENS, outputs=3),
}

MATMULS = {
    "matmul_batched": Op("MatMul", (12, 197, 64), (12, 64, 197)),
    "matmul_small_batched": Op("MatMul", (5000, 3, 3), (5000, 3, 1)),
    "matmul_int32": Op("MatMul", Data((128, 128), -99, 99, "int32"), Data((128, 128), -99, 99, "int32")),
    "matmul_integer": Op("MatMulInteger", Data((128, 384), 0, 255, "uint8"), Data((384, 384), -64, 64, "int8", True)),
    "einsum_masks": Op("Einsum", (1, 100, 64), MAP, equation="bqc,bchw->bqhw"),
    "einsum_dots": Op("Einsum", TOKENS, TOKENS, equation="bnd,bnd->bn"),
}

CASES = CONVOLUTIONS | RESAMPLING | SEQUENCES | MOVEMENT | INDEXING | REDUCTIONS | POINTWISE | MATMULS
