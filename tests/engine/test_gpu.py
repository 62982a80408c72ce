"""What the conformance suite leaves out of the GPU back end. Run as a script, it compiles every loop."""

import gc
import json
import os
import re
import subprocess
import sys
import weakref
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from parzen.engine import Mixture, make_engine
from parzen.engine.reference import ReferenceEngine
from parzen.errors import InputError

REFERENCE = ReferenceEngine()
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning:triton")
PRODUCT, DIFFERENCE, EXACT = range(3)
FULL_CARD = r"^device 'cuda' ran out of memory\. .*'cpu'\.$"

needs_extra = pytest.mark.skipif(not (find_spec("torch") and find_spec("triton")), reason="needs parzen[gpu]")


def python(*arguments, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "TRITON_INTERPRET"}
    done = subprocess.run([sys.executable, *arguments], env=environment | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture
def launches(gpu, monkeypatch):
    """Each launch's form, segments and number of queries."""
    from parzen.engine.gpu import launch

    seen, real = [], launch.launch

    def record(loop, segments, queries, *arguments, **constants):
        seen.append(SimpleNamespace(form=constants.get("FORM"), segments=segments, queries=queries))
        real(loop, segments, queries, *arguments, **constants)

    monkeypatch.setattr(launch, "launch", record)
    return seen


def float32_only(test):
    return needs_extra(pytest.mark.parametrize("gpu", ["cuda-float32"], indirect=True)(test))


def problem(counts, features, queries=5, kernel="gaussian"):
    rng = np.random.default_rng(0)
    rows, starts = sum(counts), np.cumsum([0, *counts])
    mixture = Mixture.of(
        rng.normal(size=(rows, features)),
        rng.uniform(0.5, 1.5, (len(counts), features)),
        weights=rng.uniform(1, 9, rows),
        starts=starts,
        kernel=kernel,
        sharpness=rng.uniform(0.5, 2, len(counts)),
        values=rng.normal(size=(rows, 1)),
        ids=rng.integers(0, 4, rows),
    )
    leave_out = rng.integers(0, 4, queries)
    leave_out[::2] = -1
    return mixture, rng.normal(size=(queries, features)), leave_out


def assert_matches_reference(gpu, mixture, queries, leave_out):
    tolerance = 1e-3 if gpu.dtype == "float32" else 1e-9
    sums = REFERENCE.log_sums(mixture, queries, leave_out)
    assert_allclose(gpu.log_sums(mixture, queries, leave_out), sums, atol=tolerance, rtol=0)
    factors = np.cos(np.arange(sums.size)).reshape(sums.shape), queries[:, :1]
    found, exact = (each.gradient(mixture, queries, sums, *factors, leave_out) for each in (gpu, REFERENCE))
    assert_allclose(np.concatenate(found), np.concatenate(exact), atol=tolerance, rtol=tolerance)
    found, exact = (each.nearest(mixture, queries, 3, leave_out) for each in (gpu, REFERENCE))
    assert_array_equal(found.rows, exact.rows)
    assert_allclose(found.squared_distances, exact.squared_distances, rtol=1e-12)
    if mixture.n_classes == 1:
        found, exact = (each.moments(mixture, queries, np.intp(1), leave_out) for each in (gpu, REFERENCE))
        assert_allclose(found.means, exact.means, atol=tolerance)


def test_many_small_and_empty_classes_share_launches(gpu, launches):
    assert_matches_reference(gpu, *problem([0, 1, 2, 3, 0, 0, 5, 1, 3, 2, 35, 1, 0], 2, kernel="exponential"))
    assert len(launches) == 2 + 4  # log sums, the gradient, and four sizes of class for the nearest


def test_no_rows(gpu):
    assert_matches_reference(gpu, *problem([0], 2))


def test_many_features(gpu, launches):
    assert_matches_reference(gpu, *problem([70], 17))
    assert {each.form for each in launches} == (
        {PRODUCT, DIFFERENCE, None} if gpu.dtype == "float32" else {EXACT, None}
    )


def test_several_blocks_of_queries(gpu):
    assert_matches_reference(gpu, *problem([5, 9], 1, queries=150))


def test_few_queries_split_the_rows(gpu, launches, monkeypatch):
    monkeypatch.setattr("parzen.engine.gpu.launch.busy_programs", lambda: 1000)
    assert_matches_reference(gpu, *problem([100], 2, queries=2))
    assert min(len(each.segments) for each in launches) >= 4


def test_little_memory_means_chunks_and_slabs(gpu, launches, monkeypatch):
    monkeypatch.setattr("parzen.engine.gpu.launch.spare_bytes", lambda: 1000)
    assert_matches_reference(gpu, *problem([20], 2, queries=3))
    assert max(each.queries for each in launches) < 3
    lattice, origin = Mixture.of(np.arange(70.0)[:, None] % 5 - 2), np.zeros((1, 1))
    assert_array_equal(gpu.nearest(lattice, origin, 20).rows, REFERENCE.nearest(lattice, origin, 20).rows)


def test_zero_factors_launch_nothing(gpu, launches):
    mixture, queries, _ = problem([9], 2)
    zeros = np.zeros((len(queries), 1))
    assert not gpu.gradient(mixture, queries, zeros, zeros).log_scales.any()
    assert not launches
    assert gpu.gradient(mixture, queries, zeros, zeros + 1).log_scales.all()
    assert launches


def test_reversed_and_read_only_arrays(gpu):
    mixture, queries, leave_out = problem([3], 1)
    mixture.centres.flags.writeable = False
    assert_matches_reference(gpu, mixture, queries[:, ::-1], leave_out)


@pytest.mark.parametrize(("middle", "unit"), [(1.7e9, 1.0), (0.0, 1e60), (0.0, 1e-60)])
@float32_only
def test_values_of_any_size(gpu, middle, unit):
    rows = np.linspace(0, 9, 10)[:, None]
    mixture = Mixture.of(rows, values=middle + unit * np.sin(rows))
    found, exact = (each.moments(mixture, rows).means[:, 0, 1] for each in (gpu, REFERENCE))
    assert_allclose(found, exact, atol=1e-5 * unit, rtol=0)


@float32_only
def test_a_class_beyond_float32_spoils_no_other(gpu):
    mixture = Mixture.of([[0.0], [1.0], [-1e200], [1e200]], starts=[0, 2, 4])
    arguments = mixture, np.array([[0.5]]), np.array([[0.0, -np.inf]]), np.ones((1, 2))
    assert_allclose(gpu.gradient(*arguments).log_scales, REFERENCE.gradient(*arguments).log_scales, rtol=1e-5)
    assert_allclose(gpu.log_sums(*arguments[:2]), REFERENCE.log_sums(*arguments[:2]), rtol=1e-5)


@float32_only
def test_only_the_queries_that_need_it_take_a_slower_form(gpu, launches):
    rows = np.random.default_rng(0).normal(size=(30, 16)) * np.repeat([1, 30, 1e6], 10)[:, None]
    mixture, queries = Mixture.of(np.vstack([rows, -rows])), rows[[0, 1, 2, 10, 11, 20]] + 0.1
    assert_allclose(gpu.log_sums(mixture, queries), REFERENCE.log_sums(mixture, queries), atol=1e-3)
    assert [(each.form, each.queries) for each in launches] == [(PRODUCT, 3), (DIFFERENCE, 2), (EXACT, 1)]


def cut(numbers, bits):
    """Rounded towards zero."""
    fractions, exponents = np.frexp(numbers)
    return np.ldexp(np.trunc(fractions * 2.0**bits), exponents - bits)


@float32_only
def test_the_contract_holds_on_the_worst_tensor_cores_allowed(gpu, launches, monkeypatch):
    """The interpreter multiplies in float32, so give it TF32 factors and sums that always round down."""
    from triton.runtime import interpreter

    def split(numbers):
        big = cut(numbers + np.copysign(np.ldexp(1.0, np.frexp(numbers)[1] - 12), numbers), 11)
        return big, cut(numbers - big, 11)

    def dot(self, left, right, before, precision, _):
        (a, small_a), (b, small_b), total = (split(left.data.astype(float)), split(right.data.astype(float)), 0.0)
        for x, y in [(small_a, b), (a, small_b), (a, b)] if precision.name == "TF32x3" else [(a, b)]:
            for feature in range(len(y)):
                total = cut(total + np.outer(x[:, feature], y[feature]), 24)
        return interpreter.TensorHandle(total.astype(np.float32) + before.data, before.dtype.scalar)

    monkeypatch.setattr(interpreter.InterpreterBuilder, "create_dot", dot)
    rows = np.repeat(np.linspace(-4, 4, 60)[:, None], 32, 1)  # equal columns, so that no errors cancel
    mixture, queries = Mixture.of(rows), rows + 0.01
    assert_allclose(gpu.log_sums(mixture, queries), REFERENCE.log_sums(mixture, queries), atol=1e-3, rtol=0)
    assert launches[0].form == PRODUCT
    assert 0 < launches[1].queries < 40  # the queries span the limit of the product form


def test_rows_stay_resident_while_the_mixture_lives(gpu):
    from parzen.engine.gpu.resident import resident

    mixture, queries, _ = problem([3], 1)
    gpu.log_sums(mixture, queries)
    rows = weakref.ref(resident(mixture).rows)
    make_engine("cuda", gpu.dtype).log_sums(mixture, queries)
    assert resident(mixture).rows is rows()
    del mixture
    gc.collect()
    assert rows() is None


def test_the_base_install_imports_neither_torch_nor_triton():
    code = "import sys, parzen, parzen.engine as e; e.make_engine(); print({'torch', 'triton'} & {*sys.modules})"
    assert python("-c", code).strip() == "set()"


def test_a_missing_extra_is_an_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "triton", None)
    with pytest.raises(InputError, match=r"triton. Install 'parzen\[gpu\]'"):
        make_engine("cuda")


