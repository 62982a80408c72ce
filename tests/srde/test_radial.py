import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.linear_model import Ridge

from parzen.srde.loops import LEAST_ALPHA
from parzen.srde.radial import MOST_DEGREE, Radial, log_ball_volume

SPREAD, CROWDED = [0.2, 0.4, 0.6, 1.2, 2], [1.6, 1.8, 1.9, 2]

radii_lists = st.lists(st.integers(0, 40), min_size=1, max_size=30).map(lambda some: np.r_[sorted(some), 40] / 8)


def ball(radii):
    return np.square([radii], dtype=float), np.ones((1, len(radii)))


def theta_0(radii, dimension, *settings):
    log = Radial(len(radii), *settings).log_intensities(*ball(radii), dimension)[0]
    return math.exp(log + dimension * math.log(radii[-1])) / (len(radii) - 1)


def theta_0_by_em(radii, dimension, degree, power, alpha):
    terms = np.arange(degree + 1)
    basis = stats.binom.pmf(terms, degree, (radii[:-1, None] / radii[-1]) ** power)
    costs = len(basis) * stats.betabinom.pmf(terms, degree, dimension / power, 1)
    theta = np.ones(degree + 1)
    for _ in range(100_000):
        theta, before = (theta * (basis.T @ (1 / (basis @ theta))) + alpha) / (costs + alpha), theta
        if np.abs(theta / before - 1).max() < 1e-13:
            return theta[0]
    raise AssertionError("EM did not converge")


@pytest.mark.parametrize(
    ("radii", "dimension", "degree", "alpha", "theta", "log_density"),
    [
        (SPREAD, 2, 0, 1, 1, -math.log(10 * math.pi)),
        (SPREAD, 2, 1, 1, 1.6155833211, -2.9676188978),
        (SPREAD, 2, 2, 1, 1.9866008401, -2.7608899212),
        ([0, 0, 1, 2], 2, 1, 1, 1.5661903790, -3.2863508909),
        (CROWDED, 2, 1, 1, 0.5080932858, -4.4120872660),
        (CROWDED, 2, 1, 0, 0, -math.inf),
        ([90, 95, 99, 100], 200, 1, 1, 1.4025005687, -672.6333662674),
    ],
)
def test_worked_densities_of_ten_rows(radii, dimension, degree, alpha, theta, log_density):
    log = Radial(len(radii), degree, 2, alpha).log_intensities(*ball(radii), dimension)[0]
    assert theta_0(radii, dimension, degree, 2, alpha) == pytest.approx(theta, abs=1e-9)
    assert log - math.log(10) - log_ball_volume(dimension) == pytest.approx(log_density, abs=1e-9)


@given(
    radii_lists,
    st.sampled_from([1, 2, 7, 2000]),
    st.sampled_from([1, 2, 3, 6, MOST_DEGREE]),
    st.sampled_from([1, 2]),
    st.sampled_from([0.03, 0.25, 1, 4]),
)
def test_newton_agrees_with_em(radii, dimension, degree, power, alpha):
    settings = dimension, degree, power, alpha
    assert theta_0(radii, *settings) == pytest.approx(theta_0_by_em(radii, *settings), rel=1e-8)


@pytest.mark.parametrize("dimension", [1, 3, 2000])
@pytest.mark.parametrize("degree", [1, 3, MOST_DEGREE])
@pytest.mark.parametrize("alpha", [0, 1e-300, 1e-6, 1e100])
def test_extreme_settings_give_numbers(dimension, degree, alpha):
    radii = np.sort(np.random.default_rng(0).random((40, 60)) ** (1 / dimension))
    radii[0], radii[1, :-1] = 1, 0
    logs = Radial(60, degree, 1, alpha).log_intensities(radii**2, np.ones(radii.shape), dimension)
    assert (logs < np.inf).all()
    assert np.isfinite(logs[1])
    if alpha >= LEAST_ALPHA:  # only an unpenalised fit may vanish
        assert np.isfinite(logs).all()


