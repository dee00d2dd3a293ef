"""Index arrays, masks, assignment and searches agree with NumPy, in memory and out of core."""

from pathlib import Path
from typing import Any

import numpy as np
import pytest
from oracle import check
from programs import Array

RANDOM = np.random.default_rng(5)
X = RANDOM.integers(-9, 9, (5, 6, 7)).astype("i2")
TIGHT = ("--memory", "4MiB")


def named(program: str, **arrays: Array) -> dict[str, Array]:
    """Those of `arrays` that `program` mentions."""
    code = compile(program, "", "exec")
    return {name: array for name, array in arrays.items() if name in code.co_names}


def check_statements(
    folder: Path, program: str, chunks: tuple[int, ...] | int, *options: str, **arrays: Array
) -> None:
    """As `check`, for statements and a last expression."""

    def reference(**inputs: Array) -> Any:
        statements, _, result = program.rpartition("; ")
        names = {"np": np} | {name: array.copy() for name, array in inputs.items()}
        exec(statements, names)
        return eval(result, names)

    check(folder, program, chunks, *options, reference=reference, **named(program, **arrays))


@pytest.mark.parametrize(
    "program",
    [
        "x[[3, -1, 0, 3]]",
        "x[:, [5, 3, 1]]",
        "x[..., [[0, 6], [2, 2]]]",
        "x[[0, 4], :, [1, -2]]",
        "x[1:, [[0], [2]], [1, 5, 3]]",
        "x[2, :, [1, 2, 6]]",
        "x[None, ::-2, 3, [1, 2, 6], None]",
        "x[:, [1], ..., [2, 3]]",
        "x[[]]",
        "x[True]",
        "x[:, False]",
        "x[x > 2]",
        "x[x > 99]",
        "x[:, x[0] > 0]",
        "x[x[:, 0, 0] > 0, :, [2]]",
        "x[x > 0][x[x > 0] < 4].sum()",
        "x[0, 0][x % 7]",
        "x[:, 0].T[x[0] % 5, 1:]",
        "np.take(x, [[200, 3], [-4, 9]])",
        "np.take(x, x[0] * 3, axis=1, mode='wrap') - x.take(x[0], 1, mode='clip')",
        "np.take_along_axis(x, x[:1, :4] % 6, axis=1)",
        "np.take_along_axis(x, x[..., :3] % 7 - 7, axis=-1)",
        "np.take_along_axis(x, x[0, 0], axis=None)",
        "np.compress([0, 1, 1], x, axis=2)",
        "np.extract(x % 2, x)",
        "np.stack(np.nonzero(x)) + np.stack(np.where(x)) * np.argwhere(x).T",
        "np.flatnonzero(x > 3)",
        "np.argwhere(x[0, 0, 0] == x[0, 0, 0])",
        "x[1:3] = 2.9; x[::-2, 1, 1::3] = x[0, :3, :2] / 2; x",
        "x[...] = [1, 2, 3, 4, 5, 6, 7]; x[0, 0, 0] = 4; x[None, 2] = x[:1]; x",
        "x[::-1] = x; x[2:2] = 1; x[:, ::2, ::4] = -1; x",
        "y = x; x[0] += 1; x[1, 2, 3] *= 3; x[x > 4] -= 9; x[[1, 1]] += x[0]; y",
        "x[0] += 1; x[2] -= x[1]; x[::-2, 1] *= 2; x[1, ::2] += x[3, 1::2]; x[0] += x[2]; x",
        "x[x < 0] = 0; x[:, x[0] > 3] = [[1], [2], [3], [4], [5]]; x",
        "x[x[:, 0, 0] > 0] = x[0]; x[True] = x + 1; x",
        "x[x > 0] = np.arange((x > 0).sum()); x",
        "x[[4, 0, 4]] = x[:3]; x[:, [5, 1]] = 7; x",
        "x[[0, 3], 1:4, [2, 2]] = [[1, 2, 3], [4, 5, 6]]; x[[]] = 0; x",
        "x[1, [[5], [0]], [6, 0, 3]] = [[1], [2]]; x",
        "np.searchsorted([-3, 0, 0, 2.5], x) + 9 * np.searchsorted(np.arange(-20, 20), x, 'right')",
        "np.searchsorted([3, 1, 2], 2, sorter=[1, 2, 0]) + np.searchsorted([], x)",
        "np.searchsorted([-np.inf, -0.0, 0, np.inf, np.nan], [np.nan, 0, -0.0, -np.inf], 'right')",
        "np.digitize(x, [-3, 0, 0, 4]) + 9 * np.digitize(x, [-3, 0, 4], right=True)",
        "np.digitize(x, [4, 0, -3]) + 9 * np.digitize(x, [4, 4, 0.5, -3], True)",
        "np.digitize([np.nan, 1], [2, 2]) + np.digitize([np.nan, 1], [2, 0])",
        "np.isin(x, [[1, 2.5], [-3, 70000]]) ^ np.isin(x, [], invert=True)",
        "np.isin(x / 2, np.arange(12) * 1.5)",
        "np.isin([np.nan, -0.0, 1], [np.nan, 0, 2, 3, 4, 5, 6, 7, 8, 9])",
        "np.isin(x, x[0].astype('uint64')) ^ np.isin(x.astype('uint64'), x[1])",
        "(x * 1j)[[3, 0, 1]][:, x[0] > 0]",
        "z = x * 1j; z[::2, 1] = 2 + 1j; z[[3, 1]] = z[:2]; z",
    ],
)
def test_small(tmp_path: Path, program: str) -> None:
    check_statements(tmp_path, program, (2, 4, 3), x=X)


LINE = RANDOM.random(150_000)
LARGE = {
    "v": LINE,
    "wide": LINE.reshape(300, 500),
    "thin": LINE.reshape(-1, 3),
    "s": np.sort(LINE.round(5)),
    "p": RANDOM.integers(-len(LINE), len(LINE), 140_000),
    "b": RANDOM.integers(-128, 128, 20_000).astype("i1"),
}


@pytest.mark.parametrize(
    "program",
    [
        "v[p]",
        "v[p[:9000]]",
        "v[(s * 149_000).astype(int)]",
        "v[v > 0.3]",
        "wide[p[:900] % 300]",
        "wide.T[:, p[:900] % 300]",
        "thin[(thin[:, 0] * 50_000).astype(int)]",
        "thin.T[:, (thin[:, :2] * 50_000).astype(int)]",
        "np.take_along_axis(thin, (thin * 50_000).astype(int), 0)",
        "v[p] = s[:140_000]; v",
        "v[v > 0.5] = v[v > 0.5] * 2; v",
        "thin[(thin[:, 1] * 50_000).astype(int)] = -thin; thin",
        "np.searchsorted(s, v.round(5), 'right')",
        "np.isin(v.round(6), s)",
        "np.isin(b, p[:50] % 300 - 150) + np.digitize(b, np.arange(100, -100, -9))",
    ],
)
def test_out_of_core(tmp_path: Path, program: str) -> None:
    chunks = (4000,) if "thin" not in program else (4000, 3)
    check_statements(tmp_path, program, (40, 500) if "wide" in program else chunks, *TIGHT, **LARGE)
