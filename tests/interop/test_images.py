"""Filters and labels against SciPy, and TIFF files against what tifffile was given."""

import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import scipy
import tifffile
from oracle import check, run
from programs import Array, command, ndtile
from scipy import ndimage

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]


def noise(shape: tuple[int, ...], dtype: str = "float64") -> Array:
    values = np.random.default_rng(1).uniform(-100, 100, shape)
    return np.asarray(
        values > 0 if dtype == "bool" else values.astype(np.int64 if "int" in dtype else dtype)
    ).astype(dtype)


def agree(
    folder: Path, program: str, chunks: tuple[int, ...] | int, rtol: float = 0, **arrays: Array
) -> None:
    def reference(**arrays: Array) -> Any:
        return eval(program, {"np": np, "scipy": scipy, "ndimage": ndimage, **arrays})

    check(folder, program, chunks, "--memory", "4MiB", reference=reference, rtol=rtol, **arrays)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "call",
    [
        "gaussian_filter(x, (4, 0, 1.5)",
        "gaussian_filter(x, 1.2, order=(1, 2, 3), truncate=3",
        "uniform_filter(x, (20, 4, 7)",
        "minimum_filter(x, (2, 5, 6)",
        "maximum_filter1d(x, 11, axis=1",
        "median_filter(x, (3, 2, 3)",
        "convolve(x, w",
        "correlate(x, w",
        "convolve1d(x, [1, -2, 3, 5], axis=0",
    ],
)
def test_filters(tmp_path: Path, call: str, mode: str) -> None:
    program = f"ndimage.{call}, mode={mode!r}, cval=2.5)"
    agree(tmp_path, program, (2, 11, 40), 1e-12, x=noise((7, 21, 75)), w=noise((2, 3, 4)))


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint64", "float32"])
def test_dtypes(tmp_path: Path, dtype: str) -> None:
    x = noise((40, 70), dtype) if dtype != "uint64" else np.abs(noise((40, 70))).astype(dtype)
    picks = (
        "ndimage.median_filter(x, 3), ndimage.minimum_filter(x, 3), ndimage.maximum_filter(x, 4)"
    )
    agree(tmp_path, f"np.stack([{picks}, ndimage.median_filter(x, (1, 19))])", 32, x=x)
    floats = np.result_type(x, np.float32)
    expected = ndimage.gaussian_filter(x.astype(floats), 2)
    check(tmp_path, "gaussian_filter(x, 2)", 32, reference=lambda x: expected, rtol=1e-5, x=x)


def test_large_medians(tmp_path: Path) -> None:
    x = noise((40, 90, 2)) * 300
    for dtype in ["int16", "int64"]:
        agree(tmp_path, "ndimage.median_filter(x, (34, 33, 1))", 20, x=x.astype(dtype))
    agree(tmp_path, "ndimage.median_filter(x, 201)", 100, x=noise((3000,)))


@pytest.mark.parametrize("shape", [(), (0, 3), (1,), (2, 5)])
def test_tiny_arrays(tmp_path: Path, shape: tuple[int, ...]) -> None:
    agree(tmp_path, "scipy.ndimage.gaussian_filter(x, 0.75)", 1, 1e-12, x=noise(shape))
    if 0 not in shape:
        agree(tmp_path, "ndimage.label(x > 0)[0]", 1, x=noise(shape))


