"""Rewrites as text the dates and times in a sheet's XML that calamine would misread.

It gives a date before 1900 as a time of day, and a time of 24:00 or more as a day in January 1900.
"""

import re
import zipfile
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from xml.etree import ElementTree

from parzen.tables.spelling import clock_text

_BUILT_IN_DATES = "14", "15", "16", "17", "22"
_BUILT_IN_TIMES = "18", "19", "20", "21", "45", "47"
_LITERALS = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]')
_LONGEST_TIME = 366  # days; more is a date of which only the time is shown
_DAY = 86_400
_CELL = r"""<((?:\w+:)?)c(\s[^<>]*?\bs=["']({styles})["'][^<>]*)>(?:<\1f[^<>]*>(?:[^<>]*</\1f>)?)?<\1v>({value})<"""
_NEGATIVE = r"-\d{1,7}(?:\.\d+)?(?:[eE]-\d+)?"
_A_DAY_OR_MORE = r"[1-9]\d{0,2}(?:\.\d+)?|0\.99999999\d*"
_TYPE = re.compile(rb"""\st=["'](\w+)["']""")


@dataclass(frozen=True)
class Serials:
    dates: list[str]  # the numbers of the styles that show a day
    times: list[str]  # and of those that show only a time
    epoch: datetime

    @classmethod
    def of(cls, archive: zipfile.ZipFile) -> Self:
        def part(ending: str) -> bytes:
            name = next((name for name in archive.namelist() if name.lower().endswith(ending)), None)
            return archive.read(name) if name else b"<none/>"

        styles = ElementTree.fromstring(part("styles.xml"))
        formats = dict.fromkeys(_BUILT_IN_DATES, "d") | dict.fromkeys(_BUILT_IN_TIMES, "h")
        for custom in styles.iterfind("{*}numFmts/{*}numFmt"):
            formats[custom.get("numFmtId", "")] = _LITERALS.sub("", custom.get("formatCode", "")).lower()

        dates, times = [], []
        for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
            code = formats.get(style.get("numFmtId", ""), "")
            if re.search("[dy]|mmm", code):
                dates.append(str(number))
            elif re.search("[hs]", code):
                times.append(str(number))
        counts_from_1904 = re.search(rb"""date1904=["'](1|true)""", part("workbook.xml"))
        return cls(dates, times, datetime(1904, 1, 1) if counts_from_1904 else datetime(1899, 12, 30))

    def mended(self, xml: bytes) -> bytes:
        for styles, value in (self.dates, _NEGATIVE), (self.times, f"{_NEGATIVE}|{_A_DAY_OR_MORE}"):
            if styles and re.search(f"v>(?:{value})<".encode(), xml):
                cell = _CELL.format(styles="|".join(styles), value=value)
                xml = re.sub(cell.encode(), self._as_text, xml)
        return xml

    def _as_text(self, cell: re.Match[bytes]) -> bytes:
        prefix, attributes, style, value = cell.groups()
        days = float(value)
        is_number = _TYPE.findall(attributes) in ([], [b"n"])
        if not is_number or days >= _LONGEST_TIME:
            return cell[0]
        seconds = round(days * _DAY, 3)
        if style.decode() in self.times and days > -_LONGEST_TIME:
            text = clock_text(seconds)
        elif -days < (self.epoch - datetime.min).days:
            text = (self.epoch + timedelta(seconds=seconds)).isoformat(" ")
        else:
            text = value.decode()
        return b'<%sc%s t="str"><%sv>%s<' % (prefix, _TYPE.sub(b"", attributes), prefix, text.encode())
