"""Just enough of libminnow's C ABI to time a model in the same process as a peer."""

import ctypes
from pathlib import Path

import numpy as np
import numpy.typing as npt


class Session:
    """A CPU session of a model with one float input and one float output. It lasts as long as the process."""

    def __init__(self, library: Path, model: Path, threads: int) -> None:
        self._library = ctypes.CDLL(str(library))
        self._library.minnow_last_error.restype = ctypes.c_char_p
        self._library.minnow_tensor_data.restype = ctypes.POINTER(ctypes.c_float)
        self._library.minnow_tensor_sizes.restype = ctypes.POINTER(ctypes.c_int64)
        config = self._create("config_create")
        self._call("config_set_threads", config, threads)
        interpreter = self._create("interpreter_create_from_file", bytes(model))
        self._session = self._create("session_create", interpreter, config)
        self._input = self._array(self._create("session_input", self._session, None))
        self._output = self._array(self._create("session_output", self._session, None))

    def run(self, x: npt.NDArray[np.float32]) -> npt.NDArray[np.float32]:
        self._input[...] = x
        self._call("session_run", self._session)
        return self._output.copy()

    def _call(self, name: str, *arguments: object) -> None:
        if self._library[f"minnow_{name}"](*arguments) != 0:
            raise RuntimeError(self._library.minnow_last_error().decode())

    def _create(self, name: str, *arguments: object) -> ctypes.c_void_p:
        handle = ctypes.c_void_p()
        self._call(name, *arguments, ctypes.byref(handle))
        return handle

    def _array(self, tensor: ctypes.c_void_p) -> npt.NDArray[np.float32]:
        shape = self._library.minnow_tensor_sizes(tensor)[: self._library.minnow_tensor_rank(tensor)]
        return np.ctypeslib.as_array(self._library.minnow_tensor_data(tensor), shape)
