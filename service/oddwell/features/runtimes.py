"""Two ways to run a network on tiles: LiteRT for a CPU, TensorFlow for a GPU."""

import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from oddwell.features.device import chosen_device, wants_tensorflow
from oddwell.features.network import Network

GPU_BATCH = 256  # tiles; the widest activation is then 0.8 GB


class LiteRuntime:
    on_gpu = False

    def __init__(self, network: Network, threads: int) -> None:
        self._graph, self._threads, self._own = network.graph, threads, threading.local()
        with _silenced():  # only the first one greets
            self._interpreter()

    def run(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        """The vectors (n, d) of all the tiles in batches (tiles, TILE, TILE, channels)."""
        interpreter, input_, output = self._interpreter()
        vectors = []
        for tile in chain(*batches):
            interpreter.set_tensor(input_, tile[None])
            interpreter.invoke()
            vectors.append(interpreter.get_tensor(output))
        return np.concatenate(vectors)

    def _interpreter(self) -> tuple[Any, int, int]:
        """The calling thread's own, and the numbers of its input and output."""
        if not hasattr(self._own, "parts"):
            from ai_edge_litert.interpreter import Interpreter

            interpreter = Interpreter(model_content=self._graph, num_threads=self._threads)
            interpreter.allocate_tensors()
            ends = interpreter.get_input_details(), interpreter.get_output_details()
            self._own.parts = interpreter, *(details[0]["index"] for details in ends)
        return self._own.parts


class TensorFlowRuntime:
    def __init__(self, network: Network) -> None:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # workers may share a card
        with _silenced():
            import tensorflow as tf

            from oddwell.features.backbone import traced

            # TensorFloat-32 keeps ten bits, too few to share a model with CPU workers.
            tf.config.experimental.enable_tensor_float_32_execution(False)
            self.on_gpu = bool(tf.config.list_physical_devices("GPU"))
            self._function = traced(network.weights, batch=None)

    def run(self, batches: Sequence[np.ndarray]) -> np.ndarray:
        """The vectors (n, d) of all the tiles in batches (tiles, TILE, TILE, channels)."""
        tiles = np.concatenate(batches)
        parts = np.split(tiles, range(GPU_BATCH, len(tiles), GPU_BATCH))
        return np.concatenate([self._function(part).numpy() for part in parts])


def choose_runtime(network: Network, threads: int) -> LiteRuntime | TensorFlowRuntime:
    """TensorFlow where it can use a GPU, else LiteRT, unless ODDWELL_DEVICE says which."""
    if wants_tensorflow():
        runtime = TensorFlowRuntime(network)
        if runtime.on_gpu or chosen_device():
            return runtime
    return LiteRuntime(network, threads)


@contextmanager
def _silenced() -> Iterator[None]:
    """Drop the greetings that native code writes past Python, straight to standard error."""
    sys.stderr.flush()
    kept = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            yield
    finally:
        os.dup2(kept, 2)
        os.close(kept)
