"""The defaults on related rows, later dates and untested settings; the intervals; and the suggestions."""

import json
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import log_loss, root_mean_squared_error
from sklearn.model_selection import GroupKFold, KFold

from benchmarks.common import folds, for_lightgbm, for_rival, geometric_mean, load, print_table, run_parts, sets, timed
from benchmarks.suggestions import PROBLEMS, by_parzen, by_scikit_learn, regret
from benchmarks.untested import TABLES
from parzen import GRNNRegressor, PNNClassifier

QUIET = {"verbose": -1, "n_jobs": 1}


def cross_validated(model, X, y, splits):
    """The loss, and the figure that `parzen fit` prints: log loss and accuracy, or the RMSE twice."""
    results = []
    for train, test in splits:
        model.fit(X.iloc[train], y[train])
        if y.dtype.kind == "f":
            results.append(2 * [root_mean_squared_error(y[test], model.predict(X.iloc[test]))])
        else:
            results.append([log_loss(y[test], model.predict_proba(X.iloc[test])), model.score(X.iloc[test], y[test])])
    return np.mean(results, axis=0)


def promises(X, y):
    """The first figure of each estimate that `parzen fit` prints, with its standard error."""
    with tempfile.TemporaryDirectory() as folder:
        X.assign(target=y).to_csv(Path(folder) / "table.csv", index=False)
        command = [sys.executable, "-m", "parzen", "fit", "table.csv", "-t", "target", "-o", "model", "--json"]
        facts = json.loads(subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout)
    firsts = {key: next(iter(scores.values())) for key, scores in facts.items() if isinstance(scores, dict) and scores}
    return {key: f"{first['value']:.3f} ± {first['standard_error']:.3f}" for key, first in firsts.items()}


def groups(data):
    losses, promised = [], []
    for name, X, y in sets(data, "grouped"):
        new, known = (
            list(GroupKFold(5).split(X, y, X["subject"])),
            list(KFold(5, shuffle=True, random_state=0).split(X)),
        )
        if y.dtype.kind == "f":
            model, boosting, rivals = GRNNRegressor(), LGBMRegressor(**QUIET), (RidgeCV(), RandomForestRegressor())
        else:
            model, boosting = PNNClassifier(), LGBMClassifier(**QUIET)
            rivals = LogisticRegression(C=0.1), RandomForestClassifier()
        rivals[1].set_params(min_samples_leaf=5, random_state=0)
        best = min(cross_validated(for_rival(each), X.drop(columns="subject"), y, new)[0] for each in rivals)
        boosted = cross_validated(boosting, for_lightgbm(X), y, known)[0]
        for column, table in ("with", X), ("without", X.drop(columns="subject")):
            on_new, on_known = (cross_validated(model, table, y, splits) for splits in (new, known))
            losses.append([name, column, f"{on_new[0] / best:.3f}", f"{on_known[0] / boosted:.3f}"])
            said = promises(table, y)
            for_new = said.get("estimate_for_new_groups", said["estimate"])
            promised.append([name, column, for_new, f"{on_new[1]:.3f}", said["estimate"], f"{on_known[1]:.3f}"])
    print_table("Loss over the rival's", ["set", "`subject`", "new subjects", "known subjects"], losses)
    print_table(
        "Accuracy or RMSE", ["set", "`subject`", "new: promised", "found", "known: promised", "found"], promised
    )


def calendar_ridge(X, y, count):
    """Its predictions beyond the first `count` rows."""
    days = (X["date"] - X["date"].min()).dt.days.to_numpy()
    turns = np.outer(2 * np.pi * days / 365.25, [1, 2, 3])
    terms = pd.DataFrame(np.c_[days, np.eye(7)[days % 7], np.cos(turns), np.sin(turns), X.drop(columns="date")])
    return for_rival(RidgeCV()).fit(terms[:count], y[:count]).predict(terms[count:])


