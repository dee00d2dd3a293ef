"""Sorts, quantiles and scans agree with NumPy, in memory and out of core."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pytest
from oracle import check
from programs import Array

TIGHT = ("--memory", "2MiB")


def sample(shape: tuple[int, ...], dtype: str, holes: float = 0.1) -> Array:
    """Values with ties and, if they are floats, with NaN and both zeros."""
    rng = np.random.default_rng(5)
    if np.dtype(dtype).kind in "iu":
        bounds = np.iinfo(dtype)
        values = rng.integers(bounds.min, bounds.max, shape, dtype=dtype, endpoint=True)
        return np.where(rng.random(shape) < 0.2, values.max(initial=0), values)
    floats = rng.normal(size=shape) * (rng.random(shape) < 0.8)
    return np.asarray(np.where(rng.random(shape) < holes, np.nan, floats), dtype=dtype)


@pytest.mark.parametrize("dtype", ["?", "i1", "u4", "i8", "u8", "f4", "f8"])
def test_every_dtype(tmp_path: Path, dtype: str) -> None:
    x = sample((40, 7), dtype)
    for program in [
        "np.sort(x, axis=0)",
        "np.argsort(x, axis=None, kind='stable')",
        "np.unique(x)",
        "np.nanmedian(x, axis=0)",
        "np.nanquantile(x, 0.3, axis=0, method='nearest')",
        "np.maximum.accumulate(x)",
        "np.fmin.accumulate(x, axis=1)",
    ]:
        check(tmp_path, program, (9, 3), x=x)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    "program",
    [
        "np.quantile(x, 0.37, axis=1)",
        "np.quantile(x, [0.9, 0.1, 1], axis=(0, 2), keepdims=True)",
        "np.nanquantile(x, [0.9, 0.1], axis=0)",
        "np.nanpercentile(x, 33, axis=-1, method='midpoint')",
        "np.percentile(x, [10, 75], axis=1, method='lower')",
        "np.nanpercentile(x, np.linspace(0, 100, 9), method='higher')",
        "np.median(x, axis=(1,), keepdims=True)",
        "np.median(x[0, 0, 0])",
        "np.median(x[:0], axis=0)",
        "np.sort(x[:, :0])",
        "np.unique(x[:0])",
        "np.cumsum(x[:0])",
        "np.unique(x, return_inverse=True)[1]",
        "(x > np.nanquantile(x, 0.9, axis=0)).sum(axis=0)",
    ],
)
def test_bits_of_small_arrays(tmp_path: Path, program: str, dtype: str) -> None:
    check(tmp_path, program, (1, 6, 20), x=sample((30, 6, 20), dtype, holes=0.005))


@pytest.mark.parametrize(
    ("program", "shape", "dtype"),
    [
        ("np.sort(x)", (150_000,), "f8"),
        ("np.argsort(x, kind='stable')", (70_000,), "f4"),
        ("np.argsort(x, axis=0, kind='stable')", (20_000, 3), "u8"),
        ("np.sort(x, axis=None)", (300, 200), "i1"),
        ("np.nanquantile(x, [0, 0.25, 0.5, 0.999])", (300, 400), "f8"),
        ("np.nanquantile(x, np.linspace(0, 1, 70))", (40_000,), "f8"),
        ("np.nanmedian(x, axis=0)", (15_000, 5), "f4"),
        ("np.median(x)", (50_000,), "f4"),
        ("np.quantile(x, 0.6, method='lower')", (50_000,), "i8"),
        ("np.unique(x)", (30_000,), "f4"),
        ("np.unique(x, return_counts=True)[1]", (30_000,), "i8"),
        ("np.unique(x, return_counts=True)[1]", (300, 400), "u1"),
        ("np.cumsum(x)", (300, 400), "i2"),
        ("x.cumsum(0)", (20_000, 3), "u4"),
        ("np.cumsum(x, axis=0, dtype='int8')", (200, 300), "i1"),
        ("np.fmax.accumulate(x)", (50_000,), "f4"),
        ("np.minimum.accumulate(x)", (50_000,), "f8"),
    ],
)
def test_out_of_core(tmp_path: Path, program: str, shape: tuple[int, ...], dtype: str) -> None:
    chunks = (4_000,) if len(shape) == 1 else (4_000 // shape[1], shape[1])
    check(tmp_path, program, chunks, "--memory", "3MiB", x=sample(shape, dtype))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize("program", ["np.nancumsum(x, 0)", "np.nancumprod(1 + x / 999, 0)"])
def test_float_totals(tmp_path: Path, program: str, dtype: str) -> None:
    x = sample((20_000, 2), dtype) * (1 + 1j if dtype == "c16" else 1)
    check(tmp_path, program, (1_000, 2), *TIGHT, rtol=1e-11, x=x)


@pytest.mark.parametrize("limit", [None, 2])
@pytest.mark.parametrize("fill", ["ffill", "bfill"])
def test_fills(tmp_path: Path, fill: str, limit: int | None) -> None:
    def reference(x: Array) -> Any:
        return getattr(pd.DataFrame(x), fill)(limit=limit).to_numpy()

    x = sample((20_000, 2), "f4", holes=0.6)
    check(tmp_path, f"x.{fill}(0, limit={limit})", (1_000, 2), *TIGHT, reference=reference, x=x)


@pytest.mark.parametrize("k", [3, -3, 700, 5_000])
def test_top(tmp_path: Path, k: int) -> None:
    x = sample((4_000, 5), "f8", holes=0.0005)
    order = np.argsort(np.nan_to_num(x, nan=np.inf) * -np.sign(k), axis=0, kind="stable")[: abs(k)]
    check(tmp_path, f"argtopk(x, {k}, axis=0)", (300, 5), reference=lambda x: order, x=x)
    values = np.take_along_axis(x, order, 0)
    check(tmp_path, f"x.topk({k}, 0)", (300, 5), reference=lambda x: values, x=x)
