"""Runs the ndtile binary that NDTILE names, and reads its outputs with other programs."""

import os
import subprocess
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import tensorstore
import xarray as xr
import zarr
from numpy.typing import NDArray

Array = NDArray[Any]

# The extension and the options of each kind of output.
FORMATS = {
    "npy": (".npy", []),
    "zarr2": (".zarr", ["--zarr-format", "2"]),
    "zarr3": (".zarr", []),
    "h5": (".h5", []),
    "nc": (".nc", []),
}
CONTAINERS = [kind for kind in FORMATS if kind != "npy"]


def command(*arguments: object) -> list[str]:
    return [os.environ["NDTILE"], *map(str, arguments)]


def ndtile(*arguments: object) -> str:
    done = subprocess.run(command(*arguments), capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def save(values: Array, output: Path | str, *options: object, chunk: int = 2) -> None:
    """Has ndtile write `values`, in chunks of one length along every axis."""
    source = Path(str(output).split("::")[0]).with_name("source.npy")
    np.save(source, values)
    program = f"x.rechunk({(chunk,) * values.ndim})" if values.ndim else "x"
    ndtile("eval", program, f"x={source}", "-o", output, *options)


def load_with_ndtile(path: Path, name: str = "") -> Array:
    copy = path.with_name("copy.npy")
    ndtile("eval", "x", f"x={path}::{name}" if name else f"x={path}", "-o", copy, "--overwrite")
    return np.asarray(np.load(copy))


def load(path: Path, name: str = "") -> Array:
    """Reads an array with its format's own library. An HDF5 file's only array needs no name."""
    if path.suffix == ".npy":
        return np.asarray(np.load(path))
    if path.suffix == ".zarr":
        return np.asarray(zarr.open_array(path / name, mode="r")[...])
    with h5py.File(path) as file:
        (name,) = [name] if name else [key for key in file if not file[key].is_scale]
        return np.asarray(file[name][()])


def open_tensorstore(path: Path, **options: Any) -> Any:
    driver = "zarr" if (path / ".zarray").exists() else "zarr3"
    spec = {"driver": driver, "kvstore": {"driver": "file", "path": str(path)}}
    return tensorstore.open(spec, **options).result()


def load_dataset(path: Path) -> Any:
    """Reads a group with xarray, which must find the same in any consolidated metadata."""
    if path.suffix != ".zarr":
        return xr.load_dataset(path, engine="netcdf4")
    plain = xr.load_dataset(path, engine="zarr", consolidated=False)
    xr.testing.assert_identical(xr.load_dataset(path, engine="zarr", consolidated=True), plain)
    return plain


def ramp(shape: tuple[int, ...], dtype: str = "f8") -> Array:
    values = np.arange(int(np.prod(shape))) * 7 % (2 if dtype == "?" else 101)
    return values.astype(dtype).reshape(shape)


def assert_same(found: Array, expected: Array) -> None:
    """Compares dtypes apart from their byte order, shapes, and bits."""
    found, expected = (it.astype(it.dtype.newbyteorder("=")) for it in (found, expected))
    np.testing.assert_array_equal(found, expected, strict=True)
    assert found.tobytes() == expected.tobytes()
