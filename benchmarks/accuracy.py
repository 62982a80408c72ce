"""The defaults against tuned rivals on real tables: accuracy, calibration, CPU time, intervals and novelty."""

import time
from itertools import islice

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from sklearn.neighbors import LocalOutlierFactor

from benchmarks.common import baselines, folds, for_rival, geometric_mean, load, print_table, run_parts, sets, timed
from benchmarks.paper import OPTIONS
from benchmarks.paper_sets import grass, split
from parzen import GRNNRegressor, PNNClassifier

RIVALS = {"catboost": "CatBoost", "forest": "forest", "boosting": "boosting", "svm": "SVM", "knn": "kNN"}
TINY = "car-price-1993", "carotid-stroke", "scat", "us-crime", "vegetable-oils"
ODD_SHAPES = {
    "classification/adult": "catboost",
    "classification/hypothyroid": "catboost",
    "large/road-injury": "lightgbm",
    "wide/cancer-cell-lines": "tuned-linear",
    "wide/permeability": "lightgbm",
    **{f"tiny/{name}": "catboost" for name in TINY},
}


def log_loss(probabilities, classes, truth):
    own = probabilities[np.arange(len(truth)), np.searchsorted(classes, truth)]
    return -np.log(np.maximum(own, 1e-6)).mean()


def cross_validate(model, X, y):
    """Accuracy in %, log loss and CPU seconds, as means over the folds."""
    results = []
    for train, labels, test, truth in folds(X, y, "classification"):
        seconds, found = timed(lambda a=train, b=labels, c=test: model.fit(a, b).predict_proba(c), time.process_time)
        right = model.classes_[found.argmax(axis=1)] == truth
        results.append([100 * right.mean(), log_loss(found, model.classes_, truth), seconds])
    return np.mean(results, axis=0)


def print_frame(title, frame, last_name, last, digits):
    rows = [[name, *(f"{value:.{digits}f}" for value in row)] for name, row in [*frame.iterrows(), (last_name, last)]]
    print_table(title, ["set", *frame.columns], rows)


def rivals(data, task, measure):
    recorded = baselines(data, task, measure).dropna(axis=1)
    return recorded[[name for name in RIVALS if name in recorded]].rename(columns=RIVALS)


def classification(data):
    accuracy, others = {}, {}
    PNNClassifier().fit(*grass(0)[:2]).predict([[1e9]])  # loads the compiled loops
    for name, X, y in sets(data, "classification"):
        ours = cross_validate(PNNClassifier(n_jobs=1), X, y)
        forest = cross_validate(for_rival(RandomForestClassifier(200, random_state=0)), X, y)
        paper = {option: cross_validate(PNNClassifier(rule), X, y)[0] for option, rule in OPTIONS.items()}
        accuracy[name] = {"default": ours[0], **paper}
        others[name] = {"default": ours[1], "CPU s": ours[2], "forest CPU s": forest[2]}
    accuracy = pd.DataFrame(accuracy).T.join(rivals(data, "classification", "accuracy"))
    print_frame("Accuracy in %", accuracy, "mean", accuracy.mean(), 2)
    others = pd.DataFrame(others).T
    others = others[["default"]].join([rivals(data, "classification", "log_loss"), others.drop(columns="default")])
    print_frame("Log loss, and CPU time for one fold", others, "mean", others.mean(), 3)
    print(f"\nCPU time is {others['CPU s'].sum() / others['forest CPU s'].sum():.2f} of the forest's")


def mean_loss(X, y, n_folds, seed=0):
    """Log loss or RMSE, on the first folds."""
    has_classes = y.dtype.kind not in "fi"
    losses = []
    for train, targets, test, truth in islice(folds(X, y, "classification" if has_classes else "regression"), n_folds):
        if has_classes:
            found = PNNClassifier(random_state=seed).fit(train, targets).predict_proba(test)
            losses.append(log_loss(found, np.unique(targets), truth))
        else:
            found = GRNNRegressor(random_state=seed).fit(train, targets).predict(test)
            losses.append(root_mean_squared_error(truth, found))
    return np.mean(losses)


def recorded_losses(data, name):
    """Each rival's mean loss on a set such as "tiny/scat", and the number of folds that they have."""
    folder, table = name.split("/")
    recorded = pd.read_csv(data / folder / "baselines.csv").groupby("set").get_group(table)
    if "fold" not in recorded:
        return recorded.set_index("model")["log_loss"], 5
    return recorded.groupby("model")["loss"].mean(), recorded["fold"].nunique()


def boosting_row(data, name):
    rivals, n_folds = recorded_losses(data, name)
    ours = mean_loss(*load(data, name), n_folds)
    return {
        "default": ours / rivals["catboost"],
        "LightGBM": rivals["lightgbm"] / rivals["catboost"],
        "default over the better": ours / min(rivals["catboost"], rivals["lightgbm"]),
    }


