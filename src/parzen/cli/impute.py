"""`parzen impute`."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from parzen.cli.models import SavedModel, features_for
from parzen.cli.predict import write_results
from parzen.cli.terminal import counted, note
from parzen.cli.training import blaming
from parzen.errors import InputError, listed
from parzen.io.atomic import check_output
from parzen.io.options import ReadOptions
from parzen.io.respelling import dates_like, numbers_like
from parzen.io.stream import Batch
from parzen.tables.filling import Gaps, filled_series, gaps_of
from parzen.tables.spelling import Spelling
from parzen.tables.table import read_table


def impute(
    saved: SavedModel, data: str, reading: ReadOptions, draw: bool, seed: int | None, output: str, as_json: bool
) -> None:
    model = saved.estimator
    if not hasattr(model, "impute") or model.schema_.numbers_only:
        remedy = "Fit a density, without --target, --method or --bandwidth"
        raise InputError("this model cannot fill gaps", remedy, file=saved.file)
    if seed is not None and not draw:
        raise InputError("--seed goes with --draw", "Without that, every run gives the same values")
    inputs = [saved.file, data]
    check_output(output, inputs)
    rng = np.random.default_rng(seed)
    counts = Counter[str]()

    def frames() -> Iterator[pl.DataFrame]:
        for batch in saved.batches(data, reading, to_fill=True):
            with blaming(batch.file):
                gaps = _gaps_in(batch, model, draw, rng)
            counts.update({each.column.name: len(each.rows) for each in gaps})
            filled = _filled(batch, gaps, model)
            yield _with_numbers(filled, batch) if output.lower().endswith(".xlsx") else filled

    write_results(frames(), "Read", output, inputs, as_json)
    note(f"Filled {counted(counts.total(), 'gap')}" + (f", in {listed(list(counts))}." if counts else "."))


def _gaps_in(batch: Batch, model: Any, draw: bool, rng: np.random.Generator) -> list[Gaps]:
    if batch.frame.is_empty():
        return []
    schema = model.schema_
    X = features_for(model, batch.frame)
    completed = model.impute(X, draw=draw, random_state=rng)
    points, filled = (schema.encode(read_table(each)) for each in (X, completed))
    return list(gaps_of(points, filled, schema, model.look_))


def _filled(batch: Batch, gaps: list[Gaps], model: Any) -> pl.DataFrame:
    """All the file's columns. Those that it stores with a type keep it, and text is written like the other cells."""
    assert batch.whole is not None
    cells, names = batch.whole
    columns = {each.name: each for each in cells}
    spellings = {spelling.column: spelling for spelling in model.schema_.spellings}

    for each in gaps:
        name = each.column.name
        column = columns[names[name]]
        if column.dtype == pl.String and each.column.kind != "category":
            spelling = spellings.get(name, Spelling(name, clock=each.column.clock))
            column = column.clone().scatter(each.rows, _texts(each, column, spelling))
        else:
            column = filled_series(column, each)
        columns[names[name]] = column
    return pl.DataFrame(columns)


def _with_numbers(filled: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    """A sheet cannot sum text. So a column of amounts becomes numbers, unless that would lose a unit or a limit."""
    assert batch.whole is not None
    cells, names = batch.whole
    for read in batch.frame.select(pl.col(pl.Float64)):
        name = names[read.name]
        if cells[name].dtype == pl.String:
            is_plain = _as_numbers(cells[name]).eq_missing(read) | read.is_null()
            numbers = _as_numbers(filled[name])
            if is_plain.all() and numbers.null_count() == filled[name].null_count():
                filled = filled.with_columns(numbers)
    return filled


def _as_numbers(texts: pl.Series) -> pl.Series:
    return texts.str.strip_chars().str.replace(",", ".").cast(pl.Float64, strict=False)


def _texts(gaps: Gaps, column: pl.Series, spelling: Spelling) -> list[str]:
    is_present = ~np.isnan(gaps.present)
    cells = column.filter(is_present).str.strip_chars()
    values, read = pl.Series(gaps.stored), pl.Series(gaps.present[is_present])
    if gaps.column.kind == "number":
        return numbers_like(values, cells, read, spelling)
    return dates_like(_as_dates(values), cells, _as_dates(read), spelling)


def _as_dates(seconds: pl.Series) -> pl.Series:
    return (seconds * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us"))
