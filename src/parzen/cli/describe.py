"""`parzen inspect`."""

from typing import Any

import numpy as np

from parzen.cli.models import SavedModel, class_names
from parzen.cli.terminal import counted, say, show_json, show_table, show_warnings
from parzen.compact.stacks import Compact
from parzen.errors import listed
from parzen.tables.columns import Column

_MACHINE_SETTINGS = ("device", "n_jobs", "verbose")
_CHOSEN = ("n_neighbors_", "degree_", "temperature_", "bandwidth_", "spacing_", "intrinsic_dimension_")


def describe(saved: SavedModel, as_json: bool) -> None:
    facts = _facts(saved)
    if as_json:
        show_json(facts)
        return
    held = "The file is compact, and holds none of them." if facts["compact"] else "The file contains them."
    say(f"{facts['estimator']}, fitted on {counted(facts['rows'], 'row')} by parzen {facts['version']}. {held}")
    say(f"Digest of the training data: {facts['digest']}")
    if saved.origin:
        say(f"Training file: {saved.origin.file}")
    if facts["targets"]:
        say(f"Target: {listed(facts['targets'])}")
    settings = [f"{key}={_brief(value)}" for key, value in facts["parameters"].items()]
    say("Settings: " + ", ".join(settings))
    for key, value in facts["chosen"].items():
        say(f"Fitted {key}: {_brief(value)}")
    if facts["pairs"]:
        say("Found to matter together: " + "; ".join(facts["pairs"]))

    say()
    lines = []
    for column in facts["columns"]:
        remarks = [listed(column["levels"]), column["note"]]
        lines.append([column["name"], column["kind"], "; ".join(filter(None, remarks))])
    show_table(["Column", "Kind", "Levels and notes"], lines, left=range(3))
    if facts["classes"]:
        say()
        show_table(["Class", "Share"], [[each["name"], f"{each['share']:.1%}"] for each in facts["classes"]])
    show_warnings(facts["warnings"])


def _facts(saved: SavedModel) -> dict[str, Any]:
    model, origin = saved.estimator, saved.origin
    record = model.model_
    is_compact = isinstance(record, Compact)
    classes = []
    if saved.task == "classify":
        shares = zip(class_names(model), record.priors, strict=True)
        classes = [{"name": name, "share": share} for name, share in shares]
    return {
        "estimator": type(model).__name__,
        "task": saved.task,
        "rows": record.summary.n_rows if is_compact else record.n_given,
        "compact": is_compact,
        **model.provenance_._asdict(),
        "training_file": origin and origin.file,
        "target": (origin and origin.target) or None,
        "targets": origin.targets if origin else [],
        "parameters": {key: value for key, value in model.get_params().items() if key not in _MACHINE_SETTINGS},
        "chosen": {key.rstrip("_"): getattr(model, key) for key in _CHOSEN if hasattr(model, key)},
        "columns": [
            {"name": column.name, "kind": column.kind, "levels": _levels(column), "note": column.note}
            for column in model.schema_.columns
        ],
        "pairs": model.schema_.pair_formulas,
        "classes": classes,
        "warnings": saved.caveats,
    }


def _levels(column: Column) -> list[str]:
    """Those of text are only hashes."""
    return [] if column.kind == "text" else list(column.levels)


def _brief(value: Any) -> str:
    if getattr(value, "size", 1) > 1:
        if value.size > 8:
            return f"{value.size:,} values, which --json lists"
        lines = []
        for row in np.atleast_2d(value):
            lines.append(", ".join(f"{each:.4g}" for each in row))
        return "[" + "; ".join(lines) + "]"
    return f"{value:.4g}" if isinstance(value, float) else str(value)
