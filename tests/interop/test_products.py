"""Products and norms agree with NumPy."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from oracle import check
from programs import Array, command

RANDOM = np.random.default_rng(7)
SHAPES = {
    "a": (37, 29),
    "b": (29, 41),
    "v": (29,),
    "s": (5, 1, 6, 29),
    "t": (4, 29, 3),
    "c": (29, 6, 5),
    "p": (50, 3, 3),
    "e": (0, 29),
}


def draw(shape: tuple[int, ...], dtype: str) -> Array:
    kind = np.dtype(dtype).kind
    if kind == "b":
        return RANDOM.random(shape) < 0.15
    if kind in "iu":
        limits = np.iinfo(dtype)
        return RANDOM.integers(limits.min, limits.max, shape, dtype=np.dtype(dtype), endpoint=True)
    values = RANDOM.normal(size=shape)
    return (values + 1j * RANDOM.normal(size=shape) if kind == "c" else values).astype(dtype)


def agree(folder: Path, program: str, dtype: str) -> None:
    names = compile(program, "", "eval").co_names
    arrays = {name: draw(shape, dtype) for name, shape in SHAPES.items() if name in names}
    rtol = 2e-5 if dtype in ("f4", "c8") else 1e-12
    is_exact = np.dtype(dtype).kind in "biu" and "norm" not in program
    check(folder, program, 16, "--memory", "2MiB", rtol=0 if is_exact else rtol, **arrays)


@pytest.mark.parametrize(
    "program",
    [
        "a @ v",
        "v @ b",
        "v @ v",
        "b.T @ a.T",
        "s @ t",
        "a @ t",
        "s @ b",
        "v @ t",
        "p @ p",
        "p.swapaxes(1, 2) @ p",
        "e @ b",
        "e.T @ e",
        "a[:, :1] @ b[:1]",
        "2 * a @ b @ b.T - a",
        "(a @ b)[30:, ::-7]",
        "a.astype('f4') @ (b * 9).astype('i4')",
        "a @ (b * 1j)",
        "a[:, :2] @ [1, 2]",
        "np.dot(s, t)",
        "a.astype('f4').dot(2.0)",
        "np.inner(s, a)",
        "np.outer(t, v)",
        "np.tensordot(s, c, ([3, 2], [0, 1]))",
        "np.tensordot(a, c, 1)",
        "np.tensordot(v, t, 0)",
        "np.tensordot(a, a)",
        "np.tensordot(c, c, (0, 0))",
        "np.trace(a @ b)",
    ],
)
def test_shapes(tmp_path: Path, program: str) -> None:
    agree(tmp_path, program, "f8")


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8", "u8", "f4", "f8", "c8", "c16"])
@pytest.mark.parametrize("program", ["a @ b", "a.T @ a"])
def test_dtypes(tmp_path: Path, program: str, dtype: str) -> None:
    agree(tmp_path, program, dtype)


@pytest.mark.parametrize(
    "program",
    [
        "a.conj().T @ a",
        "a @ a.T.conj()",
        "v.conj() @ v",
        "np.vdot(a, a.T)",
        "np.vdot(a, a * 2)",
        "np.inner(a, a)",
    ],
)
def test_conjugates(tmp_path: Path, program: str) -> None:
    agree(tmp_path, program, "c16")


@pytest.mark.parametrize("order", ["None", "0", "1", "3", "-0.5", "np.inf", "-np.inf"])
def test_vector_norms(tmp_path: Path, order: str) -> None:
    agree(tmp_path, f"np.linalg.norm(t, {order}, axis=1, keepdims=True)", "c16")


@pytest.mark.parametrize("order", ["'fro'", "'nuc'", "1", "-1", "2", "-2", "np.inf", "-np.inf"])
def test_matrix_norms(tmp_path: Path, order: str) -> None:
    agree(tmp_path, f"np.linalg.norm(a, {order})", "f4")
    agree(tmp_path, f"np.linalg.norm(c, {order}, (2, 0), True)", "f8")


@pytest.mark.parametrize(
    "program",
    [
        "np.linalg.norm(s)",
        "np.linalg.norm(s, keepdims=True)",
        "np.linalg.norm(e)",
        "np.linalg.norm(e, np.inf, 0)",
        "np.linalg.vector_norm(s, axis=(0, 3), ord=1)",
        "np.linalg.matrix_norm(t, ord=1)",
    ],
)
def test_norms_of_integers(tmp_path: Path, program: str) -> None:
    agree(tmp_path, program, "i1")


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("ones((3, 4)) @ ones((5, 6))", "shapes (3, 4) and (5, 6) do not match"),
        ("ones((2, 3, 3)) @ ones((4, 3, 3))", "do not broadcast"),
        ("ones(3) @ 2", "a scalar is no matrix"),
        ("2 @ 2", "`@` is not defined"),
        ("vdot(ones(3), ones(4))", "shapes (3,) and (4,)"),
        ("tensordot(ones((3, 3)), ones(3), ([0, 1], [0]))", "cannot be paired"),
        ("np.linalg.norm(ones((2, 2)), 3)", "`ord` of a matrix norm"),
        ("np.linalg.norm(ones((2, 2, 2)), 2)", "one axis or two"),
        ("np.linalg.nrom(ones(2))", "`np.linalg` has no attribute `nrom`"),
    ],
)
def test_refusals(program: str, message: str) -> None:
    done = subprocess.run(command("eval", program), capture_output=True, text=True, check=False)
    assert done.returncode == 1
    assert message in done.stderr
