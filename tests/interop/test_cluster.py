"""On a real Dask cluster, results have the bits of one machine's, whatever is lost on the way."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import distributed
import numpy as np
import pandas as pd
import pytest
import zarr
from dask_processes import Dask, running, wait_for
from programs import command, ndtile

MEMORY = ("--memory", "8MiB")
# Many tasks, each with a partial result, and then a stage that reads what they stored.
LONG = "x = random((3000, 3000), seed=3); (x - x.mean(axis=0)).T[::2].rechunk((250, 250))"

os.environ["NDTILE_PYTHON"] = sys.executable


@pytest.fixture(scope="module")
def dask(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Dask]:
    with running(tmp_path_factory.mktemp("dask"), 2) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def data(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder, random = tmp_path_factory.mktemp("data"), np.random.default_rng(1)
    zarr.create_array(folder / "x.zarr", data=random.normal(size=(1200, 1200)), chunks=(100, 100))
    maps = random.normal(size=(400, 60, 120)).astype("f4")
    zarr.create_array(folder / "t.zarr", data=maps, chunks=(4, 60, 120))
    for name, rows in [("a", 200_000), ("b", 150_000)]:
        table = pd.DataFrame({"key": random.integers(0, 300_000, rows), name: random.random(rows)})
        table["note"] = name + table["key"].astype(str)
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


@pytest.fixture(autouse=True)
def working_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
    """It is the default spill folder, and every test leaves it with no intermediates."""
    monkeypatch.chdir(tmp_path)
    yield
    assert not list(tmp_path.glob(".*"))


def contents(path: Path) -> dict[Path, bytes]:
    files = [path] if path.is_file() else [it for it in path.rglob("*") if it.is_file()]
    return {it.relative_to(path): it.read_bytes() for it in files}


def example() -> Path:
    return Path(command()[0]).parent / "examples" / "cluster"


def failure(*arguments: object) -> str:
    done = subprocess.run(command(*arguments), capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.count("error:") == 1
    return done.stderr


def tasks_by_name(dask: Dask) -> Counter[str]:
    """As the dashboard counts them."""
    with distributed.Client(dask.address) as client:
        counts = client.run_on_scheduler(
            lambda dask_scheduler: {
                name: it.state_counts["memory"] for name, it in dask_scheduler.task_prefixes.items()
            }
        )
    return Counter(counts)


@pytest.mark.parametrize(
    ("program", "extension", "stage"),
    [
        ("(x + x.T).mean()", "npy", "mean"),
        ("t - t.mean(axis=0)", "zarr", "mean"),
        ("t.rechunk((400, 10, 10))", "zarr", ""),
        ("a.merge(b, on='key')", "csv", ""),
        ("a.sort_values('a')", "parquet", ""),
        ("a.groupby('key').a.sum()", "csv", ""),
        ("x[:, :20].T @ x[:, :30]", "npy", ""),
        ("np.linalg.svd(x.reshape(-1, 8), compute_uv=False)", "npy", ""),
    ],
)
def test_the_bits_are_those_of_one_machine(
    dask: Dask, data: Path, program: str, extension: str, stage: str
) -> None:
    inputs = [f"{it.stem}={it}" for it in data.iterdir()]
    alone, shared = Path(f"alone.{extension}"), Path(f"shared.{extension}")
    before = tasks_by_name(dask)
    ndtile("eval", program, *inputs, *MEMORY, "-o", alone)
    ndtile("eval", program, *inputs, *MEMORY, "-o", shared, "--scheduler", dask.file)
    assert contents(shared) == contents(alone)
    ran = tasks_by_name(dask) - before
    assert ran.total() > 1
    assert any(stage in name for name in ran), ran
    assert not dask.children()


def test_workers_take_the_drivers_seeds_and_report_their_reads(dask: Dask, data: Path) -> None:
    program = "r = random((1200, 1200)); ((x + r) - x).mean()"
    options = ("--scheduler", dask.address, "--stats", "stats.json")
    assert abs(float(ndtile("eval", program, f"x={data}/x.zarr", *MEMORY, *options)) - 0.5) < 0.01
    assert json.loads(Path("stats.json").read_text())["chunks_read"] == 144


@pytest.mark.parametrize("is_local", [False, True])
def test_a_program_runs_its_own_jobs_and_functions(dask: Dask, is_local: bool) -> None:
    words = np.random.default_rng(2).integers(0, 5000, (4, 10_000, 6))
    for number, lines in enumerate(words):
        np.savetxt(f"{number}.txt", lines, "w%d")
    before = tasks_by_name(dask)
    printed = subprocess.check_output([example(), "*.txt", *[dask.address][is_local:]], text=True)
    assert printed.splitlines() == [
        f"{words.size} words, {np.unique(words).size} distinct",
        # 1 - 1/48, for a sum of two uniform numbers that is cut off at 1.5.
        "mean 0.98",
        "27: 111 steps",
        "97: 118 steps",
        "0: 0 never reaches 1",
        "the call was cancelled",
    ]
    naps = sum(count for name, count in (tasks_by_name(dask) - before).items() if "nap" in name)
    assert is_local or 0 < naps < 50


def test_a_local_cluster_does_not_start_without_keys(monkeypatch: pytest.MonkeyPatch) -> None:
    Path("cryptography.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(Path.cwd()))
    done = subprocess.run([example(), "*.txt"], capture_output=True, text=True, timeout=120)
    assert done.returncode == 1
    assert "cannot import `cryptography`" in done.stderr


def start_long_job(dask: Dask) -> subprocess.Popen[str]:
    """Returns once a step is under way, and an earlier one has ended."""
    arguments = command("eval", LONG, *MEMORY, "-o", "shared.zarr", "--scheduler", dask.file)
    driver = subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True)

    def steps() -> set[str]:
        assert driver.poll() is None
        return {it.name.split(".")[0] for it in Path().glob(".ndtile-cluster-*/*/*.receipt")}

    wait_for(lambda: len(steps()) > 1, "a second stage")
    return driver


@pytest.mark.parametrize("victim", ["child", "worker"])
def test_a_kill_in_mid_stage_changes_nothing(dask: Dask, victim: str) -> None:
    ndtile("eval", LONG, *MEMORY, "-o", "alone.zarr")
    driver = start_long_job(dask)
    for process in dask.children() if victim == "child" else dask.workers()[:1]:
        process.kill()
    assert driver.poll() is None
    assert (driver.communicate()[1], driver.returncode) == ("", 0)
    assert contents(Path("shared.zarr")) == contents(Path("alone.zarr"))
    if victim == "worker":
        dask.add_worker()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_driver_leaves_no_work_behind(dask: Dask, how: signal.Signals) -> None:
    driver = start_long_job(dask)
    driver.send_signal(how)
    driver.communicate()
    assert not Path("shared.zarr").exists()
    assert not dask.children()
    assert not list(Path().glob(".ndtile-cluster-*"))
    # The next write clears away the staging of one that was killed.
    ndtile("eval", "ones(1)", "-o", "shared.zarr")


def test_a_users_error_comes_back_once(dask: Dask, data: Path) -> None:
    shutil.copytree(data / "x.zarr", "x.zarr")
    Path("x.zarr/c/7/3").write_bytes(b"torn")
    arguments = ("eval", "x.sum()", "x=x.zarr", *MEMORY)
    message = failure(*arguments, "--scheduler", dask.file)
    assert "c/7/3" in message
    assert message == failure(*arguments)


def test_what_cannot_work_is_refused_at_once(dask: Dask, monkeypatch: pytest.MonkeyPatch) -> None:
    job = ("eval", LONG, *MEMORY, "--scheduler")
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unlistening.getsockname()[1]}"
        assert f"cannot connect to a Dask scheduler at {address}" in failure(*job, address)
    assert "neither HOST:PORT nor a scheduler file" in failure(*job, "absent.json")

    other = Path(shutil.copy(command()[0], "other")).resolve()
    with other.open("ab") as file:
        file.write(b"\0")
    assert "not the same binary" in failure(*job, dask.file, "--worker-program", other)
    assert "is no worker" in failure(*job, dask.file, "--worker-program", shutil.which("true"))

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", "bare"], check=True)
    monkeypatch.setenv("NDTILE_PYTHON", "bare/bin/python")
    assert "cannot import `distributed`" in failure(*job, dask.file)
    monkeypatch.setenv("NDTILE_PYTHON", "./absent")
    assert "a cluster needs Python" in failure(*job, dask.file)


def test_tls_and_waiting_for_workers(tmp_path: Path) -> None:
    keys = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test -keyout key.pem -out cert.pem"
    subprocess.run(keys.split(), check=True, capture_output=True)
    tls = ("--tls-ca-file", "cert.pem", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
    with running(tmp_path, 0, "--protocol", "tls", *tls) as dask:
        job = ("eval", "ones((3000, 3000)).cumsum(axis=1).max()", *MEMORY, "--scheduler", dask.file)
        assert "cannot connect" in failure(*job)
        message = failure(*job, *tls, "--worker-wait", "0.5")
        assert "no workers; waiting up to 0.5 s" in message
        assert "has had no workers for 0.5 s" in message

        pipe = subprocess.PIPE
        with subprocess.Popen(command(*job, *tls), stdout=pipe, stderr=pipe, text=True) as driver:
            assert "no workers" in driver.stderr.readline()
            dask.add_worker()
            assert driver.stdout.read() == "3000.0\n"
