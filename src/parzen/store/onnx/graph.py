"""A whole estimator's graph: its inputs, its answers and its decision."""

from typing import Any

import numpy as np
import spox
import spox.opset.ai.onnx.v18 as op

from parzen.estimators.decision import DecisionRule
from parzen.store.onnx.answers import answers
from parzen.store.onnx.points import stored_values
from parzen.store.onnx.tensor import Tensor, apply, looked_up, where
from parzen.tables.table import label_texts


def graph_of(model: Any) -> Any:
    """An `onnx.ModelProto`."""
    schema = model.schema_
    inputs = {each.name: spox.argument(spox.Tensor(str if each.levels else float, ("rows",))) for each in schema.used}
    found = answers(model.model_, stored_values(schema, list(map(Tensor, inputs.values()))))
    if hasattr(model, "classes_"):
        outputs = _decision(model, found)
    else:
        outputs = {"prediction": found.reshape(-1, *model.target_shape_)}
    return spox.build(inputs, {name: each.var for name, each in outputs.items()})


def _decision(model: Any, probabilities: Tensor) -> dict[str, Tensor]:
    rule = DecisionRule.of_fitted(model)
    classes = model.classes_
    weighted = probabilities.reshape(-1, len(classes)) * np.exp(rule.log_factors)
    posteriors = weighted / weighted.sum(1, keepdims=True)
    scores = _scores(rule, posteriors, len(classes))
    labels = classes if classes.dtype.kind in "biuf" else np.array(label_texts(classes))
    prediction = looked_up(labels, apply(op.arg_max, scores, axis=1, keepdims=0))
    return {"prediction": prediction, "probabilities": posteriors}


def _scores(rule: DecisionRule, posteriors: Tensor, n_classes: int) -> Tensor:
    """In the order of `DecisionRule.scores`."""
    if not rule.thresholds:
        return posteriors if rule.costs is None else posteriors @ -rule.costs
    thresholds = np.zeros(n_classes)
    thresholds[list(rule.thresholds)] = list(rule.thresholds.values())
    likeliest_other = apply(op.reduce_max, posteriors * (1.0 * (thresholds == 0)), [1])
    return posteriors / where(thresholds > 0, thresholds * (1 - 1e-12), likeliest_other + 1e-300)
