"""CSV and its relatives, plain or gzipped, as batches of records."""

import csv
import gzip
import io
import re
import zlib
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import charset_normalizer
import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.grid import JOIN, Grid
from parzen.io.layout import SAMPLE_ROWS, tabulate
from parzen.io.options import ReadOptions

BATCH_CHARS = 2**21
BATCH_ROWS = 1000  # wide tables get larger batches, since each column of a batch has a fixed cost
BLOCK_BYTES = 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]
SEPARATORS = "\t;|,"  # a tie goes to the earlier one, since commas also occur in numbers and names

_COMMA_NUMBER = re.compile(r"\s*[-+]?[\d.]+(,\d+)*\s*")


def delimited_grid(
    path: Path, file: str, options: ReadOptions, whole: bool, names: Collection[str], zipped: bool
) -> Grid:
    with _opened(path, file, zipped) as stream:
        lines = sum(block.count(b"\n") or block.count(b"\r") for block in blocks(stream, file, whole))
    encoding = options.encoding or _encoding(_sample(path, file, zipped), file)
    with _opened(path, file, zipped, encoding) as text:
        start = _read_lines(text, max(BATCH_CHARS, BLOCK_BYTES))
    head = start.split("\n", SAMPLE_ROWS)[:SAMPLE_ROWS]
    if re.search("[\x01-\x08]", head[0]):
        raise InputError("is not a table file", "Use CSV, TSV, gzipped CSV, xlsx or Parquet", file=file)

    declared = re.fullmatch(r'"?sep=([^"])"?', head[0])
    separator = options.separator or (declared[1] if declared else _separator(head))
    padded = _is_padded(head, separator)

    longest_line = max(map(len, head))
    size = min(8 * BATCH_CHARS, max(BATCH_CHARS, BATCH_ROWS * longest_line))

    def records() -> Iterator[pl.Series]:
        with _opened(path, file, zipped, encoding) as text:
            yield from _records(text, file, separator, padded, bool(declared), size)

    grid = tabulate(records, file, options, names, whole)
    if whole:
        limits.check(lines * len(grid.columns), limits.TABLE_CELLS, "cells", file)
    if encoding == "cp1252" and not options.encoding:
        grid.notes.append("Read as Windows-1252 text; --encoding names another encoding.")
    return replace(grid, usual_decimal="." if separator in (",", JOIN) else None)


def blocks(stream: IO[bytes], file: str, whole: bool) -> Iterator[bytes]:
    """The stream's bytes, for as long as they stay within the limits."""
    size = line = 0
    while block := stream.read(BLOCK_BYTES):
        size += len(block)
        end = -1 if block.isspace() else max(block.rfind(b"\n"), block.rfind(b"\r"))
        line = line + len(block) if end < 0 else len(block) - end - 1
        limits.check(line, limits.LINE_BYTES, "bytes in a line or a gap", file, "Check that this is a table")
        if whole:
            limits.check(size, limits.TABLE_BYTES, "bytes once expanded", file)
        yield block


@contextmanager
def _opened(path: Path, file: str, zipped: bool, encoding: str | None = None) -> Iterator[IO[Any]]:
    opener: Any = gzip.open if zipped else open
    try:
        with opener(path, "rt" if encoding else "rb", encoding=encoding) as stream:
            yield stream
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"is a damaged gzip file ({error})", "Copy it again", file=file) from error
    except UnicodeError as error:
        remedy = "Save it as UTF-8, or give --encoding"
        raise InputError(f"is not {encoding} text throughout", remedy, file=file) from error


def _sample(path: Path, file: str, zipped: bool) -> bytes:
    """The first block that is not plain ASCII, up to a line's end: half a character would rule out its encoding."""
    # Latin-1 keeps every byte, and as text a line may also end in a lone CR.
    with _opened(path, file, zipped) as stream, io.TextIOWrapper(stream, "latin-1", newline="") as text:
        while block := text.read(BLOCK_BYTES):
            if not block.isascii():
                sample = (block + text.readline()).encode("latin-1")
                return sample + b"\0" if len(sample) % 2 else sample  # a line's end has two bytes in UTF-16
    return b""


