"""Arrays without labels, both ways between ndtile and each format's own library."""

import resource
import signal
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numcodecs
import numpy as np
import pytest
import zarr
from programs import (
    CONTAINERS,
    FORMATS,
    Array,
    assert_same,
    command,
    load,
    load_with_ndtile,
    ndtile,
    open_tensorstore,
    ramp,
    save,
)
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, ShardingCodec, TransposeCodec

SHAPE = (5, 7)
ZARR_LAYOUTS: dict[str, dict[str, Any]] = {
    "default": {},
    "fill": {"fill_value": 7, "chunk_key_encoding": {"name": "v2", "separator": "."}},
    "transposed": {"filters": TransposeCodec(order=(1, 0)), "serializer": BytesCodec(endian="big")},
    "blosc": {"compressors": [BloscCodec(cname="zstd", shuffle="bitshuffle"), Crc32cCodec()]},
    "shards": {"shards": (4, 6)},
    "bare index": {
        "compressors": None,
        "serializer": ShardingCodec(
            chunk_shape=(1, 3), index_codecs=[BytesCodec()], index_location="start"
        ),
    },
    "v2": {"zarr_format": 2, "fill_value": None},
    "v2 fortran": {"zarr_format": 2, "order": "F", "compressors": numcodecs.Zlib()},
    "v2 nested": {
        "zarr_format": 2,
        "compressors": numcodecs.Blosc(),
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
}


def assert_read_by_all(path: Path, expected: Array, name: str = "") -> None:
    assert_same(load(path, name), expected)
    assert_same(load_with_ndtile(path, name), expected)
    if path.suffix == ".zarr":
        assert_same(open_tensorstore(path / name).read().result(), expected)


def assert_updates(path: Path, expected: Array) -> None:
    """Writes a region that cuts chunks, and appends along both axes."""
    patch = ramp((3, 4), expected.dtype.str) + 1
    save(patch, path, "--region", "1,2")
    expected[1:4, 2:6] = patch
    for axis in (0, 1, 0):
        extra = expected.take([0, 1, 2], axis)
        save(extra, path, "--append", axis)
        expected = np.concatenate([expected, extra], axis)
    assert_read_by_all(path, expected)


@pytest.mark.parametrize("kind", FORMATS)
def test_every_dtype_and_rank_is_read(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    dtypes = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f4", "f8"] + ["?"] * (kind != "nc")
    shapes = [SHAPE, (), (3, 0), (9,), (2, 3, 4)]
    for number, dtype in enumerate(dtypes):
        path, values = tmp_path / f"{number}{extension}", ramp(shapes[number % 5], dtype)
        save(values, path, *options)
        assert_read_by_all(path, values)


@pytest.mark.parametrize("codec", ["none", "blosc-lz4", "zstd", "gzip"])
@pytest.mark.parametrize("options", [[], ["--zarr-format", "2"], ["--shards", "4,6"]])
def test_every_zarr_codec_is_read(tmp_path: Path, codec: str, options: list[str]) -> None:
    values = ramp(SHAPE)
    values[:2, :4] = [0.0, 0.0, -0.0, -0.0]
    save(values, tmp_path / "a.zarr", "--codec", codec, *options)
    assert_read_by_all(tmp_path / "a.zarr", values)


@pytest.mark.parametrize("kind", FORMATS)
def test_regions_and_appends_to_our_own_output(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    save(ramp(SHAPE), tmp_path / f"a{extension}", *options)
    assert_updates(tmp_path / f"a{extension}", ramp(SHAPE))


@pytest.mark.parametrize("layout", ZARR_LAYOUTS)
def test_zarr_python_layouts_are_read_and_kept(tmp_path: Path, layout: str) -> None:
    path, values = tmp_path / "a.zarr", ramp(SHAPE, "i4")
    array = zarr.create_array(path, shape=SHAPE, dtype="i4", chunks=(2, 3), **ZARR_LAYOUTS[layout])
    array[:2] = values[:2]
    values[2:] = array.fill_value or 0
    assert_same(load_with_ndtile(path), values)
    assert_updates(path, values)


def test_tensorstore_output_is_read_and_updated(tmp_path: Path) -> None:
    path = tmp_path / "a.zarr"
    open_tensorstore(path, create=True, dtype="float64", shape=SHAPE).write(ramp(SHAPE)).result()
    assert_updates(path, ramp(SHAPE))


@pytest.mark.parametrize("dtype", ["<f4", ">i2"])
def test_numpy_and_h5py_output_is_read_and_updated(tmp_path: Path, dtype: str) -> None:
    values = ramp(SHAPE, dtype)
    np.save(tmp_path / "a.npy", values)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("a", data=values, chunks=(2, 3), maxshape=(None, None), compression=4)
    for name in ("a.npy", "a.h5"):
        assert_updates(tmp_path / name, values.copy())


@pytest.mark.parametrize("kind", FORMATS)
def test_an_empty_axis_is_appended_to(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    path = tmp_path / f"a{extension}"
    save(np.zeros(0), path, *options)
    for value in (1.0, 2.0, 3.0):
        save(np.array([value]), path, "--append", 0)
    assert_read_by_all(path, np.array([1.0, 2.0, 3.0]))


@pytest.mark.parametrize("kind", FORMATS)
def test_an_output_may_be_its_own_input(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    path, link = tmp_path / f"a{extension}", tmp_path / f"link{extension}"
    save(ramp(SHAPE), path, *options)
    link.symlink_to(path)
    ndtile("eval", "x * 20", f"x={path}", "-o", link, "--overwrite", *options)
    expected = ramp(SHAPE) * 20
    ndtile("eval", "x[:-1]", f"x={path}", "-o", path, "--region", "1,0")
    expected[1:] = expected[:-1].copy()
    ndtile("eval", "x", f"x={path}", "-o", path, "--append", 0)
    assert link.is_symlink()
    assert_read_by_all(path, np.concatenate([expected, expected]))


@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_member_keeps_its_siblings(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    path = tmp_path / f"run{extension}"
    for name in ("a", "b", "g/c"):
        save(ramp(SHAPE), f"{path}::{name}", *options)
    ndtile("eval", "x * 20", f"x={path}::b", "-o", f"{path}::b", "--overwrite")
    with pytest.raises(AssertionError, match="refusing"):
        save(ramp(SHAPE), path, "--overwrite")
    for name, factor in [("a", 1), ("b", 20), ("g/c", 1)]:
        assert_read_by_all(path, ramp(SHAPE) * factor, name)


def test_a_deflated_member_is_inflated_in_the_spill_folder(tmp_path: Path) -> None:
    path, folder = tmp_path / "a.npz", tmp_path / "spill"
    np.savez_compressed(path, a=ramp((99,)))
    folder.mkdir()

    # A file that cannot be written shows where it is.
    def limit_files() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    arguments = command("eval", "x.sum()", f"x={path}", "--spill-dir", folder)
    done = subprocess.run(arguments, preexec_fn=limit_files, capture_output=True, check=False)
    assert f"spilling to {folder}".encode() in done.stderr
