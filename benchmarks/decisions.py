"""The questions after `predict` against LightGBM and shap, and the command line's priors against Python's."""

import copy
import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import shap

import parzen
from benchmarks.common import best_times, folds, load, print_table, run_parts, timed
from benchmarks.rivals import Fold
from parzen import PNNClassifier

_ROWS, _EXACT_ROWS = 1000, 60
_LONG_TABLES = [
    ("bank-marketing-full", 47_000),
    ("protein-casp", 47_000),
    ("road-injury", 47_000),
    ("flights-delay", 47_000),
    ("flights-delay", 200_000),
]


def first_times(model, row):
    """Of the first `explain` and interval: after the fit, and after a load."""
    with tempfile.TemporaryDirectory() as folder:
        parzen.save(model, path := Path(folder, "model"))
        times = []
        for method in {"explain", "predict_interval"} & set(dir(model)):
            askers = getattr(copy.copy(model), method), getattr(parzen.load(path), method)
            times.append([timed(lambda ask=ask: ask(row))[0] for ask in askers])
    return np.max(times, axis=0)


def found_of_largest(model, rows):
    """The share of the five largest that `explain` finds, and their weight. For many rows, it weighs them all."""
    found, every = model.explain(rows), model.explain(rows, 300)
    is_same = found.rows[:, :, None] == every.rows[:, None]
    weight = (is_same * every.shares[:, None]).sum() / every.shares[:, :5].sum()
    return f"{is_same[:, :, :5].any(axis=2).mean():.0%}", f"{weight:.1%}"


def questions_row(data, name, most_rows):
    fold = Fold(*load(data, f"large/{name}"))
    kept = np.sort(np.random.default_rng(0).permutation(len(fold.y))[:most_rows])
    fold.train, fold.y, fold.test = fold.train[kept], fold.y[kept], fold.test[:: len(fold.test) // _ROWS][:_ROWS]
    _, warm, test = fold.ours(every=len(kept) // 6000)  # loads the compiled loops
    warm.__self__.explain(test[:2])
    seconds, predict, test = fold.ours()
    model = predict.__self__
    firsts = first_times(model, test[:1]) / seconds

    _, rival, their_test = fold.lightgbm()
    works = [
        lambda: rival.__self__.predict(their_test[:500], pred_contrib=True),
        lambda: model.contributions(test[:64]),
        lambda: model.explain(test),
    ]
    theirs, *ours = best_times(works, 2) / [500, 64, len(test)]
    ratios = [f"{each / theirs:.2g}" for each in ours]
    found = found_of_largest(model, test[:100])
    return [name, f"{len(kept):,}", f"{1e3 * theirs:.2f}", *ratios, *found, *(f"{each:.3f}" for each in firsts)]


def questions(data):
    header = ["set", "rows", "LightGBM's `pred_contrib`, ms a row", "`contributions` over that", "`explain` over that"]
    header += ["top five found", "their weight", "first `explain` or interval, over the fit", "after a load"]
    print_table("One core", header, [questions_row(data, *each) for each in _LONG_TABLES])


def by_definition(f, row, other):
    """Shapley values against one background row, from every subset of the columns in which the two differ."""
    differ, values = np.flatnonzero(row != other), np.zeros(len(row))
    count, subsets = len(differ), np.arange(2 ** len(differ))
    mixed = np.tile(other, (len(subsets), 1))
    mixed[:, differ] = np.where(subsets[:, None] >> np.arange(count) & 1, row[differ], other[differ])
    worths, weights = f(mixed), np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
    for bit, column in enumerate(differ):
        without = subsets[subsets >> bit & 1 == 0]
        values[column] = weights[np.bitwise_count(without)] @ (worths[without | 1 << bit] - worths[without])
    return values


def reasons_rows(data, path):
    X, y = load(data, path)
    levels = {name: pl.Series(sorted(set(X[name])), dtype=pl.Categorical) for name in X.select_dtypes(exclude="number")}
    codes = X.assign(**{name: pd.factorize(X[name], sort=True)[0] for name in levels})  # shap needs numbers
    train, y, test, _ = next(folds(codes, y, "classification"))
    train, test = train.to_numpy(float), test.sample(_EXACT_ROWS, random_state=0).to_numpy(float)

    def as_frame(rows):
        pairs = zip(X.columns, rows.T, strict=True)
        return pl.DataFrame(
            {name: levels[name].gather(own.astype(int)) if name in levels else own for name, own in pairs}
        )

    def probability(rows):
        return model.predict_proba(as_frame(rows))[:, 1]

    model = PNNClassifier(n_jobs=1).fit(as_frame(train), y)
    background = train[model.background_rows_]
    rival = shap.PermutationExplainer(probability, background, seed=0)
    methods = {
        "contributions": lambda rows: model.contributions(as_frame(rows)).parts[:, :, 1],
        "shap's PermutationExplainer": lambda rows: rival(rows, silent=True).values,
    }
    exact = np.mean([[by_definition(probability, row, other) for other in background] for row in test], 1)
    rows = []
    for name, method in methods.items():
        method(test[:2])  # both compile
        seconds, parts = timed(lambda method=method: method(test))
        sizes = (f"{np.sqrt(np.mean(each**2)):.4f}" for each in (parts - exact, exact))
        rows.append([path.split("/")[1], f"{len(train):,}", name, f"{1e3 * seconds / len(test):.3g}", *sizes])
    return rows


def reasons(data):
    paths = "field-classification/bank-marketing", "large/bank-marketing-full"
    header = ["set", "rows", "method", "ms a row", "RMS error", "RMS of the exact values"]
    print_table(f"{_EXACT_ROWS} queries", header, [row for path in paths for row in reasons_rows(data, path)])


def priors(data):
    rows = []
    for name in "bank-marketing", "amazon-access":
        train, y, test, truth = next(folds(*load(data, f"field-classification/{name}"), "classification"))
        model = PNNClassifier(priors="uniform").fit(train, y)
        with tempfile.TemporaryDirectory() as folder:
            train.assign(target=y).to_csv(Path(folder, "train.csv"), index=False)
            test.to_csv(Path(folder, "test.csv"), index=False)
            for command in (
                "fit train.csv -t target -o m.parzen",
                "predict m.parzen test.csv --priors uniform -o out.csv",
            ):
                subprocess.run(
                    [sys.executable, "-m", "parzen", *command.split()], cwd=folder, check=True, capture_output=True
                )
            written = pd.read_csv(Path(folder, "out.csv"))
        said, rare = model.predict(test), truth == pd.Series(y).value_counts().index[-1]
        apart = np.abs(written.filter(like="probability_").to_numpy() - model.predict_proba(test)).max()
        recalls = [np.mean(each[rare] == truth[rare]) for each in (model.set_params(priors=None).predict(test), said)]
        rows.append([name, np.sum(written["prediction"] != said), f"{apart:.0e}", *(f"{each:.0%}" for each in recalls)])
    header = ["set", "labels that differ", "largest gap in a probability", "rare class's recall", "with uniform priors"]
    print_table("--priors uniform against Python", header, rows)


if __name__ == "__main__":
    run_parts(__doc__, questions, reasons, priors)
