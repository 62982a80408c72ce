"""Dates and times as people write them, read under one order of day, month and year."""

from datetime import date, timezone

import polars as pl

from parzen.tables.spelling import Clock

DATETIME = pl.Datetime("us")
YEARS_AHEAD = 10  # so many coming years could as well be a century back; later ones are taken to be

_NAMES = "january february march april may june july august september october november december"
_MONTHS = {name[:size]: str(number) for number, name in enumerate(_NAMES.split(), 1) for size in (3, 4, 9)}
_PATTERN = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<a>[0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<gap>[-/. ]) ?"
    r"(?<b>[0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ] ?(?<c>[0-9]{1,4})"
    r"(?:(?:t|,? )(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?"
    r" ?(?<half>am|pm)? ?(?:z|utc|gmt)?(?:(?<sign>[-+])(?<hours>[01][0-9]):?(?<minutes>[0-5][0-9])?)?)?$"
)
_OFFSET = r"(?i):[0-9.,]+ ?(?:[ap]m)? ?((?:z|utc|gmt)?[-+][0-9:]+|z|utc|gmt)$"
# Spellings that become one of the pattern's. A month stands for its first day.
_RESPELLINGS = {
    r"^([0-9]{4})(?:\. ?|年)([0-9]{1,2})(?:\. ?|月)([0-9]{1,2})[.日]": "${1}-${2}-${3}",
    r"^([0-9]{1,2})([a-z]{3})([0-9]{4})": "${1} ${2} ${3}",
    r"^([a-z]{3,9})[- ]([0-9]{4})$": "1 ${1} ${2}",
    r"^((?:19|20)[0-9]{2}-[0-9]{2})$": "${1}-1",
}
_ISO_FORMATS = {
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$": "%Y-%m-%d",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2} [0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%d %H:%M:%S",
    r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}$": "%Y-%m-%dT%H:%M:%S",
}


def plain_dates(cells: pl.Series, orders: tuple[str, ...]) -> tuple[pl.Series, tuple[str, ...]] | None:
    """A shortcut for stored and ISO dates, which leave every order possible."""
    if cells.dtype in (pl.Date, pl.Datetime):
        return cells.cast(DATETIME), orders
    for pattern, form in _ISO_FORMATS.items():
        if cells.dtype == pl.String and cells.str.contains(pattern).all():
            values = cells.str.to_datetime(form, time_unit="us", strict=False)
            return (values, orders) if values.null_count() == cells.null_count() else None
    return None


def read_dates(cells: pl.Series, order: str, last_year: int | None = None) -> pl.Series:
    """UTC times, null where a cell is no date. A month's name or a full year first overrules `order`.

    `last_year` is the latest that two digits can mean.
    """
    text = cells.cast(pl.String)
    distinct = text.drop_nulls().unique()
    spelled = distinct.str.normalize("NFKC").str.to_lowercase()
    spelled = spelled.str.replace_all(r"\s+", " ")
    for pattern, spelling in _RESPELLINGS.items():
        spelled = spelled.str.replace(pattern, spelling)
    parts = spelled.str.extract_groups(_PATTERN).struct.unnest()
    if parts["a"].null_count() == len(parts):
        return pl.Series(cells.name, dtype=DATETIME).extend_constant(None, len(cells))

    last_year = last_year or date.today().year + YEARS_AHEAD
    moment = _day(order, last_year) + _time()
    values = parts.select(moment).to_series().cast(DATETIME)
    return text.replace_strict(distinct, values, default=None, return_dtype=DATETIME)


def clock_of(cells: pl.Series, stored_zone: str | None) -> Clock:
    if stored_zone is not None:
        return "either" if stored_zone in ("UTC", "Etc/UTC", "+00:00") else "zoned"
    if cells.null_count() == len(cells):
        return "either"
    if cells.dtype != pl.String:
        return "plain"
    offsets = cells.str.extract(_OFFSET).drop_nulls()
    if offsets.str.contains("[1-9]").any():
        return "zoned"
    return "plain" if offsets.is_empty() else "either"


