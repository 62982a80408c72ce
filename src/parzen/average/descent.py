"""Fits an embedding's map by stochastic gradient descent on the leave-one-out loss of a kernel average."""

from typing import NamedTuple, Self

import numpy as np

from parzen.engine import Floats
from parzen.model.layers import Layers

BATCH = 384
"""Rows, each of which is predicted from the others."""

_WIDTH, _HIDDEN = 16, 96
_RATE, _GATES_RATE, _DECAY = 0.016, 0.05, 0.1
_MOMENTUM, _MEMORY = 0.9, 0.95
_FLOOR = 1e-3  # under a probability, which bounds a hopeless row's pull


class Map(NamedTuple):
    """x R + layers(x), for x = gates * inputs. It is in float32, as are the batches."""

    gates: np.ndarray  # a factor on each input, so that a useless one can be switched off at once
    rotation: np.ndarray
    first: np.ndarray
    first_offsets: np.ndarray
    second: np.ndarray
    second_offsets: np.ndarray
    last: np.ndarray

    @classmethod
    def random(cls, n_inputs: int, rng: np.random.Generator) -> Self:
        def matrix(n_rows: int, n_columns: int) -> Floats:
            return rng.uniform(-1, 1, (n_rows, n_columns)) / np.sqrt(n_rows)

        offsets = np.zeros(_HIDDEN)
        layers = matrix(n_inputs, _HIDDEN), offsets, matrix(_HIDDEN, _HIDDEN), offsets, matrix(_HIDDEN, _WIDTH)
        return cls(*(each.astype(np.float32) for each in (np.ones(n_inputs), matrix(n_inputs, _WIDTH), *layers)))

    def gradient(self, inputs: np.ndarray, targets: np.ndarray, counts: np.ndarray, for_classes: bool) -> Self:
        """Of the batch's loss, by the chain rule."""
        layers = Layers(*self[2:])
        gated = inputs * self.gates
        first, second = layers.hidden(gated)
        by_place = _loss_gradient(gated @ self.rotation + second @ self.last, targets, counts, for_classes)
        by_second = (by_place @ self.last.T) * (second > 0)
        by_first = (by_second @ self.second.T) * (first > 0)
        of_rotation, of_first = inputs.T @ by_place, inputs.T @ by_first
        return type(self)(
            gates=(of_rotation * self.rotation).sum(axis=1) + (of_first * self.first).sum(axis=1),
            rotation=self.gates[:, None] * of_rotation,
            first=self.gates[:, None] * of_first,
            first_offsets=by_first.sum(axis=0),
            second=first.T @ by_second,
            second_offsets=by_second.sum(axis=0),
            last=second.T @ by_place,
        )


def _loss_gradient(places: np.ndarray, targets: np.ndarray, counts: np.ndarray, for_classes: bool) -> np.ndarray:
    """Of the mean log loss or squared error of P_q = sum_r a_qr y_r, over the rows' places.

    The shares a_qr follow count_r exp(-2 d_qr), with d^2 = |z_q - z_r|^2 + 0.01, and leave out r = q.
    """
    halves = (places**2).sum(axis=1, keepdims=True) + np.float32(0.005)
    ones = np.ones_like(halves)
    distances = np.hstack([-2 * places, halves, ones]) @ np.hstack([places, ones, halves]).T
    np.sqrt(np.maximum(distances, 0.01, out=distances), out=distances)
    np.fill_diagonal(distances, 1e6)

    kernels = distances.min(axis=1, keepdims=True) - distances
    np.exp2(np.maximum(kernels, -15, out=kernels) * np.float32(2 / np.log(2)), out=kernels)
    weighted = counts * np.hstack([targets, ones])
    sums = kernels @ weighted
    predictions = sums[:, :-1] / sums[:, -1:]

    by_prediction = -targets / (predictions + _FLOOR) if for_classes else 2 * (predictions - targets)
    by_total = -(by_prediction * predictions).sum(axis=1, keepdims=True)
    by_sums = np.hstack([by_prediction, by_total]) * (counts / counts.sum() / sums[:, -1:])
    pulls = by_sums @ weighted.T
    pulls *= kernels
    pulls /= distances
    extended = np.hstack([places, ones])
    pulled = pulls @ extended + pulls.T @ extended
    return 2 * (pulled[:, :-1] - pulled[:, -1:] * places)


def descended(
    inputs: np.ndarray, targets: np.ndarray, counts: np.ndarray, for_classes: bool, steps: int, rng: np.random.Generator
) -> Map:
    """Adam with weight decay. The rate rises for a tenth of the steps, and then falls to zero."""
    parameters = Map.random(inputs.shape[1], rng)
    means = [np.zeros_like(each) for each in parameters]
    squares = [np.zeros_like(each) for each in parameters]
    for step in range(1, steps + 1):
        batch = rng.choice(len(inputs), min(BATCH, len(inputs)), replace=False)
        gradients = parameters.gradient(inputs[batch], targets[batch], counts[batch], for_classes)
        pace = min(10 * step / steps, (1 - step / (steps + 1)) / 0.9)
        correction = (1 - _MEMORY**step) ** 0.5 / (1 - _MOMENTUM**step)
        for values, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            rate = pace * (_GATES_RATE if values is parameters.gates else _RATE)
            mean += (1 - _MOMENTUM) * (gradient - mean)
            square += (1 - _MEMORY) * (gradient**2 + 1e-16 - square)
            values *= 1 - pace * _RATE * _DECAY
            values -= rate * correction * mean / np.sqrt(square)
    return parameters
