"""parzen.dask on local workers: the speed of two, rows beyond one's memory, and sampled widths."""

import argparse
import logging
import os
import sys
from functools import partial
from pathlib import Path
from unittest.mock import patch

import dask.array as da
import dask.dataframe as dd
import numpy as np
from distributed import Client, LocalCluster
from scipy.special import logsumexp, softmax
from sklearn.metrics import log_loss

import parzen.dask
from benchmarks.common import best_times, print_table, sets, timed
from benchmarks.rivals import Fold
from parzen import GRNNRegressor, ParzenDensity, PNNClassifier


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


def widths():
    """The held-out loss when the widths come from a fiftieth of the rows."""
    rng, rows, sample = np.random.default_rng(0), 200_000, 4000
    X = rng.normal(size=(rows + 5000, 4))
    signal = np.sin(3 * X[:, 0]) * np.sin(3 * X[:, 1]) + X[:, 2] / 2
    labels = np.where(rng.random(len(X)) < 0.01 * (X[:, 3] > 1), 2, signal + 0.2 * rng.normal(size=len(X)) > 0)
    targets = signal + 0.2 * rng.normal(size=len(X))
    curved = np.column_stack([X[:, :3], targets])
    cases = [
        (PNNClassifier, X, labels, "predict_proba", "log loss", lambda found: log_loss(labels[rows:], found)),
        (GRNNRegressor, X, targets, "predict", "RMSE", lambda found: np.mean((found - targets[rows:]) ** 2) ** 0.5),
        (ParzenDensity, curved, targets, "score_samples", "minus log density", lambda found: -found.mean()),
    ]
    table = []
    with local_cluster(2) as cluster, Client(cluster):
        for kind, data, y, method, measure, loss in cases:
            train, test = da.from_array(data[:rows], (50_000, -1)), data[rows:]
            sharded = parzen.dask.fit(kind(), train, y[:rows], sample_rows=sample)
            small = kind().fit(data[:sample], y[:sample])
            found = [getattr(small, method)(test)]
            found.append(getattr(parzen.dask, method)(sharded, da.from_array(test)).compute())
            found.append(getattr(kind().fit(data[:rows], y[:rows]), method)(test))
            table.append([f"`{kind.__name__}`, {measure}", *(f"{loss(each):.4f}" for each in found)])
    header = ["Held-out loss", "Sample alone", "`parzen.dask.fit`", "One process"]
    print_table(f"{rows:,} rows, widths from {sample:,}", header, table)


def real_tables(data):
    """The default on four shards, in the file's order, against one process."""
    table = []
    with local_cluster(2) as cluster, Client(cluster):
        for name, X, y in sets(data, "large"):
            fold = Fold(X, y)
            _, predict, test = fold.ours(cores=2)
            train, kind = dd.from_pandas(X.loc[fold.train].assign(target=fold.y), 4), type(predict.__self__)
            sharded = parzen.dask.fit(kind(), train[list(X)], train["target"])
            found = getattr(parzen.dask, predict.__name__)(sharded, dd.from_pandas(test, 2)).compute().to_numpy()
            table.append([name, f"{fold.loss(found) / fold.loss(predict(test)):.3f}"])
    print_table("Four shards", ["set", "loss over one process's"], table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["memory", "speed", "widths"], help="by default, all")
    parser.add_argument("--data", type=Path, help="in their place, compare with one process on this folder's tables")
    arguments = parser.parse_args()
    if arguments.data:
        real_tables(arguments.data)
    else:
        for part in memory, speed, widths:  # memory first: its peak is the process's
            if arguments.part in (None, part.__name__):
                part()
