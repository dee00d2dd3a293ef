"""Complex arrays against NumPy, and their files against each format's own library."""

import subprocess
from pathlib import Path

import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr
import zarr
from oracle import check
from programs import (
    FORMATS,
    Array,
    assert_same,
    command,
    load,
    load_with_ndtile,
    ndtile,
    open_tensorstore,
    save,
)

pytestmark = pytest.mark.filterwarnings("ignore")
DTYPES = ["c8", "c16"]
FUNCTIONS = [
    "sqrt",
    "exp",
    "exp2",
    "log",
    "log2",
    "log10",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "arcsin",
    "arccos",
    "arctan",
    "arcsinh",
    "arccosh",
    "arctanh",
    "abs",
    "angle",
    "sign",
    "conj",
    "negative",
    "rint",
    "isnan",
    "isinf",
    "isfinite",
    "nan_to_num",
]


def numbers(shape: tuple[int, ...], dtype: str, seed: int = 0) -> Array:
    re, im = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(re + 1j * im).astype(dtype)


def specials(dtype: str) -> Array:
    """Every pairing of zeros, branch points, extremes, infinities and NaN."""
    info = np.finfo(dtype)
    sizes = [0, info.tiny, 1e-9, 0.3, 1, 2.5, 30, 710, info.max, np.inf]
    parts = np.array([*sizes, *(-float(size) for size in sizes), np.nan], info.dtype)
    grid = np.empty((len(parts), len(parts)), dtype)
    grid.real, grid.imag = parts[:, None], parts
    return grid


def evaluate(folder: Path, programs: list[str], z: Array) -> list[Array]:
    np.save(folder / "z.npy", z)
    outputs = [folder / f"{index}.npy" for index in range(len(programs))]
    options = [word for output in outputs for word in ("-o", output)]
    ndtile("eval", ", ".join(programs), f"z={folder / 'z.npy'}", *options)
    return [np.load(output) for output in outputs]


@pytest.mark.parametrize("dtype", DTYPES)
def test_functions_on_special_values(tmp_path: Path, dtype: str) -> None:
    z, info = specials(dtype), np.finfo(dtype)
    programs = [f"np.{name}(z)" for name in FUNCTIONS] + ["z / (2 - 3j)", "z / 0", "z / z.T"]
    wrong = []
    for program, found in zip(programs, evaluate(tmp_path, programs, z), strict=True):
        expected = eval(program)
        assert found.dtype == expected.dtype, program
        # Its argument times ln 2 is rounded.
        usable = (abs(z) < 3) | (program != "np.exp2(z)")
        # NumPy's length overflows.
        usable &= np.isfinite(abs(z)) | ~np.isfinite(z) | (program != "np.sign(z)")
        for part in (np.real, np.imag):
            a, b = part(found).astype("f8"), part(expected).astype("f8")
            close = np.isclose(a, b, rtol=8 * info.eps, atol=8 * info.tiny, equal_nan=True)
            # C leaves open the sign of an infinity beside a NaN.
            close |= np.isnan(expected) & (abs(a) == abs(b))
            bad = usable & ~close
            wrong += [
                (program, *it) for it in zip(z[bad][:3], found[bad], expected[bad], strict=False)
            ]
    assert not wrong, "\n".join(" ".join(map(str, it)) for it in wrong)


@pytest.mark.parametrize("dtype", DTYPES)
def test_expressions(tmp_path: Path, dtype: str) -> None:
    z = numbers((20, 20), dtype)
    z[3, 4], z[5, 6], z[7, 8] = complex(1, np.nan), 0, 3
    programs = [
        *(f"np.{name}(z)" for name in ["expm1", "log1p", "square", "real", "imag", "isreal"]),
        *(
            f"z ** {power}"
            for power in [0, 1, 2, 7, -3, 0.5, 2.5, 1j, "z.T", "np.rint(z.real * 3)"]
        ),
        *(f"z.{name}(axis=0)" for name in ["sum", "prod", "mean", "var", "std", "any", "all"]),
        *(f"np.nan{name}(z, axis=1)" for name in ["sum", "prod", "mean", "var", "std"]),
        *(f"z.astype('{target}')" for target in ["c8", "c16", "f4", "?"]),
        *(f"z[:0].{name}(axis=0)" for name in ["sum", "prod", "mean", "var"]),
        "2 ** z",
        "z * z.T.conj() - 1.5 / z[0] + z.real[:, :1]",
        "np.exp(2j * np.pi * z.real)",
        "np.where(z.imag > 0, z, 1 - 1j)",
        "np.concatenate([z, z.real])",
        "np.isclose(z, 3 + 1e-9j)",
        "np.float_power(z, 2)",
        "np.angle(z, deg=True)",
        "np.array([1, 2j]) * z[:, :2]",
        "np.arange(4, dtype=complex) + np.full(4, 1j)",
        "z.round(1)",
        "z == 3",
        "z != z.T",
        "np.exp(z[:0])",
    ]
    for program, found in zip(programs, evaluate(tmp_path, programs, z), strict=True):
        expected = eval(program)
        rtol = 100 * float(np.finfo(dtype).eps)
        np.testing.assert_allclose(found, expected, rtol, rtol, err_msg=program, strict=True)


