import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from models import cancelling, classifier, save


def test_a_right_model_passes(cli, backend):
    report = cli("check", classifier(), "--backend", backend).stdout
    assert report.startswith(f"{backend} (")
    assert re.search(r'ok +output "y"', report)
    assert re.search(r'both sides share the import.*minnow.check\("m.onnx", against="onnxruntime"\)', report)


def test_the_first_node_that_parts_is_named_with_its_error(cli):
    np.save("x.npy", np.float32([[0.5]]))
    report = cli("check", cancelling(), "--input", "x=x.npy", status=1).stdout
    assert 'WRONG output "y": error 1\n' in report
    assert re.search(r'first differ at node "sum": error 1 in the kernel \w+ on cpu', report)
    assert "WRONG" not in cli("check", "m.onnx", "--tolerance", "1.5").stdout


def write_folder(*expected):
    save("(int32[n] x) => (int32[n] y) { y = Neg(x) }", "model.onnx")
    for i, y in enumerate(expected):
        Path(f"test_data_set_{i}").mkdir()
        for name, values in (("input", range(len(y))), ("output", y)):
            onnx.save_tensor(onnx.numpy_helper.from_array(np.int32(values)), f"test_data_set_{i}/{name}_0.pb")


@pytest.mark.parametrize(("second", "status", "verdict"), [([0, -1, -2], 0, "ok"), ([0, -1, 2], 1, "WRONG")])
def test_a_folder_is_compared_with_each_stored_output(cli, second, status, verdict):
    write_folder([0, -1], second)
    assert re.findall(r"(\w+) +output", cli("check", ".", status=status).stdout) == ["ok", verdict]


def test_a_folder_without_data_is_no_pass(cli):
    write_folder()
    assert "holds no folder test_data_set_N" in cli("check", ".", status=1).stderr
