"""What the benchmarks share: data, folds, rivals' preprocessing, timing and tables."""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from threadpoolctl import threadpool_limits

from parzen.errors import DataWarning

warnings.simplefilter("ignore", DataWarning)

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def data_parser(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("data", type=Path, help="the data folder that docs/benchmarks.md describes")
    return parser


def run_parts(description, *parts):
    """Each part that the command line asks for gets the data folder, and one thread in the libraries' pools."""
    by_name, parser = {part.__name__: part for part in parts}, data_parser(description)
    parser.add_argument("--only", nargs="+", choices=by_name, default=by_name)
    arguments = parser.parse_args()
    with threadpool_limits(1):
        for name in arguments.only:
            by_name[name](arguments.data)


def load(data, name):
    """The features and target of a set such as "paper/letter"."""
    frame = pd.read_csv(data / f"{name}.csv.gz")
    return frame.drop(columns="target"), frame["target"].to_numpy()


def sets(data, task):
    """Name, features and target of each set in the folder "classification" or "regression"."""
    for path in sorted((data / task).glob("*.csv.gz")):
        name = path.name.removesuffix(".csv.gz")
        yield name, *load(data, f"{task}/{name}")


def baselines(data, task, measure):
    """The rivals' recorded scores on the same folds, as sets by rivals."""
    return pd.read_csv(data / task / "baselines.csv").pivot(index="set", columns="model", values=measure)


def folds(X, y, task):
    splitter = StratifiedKFold if task == "classification" else KFold
    for train, test in splitter(5, shuffle=True, random_state=0).split(X, y):
        yield X.iloc[train], y[train], X.iloc[test], y[test]


def for_rival(estimator):
    """Median-filled, standardised numbers with flags for gaps, and one-hot text."""
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=text)
    return make_pipeline(columns, estimator)


def for_lightgbm(X):
    """Text as categories, under names that it accepts."""
    text = X.select_dtypes(exclude=["number", "bool"]).columns
    return X.astype(dict.fromkeys(text, "category")).set_axis([f"column_{at}" for at in range(X.shape[1])], axis=1)


def timed(work, clock=time.perf_counter):
    start = clock()
    result = work()
    return clock() - start, result


def best_times(works, rounds=5):
    """Each one's least time after a warm-up. They take turns, so that a slow spell hits them all."""
    return np.min([[timed(work)[0] for work in works] for _ in range(rounds + 1)][1:], axis=0)


def geometric_mean(ratios):
    return float(np.exp(np.mean(np.log(ratios))))


def print_table(title, header, rows):
    """As Markdown, ready for the docs."""
    print(f"\n{title}\n")
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
