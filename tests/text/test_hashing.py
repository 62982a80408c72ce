import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.feature_extraction.text import TfidfVectorizer

from parzen.text import ngrams, ridge
from parzen.text.lexicon import Lexicon
from parzen.text.ngrams import MOST_CHARACTERS, Bags, are_codes, are_numbered, words_in
from tests.text.samples import topics


def bag(cell, **options):
    return Bags.of([cell], **options).buckets


def test_vectors_have_the_inner_products_of_scikit_learn():
    cells = topics([0, 1] * 10)["body"].tolist()
    cells[0] = cells[1].upper()

    def of_runs(cell):
        padded = f" {cell} "
        pairs = [padded[at : at + 2] for at in range(len(padded) - 1)]
        return pairs + [padded[at : at + 4].lower() for at in range(len(padded) - 3)]

    words = TfidfVectorizer(ngram_range=(1, 2), binary=True).fit_transform(cells)
    runs = TfidfVectorizer(analyzer=of_runs, binary=True).fit_transform(cells)
    bags = Bags.of(cells)
    vectors = Lexicon.of(bags, 10**6).vectors(bags)
    expected = (words @ words.T + runs @ runs.T).toarray() / 2
    assert_allclose((vectors @ vectors.T).toarray(), expected, atol=0.01)  # a collision or two


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(), max_size=12), max_size=8))
def test_a_cell_is_hashed_alike_in_any_company(cells):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ngrams, "VALUES_IN_CACHE", 20)
        together = Bags.of(cells)
    together.check()
    for at, cell in enumerate(cells):
        assert_array_equal(together.only(np.array([at])).buckets, bag(cell))


def test_forms_and_spaces_are_one():
    assert_array_equal(bag("caf\u00e9  au\nlait "), bag("cafe\u0301 au\u00a0\uff4cait"))
    assert not np.array_equal(bag("S-17"), bag("S-204"))
    assert_array_equal(bag("S-17", reads_digits=False), bag("S-204", reads_digits=False))


def test_a_long_cell_is_cut():
    start = "word " * (MOST_CHARACTERS // 5)
    assert_array_equal(bag(start + "more" * 10**6), bag(start))


def test_words():
    assert words_in("Not bad, 很好 नमस्ते") == ["Not", " ", "bad", ",", " ", "很", "好", " ", "नमस्ते"]


def test_serial_numbers():
    assert are_numbered([f"2024-{at:04}" for at in range(50)])
    assert not are_numbered([f"{name} {at}" for name in "ab" for at in range(25)])
    assert not are_numbered(["no", "digits"])
    assert are_codes(["c7", "c12"])
    assert not are_codes(["c7", "d7"])


def test_a_lexicon_keeps_the_commonest():
    bags = Bags(np.array([0, 3, 5, 6]), np.array([1, 2, 3, 2, 3, 3]))
    lexicon = Lexicon.of(bags, 2)
    assert (lexicon.buckets.tolist(), lexicon.counts.tolist()) == ([2, 3], [2, 3])
    assert Lexicon.of(bags, 2, lexicon).counts.tolist() == [4, 6]


def problem(seed=0):
    rng = np.random.default_rng(seed)
    design = rng.random((60, 8)).astype(np.float32)
    targets = design @ rng.normal(size=(8, 2)) + 0.1 * rng.normal(size=(60, 2))
    return ridge.Problem(csr_array(design), targets[:, None].repeat(5, axis=1), 1 + rng.random(60), np.arange(60) % 5)


def test_the_steps_reach_each_fold_s_ridge_solution(monkeypatch):
    monkeypatch.setattr(ridge, "_prior_variances", lambda *_: np.float32(1))
    given = problem()
    penalties = np.array([1.0, 0.2])
    fits = ridge.fits_like(given, ridge.Stops(penalties, np.array([40, 40]), np.ones(2)))
    design = given.design.toarray()
    for fold, output in np.ndindex(5, 2):
        weighted = design.T * given.counts * (given.folds != fold)
        exact = np.linalg.solve(
            weighted @ design + penalties[output] * np.eye(8), weighted @ given.targets[:, 0, output]
        )
        assert_allclose(fits.fitted[:, fold, output], design @ exact, atol=2e-3)
    assert_allclose(design @ fits.coefficients.mean(axis=1), fits.fitted.mean(axis=1), atol=1e-4)


def test_significance_is_a_standard_score_by_chance():
    rng = np.random.default_rng(0)
    counts = 1 + 2 * rng.random(200)
    found = [ridge.significance(*rng.normal(size=(2, 200, 3)), counts) for _ in range(500)]
    assert abs(np.mean(found)) < 0.15
    assert 0.9 < np.std(found) < 1.15
