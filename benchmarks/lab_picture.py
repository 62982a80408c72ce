"""Makes the table and the picture of docs/lab.md."""

from itertools import product

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from benchmarks.common import IMAGES
from parzen import GRNNRegressor

TABLE = IMAGES.parent / "tutorial" / "runs.csv"


def true_yield(runs):
    """A made-up reaction, which is best in ethanol at 72 degrees and 45 minutes."""
    shortfall = ((runs["temperature"] - 72) / 38) ** 2 + ((runs["minutes"] - 45) / 70) ** 2
    return np.where(runs["solvent"] == "ethanol", 88, 76) * np.exp(-shortfall)


def measured(runs, rng):
    return runs.assign(**{"yield": rng.normal(true_yield(runs), 1.0).round(1)})


def draw(ax, runs, title):
    model = GRNNRegressor().fit(runs.drop(columns="yield"), runs["yield"])
    line = pd.DataFrame({"temperature": np.linspace(25, 110, 200), "minutes": 45, "solvent": "ethanol"})
    near = runs[(runs["solvent"] == "ethanol") & runs["minutes"].between(30, 60)]
    ax.fill_between(line["temperature"], *model.predict_interval(line), alpha=0.25, label="90% interval")
    ax.plot(line["temperature"], model.predict(line), label="prediction")
    ax.plot(line["temperature"], true_yield(line), "k:", label="truth")
    ax.plot(near["temperature"], near["yield"], "ko", markersize=4, label="runs near 45 minutes")
    ax.set(title=title, xlabel="temperature")
    return model


def main():
    rng = np.random.default_rng(0)
    settings = product([40, 60, 80, 100], [15, 45, 75], ["ethanol", "water"])
    runs = measured(pd.DataFrame(settings, columns=["temperature", "minutes", "solvent"]), rng)
    runs.to_csv(TABLE, index=False)

    figure, (before, after) = plt.subplots(1, 2, figsize=(9, 3.4), sharey=True, layout="constrained")
    model = draw(before, runs, "24 runs")
    suggested = model.suggest(4)[["temperature", "minutes", "solvent"]]
    draw(after, pd.concat([runs, measured(suggested, rng)]), "With the four suggested runs")
    before.set(ylabel="yield in ethanol, at 45 minutes")
    before.legend(loc="lower center", frameon=False)
    figure.savefig(IMAGES / "lab.png", dpi=110)


if __name__ == "__main__":
    main()
