"""The defaults' time and memory beside CatBoost's, LightGBM's and KDEpy's, in the same run."""

import resource
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.interpolate import RegularGridInterpolator
from sklearn.metrics import root_mean_squared_error

import parzen
from benchmarks.accuracy import log_loss
from benchmarks.common import best_times, folds, for_lightgbm, geometric_mean, load, print_table, run_parts, sets, timed
from benchmarks.speed import normal


class Fold:
    """The first fold of a table, as each model takes it."""

    def __init__(self, X, y):
        self.has_classes = y.dtype.kind not in "fi"
        train, self.y, test, self.truth = next(folds(X, y, "classification" if self.has_classes else "regression"))
        self.X, self.train, self.test = X, train.index, test.index

    def ours(self, cores=1, every=1):
        return self._fit((parzen.PNNClassifier, parzen.GRNNRegressor), self.X, every, n_jobs=cores)

    def ours_when_warm(self):
        """A first fit loads the compiled loops, and a table may need one that no other did."""
        self.ours()
        return self.ours()

    def lightgbm(self):
        from lightgbm import LGBMClassifier, LGBMRegressor

        return self._fit((LGBMClassifier, LGBMRegressor), for_lightgbm(self.X), n_jobs=1, verbose=-1)

    def catboost(self):
        from catboost import CatBoostClassifier, CatBoostRegressor

        text = list(self.X.select_dtypes(exclude=["number", "bool"]))
        settings = {"cat_features": text, "thread_count": 1, "verbose": 0, "allow_writing_files": False}
        X = self.X.fillna(dict.fromkeys(text, "missing"))
        seconds, predict, test = self._fit((CatBoostClassifier, CatBoostRegressor), X, **settings)
        return seconds, partial(predict, thread_count=1), test

    def _fit(self, kinds, X, every=1, **settings):
        """The seconds, the model's way to predict, and the test rows."""
        model, train = kinds[not self.has_classes](**settings), X.loc[self.train[::every]]
        seconds = timed(lambda: model.fit(train, self.y[::every]))[0]
        return seconds, model.predict_proba if self.has_classes else model.predict, X.loc[self.test]

    def loss(self, found):
        if self.has_classes:
            return log_loss(found, np.unique(self.y), self.truth)
        return root_mean_squared_error(self.truth, found)


def one_row_times(*fitted):
    rows = [[test.iloc[[at]] for at in range(40)] for _, _, test in fitted]
    works = [partial(list_map, predict, own) for (_, predict, _), own in zip(fitted, rows, strict=True)]
    return best_times(works, 15) / 40


def list_map(function, items):
    return list(map(function, items))


def with_means(rows, columns):
    means = [geometric_mean([row[at] for row in rows]) if at in columns else "" for at in range(1, len(rows[0]))]
    worst = [max(row[at] for row in rows) if at in columns else "" for at in range(1, len(rows[0]))]
    rows = [*rows, ["geometric mean", *means], ["worst", *worst]]
    return [[each if isinstance(each, str) else f"{each:.3g}" for each in row] for row in rows]


def large_row(name, fold):
    ours, catboost = fold.ours_when_warm(), fold.catboost()
    losses = [fold.loss(predict(test)) for _, predict, test in (ours, catboost)]
    return [name, ours[0], ours[0] / catboost[0], f"{losses[0] / losses[1]:.3f}"]


def large(data):
    """Without the one of five classes, for which there is a record of LightGBM's loss in `accuracy`."""
    rows = [large_row(name, Fold(X, y)) for name, X, y in sets(data, "large") if name != "road-injury"]
    print_table("One core", ["set", "fit, s", "over CatBoost's", "loss over CatBoost's"], with_means(rows, (2,)))


def lightgbm_row(name, fold):
    ours, rival = fold.ours_when_warm(), min(fold.lightgbm(), fold.lightgbm(), key=lambda fitted: fitted[0])
    mine, theirs = best_times([partial(predict, test) for _, predict, test in (ours, rival)], 15)
    return [name, ours[0], ours[0] / rival[0], 1e6 * mine / len(fold.test), mine / theirs]


