"""Every public feature's time, in Python and on the command line, on a short, a long and a wide mixed table."""

import argparse
import copy
import os
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import parzen
from benchmarks.cli import PARZEN, run
from benchmarks.common import print_table, timed

QUERIES = 1000
_FIT_AND_COMPARE = "`parzen fit`", "`parzen compare`"


def table(rows, seed, n_numbers=8):
    """Numbers, one of them skewed and one with gaps; a short and a long list of levels; and two targets."""
    rng = np.random.default_rng(seed)
    numbers, site = rng.normal(size=(rows, n_numbers)), rng.zipf(1.3, rows) % 300
    amount = np.sin(2 * numbers[:, 0]) + numbers[:, 1] * numbers[:, 2] + np.cos(site) + 0.3 * rng.normal(size=rows)
    numbers[:, 3], numbers[rng.random(rows) < 0.05, 1] = np.exp(numbers[:, 3]), np.nan
    return pl.DataFrame(numbers.round(3), nan_to_null=True).with_columns(
        colour=rng.choice(["red", "green", "blue"], rows),
        site=np.char.add("site ", site.astype(str)),
        amount=amount.round(3),
        grade=np.array(["low", "middle", "high"])[np.digitize(amount, [-0.5, 0.5])],
    )


def in_python(train, new):
    X, Q = (each.drop("amount", "grade") for each in (train, new))
    classifier, regressor, srde = parzen.PNNClassifier(), parzen.GRNNRegressor(), parzen.SRDEClassifier()
    density = parzen.ParzenDensity()
    compacts = []
    return {
        "`PNNClassifier.fit`": lambda: classifier.fit(X, train["grade"]),
        "`predict_proba`": lambda: classifier.predict_proba(Q),
        "one row": lambda: classifier.predict_proba(Q[:1]),
        "`explain`": lambda: classifier.explain(Q),
        "`contributions`": lambda: classifier.contributions(Q),
        "`novelty`": lambda: classifier.novelty(Q),
        "`drift`": lambda: classifier.drift(Q),
        "`feature_importances_`": lambda: classifier.feature_importances_,
        "`partial_fit` of 100 rows, and `predict`": lambda: (
            copy.copy(classifier).partial_fit(Q[:100], new["grade"][:100]).predict(Q)
        ),
        "`save`": lambda: parzen.save(classifier, "saved.parzen"),
        "`load` and `predict`": lambda: parzen.load("saved.parzen").predict(Q),
        "`compact`": lambda: compacts.append(classifier.compact()),
        "`to_onnx`": lambda: parzen.to_onnx(compacts[-1], "small.onnx"),
        "`GRNNRegressor.fit`": lambda: regressor.fit(X, train["amount"]),
        "`predict`": lambda: regressor.predict(Q),
        "`predict_quantiles`": lambda: regressor.predict_quantiles(Q, [0.1, 0.9]),
        "`suggest` five rows": lambda: regressor.suggest(5),
        "`ParzenDensity.fit`": lambda: density.fit(X),
        "`score_samples`": lambda: density.score_samples(Q),
        "its `novelty`": lambda: density.novelty(Q),
        "`reasons`": lambda: density.reasons(Q),
        "`impute`": lambda: density.impute(Q),
        "`sample_table`": lambda: density.sample_table(QUERIES),
        "`SRDEClassifier.fit`": lambda: srde.fit(X, train["grade"]),
        "its `predict`": lambda: srde.predict(Q),
    }


def on_the_command_line(train, new):
    train.drop("amount").write_csv("train.csv")
    new.drop("amount").write_csv("new.csv")
    train.drop("grade").write_csv("amounts.csv")
    commands = {
        "`parzen fit`": "fit train.csv --target grade -o model.parzen",
        "`parzen fit --report`": "fit train.csv --target grade -o model.parzen --report report.html",
        "`parzen predict`": "predict model.parzen new.csv -o out.csv",
        "`parzen predict --explain 3 --novelty`": "predict model.parzen new.csv -o out.csv --explain 3 --novelty",
        "`parzen predict --reasons 3`": "predict model.parzen new.csv -o out.csv --reasons 3",
        "`parzen evaluate --report`": "evaluate model.parzen new.csv --report report.html",
        "`parzen inspect`": "inspect model.parzen",
        "`parzen compare`": "compare train.csv --target grade",
        "`parzen drift`": "drift model.parzen new.csv",
        "`parzen compact`": "compact model.parzen -o small.parzen",
        "`parzen fit` of amounts": "fit amounts.csv --target amount -o amounts.parzen",
        "`parzen suggest`": "suggest amounts.parzen 5 -o out.csv",
        "`parzen fit` of a density": "fit train.csv -o density.parzen",
        "`parzen impute`": "impute density.parzen new.csv -o out.csv",
        "`parzen sample`": f"sample density.parzen {QUERIES} -o out.csv",
    }
    return {name: partial(run, [*PARZEN, *words.split()]) for name, words in commands.items()}


def seconds_of(work):
    seconds, _ = timed(work)
    return f"{seconds:.2g}" if seconds < 10 else f"{seconds:.0f}"


def column(rows, n_numbers, n_queries=QUERIES):
    """A method's first call may prepare something, so a second is timed too."""
    train, new = table(rows, 0, n_numbers), table(n_queries, 1, n_numbers)
    cells = {}
    for name, work in (in_python(train, new) | on_the_command_line(train, new)).items():
        starts_afresh = name.endswith((".fit`", "`compact`")) or "parzen " in name
        first = seconds_of(work)
        again = "" if starts_afresh else seconds_of(work)
        cells[name] = [first, again]
    return cells


def features():
    for rows, n_numbers in (5000, 8), (200, 300):  # loads the compiled loops
        for work in in_python(table(rows, 2, n_numbers), table(10, 3, n_numbers)).values():
            work()
    short, long, wide = column(1000, 8), column(200_000, 8), column(1000, 498, 100)
    header = ["Seconds", "1,000 x 10", "again", "200,000 x 10", "again", "1,000 x 500", "again"]
    print_table("All cores", header, [[name, *short[name], *long[name], *wide[name]] for name in short])


def compiling():
    rows = []
    for count in 1000, 5000:
        command = on_the_command_line(table(count, 0), table(QUERIES, 1))["`parzen fit`"]
        os.environ["NUMBA_CACHE_DIR"] = tempfile.mkdtemp(dir=Path.cwd())
        first, second = (timed(command)[0] for _ in range(2))
        rows.append([f"{count:,}", f"{first:.1f}", f"{second:.1f}", f"{first / second - 1:.1f}"])
    print_table("parzen fit", ["rows", "first run, s", "second run, s", "compiling, over the second run"], rows)


def comparing():
    commands = on_the_command_line(table(6000, 2), table(QUERIES, 3))
    for name in _FIT_AND_COMPARE:  # compiles
        commands[name]()
    commands = on_the_command_line(table(200_000, 0), table(QUERIES, 1))
    fit, compare = (timed(commands[name])[0] for name in _FIT_AND_COMPARE)
    header = ["parzen fit, s", "parzen compare, s", "ratio"]
    print_table("200,000 rows", header, [[f"{fit:.1f}", f"{compare:.1f}", f"{compare / fit:.1f}"]])


if __name__ == "__main__":
    parts = {part.__name__: part for part in (features, comparing, compiling)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name in parser.parse_args().only:
            parts[name]()
