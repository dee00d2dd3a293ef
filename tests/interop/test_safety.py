"""Kills, a full disk and racing writers lose nothing."""

import contextlib
import fcntl
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from programs import FORMATS, Array, assert_same, command, load, load_with_ndtile, ndtile, save

SHAPE = (60, 500)
# Over 4 MiB, from which an HDF5 file is changed in place.
BALLAST = np.arange(600_000.0)
MIN_KILLS = 200
KILLS_A_CASE = 12
# Less than one chunk of random numbers, and more than any metadata of Zarr's.
FILE_LIMIT_BYTES = 16 << 10
CASES = [
    (kind, action)
    for kind in FORMATS
    for action in ("create", "overwrite", "member", "append")
    if (kind, action) != ("npy", "member")
] + [
    (kind, f"{action} in place")
    for kind in ("h5", "nc")
    for action in ("member", "append", "region")
]
TABLE_ROWS = 30_000
TABLE_OUTPUTS = {
    "csv": "t.csv",
    "numbered": "t-*.jsonl",
    "parquet": "t.parquet",
    "hive": "t.parquet",
    "arrow": "t.arrow",
    "sqlite": "t.db::t",
}


@dataclass
class Write:
    """One write, which can be set up again and again in the same folder."""

    folder: Path
    kind: str
    action: str

    def __post_init__(self) -> None:
        extension, options = FORMATS[self.kind]
        self.is_in_place = self.action.endswith(" in place")
        self.action = self.action.removesuffix(" in place")
        generator = np.random.default_rng(1)
        self.old, new = generator.random(SHAPE), generator.random(SHAPE)
        self.new = np.concatenate([self.old, new]) if self.action == "append" else new
        self.path = self.folder / "live" / f"a{extension}"
        self.name = "" if self.kind == "npy" else "a"
        self.is_labelled = self.kind != "npy"
        rows = np.arange(2 * SHAPE[0]).reshape(2, -1)
        for stem, values, row in [("old", self.old, 0), ("new", new, self.action == "append")]:
            dataset = xr.Dataset({"a": (("row", "column"), values)}, {"row": rows[int(row)]})
            dataset.to_netcdf(self.folder / f"{stem}.nc", engine="netcdf4")

        def convert(stem: str, output: object) -> list[object]:
            source = f"{self.folder / stem}.nc::a"
            return ["convert", source, output, "--chunks", "8,500", *options]

        self.path.parent.mkdir()
        if self.action != "create":
            ndtile(*convert("old", self.path))
        if self.action == "member":
            ndtile(*convert("old", f"{self.path}::sibling"))
        if self.is_in_place:
            ndtile(
                "eval",
                f"arange({len(BALLAST)}.0)",
                "-o",
                f"{self.path}::ballast",
                "--codec",
                "none",
            )
        shutil.copytree(self.path.parent, self.folder / "before")
        placements = {"create": [], "append": ["--append", "0"], "region": ["--region", "0,0"]}
        flags = placements.get(self.action, ["--overwrite"])
        output = f"{self.path}::a" if self.action == "member" or self.is_in_place else self.path
        self.arguments = [*convert("new", output), *flags]

    def reset(self) -> None:
        shutil.rmtree(self.path.parent)
        shutil.copytree(self.folder / "before", self.path.parent)

    def is_done(self) -> bool:
        """Fails unless the output is wholly old or wholly new."""
        if self.action == "create" and not self.path.exists():
            return False
        if self.kind in ("h5", "nc"):
            # h5py needs no recovery, once the last writes have ended and their lock has gone.
            with self.path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH)
            unaided = load(self.path, self.name)
            assert_same(load_with_ndtile(self.path, self.name), unaided)
        # Otherwise ndtile reads first, since that completes a journal.
        found: Array = load_with_ndtile(self.path, self.name)
        is_new = np.array_equal(found, self.new)
        assert_same(found, self.new if is_new else self.old)
        assert_same(load(self.path, self.name), found)
        if self.is_labelled:
            assert_same(load(self.path, "row"), np.arange(len(found)))
        if self.action == "member":
            assert_same(load(self.path, "sibling"), self.old)
        if self.is_in_place:
            assert_same(load(self.path, "ballast"), BALLAST)
        return is_new

    def finish(self) -> None:
        if not self.is_done():
            ndtile(*self.arguments)
            assert self.is_done()


