"""`minnow convert --detect yolo`, beside OpenCV's NMS."""

import json
import zipfile

import cv2
import numpy as np
import onnx
import pytest
import tflite_files
from mnn_files import through_mnn
from models import classifier, parse, save

import minnow


def head(anchors=300, classes=4):
    random = np.random.default_rng(0)
    places = random.uniform((0, 0, 10, 10), (100, 100, 60, 60), (anchors, 4))
    return np.float32(places), random.random((anchors, classes), np.float32) ** 3, random.random(anchors, np.float32)


@pytest.mark.parametrize("is_old", [False, True])
def test_the_boxes_are_opencvs(cli, backend, is_old):
    places, by_class, is_object = head()
    rows = np.column_stack([places, is_object, by_class]) if is_old else np.column_stack([places, by_class]).T
    shape = "1,n,9" if is_old else "1,8,n"
    save(f"(float[{shape}] x) => (float[{shape}] y) {{ y = Relu(x) }}")
    cli("convert", "m.onnx", "-o", "m.minnow", "--detect", "yolo", "--min-score", 0.4, "--max-boxes", 50)
    session = minnow.Session("m.minnow", backend=backend, strict=True)
    found = session.run({"x": rows[None]})

    scores, classes = by_class.max(1) * (is_object if is_old else 1), by_class.argmax(1)
    corners = places[:, :2] - places[:, 2:] / 2
    kept = np.array(cv2.dnn.NMSBoxesBatched(np.hstack([corners, places[:, 2:]]), scores, classes, 0.4, 0.45))[:50]
    assert 20 < len(kept) < np.sum(scores > 0.4)
    np.testing.assert_allclose(found["boxes"], np.hstack([corners, corners + places[:, 2:]])[kept], atol=1e-4)
    np.testing.assert_allclose(found["scores"], scores[kept], atol=1e-6)
    assert found["classes"].tolist() == classes[kept].tolist()
    assert session.run({"x": rows[None] * 0})["boxes"].shape == (0, 4)


def test_another_model_is_refused(cli):
    assert "not float32 [1, 6]" in cli("convert", classifier(), "-o", "m.minnow", "--detect", "yolo", status=1).stderr
    assert "--detect" in cli("convert", "m.onnx", "-o", "m.minnow", "--min-score", 0.5, status=2).stderr


# The first two overlap, which an end-to-end head has already judged.
BOXES = np.float32([[10, 20, 50, 60, 0.5, 7], [11, 20, 50, 60, 0.9, 7], [0, 0, 9, 9, 0.1, 3], [1, 2, 3, 4, 0.3, 0]])


def names(count):
    return dict(enumerate(["it's, a: {cat}", 'a "dog"', *map(str, range(count))][:count]))


