"""Follows docs/tutorial.md as a reader would: saves its listings, and runs its commands."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import BUILD

# PyTorch is too large for the tests' own environment, so tools/test.sh installs a CPU-only build beside it.
TORCH_PYTHON = BUILD / "torch" / "bin" / "python"
# The reader has one Python. Here, the scripts that import torch run in that other one.
PYTHON = f"""python() {{
    if grep -q '^import torch' "$1"; then {shlex.quote(str(TORCH_PYTHON))} -I "$@"
    else {shlex.quote(sys.executable)} "$@"; fi
}}
"""


@pytest.mark.skipif(not TORCH_PYTHON.exists(), reason="no PyTorch: tools/test.sh installs it, given micromamba")
def test_the_tutorial_leads_from_pytorch_to_an_app_that_answers_correctly(manual):
    # What comes before the first step only installs packages and sets the environment.
    steps = manual("tutorial.md").split("\n## ", 1)[1]
    blocks = re.findall(r"^```(\w*)\n(.*?)^```", steps, re.S | re.M)
    commands = ""
    for language, text in blocks:
        if language == "sh":
            commands += text
        elif language:
            path = Path(re.match(r"(?:#|//) (\S+)\n", text)[1])
            path.parent.mkdir(exist_ok=True)
            path.write_text(text)

    environment = {"MINNOW_BUILD": str(BUILD), "PATH": f"{BUILD}:{os.environ['PATH']}", "OMP_NUM_THREADS": "1"}
    result = subprocess.run(
        ["bash", "-euc", PYTHON + commands], capture_output=True, text=True, env=os.environ | environment
    )
    assert result.returncode == 0, result.stdout + result.stderr

    inspected, answers = (text for language, text in blocks if not language)
    assert re.search(r"its first run\n.*\n.*%  vertical\n", result.stdout)
    kernels = re.compile(r"^  cpu +(\w+)", re.M)
    # Whether the first convolution is planar, and so needs no copy, depends on the instruction set.
    shown = result.stdout.replace("  cpu    conv_planar", "  cpu    copy\n  cpu    conv", 1)
    assert kernels.findall(shown) == kernels.findall(inspected)
    assert result.stdout.endswith(answers)