@needs_extra
@pytest.mark.parametrize(
    ("build", "available", "cause"),
    [(None, False, "CUDA build"), ("13.0", False, "no NVIDIA GPU"), ("13.0", True, "8.0 or later.*T4")],
)
def test_a_missing_card_is_an_error(monkeypatch, build, available, cause):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr("torch.version.cuda", build)
    monkeypatch.setattr("torch.cuda.is_available", lambda: available)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (7, 5))
    monkeypatch.setattr("torch.cuda.get_device_name", lambda: "T4")
    with pytest.raises(InputError, match=cause):
        make_engine("cuda")


@needs_extra
@pytest.mark.parametrize("variables", [{"PATH": ""}, {"CC": "no-such-compiler"}])
def test_a_missing_compiler_is_an_error(monkeypatch, variables):
    for name in "TRITON_INTERPRET", "CC":
        monkeypatch.delenv(name, raising=False)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (9, 0))
    with pytest.raises(InputError, match="needs a C compiler"):
        make_engine("cuda")


@needs_extra
def test_missing_python_headers_are_an_error(monkeypatch, tmp_path):
    monkeypatch.delenv("TRITON_INTERPRET", raising=False)
    monkeypatch.setattr("torch.version.cuda", "13.0")
    monkeypatch.setattr("torch.cuda.is_available", lambda: True)
    monkeypatch.setattr("torch.cuda.get_device_capability", lambda: (9, 0))
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr("sysconfig.get_path", lambda *_: str(tmp_path))
    with pytest.raises(InputError, match=r"Python\.h"):
        make_engine("cuda")