def boosting(data):
    for folder in "field-classification", "field-regression", "further-classification", "further-regression":
        ratios = pd.DataFrame({name: boosting_row(data, f"{folder}/{name}") for name, _, _ in sets(data, folder)}).T
        worst = ratios.max()
        ratios.loc["geometric mean"], ratios.loc["median"] = ratios.apply(geometric_mean), ratios.median()
        print_frame(f"{folder}: loss over CatBoost's", ratios, "worst", worst, 3)

    rows = []
    for name, rival in ODD_SHAPES.items():
        rivals, n_folds = recorded_losses(data, name)
        rows.append([name, rival, f"{mean_loss(*load(data, name), n_folds) / rivals[rival]:.3f}"])
    print_table("Other shapes", ["set", "rival", "loss over the rival's"], rows)


def seeds(data):
    spreads = {}
    for folder in "field-classification", "field-regression":
        for name, X, y in sets(data, folder):
            losses = [mean_loss(X, y, 1, seed) for seed in range(3)]
            spreads[name] = np.std(losses, ddof=1) / np.mean(losses)
    worst = max(spreads, key=spreads.get)
    median = np.median(list(spreads.values()))
    print(f"\nOver three seeds, a loss has a spread of {median:.1%} by the median, and {spreads[worst]:.1%} on {worst}")


def own_splits(data):
    splits = {"Satellite": split(data, "satellite", 4435, 2000), "Grass and Trees": grass(0)}
    rows = [[name, f"{PNNClassifier().fit(X, y).score(Q, truth):.2%}"] for name, (X, y, Q, truth) in splits.items()]
    print_table("The paper's splits", ["set", "default"], rows)


def noise(data):
    rows = []
    for name in ("segment", "vowel"):
        X, y = load(data, f"classification/{name}")
        noisy = X.join(pd.DataFrame(np.random.default_rng(0).normal(size=(len(X), 20))).add_prefix("noise"))
        rows.append([name, *(f"{cross_validate(PNNClassifier(), each, y)[0]:.2f}" for each in (X, noisy))])
    print_table("Accuracy in %", ["set", "as it is", "with 20 columns of noise"], rows)


def regression(data):
    results = {}
    for name, X, y in sets(data, "regression"):
        scores = []
        for train, targets, test, truth in folds(X, y, "regression"):
            model = GRNNRegressor().fit(train, targets)
            errors, (lower, upper) = model.predict(test) - truth, model.predict_interval(test, 0.9)
            scores.append([np.sqrt(np.mean(errors**2)), np.mean((lower <= truth) & (truth <= upper))])
        results[name] = dict(zip(["default", "coverage"], np.mean(scores, axis=0), strict=True))
    results = pd.DataFrame(results).T
    errors = results[["default"]].join(rivals(data, "regression", "rmse"))
    ratios = errors.div(errors.pop("forest"), axis=0)
    last = [*ratios.apply(geometric_mean), results["coverage"].mean()]
    print_frame(
        "RMSE over the forest's, and coverage of 90% intervals", ratios.join(results["coverage"]), "mean", last, 3
    )


def unseen_class_row(data, name):
    X, y = load(data, name)
    train, test, labels, truth = train_test_split(X.to_numpy(float), y, test_size=0.25, random_state=0, stratify=y)
    scores = []
    for hidden in np.unique(y):
        known, is_new = labels != hidden, truth == hidden
        ours = PNNClassifier().fit(train[known], labels[known]).novelty(test)
        rival = LocalOutlierFactor(novelty=True, contamination=0.05).fit(train[known]).decision_function(test)
        pairs = (ours, 0.05), (rival, 0)
        scores.append([[roc_auc_score(is_new, -each), np.mean(each[is_new] < cut)] for each, cut in pairs])
    return [name.split("/")[1], *(f"{area:.3f} / {found:.0%}" for area, found in np.mean(scores, axis=0))]


def novelty(data):
    flagged = {
        name: np.mean(
            [np.mean(PNNClassifier().fit(a, b).novelty(c) < 0.05) for a, b, c, _ in folds(X, y, "classification")]
        )
        for name, X, y in sets(data, "classification")
    }
    shares = list(flagged.values())
    print(f"\nnovelty < 0.05 flags {np.mean(shares):.1%} of test rows; by set, {min(shares):.1%} to {max(shares):.1%}")
    rows = [unseen_class_row(data, name) for name in ("classification/optdigits", "paper/letter")]
    print_table(
        "Each class left out in turn: ROC area / share flagged at 5%", ["set", "novelty", "LocalOutlierFactor"], rows
    )


if __name__ == "__main__":
    run_parts(__doc__, boosting, seeds, classification, own_splits, noise, regression, novelty)
