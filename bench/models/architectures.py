"""The sweep's architectures, shrunk to export in seconds. Naming them imports nothing; building one does."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

VOCABULARY = 200


@dataclass(frozen=True)
class Architecture:
    build: Callable[[], Any]
    inputs: Mapping[str, tuple[int, ...]]  # Without the batch axis. `seeding.sample` fills each by its name.
    outputs: Sequence[str]
    call: Callable[..., Sequence[Any]]  # From the model and the inputs to the outputs.


def classifier(build: Callable[[], Any], size: int) -> Architecture:
    return Architecture(build, {"pixel_values": (3, size, size)}, ["logits"], lambda model, x: [model(x)])


def timm(name: str, size: int, **config: object) -> Architecture:
    return classifier(lambda: import_module("timm").create_model(name, num_classes=100, **config), size)


def torchvision(name: str, **config: object) -> Callable[[], Any]:
    return lambda: import_module("torchvision").models.get_model(name, **config)


def transformers(name: str, inputs: Mapping[str, tuple[int, ...]], *outputs: str, **config: object) -> Architecture:
    def build() -> object:
        kind = getattr(import_module("transformers"), name)
        return kind(kind.config_class(**config))

    def call(model: Callable[..., Mapping[str, object]], *tensors: object) -> list[object]:
        result = model(**dict(zip(inputs, tensors, strict=True)))
        return [result[output] for output in outputs]

    return Architecture(build, inputs, outputs, call)


IMAGE = {"pixel_values": (3, 64, 64)}
TEXT = {"input_ids": (24,), "attention_mask": (24,)}
SMALL = {"hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4, "num_hidden_layers": 2}

ARCHITECTURES = {
    # Classification
    "convnext_v2": timm("convnextv2_atto", 64, depths=(1, 1, 2, 1)),
    "swin": timm("swin_tiny_patch4_window7_224", 112, img_size=112, embed_dim=24, depths=(2, 2), num_heads=(2, 4)),
    "mobilevit": timm("mobilevit_xxs", 128),
    "bit": timm("resnetv2_50x1_bit", 64, channels=(128, 128, 128, 256)),
    "sequencer": timm("sequencer2d_s", 56, layers=(1, 1, 1, 1), embed_dims=(32, 48, 48, 48), hidden_sizes=(16,) * 4),
    "xcit": timm("xcit_nano_12_p16_224", 64, depth=2),
    "googlenet": classifier(torchvision("googlenet", aux_logits=False, init_weights=False, num_classes=100), 96),
    # Detection
    "ssdlite": Architecture(
        torchvision("ssdlite320_mobilenet_v3_large", weights_backbone=None, num_classes=5),
        {"pixel_values": (3, 160, 160)},
        ["bbox_regression", "cls_logits"],
        lambda model, x: list(model.head(list(model.backbone(x).values())).values()),
    ),
    "deformable_detr": transformers(
        "DeformableDetrForObjectDetection",
        {"pixel_values": (3, 96, 128)},
        "logits",
        "pred_boxes",
        backbone_config={
            "model_type": "resnet",
            "embedding_size": 16,
            "hidden_sizes": [32, 32, 64, 64],
            "depths": [1, 1, 1, 1],
            "out_indices": [2, 3, 4],
        },
        d_model=64,
        encoder_layers=1,
        decoder_layers=2,
        encoder_ffn_dim=128,
        decoder_ffn_dim=128,
        num_queries=20,
    ),
    "yolos": transformers(
        "YolosForObjectDetection",
        {"pixel_values": (3, 80, 112)},
        "logits",
        "pred_boxes",
        image_size=[64, 96],
        num_detection_tokens=10,
        **SMALL,
    ),
    # Segmentation and depth
    "deeplab_v3": Architecture(
        torchvision("deeplabv3_mobilenet_v3_large", weights_backbone=None, num_classes=5),
        {"pixel_values": (3, 96, 96)},
        ["logits"],
        lambda model, x: [model(x)["out"]],
    ),
    "segformer": transformers(
        "SegformerForSemanticSegmentation", IMAGE, "logits", depths=[1, 1, 1, 1], decoder_hidden_size=64, num_labels=5
    ),
    "dpt": transformers(
        "DPTForDepthEstimation",
        IMAGE,
        "predicted_depth",
        image_size=64,
        backbone_out_indices=[0, 1, 2, 3],
        neck_hidden_sizes=[16, 24, 32, 48],
        fusion_hidden_size=32,
        **SMALL | {"num_hidden_layers": 4},
    ),
    # Super-resolution
    "swin2sr": transformers(
        "Swin2SRForImageSuperResolution",
        {"pixel_values": (3, 32, 32)},
        "reconstruction",
        image_size=32,
        embed_dim=24,
        depths=[2],
        num_heads=[2],
    ),
    # Text
    "t5": transformers(
        "T5ForConditionalGeneration",
        TEXT | {"decoder_input_ids": (9,)},
        "logits",
        vocab_size=VOCABULARY,
        d_model=64,
        d_kv=16,
        d_ff=128,
        num_heads=4,
        num_layers=2,
        feed_forward_proj="gated-gelu",
        attn_implementation="eager",  # The dynamo exporter fails on its fused attention.
        use_cache=False,
    ),
    "deberta_v2": transformers(
        "DebertaV2ForTokenClassification",
        TEXT,
        "logits",
        vocab_size=VOCABULARY,
        relative_attention=True,
        position_buckets=16,
        pos_att_type=["p2c", "c2p"],
        num_labels=9,
        **SMALL,
    ),
    "qwen3": transformers(
        "Qwen3ForCausalLM",
        TEXT,
        "logits",
        vocab_size=VOCABULARY,
        num_key_value_heads=2,
        head_dim=16,
        use_cache=False,
        **SMALL,
    ),
    # Speech
    "wav2vec2": transformers(
        "Wav2Vec2ForCTC", {"input_values": (8000,)}, "logits", conv_dim=[32] * 7, num_conv_pos_embeddings=16, **SMALL
    ),
    "conformer": transformers(
        "Wav2Vec2BertForCTC",
        {"input_features": (40, 160)},
        "logits",
        vocab_size=32,
        attn_implementation="eager",
        **SMALL,
    ),
    "hifigan": Architecture(
        transformers(
            "SpeechT5HifiGan", {}, upsample_initial_channel=64, upsample_rates=[4, 4], upsample_kernel_sizes=[8, 8]
        ).build,
        {"spectrogram": (20, 80)},
        ["waveform"],
        lambda model, x: [model(x)],
    ),
}