@pytest.mark.parametrize(
    ("kind", "message", "shown"),
    [
        ("OutOfMemoryError", "CUDA out of memory.\nTried to allocate 2 GiB", FULL_CARD),
        ("AcceleratorError", "CUDA error: out of memory\nSearch for `cudaErrorMemoryAllocation'", FULL_CARD),
        ("AcceleratorError", "CUDA error: an illegal memory access was encountered", "illegal memory access"),
    ],
)
def test_a_full_card_is_one_line(gpu, monkeypatch, kind, message, shown):
    import torch

    def fail(*_):
        raise getattr(torch, kind)(message)

    monkeypatch.setattr("parzen.engine.gpu.resident.upload", fail)
    with pytest.raises(InputError if shown == FULL_CARD else RuntimeError, match=shown):
        gpu.log_sums(Mixture.of(np.ones((3, 1))), np.ones((1, 1)))


@needs_extra
def test_the_benchmark_runs():
    script = Path(__file__).parents[2] / "benchmarks" / "gpu.py"
    table = python(script, "--rows", "40", "--features", "2", "16", "--repeats", "1", TRITON_INTERPRET="1")
    assert [float(line.split("|")[-2]) < 1e-3 for line in table.splitlines()[-2:]] == [True, True]


@needs_extra
@pytest.mark.parametrize("capability", [80, 90])
def test_every_loop_compiles_for_a_card(capability, tmp_path):
    loops = json.loads(python(__file__, str(capability), TRITON_CACHE_DIR=str(tmp_path)))
    reductions = {(operation, form) for operation in range(3) for form in (PRODUCT, DIFFERENCE, EXACT)}
    reductions.remove((2, PRODUCT))  # the gradient needs each feature's difference anyway
    assert {(each["operation"], each["form"]) for each in loops} == {*reductions, (None, EXACT)}
    for each in loops:
        assert each["shared"] <= 99 * 1024  # a block's limit on 8.6 and 8.9, the lowest of any card since 8.0
        assert each["tensor_cores"] == (each["form"] == PRODUCT)
        assert each["float32"] == (each["form"] != EXACT)
        assert not each["narrow_offsets"]
        assert not each["chains_runs"]  # the error bound needs each run to start from zero


