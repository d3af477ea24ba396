"""The TensorFlow training loops. Import this module only to fit: deciding needs NumPy alone.

Each loop is one graph with free shapes, so it is traced once however many folds follow.
"""

import os
from collections.abc import Callable
from functools import cache, partial

import numpy as np

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "0")
import tensorflow as tf

Weights = list[tf.Tensor]
Loss = Callable[[Weights, tf.Tensor, tf.Tensor, tf.Tensor], tf.Tensor]
MATRIX, VECTOR, SCALAR = (tf.TensorSpec(shape) for shape in ([None, None], [None], []))
INDICES, BATCHES = tf.TensorSpec([None], tf.int32), tf.TensorSpec([None, None], tf.int32)


def train_softmax(
    X: np.ndarray, targets: np.ndarray, classes: int, batches: np.ndarray, decay: float
) -> list[np.ndarray]:
    """Fit one dense layer to X (n, d), a step for each row of indices in `batches`."""
    start = [np.zeros((X.shape[1], classes)), np.zeros(classes)]
    # A step moves every weight alike, so its effect on a logit grows with their number.
    rate = 0.3 / np.sqrt(X.shape[1])
    return _run(_softmax_loss, start, X, targets, batches, decay, rate)


def train_perceptron(
    start: list[np.ndarray], X: np.ndarray, targets: np.ndarray, batches: np.ndarray, penalty: float
) -> list[np.ndarray]:
    """Fit a tanh perceptron whose last class is "don't know", with flat outputs at its points."""
    return _run(_perceptron_loss, start, X, targets, batches, penalty, 0.03)


def _run(
    loss: Loss,
    start: list[np.ndarray],
    X: np.ndarray,
    targets: np.ndarray,
    batches: np.ndarray,
    strength: float,
    rate: float,
) -> list[np.ndarray]:
    with tf.device("CPU"):  # steps this small are slower on a GPU
        trained = _graph(loss, layers=len(start) // 2)(
            [weight.astype(np.float32) for weight in start],
            X.astype(np.float32),
            targets.astype(np.int32),
            batches.astype(np.int32),
            np.float32(strength),
            np.float32(rate),
        )
    return [weight.numpy() for weight in trained]


@cache
def _graph(loss: Loss, layers: int) -> Callable[..., Weights]:
    signature = [[MATRIX, VECTOR] * layers, MATRIX, INDICES, BATCHES, SCALAR, SCALAR]
    return tf.function(partial(_adam, loss), input_signature=signature, autograph=False)


def _adam(
    loss: Loss,
    weights: Weights,
    X: tf.Tensor,
    targets: tf.Tensor,
    batches: tf.Tensor,
    strength: tf.Tensor,
    rate: tf.Tensor,
) -> Weights:
    """Minimise by Adam with a rate that falls to zero. Plain tensors keep the graph reusable."""
    steps = tf.shape(batches)[0]

    def step(done: tf.Tensor, weights: Weights, means: Weights, squares: Weights) -> tuple:
        batch = tf.gather(X, batches[done]), tf.gather(targets, batches[done])
        gradients = tf.gradients(loss(weights, *batch, strength), weights)
        means = [0.9 * m + 0.1 * g for m, g in zip(means, gradients, strict=True)]
        squares = [0.99 * s + 0.01 * g * g for s, g in zip(squares, gradients, strict=True)]
        count = tf.cast(done + 1, tf.float32)
        size = rate * tf.cast(1 - done / steps, tf.float32)
        size *= tf.sqrt(1 - 0.99**count) / (1 - 0.9**count)
        weights = [
            w - size * m / (tf.sqrt(s) + 1e-8)
            for w, m, s in zip(weights, means, squares, strict=True)
        ]
        return done + 1, weights, means, squares

    zeros = [tf.zeros_like(weight) for weight in weights]
    free = [tf.TensorShape([None] * weight.shape.rank) for weight in weights]
    return tf.while_loop(
        lambda done, *_: done < steps,
        step,
        (0, weights, zeros, zeros),
        shape_invariants=(tf.TensorShape([]), free, free, free),
    )[1]


def _cross_entropy(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(targets, logits))


def _softmax_loss(weights: Weights, X: tf.Tensor, y: tf.Tensor, decay: tf.Tensor) -> tf.Tensor:
    kernel, bias = weights
    return _cross_entropy(y, X @ kernel + bias) + decay * tf.nn.l2_loss(kernel)


def _perceptron_loss(weights: Weights, X: tf.Tensor, y: tf.Tensor, penalty: tf.Tensor) -> tf.Tensor:
    inner, inner_bias, outer, outer_bias = weights
    logits = tf.tanh(X @ inner + inner_bias) @ outer + outer_bias
    # The slope of a probability would vanish wherever it saturates; that of the odds does not.
    log_odds = logits[:, -1] - tf.reduce_logsumexp(logits[:, :-1], axis=1)
    (slopes,) = tf.gradients(log_odds, X)
    outside = tf.cast(tf.equal(y, tf.shape(outer)[1] - 1), tf.float32)
    sensitivity = tf.reduce_mean(outside * tf.reduce_sum(slopes**2, axis=1))
    return _cross_entropy(y, logits) + penalty * sensitivity
