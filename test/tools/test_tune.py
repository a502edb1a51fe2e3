import json
import re
import signal
import subprocess

from conftest import BUILD
from models import classifier, save

FLAGS = ["--backend", "vulkan", "--tune", "fast", "--cache", "kept"]


def bars(text):
    return [(int(done), int(total)) for done, total in re.findall(r"\[[#.]{30}\] (\d+) of (\d+) kernels", text)]


def test_tuning_can_be_stopped_and_goes_on_from_there(cli):
    # On one core, kernels are tuned one or two at a time.
    command = ["taskset", "-c", "0", BUILD / "minnow", "tune", classifier(), *FLAGS]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        said = process.stderr.readline()
        process.send_signal(signal.SIGINT)
        said += process.stderr.read()
    assert process.returncode == 1
    assert "the same command goes on" in said

    resumed = cli("tune", "m.onnx", *FLAGS)
    assert "kept is ready for vulkan" in resumed.stdout
    whole = bars(cli("tune", "m.onnx", *FLAGS[:-1], "other").stderr)
    assert 0 < bars(resumed.stderr)[-1][1] == whole[-1][1] - bars(said)[-1][0]
    warm = json.loads(cli("inspect", "m.onnx", "--json", *FLAGS).stdout)
    assert warm["cache"]["misses"] == warm["variants_timed"] == 0


def test_mistakes_are_named_before_any_tuning(cli):
    assert "--cache is required" in cli("tune", classifier(), status=2).stderr
    assert "nothing to tune" in cli("tune", "m.onnx", "--cache", "kept", "--backend", "cpu", status=2).stderr
    said = cli("tune", "m.onnx", "--cache", "absent/kept", "--backend", "vulkan", status=1).stderr
    assert "cannot write" in said
    assert not bars(said)


def test_it_says_when_it_guesses_a_shape_or_has_no_gpu(cli):
    result = cli("tune", save("(float[n,4] x) => (float[n,4] y) { y = Relu(x) }"), "--cache", "kept")
    assert 'input "x" is dynamic and has no --shape' in result.stderr
    assert "the CPU is chosen" in result.stdout
