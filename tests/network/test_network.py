"""The network's closed forms, against really solving again."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag
from scipy.stats import spearmanr

from parzen import GRNNRegressor, PNNClassifier
from parzen.engine import Basis, make_engine
from parzen.engine.reference import ReferenceEngine
from parzen.network.marginal import BlockLikelihood
from parzen.network.ridge import NormalEquations
from parzen.network.smoother import Smoother
from parzen.validation.holdout import Holdout
from tests.samples import blobs, mixed, wave

ENGINE = make_engine(dtype="float64")


@pytest.fixture(scope="module")
def fitted():
    """With several tiles, and every kind of column."""
    frame, score = mixed(600)
    model = GRNNRegressor(dtype="float64").fit(frame, score + np.sin(3 * frame["depth"].fillna(0)))
    expert, rows = model.model_.experts[-1], model.model_.rows
    design = expert.network.design(ENGINE, rows)
    posterior = NormalEquations.of(design, np.linspace(0.5, 2, 600), expert.targets(rows)).solved(
        expert.network.penalties + 0.01
    )
    return expert, design, posterior


def covariances(design, posterior, queries):
    """Of the same model as a Gaussian process: among the targets, and between the queries and them."""
    local, units = design.local, design.from_plain(design.plain_at(design.points))
    within = block_diag(*(local.variance * ENGINE.kernel_block(each, each.centres) for each in local.bases))
    among = units / posterior.penalties @ units.T + within + np.diag(1 / posterior.equations.precisions + 1e-4)
    between, features = (
        design.from_plain(design.plain_at(queries)) / posterior.penalties @ units.T,
        local.kernels.features(queries),
    )
    for at, visitors in local.visits(features):
        between[visitors, local.tiles[at]] += local.variance * ENGINE.kernel_block(local.bases[at], features[visitors])
    return among, between


def test_answers_and_weights_are_those_of_the_gaussian_process(fitted):
    expert, design, posterior = fitted
    queries = design.points[::40] + [0.1, 0, 0, 0, 0, 0, 0, 0, 0][: design.points.shape[1]]
    among, between = covariances(design, posterior, queries)
    weights = np.linalg.solve(among, between.T).T
    smoother = Smoother(design, posterior.equations.precisions, posterior.inverse_root)
    assert_allclose(smoother.at_every_point(smoother.aims(queries)), weights, atol=1e-7)
    of_local = posterior.local_coefficients(design.local.variance)
    coefficients = np.vstack([design.plain_coefficients(posterior.coefficients), of_local])
    found = replace(expert.network, coefficients=coefficients).outputs(ENGINE, queries)
    assert_allclose(found, weights @ posterior.equations.targets, atol=1e-7)


def test_left_out_answers_are_those_without_the_point(fitted):
    _, design, posterior = fitted
    among, points = covariances(design, posterior, design.points[:1])[0], np.array([599, 3, 300, 3])
    for point, mean, variance in zip(points, *posterior.left_out(points), strict=True):
        rest = np.arange(600) != point
        weights = np.linalg.solve(among[rest][:, rest], among[rest, point])
        assert_allclose(mean, weights @ posterior.equations.targets[rest], atol=1e-6)
        noise = 1 / posterior.equations.precisions[point]
        assert_allclose(variance, among[point, point] - weights @ among[rest, point] - noise, atol=1e-6)


def test_chunks_change_nothing(monkeypatch):
    X, y = blobs(700, classes=2)
    expected = PNNClassifier(dtype="float64").fit(X, y).predict_proba(X)
    monkeypatch.setattr("parzen.network.design._CHUNK", 90)
    assert_allclose(PNNClassifier(dtype="float64").fit(X, y).predict_proba(X), expected, atol=1e-8)


def test_new_targets_need_no_new_gram_matrix(fitted):
    design, rng = fitted[1].on(np.arange(600)), np.random.default_rng(0)
    precisions, pulls, coefficients = rng.uniform(1, 2, 600), rng.normal(size=(600, 1)), fitted[2].coefficients
    updated = NormalEquations.of(design, precisions, pulls).with_pulls(coefficients, design.times(coefficients), pulls)
    assert_allclose(updated.moments, NormalEquations.of(design, precisions, updated.targets).moments, atol=1e-6)


@pytest.mark.parametrize(("kernel", "has_narrow"), [("laplace", 1), ("laplace", 0), ("matern", 0)])
def test_the_marginal_likelihoods_gradient_by_finite_differences(kernel, has_narrow):
    rng = np.random.default_rng(0)
    points = Basis(np.c_[rng.normal(size=(40, 2)), rng.integers(0, 3, 40)], np.ones(3), 2, kernel)
    targets, counts, at = rng.normal(size=(40, 1)), rng.uniform(0.5, 2, 40), rng.normal(-1, 0.3, 5)

    def loss(logs):
        kernels = ReferenceEngine().kernel_block(replace(points, weights=np.exp(logs[:3])), points.centres)
        covariance = (
            kernels
            + has_narrow * np.exp(logs[3]) * kernels**8
            + np.diag(np.exp(logs[4]) * counts.mean() / counts + 1e-5)
        )
        return (
            np.linalg.slogdet(covariance)[1] + 40 * np.log(np.sum(targets * np.linalg.solve(covariance, targets)))
        ) / 2

    found = BlockLikelihood(ENGINE, points, targets, counts, counts).gradient(
        np.arange(40), np.exp(at[:3]), has_narrow * np.exp(at[3]), np.exp(at[4])
    )
    assert_allclose(np.r_[found], [(loss(at + step) - loss(at - step)) / 2e-6 for step in 1e-6 * np.eye(5)], atol=1e-5)


@pytest.mark.parametrize("classes", [2, 3])
def test_held_out_answers_are_as_good_as_new_rows_get_whether_rows_repeat_or_not(classes):
    rng = np.random.default_rng(0)
    for X in rng.integers(0, 5, (5000, 3)).astype(float), rng.normal(size=(5000, 3)):
        y = np.digitize(X[:, 0] - X[:, 1] + 2 * rng.normal(size=5000), [0, 1.5][: classes - 1])
        copies = np.tile(np.arange(600), 1 if X[0, 0] % 1 == 0 else 2)
        stack = PNNClassifier().fit(X[copies], y[copies]).model_
        expert, holdout = stack.experts[-1], Holdout.of(stack.rows, 1000, rng, ENGINE)
        held_out = expert.held_out(ENGINE, holdout).answers[np.arange(len(holdout.labels)), holdout.labels]
        new = expert.finish(ENGINE, None, X[600:], stack.totals)[np.arange(4400), y[600:]]
        assert_allclose(np.average(held_out, weights=holdout.counts), new.mean(), atol=0.05)


def test_a_rows_share_is_how_far_the_prediction_follows_its_target():
    (X, y), new = wave(200, noise=0.2), wave(4, seed=1)[0]
    model = GRNNRegressor(dtype="float64").fit(X, y)
    assert model.model_.experts[-1].warps[0].power == 1
    rows, shares = model.explain(new, 200)
    assert_allclose(shares.sum(axis=1), 1, atol=1e-3)
    assert_allclose(model.explain(new, 3).shares, shares[:, :3], atol=1e-9)
    for query, place in (0, 0), (1, 0), (2, 3), (3, 199):
        nudged = y + 0.01 * (np.arange(200) == rows[query, place])
        moved = GRNNRegressor(dtype="float64").fit(X, nudged).predict(new) - model.predict(new)
        assert_allclose(moved[query] / 0.01, shares[query, place], atol=0.015, rtol=0.1)


def test_shares_pass_through_the_levels_means():
    rng = np.random.default_rng(0)
    codes = np.arange(1200) % 400
    frame = pd.DataFrame({"x": rng.normal(size=1200), "level": pd.Categorical(codes)})
    y = frame["x"].to_numpy() + 3 * rng.normal(size=400)[codes] + rng.normal(size=1200)
    model, new = GRNNRegressor().fit(frame, y), frame[:40].assign(x=0.0)
    rows, shares = model.explain(new, 1200)
    is_of_the_level = codes[rows] == codes[:40, None]
    assert is_of_the_level[:, :3].mean() > 0.8
    moved = GRNNRegressor().fit(frame, y + (codes < 40)).predict(new) - model.predict(new)
    assert_allclose(moved.mean(), (shares * (codes[rows] < 40)).sum(axis=1).mean(), rtol=0.3)


def test_flipping_the_weightiest_rows_moves_a_probability_most():
    X, y = blobs(150, classes=2)
    model = PNNClassifier().fit(X, y)
    query = X[[np.abs(model.predict_proba(X)[:, 1] - 0.5).argmin()]] + 0.05
    rows, shares = (each[0, [0, 1, 2, 4, 8, 15, 30, 60]] for each in model.explain(query, 61))
    flipped = (PNNClassifier().fit(X, y ^ (np.arange(150) == row)).predict_proba(query)[0, y[row]] for row in rows)
    assert spearmanr(shares, model.predict_proba(query)[0, y[rows]] - list(flipped))[0] > 0.7
