"""Kills, a full disk and racing writers lose nothing."""

import random
import resource
import shutil
import signal
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from programs import FORMATS, Array, assert_same, command, load, load_with_ndtile, ndtile, save

SHAPE = (60, 500)
# With the 19 cases, this makes over 200.
KILLS = 11
# Less than one chunk of random numbers, and more than any metadata of Zarr's.
FILE_LIMIT_BYTES = 16 << 10
CASES = [
    (kind, action)
    for kind in FORMATS
    for action in ("create", "overwrite", "member", "append")
    if (kind, action) != ("npy", "member")
]


@dataclass
class Write:
    """One write, which can be set up again and again in the same folder."""

    folder: Path
    kind: str
    action: str

    def __post_init__(self) -> None:
        extension, options = FORMATS[self.kind]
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
        shutil.copytree(self.path.parent, self.folder / "before")
        flags = {"create": [], "append": ["--append", 0]}.get(self.action, ["--overwrite"])
        output = f"{self.path}::a" if self.action == "member" else self.path
        self.arguments = [*convert("new", output), *flags]

    def reset(self) -> None:
        shutil.rmtree(self.path.parent)
        shutil.copytree(self.folder / "before", self.path.parent)

    def is_done(self) -> bool:
        """Fails unless the output is wholly old or wholly new."""
        if self.action == "create" and not self.path.exists():
            return False
        # ndtile reads first, since that completes a journal.
        found: Array = load_with_ndtile(self.path, self.name)
        is_new = np.array_equal(found, self.new)
        assert_same(found, self.new if is_new else self.old)
        assert_same(load(self.path, self.name), found)
        if self.is_labelled:
            assert_same(load(self.path, "row"), np.arange(len(found)))
        if self.action == "member":
            assert_same(load(self.path, "sibling"), self.old)
        return is_new

    def finish(self) -> None:
        if not self.is_done():
            ndtile(*self.arguments)
            assert self.is_done()


@pytest.mark.parametrize(("kind", "action"), CASES)
def test_a_kill_leaves_the_old_or_the_new(tmp_path: Path, kind: str, action: str) -> None:
    write, moments = Write(tmp_path, kind, action), random.Random(f"{kind} {action}")
    start = time.monotonic()
    ndtile(*write.arguments)
    seconds, kills = time.monotonic() - start, 0
    while kills < KILLS:
        write.reset()
        with subprocess.Popen(command(*write.arguments)) as process:
            time.sleep(moments.uniform(0, seconds))
            process.kill()
        assert process.returncode in (0, -signal.SIGKILL)
        # A write that ended first does not count, and shows that the moments are too late.
        kills += process.returncode != 0
        seconds *= 1 if process.returncode else 0.9
        write.finish()


@pytest.mark.parametrize(("kind", "action"), CASES)
def test_a_full_disk_leaves_the_old(tmp_path: Path, kind: str, action: str) -> None:
    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (FILE_LIMIT_BYTES, FILE_LIMIT_BYTES))

    write = Write(tmp_path, kind, action)
    failed = subprocess.run(
        command(*write.arguments), preexec_fn=limit_files, capture_output=True, check=False
    )
    assert failed.returncode == 1
    assert write.path.name.encode() in failed.stderr
    assert not write.is_done()
    write.finish()
    assert not list(write.path.parent.glob(".ndtile*"))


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
