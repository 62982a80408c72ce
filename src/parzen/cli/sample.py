"""`parzen sample`."""

from collections.abc import Iterator
from typing import Any
from zoneinfo import available_timezones

import numpy as np
import polars as pl

from parzen.chunking import VALUES_AT_ONCE
from parzen.cli.models import SavedModel
from parzen.cli.predict import write_results
from parzen.cli.training import blaming
from parzen.engine import Floats
from parzen.errors import InputError, quoted
from parzen.io.atomic import check_output
from parzen.tables.looks import Look, Type
from parzen.tables.spelling import CLOCK

_DAY = 86_400


def sample(saved: SavedModel, count: int, settings: list[str], seed: int | None, output: str, as_json: bool) -> None:
    model = saved.estimator
    if not hasattr(model, "sample_table"):
        raise InputError(
            f"a {type(model).__name__} cannot be sampled", "Fit without --target or --method", file=saved.file
        )
    check_output(output, [saved.file])
    given = dict(map(_setting, settings))
    rng = np.random.default_rng(seed)
    model.look_ = as_a_file(model)
    used = [column.name for column in model.schema_.used]
    step = max(VALUES_AT_ONCE // model.n_features_in_, 1)

    def frames() -> Iterator[pl.DataFrame]:
        with blaming(saved.file):
            for first in range(0, count, step):
                yield model.sample_table(min(step, count - first), given, rng)[used]

    write_results(frames(), "Drew", output, [saved.file], as_json)


def _setting(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign:
        raise InputError(f"--given {quoted(text)} has no '='", "Write it like soil=clay, or soil= for a gap")
    return name.strip(), value.strip()


def as_a_file(model: Any) -> Look:
    """How the model is to give out rows that will be written."""
    return Look("polars", list(model.feature_names_in_), _types(model))


def _types(model: Any) -> tuple[Type, ...]:
    """A file has no types of its own, so whole numbers and whole days are told by their values."""
    types = [Type("")] * model.n_features_in_
    times = [spelling.column for spelling in model.schema_.spellings if spelling.unit == CLOCK]
    zones = {spelling.column: spelling.zone for spelling in model.schema_.spellings}
    for place, column, values in zip(
        model.schema_.places, model.schema_.used, model.model_.rows.points.T, strict=False
    ):
        if column.kind == "category" or column.name in times:
            types[place] = Type("String")
        elif zone := zones.get(column.name) or model.look_.types[place].zone:
            is_named = zone in available_timezones()  # polars has no zone such as +05:30
            types[place] = Type("Datetime" if is_named else "String", zone)
        elif column.kind == "date":
            types[place] = Type("Date" if _are_multiples(values, _DAY) else "")
        else:
            types[place] = Type("Int64" if _are_multiples(values, 1) else "")
    return tuple(types)


def _are_multiples(values: Floats, unit: int) -> bool:
    """Gaps aside. From 2^53 up, every float is whole, so that tells nothing."""
    remainders = np.nan_to_num(values % unit)
    largest = np.nanmax(np.abs(values), initial=0)
    return not remainders.any() and largest < 2**53
