"""Times ndtile on two one-thread Dask workers, beside one two-thread process and dask.array.

Run it with a Python that has requirements.txt, after `run zarr-lz4` has made the input.
"""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import dask
import dask.array as da
import distributed
import numpy as np
import psutil

from measure import UNSET, run

MEMORY = ("--memory", "512MiB")
# Copies of the input, for 20 s or more in one process.
COPIES = 40


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    answer = work()
    return time.perf_counter() - began, answer


def compare(
    name: str, command: list[str | Path], peer: Callable[[], Any], address: str, tolerance: float
) -> None:
    """Each time is that of the whole command, connecting and staging included."""
    alone, _ = timed(lambda: run(*command, "-o", "alone.npy", "--threads", "2"))
    shared, _ = timed(lambda: run(*command, "-o", "shared.npy", "--scheduler", address))
    theirs, answer = timed(peer)
    ours = np.load("shared.npy")
    assert ours.tobytes() == np.load("alone.npy").tobytes()
    np.testing.assert_allclose(ours, answer, rtol=tolerance)
    print(
        f"| {name} | {alone:.1f} s | {shared:.1f} s | {shared / alone:.2f}x "
        f"| {theirs:.1f} s | {theirs / shared:.1f}x |",
        flush=True,
    )


def submit_huge(ndtile: Path) -> None:
    """A cluster with no workers takes the first stage of a 100 TB plan, and runs none of it."""
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=0, **loopback) as cluster:
        program = (
            "x = random((3_540_000, 3_540_000)).rechunk((1000, 1000)); (x - x.mean(axis=0)).max()"
        )
        began = time.perf_counter()
        driver = psutil.Popen(
            [ndtile, "eval", program, "--memory", "4GiB", "--scheduler", cluster.scheduler_address]
        )
        while not cluster.scheduler.tasks:
            assert driver.poll() is None
            time.sleep(0.01)
        seconds = time.perf_counter() - began
        time.sleep(1)
        peaks = [peak_megabytes(it.pid) for it in (driver, *driver.children())]
        print(
            f"\n100 TB as {len(cluster.scheduler.tasks)} tasks in {seconds:.1f} s; "
            f"driver and bridge peak at {peaks} MB"
        )
        driver.terminate()
        driver.wait()


def peak_megabytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 // 10**6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ndtile", type=Path, help="a release build with the feature `cluster`")
    parser.add_argument("climate", type=Path, help="climate-lz4.zarr")
    parser.add_argument("rows", nargs="*", default=["stored", "submit"])
    given = parser.parse_args()
    ndtile, climate = given.ndtile.resolve(), given.climate.resolve()
    os.environ["NDTILE_PYTHON"] = sys.executable
    for name in UNSET:
        os.environ.pop(name, None)
    # The fastest way for Dask to read this array.
    os.environ["ZARR_CODEC_PIPELINE__PATH"] = "zarrs.ZarrsCodecPipeline"
    dask.config.set({"logging.distributed": "error"})
    evaluate: list[str | Path] = [ndtile, "eval", *MEMORY, "--overwrite"]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with (
            distributed.LocalCluster(
                n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
            ) as cluster,
            distributed.Client(cluster),
        ):
            print(
                "| job | one process | two workers | ratio | dask.array | ratio |\n"
                + "|---" * 6
                + "|"
            )
            if "stored" in given.rows:
                copies = [Path(f"{number}.zarr").absolute() for number in range(COPIES)]
                for copy in copies:
                    copy.symlink_to(climate)
                compare(
                    "stored",
                    [*evaluate, "x.std(axis=0)", "x=*.zarr"],
                    lambda: (
                        da.concatenate([da.from_zarr(str(it)) for it in copies])
                        .std(axis=0)
                        .compute()
                    ),
                    cluster.scheduler_address,
                    1e-3,
                )
        if "submit" in given.rows:
            submit_huge(ndtile)


if __name__ == "__main__":
    main()