def _encoding(sample: bytes, file: str) -> str:
    # Tables are not prose: ranked by how tidy chunks of them look, valid UTF-8 can lose to Windows-1252.
    # With empty chunks, and no heed to a cell that names a charset, only what decodes counts.
    match = charset_normalizer.from_bytes(
        sample, steps=1, chunk_size=0, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if match is None:
        remedy = "Use CSV, xlsx or Parquet, or give --encoding"
        raise InputError("is not UTF-8, UTF-16 or Windows-1252 text", remedy, file=file)
    return match.encoding


def _separator(head: list[str]) -> str:
    """The one that cuts the most lines into the same number of cells; JOIN for a single column."""
    lines = [line for line in head if line.strip()]

    def agreeing(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):  # reported with its row when the file is read
            for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
                if len(row) > 1:
                    widths[len(row)] += 1
        return max(widths.values(), default=0)

    best = max(SEPARATORS, key=agreeing)
    if not agreeing(best):
        return JOIN
    if best in lines[0]:
        return best

    with_separator = [line for line in lines if best in line]
    are_numbers = all(_COMMA_NUMBER.fullmatch(line) for line in with_separator)
    cuts_last_two = sum(best in line for line in lines[-2:]) == 2
    mostly_whole = 2 * agreeing(best) < len(lines) and not cuts_last_two
    return JOIN if mostly_whole or are_numbers else best


def _is_padded(head: list[str], separator: str) -> bool:
    """Whether a space follows the separator: before an opening quote, or in every line that has one."""
    padded = f"{separator} "
    before_quotes = (line.partition('"')[0] for line in head if '"' in line)
    if any(text.endswith(padded) for text in before_quotes):
        return True
    return all(padded in line for line in head if separator in line)


def _read_lines(text: IO[str], size: int) -> str:
    lines = text.read(size) + text.readline()
    return lines.replace(JOIN, "").removeprefix("\ufeff")


def _records(text: IO[str], file: str, separator: str, padded: bool, declared: bool, size: int) -> Iterator[pl.Series]:
    done = 0
    if declared:
        text.readline()
        done = 1
        yield pl.Series([None], dtype=pl.String)
    while chunk := _read_lines(text, size):
        if '"' in chunk or (padded and separator != JOIN):
            records = pl.Series(_unquoted(chunk, text, file, separator, padded, done), dtype=pl.String)
        else:
            chunk = chunk.removesuffix("\n").replace(separator, JOIN)
            lines = pl.Series([chunk]).str.split("\n")[0]
            records = lines.replace("", None)
        done += len(records)
        yield records


def _unquoted(chunk: str, text: IO[str], file: str, separator: str, padded: bool, done: int) -> list[str | None]:
    """The records that start in the chunk. The last one may read on into `text`.

    polars cannot do this part: it rejects an inch mark in an unquoted cell and hides short rows.
    """
    lines = io.StringIO(chunk).readlines()
    count = len(lines)
    start = 0
    records: list[str | None] = []

    def further() -> Iterator[str]:
        size = 0
        while line := text.readline():
            size += len(line)
            limits.check(size, limits.LINE_BYTES, "bytes in a line", file, "Check its quotes")
            lines.append(line.replace(JOIN, ""))
            yield lines[-1]

    dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": padded}
    reader = csv.reader(chain(islice(lines, count), further()), **dialect)
    try:
        for row in reader:
            end = reader.line_num
            if end > start + 1 or (end >= count > start and "\n" in "".join(row)):
                # A stray quote would swallow the rows below it, so a line break needs proper quoting.
                next(csv.reader(lines[start:end], strict=True, **dialect))
            records.append(JOIN.join(row) if row else None)
            start = end
            if end >= count:
                break
    except csv.Error as error:
        cause = f"a quote is not closed, or its cell is over {csv.field_size_limit():,} characters"
        raise InputError(cause, "Close or remove it", file=file, row=done + len(records) + 1) from error
    return records
