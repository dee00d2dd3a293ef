"""The inputs, peers and known answers of the rows on linear algebra, FFT and learning."""

import importlib
import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rows import CLUSTERS, Input, Row

Work = Callable[[], Any]
Matrix = NDArray[np.float64]

FIELDS = ("graded", "targets", "blobs")
CONDITION = 1e12
# The columns of the graded matrix, whose targets do not have them in their shape.
COLUMNS = 100
# Dask's chunks along the axis that is not transformed.
LANES = 256


def factors(spec: Input) -> tuple[Matrix, Matrix, Matrix, Matrix]:
    """Chunk `i` of the graded matrix is `q * weights[i] * s @ v`. The columns of `weights` have
    norm 1, so the stack of `q * weights[i]` is orthonormal, and `s` are the singular values."""
    random = np.random.default_rng(0)
    q, v = (
        np.linalg.qr(random.standard_normal((n, COLUMNS)))[0] for n in (spec.chunks[0], COLUMNS)
    )
    weights = random.standard_normal((spec.shape[0] // spec.chunks[0], COLUMNS))
    return q, weights / np.linalg.norm(weights, axis=0), np.geomspace(1, 1 / CONDITION, COLUMNS), v


def solution() -> Matrix:
    return np.linspace(1, 2, COLUMNS)


def fill(spec: Input, array: Any) -> None:
    starts, step = range(0, spec.shape[0], spec.chunks[0]), spec.chunks[0]
    if spec.field == "blobs":
        random = np.random.default_rng(0)
        centres = random.random((CLUSTERS, spec.shape[1]))
        for start in starts:
            members = centres[random.integers(0, CLUSTERS, step)]
            array[start : start + step] = members + random.random(members.shape)
        return
    q, weights, s, v = factors(spec)
    for start, weight in zip(starts, weights, strict=True):
        chunk = q * (weight * s) @ v
        array[start : start + step] = chunk if spec.field == "graded" else chunk @ solution()


def moments(path: Path) -> tuple[int, Matrix, Matrix]:
    """The rows, the column sums and the Gram matrix of a stored matrix."""
    import zarr

    x, sums, gram = zarr.open_array(path), 0.0, 0.0
    for start in range(0, x.shape[0], x.chunks[0]):
        chunk = x[start : start + x.chunks[0]]
        sums, gram = sums + chunk.sum(axis=0), gram + chunk.T @ chunk
    return x.shape[0], np.asarray(sums), np.asarray(gram)


def known_left_sums(spec: Input, _: Path) -> Any:
    q, weights, *_rest = factors(spec)
    return np.abs(q).sum(axis=0) * np.abs(weights).sum(axis=0)


def known_variances(_: Input, path: Path) -> Any:
    rows, sums, gram = moments(path)
    return np.linalg.eigvalsh((gram - np.outer(sums, sums) / rows) / (rows - 1))[::-1][:CLUSTERS]


# The answers that follow from how an input was made or, for the well-conditioned blobs, from NumPy.
KNOWN: dict[str, Callable[[Input, Path], Any]] = {
    "algebra-svd-values": lambda spec, _: factors(spec)[2],
    "algebra-svd-vectors": known_left_sums,
    "algebra-lstsq": lambda *_: solution(),
    "algebra-large-svd": lambda _, path: np.sqrt(np.linalg.eigvalsh(moments(path)[2]))[::-1],
    "algebra-large-pca": known_variances,
}


def inputs(row: Row, path: Path) -> list[tuple[Input, Matrix]]:
    return [(spec, np.load(path.with_name(spec.file))) for spec in (row.x, row.y) if spec]


def persisted(row: Row, path: Path) -> list[Any]:
    import dask.array as da

    arrays = (da.from_array(x, chunks=spec.chunks) for spec, x in inputs(row, path))
    return [x.map_blocks(np.ascontiguousarray).persist() for x in arrays]


def on_blas(row: Row, path: Path) -> Work:
    return partial(np.matmul, *(x for _, x in inputs(row, path)))


def on_dask_linalg(row: Row, path: Path) -> Work:
    import dask.array as da

    svd = partial(da.linalg.svd, coerce_signs=False)
    builders: dict[str, Callable[..., Any]] = {
        "algebra-matmul-dask": da.matmul,
        "algebra-svd-values": lambda x: svd(x)[1],
        "algebra-svd-vectors": lambda x: abs(svd(x)[0]).sum(axis=0),
        "algebra-lstsq": lambda x, y: da.linalg.lstsq(x, y)[0],
    }
    arrays = persisted(row, path)
    return lambda: builders[row.name](*arrays).compute()


def on_dask_fft(module: str, row: Row, path: Path) -> Work:
    import dask.array as da

    back_end, (x,) = importlib.import_module(module), persisted(row, path)
    fft, rfft = (da.fft.fft_wrap(f, dtype=complex) for f in (back_end.fft, back_end.rfft))

    def work() -> Any:
        rows = rfft(x.rechunk((LANES, -1)), axis=1) if row.name == "algebra-fft-both" else x
        return fft(rows.rechunk((-1, LANES)), axis=0).compute()

    return work


def on_dask_ml(settings: dict[str, Any], _: Row, path: Path) -> Work:
    """One pass: the function, unlike the estimator, neither scans for NaN nor sums the inertia."""
    import dask.array as da
    import zarr
    from dask_ml.cluster.k_means import k_means

    zarr.config.set(settings)

    def work() -> Any:
        x = da.from_zarr(path)
        return k_means(x, CLUSTERS, init=x[:CLUSTERS].compute(), max_iter=1, tol=0)[1].ravel()

    return work


def one_thread(peer: Callable[[Row, Path], Work], row: Row, path: Path) -> Work:
    """Gives each of Dask's tasks one thread of BLAS and of OpenMP."""
    from threadpoolctl import threadpool_limits

    # This limits the libraries that are yet to be loaded, and the call below NumPy's.
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)
    return peer(row, path)
