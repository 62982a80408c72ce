"""The digest of each kind of model's training data."""

from typing import Any

from parzen.compact.stacks import Compact
from parzen.insight.provenance import digest_of, digest_of_rows
from parzen.memo import once_per_model
from parzen.model.stack import Stack
from parzen.targets.stack import TargetStack


@once_per_model
def training_digest(model: Any) -> str:
    """Empty for a model whose rows are on a cluster."""
    if isinstance(model, Compact):
        return model.summary.digest
    if not isinstance(model, Stack):
        index = model.index
        return digest_of(
            model.schema, [index.points, index.counts, index.starts, getattr(model, "targets", index.starts)]
        )
    if not model.shards or model.others is not None:
        return ""
    targets = model.targets_as_given if isinstance(model, TargetStack) else model.rows.given_targets
    return digest_of_rows(model.rows, targets, model.weight_unit)
