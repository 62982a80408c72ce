"""Gathers what is wrong with each column, so that one run names them all."""

from collections.abc import Iterator
from contextlib import contextmanager

from parzen.errors import InputError, listed

_MOST_DESCRIBED = 8
_MOST_NAMED = 40


class Problems:
    """The first error of each column."""

    def __init__(self) -> None:
        self.by_column: dict[str, InputError] = {}

    @contextmanager
    def of(self, column: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.by_column.setdefault(column, error)

    def raise_any(self) -> None:
        """As one error, which has the place of the first. Each remedy is given once."""
        errors = list(self.by_column.values())
        if len(errors) == 1:
            raise errors[0]
        if not errors:
            return
        first, *others = errors[:_MOST_DESCRIBED]
        causes = [first.cause]
        causes += [f"Also {InputError(each.cause, row=each.row, column=each.column)}" for each in others]
        if len(errors) > _MOST_DESCRIBED:
            causes.append(f"Also {listed(list(self.by_column)[_MOST_DESCRIBED:], _MOST_NAMED)}")
        remedies = dict.fromkeys(part for each in (first, *others) if each.remedy for part in each.remedy.split(". "))
        raise InputError(". ".join(causes), ". ".join(remedies), file=first.file, row=first.row, column=first.column)
