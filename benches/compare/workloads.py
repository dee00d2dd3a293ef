"""The whole analyses, as users of Dask and of xarray with flox write them.

Each function takes the paths of its inputs, and gives the answer in memory. Both read Zarr through
the `zarrs` pipeline, and xarray has bottleneck and numbagg.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from rows import BRIGHT, COMMON, DX, DY, REGIONS, SIGMA, STEPS_A_DAY, WINDOW

Analysis = Callable[..., Any]


def plain(path: Path) -> Any:
    import dask.array as da

    return da.from_zarr(str(path), component="x")


def labelled(path: Path) -> Any:
    import xarray as xr

    return xr.open_zarr(path, consolidated=False).x


def anomaly_dask(path: Path) -> Any:
    import dask.array as da

    x, month = plain(path), labelled(path).time.dt.month.values - 1
    climatology = da.stack([x[month == m].mean(axis=0) for m in np.unique(month)]).persist()
    return ((x - climatology[month]) ** 2).mean(axis=0).compute()


def anomaly_xarray(path: Path) -> Any:
    months = labelled(path).groupby("time.month")
    climatology = months.mean(skipna=False).persist()
    return ((months - climatology) ** 2).mean("time", skipna=False).values


def vorticity_dask(u: Path, v: Path) -> Any:
    import dask.array as da

    def pad(path: Path) -> Any:
        return da.pad(plain(path), ((0, 0), (0, 0), (1, 1), (1, 1)), mode="wrap")

    return (DX * pad(u) - DY * pad(v)).mean(axis=0).compute()


def vorticity_xarray(u: Path, v: Path) -> Any:
    def pad(path: Path) -> Any:
        return labelled(path).pad(lat=1, lon=1, mode="wrap")

    return (DX * pad(u) - DY * pad(v)).mean("time", skipna=False).values


def exceedance_dask(path: Path) -> Any:
    import dask.array as da

    x = plain(path).rechunk({0: -1, 1: "auto", 2: -1})
    return (x > da.nanquantile(x, 0.9, axis=0)).sum(axis=0).compute()


def exceedance_xarray(path: Path) -> Any:
    x = labelled(path).chunk(time=-1, lat="auto", lon=-1)
    return (x > x.quantile(0.9, "time")).sum("time").values


def rolling_dask(path: Path) -> Any:
    import bottleneck

    x = plain(path).rechunk({0: -1, 1: "auto", 2: -1})
    means = x.map_blocks(bottleneck.move_mean, WINDOW, axis=0, dtype=x.dtype)
    return means[WINDOW - 1 :].max(axis=0).compute()


def rolling_xarray(path: Path) -> Any:
    x = labelled(path).chunk(time=2 * WINDOW)
    return x.rolling(time=WINDOW).mean()[WINDOW - 1 :].max("time", skipna=False).values


def eddy_dask(u: Path, v: Path) -> Any:
    a, b = plain(u), plain(v)
    flux = ((a - a.mean(-1, keepdims=True)) * (b - b.mean(-1, keepdims=True))).mean(-1)
    return flux.reshape(-1, STEPS_A_DAY, *flux.shape[1:]).mean(axis=1).compute()


def eddy_xarray(u: Path, v: Path) -> Any:
    def zonal(x: Any) -> Any:
        return x.mean("lon", skipna=False)

    a, b = labelled(u), labelled(v)
    return zonal((a - zonal(a)) * (b - zonal(b))).resample(time="1D").mean(skipna=False).values


def objects_dask(path: Path) -> Any:
    from dask_image import ndfilters
    from scipy import ndimage

    # dask-image refuses a halo that is thicker than the chunks, and is fastest on large ones.
    volume = plain(path).rechunk((128, 512, 512))
    # Its `label` takes minutes here, so SciPy labels the whole mask in memory.
    return ndimage.label((ndfilters.gaussian_filter(volume, SIGMA) > BRIGHT).compute())[1]


def regions_dask(path: Path, regions: Path) -> Any:
    labels = plain(regions).compute().ravel()
    counts = np.bincount(labels, minlength=REGIONS)

    def means(maps: Any) -> Any:
        sums = [np.bincount(labels, one.ravel(), REGIONS) for one in maps]
        return (np.stack(sums) / counts).astype(maps.dtype)

    x = plain(path)
    chunks = (x.chunks[0], (REGIONS,))
    return x.map_blocks(means, drop_axis=2, chunks=chunks, dtype=x.dtype).compute().ravel()


def regions_xarray(path: Path, regions: Path) -> Any:
    labels = labelled(regions).compute().rename("region")
    return labelled(path).groupby(labels).mean(skipna=False).to_dataframe().x.to_numpy()


def genotypes_dask(path: Path) -> Any:
    calls = plain(path)
    return calls[(calls > 0).sum(axis=(1, 2)) > COMMON].sum(axis=0).compute()


def genotypes_xarray(path: Path) -> Any:
    calls = labelled(path)
    is_common = ((calls > 0).sum(("sample", "ploidy")) > COMMON).compute()
    return calls.isel(variant=is_common).sum("variant").values


# The analyses of each row, for Dask and for xarray.
ANALYSES: dict[str, tuple[Analysis, ...]] = {
    "work-anomaly": (anomaly_dask, anomaly_xarray),
    "work-vorticity": (vorticity_dask, vorticity_xarray),
    "work-exceedance": (exceedance_dask, exceedance_xarray),
    "work-rolling": (rolling_dask, rolling_xarray),
    "work-eddy": (eddy_dask, eddy_xarray),
    "work-objects": (objects_dask,),
    "work-regions": (regions_dask, regions_xarray),
    "work-genotypes": (genotypes_dask, genotypes_xarray),
}
