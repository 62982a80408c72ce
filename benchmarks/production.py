"""Compact models, ONNX, monotone effects and drift, beside LightGBM."""

import tempfile
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import onnxruntime
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import is_classifier
from sklearn.metrics import root_mean_squared_error

import parzen
from benchmarks.accuracy import log_loss
from benchmarks.common import best_times, folds, for_lightgbm, geometric_mean, load, print_table, run_parts, sets

MONOTONE = {
    "field-classification/taiwan-credit": {"LIMIT_BAL": -1, **{f"PAY_{month}": 1 for month in range(1, 7)}},
    "field-classification/hmda": {"pirat": 1, "lvrat": 1, "unemp": 1},
    "field-regression/king-county": {"sqft_living": 1, "grade": 1, "view": 1, "condition": 1, "bathrooms": 1},
}


def has_classes(y):
    return y.dtype.kind not in "fi"


def some_folds(X, y, count):
    return islice(folds(X, y, "classification" if has_classes(y) else "regression"), count)


def ours(y, **settings):
    return (parzen.PNNClassifier if has_classes(y) else parzen.GRNNRegressor)(n_jobs=1, **settings)


def lightgbm(y, **settings):
    return (LGBMClassifier if has_classes(y) else LGBMRegressor)(n_jobs=1, verbose=-1, **settings)


def answering(model):
    return model.predict_proba if is_classifier(model) else model.predict


def loss(model, X, truth):
    found = answering(model)(X)
    return log_loss(found, model.classes_, truth) if is_classifier(model) else root_mean_squared_error(truth, found)


def onnx_inputs(model, X):
    def values(column):
        series = X[column.name]
        return series.fillna("").astype(str).to_numpy(object) if column.levels else series.to_numpy(float)

    return {column.name: values(column) for column in model.schema_.used}


def exported(small, test):
    """The two files' kB, the session, and its worst difference: in a probability, or over the mean prediction."""
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "small.parzen"), Path(folder, "small.onnx")
        parzen.save(small, paths[0])
        parzen.to_onnx(small, paths[1])
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession(paths[1], options)
        sizes = [path.stat().st_size / 1000 for path in paths]
    expected = answering(small)(test)
    differences = np.abs(session.run(None, onnx_inputs(small, test))[-1] - expected)
    return sizes, session, differences.max() / (1 if is_classifier(small) else np.abs(expected).mean())


def compact_row(X, y):
    losses = []
    for train, targets, test, truth in some_folds(X, y, 3 if len(X) < 5000 else 1):
        full = ours(y).fit(train, targets)
        small = full.compact()
        losses.append([loss(small, test, truth), loss(full, test, truth)])
    sizes, session, difference = exported(small, test)

    typed = for_lightgbm(X)
    rival = lightgbm(y).fit(typed.loc[train.index], targets)
    one_row = partial(session.run, None, onnx_inputs(small, test[:1])), partial(answering(rival), typed[:1])
    times = best_times(one_row, 50)
    return [np.divide(*np.mean(losses, axis=0)), *sizes, difference, 1e6 * times[0], times[0] / times[1]]


def compact(data):
    folders = "field-classification", "field-regression"
    rows = {name: compact_row(X, y) for folder in folders for name, X, y in sets(data, folder)}
    figures = np.array(list(rows.values()))
    rows["median"] = np.median(figures, axis=0)
    rows["geometric mean"] = list(map(geometric_mean, figures.T))
    rows["worst"] = figures.max(axis=0)
    formats = ".3f", ".0f", ".0f", ".0e", ".0f", ".2f"
    header = ["set", "loss over the full model's", "file, kB", "ONNX, kB", "ONNX's worst difference"]
    lines = [[name, *map(format, row, formats)] for name, row in rows.items()]
    print_table("Compact models", [*header, "ONNX, µs for one row", "over LightGBM's"], lines)


def large(data):
    rows = []
    for name, X, y in sets(data, "large"):
        train, targets, test, truth = next(some_folds(X, y, 1))
        full = ours(y).fit(train, targets)
        small = full.compact()
        typed = for_lightgbm(X)
        rival = lightgbm(y).fit(typed.loc[train.index], targets)
        times = best_times([partial(answering(small), test), partial(answering(rival), typed.loc[test.index])])
        ratios = loss(small, test, truth) / loss(full, test, truth), 1e6 * times[0] / len(test), times[0] / times[1]
        rows.append([name, *(f"{each:.2f}" for each in ratios)])
    print_table("Large tables", ["set", "loss over the full model's", "µs a row", "over LightGBM's"], rows)


def monotone(data):
    rows = []
    for name, directions in MONOTONE.items():
        X, y = load(data, name)
        typed = for_lightgbm(X)
        losses = []
        for train, targets, test, truth in some_folds(X, y, 3):
            free = ours(y).fit(train, targets)
            bound = ours(y, monotonic_cst=directions).fit(train, targets)
            rival = lightgbm(y, monotone_constraints=[directions.get(column, 0) for column in X])
            rival.fit(typed.loc[train.index], targets)
            losses.append(
                [loss(bound, test, truth), loss(free, test, truth), loss(rival, typed.loc[test.index], truth)]
            )
        of_bound, *others = np.mean(losses, axis=0)
        rows.append([name.split("/")[1], len(directions), *(f"{of_bound / each:.3f}" for each in others)])
    print_table("Monotone loss", ["set", "columns", "over the free model's", "over monotone LightGBM's"], rows)


def drift(data):
    """Each number in turn, of those with over 50 values, is raised by a fifth of its standard deviation, or by 20%."""
    rng = np.random.default_rng(0)
    alarms, moved, scaled = [], [], []
    for folder in "field-classification", "field-regression":
        for _, X, _ in sets(data, folder):
            if len(X) < 6000:
                continue
            for _ in range(20):
                shuffled = X.iloc[rng.permutation(len(X))]
                batch, train = shuffled[:2000], shuffled[2000:]
                model = parzen.GRNNRegressor(1.0).fit(train, np.zeros(len(train)))
                alarms.append(bool(model.drift(batch).columns))
            for name in X.select_dtypes("number").loc[:, lambda numbers: numbers.nunique() > 50]:
                for found, values in (moved, batch[name] + 0.2 * X[name].std()), (scaled, batch[name] * 1.2):
                    found.append(model.drift(batch.assign(**{name: values})).columns[:1] == [name])
    rows = [["unchanged", len(alarms), f"{np.mean(alarms):.1%}"]]
    rows += [
        [what, len(found), f"{np.mean(found):.0%}"]
        for what, found in [("one column + 0.2 deviations", moved), ("one column x 1.2", scaled)]
    ]
    print_table("Batches of 2,000 rows", ["batch", "trials", "flagged, with that column first"], rows)


if __name__ == "__main__":
    run_parts(__doc__, compact, large, monotone, drift)
