"""Runs one side of one row in a child process, and measures it.

Linux starts a child's peak memory from its parent's, so nothing here may import NumPy or a peer.
"""

import json
import math
import os
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from rows import CLUSTERS, DATASET, Input, Row

REPEATS = 3
# A peer this many times slower than the best so far cannot win on a repeat.
HOPELESS = 3
# These pin OpenBLAS to a kernel that may not be the machine's best.
UNSET = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# The side under whose name a peer saves its answer.
UNFINISHED = "unfinished"
MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Measurement:
    seconds: float
    peak_bytes: int


# Runs ndtile. The argument says whether it is the first run, whose answer is kept.
Once = Callable[[bool], Measurement]


def answer_path(folder: Path, row: Row, side: str) -> Path:
    extension = row.saved_as or (
        "parquet" if row.key or (row.is_table and side == "ndtile") else "npy"
    )
    if row.is_estimator and side == "ndtile":
        extension = "json"
    return folder / "answers" / f"{row.name}.{side}.{extension}"


def discard(answer: Path) -> None:
    """Removes an earlier answer, and waits for the disk so that the next timing does not."""
    if answer.is_dir():
        shutil.rmtree(answer)
    answer.unlink(missing_ok=True)
    os.sync()


def run(*command: str | Path) -> tuple[str, int]:
    """Gives the output and the peak resident bytes of a command that must succeed."""
    environment = {name: value for name, value in os.environ.items() if name not in UNSET}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as child:
        assert child.stdout is not None
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        child.returncode = os.waitstatus_to_exitcode(status)
    if child.returncode != 0:
        raise subprocess.CalledProcessError(child.returncode, command)
    return output, usage.ru_maxrss * MAXRSS_UNIT


@dataclass(frozen=True)
class Bench:
    """The programs and the data of one run."""

    python: Path
    ndtile: Path
    folder: Path
    scale: float

    def worker(self, row: Row, *step: str) -> tuple[str, int]:
        script = Path(__file__).with_name("worker.py")
        return run(self.python, "-B", script, repr(self.scale), self.folder, row.name, *step)

    def prepare(self, row: Row) -> None:
        answer_path(self.folder, row, "ndtile").parent.mkdir(parents=True, exist_ok=True)
        files = [self.folder / spec.file for spec in (row.x, row.y) if spec]
        if row.origin != "generated" and not all(path.exists() for path in files):
            self.worker(row, "make")
            # Write-back would otherwise run during the timings.
            os.sync()

    def time_ndtile(self, row: Row) -> Measurement:
        once = self.estimator(row) if row.is_estimator else self.evaluator(row)
        first = once(True)
        runs = [once(False) for _ in range(REPEATS)] if row.peers else [first]
        return Measurement(min(r.seconds for r in runs), max(r.peak_bytes for r in runs))

    def estimator(self, row: Row) -> Once:
        example, x = self.ndtile.parent / "examples" / "learn_speed", self.folder / row.x.file

        def once(is_first: bool) -> Measurement:
            output, peak = run(example, row.expression, x, str(CLUSTERS), row.memory)
            report = json.loads(output)
            if is_first:
                answer_path(self.folder, row, "ndtile").write_text(json.dumps(report["values"]))
            return Measurement(report["seconds"], peak)

        return once

    def evaluator(self, row: Row) -> Once:
        def opening(spec: Input) -> str:
            path = self.folder / spec.file
            is_member = path.suffix == ".h5" or (path / DATASET).is_dir()
            opener = f"read_{path.suffix[1:]}" if row.key else "open"
            return f"{opener}({str(path)!r}{f', dataset={DATASET!r}' if is_member else ''})"

        opened = opening(row.x)
        x = {
            "loaded": f"{opened}.persist()",
            "generated": f"random({row.x.shape})",
            "stored": opened,
        }
        limit = ["--memory", row.memory] if row.origin == "stored" and not row.key else []
        answer, stats = answer_path(self.folder, row, "ndtile"), self.folder / "stats.json"
        bound = f"x = {x[row.origin]}"
        if row.y:
            bound += f"; y = {opening(row.y)}"
        if row.setup:
            bound += f"; {row.setup}"
        saved: list[str | Path] = [f"{bound}; {row.expression}", "-o", answer]
        # As on the peers' side, an answer that the row does not save ends in memory.
        kept: list[str | Path] = [f"{bound}; ({row.expression}).persist()"]

        def once(is_first: bool) -> Measurement:
            arguments = saved if is_first or row.is_saved else kept
            if answer in arguments:
                discard(answer)
            _, peak = run(self.ndtile, "eval", *arguments, "--stats", stats, *limit)
            return Measurement(json.loads(stats.read_text())["seconds"], peak)

        return once

    def time_peers(self, row: Row) -> dict[str, Measurement]:
        peers: dict[str, Measurement] = {}
        for peer in row.peers:
            best = min((other.seconds for other in peers.values()), default=math.inf)
            output, peak = self.worker(row, "time", peer, repr(HOPELESS * best))
            peers[peer] = Measurement(float(output), peak)
        return peers

    def verdicts(self, row: Row) -> dict[str, bool]:
        """Whether ndtile's last answer is that of each peer, and the known one if there is one."""
        return dict(json.loads(self.worker(row, "check", *row.peers)[0]))
