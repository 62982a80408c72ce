"""The command line's start-up, its memory on a long file, and how soon it obeys Ctrl-C. Needs Unix."""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import best_times, print_table

PARZEN = [sys.executable, "-m", "parzen"]
FIT = [*PARZEN, "fit", "train.csv", "--target", "y", "-o", "model.parzen"]

# A child's peak starts at its parent's size, so a small process stands in between.
PEAK = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def table(rows, seed):
    """Eight numbers, two categories and three classes."""
    rng = np.random.default_rng(seed)
    numbers = rng.normal(size=(rows, 8)).round(3)
    signal = numbers[:, 0] + numbers[:, 1] * numbers[:, 2] + 0.3 * rng.normal(size=rows)
    return pl.DataFrame(numbers).with_columns(
        colour=rng.choice(["red", "green", "blue"], rows),
        site=rng.choice(["north", "south"], rows),
        y=np.array(["low", "middle", "high"])[np.digitize(signal, [-0.5, 0.5])],
    )


def run(command):
    return subprocess.run(command, check=True, capture_output=True).stdout


def start_up():
    commands = {
        "import sklearn, numba, polars": [sys.executable, "-c", "import sklearn, numba, polars"],
        "parzen fit": FIT,
        "parzen predict": [*PARZEN, "predict", "model.parzen", "train.csv", "-o", "out.csv"],
        "parzen --help": [*PARZEN, "--help"],
    }
    times = best_times([partial(run, command) for command in commands.values()], rounds=3)
    rows = [[name, f"{each:.2f}", f"{each / times[0]:.2f}"] for name, each in zip(commands, times, strict=True)]
    print_table("1,000 rows, warm cache", ["Command", "Seconds", "Ratio"], rows)


def memory(output):
    run(FIT)
    text, peaks = table(500_000, 1).write_csv().encode(), {}
    for copies in (1, 10):
        with Path("long.csv").open("wb") as file:
            file.writelines([text, *[text.partition(b"\n")[2]] * (copies - 1)])
        command = [sys.executable, "-c", PEAK, *PARZEN, "predict", "model.parzen", "long.csv", "-o", output]
        peaks[500_000 * copies] = int(run(command))
    rows = [[f"{count:,}", f"{peak / 1e6:.0f}", f"{peak / peaks[500_000]:.2f}"] for count, peak in peaks.items()]
    print_table(f"parzen predict, to {output}", ["Rows", "Peak MB", "Ratio"], rows)


def interrupt():
    delays = []
    for wait in np.arange(0.5, 5, 0.5):
        cold = os.environ | {"NUMBA_CACHE_DIR": tempfile.mkdtemp(dir=Path.cwd())}
        with subprocess.Popen(FIT, env=cold, stderr=subprocess.DEVNULL) as process:
            time.sleep(wait)
            process.send_signal(signal.SIGINT)
            start = time.perf_counter()
            assert process.wait() == -signal.SIGINT
            delays.append(time.perf_counter() - start)
    print_table("Ctrl-C in a first run", ["Tries", "Longest wait, seconds"], [[len(delays), f"{max(delays):.2f}"]])


if __name__ == "__main__":
    parts = {
        "start-up": start_up,
        "memory": partial(memory, "out.csv"),
        "memory-parquet": partial(memory, "out.parquet"),
        "interrupt": interrupt,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        table(1000, 0).write_csv("train.csv")
        for name in [only] if only else parts:
            parts[name]()
