"""Runs one program in ndtile and in NumPy, and compares the results."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from programs import Array, ndtile


def run(
    folder: Path, program: str, chunks: tuple[int, ...] | int, *options: object, **arrays: Array
) -> Array:
    """The result of `program` on compressed Zarr copies of `arrays`. One of lower rank takes the
    last of `chunks`."""
    bindings = []
    for name, values in arrays.items():
        lengths = (chunks,) * values.ndim if isinstance(chunks, int) else chunks
        own = (*values.shape[: max(0, values.ndim - len(lengths))], *lengths)
        path = folder / f"{name}.zarr"
        chunk = tuple(max(1, length) for length in own[len(own) - values.ndim :])
        zarr.create_array(path, data=values, chunks=chunk, overwrite=True)
        bindings.append(f"{name}={path}")
    output = folder / "result.npy"
    ndtile("eval", program, *bindings, "-o", output, "--overwrite", *options)
    return np.asarray(np.load(output))


def check(
    folder: Path,
    program: str,
    chunks: tuple[int, ...] | int,
    *options: object,
    reference: Callable[..., Any] | None = None,
    rtol: float = 0,
    **arrays: Array,
) -> None:
    """Asserts that values, shape and dtype are those of `reference`, or else of NumPy on the same
    expression."""
    expected = reference(**arrays) if reference else eval(program, {"np": np, **arrays})
    expected, result = np.asarray(expected), run(folder, program, chunks, *options, **arrays)
    if rtol:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(result, expected, rtol=rtol, atol=rtol * scale, strict=True)
    else:
        np.testing.assert_array_equal(result, expected, strict=True)
