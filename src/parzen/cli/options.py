"""The options that several commands share."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, Literal

from typer import Argument, Option

from parzen.io.options import ReadOptions

_FILE, _MACHINE = "Reading the file", "Machine"

Data = Annotated[str, Argument(help="CSV or other text, xlsx, Parquet, ARFF, Stata or SPSS; - for standard input.")]
Model = Annotated[str, Argument(help="A model file.")]
Target = Annotated[
    list[str] | None,
    Option("--target", "-t", help="The column to predict; repeatable for amounts. Without one, a density is fitted."),
]
Task = Annotated[
    Literal["classify", "regress"] | None, Option(help="Needed if the target could be classes or amounts.")
]
Weight = Annotated[str | None, Option(metavar="COLUMN", help="How many times each row counts.")]
Group = Annotated[
    str | None, Option(metavar="COLUMN", help="Which rows are related, such as a patient's. Usually found unaided.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="Leave a column out. Repeatable.")]
Categorical = Annotated[list[str] | None, Option(metavar="COLUMN", help="Read a column as categories. Repeatable.")]
Text = Annotated[list[str] | None, Option(metavar="COLUMN", help="Read a column for its words. Repeatable.")]
Output = Annotated[str, Option("--output", "-o", help=".csv, .tsv, .csv.gz, .xlsx or .parquet.")]
Json = Annotated[bool, Option("--json", help="Print the results as JSON.")]
Device = Annotated[Literal["cpu", "cuda"], Option(help="Where to compute.", rich_help_panel=_MACHINE)]
Jobs = Annotated[int | None, Option(min=1, help="Threads; by default, all cores.", rich_help_panel=_MACHINE)]

_reading = partial(Option, rich_help_panel=_FILE)
_READING = {
    "sheet": Annotated[str | None, _reading(help="The sheet, by name or position.")],
    "header_row": Annotated[int | None, _reading(help="The row that holds the column names; 0 if none does.")],
    "separator": Annotated[str | None, _reading(help="One character, 'tab' or 'spaces'.")],
    "encoding": Annotated[str | None, _reading(help="If it is not UTF-8, UTF-16 or Windows-1252.")],
    "decimal": Annotated[str | None, _reading(help="The decimal mark: '.' or ','.")],
    "date_order": Annotated[str | None, _reading(help="dmy, mdy or ymd.")],
    "last_year": Annotated[int | None, _reading(help="The latest year that two digits can mean.")],
    "missing": Annotated[
        list[str] | None, _reading(metavar="WORD", help="A word or number, such as ND or -1, for a gap. Repeatable.")
    ],
    "not_missing": Annotated[
        list[str] | None, _reading(metavar="WORD", help="A word, such as NA, that is a category. Repeatable.")
    ],
}


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Offer an option for each field of ReadOptions, in place of the command's parameter `reading`."""

    @wraps(command)
    def gathered(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _READING}
        for name in "missing", "not_missing":
            given[name] = tuple(given[name] or ())
        command(reading=ReadOptions(**given), **arguments)

    parameters = [each for each in inspect.signature(command).parameters.values() if each.name != "reading"]
    for name, hint in _READING.items():
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=hint))
    gathered.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    gathered.__annotations__ = {each.name: each.annotation for each in parameters}
    return gathered
