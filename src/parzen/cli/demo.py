"""`parzen demo`: the Satellite row of Figure 5 in Zhong et al."""

from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
import polars as pl

from parzen.cli.models import Machine, make_estimator
from parzen.cli.terminal import say, show_json, show_table, timed, working

_TRAINING_ROWS = 4435

# Each bandwidth rule's name in the paper, and the accuracy published for it.
_PAPER = {
    "std": ("a", 0.8295),
    "grid": ("b", 0.9050),
    "spacing": ("c", 0.9050),
    "spacing-search": ("d", 0.9050),
    "auto": ("default", None),
}
_CREDIT = (
    "Statlog (Landsat Satellite), A. Srinivasan (1993), UCI Machine Learning Repository, "
    "doi:10.24432/C55887, CC BY 4.0."
)


def demo(machine: Machine, as_json: bool) -> None:
    bundled = files("parzen").joinpath("data", "satellite.csv.gz")
    frame = pl.read_csv(bundled.read_bytes())
    X = frame.drop("target").to_numpy()
    y = frame["target"].to_numpy()
    train = slice(_TRAINING_ROWS)
    test = slice(_TRAINING_ROWS, None)

    def classify(bandwidth: str) -> np.ndarray:
        model = make_estimator("classify", "pnn", bandwidth, machine)
        model.fit(X[train], y[train])
        return model.predict(X[test])

    results: list[dict[str, Any]] = []
    with working("Classifying") as retitle:
        for bandwidth, (option, published) in _PAPER.items():
            retitle(f"Classifying with {bandwidth}")
            predicted, seconds = timed(partial(classify, bandwidth))
            right = predicted == y[test]
            measured = {"right": right.sum(), "accuracy": right.mean(), "seconds": seconds}
            results.append({"option": option, "bandwidth": bandwidth, **measured, "paper": published})
    if as_json:
        show_json({"training_rows": _TRAINING_ROWS, "test_rows": len(y[test]), "results": results, "credit": _CREDIT})
        return
    say(f"Satellite pixels: {_TRAINING_ROWS:,} rows to learn from, {len(y[test]):,} to classify.")
    say()
    lines = [_line(result) for result in results]
    show_table(["Option", "--bandwidth", "Right", "Accuracy", "Paper", "Seconds"], lines, left=(0, 1))
    say()
    say("Paper: Figure 5 of Zhong et al. Seconds are for fitting and classifying, without compiling.")
    say(f"Data: {_CREDIT}")


def _line(result: dict[str, Any]) -> list[str]:
    published = "" if result["paper"] is None else f"{result['paper']:.2%}"
    figures = f"{result['right']:,}", f"{result['accuracy']:.2%}", published, f"{result['seconds']:.2f}"
    return [result["option"], result["bandwidth"], *figures]
