"""The five data sets of Zhong et al.'s Figure 5, each as training and test rows."""

import numpy as np
from sklearn.datasets import load_iris

from benchmarks.common import load


def grass(seed):
    """Grass is uniform on [0, 1]; trees stand in five clumps 0.05 wide. Bayes' rule gets 90% right."""
    rng, parts = np.random.default_rng(seed), []
    for each in (1000, 2000):
        blades = rng.random(each)
        trees = rng.integers(0, 5, each) / 4 + (rng.random(each) - 0.5) / 20
        parts += [np.concatenate([blades, trees])[:, None], np.repeat([0, 1], each)]
    return parts


def iris(seed):
    """Noisy copies of the petal length and width of Iris versicolor and virginica."""
    rng, parts = np.random.default_rng(seed), []
    petals = load_iris().data[50:, 2:].reshape(2, 50, 2)
    for each in (250, 2400):
        flowers = petals[:, np.arange(each) % 50].reshape(-1, 2)
        parts += [flowers + rng.normal(0, 0.1, flowers.shape), np.repeat([0, 1], each)]
    return parts


def split(data, name, train, test):
    X, y = load(data, f"paper/{name}")
    X = X.to_numpy(float)
    return X[:train], y[:train], X[-test:], y[-test:]


def abalone(data):
    X, rings = load(data, "paper/abalone")
    X, y = X.select_dtypes("number").to_numpy(), np.digitize(rings, [9, 11])
    train = np.concatenate([np.flatnonzero(y == group)[:167] for group in range(3)])
    return X[train], y[train], X[-1838:], y[-1838:]
