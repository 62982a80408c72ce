import re
import shlex
import shutil
from pathlib import Path

import polars as pl
from numpy.testing import assert_allclose

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "tutorial.md").read_text("utf-8")
FIGURE = re.compile(r"\d+(?:\.\d+)?")


def words(line):
    return re.sub(r"[\d\W]+", " ", line).strip()


def figures(line):
    """Without the seconds that end a line of `compare`."""
    return [float(each) for each in FIGURE.findall(re.sub(r"(?<=%)\s+[\d.]+$", "", line))]


def agrees(shown, printed):
    """Another processor may move a row or two, which is 1 in a count and about 1 in a percentage."""
    expected, found = figures(shown), figures(printed)
    if words(shown) != words(printed) and not (shown.endswith("...") and words(printed).startswith(words(shown))):
        return False
    return len(found) >= len(expected) and all(abs(a - b) <= 1 for a, b in zip(expected, found, strict=False))


def run_commands(page, parzen):
    """Checks what each prints, and gives their names."""
    shutil.copytree(DOCS / "tutorial", ".", dirs_exist_ok=True)
    blocks = re.findall(r"```console\n\$ parzen (.*)\n((?s:.*?))```", page)
    for command, shown in blocks:
        result = parzen("", *shlex.split(command))
        for line in filter(words, shown.splitlines()):
            assert any(agrees(line, printed) for printed in (result.err + result.out).splitlines()), line
    return [command.split()[0] for command, _ in blocks]


def test_the_lab_page_runs(parzen):
    page, names = (DOCS / "lab.md").read_text("utf-8"), {}
    assert run_commands(page, parzen) == ["fit", "suggest"]
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    assert_allclose(names["mean"], names["batch"]["prediction"])


def test_the_commands_print_what_the_page_shows(parzen):
    assert run_commands(PAGE, parzen) == ["fit", "predict", "evaluate", "compare"]
    assert "Confusion matrix" in Path("report.html").read_text("utf-8")

    header, _, *rows = (line.strip("| ").split(" | ") for line in PAGE.splitlines() if line.startswith("| "))
    written = pl.read_csv("predictions.csv")
    for name, *cells in zip(header, *rows, strict=True):
        if written[name].dtype.is_float():
            assert_allclose(written[name], list(map(float, cells)), atol=0.02)
        else:
            assert written[name].cast(pl.String).to_list() == cells
