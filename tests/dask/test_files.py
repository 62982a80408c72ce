from pathlib import Path

import polars as pl
import pytest

from parzen.dask.files import map_files
from parzen.errors import InputError


@pytest.fixture
def run(client, table, tmp_path):
    (tmp_path / "in" / "year=2020").mkdir(parents=True)
    for name, rows in (("a.parquet", table[:250]), ("b.parquet", table[:0]), ("year=2020/a.parquet", table[250:])):
        rows.to_parquet(tmp_path / "in" / name)
    (tmp_path / "in" / "_SUCCESS").touch()

    def copy_labels(source, target):
        labels = pl.read_parquet(source, columns=["label"])
        labels.write_parquet(target)
        return len(labels)

    return lambda output: map_files(copy_labels, tmp_path / "in", tmp_path / output, client)


def test_each_file_gets_a_result_of_its_name(run, table, tmp_path):
    counts = {Path("a.parquet"): 250, Path("b.parquet"): 0, Path("year=2020/a.parquet"): 350}
    assert [run("out") for _ in range(2)] == [counts, counts]
    assert pl.read_parquet([tmp_path / "out" / name for name in counts])["label"].to_list() == table.label.tolist()


def test_no_input_is_replaced(run, tmp_path):
    def inputs():
        return {path: path.read_bytes() for path in (tmp_path / "in").rglob("*.parquet")}

    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/a.parquet").symlink_to(tmp_path / "in/b.parquet")
    before = inputs()
    for output in "in", "linked", "in/year=2020":
        with pytest.raises(InputError, match="input"):
            run(output)
    assert inputs() == before


def test_a_url_is_no_local_folder(client, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    table.to_parquet("in/a.parquet")
    with pytest.raises(InputError, match="is a URL"):
        map_files(max, "in", "s3://bucket/out", client)
    assert list(Path().iterdir()) == [Path("in")]