def with_appended(graph, metadata):
    with zipfile.ZipFile(graph.save(), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("metadata.json", json.dumps(metadata))
    return "m.tflite"


def exported(shape, source="onnx", **metadata):
    """A model that hands its input on, with the metadata where Ultralytics puts it in that format."""
    if source == "tflite":
        graph = tflite_files.Graph()
        return with_appended(graph.give(graph.op("ABS", [graph.input(np.zeros(shape, "f"), name="x")])), metadata)
    model = parse(f"(float{list(shape)} x) => (y) {{ y = Abs(x) }}")
    if source == "onnx":
        onnx.helper.set_model_props(model, {key: str(value) for key, value in metadata.items()})
    onnx.save(model, "m.onnx")
    return through_mnn("m.onnx", "--bizCode", json.dumps(metadata)) if source == "mnn" else "m.onnx"


def detect(cli, model, x, *flags, **options):
    cli("convert", model, "-o", "m.minnow", "--detect", "yolo", *flags)
    return minnow.Session("m.minnow", **options).run({"x": x})


@pytest.mark.parametrize(
    ("rows", "source", "metadata"),
    [
        (300, "onnx", {}),
        (4, "onnx", {}),
        (300, "onnx", {"task": "detect", "names": names(1)}),
        (2000, "onnx", {"task": "detect", "names": names(1), "end2end": False, "args": {"half": None, "nms": True}}),
        *((2000, source, {"task": "detect", "end2end": True}) for source in ("onnx", "tflite", "mnn")),
    ],
)
def test_an_end_to_end_head_is_only_filtered_and_sorted(cli, rows, source, metadata):
    x = np.pad(BOXES, ((0, rows - 4), (0, 0)))[None]
    model = exported(x.shape, source, **metadata)
    for most in 2, 100:
        found = detect(cli, model, x, "--max-boxes", most)
        np.testing.assert_array_equal(np.column_stack(list(found.values())), BOXES[[1, 0, 3][:most]])
    assert found["classes"].dtype == np.int32
    assert detect(cli, model, x * 0)["boxes"].shape == (0, 4)


@pytest.mark.parametrize(("rows", "metadata"), [(1008, {}), (300, {"stride": 32, "names": names(1)})])
def test_the_old_head_of_one_class_has_six_columns_too(cli, rows, metadata):
    x = np.pad(np.float32([[20, 30, 4, 6, 1, 0.5]]), ((0, rows - 1), (0, 0)))[None]
    found = detect(cli, exported(x.shape, **metadata), x)
    assert np.column_stack(list(found.values())).tolist() == [[18, 27, 22, 33, 0.5, 0]]


def test_the_boxes_of_a_tflite_export_come_in_pixels(cli):
    graph = tflite_files.Graph()
    graph.input(image := np.zeros((1, 32, 64, 3), np.float32), name="x")
    graph.give(graph.op("ABS", [graph.constant(np.float32([0.5, 0.5, 0.25, 0.5, 0.9]).reshape(1, 5, 1))]))
    model = with_appended(graph, {"task": "detect", "stride": 32, "names": names(1)})
    assert detect(cli, model, image)["boxes"].tolist() == [[24, 8, 40, 24]]


@pytest.mark.parametrize(
    ("shape", "source", "metadata", "cause"),
    [
        *(((1, 56, 84), kind, {"task": "pose", "names": names(1)}, '"pose"') for kind in ("onnx", "tflite", "mnn")),
        ((1, 56, 84), "onnx", {"kpt_shape": [17, 3]}, '"pose"'),
        ((1, 300, 38), "onnx", {"task": "segment", "end2end": True}, '"segment"'),
        ((1, 20, 84), "onnx", {"task": "obb"}, '"obb"'),
        ((1, 1000), "onnx", {"task": "classify"}, '"classify"'),
        ((1, 300, 6), "onnx", {"task": "detect", "head": "RTDETRDecoder"}, "RT-DETR"),
        ((1, 300, 7), "onnx", {"end2end": True}, "not float32 [1, 300, 7]"),
        ((1, 56, 84), "onnx", {"names": names(3)}, "names 3 classes"),
        ((2, 300, 6), "onnx", {}, "a batch of 1, not 2"),
    ],
)
def test_another_head_is_refused_with_what_it_is(cli, shape, source, metadata, cause):
    model = exported(shape, source, **metadata)
    assert cause in cli("convert", model, "-o", "m.minnow", "--detect", "yolo", status=1).stderr


def with_image(image, head):
    """A model without metadata, whose output for an image of zeros is `head`."""
    text = f"(float[{image}] x) => (y) {{ m = ReduceMax <keepdims = 0> (x) y = Add(head, m) }}"
    return save(text, head=head[None])


@pytest.mark.parametrize("image", ["1,3,640,640", "1,128,160,3", "1,3,h,w"])
@pytest.mark.parametrize(("rows", "columns"), [(300, 57), (300, 7), (300, 38), (100, 57)])
def test_another_end_to_end_head_is_refused_without_metadata(cli, image, rows, columns):
    model = with_image(image, np.zeros((rows, columns), np.float32))
    error = cli("convert", model, "-o", "m.minnow", "--detect", "yolo", status=1).stderr
    assert f"[1, {rows}, {columns}] looks like an end-to-end head" in error


@pytest.mark.parametrize("columns", [6, 7, 57])
@pytest.mark.parametrize(
    ("image", "rows"), [((1, 3, 64, 64), 252), ((1, 64, 96, 3), 378), ((1, 3, 64, 64), 255), ((1, 3, 224, 224), 735)]
)
def test_the_old_head_of_a_small_image_is_known_by_its_rows(cli, image, rows, columns):
    head = np.zeros((rows, columns), np.float32)
    head[9, :5], head[9, -1] = (20, 30, 4, 6, 1), 0.5
    found = detect(cli, with_image(",".join(map(str, image)), head), np.zeros(image, np.float32))
    assert np.column_stack(list(found.values())).tolist() == [[18, 27, 22, 33, 0.5, columns - 6]]


def test_a_dynamic_batch_must_be_one_in_the_run(cli, backend):
    model = save("(float[n,4,6] x) => (y) { y = Abs(x) }")
    assert detect(cli, model, BOXES[None], backend=backend)["classes"].tolist() == [7, 7, 0]
    with pytest.raises(minnow.Error, match='node "detect"'):
        detect(cli, model, np.stack([BOXES, BOXES]))
