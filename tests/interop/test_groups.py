"""Groups, periods, windows and histograms, against xarray and NumPy."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from oracle import check
from programs import ndtile

TIGHT = ("--memory", "2MiB")
RANDOM = np.random.default_rng(5)


def field(
    folder: Path, calendar: str = "standard", start: str = "1999-11-17T05", gaps: float = 0.01
) -> xr.DataArray:
    """Writes two years of uneven times, with a gap of months and some NaN."""
    times = xr.date_range(start, periods=700, freq="31h", calendar=calendar)
    times = times[np.r_[0:200, 300:700]]
    values = RANDOM.normal(size=(len(times), 6, 10))
    values[RANDOM.random(values.shape) < gaps] = np.nan
    coordinates = {
        "time": times,
        "lat": np.arange(6.0),
        "lon": np.arange(10) * 3,
        "region": (("lat", "lon"), RANDOM.choice([-4, 7, 10**12], (6, 10))),
    }
    x = xr.DataArray(values, coordinates, ("time", "lat", "lon"), "x")
    x.to_zarr(folder / "x.zarr", encoding={"x": {"chunks": (23, 6, 10)}}, consolidated=False)
    return x


def agree(folder: Path, x: xr.DataArray, programs: list[str]) -> None:
    """Values, dimensions and the coordinates of dimensions are xarray's."""
    outputs = [folder / f"result{number}.zarr" for number in range(len(programs))]
    text = ", ".join(f'({program}).rename("y")' for program in programs) + ","
    options = [word for output in outputs for word in ("-o", output)]
    ndtile("eval", text, f"x={folder}/x.zarr::x", *options, "--memory", "16MiB")
    for program, output in zip(programs, outputs, strict=True):
        result, expected = (
            xr.open_zarr(output, consolidated=False).y,
            eval(program, {"x": x, "xr": xr}),
        )
        assert result.dims == expected.dims, program
        np.testing.assert_allclose(result, expected, atol=1e-12, err_msg=program)
        for name in expected.dims:
            assert result[name].values.tolist() == expected[name].values.tolist() or (
                (result[name] == expected[name].values).all()
            ), program


@pytest.mark.parametrize("calendar", ["standard", "noleap", "360_day", "all_leap", "julian"])
def test_fields_and_periods(tmp_path: Path, calendar: str) -> None:
    fields = ["year", "month", "day", "dayofyear", "dayofweek", "days_in_month", "hour"]
    rules = ["5D", "MS", "2ME", "QS-DEC", "YE"]
    if calendar == "standard":
        fields += ["quarter"]
        rules += ["50h", "7h", "D", "W", "2W-WED", "5MS", "QE", "2QE-JAN", "YS", "2YS-JUL"]
    programs = [f"x.time.dt.{name}" for name in fields]
    programs += [f'x[:, 0].resample(time="{rule}").sum(skipna=True)' for rule in rules]
    agree(tmp_path, field(tmp_path, calendar), programs)


def test_the_change_of_calendar(tmp_path: Path) -> None:
    x = field(tmp_path, start="1582-09-20")
    agree(tmp_path, x, ["x.time.dt.day", "x.time.dt.dayofweek", 'x["time.month"]'])


def test_groups(tmp_path: Path) -> None:
    names = ["sum", "prod", "mean", "var", "std", "min", "max"]
    programs = [
        f'x.groupby("time.month").{name}(skipna={skips})'
        for name in names
        for skips in (False, True)
    ]
    programs += [
        'x.groupby("time.season").count()',
        'x.groupby(x.time.dt.hour).std("time", ddof=1, skipna=True)',
        'x.groupby("region").mean(skipna=True)',
        '(x > 2).groupby("region").any()',
        '(x > -2).groupby((x.lat % 2).rename("odd")).all()',
        'x.groupby("time.season") - x.groupby("time.season").mean(skipna=True)',
        'x[40:90].groupby("time.month") / x.groupby("time.month").max(skipna=True)',
        'x.groupby("region") - x.groupby("region").mean(skipna=True)',
        'x - x.groupby("time.month").mean(skipna=True).sel(month=x.time.dt.month)',
    ]
    agree(tmp_path, field(tmp_path), programs)


