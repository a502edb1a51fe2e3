"""What the commands do to the files that are in their way, and when they cannot write."""

import fcntl
import json
import os
import stat
import subprocess
import time
from pathlib import Path

import numpy as np
import onnx
import pytest
import tflite_files
from conftest import BUILD
from mnn_files import through_mnn
from models import classifier, parse, save, seeded

import minnow

WRITERS = ["convert", "quantize --mode fp16", "precompile"]


def folder_now():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def matmul(path="m.onnx"):
    return save("(float[1,64] x) => (y) { y = MatMul(x, w) }", path, w=seeded(64, 64))


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize("dangles", [False, True])
def test_an_output_is_written_through_links(cli, command, dangles):
    Path("store").mkdir()
    Path("store/latest").symlink_to("v1")
    Path("out.minnow").symlink_to("store/latest")
    if not dangles:
        Path("store/v1").write_text("old")
        Path("store/v1").chmod(0o640)
    cli(*command.split(), matmul(), "-o", "out.minnow")
    assert Path("out.minnow").is_symlink() and sorted(os.listdir("store")) == ["latest", "v1"]
    assert minnow.Interpreter("store/v1").outputs[0].shape == (1, 64)
    assert dangles or stat.S_IMODE(Path("store/v1").stat().st_mode) == 0o640


def test_arrays_traces_and_caches_are_written_through_links(cli):
    for name in ("output_0.npy", "trace.json", "cache"):
        Path(name).symlink_to(f"real_{name}")
    cli("run", classifier(), "--backend", "vulkan", "--cache", "cache")
    cli("profile", "m.onnx", "--runs", 1, "--trace", "trace.json", "--isa", "reference")
    assert np.load("real_output_0.npy").shape == (1, 6)
    assert json.loads(Path("real_trace.json").read_text())["traceEvents"]
    assert Path("real_cache").read_bytes().startswith(b"MNWCACHE")


def test_a_loop_of_links_is_an_error(cli):
    Path("loop").symlink_to("loop")
    assert "symbolic links" in cli("convert", classifier(), "-o", "loop", status=1).stderr


def tflite(path):
    graph = tflite_files.Graph()
    return graph.give(graph.op("NEG", [graph.input(seeded(2))])).save(path)


@pytest.mark.parametrize(
    "write",
    [
        lambda: classifier("other.onnx"),
        lambda: Path(classifier("other.onnx")).rename("other.minnow"),
        lambda: tflite("other"),
        lambda: through_mnn(classifier("source.onnx"), path="other.bin"),
        lambda: Path("pointer.TFLITE").write_text("version https://git-lfs") and "pointer.TFLITE",
        lambda: Path("link").symlink_to(classifier("other.onnx")) or "link",
    ],
)
def test_an_output_does_not_replace_a_source_model(cli, write):
    model, other = matmul(), write()
    before = folder_now()
    for command in WRITERS:
        assert "is a source model" in cli(*command.split(), model, "-o", other, status=1).stderr
    with pytest.raises(minnow.Error, match="is a source model"):
        minnow.convert(model, other)
    assert folder_now() == before


@pytest.mark.parametrize("name", ["weights.bin", "gone.onnx.data", "gone.onnx_data", "gone.mnn.weight"])
def test_an_output_does_not_replace_another_models_weights(cli, name):
    other = parse("(float[2] x) => (y) { y = Add(x, w) }", w=seeded(2))
    onnx.save(other, "other.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    Path("weights.bin").rename(name)
    assert "weights" in cli("convert", classifier(), "-o", name, status=1).stderr
    assert Path(name).read_bytes() == seeded(2).tobytes()


@pytest.mark.parametrize("command", WRITERS)
def test_an_output_does_not_replace_a_read_only_file(cli, command):
    Path("out").write_text("mine")
    Path("out").chmod(0o444)
    assert "read-only" in cli(*command.split(), matmul(), "-o", "out", status=1).stderr
    assert Path("out").read_text() == "mine"


def test_an_output_replaces_any_other_file_and_its_own_under_any_name(cli):
    Path("notes.txt").write_text("old")
    Path("notes.txt").chmod(0o600)
    Path("empty.onnx").touch()
    for name in ("notes.txt", "empty.onnx", "script.mnn", "script.mnn"):
        cli("convert", classifier(), "-o", name)
        assert Path(name).read_bytes().startswith(b"MINNOW")
    assert stat.S_IMODE(Path("notes.txt").stat().st_mode) == 0o600


def test_an_output_goes_into_a_pipe(cli):
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cli("convert", classifier(), "-o", "pipe")
    assert minnow.Interpreter(os.read(reader, 1 << 16)).outputs[0].shape == (1, 6)
    assert Path("pipe").is_fifo()
    os.close(reader)


@pytest.mark.parametrize(
    "command",
    [
        *(f"minnow {name} m.onnx" for name in ("run", "check", "inspect", "inspect --json", "convert -o m.minnow")),
        "minnow profile m.onnx --isa reference",
        "minnow --version",
        "minnow run --help",
        "benchmark.out . 1 1",
    ],
)
def test_a_failed_write_to_stdout_is_a_failure(command):
    classifier()
    program, *arguments = command.split()
    reader, writer = os.pipe()
    os.close(reader)
    with Path("/dev/full").open("w") as full, open(writer, "w") as broken:
        for way in {"stdout": full}, {"stdout": broken}, {"preexec_fn": lambda: os.close(1)}:
            result = subprocess.run([BUILD / program, *arguments], stderr=subprocess.PIPE, text=True, **way)
            assert (result.returncode, "error: cannot write to stdout" in result.stderr) == (1, True)


def test_a_cache_leaves_a_foreign_file_alone(cli):
    model = parse("(float[2] x) => (y) { y = Add(x, w) }", w=seeded(2))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="weights", size_threshold=0)
    before = folder_now()
    flags = ["m.onnx", "--backend", "vulkan", "--cache", "weights"]
    assert 'warning: the cache is not kept: "weights" is not a cache' in cli("inspect", *flags).stderr
    assert "is not a cache" in cli("tune", *flags, status=1).stderr
    assert folder_now() == before


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def test_processes_that_save_at_once_keep_each_others_entries_and_leave_a_foreign_marker(cli):
    models = [save(f"(float[8] x) => (y) {{ y = {op}(x) }}", f"{op}.onnx") for op in ("Exp", "Neg", "Abs")]
    flags = ["--backend", "vulkan", "--cache", "cache"]
    # The lock holds each process back with its crash marker in place, and then lets all go together.
    with Path("cache").open("w") as cache:
        fcntl.flock(cache, fcntl.LOCK_EX)
        runs = [subprocess.Popen([BUILD / "minnow", "inspect", model, *flags]) for model in models]
        markers = wait_for(lambda: list(Path().glob("*.busy")))
        time.sleep(1)
        assert [run.poll() for run in runs] == [None] * 3
    assert [run.wait() for run in runs] == [0] * 3
    markers[0].write_text("mine")
    assert all(" 0 misses" in cli("inspect", model, *flags).stdout for model in models)
    assert markers[0].read_text() == "mine"
