"""Dimensions, coordinates and attributes, both ways between ndtile and xarray."""

import json
from pathlib import Path
from typing import Any

import netCDF4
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


def described(days: list[int]) -> Any:
    """A variable with bounds, a grid mapping and global attributes."""
    time = np.datetime64("2007-03-01", "ns") + np.array(days, "m8[D]")
    variables = {
        "t": (("time", "x"), np.outer(days, [1.0, 2.0, 3.0]), {"grid_mapping": "crs"}),
        "time_edges": (("time", "side"), np.stack([time, time + np.timedelta64(1, "D")], 1)),
        "x_edges": (("x", "side"), [[0.0, 2.0], [2.0, 4.0], [4.0, 6.0]]),
        "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
    }
    coordinates = {
        "time": ("time", time, {"bounds": "time_edges"}),
        "x": ("x", [1.0, 3.0, 5.0], {"bounds": "x_edges"}),
    }
    dataset = xr.Dataset(variables, coordinates, {"title": "Described"})
    dataset["time"].encoding["units"] = f"days since 2007-03-{days[0] + 1:02}"
    return dataset


@pytest.mark.parametrize("kind", LABELLED)
def test_bounds_mappings_and_global_attributes_follow_a_result(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    path = write(described([0, 1, 2]), tmp_path, kind, "in1")
    later = write(described([3, 4]), tmp_path, kind, "in2")
    joined = tmp_path / f"joined{extension}"
    pattern = f"x={tmp_path}/in?{extension}"
    ndtile("eval", "x.sel(x=[5, 1, 3])[1:]", pattern, "-o", joined, *options)
    xr.testing.assert_identical(load_dataset(joined), described([1, 2, 3, 4]).sel(x=[5, 1, 3]))

    ndtile("eval", "x", f"x={later}", "-o", path, "--append", "time")
    ndtile("eval", "x * 1", f"x={path}", "-o", path, "--overwrite", *options)
    expected = described([0, 1, 2, 3, 4])
    xr.testing.assert_identical(load_dataset(path), expected)
    with pytest.raises(AssertionError, match="already"):
        ndtile("convert", later, path, "--append", "time")

    ndtile("eval", "x.max('time')[1]", f"x={path}", "-o", path, "--overwrite", *options)
    found = load_dataset(path)
    assert set(found.variables) == {"t", "x", "x_edges", "crs"}
    assert list(found["x_edges"]) == [2, 4]
    assert found.attrs == expected.attrs


@pytest.mark.parametrize("kind", LABELLED)
def test_text_grows(tmp_path: Path, kind: str) -> None:
    extension, options = FORMATS[kind]
    expected, path = weather(), tmp_path / f"out{extension}"
    expected["station"].attrs["long_name"] = "Town"
    first = expected.isel(station=slice(2))
    if kind == "nc":
        first.to_netcdf(path, engine="netcdf4", unlimited_dims=["station"])
    else:
        path = write(first, tmp_path, kind, "out")
    last = write(expected.isel(station=slice(2, 3)), tmp_path, kind)
    ndtile("convert", last, path, "--append", "station", *options)
    xr.testing.assert_identical(load_dataset(path), expected)
    with pytest.raises(AssertionError, match='"Bergen" already'):
        ndtile("convert", last, path, "--append", "station")


@pytest.mark.parametrize("kind", CONTAINERS)
def test_nested_groups_convert(tmp_path: Path, kind: str) -> None:
    def tree(times: slice) -> Any:
        part = weather().isel(time=times)
        groups = {"/": xr.Dataset(attrs={"title": "Top"}), "a": xr.Dataset(attrs={"level": 1})}
        groups["notes/orbit"] = xr.Dataset(attrs={"number": 7})
        return xr.DataTree.from_dict({**groups, "a/b": part, "c": part.isel(station=[0])})

    extension, options = FORMATS[kind]
    path = tmp_path / f"out{extension}"
    for times, flags in [
        (slice(1), []),
        (slice(4), ["--overwrite"]),
        (slice(4, 6), ["--append", "time"]),
    ]:
        tree(times).to_netcdf(tmp_path / "in.nc", engine="netcdf4")
        ndtile("convert", tmp_path / "in.nc", path, *flags, *options)
    with xr.open_datatree(path, engine="zarr" if extension == ".zarr" else "netcdf4") as found:
        xr.testing.assert_identical(found, tree(slice(6)))
    ndtile("convert", path, tmp_path / "back.nc")
    with xr.open_datatree(tmp_path / "back.nc", engine="netcdf4") as found:
        assert found["notes/orbit"].attrs == {"number": 7}


def test_the_classic_model_takes_no_groups_or_strings(tmp_path: Path) -> None:
    path, x = tmp_path / "classic.nc", 'arange(2).with_dims("x")'
    xr.Dataset({"a": ("y", [1.0])}).to_netcdf(path, format="NETCDF4_CLASSIC")
    for program, name in [(x, "group/b"), (f'{x}.assign_coords(x=["p", "q"])', "b")]:
        with pytest.raises(AssertionError, match="classic model has no"):
            ndtile("eval", program, "-o", f"{path}::{name}")
    ndtile("eval", x, "-o", f"{path}::b")
    assert load_dataset(path)["b"].values.tolist() == [0, 1]


def test_short_record_variables_are_padded(tmp_path: Path) -> None:
    path, copy = tmp_path / "short.nc", tmp_path / "copy.zarr"
    with netCDF4.Dataset(path, "w") as file:
        file.createDimension("time", None)
        file.createDimension("x", 3)
        file.createVariable("long", "f8", ("time",))[:9] = 1
        file.createVariable("marked", "f4", ("time", "x"), fill_value=-1, chunksizes=(4, 2))[:5] = 2
        file.createVariable("zipped", "i2", ("time", "x"), zlib=True, chunksizes=(4, 2))[:2] = 3
        file.createVariable("empty", "u1", ("time",), fill_value=False)
        file.createVariable("text", str, ("time",))[0] = "a"
    expected = load_dataset(path)
    for name in ["long", "marked", "zipped", "empty"]:
        np.testing.assert_array_equal(load_with_ndtile(path, name), expected[name], strict=True)
    ndtile("convert", path, copy)
    xr.testing.assert_equal(load_dataset(copy), expected)


@pytest.mark.parametrize("version", [2, 3])
def test_packing_in_zarr_is_read_as_xarray_reads_it(tmp_path: Path, version: int) -> None:
    dataset = xr.Dataset({"a": ("x", [0.1, np.nan, 0.3])})
    encoding = {"a": {"dtype": "u2", "scale_factor": np.float32(0.1), "_FillValue": 0}}
    theirs, ours, source = (tmp_path / name for name in ["theirs.zarr", "ours.zarr", "in.nc"])
    dataset.to_zarr(theirs, zarr_format=version, encoding=encoding)
    dataset.to_netcdf(source, engine="netcdf4", encoding=encoding)
    ndtile("eval", f"open('{source}', raw=True)", "-o", ours, "--zarr-format", version)
    expected = load_dataset(theirs)["a"].values
    assert np.isnan(expected[1])
    for found in [load_dataset(ours)["a"].values, *map(load_with_ndtile, [theirs, ours])]:
        np.testing.assert_array_equal(found, expected, strict=True)


def test_sel_takes_lists_as_xarray_does(tmp_path: Path) -> None:
    source, path = write(weather(), tmp_path, "nc"), tmp_path / "out.nc"
    for labels in [
        "station=['Bergen', 'Oslo'], time=['2007-03-05', '2007-03', '2007-03-03']",
        "station=['Oslo']",
        "time=['2007-03-02T20', '2001-01-01T00'], method='nearest'",
    ]:
        ndtile("eval", f"x.sel({labels})", f"x={source}::rain", "-o", path, "--overwrite")
        expected = eval(f"x.sel({labels})", {"x": weather()["rain"]})
        xr.testing.assert_equal(load_dataset(path)["rain"], expected)
    with pytest.raises(AssertionError, match='has no "Rome"'):
        ndtile("eval", "x.sel(station=['Oslo', 'Rome'])", f"x={source}::rain")


def test_sel_reads_a_coordinate_within_the_limit(tmp_path: Path) -> None:
    labelled = "arange(9_000_000).with_dims('i').assign_coords(i=arange(9_000_000) * 2)"
    path, stats = tmp_path / "out.npy", tmp_path / "stats.json"
    program = f"{labelled}.sel(i=slice(15_000_000, 15_000_004))"
    ndtile("eval", program, "-o", path, "--memory", "8MiB", "--stats", stats)
    assert list(np.load(path)) == [7_500_000, 7_500_001, 7_500_002]
    assert 1 << 20 < json.loads(stats.read_text())["peak_bytes"] <= 8 << 20
