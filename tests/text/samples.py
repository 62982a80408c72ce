"""Made-up text with a known truth."""

import numpy as np
import pandas as pd

LATIN = "abcdefghijklmnopqrstuvwxyz"


def vocabulary(count, letters=LATIN, seed=100, lengths=(4, 9)):
    rng = np.random.default_rng(seed)
    return np.array(["".join(rng.choice(list(letters), rng.integers(*lengths))) for _ in range(count)])


WORDS = vocabulary(400)
GOOD, BAD = WORDS[:4], WORDS[4:8]


def sentences(keywords, rng, filler=WORDS[20:], space=" "):
    """Each has its keyword among six other words."""
    return [space.join(rng.permutation([keyword, *rng.choice(filler, 6)])) for keyword in keywords]


def reviews(count, seed=0, noise=0.3):
    """The target is `size`, plus 1 for a good word or minus 1 for a bad one, plus noise."""
    rng = np.random.default_rng(seed)
    is_good = rng.random(count) < 0.5
    keywords = np.where(is_good, rng.choice(GOOD, count), rng.choice(BAD, count))
    X = pd.DataFrame({"size": rng.normal(size=count), "review": sentences(keywords, rng)})
    return X, X["size"].to_numpy() + 2 * is_good - 1 + noise * rng.normal(size=count)


def topics(labels, seed=0, words=WORDS, space=" "):
    """Each of the classes 0 to 4 has four keywords."""
    rng = np.random.default_rng(seed)
    keywords = words[4 * np.asarray(labels) + rng.integers(4, size=len(labels))]
    return pd.DataFrame({"body": sentences(keywords, rng, words[20:], space)})


def jobs(count, seed=0, places=WORDS[20:35]):
    """A category of 4 x 15 levels. Only the rank, which is its first word, counts."""
    rng = np.random.default_rng(seed)
    ranks = rng.integers(4, size=count)
    titles = [f"{WORDS[rank]} {place}" for rank, place in zip(ranks, rng.choice(places, count), strict=True)]
    return pd.DataFrame({"job": titles, "age": rng.normal(size=count)}), ranks + 0.3 * rng.normal(size=count)
