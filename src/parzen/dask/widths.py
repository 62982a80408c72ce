"""Widths for all the rows, from the stand-ins in `sample`."""

import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from parzen.bandwidth.likelihood import typical_spreads
from parzen.bandwidth.paper import paper_rule
from parzen.bandwidth.spacing import spacing_factors
from parzen.bandwidth.spread import RULES_OF_THUMB, class_spreads, scott_factor
from parzen.dask.sample import Quota
from parzen.engine import Floats
from parzen.kernels.model import KernelModel, Selection
from parzen.kernels.view import View
from parzen.tables.rows import Rows, effective_count
from parzen.tables.schema import Schema


def choose_widths(
    estimator: Any, schema: Schema, sample: Rows, moments: Rows, quota: Quota, unit: float
) -> tuple[KernelModel, Floats]:
    """A model without shards, still with the sample's totals and range of targets, and its `bandwidth_`."""
    rule = estimator.bandwidth if isinstance(estimator.bandwidth, str) else "fixed"
    # The sample tells what share of their sum the weights are worth.
    worth = effective_count(sample.given_weights, unit) / sample.totals.sum()
    extra = {"validation": None} if is_classifier(estimator) else {"count": worth * moments.totals.sum()}

    def chosen_on(rows: Rows) -> Selection:
        return estimator._first_model(schema, rows, 1.0, **extra).selection

    if (quota.taken == quota.sizes).all():
        selection = chosen_on(sample)
    elif rule == "auto":
        selection = _narrowed(chosen_on(sample), sample, quota)
    elif rule in ("fixed", "std", *RULES_OF_THUMB):  # they need only counts and spreads
        selection = chosen_on(moments)
    else:
        selection = _paper_rule(estimator, sample, moments, quota)
    on_sample = copy.copy(estimator)
    on_sample.schema_, on_sample.model_ = schema, KernelModel.of(selection, sample)
    return replace(on_sample.model_, shards=()), on_sample.bandwidth_


def _narrowed(selection: Selection, sample: Rows, quota: Quota) -> Selection:
    growth = _growth(sample, quota.sizes.sum(), quota.taken.sum(), slice(None))
    narrow = _narrowed_view if selection.learned else _narrowed_density
    return replace(selection, views=tuple(narrow(view, sample, growth) for view in selection.views))


def _growth(sample: Rows, size: int, taken: int, members: slice) -> float:
    """How many times more distinct rows there are than in the sample. Copies afford no narrower kernels.

    By Good and Turing's estimate, a further row is new as often as a sampled one is alone.
    """
    alone = np.count_nonzero(np.bincount(sample.merged_into, minlength=len(sample.points))[members] == 1)
    return 1 + (size - taken) * alone / max(taken, 1) / max(len(sample.points[members]), 1)


def _narrowed_view(view: View, sample: Rows, growth: float) -> View:
    """Shrinks at the rate that is best in theory, rows^(-1 / (d + 4)), with d the coordinates that count."""
    spreads = view.scales[0] * view.transform(sample.points).std(axis=0)
    dimension = spreads.sum() ** 2 / max((spreads**2).sum(), 1e-300)
    return replace(view, scales=view.scales / scott_factor(growth, dimension))


def _narrowed_density(view: View, sample: Rows, growth: float) -> View:
    """At the same rate, but never below half the step that a column was rounded to."""
    widths, varies = 1 / view.scales[0], np.ptp(sample.points, axis=0) > 0
    _, steps = typical_spreads(sample, widths, np.random.default_rng(0))
    narrowed = np.clip(widths * scott_factor(growth, int(varies.sum())), np.minimum(steps / 2, widths), None)
    return View.gaussian(view.transform.columns, np.where(varies, narrowed, widths)[None])


def _paper_rule(estimator: Any, sample: Rows, moments: Rows, quota: Quota) -> Selection:
    """Searched on the sample with the true spreads. The spacing follows its own law out to all the rows."""
    columns, spreads = class_spreads(moments, keep_constant=estimator._numbers_only)
    found = paper_rule(estimator.bandwidth, sample, columns, spreads, estimator._engine(), estimator._rng())
    if not len(found.spacing):
        return found
    counts = enumerate(zip(quota.sizes, quota.taken, strict=True))
    growths = np.array([_growth(sample, size, taken, sample.members(label)) for label, (size, taken) in counts])
    dimensions = np.nan_to_num(found.intrinsic_dimension, nan=max(len(columns), 1))
    spacing = found.spacing * growths ** (-1 / dimensions)
    widths = (spacing_factors(spacing) / spacing_factors(found.spacing))[:, None] / found.views[0].scales
    return replace(found, views=(View.gaussian(columns, widths),), spacing=spacing)
