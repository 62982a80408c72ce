import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from parzen import GRNNRegressor, PNNClassifier


def loans(count, seed):
    """Columns of every kind, and a score that they give."""
    rng = np.random.default_rng(seed)
    shops = np.minimum(rng.zipf(1.3, count), 300)
    X = pd.DataFrame(
        {
            "income": np.exp(rng.normal(10, 0.6, count)),
            "debt": np.exp(rng.normal(9, 0.6, count)),
            "arrears": rng.poisson(0.7, count),
            "age": np.where(rng.random(count) < 0.1, np.nan, rng.uniform(20, 70, count)),
            "owner": rng.random(count) < 0.4,
            "region": rng.choice(["north", "south", "east", "wëst", None], count),
            "shop": [f"shop {each}" for each in shops],
            "opened": pd.Timestamp("1968-01-01") + pd.to_timedelta(rng.integers(0, 10**8, count), "s"),
        }
    )
    score = np.log(X.debt / X.income) + 1 + 0.6 * X.arrears - X.owner * (X.region == "north") + 0.5 * np.sin(shops)
    return X, (score + 0.5 * (X.opened.dt.weekday > 4)).to_numpy(float), rng


def table(task, count, seed):
    X, score, rng = loans(count, seed)
    if task == "amounts":
        return X, np.exp(score / 3 + 0.1 * rng.normal(size=count))
    if task == "two":
        return X, np.where(rng.random(count) < expit(2 * score - 2), "bad", "good")
    return X, np.digitize(score + 0.5 * rng.normal(size=count), [-0.5, 0.5, 1.5])


@pytest.fixture(scope="session")
def make_table():
    return table


@pytest.fixture(scope="session", params=["two", "four", "amounts"])
def case(request):
    """The full model, the compact one, their training rows, and new rows with their targets."""
    X, y = table(request.param, 2000, 0)
    full = (GRNNRegressor if request.param == "amounts" else PNNClassifier)().fit(X, y)
    return full, full.compact(), X, *table(request.param, 2000, 1)
