"""Dense kernel sums and neighbour search against their rivals, and each loop's share of the SGEMM rate."""

import argparse
import tracemalloc
from unittest import mock

import numpy as np
from scipy.stats import gaussian_kde
from sklearn.neighbors import KernelDensity
from threadpoolctl import threadpool_limits

from benchmarks.common import best_times, print_table, timed
from parzen import ParzenDensity
from parzen.engine import Basis, Mixture, make_engine
from parzen.engine.cpu import geometry, grid, tree

ROWS, QUERIES = 20_000, 4096
WIDTHS = {2: 0.5, 8: 0.5, 36: 0.5, 128: 2.0}


def normal(features, rows=ROWS, queries=QUERIES):
    rng = np.random.default_rng(0)
    return rng.normal(size=(rows, features)), rng.normal(size=(queries, features))


def tiled_numpy(X, width, power):
    """Float32 matrix products in 128 x 1,024 tiles, with no guard against underflow or cancellation."""
    scale = np.sqrt(np.log2(np.e) if power is np.exp2 else 1) / width

    def extended(points, order):
        points = points * scale
        ends = [-0.5 * (points**2).sum(axis=1), np.ones(len(points))][::order]
        return np.column_stack([points, *ends]).astype(np.float32)

    tiles = [extended(X[at : at + 1024], 1).T.copy() for at in range(0, len(X), 1024)]
    ones = np.ones(1024, np.float32)

    def score(Q):
        sums, Q = np.zeros(len(Q)), extended(Q, -1)
        for at in range(0, len(Q), 128):
            for tile in tiles:
                block = Q[at : at + 128] @ tile
                sums[at : at + 128] += power(block, out=block) @ ones[: tile.shape[1]]
        with np.errstate(divide="ignore"):
            return np.log(sums / len(X)) - X.shape[1] / 2 * np.log(2 * np.pi * width**2)

    return score


def dense_row(features, width):
    X, Q = normal(features)
    one, two = (ParzenDensity(width, n_jobs=jobs).fit(X).score_samples for jobs in (1, 2))
    rivals = [tiled_numpy(X, width, power) for power in (np.exp2, np.exp)]
    assert all(np.median(np.abs(rival(Q[:256]) - one(Q[:256]))) < 1e-3 for rival in rivals)
    ours, threaded, *theirs = best_times([lambda each=each: each(Q) for each in (one, two, *rivals)], 7)
    kde = gaussian_kde(X.T, width)
    slow = KernelDensity(bandwidth=width).fit(X).score_samples, lambda Q: kde.logpdf(Q.T)
    theirs = [min(theirs)]
    theirs += [timed(lambda each=each: each(Q[:128]))[0] * QUERIES / 128 for each in slow]
    ratios = [f"{each / ours:.1f}" if each < 20 * ours else f"{each / ours:.0f}" for each in theirs]
    return [features, f"{ROWS * QUERIES / ours / 1e9:.2f}", *ratios, f"{ours / threaded:.2f}"]


def dense():
    header = ["features", "G pairs/s", "NumPy", "KernelDensity", "gaussian_kde", "two cores"]
    print_table("Times as fast as each rival, on one core", header, [dense_row(*each) for each in WIDTHS.items()])


def keops_row(features, width):
    from pykeops.numpy import LazyTensor

    X, Q = normal(features)
    x, q = LazyTensor((X / width).astype("f")[None]), LazyTensor((Q / width).astype("f")[:, None])
    model, reduction = ParzenDensity(width, n_jobs=1).fit(X), -q.sqdist(x) / 2
    reduction.logsumexp(1, backend="CPU")  # compiles, and loads the OpenMP library that is to be limited
    with threadpool_limits(1):
        ours, theirs = best_times([lambda: model.score_samples(Q), lambda: reduction.logsumexp(1, backend="CPU")], 1)
    return [features, f"{theirs / ours:.1f}"]


def keops():
    print_table(
        "Times as fast as KeOps, on one core", ["features", "ratio"], [keops_row(*each) for each in WIDTHS.items()]
    )


