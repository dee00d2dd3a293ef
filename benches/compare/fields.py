"""Writes the labelled inputs of the analyses: Zarr groups that hold the array `x`."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rows import DATASET, REGIONS, STEPS_A_DAY, Input

DIMENSIONS = {
    "daily": ("time", "lat", "lon"),
    "wind": ("time", "level", "lat", "lon"),
    "regions": ("lat", "lon"),
    "volume": ("z", "y", "x_"),
    "calls": ("variant", "sample", "ploidy"),
}
DTYPES = {"regions": "int32", "calls": "int8"}


def climate(shape: tuple[int, ...], start: int, random: np.random.Generator) -> NDArray[Any]:
    """Maps from day `start` on: a smooth field plus unit noise, rounded to 1/64."""
    season = np.sin(2 * np.pi * np.arange(start, start + shape[0]) / 365)[:, None, None]
    latitude = np.linspace(-np.pi / 2, np.pi / 2, shape[1])[:, None]
    longitude = np.linspace(0, 2 * np.pi, shape[2])
    smooth = 255 + 45 * np.cos(latitude) + 10 * season * np.sin(latitude) + 3 * np.sin(longitude)
    rounded: NDArray[Any] = np.round((smooth + random.standard_normal(shape)) * 64) / 64
    return rounded


def slab(spec: Input, start: int, stop: int) -> NDArray[Any]:
    random = np.random.default_rng([start, *spec.file.encode()])
    shape = (stop - start, *spec.shape[1:])
    if spec.field == "daily":
        return climate(shape, start, random)
    if spec.field == "wind":
        levels = [climate((shape[0], *shape[2:]), start, random) for _ in range(shape[1])]
        return np.asarray(np.stack(levels, axis=1) - 280)
    if spec.field == "regions":
        from scipy.spatial import KDTree

        cells = np.indices(shape).reshape(2, -1).T
        centres = cells[random.choice(len(cells), REGIONS, replace=False)]
        return np.asarray(KDTree(centres).query(cells)[1]).reshape(shape)
    if spec.field == "volume":
        # Bright spots on a lattice, of which the fainter half stay under the threshold.
        z, y, x = (np.arange(n) + first for n, first in zip(shape, (start, 0, 0), strict=True))
        z, y, x = (np.sin(np.pi * i / 64).astype("float32") for i in (z, y, x))
        spots = z[:, None, None] * y[:, None] * x
        signal = np.where(spots > 0, 200 * spots, -50 * spots)
        return np.asarray(np.round(signal) + random.integers(0, 32, shape, dtype="uint8"))
    frequency = (255 * random.beta(0.3, 3, (shape[0], 1, 1))).astype("uint8")
    return np.asarray(random.integers(0, 255, shape, dtype="uint8") < frequency)


def write(spec: Input, path: Path) -> None:
    import zarr
    from zarr.codecs import BloscCodec

    group, names = zarr.create_group(path), DIMENSIONS[spec.field]
    array = group.create_array(
        DATASET,
        shape=spec.shape,
        chunks=spec.chunks,
        dtype=DTYPES.get(spec.field, "float32"),
        compressors=BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
        dimension_names=names,
    )
    for start in range(0, spec.shape[0], spec.chunks[0]):
        stop = min(start + spec.chunks[0], spec.shape[0])
        array[start:stop] = slab(spec, start, stop).astype(array.dtype)
    if names[0] == "time":
        hours = np.arange(spec.shape[0]) * (24 // STEPS_A_DAY if spec.field == "wind" else 24)
        units = {"units": "hours since 2000-01-01", "calendar": "standard"}
        group.create_array("time", data=hours, dimension_names=["time"], attributes=units)
