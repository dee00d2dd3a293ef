"""A real Dask scheduler and its workers, on 127.0.0.1."""

import contextlib
import json
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import psutil

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0")


def wait_for(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)


@dataclass
class Dask:
    folder: Path
    options: tuple[str, ...]
    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)

    @property
    def file(self) -> Path:
        return self.folder / "scheduler.json"

    @property
    def address(self) -> str:
        return str(json.loads(self.file.read_text())["address"])

    def start(self, role: str, ready: str, *options: str) -> None:
        log = self.folder / f"{len(self.processes)}.log"
        command = [sys.executable, "-m", "dask", role, "--scheduler-file", str(self.file)]
        with log.open("wb") as output:
            arguments = [*command, *LOOPBACK, *self.options, *options]
            self.processes.append(subprocess.Popen(arguments, stderr=output, cwd=self.folder))
        wait_for(lambda: ready in log.read_text() and self.file.exists(), f"the {role}")

    def add_worker(self) -> None:
        options = ("--nthreads", "1", "--no-nanny", "--local-directory", str(self.folder))
        self.start("worker", "Registered to", *options)

    def workers(self) -> list[psutil.Process]:
        return [psutil.Process(it.pid) for it in self.processes[1:] if it.poll() is None]

    def children(self) -> list[psutil.Process]:
        return [child for worker in self.workers() for child in worker.children()]


@contextlib.contextmanager
def running(folder: Path, workers: int, *options: str) -> Iterator[Dask]:
    dask = Dask(folder, options)
    try:
        dask.start("scheduler", "Scheduler at", "--port", "0")
        for _ in range(workers):
            dask.add_worker()
        yield dask
    finally:
        for process in reversed(dask.processes):
            process.kill()
            process.wait()