def loops_row(features):
    (X, Q), engine = normal(features, queries=1536), make_engine(n_jobs=1)
    scale = 2 / np.sqrt(features) if features < 36 else 1 / WIDTHS[features]
    scale /= 2 if features == 2 else 1  # wide enough that nothing is pruned
    gaussian, exponential = (Mixture.of(X, scale, kernel=kernel) for kernel in ("gaussian", "exponential"))
    targets, sums = (Mixture.of(X, scale, kernel="exponential", values=X[:, :1]), engine.log_sums(exponential, Q))
    with mock.patch.object(tree, "BOX_FEATURES", 0):
        unbounded = Mixture.of(X, scale)
        engine.log_sums(unbounded, Q[:1])
    matrix = np.ones((2048, 2048), np.float32)
    works = [
        lambda: engine.log_sums(gaussian, Q),
        lambda: engine.log_sums(exponential, Q),
        lambda: engine.moments(targets, Q),
        lambda: engine.gradient(exponential, Q, sums, np.ones_like(sums)),
        lambda: engine.log_sums(unbounded, Q),
        lambda: matrix @ matrix,
    ]
    *times, without_boxes, sgemm = best_times(works, 7)
    rate = len(matrix) ** 3 / sgemm
    shares = np.array([1, 1, 1, 2]) * features * len(X) * len(Q) / times / rate
    return [
        features,
        *(f"{share:.0%}" for share in shares),
        f"{times[0] / without_boxes - 1:+.0%}",
        f"{2 * rate / 1e9:.0f}",
    ]


def loops():
    header = [
        "features",
        "Gaussian sums",
        "exponential sums",
        "weighted means",
        "gradient",
        "cost of boxes",
        "SGEMM, GFLOP/s",
    ]
    title = f"Share of the SGEMM rate, on one core ({geometry.SHAPE})"
    print_table(title, header, [loops_row(features) for features in WIDTHS])


def blocks_row(features, kernel):
    (X, Q), engine = normal(features, rows=1000, queries=2000), make_engine(n_jobs=1)
    basis = Basis(X, np.full(features, 1 / features), features, kernel)
    one, hundred, factors = np.ones((len(X), 1)), np.ones((len(X), 100)), np.ones((len(Q), len(X)), np.float32)
    works = [
        lambda: engine.kernel_block(basis, Q),
        lambda: engine.unit_sums(basis, Q, one),
        lambda: engine.unit_sums(basis, Q, hundred),
        lambda: engine.block_gradient(basis, Q, factors),
    ]
    rates = [f"{len(X) * len(Q) / time / 1e9:.2f}" for time in best_times(works, 7)]
    single = best_times([lambda: engine.unit_sums(basis, Q[:1], one)], 100)[0]
    return [features, kernel, *rates, f"{single * 1e6:.0f}"]


def blocks():
    header = ["features", "kernel", "block", "sums, 1 output", "sums, 100 outputs", "gradient", "one query, µs"]
    rows = [blocks_row(features, kernel) for features in (10, 40, 130) for kernel in ("laplace", "matern")]
    print_table("Kernel blocks of 2,000 queries x 1,000 units: G pairs/s on one core", header, rows)


def neighbours_row(features):
    import faiss

    X, Q = (each.astype(np.float32) for each in normal(features))
    index, mixture, ratios = faiss.IndexFlatL2(features), Mixture.of(X), []
    index.add(X)
    for cores in (1, 2):
        engine = make_engine(n_jobs=cores)
        with threadpool_limits(cores):
            assert (engine.nearest(mixture, Q, 20).rows[:, 0] == index.search(Q, 20)[1]).mean() > 0.99
            # In turn, faiss's idle threads would spin through our time.
            theirs = best_times([lambda: index.search(Q, 20)], 4)[0]
            ours = best_times([lambda engine=engine: engine.nearest(mixture, Q, 20)], 4)[0]
        ratios.append(f"{theirs / ours:.2f}")
    return [features, *ratios]


def neighbours():
    rows = [neighbours_row(features) for features in (8, 36, 128)]
    print_table("20 neighbours: times as fast as faiss's flat index", ["features", "one core", "two cores"], rows)


def memory():
    X, Q = normal(36, 100_000, 100_000)
    ParzenDensity(0.5).fit(X[:1000]).score_samples(10 * Q[:1000])  # loads the compiled loops
    tracemalloc.start()  # the loops allocate nothing, so NumPy's count is complete
    ParzenDensity(0.5).fit(X).score_samples(Q)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    print(f"\n100,000 queries x 100,000 rows x 36 features: {peak / 1e6:.0f} MB beyond the inputs")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (dense, keops, loops, blocks, neighbours, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    with threadpool_limits(1), mock.patch.object(grid, "MOST_FEATURES", 0):  # a grid would skip the pairs
        for name in parser.parse_args().only:
            parts[name]()
