"""The super-radius classifier and regressor against k nearest neighbours."""

import numpy as np
from sklearn.metrics import root_mean_squared_error
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler

from benchmarks import common
from parzen import SRDEClassifier, SRDERegressor

TRAINING_ROWS = {"satellite": 4_435, "letter": 16_000, "shuttle": 43_500}


def over_folds(estimator, X, y, task, measure):
    folds = common.folds(X, y, task)
    return np.mean([measure(estimator.fit(*fold[:2]), *fold[2:]) for fold in folds], axis=0)


def accuracy_and_log_loss(model, X, y):
    logs = model.predict_log_proba(X)
    own = logs[np.arange(len(y)), np.searchsorted(model.classes_, y)]
    return 100 * np.mean(model.decide(logs) == y), -np.maximum(own, np.log(1e-6)).mean()


def rmse(model, X, y):
    return root_mean_squared_error(y, model.predict(X))


def classification(data):
    rival = [common.baselines(data, "classification", measure)["knn"] for measure in ("accuracy", "log_loss")]
    scores = {}
    for name, X, y in common.sets(data, "classification"):
        accuracy, loss = over_folds(SRDEClassifier(), X, y, "classification", accuracy_and_log_loss)
        scores[name] = accuracy, rival[0][name], loss, rival[1][name]
    scores["mean"] = np.mean(list(scores.values()), axis=0)
    rows = [[name, f"{a:.2f}", f"{b:.2f}", f"{c:.3f}", f"{d:.3f}"] for name, (a, b, c, d) in scores.items()]
    header = ["set", "SRDE accuracy", "kNN accuracy", "SRDE log loss", "kNN log loss"]
    common.print_table("Classification, five folds, against tuned kNN", header, rows)


def regression(data):
    rival, ratios = common.baselines(data, "regression", "rmse")["knn"], {}
    for name, X, y in common.sets(data, "regression"):
        ratios[name] = over_folds(SRDERegressor(), X, y, "regression", rmse) / rival[name]
    ratios["geometric mean"] = common.geometric_mean(list(ratios.values()))
    row = [f"{ratio:.3f}" for ratio in ratios.values()]
    common.print_table("Regression, five folds: RMSE over tuned kNN's", list(ratios), [row])


def fixed_split(data, name):
    X, y = common.load(data, f"paper/{name}")
    X, cut = X.to_numpy(float), TRAINING_ROWS[name]
    scaled = StandardScaler().fit(X[:cut]).transform(X)
    ours, rival = (SRDEClassifier().fit(X[:cut], y[:cut]), KNeighborsClassifier().fit(scaled[:cut], y[:cut]))
    accuracies = [f"{100 * model.score(test[cut:], y[cut:]):.2f}" for model, test in ((ours, X), (rival, scaled))]
    return [name, ours.n_neighbors_, *accuracies]


def splits(data):
    header = ["set", "k", "SRDE accuracy", "5-NN accuracy"]
    rows = [fixed_split(data, name) for name in TRAINING_ROWS]
    common.print_table("Customary splits, against KNeighborsClassifier", header, rows)


def main():
    tables = {table.__name__: table for table in (classification, regression, splits)}
    parser = common.data_parser(__doc__)
    parser.add_argument("--only", choices=tables, help="print just this table")
    arguments = parser.parse_args()
    for name in [arguments.only] if arguments.only else tables:
        tables[name](arguments.data)


if __name__ == "__main__":
    main()
