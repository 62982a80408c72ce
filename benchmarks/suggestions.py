"""Test functions to minimise, and the loops that suggest where to measure them: ours, and a Gaussian process's."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern, WhiteKernel

from parzen import GRNNRegressor

N_SUGGESTIONS = 30

# Hartmann's constants, as Dixon and Szegő give them.
_HEIGHTS = np.array([1.0, 1.2, 3.0, 3.2])
_SHAPES = {
    3: [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
    6: [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
}
_CENTRES = {
    3: [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    6: [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ],
}


def branin(point, level):
    a, b = 15 * point[0] - 5, 15 * point[1]
    return (b - 5.1 / (4 * np.pi**2) * a**2 + 5 / np.pi * a - 6) ** 2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(a) + 10


def hartmann(point, level):
    offsets = point - np.array(_CENTRES[len(point)]) / 10_000
    return -_HEIGHTS @ np.exp(-(_SHAPES[len(point)] * offsets**2).sum(axis=1))


def catalysts(point, level):
    """Each of four has a best setting and a best yield of its own."""
    best = np.array([[0.2, 0.3], [0.7, 0.6], [0.5, 0.8], [0.35, 0.55]])[level]
    return -[0.7, 1.0, 0.85, 0.6][level] * np.exp(-5 * np.sum((point - best) ** 2))


class Problem(NamedTuple):
    function: object  # of a point in the unit cube, and a level
    n_numbers: int
    least: float
    n_levels: int = 1

    def start(self, rng):
        """Eight runs: two opposite corners, which mark out the ranges, and six at random."""
        points = np.vstack([np.zeros(self.n_numbers), np.ones(self.n_numbers), rng.random((6, self.n_numbers))])
        return points, np.arange(8) % self.n_levels


PROBLEMS = {
    "Branin": Problem(branin, 2, 0.397887),
    "Hartmann 3": Problem(hartmann, 3, -3.86278),
    "Hartmann 6": Problem(hartmann, 6, -3.32237),
    "four catalysts": Problem(catalysts, 2, -1.0, n_levels=4),
}


def regret(problem, suggest, seed):
    """How far the best measurement is from the least possible, after the suggestions."""
    rng = np.random.default_rng(seed)
    points, levels = problem.start(rng)
    values = list(map(problem.function, points, levels))
    for _ in range(N_SUGGESTIONS):
        point, level = suggest(problem, points, levels, np.array(values), rng)
        points, levels = np.vstack([points, point]), np.append(levels, level)
        values.append(problem.function(point, level))
    return min(values) - problem.least


def by_parzen(problem, points, levels, values, rng):
    if problem.n_levels == 1:
        return GRNNRegressor(n_jobs=1).fit(points, values).suggest(goal="min")[0, : problem.n_numbers], 0
    table = pd.DataFrame(points).add_prefix("x").assign(level=pd.Categorical(levels))
    row = GRNNRegressor(n_jobs=1).fit(table, values).suggest(goal="min").iloc[0]
    return row.to_numpy()[: problem.n_numbers].astype(float), int(row["level"])


def by_scikit_learn(problem, points, levels, values, rng):
    """Matern 5/2 with a scale for each column and two restarts; the best of 5,000 draws, polished by L-BFGS."""

    def encoded(points, levels):
        return points if problem.n_levels == 1 else np.column_stack([points, np.eye(problem.n_levels)[levels]])

    X = encoded(points, levels)
    kernel = ConstantKernel() * Matern(np.ones(X.shape[1]), (0.01, 100), nu=2.5) + WhiteKernel(1e-4, (1e-8, 1))
    model = GaussianProcessRegressor(kernel, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model.fit(X, values)

    def improvement(points, levels):
        means, spreads = model.predict(encoded(points, levels), return_std=True)
        scores = (values.min() - means) / spreads
        return spreads * (scores * norm.cdf(scores) + norm.pdf(scores))

    draws, drawn_levels = rng.random((5000, problem.n_numbers)), rng.integers(problem.n_levels, size=5000)
    best = improvement(draws, drawn_levels).argmax()
    level = drawn_levels[[best]]
    bounds = [(0, 1)] * problem.n_numbers
    return minimize(lambda point: -improvement(point[None], level)[0], draws[best], bounds=bounds).x, level[0]
