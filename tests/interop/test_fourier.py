"""Fourier transforms against `np.fft`. The binary must have the feature `linalg`."""

from pathlib import Path

import numpy as np
import pytest
from oracle import check
from programs import Array

KINDS = ("fft", "ifft", "rfft", "irfft")
# Lanes of over about a thousand points do not fit.
TIGHT = ("--memory", "2MiB")


def noise(shape: tuple[int, ...], dtype: str) -> Array:
    real, imag = np.random.default_rng(shape).standard_normal((2, *shape)) * 20
    return np.asarray(real + 1j * imag if dtype.startswith("complex") else real).astype(dtype)


def tolerance(dtype: str) -> float:
    return 2e-6 if dtype in ("float32", "complex64") else 5e-15


@pytest.mark.parametrize("dtype", ["float64", "float32", "complex128", "complex64", "int8", "bool"])
@pytest.mark.parametrize("kind", KINDS)
def test_dtypes(tmp_path: Path, kind: str, dtype: str) -> None:
    if kind == "rfft":
        dtype = np.empty(0, dtype).real.dtype.name
    x = noise((66, 13), dtype)
    check(tmp_path, f"np.fft.{kind}(x, axis=0)", (7, 5), rtol=tolerance(dtype), x=x)


@pytest.mark.parametrize(
    "call",
    [
        "(x)",
        "(x, 1)",
        "(x, 2, 0)",
        "(x, n=7, axis=1, norm='ortho')",
        "(x, n=101, axis=-3, norm='forward')",
        "(x, n=128, norm='backward')",
        "(x[:0])",
        "2(x)",
        "2(x, s=(4, 15), axes=(2, 0), norm='ortho')",
        "n(x)",
        "n(x, s=(-1, -1), axes=(0, 1), norm='forward')",
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_arguments(tmp_path: Path, kind: str, call: str) -> None:
    x = noise((9, 10, 11), "float64" if kind == "rfft" else "complex128")
    check(tmp_path, f"np.fft.{kind}{call}", (4, 3, 5), rtol=5e-15, x=x)


@pytest.mark.parametrize(
    ("given", "n", "dtype"),
    [
        (1 << 15, 1 << 15, "float64"),
        (15_015, 15_015, "float32"),
        (5_000, 12_000, "float64"),
        (10_007, 10_007, "float64"),
        (3_000, 2 * 5_003, "float32"),
    ],
)
@pytest.mark.parametrize("kind", KINDS)
def test_long_lanes(tmp_path: Path, kind: str, given: int, n: int, dtype: str) -> None:
    if kind.startswith("i"):
        dtype = np.result_type(dtype, 1j).name
    program, x = f"np.fft.{kind}(x, {n}, axis=0)", noise((given, 2), dtype)
    check(tmp_path, program, (999, 2), *TIGHT, rtol=tolerance(dtype), x=x)


@pytest.mark.parametrize("n", [8, 1 << 13, 2 * 2_003])
def test_irfft_ignores_the_imaginary_parts_at_both_ends(tmp_path: Path, n: int) -> None:
    x = noise((n // 2 + 1,), "complex128")
    x.imag[[0, -1]] = 1e30
    check(tmp_path, "np.fft.irfft(x)", 500, *TIGHT, rtol=5e-15, x=x)


@pytest.mark.parametrize(
    "program",
    [
        "np.fft.fftshift(x)",
        "np.fft.ifftshift(x)",
        "np.fft.fftshift(x, axes=1)",
        "np.fft.ifftshift(x, (0, -1))",
        "np.fft.fftfreq(1)",
        "np.fft.fftfreq(9, 0.1)",
        "np.fft.fftfreq(10, d=-3)",
        "np.fft.rfftfreq(9)",
        "np.fft.rfftfreq(10, d=0.3)",
    ],
)
def test_frequencies(tmp_path: Path, program: str) -> None:
    check(tmp_path, program, 2, x=noise((5, 6, 7), "int16"))