@given(radii_lists, st.integers(1, 100), st.integers(0, 3), st.randoms())
def test_counts_act_as_repeated_distances(radii, k, degree, random):
    counts = np.array([random.randint(0, 4) for _ in radii[1:]] + [1])
    radial, merged, repeated = (Radial(k, degree, 2, 1), (ball(radii)[0], counts[None]), ball(radii.repeat(counts)))
    assert radial.log_intensities(*merged, 3) == pytest.approx(radial.log_intensities(*repeated, 3))
    summed = np.bincount(np.arange(len(radii)).repeat(counts), radial.shares(*repeated)[0])
    assert radial.shares(*merged)[0] == pytest.approx(summed)


def test_a_zero_radius_is_infinite_and_an_empty_ball_is_zero():
    squared, counts = np.array([[0, 1], [np.inf, np.inf]]), np.array([[3.0, 1], [0, 0]])
    assert Radial(3, 1, 2, 1).log_intensities(squared, counts, 2).tolist() == [np.inf, -np.inf]


@pytest.mark.parametrize(("degree", "alpha", "value"), [(1, 0, 85 / 86), (1, 1, 563 / 154), (0, 1, 5)])
def test_worked_function_values(degree, alpha, value):
    assert Radial(4, degree, 2, alpha).shares(*ball([1, 2, 3, 4])) @ [2, 3, 5, 10] == pytest.approx([value], 1e-12)


@given(radii_lists, st.integers(1, 4), st.sampled_from([1, 2]), st.sampled_from([0.01, 1, 30]))
def test_shares_are_those_of_ridge_regression(radii, degree, power, alpha):
    design = (radii[:, None] / radii[-1]) ** (power * np.arange(1, degree + 1))
    expected = Ridge(alpha).fit(design, np.eye(len(radii))).intercept_
    assert Radial(len(radii), degree, power, alpha).shares(*ball(radii))[0] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(("radii", "value"), [([0, 0, 0, 0], 3.5), ([3, 3, 3, 3], 3.5), ([1, 1, 3, 3], 0.5)])
def test_without_a_penalty_the_degree_drops_to_what_the_radii_allow(radii, value):
    assert Radial(4, 3, 1, 0).shares(*ball(radii)) @ [1, 3, 4, 6] == pytest.approx([value])


@pytest.mark.parametrize("dimension", [1, 2, 5, 10])
def test_theorem_1_on_a_gaussian(dimension):
    """The super-radius Z = r^m has density V_m f(0) at zero. Here r^2 is noncentral chi-square."""
    point = np.full(dimension, 0.3)
    law, log_truth = stats.ncx2(dimension, point @ point), stats.norm.logpdf(point).sum()
    z = 1e-3**dimension
    assert math.log(law.cdf(z ** (2 / dimension)) / z) - log_ball_volume(dimension) == pytest.approx(
        log_truth, abs=1e-5
    )

    # The radii of an ideal sample, in which the plain estimate is biased and the polynomial is not.
    rows, k = 10**6, 4000
    squared, counts = law.ppf(np.r_[np.arange(k - 1) + 0.5, k - 1] / rows)[None], np.ones((1, k))
    plain, fitted = (
        Radial(k, degree, 2, 0).log_intensities(squared, counts, dimension)[0] - math.log(rows) for degree in (0, 2)
    )
    errors = np.abs(np.array([plain, fitted]) - log_ball_volume(dimension) - log_truth)
    assert errors[1] < max(errors[0] / 5, 1e-3)


def test_ball_volumes_follow_from_slicing():
    for dimension in range(1, 12):
        slices = integrate.quad(lambda x, m=dimension: (1 - x * x) ** ((m - 1) / 2), -1, 1)[0]
        assert log_ball_volume(dimension) - log_ball_volume(dimension - 1) == pytest.approx(math.log(slices))
