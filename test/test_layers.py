"""The check by which CI keeps includes pointing down."""

import runpy

import pytest
from conftest import ROOT

faults_of = runpy.run_path(ROOT / ".ci" / "layers.py")["faults_of"]


@pytest.mark.parametrize(
    ("path", "header", "fault"),
    [
        ("source/core/ops/ops.hpp", '"core/graph/graph.hpp"', "not in a layer below"),
        ("source/backend/vulkan/memory.cpp", '"backend/opencl/driver.hpp"', "not in a layer below"),
        ("source/api/session.cpp", '"converter/converter.hpp"', "not in a layer below"),
        ("source/core/ops/ops.hpp", '"../graph/graph.hpp"', "must be named from the top"),
        ("tools/cli/run.cpp", "<unistd.h>", "a system's header"),
        ("source/other/new.cpp", "<vector>", "in no layer"),
    ],
)
def test_an_include_that_breaks_the_layers_is_found(path, header, fault):
    (found,) = faults_of(path, f"#include {header}\n")
    assert fault in found


def test_includes_that_point_down_pass():
    text = '#include <sys/mman.h>\n#include <vector>\n#include "core/base/error.hpp"\n'
    assert not list(faults_of("source/core/base/os/mapping.cpp", text))
    assert not list(faults_of("source/backend/vulkan/memory.cpp", '#include "backend/gpu/device.hpp"\n'))
