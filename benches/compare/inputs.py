"""Writes the inputs, seeded, with the reference writer of each format."""

import shutil
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import algebra
import fields
import tables
from rows import DATASET, Input


def make(spec: Input, folder: Path) -> None:
    """Writes under another name first, so that an input that exists is whole."""
    partial = folder / "partial"
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir()
    path = partial / spec.file
    arrays = {".npy": write_npy, ".zarr": write_zarr, ".h5": write_hdf5}
    is_labelled = spec.field in fields.DIMENSIONS
    (fields.write if is_labelled else arrays.get(path.suffix, tables.write))(spec, path)
    path.rename(folder / spec.file)
    partial.rmdir()


def dtype_of(spec: Input) -> str:
    return "float32" if spec.field == "climate" else "float64"


def slab(spec: Input, start: int, stop: int) -> NDArray[Any]:
    """The elements from `start` to `stop` along the first axis."""
    random = np.random.default_rng(start)
    shape = (stop - start, *spec.shape[1:])
    if spec.field == "uniform":
        return random.random(shape)
    return fields.climate(shape, start, random).astype(dtype_of(spec))


def fill(spec: Input, array: Any) -> None:
    if spec.field in algebra.FIELDS:
        algebra.fill(spec, array)
        return
    for start in range(0, spec.shape[0], spec.chunks[0]):
        stop = min(start + spec.chunks[0], spec.shape[0])
        array[start:stop] = slab(spec, start, stop)


def write_npy(spec: Input, path: Path) -> None:
    array = np.empty(spec.shape, dtype_of(spec))
    fill(spec, array)
    np.save(path, array)


def write_zarr(spec: Input, path: Path) -> None:
    import zarr
    from zarr.codecs import BloscCodec, GzipCodec, ZstdCodec

    codec = {
        "none": None,
        "blosc-lz4": BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
        "zstd": ZstdCodec(level=3),
        "gzip": GzipCodec(),
    }[spec.codec]
    layout = {"shape": spec.shape, "chunks": spec.chunks, "dtype": dtype_of(spec)}
    fill(spec, zarr.create_array(path, compressors=codec, **layout))


def write_hdf5(spec: Input, path: Path) -> None:
    import h5py

    filters = {} if spec.codec == "none" else {"shuffle": True, "compression": spec.codec}
    with h5py.File(path, "w") as file:
        array = file.create_dataset(
            DATASET, spec.shape, dtype_of(spec), chunks=spec.chunks, **filters
        )
        fill(spec, array)
