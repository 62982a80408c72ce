"""`parzen suggest`."""

from typing import Any

import polars as pl

from parzen.cli.answers import beside
from parzen.cli.models import SavedModel, features_for, used_columns
from parzen.cli.predict import write_results
from parzen.cli.sample import as_a_file
from parzen.cli.training import blaming
from parzen.errors import InputError
from parzen.io.atomic import check_output
from parzen.io.options import ReadOptions
from parzen.tables.table import parse_number


def suggest(
    saved: SavedModel,
    count: int,
    settings: dict[str, Any],
    candidates: str | None,
    reading: ReadOptions,
    keep: list[str],
    output: str,
    as_json: bool,
) -> None:
    """`settings` are the goal, as it was typed, the target and the coverage."""
    model = saved.estimator
    if not hasattr(model, "suggest"):
        remedy = "Fit an amount, with --method pnn"
        raise InputError(f"a {type(model).__name__} makes no suggestions", remedy, file=saved.file)
    if keep and candidates is None:
        raise InputError("--keep needs --candidates")
    inputs = [saved.file] if candidates is None else [saved.file, candidates]
    check_output(output, inputs)
    wanted = parse_number(settings["goal"])
    settings = settings if wanted is None else settings | {"goal": wanted}

    def frames() -> Any:
        with blaming(candidates or saved.file):
            if candidates is None:
                yield _within_the_table(model, count, settings)
            else:
                yield _among(saved, candidates, reading, keep, count, settings)

    write_results(frames(), "Suggested", output, inputs, as_json)


def _within_the_table(model: Any, count: int, settings: dict[str, Any]) -> pl.DataFrame:
    model.look_ = as_a_file(model)
    ignored = [column.name for column in model.schema_.columns if column.kind in ("ignored", "text")]
    return model.suggest(count, **settings).drop(ignored)


def _among(
    saved: SavedModel, file: str, reading: ReadOptions, keep: list[str], count: int, settings: dict[str, Any]
) -> pl.DataFrame:
    """With each one's row number, and its cells as the file has them."""
    model = saved.estimator
    used = [column.name for column in used_columns(model)] if saved.named else []
    batches = list(saved.batches(file, reading, list(dict.fromkeys([*keep, *used]))))
    features = features_for(model, pl.concat([batch.frame for batch in batches]))
    positions, results = model._chosen_among(features, count, **settings)
    rows = pl.concat([batch.rows for batch in batches]).gather(positions)
    cells = pl.concat([batch.kept for batch in batches])[positions] if keep or used else pl.DataFrame()
    return beside(cells, pl.DataFrame({"row": rows, **results}))
