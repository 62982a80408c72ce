"""The default density against its rivals: at likelihood, at finding outliers and new classes, and at filling gaps."""

import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.stats import gaussian_kde
from sklearn.ensemble import ExtraTreesRegressor, IsolationForest
from sklearn.exceptions import ConvergenceWarning
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.impute import IterativeImputer
from sklearn.metrics import average_precision_score
from sklearn.mixture import GaussianMixture
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.common import for_rival, geometric_mean, load, print_table, run_parts, timed
from parzen import ParzenDensity

# A set, its odd classes, its ordinary ones (or None for all the others), and the odd rows for each ordinary one.
# A number names a class by its rank in size.
DIRTY = [
    ("paper/satellite", ["cotton crop"], None, 0.015),
    ("paper/shuttle", range(2, 7), [0], 0.02),
    ("paper/letter", range(3, 26), range(3), 0.03),
    ("paper/page-blocks", range(1, 5), None, 0.03),
    ("classification/optdigits", [9], None, 0.03),
    ("classification/segment", [3], None, 0.02),
    ("classification/pima", [1], None, 0.03),
    ("classification/spambase", [1], None, 0.03),
    ("classification/vowel", [0], None, 0.03),
    ("classification/hypothyroid", [1], None, 0.03),
    ("field-classification/steel-plates", [2], None, 0.03),
    ("field-classification/qsar-biodeg", [0], None, 0.03),
    ("field-classification/students-dropout", [1], [0], 0.03),
    ("further-classification/olive-area", [3], None, 0.03),
]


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


def ordinary_and_odd(data, name, odd, ordinary):
    """The rows of each, shuffled."""
    X, y = load(data, name)
    by_size = pd.Series(y).value_counts().index

    def are_among(classes):
        return np.isin(y, [by_size[each] if isinstance(each, int) else each for each in classes])

    is_odd = are_among(odd)
    is_ordinary = ~is_odd if ordinary is None else are_among(ordinary)
    return X[is_ordinary].sample(frac=1, random_state=0), X[is_odd].sample(frac=1, random_state=0)


def precisions(train, ordinary, odd):
    """Ours, IsolationForest's and LocalOutlierFactor's. Without `train`, each is fitted on the rows that it scores."""
    test = pd.concat([ordinary, odd])
    is_dirty = train is None
    train = test if is_dirty else train
    encoder = for_rival("passthrough").fit(train)
    fitted, scored = encoder.transform(train), encoder.transform(test)
    factor = LocalOutlierFactor(novelty=not is_dirty).fit(fitted)
    usualness = [
        ParzenDensity(n_jobs=1).fit(train).novelty(test),
        IsolationForest(random_state=0).fit(fitted).score_samples(scored),
        factor.negative_outlier_factor_ if is_dirty else factor.score_samples(scored),
    ]
    return [average_precision_score(np.arange(len(test)) >= len(ordinary), -each) for each in usualness]


def print_means(title, header, found):
    found["mean"] = np.mean(list(found.values()), axis=0)
    print_table(title, ["set", *header], [[name, *(f"{each:.3f}" for each in row)] for name, row in found.items()])


def outliers(data):
    found = {}
    for name, odd_classes, ordinary_classes, share in DIRTY:
        ordinary, odd = ordinary_and_odd(data, name, odd_classes, ordinary_classes)
        ordinary = ordinary[:2000]
        found[name.partition("/")[2]] = precisions(None, ordinary, odd[: round(share * len(ordinary))])
    print_means("Average precision on a dirty table", ["novelty", "IsolationForest", "LocalOutlierFactor"], found)


def new_classes(data):
    found = {}
    for name, odd_classes, ordinary_classes, _ in DIRTY:
        ordinary, odd = ordinary_and_odd(data, name, odd_classes, ordinary_classes)
        ordinary = ordinary[:3000]
        third = len(ordinary) // 3
        found[name.partition("/")[2]] = precisions(ordinary[third:], ordinary[:third], odd[: third // 4])
    print_means("Average precision, fitted on clean rows", ["novelty", "IsolationForest", "LocalOutlierFactor"], found)


def iterative(blanked, regressor=None):
    centre, spread = np.nanmean(blanked, axis=0), np.nanstd(blanked, axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return IterativeImputer(regressor, random_state=0).fit_transform((blanked - centre) / spread) * spread + centre


def gaps(data):
    """The error is the root mean square over the blanked cells, in each column's standard deviations."""
    imputers = [
        lambda blanked: ParzenDensity(n_jobs=1).fit_transform(blanked),
        iterative,
        lambda blanked: iterative(blanked, ExtraTreesRegressor(random_state=0)),
    ]
    rng = np.random.default_rng(0)
    imputers[0](np.where(rng.random((300, 3)) < 0.15, np.nan, rng.normal(size=(300, 3))))  # loads the compiled loops
    found = {}
    for path in sorted((data / "density").glob("*.csv.gz")):
        table = pd.read_csv(path).to_numpy()
        is_gap = np.random.default_rng(0).random(table.shape) < 0.15
        blanked = np.where(is_gap, np.nan, table)
        seconds, errors = [], []
        for imputer in imputers:
            taken, filled = timed(partial(imputer, blanked), time.process_time)
            seconds.append(taken)
            errors.append(np.sqrt(np.mean(((filled - table) / table.std(axis=0))[is_gap] ** 2)))
        found[path.name.removesuffix(".csv.gz")] = errors[0] / errors[1], errors[0] / errors[2], seconds[0] / seconds[2]
    header = ["error over IterativeImputer's", "over that with extra trees", "CPU time over the trees'"]
    print_means("Filling 15% of the cells", header, found)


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
    run_parts(__doc__, likelihood, outliers, new_classes, gaps, growth)
