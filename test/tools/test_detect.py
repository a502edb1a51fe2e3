"""`minnow convert --detect yolo`, beside OpenCV's NMS."""

import cv2
import numpy as np
import pytest
from models import classifier, save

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
