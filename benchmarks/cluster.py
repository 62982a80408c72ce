"""parzen.dask on local workers: the speed of two, rows beyond one's memory, and the loss with a small sample."""

import argparse
import logging
import os
import sys
import warnings
from functools import partial
from itertools import chain
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from scipy.special import logsumexp, softmax
from sklearn.metrics import root_mean_squared_error

import parzen.dask
from benchmarks.accuracy import log_loss
from benchmarks.common import best_times, folds, print_table, sets, timed
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier
from parzen.engine.threads import usable_cores


def local_cluster(workers, memory_limit=None):
    """Single-thread worker processes that listen on this machine only, without dashboards."""
    with patch.dict(os.environ):  # Dask sets OMP_NUM_THREADS=1 here as well as in the workers
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            memory_limit=memory_limit,
            host="127.0.0.1",
            dashboard_address=None,
            worker_dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # its health checks, on a free port
            silence_logs=logging.ERROR,
        )


def normal_rows(seed, rows, features, chunk):
    return da.random.default_rng(seed).standard_normal((rows, features), chunks=(chunk, -1))


def labels_of(X):
    return (X.sum(axis=1) > 0).astype(int)


def on_cluster(client, model, queries):
    with client.as_current():
        return client.compute(parzen.dask.predict_proba(model, queries)).result()


def speed():
    """Sixteen features that all matter, so that little can be pruned."""
    rows, count = 200_000, 24_000
    X, queries = normal_rows(0, rows, 16, 25_000), normal_rows(1, count, 16, 2000)
    held, asked = X.compute(), queries.compute()
    whole = PNNClassifier(1.0).fit(held, labels_of(held))

    def alone(model, threads, some):
        return model.set_params(n_jobs=threads).predict_proba(some)

    with local_cluster(1) as one, local_cluster(2) as two, Client(one) as first, Client(two) as second:
        works = {f"One process, {n} thread{'s' * (n > 1)}": partial(alone, whole, n, asked) for n in (1, 2)}
        for name, client in ("1 worker", first), ("2 workers", second):
            with client.as_current():
                sharded = parzen.dask.fit(PNNClassifier(1.0), X, labels_of(X))
            works[f"{name}, whole model"] = partial(on_cluster, client, whole, queries)
            works[f"{name}, 8 shards"] = partial(on_cluster, client, sharded, queries)
        times = dict(zip(works, best_times(works.values(), rounds=3), strict=True))
        few = [partial(alone, whole, 2, asked[:100])]
        few += [partial(on_cluster, second, model, da.from_array(asked[:100])) for model in (whole, sharded)]
        latencies = best_times(few)
    single = {name: times[name.replace("2 workers", "1 worker").replace("2 threads", "1 thread")] for name in times}
    print_table(
        f"{count:,} queries against {rows:,} rows of 16 features",
        ["Where", "Seconds", "ns for each pair", "Throughput against one core"],
        [[name, f"{t:.2f}", f"{t / rows / count * 1e9:.2f}", f"{single[name] / t:.2f}"] for name, t in times.items()],
    )
    print("\n100 queries in one process, on 2 workers, on 8 shards:", *(f"{1e3 * t:.0f} ms" for t in latencies))


def peak_memory():
    import resource  # not on Windows, where the tests still need this module

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def exact_log_sums(rows, queries):
    squares = np.array([((rows - query) ** 2).sum(axis=1) for query in queries])
    return np.array([[logsumexp(-squares[:, labels_of(rows) == label] / 2, axis=1) for label in (0, 1)]])


def memory():
    limit, X, queries = 10**9, normal_rows(0, 5_000_000, 32, 100_000), normal_rows(1, 2000, 32, 2000)
    with local_cluster(2, limit) as cluster, Client(cluster) as client:
        workers = client.run(os.getpid)
        fit_time, model = timed(lambda: parzen.dask.fit(PNNClassifier(1.0), X, labels_of(X)))
        query_time, found = timed(lambda: on_cluster(client, model, queries))
        peaks, restarted = client.run(peak_memory).values(), workers != client.run(os.getpid)
        spilled = client.run(lambda dask_worker: dask_worker.data.spilled_total.disk).values()
        few, shape = queries[:5].compute(), (1, 2, 5)
        exact = X.map_blocks(exact_log_sums, few, new_axis=2, chunks=shape, meta=np.empty((0, 0, 0))).compute()
    print_table(
        f"{len(X):,} rows of 32 features ({X.nbytes / 1e9:.2f} GB) on two workers of {limit / 1e9:.0f} GB",
        ["Measure", "Value"],
        [
            ["Fit", f"{fit_time:.0f} s"],
            [f"{len(queries):,} queries", f"{query_time:.0f} s"],
            ["Peak memory of a worker", f"{max(peaks) / 1e9:.2f} GB"],
            ["Peak memory of the client and scheduler", f"{peak_memory() / 1e9:.2f} GB"],
            ["Spilled to disk", f"{sum(spilled) / 1e9:.2f} GB"],
            ["A worker was restarted", "yes" if restarted else "no"],
            ["Error in 5 posteriors", f"{np.abs(found[:5] - softmax(logsumexp(exact, axis=0).T, axis=1)).max():.0e}"],
        ],
    )


