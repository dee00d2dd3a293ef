"""A write into a large HDF5 file costs its own data, and changes nothing that it should not."""

import os
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import pytest
from programs import Array, assert_same, command, load, ndtile, save

# Over 4 MiB, below which a file is copied.
OLD = np.random.default_rng(1).random((1500, 1000))
NEW = np.random.default_rng(2).random((7, 1000))
# HDF5's oldest format, one behind a user block, and one that keeps a list of its free space.
FILES: list[dict[str, Any]] = [
    {},
    {"userblock_size": 1024},
    {"libver": "v108"},
    {"libver": "latest"},
    {"fs_strategy": "fsm", "fs_persist": True},
]


def create(path: Path, **options: Any) -> None:
    with h5py.File(path, "w", **options) as file:
        file.create_dataset("a", data=OLD, chunks=(16, 300), maxshape=(None, None), fletcher32=True)
        file.create_dataset("rows", data=OLD, chunks=(16, 300), maxshape=(None, 1000))
        file["group/flat"] = OLD
        file["group/twin"] = file["a"]
        file["note"] = "kept"


def patched(values: Array) -> Array:
    values = values.copy()
    values[700:707] = NEW
    return values


@pytest.mark.parametrize("options", FILES, ids=str)
def test_every_kind_of_write_is_in_place(tmp_path: Path, options: dict[str, Any]) -> None:
    path = tmp_path / "a.h5"
    create(path, **options)
    inode = path.stat().st_ino
    for name in ["a", "rows"]:
        save(NEW, f"{path}::{name}", "--append", 0)
    for name in ["group/twin", "rows", "group/flat"]:
        save(NEW, f"{path}::{name}", "--region", "700,0")
    for factor in [2, 3]:
        ndtile("eval", f"x[:99] * {factor}", f"x={path}::a", "-o", f"{path}::b", "--overwrite")
    ndtile("eval", "x[1490:] + 1", f"x={path}::a", "-o", f"{path}::a", "--append", 0)
    assert path.stat().st_ino == inode
    grown = patched(np.concatenate([OLD, NEW]))
    assert_same(load(path, "a"), np.concatenate([grown, grown[1490:] + 1]))
    assert_same(load(path, "rows"), grown)
    assert_same(load(path, "group/flat"), patched(OLD))
    assert_same(load(path, "b"), OLD[:99] * 3)
    assert load(path, "note") == b"kept"
    assert not list(tmp_path.glob(".ndtile*"))


def bytes_written(values: Array, output: str, *options: object) -> int:
    source = Path(output.split("::")[0]).with_name("new.npy")
    np.save(source, values)
    with subprocess.Popen(command("convert", source, output, *options)) as process:
        # Unreaped, so that Linux still has its count.
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        counts = dict(map(str.split, Path(f"/proc/{process.pid}/io").read_text().splitlines()))
    assert process.returncode == 0
    return int(counts["wchar:"])


@pytest.mark.parametrize("options", FILES, ids=str)
@pytest.mark.parametrize("name", ["a", "rows"])
def test_an_append_writes_little(tmp_path: Path, options: dict[str, Any], name: str) -> None:
    path = tmp_path / "a.h5"
    create(path, **options)
    assert bytes_written(NEW, f"{path}::{name}", "--append", 0) < path.stat().st_size / 10


@pytest.mark.parametrize("is_filtered", [False, True])
@pytest.mark.parametrize(
    ("limits", "chunks"),
    [
        ((1500, 1000), (100, 300)),
        ((1500, 1200), (10, 70)),
        ((1500, None), (20, 70)),
        ((1500, None), (1500, 9)),
        ((None, 1000), (7, 1000)),
        # So many numbers that the later blocks of the index come in pages.
        ((None, 300_000), (2, 300)),
        ((None, None), (10, 70)),
    ],
)
def test_a_region_in_each_of_the_newer_indexes(
    tmp_path: Path, limits: tuple[int | None, ...], chunks: tuple[int, ...], is_filtered: bool
) -> None:
    path, expected = tmp_path / "a.h5", OLD.copy()
    with h5py.File(path, "w", libver="latest") as file:
        file.create_dataset("a", data=OLD, chunks=chunks, maxshape=limits, shuffle=is_filtered)
    for row, column in [(0, 0), (199, 290), (1493, 985)]:
        part = expected[row : row + 7, column : column + 15] = NEW[:, :15]
        written = bytes_written(part, f"{path}::a", "--region", f"{row},{column}")
        index_bytes = path.stat().st_size - OLD.nbytes
        assert written < OLD.nbytes / 3 + 2 * index_bytes
    assert_same(load(path, "a"), expected)


def test_a_reader_and_another_name_keep_the_old_file(tmp_path: Path) -> None:
    path, backup = tmp_path / "a.h5", tmp_path / "backup.h5"
    create(path)
    before = path.read_bytes()
    backup.hardlink_to(path)
    save(NEW, f"{path}::a", "--append", 0)
    assert backup.read_bytes() == before
    with h5py.File(path) as reader:
        save(NEW, f"{path}::a", "--region", "700,0")
        assert_same(reader["a"][()], np.concatenate([OLD, NEW]))
    assert_same(load(path, "a"), patched(np.concatenate([OLD, NEW])))
    assert_same(load(path, "group/flat"), OLD)


def test_a_file_that_is_open_for_writing_is_refused(tmp_path: Path) -> None:
    path = tmp_path / "a.h5"
    create(path)
    with h5py.File(path, "r+"), pytest.raises(AssertionError, match="open for writing"):
        save(NEW, f"{path}::a", "--append", 0)
    assert_same(load(path, "a"), OLD)


@pytest.mark.parametrize("mode", ["earliest", "v108", "latest", "swmr"])
def test_a_writer_with_no_lock_is_noticed(tmp_path: Path, mode: str) -> None:
    path, version = tmp_path / "a.h5", mode.replace("swmr", "latest")
    create(path, libver=version, userblock_size=512)
    with h5py.File(path, "r+", libver=version, locking=mode == "swmr") as writer:
        if mode == "swmr":
            writer.swmr_mode = True
        writer["rows"].resize(1507, 0)
        writer["rows"][1500:] = NEW
        writer["rows"].flush()
        with pytest.raises(AssertionError, match="open for writing"):
            save(NEW, f"{path}::b")
    save(NEW, f"{path}::b")
    assert_same(load(path, "rows"), np.concatenate([OLD, NEW]))


def test_processes_write_one_file_at_once(tmp_path: Path) -> None:
    path = tmp_path / "a.h5"
    create(path)
    writers = [
        subprocess.Popen(
            command("eval", "ones((1, 1000))", "-o", f"{path}::a", "--region", f"{at},0")
        )
        for at in range(6)
    ]
    assert [writer.wait() for writer in writers] == [0] * 6
    assert_same(load(path, "a"), np.concatenate([np.ones((6, 1000)), OLD[6:]]))
