"""Turns least squares on the classes' indicators into probabilities."""

import numpy as np

from parzen.engine import Floats, Indices
from parzen.model.stacking import log_loss, stack_weights
from parzen.model.sums import normalised

USUAL_LINK = np.array([1.0, 0.7])

_PULL = 0.2


def linked(link: Floats, outputs: Floats) -> Floats:
    """Log posteriors: a softmax of the two terms, with these weights."""
    linear, logarithmic = _terms(outputs)
    return normalised(link[0] * linear + link[1] * logarithmic)


def fit_link(outputs: Floats, labels: Indices, counts: Floats) -> Floats:
    link, _ = stack_weights(log_loss(np.array(_terms(outputs)), labels, counts), USUAL_LINK, _PULL)
    return link


def _terms(outputs: Floats) -> list[Floats]:
    """s, and log(0.03 softplus(s / 0.03) + 0.003), which is log s for an s well above zero."""
    return [outputs, np.log(0.03 * np.logaddexp(0, outputs / 0.03) + 0.003)]