def synthetic_tables():
    rng, rows = np.random.default_rng(0), 205_000
    X = rng.normal(size=(rows, 4))
    signal = np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1]) + X[:, 2] / 2
    labels = np.where(rng.random(rows) < 0.01 * (X[:, 3] > 1), 2, signal + 0.2 * rng.normal(size=rows) > 0)
    targets = signal + 0.2 * rng.normal(size=rows)
    table = pd.DataFrame(X, columns=list("abcd"))
    for name, y in ("amounts", targets), ("two classes", labels == 1), ("three classes", labels):
        y = y if y is targets else y.astype(str)
        yield f"synthetic, {name}", table[:200_000], y[:200_000], table[200_000:], y[200_000:]


def real_tables(data):
    """The first fold, in the file's order."""
    for name, X, y in sets(data, "large"):
        train, y, test, truth = next(folds(X, y, "regression" if y.dtype.kind == "f" else "classification"))
        yield name, train, y, test, truth


def loss_row(name, X, y, test, truth, share):
    is_regression = y.dtype.kind == "f"
    kind, method = (GRNNRegressor, "predict") if is_regression else (PNNClassifier, "predict_proba")

    def loss(found):
        return root_mean_squared_error(truth, found) if is_regression else log_loss(found, np.unique(y), truth)

    train, queries = dd.from_pandas(X.assign(target=y), 4), dd.from_pandas(test, 1)
    sample_rows = round(share * len(X))
    sharded = parzen.dask.fit(kind(), train[list(X)], train["target"], sample_rows=sample_rows)
    found = getattr(parzen.dask, method)(sharded, queries).compute().to_numpy()
    whole = kind().fit(X, y)
    of_whole = loss(getattr(whole, method)(test))
    row = [name, f"{sample_rows:,} of {len(X):,}", f"{of_whole:.4f}", f"{loss(found) / of_whole:.3f}"]
    if not is_regression:
        return [*row, "", ""]

    lower, upper, spreads = dask.compute(
        *parzen.dask.predict_interval(sharded, queries), parzen.dask.predict(sharded, queries, return_std=True)[1]
    )
    covered = np.mean((lower <= truth) & (truth <= upper))
    return [*row, f"{covered:.3f}", f"{np.sqrt(np.mean(((truth - found) / spreads) ** 2)):.2f}"]


def losses(data=None, share=0.02):
    """The default on four shards, with a small share of the rows as its sample, against one process."""
    tables = chain(synthetic_tables(), real_tables(data) if data else [])
    with local_cluster(usable_cores()) as cluster, Client(cluster):
        warnings.filterwarnings("ignore", "Sending large graph")  # the tables are in this process
        rows = [loss_row(*table, share) for table in tables]
    header = ["Table", "Sample", "One process's loss", "Four shards' over that", "In the 90% interval"]
    print_table("RMSE or log loss on new rows", [*header, "RMS of error over std"], rows)


def density():
    """The mixtures come from the sample alone."""
    _, X, y, test, truth = next(synthetic_tables())
    train, test = np.column_stack([X.iloc[:, :3], y]), np.column_stack([test.iloc[:, :3], truth])
    with local_cluster(usable_cores()) as cluster, Client(cluster):
        sharded = parzen.dask.fit(ParzenDensity(), da.from_array(train, (50_000, -1)), sample_rows=4000)
        found = parzen.dask.score_samples(sharded, da.from_array(test)).compute()
    sample_alone, whole = (ParzenDensity().fit(rows).score_samples(test) for rows in (train[:4000], train))
    row = [f"{-each.mean():.3f}" for each in (sample_alone, found, whole)]
    print_table("Minus the log density of new rows", ["Sample alone", "`parzen.dask.fit`", "One process"], [row])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["memory", "speed", "losses", "density"], help="by default, all")
    parser.add_argument("--data", type=Path, help="for the losses: also this folder's large tables")
    parser.add_argument("--share", type=float, default=0.02, help="for the losses: of the rows, in the sample")
    arguments = parser.parse_args()
    parts = {  # memory first: its peak is the process's
        "memory": memory,
        "speed": speed,
        "losses": partial(losses, arguments.data, arguments.share),
        "density": density,
    }
    for name, part in parts.items():
        if arguments.part in (None, name):
            part()
