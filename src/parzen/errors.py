"""The error for a mistake that the user can put right, and the warnings of what a model made of their data."""

from collections.abc import Iterable

_JOINERS = "\u200c\u200d"  # part of the spelling in Persian and in Indic scripts


class InputError(ValueError):
    """One printable line: ``file, row 3, column 'x': cause. Remedy.``"""

    def __init__(
        self,
        cause: str,
        remedy: str | None = None,
        *,
        file: object = None,
        row: int | None = None,
        column: str | None = None,
    ) -> None:
        self.cause, self.remedy, self.file, self.row, self.column = cause, remedy, file, row, column
        place = [
            "" if file is None else str(file),
            "" if row is None else f"row {row}",
            "" if column is None else f"column {quoted(column)}",
        ]
        message = ": ".join(filter(None, [", ".join(filter(None, place)), cause]))
        super().__init__(printable(f"{message}. {remedy}." if remedy else message))


class DataWarning(UserWarning):
    """The model decided something about these columns, or about the rows at these positions."""

    def __init__(self, message: str, columns: Iterable[str] = (), rows: Iterable[int] = ()) -> None:
        super().__init__(message)
        self.columns = list(columns)
        self.rows = list(map(int, rows))


class IgnoredColumnWarning(DataWarning):
    """A fit left out a column, such as an identifier."""


class GroupWarning(DataWarning):
    """A fit took some columns to mark related rows, such as one patient's."""


class CodedGapWarning(DataWarning):
    """A number such as -9999 was taken for a gap."""


class ExtremeTargetWarning(DataWarning):
    """Some targets lie far out, and the columns do not explain it."""


class DetectionLimitWarning(DataWarning):
    """The limit of a value such as <0.8 stands in for it."""


class LongTextWarning(DataWarning):
    """Only the start of a very long cell of text was read."""


class UnseenGapWarning(DataWarning):
    """A query has a gap in a column that had none in training."""


class UnseenLevelWarning(DataWarning):
    """A query has a level that training lacked."""


def printable(text: str) -> str:
    """Spell out line breaks and terminal control codes."""
    return "".join(char if char.isprintable() or char in _JOINERS else ascii(char)[1:-1] for char in text)


def quoted(text: str, longest: int = 60) -> str:
    """A user's text, short and safe enough for a message."""
    return f"'{printable(text[:longest])}{('...' if len(text) > longest else '')}'"


def listed(texts: list[str], most: int = 8) -> str:
    """The first few of a user's texts, quoted."""
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(map(quoted, texts[:most])) + rest
