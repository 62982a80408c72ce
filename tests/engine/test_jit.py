import numba
import pytest

from parzen.engine.jit import compiled


def doubled(value):
    return 2 * value


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[: len(data) // 2], lambda data: bytes(len(data))])
def test_a_damaged_cache_file_is_compiled_again_and_mended(tmp_path, monkeypatch, suffix, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    as_a_new_process = compiled.__wrapped__
    assert as_a_new_process(doubled)(1) == 2
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))

    assert as_a_new_process(doubled)(2) == 4
    later = as_a_new_process(doubled)
    assert later(3) == 6
    assert later.stats.cache_hits
