"""CSV and its relatives, plain or gzipped, as batches of records."""

import csv
import gzip
import io
import re
import zlib
from bisect import bisect
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path
from typing import IO, Any, Self

import charset_normalizer
import polars as pl

from parzen.errors import InputError
from parzen.io import limits
from parzen.io.grid import COMMENT, JOIN, Expected, Grid
from parzen.io.layout import SAMPLE_ROWS, tabulate
from parzen.io.options import SPACES, ReadOptions
from parzen.io.separators import is_padded, separator_of
from parzen.io.spaced import Spacing
from parzen.io.weka import arff_grid, is_arff

BATCH_CHARS = 2**21
BATCH_ROWS = 1000  # wide tables get larger batches, since each column of a batch has a fixed cost
BLOCK_BYTES = 2**20
ENCODINGS = ["utf_8", "utf_16", "cp1252"]

_HEAD_CHARS = 50_000
_FEWEST_HEAD_LINES = 8


@dataclass(frozen=True)
class _Dialect:
    separator: str
    is_padded: bool
    spacing: Spacing | None  # if runs of spaces separate the cells
    is_declared: bool  # by a first line such as sep=;
    n_comments: int  # the lines of it at the top

    @classmethod
    def of(cls, lines: list[str], separator: str | None, names: Collection[str]) -> Self:
        declared = re.fullmatch(r'"?sep=([^"])"?', lines[0])
        n_comments = _count_comments(lines[bool(declared) :])
        head = _head(lines[n_comments : n_comments + SAMPLE_ROWS])
        separator = separator or (declared[1] if declared else separator_of(head, names))
        spacing = Spacing.of(head) if separator == SPACES else None
        return cls(separator, is_padded(head, separator), spacing, bool(declared), n_comments)


def text_grid(path: Path, file: str, options: ReadOptions, expected: Expected, zipped: bool) -> Grid:
    with _opened(path, file, zipped) as stream:
        n_lines = sum(block.count(b"\n") or block.count(b"\r") for block in blocks(stream, file, expected.whole))
    encoding = options.encoding or _encoding(_sample(path, file, zipped), file)
    opened = partial(_opened, path, file, zipped, encoding)
    with opened() as text:
        start = _read_lines(text, max(BATCH_CHARS, BLOCK_BYTES))
    if re.search("[\x01-\x08]", start.partition("\n")[0]):
        raise InputError("is not a table file", "Use CSV or other text, xlsx, Parquet, ARFF, Stata or SPSS", file=file)

    if is_arff(start):
        with opened() as text:
            grid = arff_grid(text, file)
    else:
        grid = _delimited_grid(opened, start.split("\n"), file, options, expected)
        if expected.whole:
            limits.check(n_lines * len(grid.columns), limits.TABLE_CELLS, "cells", file)
    if encoding == "cp1252" and not options.encoding:
        grid.notes.append("Read as Windows-1252 text; --encoding names another encoding.")
    return grid


def _delimited_grid(
    opened: Callable[[], AbstractContextManager[IO[str]]],
    lines: list[str],
    file: str,
    options: ReadOptions,
    expected: Expected,
) -> Grid:
    dialect = _Dialect.of(lines, options.separator, expected.names)
    head = lines[: dialect.n_comments + SAMPLE_ROWS]
    longest_line = max(map(len, head))
    size = min(8 * BATCH_CHARS, max(BATCH_CHARS, BATCH_ROWS * longest_line))

    def records() -> Iterator[pl.Series]:
        with opened() as text:
            yield from _records(text, file, dialect, size)

    quotes_its_cells = all(line.startswith('"') for line in head if line)
    grid = tabulate(records, file, options, expected, has_commas=dialect.separator == "," and not quotes_its_cells)
    return replace(grid, usual_decimal="." if dialect.separator in (",", JOIN, SPACES) else None)


def _head(lines: list[str]) -> list[str]:
    """Enough to tell the separator by. A few long lines are."""
    ends = list(accumulate(map(len, lines)))
    return lines[: max(bisect(ends, _HEAD_CHARS), _FEWEST_HEAD_LINES)]


def _count_comments(lines: list[str]) -> int:
    """None if every line starts like one."""
    for count, line in enumerate(lines):
        if line.strip() and not COMMENT.match(line):
            return count
    return 0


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


def _read_lines(text: IO[str], size: int) -> str:
    lines = text.read(size) + text.readline()
    return lines.replace(JOIN, "").removeprefix("\ufeff").replace("\x1a", "")  # DOS ends a file so


def _records(text: IO[str], file: str, dialect: _Dialect, size: int) -> Iterator[pl.Series]:
    separator = dialect.separator
    first: list[str | None] = []
    if dialect.is_declared:
        text.readline()
        first.append(None)
    first += [_comment_record(_read_lines(text, 0), dialect) for _ in range(dialect.n_comments)]
    done = len(first)
    if first:
        yield pl.Series(first, dtype=pl.String)

    while chunk := _read_lines(text, size):
        if dialect.spacing:
            records = dialect.spacing.records(_lines(chunk))
        elif '"' in chunk or (dialect.is_padded and separator != JOIN):
            records = pl.Series(_unquoted(chunk, text, file, separator, dialect.is_padded, done), dtype=pl.String)
        else:
            records = _lines(chunk.replace(separator, JOIN)).replace("", None)
        done += len(records)
        yield records


def _lines(chunk: str) -> pl.Series:
    return pl.Series([chunk.removesuffix("\n")]).str.split("\n")[0]


def _comment_record(line: str, dialect: _Dialect) -> str | None:
    """It may be the header, so it has cells. But a stray quote in it takes in no other line."""
    if dialect.spacing:
        with_mark_attached = re.sub(r"^(?:[#%!]+|//)\s*(?=[^\W\d])", "#", line)
        return dialect.spacing.records(_lines(with_mark_attached))[0]
    reader = csv.reader([line.rstrip("\n")], delimiter=dialect.separator, skipinitialspace=dialect.is_padded)
    try:
        return JOIN.join(next(reader)) or None
    except csv.Error:
        return "#"  # too long for a cell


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
