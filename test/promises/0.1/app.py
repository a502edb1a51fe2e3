"""Sums three frames in a session's state, resets it, and asks for what is not there."""

import sys

import numpy as np

import minnow

net = minnow.Interpreter(sys.argv[1], limits={"nodes": 10})
print(*(port.name for port in net.inputs + net.outputs))
session = net.create_session(backend=["cpu"], threads=2, precision="high", states={"total": "y"}, outputs=["y"])
for frames in (3, 1):
    session.reset_state()
    sums = [session.run({"x": np.float32([1, 2, 3])})["y"] for _ in range(frames)]
    print(*(f"{value:g}" for value in sums[-1]))
try:
    session.run({"z": [0]})
except minnow.Error:
    print("refused")
