"""`parzen predict`."""

import sys
from collections.abc import Iterable, Iterator
from functools import partial

import polars as pl

from parzen import progress
from parzen.cli.answers import Extras, answers, beside
from parzen.cli.models import SavedModel
from parzen.cli.terminal import counted, note, show_json, working
from parzen.errors import InputError, quoted
from parzen.io.atomic import atomic_output, check_output
from parzen.io.options import ReadOptions
from parzen.io.output import write_table

_CELLS_AT_ONCE = 2_000_000


def predict(
    saved: SavedModel, data: str, reading: ReadOptions, output: str, keep: list[str], extras: Extras, as_json: bool
) -> None:
    inputs = [saved.file, data]
    check_output(output, inputs)
    # A narrow file comes in long batches, and its results may be thousands of columns wide.
    step = _CELLS_AT_ONCE // (len(getattr(saved.estimator, "classes_", ())) + 2 * extras.explain + 1)

    def results() -> Iterator[pl.DataFrame]:
        done = 0
        for batch in saved.batches(data, reading, keep):
            for first in range(0, len(batch.frame) or 1, step):
                found = answers(saved.estimator, batch.frame.slice(first, step), extras, saved.origin)
                done += len(found)
                retitle(f"Predicted {done:,} rows")
                yield beside(batch.kept.slice(first, step), found)

    # A bar would be drawn over rows that go to the same screen.
    with working("Predicting", bar=output != "-" or not sys.stdout.isatty()) as retitle, progress.listening(None):
        if as_json and output == "-":
            _write_json_lines(results())
            return
        rows = write_table(results(), output, inputs)
    _report(rows, output, as_json)


def predict_on_cluster(
    address: str,
    saved: SavedModel,
    folder: str,
    reading: ReadOptions,
    output: str,
    keep: list[str],
    extras: Extras,
    as_json: bool,
) -> None:
    if output == "-":
        raise InputError("--scheduler needs a folder for the results", "Give it with -o")
    try:
        from distributed import Client

        from parzen.dask.files import predict_folder
    except ImportError as error:
        raise InputError("--scheduler needs Dask", "Install 'parzen[dask]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {quoted(address)}", "Check --scheduler") from error
    predict_frame = partial(answers, extras=extras, origin=saved.origin)
    with client, working("Predicting on the cluster"):
        if not client.nthreads():
            note("Waiting for the cluster to have a worker.")
        rows = predict_folder(saved.estimator, folder, output, predict_frame, client, keep=keep, options=reading)
    _report(rows, output, as_json)


def _write_json_lines(frames: Iterable[pl.DataFrame]) -> None:
    with atomic_output("-") as stream:
        for frame in frames:
            stream.write(frame.write_ndjson().encode())


def _report(rows: int, output: str, as_json: bool) -> None:
    if as_json:
        show_json({"output": output, "rows": rows})
    elif output != "-":
        note(f"Wrote {counted(rows, 'row')} to {output}.")
