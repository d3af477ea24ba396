"""What Oddwell's speed is measured against. Both give milliseconds an image."""

import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import tifffile
from sqlalchemy import select

from oddwell.features.network import Network
from oddwell.ledger.database import Ledger
from oddwell.ledger.tables import StoredNetwork

WARM_UP, TIMED = 3, 24


def apart(function, *arguments):
    """Call a function in a process that takes TensorFlow's threads with it when it ends."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def plain_keras(plate):
    """Laroui et al.'s features, warm and on every core. Random weights take as long as any."""
    os.environ["TF_CPP_MIN_LOG_LEVEL"] = "3"
    import cv2
    import keras

    model = keras.applications.MobileNet(weights=None, include_top=False, pooling="avg")
    corners = range(80, 2080, 500)
    seconds = []
    for file in sorted(plate.iterdir())[: WARM_UP + TIMED]:
        began = time.perf_counter()
        frame = tifffile.imread(file).astype(np.float32) / 2048 - 1
        tiles = [frame[top : top + 500, left : left + 500] for top in corners for left in corners]
        batch = np.array([cv2.resize(tile, (224, 224)) for tile in tiles])
        np.median(model.predict(np.repeat(batch[..., None], 3, axis=-1), verbose=0), axis=0)
        seconds.append(time.perf_counter() - began)
    return 1000 * np.mean(seconds[WARM_UP:])


def floor(settings):
    """The stored network's multiply-adds, at the best matrix-multiply rate of all cores."""
    ledger = Ledger(settings)
    with ledger.read() as session:
        network = Network.from_bytes(session.scalar(select(StoredNetwork.content)))
    ledger.engine.dispose()
    tiles = len(network.preprocessing.tile_boxes())
    return 1000 * tiles * multiply_adds(network.graph) / matrix_multiply_rate()


def multiply_adds(graph):
    """For one tile."""
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model_content=graph)
    shapes = {tensor["index"]: tensor["shape"] for tensor in interpreter.get_tensor_details()}
    total = 0
    for operation in interpreter._get_ops_details():
        if operation["op_name"] in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            kernel, output = shapes[operation["inputs"][1]], shapes[operation["outputs"][0]]
            total += int(np.prod(kernel)) * int(np.prod(output[:-1]))
    return total


def matrix_multiply_rate(side=2048):
    matrix, seconds = np.ones((side, side), np.float32), []
    for _ in range(8):
        began = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - began)
    return side**3 / min(seconds)