@pytest.mark.parametrize(
    ("shape", "structure", "least"),
    [
        ((200_003,), "None", -50),
        ((500, 701), "None", -15),
        ((30, 20_001), "np.ones((3, 3))", 15),
        ((300, 301), "[[1, 0, 1], [0, 1, 0], [1, 0, 1]]", 0),
        ((60, 70, 81), "None", 36),
        ((60, 70, 81), "ndimage.generate_binary_structure(3, 2)", 72),
        ((12, 13, 14, 75), "np.ones((3, 3, 3, 3))", 92),
    ],
)
def test_labels(tmp_path: Path, shape: tuple[int, ...], structure: str, least: int) -> None:
    x = noise(shape) > least
    labels, count = eval(f"ndimage.label(x, {structure})")
    program = f"labels, n = label(x, {structure}); where(x, labels, -n)"
    result = run(tmp_path, program, tuple(n // 3 for n in shape), "--memory", "4MiB", x=x)
    np.testing.assert_array_equal(result, np.where(x, labels, -count))


def read(folder: Path, path: object, program: str = "x") -> Array:
    output = folder / "read.npy"
    ndtile("eval", program, f"x={path}", "-o", output, "--overwrite")
    return np.asarray(np.load(output))


GREY = {"photometric": "minisblack"}
PLANAR = {"photometric": "rgb", "planarconfig": "separate"}


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((37, 50), "uint8", {"photometric": "miniswhite", "compression": "zlib"}),
        ((37, 50), "uint8", {"colormap": np.zeros((3, 256), "uint16"), "compression": "zlib"}),
        ((50,), "int64", {"compression": "zlib"}),
        ((5, 37, 51), "bool", {**GREY, "rowsperstrip": 5}),
        ((2, 5, 37, 50), "float16", {**GREY, "byteorder": ">", "tile": (16, 32)}),
        ((2, 1, 5, 37, 50), "int16", {**GREY, "byteorder": ">", "bigtiff": True}),
        ((5, 37, 50), "uint16", {"compression": "zlib", "predictor": True, "byteorder": ">"}),
        ((5, 37, 1), "int32", {"compression": "zlib", "rowsperstrip": 2}),
        ((5, 37, 50), "float64", {"metadata": None, "tile": (48, 64), "compression": "zlib"}),
        ((2, 37, 50, 3), "uint8", {"tile": (16, 16), "compression": "zlib", "predictor": True}),
        ((37, 50, 5), "uint16", {"photometric": "rgb", "planarconfig": "contig", "tile": (16, 16)}),
        ((2, 3, 37, 50), "uint16", {**PLANAR, "compression": "zlib", "rowsperstrip": 8}),
        ((2, 3, 37, 50), "uint16", {**PLANAR, "metadata": None}),
        ((4, 5, 2, 37, 50), "uint16", {"imagej": True, "compression": "zlib"}),
        ((4, 5, 2, 37, 50), "float32", {"imagej": True, "truncate": True}),
        ((6, 37, 50), "uint8", {"truncate": True}),
        ((2, 6, 5, 37, 50), "uint8", {"ome": True, "metadata": {"axes": "CTZYX"}}),
        ((2, 37, 50, 3), "uint8", {"ome": True, "photometric": "rgb"}),
        ((2000, 6, 7), "uint8", {"metadata": None, "compression": "zlib"}),
    ],
)
def test_tiff(tmp_path: Path, shape: tuple[int, ...], dtype: str, options: dict[str, Any]) -> None:
    path, values = tmp_path / "x.tif", noise(shape, dtype)
    tifffile.imwrite(path, values, **options)
    expected = values.astype("float32") if dtype == "float16" else values
    np.testing.assert_array_equal(read(tmp_path, path), expected, strict=True)


def test_a_volume_in_one_page_is_named(tmp_path: Path) -> None:
    path = tmp_path / "x.tif"
    tifffile.imwrite(path, noise((32, 32, 48), "uint16"), tile=(16, 16, 16), volumetric=True)
    done = subprocess.run(command("info", path), capture_output=True, text=True)
    assert "a volume (ImageDepth), which is not supported" in done.stderr


def test_tiff_pages_and_series(tmp_path: Path) -> None:
    path, values, other = tmp_path / "x.tif", noise((5, 30, 40), "uint16"), noise((2, 8, 9))
    with tifffile.TiffWriter(path) as file:
        for page in values:
            file.write(page)
            file.write(page[::2, ::2], subfiletype=1)
    np.testing.assert_array_equal(read(tmp_path, path, "x[1:, 3:9, 5:]"), values[1:, 3:9, 5:])
    tifffile.imwrite(path, other, append=True)
    np.testing.assert_array_equal(read(tmp_path, f"{path}::0"), values)
    np.testing.assert_array_equal(read(tmp_path, f"{path}::1"), other)


