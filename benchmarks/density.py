"""The default density against a Gaussian mixture chosen by BIC, and against SciPy's estimator."""

import time
import warnings

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import GaussianMixture

from benchmarks.common import geometric_mean, print_table, run_parts, timed
from parzen import ParzenDensity


def by_bic(train, test):
    centre, spread = train.mean(axis=0), train.std(axis=0)
    train, test = (train - centre) / spread, (test - centre) / spread
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mixtures = [GaussianMixture(parts, random_state=0).fit(train) for parts in range(1, 25)]
    return min(mixtures, key=lambda each: each.bic(train)).score(test) - np.log(spread).sum()


def ours(train, test):
    return ParzenDensity(n_jobs=1).fit(train).score_samples(test).mean()


def likelihood(data):
    found = {}
    ours(*np.random.default_rng(0).normal(size=(2, 300, 2)))  # loads the compiled loops
    for path in sorted((data / "density").glob("*.csv.gz")):
        table = pd.read_csv(path).to_numpy()
        halves = np.split(table, [2 * len(table) // 3])
        (seconds, mine), (rival_seconds, rival) = (
            timed(lambda f=f, h=halves: f(*h), time.process_time) for f in (ours, by_bic)
        )
        gains = np.array([mine, gaussian_kde(halves[0].T).logpdf(halves[1].T).mean()]) - rival
        found[path.name.removesuffix(".csv.gz")] = [*gains / table.shape[1], seconds / rival_seconds]
    figures = np.array(list(found.values())).T
    found["median; geometric mean"] = [*np.median(figures[:2], axis=1), geometric_mean(figures[2])]
    rows = [
        [name, f"{default:+.3f}", f"{scipy:+.3f}", f"{ratio:.2f}"] for name, (default, scipy, ratio) in found.items()
    ]
    print_table(
        "Nats a column above the mixture", ["set", "default", "gaussian_kde", "CPU time over the mixture's"], rows
    )


def growth(_):
    rng, rows, last = np.random.default_rng(0), [], np.nan
    for count in 1000, 10_000, 100_000, 1_000_000:
        X = rng.normal(size=(count, 5))
        X[:, 1], X[:, 2] = np.exp(X[:, 1] + X[:, 0] / 2), X[:, 2] / 3 + np.sin(2 * X[:, 0])
        seconds = timed(lambda X=X: ParzenDensity(n_jobs=1).fit(X))[0]
        rows.append([f"{count:,}", f"{seconds:.2f}", f"{seconds / last:.1f}".replace("nan", "")])
        last = seconds
    print_table("Fitting five columns on one core", ["rows", "seconds", "over a tenth of the rows'"], rows)


if __name__ == "__main__":
    run_parts(__doc__, likelihood, growth)