def test_masks_and_missing_values(tmp_path: Path) -> None:
    programs = [
        "x.sel(time=x.time.dt.month.isin([12, 1, 2]))",
        "x.sel(lat=[True, False, True, False, False, True])",
        "x.where(x > 0).fillna(x.lat)",
        "x.where(x.lon > 6, -1)",
        "x.where((x.lat > 1) & (x.region == 7), drop=True)",
        "xr.where(x.isnull(), 0, x.notnull() * 2)",
        'x.count(["time", "lon"])',
        'x.dropna("time")',
        'x.where(x.lat < 4).dropna("lat", how="all")',
        'x.where(x.lat < 4).idxmax("lon")',
        'x.idxmin("lat")',
        'x.assign_coords(lon=(x.lon + 15) % 30 - 15).sortby("lon").sel(lon=slice(-6, 6))',
        "x.sortby(x.lat, ascending=False)",
        'x.rename({"lat": "lon", "lon": "lat"}).rename(region="basin")',
        'xr.concat([x[:5], x[9:]], dim="time")',
    ]
    agree(tmp_path, field(tmp_path), programs)


@pytest.mark.parametrize("calendar", ["standard", "360_day"])
def test_trends_and_correlations(tmp_path: Path, calendar: str) -> None:
    line = 'x.polyfit("time", 1).polyfit_coefficients'
    programs = [
        f"{line}.sel(degree=1) * 1e16",
        f"{line}.sel(degree=0)",
        f"x - xr.polyval(x.time, {line})",
        'xr.corr(x, x[:, 0, 0], dim="time")',
        'xr.corr(x[:, 0, 0], x.where(x.lat > 0), dim="time")',
        'xr.cov(x, x**3, dim=["lat", "lon"])',
    ]
    agree(tmp_path, field(tmp_path, calendar), programs)


def test_moving_medians(tmp_path: Path) -> None:
    programs = [
        "x.rolling(time=5).median()",
        "x.rolling(lon=3, center=True).median(skipna=True)",
        "x.rolling(time=6).median()",
        "x.rolling(time=4, center=True, min_periods=2).median(skipna=True)",
        "x.rolling(lon=9, center=True, min_periods=1).median(skipna=True)",
    ]
    agree(tmp_path, field(tmp_path), programs)


def test_moving_quantile_of_a_long_series(tmp_path: Path) -> None:
    x = np.random.default_rng(3).integers(0, 5000, 200_003) / 8
    x[::7] = np.nan

    def reference(x: Any) -> Any:
        return pd.Series(x).rolling(1000, min_periods=3).quantile(0.25).to_numpy()

    program = "x.rolling(1000, axis=0, min_periods=3).nanquantile(0.25)"
    check(tmp_path, program, 30_000, "--memory", "8MiB", reference=reference, rtol=1e-14, x=x)


def test_quantiles_and_cells(tmp_path: Path) -> None:
    programs = [
        'x.groupby("time.season").median(skipna=False)',
        'x.groupby("region").quantile(0.3, skipna=True)',
        'x.resample(time="QS").median(skipna=True)',
        "x.coarsen(lon=5).median()",
        "x.coarsen(lat=2, lon=5).mean()",
        'x.coarsen(time=7, lon=3, boundary="trim").var()',
        'x.coarsen(lat=4, lon=3, boundary="pad").max()',
    ]
    agree(tmp_path, field(tmp_path, gaps=0), programs)


def test_windows(tmp_path: Path) -> None:
    programs = [
        f"x.rolling({window}).{name}"
        for window in ["time=30", "lon=4, center=True", "lat=3, center=True, min_periods=2"]
        for name in ["mean(skipna=True)", "std(skipna=True)", "min(skipna=True)", "count()"]
    ]
    agree(tmp_path, field(tmp_path), programs)


def test_a_long_table(tmp_path: Path) -> None:
    x, program = (
        field(tmp_path),
        'x.groupby("region").mean(skipna=True).to_dataframe().reset_index()',
    )
    ndtile("eval", program, f"x={tmp_path}/x.zarr::x", "-o", tmp_path / "out.parquet")
    result = pd.read_parquet(tmp_path / "out.parquet")
    pd.testing.assert_frame_equal(result, eval(program, {"x": x}), check_dtype=False)


@pytest.mark.parametrize("dtype", ["float32", "int16"])
@pytest.mark.parametrize(
    "program",
    [
        "np.histogram(x, 7)[0]",
        "np.histogram(x, 7)[1]",
        "np.histogram(x / 10, 30, (-0.3, 2.7))[0]",
        "np.histogram(x, [-3, 0, 0, 1, 25], weights=w)[0]",
        "np.histogram(x, 13, weights=w, density=True)[0]",
        "np.histogram(x[:0], 2)[1]",
        "np.histogram2d(x[0], w[0], (5, 3), density=True)[0]",
        "np.bincount(abs(x[0]).astype(int), w[0], 90)",
    ],
)
def test_histograms(tmp_path: Path, program: str, dtype: str) -> None:
    x: Any = RANDOM.integers(-20, 40, (200, 300)).astype(dtype)
    rtol = 1e-12 if "w" in program else 0
    check(tmp_path, program, (33, 70), *TIGHT, rtol=rtol, x=x, w=RANDOM.random(x.shape))
