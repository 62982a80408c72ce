"""The error of four density estimators against known densities, as a table and a plot."""

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from benchmarks import common
from parzen import ParzenDensity, SRDEDensity

ROWS, QUERIES, SEEDS, DIMENSIONS = 2_000, 500, 5, (1, 2, 5, 10)
WORST_ERROR = 10  # the paper's form often estimates zero, whose error is infinite

ESTIMATORS = {
    "SRDE, default": SRDEDensity(),
    "SRDE, paper's form": SRDEDensity(power=1, alpha=0),
    "plain kNN": SRDEDensity(round(ROWS**0.5), degree=0),
    "ParzenDensity": ParzenDensity(),
}


def gaussian(rng, shape):
    X = rng.standard_normal(shape)
    return X, stats.norm.logpdf(X).sum(axis=1)


def two_scales(rng, shape):
    """Equal parts of N(0, 1) and N(2, 0.25^2) in every column."""
    X = rng.standard_normal(shape)
    X = np.where(rng.random((len(X), 1)) < 0.5, X, 2 + 0.25 * X)
    return X, np.logaddexp(stats.norm.logpdf(X).sum(axis=1), stats.norm.logpdf(X, 2, 0.25).sum(axis=1)) - np.log(2)


def student(rng, shape):
    law = stats.multivariate_t(np.zeros(shape[1]), df=3)
    X = law.rvs(shape[0], random_state=rng).reshape(shape)
    return X, law.logpdf(X)


def cube(rng, shape):
    return rng.random(shape), np.zeros(shape[0])


DENSITIES = {"Gaussian": gaussian, "two-scale mixture": two_scales, "Student t3": student, "uniform cube": cube}


def error(estimator, draw, dimension, seed):
    X, truth = draw(np.random.default_rng(seed), (ROWS + QUERIES, dimension))
    misses = np.abs(estimator.fit(X[:ROWS]).score_samples(X[ROWS:]) - truth[ROWS:])
    return np.minimum(misses, WORST_ERROR).mean()


def plot(errors):
    figure = Figure(figsize=(11, 3), layout="constrained")
    panels = figure.subplots(1, len(DENSITIES), sharey=True)
    for panel, title, by_estimator in zip(panels, DENSITIES, errors, strict=True):
        for name, line, marker in zip(ESTIMATORS, by_estimator, "osD^", strict=True):
            panel.loglog(DIMENSIONS, line, marker=marker, markersize=4, label=name)
        panel.set(title=title, xlabel="dimensions", xticks=DIMENSIONS, xticklabels=DIMENSIONS)
        panel.set(yticks=[0.03, 0.1, 0.3, 1, 3], yticklabels=[0.03, 0.1, 0.3, 1, 3])
        panel.minorticks_off()
        panel.grid(alpha=0.3)
    panels[0].set_ylabel("mean absolute log error")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    common.IMAGES.mkdir(exist_ok=True)
    figure.savefig(common.IMAGES / "srde-density.png", dpi=110)


def main():
    errors = np.empty((len(DENSITIES), len(ESTIMATORS), len(DIMENSIONS), SEEDS))
    draws, estimators = list(DENSITIES.values()), list(ESTIMATORS.values())
    for density, estimator, dimension, seed in np.ndindex(errors.shape):
        case = estimators[estimator], draws[density], DIMENSIONS[dimension], seed
        errors[density, estimator, dimension, seed] = error(*case)
    errors = errors.mean(axis=3)
    rows = [[name, *map("{:.2f}".format, row)] for name, row in zip(ESTIMATORS, errors.mean(axis=0), strict=True)]
    title = f"Mean absolute log error over {len(DENSITIES)} densities, {ROWS:,} rows"
    common.print_table(title, ["dimensions", *DIMENSIONS], rows)
    plot(errors)


if __name__ == "__main__":
    main()
