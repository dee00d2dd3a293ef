"""The arrays of the survey, and how each peer runs a program on one."""

import warnings
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from survey_cases import Case, Trial, Work

ODD = (2999, 3407)
DASK_CHUNK = "8MiB"
# How far `float32` and `float64` answers may differ. NumPy adds `float32` in its own precision.
TOLERANCE = {4: 5e-3, 8: 1e-8}


def uniform(shape: tuple[int, ...], dtype: str = "f8", top: float = 1) -> Any:
    return (np.random.default_rng(7).random(shape) * top).astype(dtype)


def with_gaps() -> Any:
    values = uniform(ODD, "f4")
    return np.where(np.random.default_rng(8).random(ODD) < 0.6, np.float32("nan"), values)


def field() -> Any:
    return np.round(uniform((4001, 5003), "f4", 64)) / 8


INPUTS: dict[str, Callable[[], Any]] = {
    "f64": partial(uniform, ODD),
    "f32": partial(uniform, (4099, 3907), "f4"),
    "c128": lambda: uniform((2003, 2111)) * np.exp(1j * uniform((2003, 2111), top=6)[::-1]),
    "i64": partial(uniform, ODD, "i8", 1e6),
    "i32": partial(uniform, (4099, 3907), "i4", 1000),
    "i16": partial(uniform, (211, 307, 401), "i2", 3000),
    "u8": partial(uniform, (6007, 7001), "u1", 256),
    "bool": lambda: uniform((6007, 7001), "f4") < 0.3,
    "nan": with_gaps,
    "line": partial(uniform, (10_000_019,)),
    "tall": partial(uniform, (3_333_331, 3)),
    "flat": partial(uniform, (3, 3_333_331)),
    "rows20": partial(uniform, (500_009, 20)),
    "rank6": partial(uniform, (19, 21, 17, 23, 11, 9), "f4"),
    "image": partial(uniform, (2003, 2111), "f4"),
    "volume": partial(uniform, (101, 211, 223), "u2", 4000),
    "matrix": partial(uniform, (1201, 1201)),
    "stack": partial(uniform, (30_011, 16, 16)),
    "small": partial(uniform, (101, 103)),
}
# Files of `field`, which every side opens inside the timing, with their chunks.
STORED: dict[str, tuple[int, int] | None] = {
    "tiny.zarr": (50, 50),
    "strips.zarr": (1, 5003),
    "odd.zarr": (777, 555),
    "whole.zarr": (4001, 5003),
    "plain.h5": None,
    "gzip.h5": (300, 300),
    "field.npy": None,
    "field.tif": None,
}


def make(name: str, path: Path) -> None:
    import h5py
    import tifffile
    import zarr

    values, chunks = INPUTS.get(name, field)(), STORED.get(name)
    if path.suffix == ".zarr":
        codec = zarr.codecs.BloscCodec(cname="lz4", shuffle="shuffle")
        zarr.create_array(path, data=values, chunks=chunks, compressors=codec)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.create_dataset("x", data=values, chunks=chunks, compression=chunks and 1)
    elif path.suffix == ".tif":
        tifffile.imwrite(path, values, compression="zlib", rowsperstrip=64)
    else:
        np.save(path, values)


def readers(path: Path) -> dict[str, Work]:
    import dask.array as da
    import h5py
    import tensorstore
    import tifffile
    import zarr

    zarr.config.set({"codec_pipeline.path": "zarrs.ZarrsCodecPipeline"})
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    by_suffix: dict[str, dict[str, Work]] = {
        ".zarr": {
            "zarrs": lambda: zarr.open_array(path)[...],
            "tensorstore": lambda: tensorstore.open(spec).result().read().result(),
            "dask": lambda: da.from_zarr(path, chunks="auto"),
        },
        ".h5": {"h5py": lambda: h5py.File(path)["x"][...]},
        ".npy": {"numpy": lambda: np.load(path, mmap_mode="c")},
        ".tif": {"tifffile": lambda: tifffile.imread(path, maxworkers=2)},
    }
    return by_suffix[path.suffix]


@lru_cache(maxsize=1)
def names() -> dict[str, Any]:
    import bottleneck
    import numexpr
    import scipy.fft
    import scipy.linalg
    import scipy.ndimage

    others = {"bn": bottleneck, "ne": numexpr.evaluate, "sfft": scipy.fft, "sla": scipy.linalg}
    others |= {"convolve": scipy.ndimage.convolve}
    return {**vars(scipy.ndimage), **vars(np), "np": np, **others}


def run(program: str, scope: dict[str, Any]) -> Any:
    *statements, last = program.split("; ")
    exec("\n".join(statements), scope)
    answer = eval(last, scope)
    if hasattr(answer, "compute"):
        return answer.compute()
    # A view has done no work yet.
    is_view = isinstance(answer, np.ndarray) and np.may_share_memory(answer, scope["x"])
    return np.array(answer, order="C") if is_view else answer


def on_numpy(program: str, x: Work) -> Any:
    with warnings.catch_warnings(action="ignore"):
        return run(program, {**names(), "x": x()})


def on_jax(program: str, x: Any) -> Work:
    import jax

    jax.config.update("jax_enable_x64", True)
    scope = {**vars(jax.numpy), "np": jax.numpy}
    compiled, held = jax.jit(lambda x: run(program, {**scope, "x": x})), jax.device_put(x)
    return lambda: compiled(held).block_until_ready()


def on_dask(program: str, x: Any) -> Work:
    import dask.array as da

    blocks = da.from_array(x, chunks=DASK_CHUNK).persist()
    return lambda: run(program, {**vars(da), "np": da, "x": blocks})


def peers(case: Case, path: Path) -> Iterator[tuple[str, Work]]:
    if case.input in STORED:
        for name, reader in readers(path).items():
            yield name, partial(on_numpy, case.program, reader)
        return
    x = np.load(path)
    if "numpy" in case.peers:
        yield "numpy", partial(on_numpy, case.program, lambda: x)
    for number, spelling in enumerate(case.spellings):
        yield f"spelling {number + 1}", partial(on_numpy, spelling, lambda: x)
    for name, peer in (("jax", on_jax), ("dask", on_dask)):
        if name in case.peers:
            yield name, peer(case.program, x)


def agrees(path: Path, expected: Any) -> bool:
    found, expected = np.load(path), np.asarray(expected)
    if found.shape != expected.shape or expected.dtype.kind not in "fc":
        return bool(np.array_equal(found, expected))
    tolerance = TOLERANCE[min(found.real.itemsize, expected.real.itemsize)]
    finite = np.abs(expected[np.isfinite(expected)])
    scale = finite.mean() if finite.size else 0
    return bool(np.allclose(found, expected, tolerance, tolerance * scale, equal_nan=True))


def trial(case: Case, folder: Path) -> Trial:
    path = folder / (case.input if case.input in STORED else f"{case.input}.npy")
    if not path.exists():
        make(case.input, path)
    x = f"open({str(path)!r})" + ("" if case.input in STORED else ".persist()")
    *statements, last = case.program.split("; ")
    prepared = "; ".join(statements) + "\n"
    kept = f"({last}).persist()"
    answer = folder / "scratch" / "answer.npy"
    return Trial(
        # As the peers do, it warms up in the process that is timed.
        timed=[f"x = {x}\n{prepared}warm = {kept}; warm = 0\n{prepared}{kept}"],
        cold=[f"x = {x}\n{prepared}{kept}"],
        checked=[f"x = {x}; {case.program}", "-o", answer, "--overwrite"],
        peers=partial(peers, case, path),
        agrees=partial(agrees, answer),
    )
