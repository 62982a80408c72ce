import io
import json
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest

from parzen.cli.process import run


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def table(self):
        return pl.read_csv(io.StringIO(self.out))

    @property
    def text_table(self):
        return pl.read_csv(io.StringIO(self.out), infer_schema=False)


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def parzen(capsys):
    """Runs a command line, split at spaces, in this process. It must succeed, unless `fails`."""

    def call(line, *more, fails=False):
        code = run([*line.split(), *more])
        result = Result(code, *capsys.readouterr())
        assert bool(code) == fails, result.err
        return result

    return call


@pytest.fixture
def refusal(parzen):
    """The one line with which a command fails."""

    def call(line, *more):
        lines = [each for each in parzen(line, *more, fails=True).err.splitlines() if "Compiling" not in each]
        assert len(lines) == 1, lines
        return lines[0]

    return call


@pytest.fixture
def plants():
    """A mixed table, written to plants.csv."""
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=90)
    frame = pl.DataFrame(
        {
            "name": [f"plant {at}" for at in range(90)],
            "height": (3 * kind + rng.normal(size=90)).round(2),
            "width": rng.normal(size=90).round(2),
            "shade": rng.choice(["dark", "light", "mixed"], 90),
            "kind": np.array(["ash", "elm", "oak"])[kind],
        }
    ).with_columns(age=(2 * pl.col("height") + rng.normal(size=90)).round(2))
    frame.write_csv("plants.csv")
    return frame
