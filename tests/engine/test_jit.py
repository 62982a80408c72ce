from typing import NamedTuple

import numba
import numpy as np
import pytest

from parzen.engine.jit import compiled, inner
from parzen.engine.records import by_reference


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


@by_reference
class Step(NamedTuple):
    is_down: bool
    size: float


@by_reference
class Stairs(NamedTuple):
    step: Step
    heights: np.ndarray

    @inner
    def height(self, at):
        return self.heights[at] + signed(self.step)


@inner
def signed(step):
    return -step.size if step.is_down else step.size


def climb(stairs):
    for at in range(1, len(stairs.heights)):
        stairs.heights[at] = stairs.height(at - 1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("step", [Step(False, 0.5), Step(True, 2.0)])
def test_a_loop_on_nested_records_does_what_python_does(tmp_path, monkeypatch, step, dtype):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    ours, pythons = np.ones((2, 50), dtype)
    compiled(climb, dtype.__name__)(Stairs(step, ours))
    climb(Stairs(step, pythons))
    assert ours[-1] != 1
    np.testing.assert_array_equal(ours, pythons)
