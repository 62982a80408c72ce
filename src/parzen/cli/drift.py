"""`parzen drift`."""

from typing import Any

import numpy as np
import polars as pl

from parzen.cli.models import SavedModel, class_names, features_for
from parzen.cli.terminal import counted, say, show_json, show_table, working
from parzen.errors import InputError, listed, quoted
from parzen.insight.drift import LEVEL, Drift
from parzen.io.options import ReadOptions


def drift(saved: SavedModel, data: str, reading: ReadOptions, as_json: bool) -> None:
    model = saved.estimator
    if not hasattr(model, "drift"):
        raise InputError(f"{type(model).__name__} has no drift", "Fit with --method pnn", file=saved.file)
    with working("Comparing"):
        frames = [batch.frame for batch in saved.batches(data, reading)]
        X = features_for(model, pl.concat(frames, how="vertical_relaxed"))
        if X.is_empty():
            raise InputError("has no rows", file=data)
        found = model.drift(X)

    columns = [
        {"name": X.columns[at], "share": found.shares[at], "p_value": found.p_values[at]}
        for at in np.argsort(-found.shares, kind="stable")
    ]
    movements = _movements(saved, found)
    if as_json:
        facts = {"rows": len(X), "p_value": found.p_value, "differs": found.p_value <= LEVEL, "drifted": found.columns}
        show_json(facts | {"columns": columns, "predictions": movements})
        return

    subject = f"These {counted(len(X), 'row')}" if len(X) > 1 else "This row"
    if found.columns:
        say(f"{subject}: unlike the training rows, in {listed(found.columns)} (p {_p(found.p_value)}).")
        say()
        lines = [[each["name"], f"{each['share']:.0%}", _p(each["p_value"])] for each in columns[: len(found.columns)]]
        show_table(["Column", "Share of the evidence", "p"], lines)
    else:
        say(f"{subject}: no sign of a difference from the training rows (p {_p(found.p_value)}).")
    if movements:
        say()
        lines = [[each["name"], f"{each['training']:,.4g}", f"{each['batch']:,.4g}"] for each in movements]
        show_table(["Mean prediction", "In training", "Here"], lines)


def _movements(saved: SavedModel, found: Drift) -> list[dict[str, Any]]:
    if saved.task == "density":
        return []
    if saved.task == "classify":
        names = [f"probability of {quoted(name)}" for name in class_names(saved.estimator)]
    else:
        names = saved.origin.targets if saved.origin else [f"target {at + 1}" for at in range(saved.n_targets)]
    means = zip(names, np.ravel(found.before), np.ravel(found.after), strict=True)  # type: ignore[arg-type]
    return [{"name": name, "training": before, "batch": after} for name, before, after in means]


def _p(value: float) -> str:
    return "< 0.0001" if value < 1e-4 else f"{value:.2g}"
