"""A forked child has none of its parent's threads, and must not wait for them."""

import subprocess
import sys

import numpy as np
from models import save, seeded

PROGRAM = """
import os, signal, sys, time, warnings
import numpy as np
import minnow

warnings.simplefilter("ignore")
x = {"x": np.ones((256, 256), np.float32)}
net = minnow.Interpreter("m.onnx")
session = net.create_session(backend=sys.argv[1], threads=2)
expected = session.run(x)["y"]
time.sleep(0.05)  # The pool's threads go to sleep.
if os.fork() == 0:
    signal.alarm(30)
    try:
        print(np.allclose(session.run(x)["y"], expected))
    except minnow.Error as error:
        print(error)
    for model in (net, "m.onnx"):
        own = minnow.Session(model, backend=[sys.argv[1], "cpu"], threads=2)
        assert np.allclose(own.run(x)["y"], expected, atol=1e-3)
    del session, net, own, model
    sys.stdout.flush()
    os._exit(0)
assert os.wait()[1] == 0
assert np.array_equal(session.run(x)["y"], expected)
"""


def test_a_forked_child_runs_and_drops_what_it_inherited(backend):
    save("(float[256,256] x) => (y) { y = MatMul(x, w) }", w=seeded(256, 256, dtype=np.float32))
    result = subprocess.run([sys.executable, "-c", PROGRAM, backend], capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert ("True" if backend == "cpu" else "before this process was forked") in result.stdout
