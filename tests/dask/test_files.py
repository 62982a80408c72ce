import polars as pl
import pytest

from parzen import PNNClassifier
from parzen.dask.files import predict_folder
from parzen.errors import InputError

FEATURES = ["id", "depth", "damp", "site", "day"]  # the model ignores the first


@pytest.fixture(scope="module")
def model(table):
    return PNNClassifier([1, 0.5, 0.5, 1, 4e6]).fit(table[FEATURES], table.label)


@pytest.fixture
def run(client, model, table, tmp_path):
    (tmp_path / "in" / "year=2020").mkdir(parents=True)
    for name, rows in (("a.parquet", table[:250]), ("b.parquet", table[:0]), ("year=2020/a.parquet", table[250:])):
        rows.drop(columns="id").to_parquet(tmp_path / "in" / name)
    (tmp_path / "in" / "_SUCCESS").touch()

    def predict_frame(model, frame):
        return pl.DataFrame({"target": model.predict(frame).tolist()})

    return lambda output, **more: predict_folder(
        model, tmp_path / "in", tmp_path / output, predict_frame, client, **more
    )


def test_each_file_gets_its_predictions(run, model, table, tmp_path):
    assert [run("out", keep=["label"]) for _ in range(2)] == [600, 600]
    found = pl.read_parquet([tmp_path / "out" / name for name in ("a.parquet", "b.parquet", "year=2020/a.parquet")])
    assert found.to_dict(as_series=False) == {
        "label": table.label.tolist(),
        "target": model.predict(table[FEATURES]).tolist(),
    }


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


def test_mistakes_name_their_file(run, table, tmp_path):
    with pytest.raises(InputError, match="column 'target': cannot be kept"):
        run("out", keep=["target"])
    table.drop(columns="site").to_parquet(tmp_path / "in/b.parquet")
    with pytest.raises(InputError, match=r"b\.parquet: no column named 'site'"):
        run("out")
    assert not (tmp_path / "out/b.parquet").exists()