def test_tiff_files_stack_in_natural_order(tmp_path: Path) -> None:
    values = noise((12, 30, 40), "uint16")
    for number, page in enumerate(values):
        tifffile.imwrite(tmp_path / f"z{number}.tif", page, compression="zlib")
    ndtile("convert", tmp_path / "z*.tif", tmp_path / "x.zarr")
    np.testing.assert_array_equal(read(tmp_path, tmp_path / "x.zarr"), values, strict=True)
    np.testing.assert_array_equal(read(tmp_path, tmp_path / "z7*.tif"), values[7:8], strict=True)


def test_tiff_axes_have_names(tmp_path: Path) -> None:
    path, values = tmp_path / "x.tif", noise((4, 5, 30, 40), "uint16")
    tifffile.imwrite(path, values, imagej=True, metadata={"axes": "TZYX"})
    np.testing.assert_array_equal(read(tmp_path, path, "x.max('z')"), values.max(axis=1))


@pytest.mark.parametrize(
    "program",
    [
        "ndimage.binary_erosion(x > -80)",
        "ndimage.binary_dilation(x > 90, iterations=2)",
        "ndimage.binary_opening(x > -60, np.ones((1, 2, 3)))",
        "ndimage.binary_closing(x > 50, [[[1, 1, 0], [0, 1, 0]]], 2)",
        "ndimage.binary_fill_holes(x > -50)",
        "ndimage.binary_fill_holes(x[0, 1] > 50)",
        "ndimage.white_tophat(x.astype('uint16'), (1, 4, 5))",
    ],
)
def test_morphology(tmp_path: Path, program: str) -> None:
    agree(tmp_path, program, (3, 7, 8), x=noise((7, 20, 23), "int32"))


@pytest.mark.parametrize(
    "objects", ["", ", n", ", n, 3", ", n, range(1, 6)", ", n, [[4, 0], [2, 2]]"]
)
def test_measurements(tmp_path: Path, objects: str) -> None:
    x = noise((5, 9, 11))
    for name in [
        "sum_labels",
        "mean",
        "variance",
        "standard_deviation",
        "minimum",
        "maximum",
        "median",
    ]:
        program = f"ndimage.{name}(x{objects})"
        agree(tmp_path, program, 4, 1e-12, x=x, n=(x * 1000).astype(int) % 7)


def test_extremes_of_objects_keep_their_dtype(tmp_path: Path) -> None:
    x = (noise((5, 9, 11)) * 100).astype("uint16") + 1
    for name in ["minimum", "maximum"]:
        agree(tmp_path, f"ndimage.{name}(x, n, [2, 9, 1])", 4, 0, x=x, n=x % 7)


def test_tables_of_objects(tmp_path: Path) -> None:
    x = noise((6, 15, 17))
    labels, count = ndimage.label(x > 50)
    index = np.arange(1, count + 1)
    centres = "ndimage.center_of_mass(x, n, index)"
    agree(tmp_path, centres, 4, 1e-12, x=x, n=labels, index=index)

    sizes, boxes = np.bincount(labels.ravel())[1:], ndimage.find_objects(labels)
    columns = [
        index,
        sizes,
        ndimage.center_of_mass(np.ones(x.shape), labels, index),
        [[it.start for it in box] + [it.stop for it in box] for box in boxes],
        ndimage.mean(x, labels, index),
        ndimage.maximum(x, labels, index),
    ]
    names = ["label", "area", "centroid", "bbox", "intensity_mean", "max_intensity"]
    program = f"regionprops_table(remove_small_objects(label(x > 50)[0], 3), x, {names})"
    np.testing.assert_allclose(run(tmp_path, program, 4, x=x), np.column_stack(columns)[sizes >= 3])
    mask = run(tmp_path, "remove_small_objects(x > 50, min_size=3)", 4, x=x)
    np.testing.assert_array_equal(mask, np.isin(labels, index[sizes >= 3]), strict=True)
