import re

import onnx
from conftest import ROOT

ONNX = ROOT / "tools" / "converter" / "onnx"


def test_the_proto_subset_has_onnxs_field_numbers():
    messages = []
    checked = 0
    for line in (ONNX / "onnx.proto").read_text().splitlines():
        if opened := re.search(r"message (\w+)", line):
            messages.append(getattr(messages[-1] if messages else onnx, opened[1]))
        elif field := re.search(r"(?:optional|repeated) [\w.]+ (\w+) = (\d+)", line):
            assert messages[-1].DESCRIPTOR.fields_by_name[field[1]].number == int(field[2]), line
            checked += 1
        elif line.strip() == "}":
            messages.pop()
    assert checked > 40


def test_the_op_table_lists_what_the_importer_lowers(manual):
    tables = (
        re.findall(r"Lowering kLowerings\[\] = (.*?)\};\n\n", p.read_text(), re.S) for p in ONNX.glob("ops/*.cpp")
    )
    lowered = {name for table in tables for name in re.findall(r'\{"([\w.]+)",\s+(?:\[\]|[a-z])', "".join(table))}
    rows = [line.split("|")[2] for line in manual("ops.md").split("## Limits")[0].splitlines() if line.startswith("|")]
    assert {name for row in rows for name in re.findall(r"`([\w.]+)`", row)} == lowered
