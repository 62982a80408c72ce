"""Gaussian log sums on the GPU against chunked torch.cdist with logsumexp: python benchmarks/gpu.py

Both sides start from queries in host memory and end with results there; the rows are already on the card.
"""

import argparse
import time

import numpy as np
import torch

from parzen.engine import Mixture, make_engine
from parzen.engine.reference import ReferenceEngine
from parzen.errors import InputError

RIVAL_PAIRS = [2**22, 2**25, 2**28]  # the rival gets its best chunk size
EXPONENTIALS_PER_CLOCK = 16  # in each multiprocessor
CHECKED_QUERIES = 32


def fastest(work, repeats):
    """The least time of `repeats` runs after a first, and the result. `work` must wait for the card."""
    result, times = work(), []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times), result


def rival(rows, queries, scale, pairs):
    points = (torch.from_numpy(queries).to(rows.device) * scale).float()
    chunks = points.split(max(pairs // len(rows), 1))
    return torch.cat([torch.cdist(chunk, rows).square_().mul_(-0.5).logsumexp(1) for chunk in chunks]).cpu().numpy()


def multiply_adds_per_second(device, precision):
    size = 8192 if device.type == "cuda" else 64
    matrix = torch.randn(size, size, device=device)
    torch.set_float32_matmul_precision(precision)
    seconds, _ = fastest(lambda: (matrix @ matrix)[0, 0].item(), 5)
    torch.set_float32_matmul_precision("highest")
    return size**3 / seconds


def pairs_per_second_limit(device, features, on_tensor_cores):
    """A pair takes one exponential, and three TF32 products or two float32 operations for each feature."""
    if on_tensor_cores:
        limit = multiply_adds_per_second(device, "high") / (3 * features)
    else:
        limit = multiply_adds_per_second(device, "highest") / (2 * features)
    if device.type != "cuda":
        return limit
    card = torch.cuda.get_device_properties(device)
    return min(limit, EXPONENTIALS_PER_CLOCK * card.multi_processor_count * card.clock_rate * 1e3)


def compare(engine, device, count, features, repeats):
    from parzen.engine.gpu.launch import RUN

    rows, queries = np.random.default_rng(0).normal(size=(2, count, features))
    scale = count ** (1 / (features + 4))  # Scott's rule
    mixture, resident = Mixture.of(rows, scale), torch.from_numpy(rows * scale).float().to(device)
    ours, sums = fastest(lambda: engine.log_sums(mixture, queries)[:, 0], repeats)
    runs = [fastest(lambda pairs=pairs: rival(resident, queries, scale, pairs), repeats) for pairs in RIVAL_PAIRS]
    theirs, their_sums = min(runs, key=lambda run: run[0])
    exact = ReferenceEngine().log_sums(mixture, queries[:CHECKED_QUERIES])[:, 0]
    our_error, their_error = (np.abs(each[:CHECKED_QUERIES] - exact).max() for each in (sums, their_sums))
    share = count**2 / ours / pairs_per_second_limit(device, features, features >= RUN)
    return (
        f"| {features} | {ours * 1e3:.1f} | {theirs * 1e3:.1f} | {theirs / ours:.3g} | {share:.0%} "
        f"| {their_error:.1e} | {our_error:.1e} |"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=131_072, help="training rows, and as many queries")
    parser.add_argument("--features", type=int, nargs="+", default=[2, 8, 32, 128])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    if min(options.rows, options.repeats, *options.features) < 1:
        parser.error("rows, features and repeats must be at least 1")
    try:
        engine = make_engine("cuda")
    except InputError as error:
        parser.error(str(error))
    from parzen.engine.gpu import launch

    device = launch.device()
    name = torch.cuda.get_device_name() if device.type == "cuda" else "Triton's interpreter (times mean nothing)"
    print(f"{name}, PyTorch {torch.__version__}, {options.rows:,} x {options.rows:,} rows\n")
    print("| Features | parzen, ms | cdist, ms | Speed-up | Share of limit | cdist's error | parzen's error |")
    print("|---|---|---|---|---|---|---|")
    for features in options.features:
        print(compare(engine, device, options.rows, features, options.repeats), flush=True)


if __name__ == "__main__":
    main()
