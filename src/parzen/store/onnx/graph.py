"""A whole estimator's graph: its inputs, its answers and its decision."""

from typing import Any

import numpy as np
import spox
import spox.opset.ai.onnx.v18 as op

from parzen.estimators.decision import DecisionRule
from parzen.store.onnx.answers import answers
from parzen.store.onnx.points import stored_values
from parzen.store.onnx.tensor import Tensor, apply, looked_up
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
    scores = posteriors if rule.costs is None else posteriors @ -rule.costs
    labels = classes if classes.dtype.kind in "biuf" else np.array(label_texts(classes))
    prediction = looked_up(labels, apply(op.arg_max, scores, axis=1, keepdims=0))
    return {"prediction": prediction, "probabilities": posteriors}
