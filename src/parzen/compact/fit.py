"""Makes a compact model: the usual recipe under a constraint, then lessons from the full model, and the rows go."""

from collections.abc import Callable
from dataclasses import fields, replace
from operator import attrgetter
from typing import Any

import numpy as np

from parzen.compact.distil import distilled
from parzen.compact.pooling import with_rare_levels_pooled
from parzen.compact.stacks import Compact, CompactClassStack, CompactTargetStack
from parzen.compact.summary import Summary
from parzen.engine import Engine
from parzen.errors import InputError
from parzen.model.census import Census
from parzen.model.grouping import Fitted
from parzen.model.history import History
from parzen.model.prototypes import LEAST_ROWS, coarsened
from parzen.model.stack import Stack
from parzen.model.stand_ins import stand_ins_for
from parzen.network.expert import NetworkExpert
from parzen.recipes.request import Request
from parzen.tables.rows import Rows
from parzen.targets.separate import SeparateStack
from parzen.targets.stack import Extremes, TargetStack
from parzen.validation.holdout import observations_of
from parzen.validation.observations import Observations

_FEWEST_ROWS = 2 * LEAST_ROWS
_ROUNDING = 1.5e-5  # at the prototypes, which leaves room for 1e-4 at any row


def compacted(fitted: Fitted, recipe: Callable[[Rows, Request], Stack], request: Request, digest: str) -> Compact:
    if isinstance(fitted.model, SeparateStack):
        raise InputError("these targets have gaps, so each has a model of its own", "Fit and compact one for each")
    if not fitted.model.totals.all():
        raise InputError("a class has no rows, so a compact model cannot learn it", "Fit without that class")
    teacher = _teacher(fitted)
    rows = teacher.rows
    if isinstance(teacher, TargetStack):
        rows = replace(rows, given_targets=teacher.targets_as_given)
    if observations_of(rows).sum() < _FEWEST_ROWS:
        raise InputError(f"a compact model needs at least {_FEWEST_ROWS} different rows")

    rows, others = with_rare_levels_pooled(rows, teacher.others, kept_whole=list(request.constraints.directions))
    constraints = replace(request.constraints, is_compact=True)
    stack = replace(recipe(rows, replace(request, others=others, constraints=constraints)), others=None)
    if not isinstance(stack.experts[0], NetworkExpert):
        cause = "too little varies in these rows for a compact model to be learned"
        raise InputError(cause, "It needs targets that vary, and five or more different settings of the columns")
    n_rows = _count(rows) + (0 if others is None else others.merged(lambda *counts: sum(counts), _count))
    stack = distilled(stack, teacher, request.constraints, request.engine, n_rows - _count(rows))
    if isinstance(stack, TargetStack):
        stack = replace(stack, target_codes=fitted.model.target_codes)
    if others is not None:
        stack = _in_proportion(stack)
    return _without_rows(stack, Summary.of(stack, request.engine, digest, n_rows))


def _count(rows: Rows) -> int:
    return int(np.count_nonzero(rows.given_weights))


def _in_proportion(stack: Stack) -> Stack:
    """A sample has more than its share of a rare class, whose rows get less weight for that."""
    rows = stack.rows
    rates = rows.totals / stack.totals
    factors = rates.min() / rates
    return replace(stack, shards=(replace(rows, given_weights=rows.given_weights * factors[rows.given_labels]),))


def is_exact_in_float32(stack: Compact, engine: Engine) -> bool:
    """To well within what ONNX must match. A very smooth fit has large coefficients that cancel."""
    points = stack.schema.with_derived(stack.summary.prototypes)
    narrow = stack.answers(replace(engine, dtype="float32"), points)
    wide = stack.answers(replace(engine, dtype="float64"), points)
    # A probability moves a quarter as far as its log odds.
    units = np.abs(wide).mean(axis=0) if stack.n_targets else 4.0
    return bool((np.abs(narrow - wide) <= _ROUNDING * units).all())


def _teacher(fitted: Fitted) -> Stack:
    """The model for new groups, unless a column names groups that are mostly large enough to be kept."""
    stack, grouping = fitted
    if grouping is not None and grouping.second is not None and len(grouping.key):
        _, sizes = Census.among(stack.rows, stack.others, attrgetter("groups"))
        are_large = np.average(sizes >= LEAST_ROWS, weights=sizes) > 0.5
        if not (len(grouping.hidden) and are_large):
            return grouping.second
    return stack


def _without_rows(stack: Stack, summary: Summary) -> Compact:
    (expert,) = stack.experts
    coefficients = expert.network.coefficients.astype(np.float32).astype(float)  # half the room in a file
    no_observations = Observations(np.empty(0, np.intp), np.empty(0))
    network = replace(expert.network, coefficients=coefficients, observations=no_observations, inverse_root=None)
    no_ranges = np.full_like(stack.history.ranges, np.nan)
    kept: dict[str, Any] = {field.name: getattr(stack, field.name) for field in fields(stack)} | {
        "experts": (replace(expert, network=network),),
        "shards": (),
        "history": History(summary.n_rows, stack.history.had_rows, no_ranges),
        "stand_ins": stand_ins_for(_coarse(stack.rows)),
        "summary": summary,
    }
    if isinstance(stack, TargetStack):
        kept["extremes"] = Extremes.none()
        return CompactTargetStack(**kept)
    return CompactClassStack(**kept)


def _coarse(rows: Rows) -> Rows:
    """For the stand-ins, which only a column without gaps has."""
    points = rows.points.copy()
    for at in np.flatnonzero(~rows.schema.is_category):
        if not np.isnan(points[:, at]).any():
            points[:, at] = coarsened(points[:, at])
    return replace(rows, points=points)