@dataclass
class TableWrite:
    """The same for a table. The old one has more files and partitions than the new."""

    folder: Path
    kind: str
    action: str

    def __post_init__(self) -> None:
        generator = np.random.default_rng(1)
        self.old, self.new = (
            pd.DataFrame({"v": generator.integers(0, 1 << 60, TABLE_ROWS), "k": keys})
            for keys in (np.arange(TABLE_ROWS) % count for count in (9, 6))
        )
        self.live = self.folder / "live"
        self.path = self.live / TABLE_OUTPUTS[self.kind]

        def save(stem: str, table: Any, output: object) -> list[object]:
            source = self.folder / f"{stem}.parquet"
            table.to_parquet(source)
            options = ["--partition-by", "k"] if self.kind == "hive" else []
            program = f"t.repartition(npartitions={table.k.nunique()})"
            return ["eval", program, f"t={source}", "-o", output, *options]

        self.live.mkdir()
        if self.action == "overwrite":
            ndtile(*save("old", self.old, self.path))
            if self.kind == "sqlite":
                ndtile(*save("old", self.old, self.live / "t.db::sibling"))
        shutil.copytree(self.live, self.folder / "before")
        self.arguments = [*save("new", self.new, self.path), "--overwrite"]

    def reset(self) -> None:
        shutil.rmtree(self.live)
        shutil.copytree(self.folder / "before", self.live)

    def is_done(self) -> bool:
        """Fails unless the output is wholly old or wholly new."""
        copy = self.folder / "copy.parquet"
        arguments = command("convert", self.path, copy, "--overwrite")
        read = subprocess.run(arguments, capture_output=True, check=False)
        if read.returncode and self.action == "create" and not list(self.live.glob("t*")):
            return False
        assert read.returncode == 0, read.stderr
        found = sorted_rows(pd.read_parquet(copy))
        is_new = np.array_equal(found, sorted_rows(self.new))
        assert is_new or np.array_equal(found, sorted_rows(self.old))
        if (self.kind, self.action) == ("sqlite", "overwrite"):
            with contextlib.closing(sqlite3.connect(self.live / "t.db")) as database:
                sibling = pd.read_sql("SELECT * FROM sibling", database)
            assert_same(sorted_rows(sibling), sorted_rows(self.old))
        return is_new

    def finish(self) -> None:
        if not self.is_done():
            ndtile(*self.arguments)
            assert self.is_done()


def sorted_rows(table: Any) -> Array:
    return np.asarray(table.sort_values("v")[["v", "k"]])


def kill_at_random(write: Write | TableWrite, number: int = signal.SIGKILL) -> int:
    """Gives how many kills hit a running process."""
    moments = random.Random(f"{write.kind} {write.action}")
    start = time.monotonic()
    ndtile(*write.arguments)
    seconds, kills = time.monotonic() - start, 0
    for _ in range(10 * KILLS_A_CASE):
        write.reset()
        with subprocess.Popen(command(*write.arguments), process_group=0) as process:
            time.sleep(moments.uniform(0, seconds))
            os.killpg(process.pid, number)
        assert process.returncode in (0, -number, 128 + number)
        # A write that ended first does not count, and shows that the moments are too late.
        kills += process.returncode != 0
        seconds *= 1 if process.returncode else 0.9
        write.finish()
        if kills == KILLS_A_CASE:
            break
    return kills


def test_a_kill_leaves_the_old_or_the_new(tmp_path_factory: pytest.TempPathFactory) -> None:
    kills = {
        case: kill_at_random(Write(tmp_path_factory.mktemp("-".join(case)), *case))
        for case in CASES
    }
    assert all(kills.values()), kills
    assert sum(kills.values()) >= MIN_KILLS, kills


