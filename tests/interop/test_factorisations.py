"""Factorisations and solvers against NumPy."""

from pathlib import Path

import numpy as np
import pytest
import zarr
from oracle import check, run
from programs import Array, ndtile

SMALL = ("--memory", "2MiB")


def draw(shape: tuple[int, ...], dtype: str = "f8", seed: int = 0) -> Array:
    parts = np.random.default_rng(seed).normal(size=(2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if dtype[0] == "c" else parts[0]).astype(dtype)


def with_values(rows: int, values: Array, dtype: str = "f8") -> Array:
    left, right = (np.linalg.qr(draw((n, len(values)), dtype, n))[0] for n in (rows, len(values)))
    return np.asarray(left * values @ right)


def results(
    folder: Path, program: str, count: int, x: Array, chunks: tuple[int, ...], memory: str
) -> list[Array]:
    zarr.create_array(folder / "x.zarr", data=x, chunks=chunks, overwrite=True)
    paths = [folder / f"{index}.npy" for index in range(count)]
    outputs = [word for path in paths for word in ("-o", path)]
    ndtile("eval", program, f"x={folder / 'x.zarr'}", *outputs, "--overwrite", "--memory", memory)
    return [np.load(path) for path in paths]


def assert_orthonormal(columns: Array) -> None:
    assert np.abs(columns.conj().T @ columns - np.eye(columns.shape[1])).max() < 5e-14


MATRICES = {
    "plain": draw((3001, 21)),
    "complex": draw((1500, 13), "c16"),
    "ill": with_values(3001, np.logspace(0, -12, 21)),
    "ill complex": with_values(1500, np.logspace(0, -12, 13), "c16"),
    "nearly ill": with_values(3001, np.linspace(31, 1, 21)),
    "repeated": np.tile(draw((3001, 3)), 5),
    "ones": np.ones((3001, 30)),
    "zeros": np.zeros((3001, 6)),
    "late": np.vstack([np.zeros((2990, 9)), draw((11, 9))]),
    "huge": draw((3001, 5)) * 1e290,
    "tiny": draw((3001, 5)) * 1e-290,
    "wide": with_values(2000, np.logspace(0, -12, 11), "c16").T,
    "column": draw((20000, 1)),
    "large ill": with_values(300, np.logspace(0, -12, 140)),
    "large deficient": with_values(150, np.repeat([1.0, 1e-8, 0.0], 45)),
    "large ones": np.ones((140, 130)),
}


@pytest.mark.parametrize("name", MATRICES)
def test_qr_and_svd_are_backward_stable(tmp_path: Path, name: str) -> None:
    x, memory = MATRICES[name], "32MiB" if "large" in name else "2MiB"
    program = (
        "q, r = np.linalg.qr(x); u, s, vt = np.linalg.svd(x, full_matrices=False);"
        "q, r, np.linalg.qr(x, mode='r'), u, s, vt, np.linalg.svd(x, compute_uv=False)"
    )
    chunks = (7, 4) if name == "complex" else (170, 8)
    q, r, r_alone, u, s, vt, s_alone = results(tmp_path, program, 7, x, chunks, memory)
    expected = np.linalg.svd(x, compute_uv=False)
    error = 5e-14 * expected[0]
    for columns in (q, u, vt.conj().T):
        assert_orthonormal(columns)
    for product in (q @ r, u * s @ vt):
        assert np.abs(product - x).max() <= error
    for values in (s, s_alone, np.linalg.svd(r_alone, compute_uv=False)):
        assert np.abs(values - expected).max() <= error
    for triangle in (r, r_alone):
        assert (np.triu(triangle) == triangle).all()
        assert (triangle.diagonal() == np.abs(triangle.diagonal())).all()


@pytest.mark.parametrize("part", range(4))
@pytest.mark.parametrize(
    ("a", "b"),
    [
        (draw((3001, 7)), draw((3001,), seed=1)),
        (draw((900, 5), "c8"), draw((900, 3), "f4", 1)),
        (MATRICES["repeated"], draw((3001, 2), seed=1)),
        (draw((6, 2000), "c16"), draw((6, 2), "c16", 1)),
        (draw((300, 4), "c16"), draw((300, 70), seed=1)),
        (draw((5, 4)), draw((5, 3), seed=1)),
        (np.zeros((9, 2)), draw((9,))),
        (np.zeros((0, 2)), np.zeros(0)),
        (np.zeros((3, 0)), draw((3, 2))),
    ],
)
def test_least_squares(tmp_path: Path, a: Array, b: Array, part: int) -> None:
    rtol = 1e-6 if a.dtype == "c8" else 1e-12
    check(tmp_path, f"np.linalg.lstsq(a, b)[{part}]", 130, *SMALL, rtol=rtol, a=a, b=b)


def test_least_squares_when_ill_conditioned(tmp_path: Path) -> None:
    a = with_values(1000, np.logspace(0, -12, 12))
    b = a @ np.ones(12)
    x = run(tmp_path, "np.linalg.lstsq(a, b)[0]", 130, *SMALL, a=a, b=b)
    assert np.abs(a @ x - b).max() < 1e-15 and np.abs(x - 1).max() < 1e-3
    check(tmp_path, "np.linalg.lstsq(a, b, rcond=1e-4)[0]", 130, rtol=1e-10, a=a, b=b)


@pytest.mark.parametrize("dtype", ["c16", "f4"])
@pytest.mark.parametrize(
    "program",
    [
        "np.linalg.solve(a, b)",
        "np.linalg.solve(a, b[:, 0])",
        "np.linalg.solve(a[0, 0], np.tile(b, 900))",
        "np.linalg.solve(a[:, :1], a[0])",
        "np.linalg.solve(a[:0], b)",
        "np.linalg.inv(a)",
        "np.linalg.cholesky(a + 9 * np.eye(5, dtype=a.dtype))",
        "np.linalg.cholesky(a + 9 * np.eye(5, dtype=a.dtype), upper=True)",
        "np.linalg.eigvalsh(a)",
        "np.linalg.eigh(a, 'U')[0]",
        "np.abs(np.linalg.eigh(a)[1])",
        "np.linalg.svdvals(a[..., :3])",
        "np.abs(np.linalg.svd(a[..., :3, :], full_matrices=False)[2])",
        "np.linalg.qr(b[:0])[1]",
        "np.linalg.svd(b[:, :0], full_matrices=False)[0]",
    ],
)
def test_stacks(tmp_path: Path, program: str, dtype: str) -> None:
    a, b = draw((45, 3, 5, 5), dtype), draw((5, 4), dtype, 1)
    check(tmp_path, program, (40, 2, 3, 3), *SMALL, rtol=1e-5 if dtype == "f4" else 1e-10, a=a, b=b)


@pytest.mark.parametrize("dtype", ["f8", "c16"])
@pytest.mark.parametrize(
    "program",
    [
        "np.linalg.solve(a[0] + 40 * np.eye(300), a[1, :, :7])",
        "np.linalg.cholesky(a[0] @ a[0].conj().T + np.eye(300))",
        "np.linalg.svdvals(a[..., :260])",
        "np.linalg.svdvals(a[:, :260])",
    ],
)
def test_matrices_of_several_panels(tmp_path: Path, program: str, dtype: str) -> None:
    check(tmp_path, program, (1, 100, 100), rtol=1e-9, a=draw((2, 300, 300), dtype))


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_large_eigenproblem_with_repeated_values(tmp_path: Path, dtype: str) -> None:
    half = with_values(180, np.repeat([1.0, 1e-4, 0.0], 60), dtype)
    x = half @ half.conj().T
    w, v = results(tmp_path, "np.linalg.eigh(x)", 2, x, (50, 50), "32MiB")
    assert_orthonormal(v)
    assert np.abs(x @ v - v * w).max() < 1e-14
    assert np.abs(w - np.linalg.eigvalsh(x)).max() < 1e-14


@pytest.mark.parametrize("dtype", ["f8", "c16"])
def test_randomised_svd(tmp_path: Path, dtype: str) -> None:
    x = with_values(300, 0.7 ** np.arange(200), dtype)
    program = "da.linalg.svd_compressed(x, 5, n_power_iter=2, seed=3)"
    u, s, vt = results(tmp_path, program, 3, x, (70, 60), "4MiB")
    left, values, right = np.linalg.svd(x)
    assert_orthonormal(u)
    assert np.abs(u * s @ vt - left[:, :5] * values[:5] @ right[:5]).max() < 1e-10
    np.testing.assert_allclose(vt.sum(1), np.abs(vt.sum(1)), atol=1e-13)
