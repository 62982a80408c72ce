"""Reasons against shap's permutation explainer, and the command line's priors against Python's."""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import shap

from benchmarks.common import folds, load, print_table, run_parts, timed
from parzen import PNNClassifier

_ROWS, _EXACT_ROWS = 1000, 200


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


def reasons(data):
    X, y = load(data, "field-classification/bank-marketing")
    levels = {name: pl.Series(sorted(set(X[name])), dtype=pl.Categorical) for name in X.select_dtypes(exclude="number")}
    codes = X.assign(**{name: pd.factorize(X[name], sort=True)[0] for name in levels})  # shap needs numbers
    train, y, test, _ = next(folds(codes, y, "classification"))
    train, test = train.to_numpy(float), test.sample(_ROWS, random_state=0).to_numpy(float)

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
    exact = np.mean([[by_definition(probability, row, other) for other in background] for row in test[:_EXACT_ROWS]], 1)
    found = {}
    for name, method in methods.items():
        method(test[:2])  # both compile
        seconds, parts = timed(lambda method=method: method(test))
        found[name] = seconds, np.sqrt(np.mean((parts[:_EXACT_ROWS] - exact) ** 2))
    rows = [
        [name, f"{seconds:.1f}", f"{seconds / found['contributions'][0]:.1f}", f"{error:.5f}"]
        for name, (seconds, error) in found.items()
    ]
    title = f"{_ROWS:,} rows of bank-marketing. The exact values' root mean square is {np.sqrt(np.mean(exact**2)):.4f}"
    print_table(title, ["method", "seconds", "times as long", "RMS error"], rows)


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
    run_parts(__doc__, reasons, priors)
