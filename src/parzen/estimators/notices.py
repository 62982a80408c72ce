"""Tells a Python user what the model decided about their data. The command line prints the same as notes."""

import sys
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from parzen.engine import Indices
from parzen.errors import (
    CodedGapWarning,
    DataWarning,
    DetectionLimitWarning,
    ExtremeTargetWarning,
    GroupWarning,
    IgnoredColumnWarning,
    LongTextWarning,
    listed,
    quoted,
)
from parzen.model.grouping import Fitted
from parzen.tables.labels import rows_with_limits
from parzen.tables.surprises import DESCRIPTIONS, Surprise
from parzen.targets.stack import TargetStack
from parzen.text.ngrams import MOST_CHARACTERS

_MOST_NAMED = 8
_PACKAGE = str(Path(__file__).parents[1])


def warn_of_fit(fitted: Fitted, before: Fitted | None = None) -> None:
    """After a partial fit, only of what is new."""
    earlier = () if before is None else decisions(before, _positions)
    known = {str(warning) for warning in earlier}
    for warning in decisions(fitted, _positions):
        if str(warning) not in known:
            _warn(warning)


def warn_of_targets(y: Any) -> None:
    rows = rows_with_limits(y)
    if len(rows):
        _warn(limited_targets(rows, _positions(rows)))


def limited_targets(rows: Indices, spelled: str) -> DetectionLimitWarning:
    cause = f"The target is a detection limit in {spelled}, and the limit stands in for it."
    remedy = "Predictions there are of the limit, not of the true value: write another number if you know better."
    return DetectionLimitWarning(f"{cause} {remedy}", (), rows)


def warn_of_queries(surprises: Iterable[Surprise]) -> None:
    """Once for each kind, however many columns and batches there are."""
    found: dict[type[DataWarning], dict[str, list[Indices]]] = defaultdict(lambda: defaultdict(list))
    for kind, column, positions in surprises:
        found[kind][column].append(positions)
    for kind, by_column in found.items():
        all_positions = list(chain.from_iterable(by_column.values()))
        rows = np.unique(np.concatenate(all_positions))
        columns = list(by_column)
        subject = "Column" if len(columns) == 1 else "Each of"
        _warn(kind(f"{subject} {listed(columns)} {DESCRIPTIONS[kind]} in {_positions(rows)}.", columns, rows))


def decisions(fitted: Fitted, spelled: Callable[[Indices], str]) -> Iterator[DataWarning]:
    """`spelled` names some training rows, from their positions."""
    model, grouping = fitted
    ignored = [column for column in model.schema.columns if column.kind == "ignored"]
    if ignored:
        reasons = _some([f"{quoted(column.name)} ({column.note})" for column in ignored])
        yield IgnoredColumnWarning(f"The model ignores {reasons}.", [column.name for column in ignored])

    limited = [column.name for column in model.schema.columns if column.limits]
    if limited:
        yield DetectionLimitWarning(f"Detection limits in {listed(limited)} are numbers: the limit stands in.", limited)

    coded = [column for column in model.schema.columns if column.codes]
    if coded:
        codes = _some([f"{_numbers(column.codes)} in {quoted(column.name)}" for column in coded])
        yield CodedGapWarning(f"Took {codes} for a gap.", [column.name for column in coded])

    cut = [column.name for column in model.schema.columns if column.n_cut]
    if cut:
        yield LongTextWarning(f"Read only the first {MOST_CHARACTERS:,} characters of a cell in {listed(cut)}.", cut)

    if grouping is not None and not grouping.are_given and len(grouping.key):
        names = [model.schema.used[at].name for at in grouping.key]
        message = f"Rows that agree in {listed(names)} are taken for one group, since their errors agree too."
        yield GroupWarning(f"{message} Give groups= to overrule this.", names)

    if isinstance(model, TargetStack):
        yield from _about_targets(model, spelled)


def _about_targets(model: TargetStack, spelled: Callable[[Indices], str]) -> Iterator[DataWarning]:
    if len(model.target_codes):
        rows = model.coded_rows
        left_out = f", and left out {spelled(rows)}" if len(rows) else ""
        codes = np.unique(np.nanmax(model.target_codes, axis=1))
        yield CodedGapWarning(f"Took {_numbers(codes)} in the target for a gap{left_out}.", (), rows)
    if len(model.extremes.rows):
        rows = model.extremes.rows
        cause = f"The target is extreme in {spelled(rows)}, and the columns do not explain it."
        remedy = "The excess is spread over all rows, but a lone absurd value is first pulled in to the next."
        yield ExtremeTargetWarning(f"{cause} {remedy}", (), rows)


def _numbers(values: Iterable[float]) -> str:
    return " and ".join(f"{value:.7g}" for value in values)


def _positions(rows: Indices) -> str:
    subject = "the row at position" if len(rows) == 1 else "the rows at positions"
    return f"{subject} {_some(rows.tolist())}"


def _some(items: list) -> str:
    rest = f" and {len(items) - _MOST_NAMED:,} more" if len(items) > _MOST_NAMED else ""
    return ", ".join(map(str, items[:_MOST_NAMED])) + rest


def _warn(warning: DataWarning) -> None:
    """At the user's own line, however deep in the package this is."""
    frame = sys._getframe()
    level = 1
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
        level += 1
    warnings.warn(warning, stacklevel=level)
