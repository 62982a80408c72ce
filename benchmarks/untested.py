"""Tables whose queries lie where no training row did. Each maker takes a generator, and gives X, y, queries, truth."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd

SURFACES = {
    "parabola": lambda a, b, c: 80 - 8 * (a - 0.4) ** 2 - 5 * (b + 0.3) ** 2 + 3 * c + 2 * a * b,
    "saturation": lambda a, b, c: 30 * (a + 1.3) / (a + 2.5) * (1 + 0.2 * b) + 2 * c,
    "growth": lambda a, b, c: 10 * np.exp(0.6 * a + 0.3 * b) + c,
    "peak": lambda a, b, c: 20 * np.exp(-((a - 0.3) ** 2) - (b + 0.2) ** 2 / 2) + 2 * c,
    "wave": lambda a, b, c: 6 * np.sin(2 * a + 0.5) + 4 * np.tanh(2 * b) + a * c,
}
TRENDS = {
    "line": lambda x: 2 * x,
    "parabola": lambda x: 2 * x + 0.1 * x**2,
    "root": lambda x: 8 * np.sqrt(x),
    "growth": lambda x: 5 * np.exp(x / 8),
    "saturation": lambda x: 30 * x / (x + 4),
}


def design(surface, levels, repeats, rng):
    X = np.repeat(list(product(np.linspace(-1, 1, levels), repeat=3)), repeats, axis=0)
    queries = rng.uniform(-1, 1, (400, 3))
    return X, rng.normal(surface(*X.T), 0.5), queries, rng.normal(surface(*queries.T), 0.5)


def doses(surface, rng):
    """A long table in which only the first column was set to a few levels."""
    X, queries = rng.uniform(-1, 1, (2, 1000, 3))
    X[:, 0] = rng.choice(np.linspace(-1, 1, 4), 1000)
    return X, rng.normal(surface(*X.T), 0.5), queries, rng.normal(surface(*queries.T), 0.5)


def beyond(trend, rng):
    X = rng.uniform(0, 10, (rng.choice([40, 120, 600]), 1))
    queries = rng.uniform(10, 20, (400, 1))
    return X, rng.normal(trend(X[:, 0]), 0.5), queries, rng.normal(trend(queries[:, 0]), 0.5)


def walk(form, rng):
    weeks = np.arange(500)
    frame = pd.DataFrame({"week": pd.Timestamp("2010-01-04") + pd.to_timedelta(7 * weeks, "D")})
    y = np.cumsum(rng.normal(size=500)) + 0.5 * rng.normal(size=500)
    is_held = (weeks >= 167) & (weeks < 333) if form == "hole" else weeks >= 400
    if form == "birth date":
        frame["born"] = pd.Timestamp("1950-01-01") + pd.to_timedelta(rng.integers(0, 20_000, 500), "D")
    if form == "mistyped year":
        frame.loc[200, "week"] += pd.DateOffset(years=rng.choice([10, 90]).item())
    return frame[~is_held], y[~is_held], frame[is_held], y[is_held]


def noise(rows, columns, rng):
    X = rng.normal(size=(rows + 400, columns))
    y = rng.normal(size=rows + 400)
    return X[:rows], y[:rows], X[rows:], y[rows:]


def mixed(maker, shapes, *settings):
    """A shape at random, but never the parabola."""
    others = [shape for name, shape in shapes.items() if name != "parabola"]
    return lambda rng: maker(others[rng.integers(len(others))], *settings, rng)


TABLES = {
    "3 x 3 x 3 in triplicate, a parabola": partial(design, SURFACES["parabola"], 3, 3),
    "3 x 3 x 3 in triplicate, other surfaces": mixed(design, SURFACES, 3, 3),
    "4 x 4 x 4, a parabola": partial(design, SURFACES["parabola"], 4, 1),
    "4 x 4 x 4, other surfaces": mixed(design, SURFACES, 4, 1),
    "5 x 5 x 5 in duplicate, other surfaces": mixed(design, SURFACES, 5, 2),
    "1,000 rows at four doses, other surfaces": mixed(doses, SURFACES),
    "up to a range beyond, a parabola": partial(beyond, TRENDS["parabola"]),
    "up to a range beyond, other trends": mixed(beyond, TRENDS),
    "a random walk, later dates": partial(walk, "clean"),
    "the same, beside a birth date": partial(walk, "birth date"),
    "the same, with a mistyped year": partial(walk, "mistyped year"),
    "a random walk, its middle third": partial(walk, "hole"),
    "80 x 5,000 of noise": partial(noise, 80, 5000),
}
