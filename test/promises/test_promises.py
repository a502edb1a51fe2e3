"""What was made against a release works with this one. Each folder is a release's, and nothing in it ever changes."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import BUILD

import minnow

HERE = Path(__file__).parent
FIRST = HERE / "0.1"
PRINTED = "x total y\n3 6 9\n1 2 3\nrefused\n"


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.npz")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_file_gives_its_outputs(path, backend):
    arrays = np.load(path)
    session = minnow.Session(path.with_suffix(".minnow"), backend=backend)
    outputs = session.run({port.name: arrays[port.name] for port in session.inputs})
    assert len(outputs) + len(session.inputs) == len(arrays)
    for name, output in outputs.items():
        np.testing.assert_allclose(output, arrays[name], rtol=1e-5, atol=1e-5, strict=True)


def test_a_file_keeps_its_texts_and_its_custom_op(cli):
    assert minnow.Interpreter(FIRST / "extras.minnow").metadata["labels"] == "cat\ndog"
    assert "(local.Foo): the app has not registered" in cli("run", FIRST / "custom.minnow", status=1).stderr


@pytest.mark.parametrize("language", ["c", "cpp"])
def test_a_native_program(built, language):
    assert built(f"promised_{language}", FIRST / "sum.minnow").stdout == PRINTED


def test_a_python_program():
    assert subprocess.check_output([sys.executable, FIRST / "app.py", FIRST / "sum.minnow"], text=True) == PRINTED


def test_a_java_program():
    command = ["java", f"-Djava.library.path={BUILD}", "-cp", BUILD / "minnow.jar", FIRST / "App.java"]
    assert subprocess.check_output([*command, FIRST / "sum.minnow"], text=True) == PRINTED
