import csv
import gzip
import os

import polars as pl
import pytest

from parzen.errors import InputError
from parzen.io.atomic import atomic_output
from parzen.io.output import write_table

FRAME = pl.DataFrame({"label": ["007", 'a,"b"\nc', None], "p": [0.1, -1e-300, 1 / 3]})


@pytest.mark.parametrize("name", ["o.csv", "o.TSV", "o.csv.gz", "o.parquet"])
@pytest.mark.parametrize("frame", [FRAME, FRAME.clear()])
def test_batches_come_back_in_order(tmp_path, name, frame):
    path = tmp_path / name
    assert write_table([frame[:1], frame[1:]], path) == len(frame)
    if name.endswith("parquet"):
        back = pl.read_parquet(path)
    else:
        data = gzip.decompress(path.read_bytes()) if name.endswith("gz") else path.read_bytes()
        back = pl.read_csv(data, schema=frame.schema, separator="\t" if "TSV" in name else ",")
    assert back.equals(frame)
    assert os.listdir(tmp_path) == [name]


def test_text_cannot_become_a_formula(capsys):
    formulas = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\t=1", "-1e3*cmd"]
    harmless = ["-2", "+1", "-0.5", "-1e-3", "-", "+", "a=b"]
    write_table([pl.DataFrame({"=name": formulas + harmless})])
    cells = [cell for (cell,) in csv.reader(capsys.readouterr().out.splitlines())]
    assert cells == ["'=name", *(f"'{formula}" for formula in formulas), *harmless]


@pytest.mark.parametrize("name", ["o.csv", "o.parquet", "o.xlsx"])
@pytest.mark.parametrize("failure", [InputError("bad row"), KeyboardInterrupt()])
def test_a_failure_leaves_the_old_file(saved, tmp_path, name, failure):
    def batches():
        yield FRAME
        raise failure

    path = saved("old", name)
    with pytest.raises(type(failure)):
        write_table(batches(), path)
    assert path.read_text() == "old"
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_never_replaced(saved, tmp_path, monkeypatch, link):
    source = saved("data")
    link(source, alias := tmp_path / "alias.csv")
    with source.open() as redirected:
        monkeypatch.setattr("sys.stdin", redirected)
        for output, given in [(source, source), (alias, source), (source, alias), (source, "-")]:
            with pytest.raises(InputError, match="also an input"):
                write_table([FRAME], output, [given])
    assert source.read_text() == "data"


def test_links_and_permissions_survive(saved, tmp_path):
    (target := saved("old")).chmod(0o600)
    (link := tmp_path / "link").symlink_to(target)
    with atomic_output(link) as stream:
        stream.write(b"new")
    assert (link.is_symlink(), target.read_text(), target.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize(("name", "message"), [(".", "folder"), ("no/o.csv", "folder"), ("o.xls", "Use .xlsx")])
def test_impossible_outputs(tmp_path, name, message):
    with pytest.raises(InputError, match=message):
        write_table([FRAME], tmp_path / name)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_parquet_on_a_full_disk(tmp_path):
    (path := tmp_path / "full.parquet").symlink_to("/dev/full")
    with pytest.raises(InputError, match=r"cannot be written \(.*No space left"):
        write_table([pl.DataFrame({"x": range(100_000)})], path)
