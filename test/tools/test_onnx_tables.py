import re

import onnx
from conftest import ROOT

ONNX = ROOT / "tools" / "converter" / "onnx"


def test_the_proto_subset_has_onnxs_field_numbers():
    messages = []
    checked = 0
    for line in (ONNX / "proto.hpp").read_text().split("struct EncodedList")[1].split("};", 1)[1].splitlines():
        if opened := re.search(r"struct (\w+) \{", line):
            messages.append(getattr(messages[-1] if messages else onnx, opened[1]))
        elif line.strip() == "};":
            messages.pop()
        for number, name in re.findall(r"\((\d+), (\w+)\)", line):
            assert messages[-1].DESCRIPTOR.fields_by_camelcase_name[name].number == int(number), line
            checked += 1
    assert checked > 40


def test_the_op_table_lists_what_the_importer_lowers(manual):
    tables = (re.findall(r"Lowerings k\w+Ops = (.*?)\};\n\n", p.read_text(), re.S) for p in ONNX.glob("ops/*.cpp"))
    lowered = {name for table in tables for name in re.findall(r'\{"([\w.]+)",\s+(?:\[\]|[a-z])', "".join(table))}
    rows = [line.split("|")[2] for line in manual("ops.md").split("## Limits")[0].splitlines() if line.startswith("|")]
    assert {name for row in rows for name in re.findall(r"`([\w.]+)`", row)} == lowered