@pytest.mark.parametrize(
    ("action", "number"),
    [("create", signal.SIGKILL), ("overwrite", signal.SIGKILL), ("overwrite", signal.SIGINT)],
)
@pytest.mark.parametrize("kind", TABLE_OUTPUTS)
def test_a_kill_leaves_the_old_table_or_the_new(
    tmp_path: Path, kind: str, action: str, number: int
) -> None:
    assert kill_at_random(TableWrite(tmp_path, kind, action), number)


def kill_while_marked(write: Write, with_children: bool) -> bytes:
    """Kills a write as it changes the file in place, and gives how the file then starts."""
    write.reset()
    with (
        write.path.open("rb", buffering=0) as file,
        subprocess.Popen(command(*write.arguments), process_group=0) as process,
    ):
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children")
        while process.poll() is None and os.pread(file.fileno(), 4, 0) != b"\x89NDT":
            pass
        if process.returncode is None:
            for child in children.read_text().split() if with_children else []:
                with contextlib.suppress(ProcessLookupError):
                    os.kill(int(child), signal.SIGKILL)
            os.killpg(process.pid, signal.SIGKILL)
        fcntl.flock(file, fcntl.LOCK_SH)
        return os.pread(file.fileno(), 4, 0) if process.wait() else b""


@pytest.mark.parametrize("with_children", [False, True])
def test_a_kill_amid_a_change_in_place(tmp_path: Path, with_children: bool) -> None:
    write = Write(tmp_path, "nc", "append in place")
    starts = (kill_while_marked(write, with_children) for _ in range(200))
    if with_children:
        # As after a power cut: others refuse the file, until ndtile has opened it.
        assert b"\x89NDT" in starts
        with pytest.raises(OSError, match="signature"):
            h5py.File(write.path)
        ndtile("info", write.path)
    else:
        assert next(filter(None, starts)) == b"\x89HDF"
    assert write.is_done()


def fail_on_a_full_disk(write: Write | TableWrite, limit: int) -> None:
    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))

    failed = subprocess.run(
        command(*write.arguments), preexec_fn=limit_files, capture_output=True, check=False
    )
    assert failed.returncode == 1
    assert write.path.name.encode() in failed.stderr
    assert failed.stderr.count(b"\n") == 1, failed.stderr
    assert not write.is_done()
    write.finish()
    assert not list(write.path.parent.glob(".ndtile*"))


@pytest.mark.parametrize(("kind", "action"), CASES)
def test_a_full_disk_leaves_the_old(tmp_path: Path, kind: str, action: str) -> None:
    write, limit = Write(tmp_path, kind, action), FILE_LIMIT_BYTES
    if write.is_in_place:
        # Room for the new file, and none for its journal.
        ndtile(*write.arguments)
        limit = 1 + max(
            write.path.stat().st_size, (tmp_path / "before" / write.path.name).stat().st_size
        )
        write.reset()
    fail_on_a_full_disk(write, limit)


@pytest.mark.parametrize("kind", TABLE_OUTPUTS)
def test_a_full_disk_leaves_the_old_table(tmp_path: Path, kind: str) -> None:
    write = TableWrite(tmp_path, kind, "overwrite")
    fail_on_a_full_disk(write, FILE_LIMIT_BYTES)
    if kind == "sqlite":
        # Room for the staged table, and none for the database to grow.
        write.new = pd.concat([write.new, write.new.head(TABLE_ROWS // 2)])
        write.new.to_parquet(tmp_path / "new.parquet")
        write.reset()
        fail_on_a_full_disk(write, (write.live / "t.db").stat().st_size)


@pytest.mark.parametrize("kind", ["npy", "zarr2", "zarr3"])
def test_processes_write_regions_of_one_chunk_at_once(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    path, source = tmp_path / f"a{extension}", tmp_path / "values.npy"
    values = np.arange(1.0, 9.0)
    np.save(source, values)
    save(np.zeros(8), path, *options, chunk=8)
    writers = [
        subprocess.Popen(
            command("eval", f"x[{at}:{at + 1}]", f"x={source}", "-o", path, "--region", at)
        )
        for at in range(8)
    ]
    assert [writer.wait() for writer in writers] == [0] * 8
    assert_same(load(path), values)
