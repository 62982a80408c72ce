"""How time grows with the rows, and what one prediction costs."""

import tracemalloc

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import make_classification
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from benchmarks.common import IMAGES, best_times, data_parser, print_table, timed
from benchmarks.paper_sets import split
from benchmarks.speed import normal
from parzen import ParzenDensity, PNNClassifier, SRDEClassifier


def fit_and_score(X, Q):
    return ParzenDensity(13.4 / np.sqrt(len(X)), n_jobs=1).fit(X).score_samples(Q)


def mlpack_kde(X, Q):
    import mlpack

    settings = {"bandwidth": 13.4 / np.sqrt(len(X)), "rel_error": 1e-3, "algorithm": "dual-tree"}
    return mlpack.kde(reference=X, query=Q, copy_all_inputs=True, **settings)["predictions"]


def density_row(rows):
    X, Q = normal(2, rows, rows)
    seconds = best_times([lambda: fit_and_score(X, Q)], 2 if rows > 100_000 else 5)[0]
    tracemalloc.start()
    ours = fit_and_score(X, Q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    if rows > 100_000:
        return rows, seconds, peak, np.nan
    rival, theirs = timed(lambda: mlpack_kde(X, Q))
    assert np.median(np.abs(np.exp(ours) / theirs - 1)) < 2e-3
    return rows, seconds, peak, rival


def density(_):
    mlpack_kde(*normal(2, 10, 10))  # loads the OpenMP library that is to be limited
    with threadpool_limits(1):
        results = [density_row(rows) for rows in (10_000, 30_000, 100_000, 300_000, 1_000_000)]
    table = [
        [f"{n:,}", f"{t:.3f}", f"{peak / 1e6:.0f}", f"{rival / t:.1f}".replace("nan", "")]
        for n, t, peak, rival in results
    ]
    print_table("Fit and score, 2 features, one core", ["rows", "seconds", "peak MB", "times mlpack's speed"], table)
    print(f"\nTen times the rows take {results[4][1] / results[2][1]:.1f} times as long")
    rows, seconds, _, rival = np.array(results).T
    figure = Figure(figsize=(6, 3.8), layout="constrained")
    axes = figure.subplots()
    axes.loglog(rows, rival, "s-", label="mlpack, dual tree")
    axes.loglog(rows, seconds, "o-", label="parzen")
    axes.loglog(rows, rows * seconds[-1] / rows[-1], ":", color="grey", label="linear")
    axes.set(xlabel="rows, and as many queries", ylabel="seconds to fit and score, one core")
    axes.legend()
    figure.savefig(IMAGES / "scaling.png", dpi=110)


def fitting(_):
    X, y = make_classification(510_000, 20, n_informative=8, n_classes=3, random_state=0)
    PNNClassifier().fit(X[:3000], y[:3000]).predict(X[:10])
    results = [(rows, *timed(lambda rows=rows: PNNClassifier().fit(X[:rows], y[:rows]))) for rows in (50_000, 500_000)]
    table = [
        [f"{rows:,}", f"{seconds:.1f}", f"{seconds / results[0][1]:.1f}", f"{model.score(X[-5000:], y[-5000:]):.1%}"]
        for rows, seconds, model in results
    ]
    print_table("Default fit, 20 features, all cores", ["rows", "seconds", "ratio", "accuracy"], table)


def predicting_row(data, name, *sizes):
    X, y, Q, _ = split(data, name, *sizes)
    X, Q = map(StandardScaler().fit(X).transform, (X, Q))
    models = KNeighborsClassifier(n_jobs=-1), PNNClassifier("spacing"), SRDEClassifier()
    # In turn, scikit-learn's idle threads would spin through our time.
    rival, *ours = (
        best_times([lambda model=model: model.predict(Q)], 3)[0] for model in [each.fit(X, y) for each in models]
    )
    return [name, f"{1000 * rival:.0f}", *(f"{rival / each:.1f}" for each in ours)]


def predicting(data):
    rows = [predicting_row(data, "letter", 16_000, 4000), predicting_row(data, "shuttle", 43_500, 14_500)]
    print_table(
        "predict: times as fast as KNeighborsClassifier, all cores", ["set", "kNN, ms", "spacing", "SRDE"], rows
    )


def one_row(data):
    X, y, Q, _ = split(data, "satellite", 4435, 2000)
    models = [each.fit(X, y) for each in (PNNClassifier(), KNeighborsClassifier())]
    ours, theirs = (np.median([timed(lambda m=m, q=q: m.predict_proba(q[None]))[0] for q in Q]) for m in models)
    print(f"\npredict_proba on one Satellite row: {1e6 * ours:.0f} us, KNeighborsClassifier {1e6 * theirs:.0f} us")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (predicting, one_row, density, fitting)}  # loading mlpack slows kNN
    parser = data_parser(__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    for name in arguments.only:
        parts[name](arguments.data)