def test_out_of_core(tmp_path: Path) -> None:
    z = numbers((700, 700), "c16")
    program = "(z - z.mean(axis=0)) * z.T"
    check(tmp_path, program, (1, 700), "--memory", "6MiB", rtol=1e-13, z=z)


@pytest.mark.parametrize(
    "program",
    ["1j", "-1.5J", "(1 + 2j) / (3 - 4j)", "(1 + 1j) ** -2", "abs(3 + 4j)", "complex(1, -0.0)"],
)
def test_plain_numbers_print_as_in_python(program: str) -> None:
    done = subprocess.run(
        command("eval", "--", program), capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == repr(eval(program))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("shape", [(), (5, 7)])
def test_others_read_ours(tmp_path: Path, kind: str, dtype: str, shape: tuple[int, ...]) -> None:
    z, (suffix, options) = numbers(shape, dtype), FORMATS[kind]
    path = tmp_path / f"out{suffix}"
    save(z, path, *options)
    assert_same(load(path), z)
    assert_same(load_with_ndtile(path), z)
    if suffix == ".zarr":
        assert_same(open_tensorstore(path).read().result(), z)
    if suffix == ".nc":
        for engine, extra in [("h5netcdf", {}), ("netcdf4", {"auto_complex": True})]:
            assert_same(xr.load_dataarray(path, engine=engine, **extra).values, z)


@pytest.mark.parametrize("dtype", DTYPES)
def test_shards_and_updates(tmp_path: Path, dtype: str) -> None:
    z = numbers((5, 7), dtype)
    for name, options in [("a.zarr", ["--shards", "4,4"]), ("a.h5", ["--codec", "gzip"])]:
        save(z, tmp_path / name, *options)
        save(z[:2], tmp_path / name, "--append", "0")
        assert_same(load(tmp_path / name), np.concatenate([z, z[:2]]))


@pytest.mark.parametrize("dtype", ["<c8", ">c8", "<c16", ">c16"])
def test_we_read_others(tmp_path: Path, dtype: str) -> None:
    z, fill = numbers((5, 7), dtype), complex(np.inf, -2)
    z[4:] = fill
    np.save(tmp_path / "a.npy", np.asfortranarray(z))
    np.savez_compressed(tmp_path / "a.npz", z=z)
    endian = "big" if dtype[0] == ">" else "little"
    for name, options in {
        "v2.zarr": {"zarr_format": 2, "order": "F"},
        "v3.zarr": {"serializer": zarr.codecs.BytesCodec(endian=endian)},
        "shards.zarr": {"shards": (4, 6), "compressors": zarr.codecs.BloscCodec(shuffle="shuffle")},
    }.items():
        stored = zarr.create_array(
            tmp_path / name, shape=z.shape, dtype=dtype, chunks=(2, 3), fill_value=fill, **options
        )
        stored[:4] = z[:4]
    with h5py.File(tmp_path / "plain.h5", "w") as file:
        file["z"] = z
        file["z"].attrs["gain"] = 1 + 2j
    with h5py.File(tmp_path / "filtered.h5", "w") as file:
        filters = {"chunks": (2, 3), "shuffle": True, "compression": "gzip"}
        file.create_dataset("z", z.shape, dtype, fillvalue=fill, **filters)[:4] = z[:4]
    native = z.astype(dtype[1:])
    xr.DataArray(native, name="z").to_netcdf(tmp_path / "h5netcdf.nc", engine="h5netcdf")
    with netCDF4.Dataset(tmp_path / "netcdf4.nc", "w", auto_complex=True) as dataset:
        dimensions = [dataset.createDimension(*it) for it in zip("yx", z.shape, strict=True)]
        dataset.createVariable("z", native.dtype, dimensions)[...] = native
    for path in sorted(tmp_path.iterdir()):
        assert_same(load_with_ndtile(path), z)


@pytest.mark.parametrize("version", [2, 3])
def test_fill_values_mask_as_in_xarray(tmp_path: Path, version: int) -> None:
    z = numbers((6,), "c16")
    z[1], z[2] = np.nan, -9 + 1j
    encoding = {"z": {"_FillValue": -9 + 2j}}
    xr.Dataset({"z": ("x", z)}).to_zarr(tmp_path / "a.zarr", zarr_format=version, encoding=encoding)
    assert zarr.open_array(tmp_path / "a.zarr" / "z")[1] == -9 + 2j
    np.testing.assert_array_equal(load_with_ndtile(tmp_path / "a.zarr", "z"), z)
