"""The error for a mistake that the user can put right."""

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


class IgnoredColumnWarning(UserWarning):
    """A fit left out a column, such as an identifier."""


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