def lightgbm(data):
    header = ["set", "fit, s", "over LightGBM's", "predict, µs a row", "over LightGBM's"]
    rows = [lightgbm_row(name, Fold(X, y)) for name, X, y in sets(data, "large")]
    print_table("Long tables, one core", header, with_means(rows, (4,)))
    rows = [lightgbm_row(name, Fold(X, y)) for name, X, y in sets(data, "wide")]
    print_table("Wide tables, one core", header, with_means(rows, ())[:-2])


def footprint_row(data, name):
    _, predict, test = Fold(*load(data, f"large/{name}")).ours()
    predict(test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    with tempfile.TemporaryDirectory() as folder:
        parzen.save(predict.__self__, path := Path(folder, "model"))
        return f"{peak / 1e6:.0f}", f"{path.stat().st_size / 1e6:.1f}"


def cores_row(name, fold):
    rounds = [(fold.ours(), fold.ours(cores=2)) for _ in range(3)]
    one, two = (min(fits, key=lambda fitted: fitted[0]) for fits in zip(*rounds, strict=True))
    times = best_times([partial(predict, test) for _, predict, test in (one, two)], 15)
    return [name, f"{one[0] / two[0]:.2f}", f"{times[0] / times[1]:.2f}"]


def cores_and_memory(data):
    """A process of its own gives each peak, before this one has grown."""
    names = [path.name.removesuffix(".csv.gz") for path in sorted((data / "large").glob("*.csv.gz"))]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        sizes = list(pool.map(partial(footprint_row, data), names))
    rows = [[*cores_row(name, Fold(X, y)), *own] for (name, X, y), own in zip(sets(data, "large"), sizes, strict=True)]
    header = ["set", "two cores over one: fit", "predict", "peak MB of the process", "model file, MB"]
    print_table("Cores and memory", header, rows)


def field_row(name, fold):
    ours, catboost = fold.ours_when_warm(), fold.catboost()
    mine, theirs = (seconds + timed(partial(predict, test))[0] for seconds, predict, test in (ours, catboost))
    one, rival = one_row_times(ours, catboost)
    return [name, mine, mine / theirs, f"{1e6 * one:.0f}", one / rival]


def against_catboost(data, folder):
    tasks = f"{folder}-classification", f"{folder}-regression"
    rows = [field_row(name, Fold(X, y)) for task in tasks for name, X, y in sets(data, task)]
    header = ["set", "fit and predict, s", "over CatBoost's", "one row of a frame, µs", "over CatBoost's"]
    print_table("One core", header, with_means(rows, (2, 4)))


def field(data):
    against_catboost(data, "field")


def further(data):
    against_catboost(data, "further")


def fft_densities(X, Q):
    from KDEpy import FFTKDE

    nodes, values = FFTKDE(bw=X.std() * len(X) ** (-1 / (X.shape[1] + 4))).fit(X).evaluate()
    if X.shape[1] == 1:
        return np.interp(Q[:, 0], nodes, values)
    axes = [np.unique(column) for column in nodes.T]
    return RegularGridInterpolator(axes, values.reshape(list(map(len, axes))), bounds_error=False, fill_value=0)(Q)


def wide_row(features):
    X, Q = normal(features, 1_000_000, 1_000_000)
    ours, exact = (parzen.ParzenDensity("scott", n_jobs=1, dtype=dtype) for dtype in ("float32", "float64"))
    times = best_times([lambda: ours.fit(X).score_samples(Q), lambda: fft_densities(X, Q)], 5 if features < 3 else 1)
    some = np.r_[:200, np.argsort((Q**2).sum(axis=1))[-200:]]
    with np.errstate(divide="ignore"):
        found = ours.score_samples(Q[some]), np.log(fft_densities(X, Q[some]).clip(0))
    errors = np.abs(found - exact.fit(X).score_samples(Q[some])).max(axis=1)
    return [features, f"{times[0]:.2f}", f"{times[0] / times[1]:.2f}", *(f"{each:.1g}" for each in errors)]


def wide_kernels(_):
    header = ["features", "seconds", "over FFTKDE's", "worst error in a log density", "FFTKDE's"]
    print_table("Scott's width, a million rows and queries, one core", header, list(map(wide_row, (1, 2, 3))))


if __name__ == "__main__":
    run_parts(__doc__, cores_and_memory, wide_kernels, large, lightgbm, field, further)
