"""Reshapes, pads, differences and weighted statistics agree with NumPy and xarray."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import xarray as xr
from oracle import check
from programs import Array, ndtile

RANDOM = np.random.default_rng(5)
CUBE = RANDOM.normal(size=(6, 10, 14))
ARRAYS: dict[str, Array] = {
    "x": CUBE,
    "f": CUBE.astype("f4"),
    "i": (CUBE * 40).astype("i2"),
    "b": CUBE > 0,
    "z": CUBE + 1j * CUBE[::-1],
    "m": RANDOM.normal(size=(9, 13)),
    "v": RANDOM.uniform(0.5, 2, size=10).cumsum(),
}
MODES = ("constant", "edge", "reflect", "symmetric", "wrap")

EXACT = [
    "x.reshape(4, -1, 7)",
    "np.reshape(z, (60, 14)).T.ravel()",
    "i.reshape((3, 2, 1, 140), order='F').flatten()",
    "b[:, :0].reshape(0, 5)",
    *(f"np.pad(i, ((0, 13), (2, 1), (31, 0)), mode='{mode}')" for mode in MODES),
    "np.pad(z[:1], 3, 'reflect')",
    "np.pad(m, (1, 2), constant_values=((1, 2), (3, 4)))",
    "np.pad(m[:0], 2, constant_values=7)",
    "np.roll(x, (-3, 45), axis=(0, 2))",
    "np.roll(b, 17)",
    "np.tile(m, (2, 1, 3))",
    "np.tile(z[:, :1], (4, 2))",
    "np.repeat(i, 3, axis=1)",
    "m.repeat(2)",
    "np.repeat(x, [2, 0, 1, 5, 0, 1], axis=0)",
    "np.diff(i, 3, axis=1)",
    "np.diff(b)",
    "np.diff(x, 7, 0)",
    "np.diff(m, prepend=0, append=m[:, :2])",
    "np.gradient(x, axis=0)",
    "np.stack(np.gradient(i, 2.0))",
    "np.diagonal(x, 3, 2, 1)",
    "np.diagonal(z, -2)",
    "np.diagonal(m, 40)",
    "np.trace(i, 1, 1, 2)",
    "np.diag(v, -2) + np.diag(v, 2)",
    "np.diag(m, 5)",
    "np.tril(b, -1)",
    "np.triu(i, 2)",
    "np.triu(v)",
    "np.stack(np.meshgrid(v, v[:3], m[0]))",
    "np.meshgrid(v, m, indexing='ij', sparse=True)[1]",
]
CLOSE = [
    "np.gradient(f, 0.3, axis=2, edge_order=2)",
    "np.gradient(x, v, axis=1)",
    "np.gradient(v * v, v, edge_order=2)",
    "np.gradient(m[:3], [0, 1, 4], 0.5, edge_order=2)[0]",
    "np.average(x, axis=1, weights=v)",
    "np.average(i, (2, 0), np.abs(f[:, 0].T), keepdims=True)",
    "np.average(f, weights=f * f)",
    "np.average(z, 1, v)",
    "np.average(m, (1, 0), np.abs(m.T))",
    "np.average(m[:, :9], 0, v[:9])",
    "np.cov(m)",
    "np.cov(i[0], i[1], rowvar=False, ddof=0)",
    "np.cov(v, bias=True)",
    "np.corrcoef(v, f[0, :, 0])",
    "np.corrcoef(m + 1e9, rowvar=False)",
]


@pytest.mark.parametrize("program", EXACT + CLOSE)
def test_numpy(tmp_path: Path, program: str) -> None:
    used = compile(program, "program", "eval").co_names
    arrays = {name: values for name, values in ARRAYS.items() if name in used}
    rtol = 1e-6 if program in CLOSE else 0
    check(tmp_path, program, (3, 4, 5), reference=None, rtol=rtol, **arrays)


@pytest.mark.parametrize(
    ("program", "chunks"),
    [
        ("x.ravel()", (60, 7, 11)),
        ("x.reshape(90, 110, 60)", (7, 90, 13)),
        ("np.pad(x, 70, 'symmetric')[::3, ::2]", (16, 25, 32)),
        ("np.roll(x, (7, 50), (1, 2))", (16, 25, 32)),
        ("np.gradient(x, axis=0, edge_order=2)", (1, 90, 110)),
        ("np.cov(x.reshape(600, -1)[:, :400])", (16, 25, 32)),
        ("np.cov(x.reshape(-1, 110), rowvar=False)", (1, 90, 110)),
    ],
)
def test_in_little_memory(tmp_path: Path, program: str, chunks: tuple[int, ...]) -> None:
    x = np.random.default_rng(1).normal(size=(60, 90, 110))
    check(tmp_path, program, chunks, "--memory", "4MiB", rtol=1e-12, x=x)


@pytest.mark.parametrize(
    "program",
    [
        "x.pad(lat=1, lon=(2, 0), mode='wrap')",
        "n.pad(lon=2)",
        "x.roll(lon=3, time=-1)",
        "x.roll(lon=3, roll_coords=True).lon",
        "n.shift(time=2)",
        "n.shift(lat=-99, fill_value=5)",
        "x.diff('lat', 2)",
        "x.diff('lat').lat",
        "x.differentiate('lat', edge_order=2)",
        "x.differentiate('lon')",
        "x.differentiate('time', datetime_unit='h')",
        "x.weighted(x.lat).mean(('lat', 'lon'))",
        "x.weighted(x.lat).mean('time')",
        "x.weighted(x.lat).mean('lat', skipna=False)",
        "n.weighted(n.lat).mean()",
        "x.weighted(x.lat).sum('lat')",
        "x.weighted(x.lat).sum_of_weights('time')",
    ],
)
def test_xarray(tmp_path: Path, program: str) -> None:
    values = np.where(CUBE > 1.2, np.nan, CUBE)
    values[:, 2, 3] = np.nan
    days = np.datetime64("2001-01-01", "ns") + np.timedelta64(2, "D") * np.arange(6)
    coords = {"time": days, "lat": ARRAYS["v"], "lon": np.arange(14) * 2.5}
    x = xr.DataArray(values, coords, ("time", "lat", "lon"))
    inputs: dict[str, Any] = {"x": x, "n": x.copy(data=ARRAYS["i"])}
    path, output = tmp_path / "in.nc", tmp_path / "out.npy"
    xr.Dataset(inputs).to_netcdf(path)
    ndtile("eval", program, f"x={path}::x", f"n={path}::n", "-o", output)
    np.testing.assert_allclose(np.load(output), eval(program, inputs).values, 1e-10, strict=True)
