"""Writes the files in this folder with other implementations. README.md lists them.

usage: python data/make.py   (needs numpy, zarr, numcodecs, h5py, netCDF4 and xarray)
"""

import shutil
from pathlib import Path
from typing import Any

import h5py
import numcodecs
import numpy as np
import numpy.typing as npt
import xarray as xr
import zarr
from zarr.codecs import (
    BloscCodec,
    BytesCodec,
    Crc32cCodec,
    GzipCodec,
    ShardingCodec,
    TransposeCodec,
    ZstdCodec,
)

HERE = Path(__file__).parent
SHAPE = (3, 5, 7)
CHUNKS = (3, 3, 7)

Array = npt.NDArray[Any]


def ramp(dtype: str, shape: tuple[int, ...] = SHAPE) -> Array:
    """Element i in row-major order is 7 i mod 101; as a bool, whether that is odd."""
    values = np.arange(np.prod(shape, dtype=int)) * 7 % 101
    return np.asarray(values % 2 if dtype == "?" else values).astype(dtype).reshape(shape)


def temperature() -> Array:
    """Kelvin by month, latitude and longitude, in exact eighths, with NaN over an island."""
    month, lat, lon = np.indices((24, 18, 36))
    kelvin = 300 - 2 * abs(2 * lat - 17) - abs(month % 12 - 6) + lon / 8
    island = (lat // 3 == 2) & (lon // 4 == 3)
    return np.where(island, np.nan, kelvin).astype("f4")


def write_examples() -> None:
    dims = ("time", "lat", "lon")
    zarr.create_array(
        HERE / "temperature.zarr",
        data=temperature(),
        chunks=(6, 18, 36),
        fill_value=np.nan,
        compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
        dimension_names=dims,
        attributes={"units": "K"},
    )
    lat = np.arange(-85.0, 90, 10)
    dataset = xr.Dataset(
        {
            "temperature": (dims, temperature(), {"units": "K"}),
            "lat_bounds": (("lat", "side"), np.stack([lat - 5, lat + 5], axis=1)),
        },
        coords={
            "time": ("time", np.arange(24) * 30, {"units": "days since 2000-01-01"}),
            "lat": ("lat", lat, {"bounds": "lat_bounds"}),
            "lon": np.arange(5.0, 360, 10),
        },
    )
    packing = {
        "dtype": "i2",
        "scale_factor": np.float32(0.125),
        "add_offset": np.float32(280),
        "_FillValue": -32768,
        "zlib": True,
        "shuffle": True,
        "chunksizes": (10, 18, 20),
    }
    dataset.to_netcdf(HERE / "packed.nc", engine="netcdf4", encoding={"temperature": packing})


def write_npy() -> None:
    folder = HERE / "npy"
    folder.mkdir()
    files = {
        "big_endian_v2": (ramp(">i4"), (2, 0)),
        "bool": (ramp("?"), (1, 0)),
        "empty": (ramp("<f8", (3, 0)), (1, 0)),
        "fortran_v3": (np.asfortranarray(ramp("<f8")), (3, 0)),
        "half": (ramp(">f2", (30, 41)), (1, 0)),
        "scalar": (np.array(42, "<u2"), (1, 0)),
        "structured": (np.zeros(2, [("a", "<i4"), ("shape", "<f8", (2,))]), (1, 0)),
    }
    for name, (values, version) in files.items():
        with (folder / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, values, version)


def write_zarr_v2() -> None:
    group = zarr.create_group(HERE / "v2.zarr", zarr_format=2)

    def add(name: str, dtype: str, **options: Any) -> None:
        group.create_array(name, data=ramp(dtype), chunks=CHUNKS, **options)

    add("blosc_fortran", ">f8", order="F", compressors=numcodecs.Blosc())
    add("bz2", ">i2", order="F", compressors=numcodecs.BZ2())
    add("raw_fortran", ">u4", order="F", compressors=None)
    add("zlib", "<f2", compressors=numcodecs.Zlib())
    named = {"_ARRAY_DIMENSIONS": ["z", "y", "x"]}
    add("fill_seven", "<i2", fill_value=7, attributes=named)
    add("fill_zero", "<i2", fill_value=0, attributes=named | {"valid_max": float("inf")})
    group.create_array("text", shape=(2,), dtype="<U3")


def write_zarr_v3() -> None:
    group = zarr.create_group(HERE / "v3.zarr")

    def add(name: str, dtype: str, **options: Any) -> None:
        options.setdefault("chunks", CHUNKS)
        group.create_array(name, data=ramp(dtype), **options)

    def add_sharded(name: str, **options: Any) -> None:
        codec = ShardingCodec(chunk_shape=(2, 2, 4), **options)
        add(name, "i4", chunks=(4, 4, 8), serializer=codec, compressors=None)

    add("blosc", "f4", compressors=[BloscCodec(cname="lz4"), Crc32cCodec()])
    add("gzip", "?", compressors=GzipCodec())
    add("raw", "i8", compressors=None)
    add(
        "zstd_transposed",
        "u2",
        filters=TransposeCodec(order=(1, 2, 0)),
        serializer=BytesCodec(endian="big"),
    )
    add_sharded("shards", codecs=[BytesCodec(), ZstdCodec()])
    add_sharded("shards_bare_index", index_codecs=[BytesCodec()], index_location="start")
    add_sharded("shards_two_codecs", codecs=[BytesCodec(), ZstdCodec(), GzipCodec()])
    group.create_array("scalar", data=np.array(42.0))
    sparse = group.create_array(
        "sparse", shape=(8,), dtype="f2", chunks=(2,), shards=(4,), fill_value=1.5
    )
    sparse[:2] = [0.0, -0.0]
    masked = xr.Dataset({"masked": (("z", "y", "x"), ramp("f4"))}, {"x": np.arange(7)})
    encoding = {"masked": {"_FillValue": 14.0}}
    masked.to_zarr(HERE / "v3.zarr", group="xarray", encoding=encoding, consolidated=False)


def write_hdf5() -> None:
    with h5py.File(HERE / "layouts.h5", "w", userblock_size=1024) as file:
        file.create_dataset("bool", data=ramp("?"), chunks=CHUNKS, compression="gzip")
        file.create_dataset(
            "checked", data=ramp(">i4"), chunks=(2, 3, 4), shuffle=True, fletcher32=True
        )
        file.create_dataset("chunked", data=ramp(">u2"), chunks=(2, 3, 4))
        file.create_dataset("group/contiguous", data=ramp(">f8"))
        file.create_dataset("half", data=ramp(">f2"), chunks=CHUNKS, compression="lzf")
        compact = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        compact.set_layout(h5py.h5d.COMPACT)
        file.create_dataset("compact", data=ramp("i1"), dcpl=compact)
        file["scalar"] = np.int64(42)
        file["text"] = ["a", "b"]
        sparse = file.create_dataset(
            "sparse", (4,), "f4", chunks=(2,), fillvalue=1.5, compression="gzip"
        )
        sparse[:2] = [0.0, -0.0]
        file["unsigned"] = np.array([1, -2, -1], "i2")
        file["unsigned"].attrs.update({"_Unsigned": "true", "_FillValue": np.int16(-1)})
        layout = h5py.VirtualLayout((4,), "f4")
        layout[:] = h5py.VirtualSource("moved.h5", "x", (4,))
        file.create_virtual_dataset("virtual", layout)


def main() -> None:
    for folder in ["npy", "temperature.zarr", "v2.zarr", "v3.zarr"]:
        shutil.rmtree(HERE / folder, ignore_errors=True)
    write_examples()
    write_npy()
    write_zarr_v2()
    write_zarr_v3()
    write_hdf5()


if __name__ == "__main__":
    main()
