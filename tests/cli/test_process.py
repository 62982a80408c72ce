"""What only a real process shows."""

import os
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

import polars as pl
import pytest

COMMAND = [sys.executable, "-m", "parzen"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and pseudo-terminals")


def test_help_loads_no_heavy_library():
    command = [sys.executable, "-X", "importtime", "-m", "parzen", "fit", "--help"]
    result = subprocess.run(command, text=True, check=True, **PIPES)
    loaded = {line.split("|")[-1].strip() for line in result.stderr.splitlines()}
    assert "date-order" in result.stdout
    assert "typer" in loaded
    assert not loaded & {"numba", "sklearn", "polars", "numpy"}


def test_version(parzen):
    assert parzen("--version").out == f"parzen {version('parzen')}\n"


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGHUP"])
def test_a_signal_while_compiling_leaves_nothing(parzen, plants, tmp_path, name):
    stop = signal.Signals[name]
    parzen("fit plants.csv -t kind -o m")
    Path("out.parquet").write_text("old")
    Path("temporary").mkdir()
    cold = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "TMPDIR": str(tmp_path / "temporary")}
    with (
        Path("plants.csv").open() as rows,
        subprocess.Popen(
            [*COMMAND, "predict", "m", "-", "-o", "out.parquet"],
            env=os.environ | cold,
            stdin=rows,
            preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),
            **PIPES,
        ) as process,
    ):
        assert process.stderr.readline().startswith(b"Compiling")
        assert list(Path().glob(".parzen-*"))
        process.send_signal(stop)
        assert process.communicate() == (b"", b"")
    assert process.returncode == -stop
    assert Path("out.parquet").read_text() == "old"
    assert not [*Path().glob(".parzen-*"), *Path("temporary").iterdir()]


@posix
@pytest.mark.parametrize("output", ["out.parquet", "out.csv"])
def test_a_full_disk_is_one_line(parzen, plants, output):
    import resource

    parzen("fit plants.csv -t kind -o m --bandwidth 1")
    result = subprocess.run(
        [*COMMAND, "predict", "m", "plants.csv", "-o", output],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        text=True,
        **PIPES,
    )
    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith(f"parzen: {output}: cannot be written (File too large")
    assert "Traceback" not in result.stderr
    assert not [*Path().glob(".parzen-*"), *Path().glob("out.*")]


def test_a_closed_pipe_is_quiet(parzen, plants):
    parzen("fit plants.csv -t kind -o m")
    pl.concat([plants] * 100).write_csv("long.csv")
    with subprocess.Popen([*COMMAND, "predict", "m", "long.csv"], **PIPES) as process:
        assert process.stdout.readline().startswith(b"prediction,")
        process.stdout.close()
        assert [line for line in process.stderr if not line.startswith(b"Compiling")] == []


@posix
def test_progress_on_a_terminal_leaves_the_results_clean(plants):
    screen, terminal = os.openpty()
    command = [*COMMAND, "fit", "plants.csv", "-t", "kind", "-o", "m", "--json"]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux's way to say that the other end has closed
            while more := os.read(screen, 65536):
                shown += more
        assert process.stdout.read().startswith(b'{"model"')
    os.close(screen)
    assert b"Scoring on held-out rows" in shown
