"""Writes the single-file fixtures of `files/` with h5py, netCDF4 and NumPy. README.md lists them.

usage: python data/make_files.py   (needs what make.py needs)
"""

import shutil
from typing import Literal

import h5py
import netCDF4
import numpy as np
from make import CHUNKS, HERE, SHAPE, ramp

FOLDER = HERE / "files"
WORDS = ["Oslo", "Zürich", ""]

Classic = Literal["NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"]


def fill_netcdf(file: netCDF4.Dataset) -> None:
    file.title = "ramps"
    for name, length in [("z", None), ("y", 5), ("x", 7), ("letter", 9)]:
        file.createDimension(name, length)
    file.createVariable("short", "i2", ("z", "y", "x"))[:] = ramp("i2")
    file["short"].valid_range = np.array([0, 100], "i2")
    file.createVariable("double", "f8", ("z", "y", "x"))[:] = ramp("f8")
    file.createVariable("x", "i1", ("x",))[:] = ramp("i1", (7,))
    file.createVariable("scalar", "f4")[...] = 42
    letters = np.array([word.encode() for word in WORDS], "S9").view("S1").reshape(3, 9)
    file.createVariable("city", "S1", ("z", "letter"))[:] = letters


def write_netcdf() -> None:
    formats: dict[str, Classic] = {
        "cdf1": "NETCDF3_CLASSIC",
        "cdf2": "NETCDF3_64BIT_OFFSET",
        "cdf5": "NETCDF3_64BIT_DATA",
    }
    for name, kind in formats.items():
        with netCDF4.Dataset(FOLDER / f"{name}.nc", "w", format=kind) as file:
            fill_netcdf(file)
    with netCDF4.Dataset(FOLDER / "lone_record.nc", "w", format="NETCDF3_CLASSIC") as file:
        for name, length in zip("zyx", (None, 5, 7), strict=True):
            file.createDimension(name, length)
        file.createVariable("byte", "i1", ("z", "y", "x"))[:] = ramp("i1")
    with netCDF4.Dataset(FOLDER / "old.nc", "w") as file:
        fill_netcdf(file)
        file.createVariable("y", "i4", ("x",))[:] = ramp("i4", (7,))
        file.createGroup("inner").createVariable("turned", "u1", ("x", "y"))
    # Early versions of the library did not write these.
    with h5py.File(FOLDER / "old.nc", "r+") as file:

        def strip(_: str, item: h5py.HLObject) -> None:
            for name in {"_Netcdf4Coordinates", "_Netcdf4Dimid"} & set(item.attrs):
                del item.attrs[name]

        file.visititems(strip)


def write_hdf5() -> None:
    with h5py.File(FOLDER / "scales.h5", "w") as file:
        data = file.create_dataset("run/data", data=ramp(">f4"), chunks=CHUNKS, compression="gzip")
        data.attrs["flags"] = ["low", "high"]
        file["run"].attrs["site"] = "north"
        file["run/city"] = WORDS
        file["run/x"] = np.arange(7)
        for axis, name in [(0, "city"), (2, "x")]:
            file[f"run/{name}"].make_scale()
            data.dims[axis].attach_scale(file[f"run/{name}"])
        data.dims[1].label = "row"
        file["plain"] = ramp("i4")
    with h5py.File(FOLDER / "links.h5", "w") as file:
        file["outside"] = h5py.ExternalLink("scales.h5", "/run")
        file["group/soft"] = h5py.SoftLink("/outside/data")
        file["dangling"] = h5py.SoftLink("/nowhere")
        file["loop"] = h5py.SoftLink("/loop")
        layout = h5py.VirtualLayout(SHAPE, "f4")
        layout[:2] = h5py.VirtualSource("scales.h5", "run/data", SHAPE)[:2]
        layout[2] = h5py.VirtualSource("scales.h5", "plain", SHAPE)[2]
        file.create_virtual_dataset("virtual", layout)


def write_npz() -> None:
    rows, columns = ramp(">i4"), np.asfortranarray(ramp("f8"))
    np.savez(FOLDER / "stored.npz", rows=rows, columns=columns)
    np.savez_compressed(
        FOLDER / "deflated.npz", rows=rows, columns=columns, long=ramp("f8", (40_000,))
    )


def main() -> None:
    shutil.rmtree(FOLDER, ignore_errors=True)
    FOLDER.mkdir()
    write_netcdf()
    write_hdf5()
    write_npz()


if __name__ == "__main__":
    main()
