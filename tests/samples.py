"""Tables that several test files use."""

from importlib.resources import files

import numpy as np
import pandas as pd

from parzen.average import spaces


def satellite():
    with files("parzen.data").joinpath("satellite.csv.gz").open("rb") as file:
        frame = pd.read_csv(file, compression="gzip")
    X, y = frame.drop(columns="target").to_numpy(float), frame["target"].to_numpy()
    return X[:4435], y[:4435], X[4435:], y[4435:]


def blobs(rows=300, features=3, classes=3, seed=0):
    """Overlapping unit Gaussians, whose centres are the same for every seed."""
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.normal(size=(rows, features)) + 1.5 * np.random.default_rng(7).normal(size=(classes, features))[y], y


def wave(rows=400, seed=0, noise=0.1):
    """The third column is useless."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-2, 2, (rows, 3))
    return X, np.sin(2 * X[:, 0]) + 0.5 * X[:, 1] + noise * rng.normal(size=rows)


def mixed(rows=300, seed=0):
    """A frame of every kind of column, and a score that depends on four of them."""
    rng = np.random.default_rng(seed)
    depth, days = rng.normal(size=rows), rng.integers(0, 1000, rows)
    soil, wet = rng.choice(["clay", "loam", "sand"], rows), rng.random(rows) < 0.5
    score = depth + 2 * (soil == "clay") + 1.5 * wet + days / 400
    frame = pd.DataFrame(
        {
            "sample": [f"S{seed}-{row}" for row in range(rows)],
            "depth": np.where(rng.random(rows) < 0.05, np.nan, depth),
            "soil": pd.Series(soil).mask(rng.random(rows) < 0.05),
            "plot": pd.Categorical(rng.integers(1, 5, rows)),
            "wet": wet,
            "taken": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"),
        }
    )
    return frame, score


def standardised(rows):
    """The coordinates of a table of numbers at unit variance."""
    return spaces.standardised(rows, rows.schema.plain, np.arange(rows.schema.plain.width))


def answers(model, X):
    """Whichever numbers the estimator predicts."""
    name = next(name for name in ("predict_proba", "score_samples", "predict") if hasattr(model, name))
    return getattr(model, name)(X)


def patients(count, visits, seed=0):
    """Each has a random label and an effect of their own on the amount. Only the pulse changes between visits."""
    rng = np.random.default_rng(seed)
    number, visit = np.divmod(np.arange(count * visits), visits)
    age, pulse = rng.uniform(30, 80, count)[number], rng.normal(size=len(number))
    frame = pd.DataFrame({"number": number, "visit": visit, "age": age, "years": age.round(), "pulse": pulse}).assign(
        patient=[f"Patient {each}" for each in number],
        height=rng.integers(150, 200, count)[number],
        sex=rng.choice(["f", "m"], count)[number],
        site=rng.choice(list("ABCDEFGH"), count)[number],
    )
    amount = pulse + rng.normal(size=count)[number] + 0.3 * rng.normal(size=len(number))
    return frame, rng.integers(0, 2, count)[number], amount


def subjects(count, visits, as_text, seed=0, first=0):
    """Only the subject's own column, whose name gives nothing away, shows that rows are related."""
    rng = np.random.default_rng([seed, first])
    number = np.repeat(np.arange(count), visits)
    x = rng.normal(size=len(number))
    y = x + rng.normal(0, 1.5, count)[number] + 0.3 * rng.normal(size=len(number))
    labels = [f"H{each}" for each in first + number] if as_text else first + number
    return pd.DataFrame({"x": x, "paciente": labels}), y


def rmse(found, expected):
    return np.sqrt(np.mean((np.asarray(found) - np.asarray(expected)) ** 2))


def coverage(model, X, y):
    """Of the 90% intervals, which must be finite."""
    lower, upper = model.predict_interval(X)
    assert np.isfinite([lower, upper]).all()
    return np.mean((lower <= y) & (y <= upper))
