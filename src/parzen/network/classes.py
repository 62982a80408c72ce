"""The network as an expert on classes: logistic for two, and least squares on their indicators for more."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import expit, log_expit

from parzen.checks import require, require_places
from parzen.engine import Floats, Indices
from parzen.model.context import FitContext
from parzen.model.interface import Candidate, ClassExpert, HeldOut, Sizes
from parzen.model.training import Training
from parzen.network.boxes import Boxes
from parzen.network.evidence import label_variances
from parzen.network.expert import NetworkExpert
from parzen.network.fit import least_squares_network, logistic_network
from parzen.network.link import USUAL_LINK, fit_link, linked
from parzen.network.placing import Kernels
from parzen.tables.rows import Rows
from parzen.validation.holdout import Holdout

_USUAL_WEIGHT = 0.6
_WEIGHT_IF_LOGISTIC = 1.1  # it is fitted to the loss that counts


@dataclass(frozen=True, eq=False)
class ClassNetwork(NetworkExpert, ClassExpert):
    places: Indices  # its own classes among the stack's
    n_classes: int

    @property
    def abstains(self) -> bool:
        return len(self.places) < self.n_classes

    @property
    def fitted_places(self) -> Indices:
        """The classes that have an output."""
        return self.places

    def check_sizes(self, sizes: Sizes) -> None:
        require(self.n_classes == sizes.classes and len(self.places) > 1, "the network does not match the classes")
        require_places(self.places, self.n_classes, "a class of the network")
        require(np.diff(self.places) > 0, "the network's classes are out of order")
        self.network.check_sizes(sizes, len(self.fitted_places))

    def with_classes(self, places: Indices, n_classes: int, priors: Floats) -> Self:
        return replace(self, places=places[self.places], n_classes=n_classes)

    def targets(self, rows: Rows) -> Floats:
        return self.network.observations.class_shares(rows)[:, self.fitted_places]

    def deviations(self, holdout: Holdout, points: Indices) -> Floats:
        return (holdout.labels[:, None] == self.fitted_places) - self.targets(holdout.rows)[points]

    def among_all(self, log_posteriors: Floats) -> Floats:
        if not self.abstains:
            return log_posteriors
        answers = np.full((len(log_posteriors), self.n_classes), np.nan)
        answers[:, self.places] = log_posteriors
        return answers


@dataclass(frozen=True, eq=False)
class LogisticNetwork(ClassNetwork):
    """Its one output is the log odds of the second class."""

    def check(self) -> None:
        require(self.places.shape == (2,), "a logistic network has two classes")

    @property
    def fitted_places(self) -> Indices:
        return self.places[1:]

    def answers(self, outputs: Floats) -> Floats:
        return self.among_all(log_expit(np.concatenate([-outputs, outputs], axis=1)))

    def expected(self, outputs: Floats) -> Floats:
        return expit(outputs)

    def slopes(self, outputs: Floats) -> Floats:
        return label_variances(outputs)


@dataclass(frozen=True, eq=False)
class IndicatorNetwork(ClassNetwork):
    """Its outputs estimate each class's probability, but may lie outside 0 to 1. A softmax calibrates them."""

    link: Floats  # (2,): see `linked`

    def check(self) -> None:
        require(self.link.shape == (2,), "a network's link is not valid")

    def answers(self, outputs: Floats) -> Floats:
        return self.among_all(linked(self.link, outputs))


def fit_class_network(
    training: Training, shares: Floats, boxes: Boxes, kernels: Kernels, context: FitContext
) -> Candidate:
    """`shares` are each point's: of the second class if there are two, and otherwise of each that has rows."""
    holdout, n_classes = training.holdout, training.rows.n_classes
    present = np.flatnonzero(training.rows.totals)
    expert: ClassNetwork
    if len(present) == 2:
        network, posterior = logistic_network(training, shares, boxes, kernels, context)
        expert = LogisticNetwork(network, present, n_classes)
        outputs, leverage, _ = expert.held_out_outputs(posterior, holdout)
    else:
        variances = (shares * (1 - shares)).sum(axis=1)
        scatter = training.scatter(variances, len(present))
        network, posterior = least_squares_network(training, shares, scatter, boxes, kernels, context.engine)
        expert = IndicatorNetwork(network, present, n_classes, USUAL_LINK)
        outputs, leverage, _ = expert.held_out_outputs(posterior, holdout)
        labels = np.searchsorted(present, holdout.labels)
        expert = replace(expert, link=fit_link(outputs, labels, training.fair_counts))
    usual_weight = _WEIGHT_IF_LOGISTIC if len(present) == 2 else _USUAL_WEIGHT
    return Candidate(expert, HeldOut(expert.answers(outputs), leverage), usual_weight)
