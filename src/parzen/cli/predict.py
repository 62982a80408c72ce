"""`parzen predict`."""

import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import polars as pl

from parzen import progress
from parzen.chunking import VALUES_AT_ONCE
from parzen.cli.answers import Extras, answers, beside
from parzen.cli.models import SavedModel
from parzen.cli.terminal import counted, note, show_json, working
from parzen.errors import InputError, quoted
from parzen.io.atomic import atomic_output, check_output
from parzen.io.options import ReadOptions
from parzen.io.output import write_table


@dataclass(frozen=True)
class Predictor:
    """Predicts one file, in this process or on a cluster's worker."""

    saved: SavedModel
    reading: ReadOptions
    keep: list[str]
    extras: Extras

    def results(self, data: str, on_note: Callable[[str], None]) -> Iterator[pl.DataFrame]:
        model = self.saved.estimator
        step = self._rows_at_once()
        for batch in self.saved.batches(data, self.reading, self.keep, on_note=on_note, group=self.extras.group):
            for first in range(0, len(batch.frame) or 1, step):
                frame = batch.frame.slice(first, step)
                groups = None if self.extras.group is None else frame[self.extras.group]
                try:
                    found = answers(model, frame, self.extras, self.saved.origin, groups)
                except InputError as error:
                    raise _in_file(error, batch.file, batch.rows.slice(first, step)) from error
                yield beside(batch.kept.slice(first, step), found)

    def _rows_at_once(self) -> int:
        """A narrow file comes in long batches, and its results may be thousands of columns wide."""
        model = self.saved.estimator
        n_outputs = len(getattr(model, "classes_", ())) + 1
        values_per_row = n_outputs + 3 * self.extras.explain
        if self.extras.reasons:
            values_per_row += n_outputs * model.n_features_in_
        return max(VALUES_AT_ONCE // values_per_row, 1)

    def write(self, data: str, output: str) -> tuple[int, list[str]]:
        """The number of rows written, and the notes, which nobody would see on a worker's terminal."""
        notes: list[str] = []
        rows = write_table(self.results(data, notes.append), output, [data])
        return rows, notes


def predict(predictor: Predictor, data: str, output: str, as_json: bool) -> None:
    inputs = [predictor.saved.file, data]
    check_output(output, inputs)
    write_results(predictor.results(data, note), "Predicted", output, inputs, as_json)


def write_results(frames: Iterable[pl.DataFrame], verb: str, output: str, inputs: list[str], as_json: bool) -> None:
    def counted_frames() -> Iterator[pl.DataFrame]:
        done = 0
        for frame in frames:
            done += len(frame)
            retitle(f"{verb} {done:,} rows")
            yield frame

    # A bar would be drawn over rows that go to the same screen.
    has_bar = output != "-" or not sys.stdout.isatty()
    with working("Working", bar=has_bar) as retitle, progress.listening(None):
        if as_json and output == "-":
            _write_json_lines(counted_frames())
            return
        rows = write_table(counted_frames(), output, inputs)
    _report(rows, output, as_json)


def predict_on_cluster(address: str, predictor: Predictor, folder: str, output: str, as_json: bool) -> None:
    if output == "-":
        raise InputError("--scheduler needs a folder for the results", "Give it with -o")
    try:
        from distributed import Client

        from parzen.dask.files import map_files
        from parzen.dask.tasks import for_worker
    except ImportError as error:
        raise InputError("--scheduler needs Dask", "Install 'parzen[dask]'") from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {quoted(address)}", "Check --scheduler") from error
    saved = replace(predictor.saved, estimator=for_worker(predictor.saved.estimator))
    with client, working("Predicting on the cluster"):
        if not client.nthreads():
            note("Waiting for the cluster to have a worker.")
        written = map_files(replace(predictor, saved=saved).write, folder, output, client)
    for file, (_, notes) in written.items():
        for line in notes:
            note(f"{file}: {line}")
    _report(sum(rows for rows, _ in written.values()), output, as_json)


def _in_file(error: InputError, file: str, rows: pl.Series) -> InputError:
    """An estimator knows no file, and counts positions from the first of the rows that it was given."""
    cause = error.cause
    if "position" in cause:
        cause += f" (position 0 is row {rows[0]})"
    return InputError(cause, error.remedy, file=file, column=error.column)


def _write_json_lines(frames: Iterable[pl.DataFrame]) -> None:
    with atomic_output("-") as stream:
        for frame in frames:
            stream.write(frame.write_ndjson().encode())


def _report(rows: int, output: str, as_json: bool) -> None:
    if as_json:
        show_json({"output": output, "rows": rows})
    elif output != "-":
        note(f"Wrote {counted(rows, 'row')} to {output}.")
