"""Tables with text: loss and time beside skrub's pipeline, loss with the text dropped, and memory on a long table.

Run as: python -m benchmarks.text DATA
"""

import multiprocessing
import resource
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, root_mean_squared_error
from threadpoolctl import threadpool_limits

from benchmarks.common import folds, geometric_mean, load, print_table, run_parts, sets, timed
from parzen import GRNNRegressor, PNNClassifier, save

LONG_ROWS = 200_000
WORDS_IN_A_PIECE = 12


def loss_and_seconds(model, task, X, y, X_test, y_test):
    seconds, _ = timed(partial(model.fit, X, y), time.process_time)
    if task == "classification":
        return log_loss(y_test, model.predict_proba(X_test).clip(1e-6, 1 - 1e-6), labels=model.classes_), seconds
    return root_mean_squared_error(y_test, model.predict(X_test)), seconds


def tables(data):
    """Means over five folds. "Dropped" is without the columns that the default takes for text."""
    from skrub import tabular_pipeline

    lines, ratios = [], []
    for name, X, y in sets(data, "text"):
        task = "regression" if y.dtype.kind in "fi" else "classification"
        estimator = partial(GRNNRegressor if task == "regression" else PNNClassifier, n_jobs=1)
        columns = estimator().fit(X, y).schema_.columns  # this compiles the loops too
        kept = [column.name for column in columns if column.kind not in ("text", "ignored")]
        found = []
        for X_train, y_train, X_test, y_test in folds(X, y, task):
            ours = loss_and_seconds(estimator(), task, X_train, y_train, X_test, y_test)
            rival = loss_and_seconds(tabular_pipeline(task), task, X_train, y_train, X_test, y_test)
            train, test = (each[kept].assign(constant=0.0) for each in (X_train, X_test))
            dropped, _ = loss_and_seconds(estimator(text=False), task, train, y_train, test, y_test)
            found.append([*ours, *rival, dropped])
        loss, seconds, rival_loss, rival_seconds, dropped = np.mean(found, axis=0)
        ratios.append([loss / rival_loss, loss / dropped, seconds / rival_seconds])
        lines.append([name, f"{loss:.4g}", *(f"{ratio:.3f}" for ratio in ratios[-1][:2]), f"{ratios[-1][2]:.2f}"])
    of_rival, of_dropped, of_time = map(geometric_mean, np.transpose(ratios))
    lines.append(["Geometric mean", "", f"{of_rival:.3f}", f"{of_dropped:.3f}", f"{of_time:.2f}"])
    header = ["Table", "Log loss or RMSE", "Over skrub's", "Over that with the text dropped", "Fit time over skrub's"]
    print_table("Tables with text, on one core", header, lines)


def short_reviews(data, count):
    """Each joins two stretches of real reviews of one class."""
    X, y = load(data, "text/food-reviews")
    words = [review.split() for review in X["review"]]
    rng = np.random.default_rng(0)
    labels = rng.choice(y, count)
    members = {label: np.flatnonzero(y == label) for label in set(y)}

    def piece(label):
        review = words[members[label][rng.integers(len(members[label]))]]
        first = rng.integers(max(len(review) - WORDS_IN_A_PIECE, 1))
        return " ".join(review[first : first + WORDS_IN_A_PIECE])

    return pd.DataFrame({"review": [f"{piece(label)} {piece(label)}" for label in labels]}), labels


def long_fit(data, count):
    X, y = short_reviews(data, count)
    with threadpool_limits(1):
        PNNClassifier(n_jobs=1).fit(X[:2000], y[:2000])
        seconds, model = timed(partial(PNNClassifier(n_jobs=1).fit, X, y), time.process_time)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    with tempfile.TemporaryDirectory() as folder:
        save(model, Path(folder) / "model.parzen")
        size = (Path(folder) / "model.parzen").stat().st_size
    characters = X["review"].str.len().sum()
    return [f"{count:,}", f"{characters / 1e6:.1f}", f"{seconds:.1f}", f"{peak / 1e9:.2f}", f"{size / 1e6:.1f}"]


def scale(data):
    """Each fit has a process of its own, whose peak is that of everything in it."""
    lines = []
    for count in (LONG_ROWS // 4, LONG_ROWS):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            lines.append(pool.submit(long_fit, data, count).result())
    header = ["Reviews", "Million characters", "Fit, seconds", "Peak memory, GB", "Model file, MB"]
    print_table("Short reviews, on one core", header, lines)


if __name__ == "__main__":
    run_parts(__doc__, tables, scale)
