import pytest


def test_classifiers_share_the_folds_of_fit(parzen, plants):
    plants.with_columns(plants["kind"].scatter(0, "yew")).write_csv("t.csv")
    methods = {each["method"]: each for each in parzen("compare t.csv -t kind --jobs 1 --json").json["methods"]}
    assert len(methods) == 8
    assert {"--method srde", "scikit-learn kNN", "scikit-learn boosting"} < methods.keys()
    scores = [each["accuracy"]["value"] for each in methods.values()]
    assert scores == sorted(scores, reverse=True)
    assert min(scores) > 0.6
    assert max(scores) < 1  # the only yew cannot be predicted
    estimate = parzen("fit t.csv -t kind --bandwidth spacing -o m --json").json["estimate"]
    assert methods["--bandwidth spacing"]["accuracy"] == pytest.approx(estimate["accuracy"])


def test_regressors_beat_the_mean(parzen, plants):
    facts = parzen("compare plants.csv -t age --rows 80 --jobs 1 --json").json
    assert (facts["rows"], len(facts["methods"])) == (80, 4)
    baseline = facts["baseline_rmse"]["value"]
    assert baseline == pytest.approx(plants["age"].std(), rel=0.1)
    assert all(0.7 < each["rmse"]["value"] < baseline / 2 for each in facts["methods"])  # the noise is 1


def test_densities(parzen, refusal, plants):
    plants["height", "width"].write_csv("t.csv")
    assert "--bandwidth silverman" in parzen("compare t.csv").out
    plants["height", "width"].head(4).write_csv("t.csv")
    assert "t.csv: cross-validation needs 10 different rows" in refusal("compare t.csv")


def test_weights_count_as_in_fit(parzen, plants):
    plants.select("height", "kind", n=plants["width"].abs()).write_csv("t.csv")
    methods = {each["method"]: each for each in parzen("compare t.csv -t kind --weight n --json").json["methods"]}
    assert all(name.startswith("--bandwidth") for name in methods)
    estimate = parzen("fit t.csv -t kind --weight n --bandwidth std -o m --json").json["estimate"]
    assert methods["--bandwidth std"]["accuracy"] == pytest.approx(estimate["accuracy"])