def dates(data):
    rows = []
    for name, X, y in sets(data, "dated"):
        X, count = X.assign(date=pd.to_datetime(X["date"])), len(X) * 4 // 5
        model, truth = GRNNRegressor().fit(X[:count], y[:count]), y[count:]
        error, (lower, upper) = (
            root_mean_squared_error(truth, model.predict(X[count:])),
            model.predict_interval(X[count:]),
        )
        ratio = error / root_mean_squared_error(truth, calendar_ridge(X, y, count))
        promised = promises(X[:count], y[:count])["estimate_for_later_dates"]
        rows.append(
            [name, f"{ratio:.3f}", f"{np.mean((lower <= truth) & (truth <= upper)):.1%}", promised, f"{error:.3f}"]
        )
    print_table("The last fifth", ["set", "RMSE over the rival's", "coverage", "RMSE: promised", "found"], rows)


def untested_row(make, n_tables):
    found = []
    for seed in range(n_tables):
        X, y, queries, truth = make(np.random.default_rng(seed))
        model = GRNNRegressor().fit(X, y)
        lower, upper = model.predict_interval(queries)
        coverage = np.mean((lower <= truth) & (truth <= upper))
        found.append([coverage, root_mean_squared_error(truth, model.predict(queries)), np.mean(upper - lower)])
    coverage, error, width = np.mean(found, axis=0)
    return [f"{coverage:.0%}", f"{error:.2f}", f"{width:.2f}"]


def four_speeds(data, rng):
    X, y = load(data, "regression/yacht")
    is_fitted = X["froude"].isin(np.unique(X["froude"])[[0, 4, 9, 13]]).to_numpy()
    return X[is_fitted], y[is_fitted], X[~is_fitted], y[~is_fitted]


def untested(data):
    rows = [[name, *untested_row(make, 5 if "noise" in name else 20)] for name, make in TABLES.items()]
    rows.append(["`yacht`, from 4 of its 14 speeds", *untested_row(partial(four_speeds, data), 1)])
    print_table("Where no training row lies", ["table", "coverage", "RMSE", "width"], rows)


def suggestions(data):
    regret(PROBLEMS["four catalysts"], by_parzen, 0)  # loads the compiled loops
    rows = []
    for name, problem in PROBLEMS.items():
        ours, theirs = (
            np.array([timed(partial(regret, problem, method, seed), time.process_time) for seed in range(10)])
            for method in (by_parzen, by_scikit_learn)
        )
        regrets = [f"{summary(each[:, 1]):.2g}" for summary in (np.mean, np.median) for each in (ours, theirs)]
        rows.append([name, *regrets, f"{ours[:, 0].sum() / theirs[:, 0].sum():.2f}"])
    header = ["problem", "mean", "the rival's", "median", "the rival's", "time over the rival's"]
    print_table("Regret after 30 suggestions", header, rows)


def interval_score(lower, upper, truth):
    """The width of a 90% interval, plus 20 times the distance by which it misses."""
    return np.mean(upper - lower + 20 * (np.maximum(lower - truth, 0) + np.maximum(truth - upper, 0)))


def interval_row(X, y):
    found = []
    for train, targets, test, truth in folds(for_lightgbm(X), y, "regression"):
        model = GRNNRegressor().fit(train, targets)
        rivals = (LGBMRegressor(objective="quantile", alpha=level, **QUIET) for level in (0.05, 0.95))
        bounds = [each.fit(train, targets).predict(test) for each in rivals]
        found.append([truth, model.predict(test), *model.predict_interval(test), *bounds])
    truth, predicted, lower, upper, *bounds = np.hstack(found)
    is_covered = (lower <= truth) & (truth <= upper)
    worst = min(is_covered[fifth].mean() for fifth in np.array_split(np.argsort(predicted), 5))
    return [interval_score(lower, upper, truth) / interval_score(*bounds, truth), is_covered.mean(), worst]


def intervals(data):
    found = {name: interval_row(X, y) for task in ("regression", "field-regression") for name, X, y in sets(data, task)}
    scores, coverages, worst = np.transpose(list(found.values()))
    found["mean"] = [geometric_mean(scores), coverages.mean(), worst.mean()]
    found["median"] = [np.median(scores), np.median(coverages), np.median(worst)]
    rows = [
        [name, f"{score:.3f}", f"{coverage:.1%}", f"{fifth:.1%}"] for name, (score, coverage, fifth) in found.items()
    ]
    print_table("90% intervals", ["set", "score over LightGBM's", "coverage", "in the worst fifth"], rows)


if __name__ == "__main__":
    run_parts(__doc__, groups, dates, untested, intervals, suggestions)
