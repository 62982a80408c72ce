"""Time to read a large clean CSV, as a ratio to polars' own reader, which checks and settles nothing.

python -m benchmarks.reading
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from parzen.io.stream import stream_table
from parzen.io.table import read_table

SHAPES = {"long": (500_000, 20), "wide": (2_000, 2_000)}


def write(path, rows, columns):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame(rng.normal(size=(rows, columns - 2)).round(4))
    frame = frame.with_columns(count=rng.poisson(5, rows), soil=rng.choice(["clay", "loam", "sand"], rows))
    frame.write_csv(path)


def least_seconds(work, repeats):
    """Of the processor, summed over threads."""
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def measure(path, repeats):
    kinds = read_table(path).kinds
    readers = (
        lambda: pl.read_csv(path),
        lambda: read_table(path, required=["soil"]),
        lambda: sum(len(batch.frame) for batch in stream_table(path, kinds)),
    )
    return [least_seconds(read, repeats) for read in readers]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    repeats = parser.parse_args().repeats
    print("| Table | polars, s | `read_table` | `stream_table` |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for name, (rows, columns) in SHAPES.items():
            path = Path(folder, f"{name}.csv")
            write(path, rows, columns)
            rival, *ours = measure(path, repeats)
            ratios = " | ".join(f"{seconds / rival:.1f}x ({seconds:.2f} s)" for seconds in ours)
            print(f"| {rows:,} x {columns:,} | {rival:.2f} | {ratios} |")


if __name__ == "__main__":
    main()
