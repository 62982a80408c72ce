"""One small table, and the forms in which instruments, offices and programs write it."""

import csv
import io

import numpy as np

NAMES = ["zinc", "ph", "state"]
ZINC = np.linspace(0.2, 9, 30).round(2).tolist()
PH = np.random.default_rng(0).normal(7, 0.5, 30).round(1).tolist()
STATES = ["clean"] * 15 + ["polluted"] * 15
ROWS = list(zip(ZINC, PH, STATES, strict=True))

HEADER = "zinc,ph,state\n"
TOA5 = '"TOA5","well 4","CR300","1234","std","wells.cr3","77","Daily"\n'

# The text above the rows, the form of a row, and the text below them.
DELIMITED = {
    "clean": (HEADER, "{},{},{}", ""),
    "logger": (TOA5 + '"zinc","ph","state"\n"mg/L","",""\n"Avg","Smp","Smp"\n', '{},{},"{}"', ""),
    "logger as wide as its first line": ('"TOA5","1234","Daily"\n' + HEADER + "mg/L,,\nAvg,Avg,Smp\n", "{},{},{}", ""),
    "gauge": ("".join(f"# note {at}\n" for at in range(70)) + "zinc\tph\tstate\n8n\t4n\t10s\n", "{}\t{}\t{}", ""),
    "long comments": ('# a, "b, c; d\n#\n' * 400 + "zinc\tph\tstate\n", "{}\t{}\t{}", ""),
    "comments as wide as the table": ("# by Ann, in May, at noon\n" * 40 + HEADER, "{},{},{}", ""),
    "comments that list the columns": ("# zinc,mg/L\n# ph,none\n# state,text\n" + HEADER, "{},{},{}", ""),
    "unmarked prose": ("Sampled by us, in spring\n" * 70 + "zinc\tph\tstate\n", "{}\t{}\t{}", ""),
    "unmarked notes": ("".join(f"This is note {at}\n" for at in range(120)) + HEADER, "{},{},{}", ""),
    "settings": ("".join(f"Setting {at},{at}.5\n" for at in range(70)) + "\n" + HEADER, "{},{},{}", ""),
    "block comment": ("/* DATA:\nCitation:\tUs (2020)\n\tMore, and more\n*/\nzinc\tph\tstate\n", "{}\t{}\t{}", ""),
    "header between marks": ("-BEGIN HEADER-\nLatitude 5.1, Longitude 7\n-END HEADER-\n" + HEADER, "{},{},{}", ""),
    "commented header": ("# Made-up wells\n# zinc,ph,state\n", "{},{},{}", ""),
    "commented header and units": ("#zinc,ph,state\n#mg/L,pH,text\n", "{},{},{}", ""),
    "commented header above units": ("#zinc,ph,state\nmg/L,pH,\n", "{},{},{}", ""),
    "commented units": (HEADER + "# mg/L,pH,text\n", "{},{},{}", ""),
    "padded": ("# Station 5\n#\n# zinc,   ph,   state\n#\n", "{:6},{:5}, {}", ""),
    "units in brackets": ("water,,well\n" + HEADER + "[mg/L],[-],[-]\n", "{},{},{}", ""),
    "one unit": (HEADER + "µg/L,,\n", "{},{},{}", ""),
    "per cent units": (HEADER + "%,%,\n", "{},{},{}", ""),
    "a ratio's unit": (HEADER + "mg L-1,1,\n", "{},{},{}", ""),
    "dashes for no unit": (HEADER + "ppm,-,-\n", "{},{},{}", ""),
    "only dashes": (HEADER + "-,-,-\n", "{},{},{}", ""),
    "code fence": ("```csv\n" + HEADER, "{},{},{}", "```\n"),
    "a scale among units": (HEADER + "1000,%,\n", "{},{},{}", ""),
    "roles under types": (HEADER + "c,c,d\n,,class\n", "{},{},{}", ""),
    "types and descriptions": (HEADER + "Total zinc,Acidity,State of the well\nreal,real,text\n", "{},{},{}", ""),
    "units after an empty row": (HEADER + "\nmg/L,pH units,\n\n", "{},{},{}", ""),
    "semicolons": ("Brunnen;;\n\nzinc;ph;state\nmg/l;;\n", "{};{};{}", "__________\nStand: 2024\n"),
    "markdown": ("| zinc | ph | state |\n|---|---:|:---|\n", "| {} | {} | {} |", ""),
    "a source right below": (HEADER, "{},{},{}", "Source: our survey\n"),
    "a comment below": (HEADER, "{},{},{}", "# end of data\n"),
    "DOS": (HEADER, "{},{},{}", "\x1a"),
}
SPACED = {
    "spaces": ("zinc    ph  state\n", "{:<6} {}  {}", ""),
    "no-break spaces": ("zinc\u00a0ph\u00a0state\n", "{}\u00a0 {}\u00a0{}", ""),
    "single spaces": ("zinc ph state\n", "{} {} {}", ""),
    "right-aligned": ("   zinc    ph     state\n", "{:7} {:5} {:>9}", ""),
    "R": ('"zinc" "ph" "state"\n', '"{row}" {} {} "{}"', ""),
    "R unquoted": ("zinc ph state\n", "{row} {} {} {}", ""),
    "R with tabs": ('"zinc"\t"ph"\t"state"\n', '"{row}"\t{}\t{}\t"{}"', ""),
    "R with commas": ('"zinc","ph","state"\n', '"{row}",{},{},"{}"', ""),
    "R printed": ("   zinc  ph    state\n", "{row:<2} {:4} {} {:>8}", ""),
    "NumPy": ("# zinc ph state\n", "{:.18e} {:.18e} {}", ""),
    "Fortran": ("zinc ph state\n", "{:.3f}D+00 {} {}", ""),
    "MATLAB": ("% Made-up wells, 2024\n% zinc ph state\n", "{} {} {}", ""),
    "buoy": ("#zinc  ph state\n#mg/L  pH text\n", "{:5} {} {}", ""),
    "weather station": ("Wells\nAt 51.5N, 25 metres up\n  zinc    ph  state\n  mg/L\n", "{:6} {:5}  {}", ""),
    "database console": ("zinc  ph   state\n----- ---- --------\n", "{:<5} {:<4} {}", "\nDone.\n"),
    "spaces and a tab": ("zinc  ph\tstate\n", '{}   {}\t"{}"', ""),
    "doubled tabs": ("zinc\tph\tstate\n", "{}\t{tabs}{}\t{}", ""),
    "spaces under comments": ("".join(f"# note {at}\n" for at in range(70)) + "zinc ph state\n", "{} {} {}", ""),
}
BARE = {
    "bare": ("", "{},{},{}", "\n"),
    "bare and padded": ("|1x3 Cross validator\n", "{}, {}, {}", ""),
    "bare with spaces": ("", " {:6} {:5}  {}", ""),
    "bare under comments": ("* Sea\n# name 0 = zinc: mg/L\n# name 1 = ph\n*END*\n", "{:9} {:9} {}", ""),
    "bare under settings": ("Title,wells,north\nScans,16,s\nStep,4,nm\nDATA\n", "{},{},{}", ""),
    "bare under a title": ("Wells of the north\n\n", "{};{};{}", ""),
}


def written(form, rows=ROWS):
    above, row, below = form
    lines = [row.format(*each, row=at, tabs="\t" * (at % 7 == 0)) for at, each in enumerate(rows, 1)]
    return above + "".join(f"{line}\n" for line in lines) + below


def as_a_sheet(text):
    """The rectangle of cells that a spreadsheet makes of a delimited file."""
    last = [line for line in text.splitlines() if "polluted" in line or "clean" in line][-1]
    separator = next(mark for mark in "\t;|," if mark in last)
    rows = [next(csv.reader([line], delimiter=separator), []) for line in text.removesuffix("\x1a").splitlines()]
    width = max(map(len, rows))
    return [[*map(_typed, row), *[None] * (width - len(row))] for row in rows]


def saved_as_csv(sheet, separator, mark):
    text = io.StringIO()
    rows = [[f"{cell:g}".replace(".", mark) if isinstance(cell, float) else cell for cell in row] for row in sheet]
    csv.writer(text, delimiter=separator).writerows(rows)
    return text.getvalue()


def _typed(cell):
    try:
        return float(cell)
    except ValueError:
        return cell or None
