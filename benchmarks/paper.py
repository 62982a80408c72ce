"""Rebuilds Figure 5 of Zhong et al., times option c against the rows, and draws their Figure 4."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.common import IMAGES, best_times, data_parser, print_table
from benchmarks.paper_sets import abalone, grass, iris, split
from parzen import ParzenDensity, PNNClassifier

OPTIONS = {"a": "std", "b": "grid", "c": "spacing", "d": "spacing-search"}
PUBLISHED = {
    "Grass and Trees": (66.23, 66.13, 89.62, 89.62),
    "Modified Iris": (94.06, 94.65, 94.92, 94.92),
    "Page Blocks": (85.89, 92.00, 86.85, 89.22),
    "Abalone": (52.18, 52.18, 51.58, 51.58),
    "Satellite": (82.95, 90.50, 90.50, 90.50),
}


def accuracy_cell(rule, published, splits):
    honest = np.mean([PNNClassifier(rule).fit(X, y).score(Q, truth) for X, y, Q, truth in splits])
    if rule in ("std", "spacing"):
        return f"{100 * honest:.2f} ({published:.2f})"
    on_test = np.mean(
        [PNNClassifier(rule).fit(X, y, X_val=Q, y_val=truth).score(Q, truth) for X, y, Q, truth in splits]
    )
    return f"{100 * honest:.2f} / {100 * on_test:.2f} ({published:.2f})"


def milliseconds(X, y, Q, _):
    fitted = PNNClassifier("std").fit(X, y)
    fits = [lambda rule=rule: PNNClassifier(rule).fit(X, y) for rule in OPTIONS.values()]
    return [f"{1000 * each:.1f}" for each in best_times([lambda: fitted.predict(Q), *fits])]


def figure_5(data):
    seeded = [[recipe(seed) for seed in range(10)] for recipe in (grass, iris)]
    fixed = split(data, "page-blocks", 500, 2486), abalone(data), split(data, "satellite", 4435, 2000)
    sets = dict(zip(PUBLISHED, [*seeded, *([each] for each in fixed)], strict=True))
    rows = [
        [name, *(accuracy_cell(*pair, splits) for pair in zip(OPTIONS.values(), PUBLISHED[name], strict=True))]
        for name, splits in sets.items()
    ]
    print_table("Accuracy in %: chosen by leave-one-out / on the test set (the paper's)", ["set", *OPTIONS], rows)
    rows = [[name, *milliseconds(*splits[0])] for name, splits in sets.items()]
    print_table("Milliseconds", ["set", "predict", *(f"fit {option}" for option in OPTIONS)], rows)


def option_c_against_rows():
    rng, rows = np.random.default_rng(0), []
    for count in (10_000, 100_000, 1_000_000):
        X, y = rng.normal(size=(count, 8)), rng.integers(0, 2, count)
        seconds = best_times([lambda X=X, y=y: PNNClassifier("spacing").fit(X, y)], 1)[0]
        rows.append([f"{count:,}", f"{seconds:.3f}", f"{1e6 * seconds / count:.2f}"])
    print_table("Option c, 8 features", ["rows", "seconds", "microseconds a row"], rows)


def figure_4():
    (X, y, *_), grid = grass(0), np.linspace(-0.2, 1.2, 1401)
    in_a_clump = (np.abs(grid[:, None] - np.arange(5) / 4) <= 0.025).any(axis=1)
    truths = {"grass": 1.0 * ((grid >= 0) & (grid <= 1)), "trees": 4.0 * in_a_clump}
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    for axes, option in zip(figure.subplots(1, 2, sharey=True), "ac", strict=True):
        widths = PNNClassifier(OPTIONS[option]).fit(X, y).bandwidth_
        for label, (name, truth) in enumerate(truths.items()):
            estimate = np.exp(ParzenDensity(widths[label]).fit(X[y == label]).score_samples(grid[:, None]))
            axes.fill_between(grid, truth, color=f"C{label}", alpha=0.2, linewidth=0, label=f"{name}, true")
            axes.plot(grid, estimate, color=f"C{label}", label=f"{name}, estimated")
        axes.set(title=f'Option {option} ("{OPTIONS[option]}")', xlabel="x", ylabel="class density" * (option == "a"))
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(IMAGES / "grass-and-trees.png", dpi=110)


if __name__ == "__main__":
    figure_5(data_parser(__doc__).parse_args().data)
    option_c_against_rows()
    figure_4()