def offsets_of(cells: pl.Series) -> pl.DataFrame:
    """Of cells of text: the `zone` as it is written, or ""; its `offset` from UTC; and the `rest` of the cell."""
    cell = pl.col("cell")
    zone = cell.str.extract(_OFFSET).fill_null("")
    parts = zone.str.extract_groups(r"(?<sign>[-+])(?<hours>[0-9]{2}):?(?<minutes>[0-9]{2})?").struct
    hours, minutes = (parts.field(name).cast(pl.Int64).fill_null(0) for name in ("hours", "minutes"))
    sign = pl.when(parts.field("sign") == "-").then(-1).otherwise(1)
    offset = pl.duration(minutes=sign * (60 * hours + minutes), time_unit="us")
    return cells.to_frame("cell").select(zone=zone, offset=offset, rest=cell.str.strip_suffix(zone).str.strip_chars())


def zone_of(cells: pl.Series) -> str:
    """The commonest offset among cells of text, as Python names it."""
    offsets = offsets_of(cells).filter(pl.col("zone") != "")["offset"]
    return str(timezone(offsets.mode().sort()[0]))


def in_either_century(cells: pl.Series, values: pl.Series) -> pl.Series:
    """Where two digits gave one of the coming years: a date of expiry, or of birth a century before."""
    this_year = date.today().year
    is_coming = values.dt.year().is_between(this_year + 1, this_year + YEARS_AHEAD)
    text = cells.cast(pl.String).str.normalize("NFKC")
    has_full_year = text.str.contains("2[01][0-9]{2}")
    return is_coming & ~has_full_year


def _day(order: str, last_year: int) -> pl.Expr:
    a = pl.col("a")
    b = pl.col("b")
    c = pl.col("c")
    gap = pl.col("gap")
    padded = (a.str.len_bytes() == 2) & (b.str.len_bytes() == 2)
    numeric = {"dmy": [c, b, a], "mdy": [c, a, b], "ymd": [a, b, c]}[order]
    # 1.2.10 is a version and 1 2 10 a list.
    possible = (gap != " ") & ((gap != ".") | padded | (c.str.len_bytes() == 4))
    if order == "ymd":
        possible &= padded & (c.str.len_bytes() == 2)

    def written(year: pl.Expr, month: pl.Expr, day: pl.Expr) -> pl.Expr:
        latest = last_year - (last_year - year.cast(pl.Int32, strict=False)) % 100
        has_two_digits = year.str.len_bytes() == 2
        in_full = pl.when(has_two_digits).then(latest.cast(pl.String)).otherwise(year)
        return pl.concat_str(in_full, month.replace(_MONTHS), day, separator="-")

    day = (
        pl.when(a.is_in(list(_MONTHS)))
        .then(written(c, a, b))
        .when(a.str.len_bytes() == 4)
        .then(written(a, b, c))
        .when(b.is_in(list(_MONTHS)))
        .then(written(c, b, a))
        .when(possible)
        .then(written(*numeric))
    )
    valid = day.str.extract(r"^([0-9]{4}-[0-9]{1,2}-[0-9]{1,2})$")
    return valid.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _time() -> pl.Expr:
    """The time of day, less the zone's offset."""

    def whole(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64).fill_null(0)

    hour = whole("hour")
    half = pl.col("half")
    is_24_hour = half.is_null() & (hour < 24)
    noon = pl.when(half == "pm").then(12).when(half == "am").then(0)
    hour = pl.when(is_24_hour).then(hour).when(hour <= 12).then(hour % 12 + noon)

    is_west = pl.col("sign") == "-"
    sign = pl.when(is_west).then(-1).otherwise(1)
    offset = sign * (60 * whole("hours") + whole("minutes"))
    minutes = 60 * hour + whole("minute") - offset

    second = pl.col("second").str.replace(",", ".")
    seconds = second.cast(pl.Float64).fill_null(0)
    microseconds = minutes * 60_000_000 + (seconds * 1e6).round().cast(pl.Int64)
    return microseconds.cast(pl.Duration("us"))