def compile_loops(capability):
    """Have the engine compile, and not run, what it launches. No sum comes back, so it tries every form."""
    import torch
    import triton
    from triton.backends.compiler import GPUTarget

    from parzen.engine.gpu import launch
    from parzen.engine.gpu.engine import GpuEngine

    card = SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", capability, 32),
    )
    found, run = [], triton.JITFunction.run

    def compile_only(loop, *arguments, warmup, **options):
        built = run(loop, *arguments, warmup=True, **options)
        code = built.asm
        carried = re.findall(r"(%\w+) = %\w+", " ".join(re.findall(r"iter_args\(.*?\)", code["ttgir"])))
        accumulators = re.findall(r"(?:tt\.dot|warp_group_dot) \S+ \S+ (%\w+)", code["ttgir"])
        assert code["cubin"]
        assert bool(accumulators) == (options.get("FORM") == PRODUCT)
        found.append(
            {
                "operation": options.get("OPERATION"),
                "form": options.get("FORM", EXACT),
                "shared": built.metadata.shared,
                "tensor_cores": bool(re.search(r"mma\S*\.tf32\.tf32", code["ptx"])),
                "float32": "f32" in code["ttir"],
                "narrow_offsets": bool(re.search(r"arith\.muli .*_stride\b.* : i32", code["ttir"])),
                "chains_runs": bool({*carried} & {*accumulators}),
            }
        )

    triton.runtime.driver.set_active(card)
    triton.JITFunction.run, launch.device = compile_only, lambda: torch.device("cpu")
    engine = GpuEngine()
    for features in (1, 17):  # Triton compiles apart for a count of one
        mixture, queries, _ = problem([9], features)
        engine.log_sums(mixture, queries)
        engine.moments(mixture, queries, 1)
        engine.gradient(mixture, queries, np.zeros((len(queries), 1)), np.ones((len(queries), 1)))
        engine.nearest(mixture, queries, 1)
    return found


if __name__ == "__main__":
    print(json.dumps(compile_loops(int(sys.argv[1]))))
