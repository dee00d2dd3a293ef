"""Dimensions, coordinates and attributes, both ways between ndtile and xarray."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
import xarray as xr
from programs import CONTAINERS, FORMATS, assert_same, load_dataset, load_with_ndtile, ndtile, ramp

LABELLED = [kind for kind in CONTAINERS if kind != "h5"]


def weather() -> Any:
    rain = ramp((6, 3), "f4")
    rain[1, 1] = np.nan
    variables = {
        "rain": (("time", "station"), rain, {"units": "mm", "levels": [1, 2]}),
        "count": (("time", "station"), ramp((6, 3), "i2")),
    }
    coordinates = {
        "time": np.arange("2007-03-01", "2007-03-07", dtype="M8[D]").astype("M8[ns]"),
        "station": np.array(["Oslo", "Tromsø", "Bergen"], object),
        "height": ("station", [0.0, 100.0, 12.0]),
    }
    return xr.Dataset(variables, coordinates, {"title": "Weather"})


def write(dataset: Any, folder: Path, kind: str, stem: str = "in") -> Path:
    path = folder / f"{stem}{FORMATS[kind][0]}"
    encoding = {"rain": {"_FillValue": -9.0}} if "rain" in dataset else {}
    if kind == "nc":
        dataset.to_netcdf(path, engine="netcdf4", encoding=encoding, unlimited_dims=["time"])
    else:
        dataset.to_zarr(path, zarr_format=int(kind[-1]), encoding=encoding)
    return path


@pytest.mark.parametrize("source", LABELLED)
@pytest.mark.parametrize("kind", CONTAINERS)
def test_a_dataset_survives_conversion(tmp_path: Path, source: str, kind: str) -> None:
    extension, options = FORMATS[kind]
    path = tmp_path / f"out{extension}"
    ndtile("convert", write(weather(), tmp_path, source), path, "--chunks", "4,2", *options)
    found = load_dataset(path)
    xr.testing.assert_identical(found, weather())
    assert found["count"].dtype == "i2"
    assert_same(load_with_ndtile(path, "count"), weather()["count"].values)
    np.testing.assert_array_equal(load_with_ndtile(path, "rain"), weather()["rain"].values)


@pytest.mark.parametrize("kind", LABELLED)
def test_a_result_keeps_its_labels_and_replaces_its_input(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    source, path = write(weather(), tmp_path, kind), tmp_path / f"out{extension}"
    ndtile("eval", "x[1:]", f"x={source}::rain", "-o", path, *options)
    ndtile("eval", "x * 20", f"x={path}", "-o", path, "--overwrite", *options)
    (found,) = load_dataset(path).values()
    xr.testing.assert_equal(found, weather()["rain"][1:] * 20)


@pytest.mark.parametrize("kind", LABELLED)
def test_a_member_joins_xarrays_dataset(tmp_path: Path, kind: str) -> None:
    path = write(weather(), tmp_path, kind)
    ndtile("eval", "x * 2", f"x={path}::count", "-o", f"{path}::twice")
    found = load_dataset(path)
    xr.testing.assert_identical(found.drop_vars("twice"), weather())
    xr.testing.assert_equal(found["twice"], weather()["count"] * 2)


@pytest.mark.parametrize("kind", LABELLED)
def test_an_append_and_a_region_in_xarrays_dataset(tmp_path: Path, kind: str) -> None:
    expected = weather()
    path = write(expected.isel(time=slice(4)), tmp_path, kind)
    later = write(expected.isel(time=slice(4, 6)), tmp_path, kind, "later")
    ndtile("convert", later, path, "--append", "time")
    xr.testing.assert_identical(load_dataset(path), expected)
    ndtile("eval", "x[1:3] + 1", f"x={path}::rain", "-o", f"{path}::rain", "--region", "1,0")
    expected["rain"].values[1:3] += 1
    xr.testing.assert_identical(load_dataset(path), expected)


@pytest.mark.parametrize("kind", LABELLED)
def test_a_write_that_contradicts_or_drops_other_arrays_is_refused(
    tmp_path: Path, kind: str
) -> None:
    expected = weather()[["rain"]]
    path = write(expected, tmp_path, kind)
    for program, output in [
        ("arange(3)", f"{path}::time"),
        ("ones(99).with_dims('time')", f"{path}::longer"),
        ("ones(2)", path),
    ]:
        with pytest.raises(AssertionError, match=r"refusing|dimension|coordinate"):
            ndtile("eval", program, "-o", output, "--overwrite")
    xr.testing.assert_identical(load_dataset(path), expected)
