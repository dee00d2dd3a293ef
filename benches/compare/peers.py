"""How each peer does a row, at its best settings.

A peer is a function that does the untimed preparation and returns the work to time. Each imports
its library itself, so that a process holds, and its peak memory counts, only one.
"""

import ast
import importlib
import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import algebra
import tables
from measure import UNFINISHED, answer_path
from rows import DATASET, Row
from workloads import ANALYSES

Work = Callable[[], Any]

# Reads that TensorStore has in flight: enough to keep every core decoding, within the memory limit.
PREFETCH = 16


def evaluate(row: Row, library: Any, x: Any) -> Any:
    return eval(row.expression, {**vars(library), "x": x})


def supplier(row: Row, load: Work, generate: Work) -> Work:
    """What gives `x` inside the timing."""
    if row.origin == "generated":
        return generate
    x = load()
    return lambda: x


def numpy_input(row: Row, path: Path) -> Work:
    return supplier(row, lambda: np.load(path), lambda: np.random.default_rng().random(row.x.shape))


def on_numpy(row: Row, path: Path) -> Work:
    x = numpy_input(row, path)
    return lambda: evaluate(row, np, x())


def on_numexpr(row: Row, path: Path) -> Work:
    """Gives numexpr each elementwise part. NumPy does the views, which numexpr lacks, and the
    reductions, which it does on one thread."""
    import numexpr

    def elementwise(node: ast.AST) -> bool:
        function = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        return function or isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare)

    class Views(ast.NodeTransformer):
        """Replaces each view by a name."""

        def __init__(self) -> None:
            self.names = {"x": "x"}

        def visit(self, node: ast.AST) -> Any:
            if isinstance(node, ast.Attribute | ast.Subscript):
                return ast.Name(self.names.setdefault(ast.unparse(node), f"v{len(self.names)}"))
            return self.generic_visit(node)

    class Fuse(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            if not elementwise(node):
                return self.generic_visit(node)
            views = Views()
            text = ast.unparse(views.visit(node))
            operands = ", ".join(f"{name}={view}" for view, name in views.names.items())
            return ast.parse(f"fused({text!r}, dict({operands}))", mode="eval").body

    program = ast.unparse(Fuse().visit(ast.parse(row.expression, mode="eval")))
    x = numpy_input(row, path)
    return lambda: eval(program, {"fused": numexpr.evaluate, "x": x()})


def on_dask(module: str, row: Row, path: Path) -> Work:
    da = importlib.import_module(module)

    def load() -> Any:
        blocks = da.from_array(np.load(path), chunks=row.x.chunks)
        return blocks.map_blocks(np.ascontiguousarray).persist()

    x = supplier(
        row, load, lambda: da.random.default_rng().random(row.x.shape, chunks=row.x.chunks)
    )
    return lambda: evaluate(row, da, x()).compute()


def on_jax(row: Row, path: Path) -> Work:
    import jax

    jax.config.update("jax_enable_x64", True)
    if row.origin == "generated":
        argument, x = jax.random.key(0), partial(jax.random.uniform, shape=row.x.shape)
    else:
        argument, x = jax.device_put(np.load(path)), jax.numpy.asarray
    compiled = jax.jit(lambda given: evaluate(row, jax.numpy, x(given)))
    return lambda: compiled(argument).block_until_ready()


def on_blosc2(row: Row, path: Path) -> Work:
    import blosc2

    plain = blosc2.CParams(clevel=0)
    x = supplier(
        row,
        lambda: blosc2.asarray(np.load(path), cparams=plain),
        lambda: blosc2.random.default_rng().random(row.x.shape, cparams=plain),
    )
    return lambda: np.asarray(evaluate(row, blosc2, x()))


def on_dask_zarr(settings: dict[str, Any], row: Row, path: Path) -> Work:
    import dask.array as da
    import zarr

    zarr.config.set(settings)

    def save() -> None:
        result = evaluate(row, da, da.from_zarr(path))
        output = zarr.create_array(
            answer_path(path.parent, row, UNFINISHED),
            shape=result.shape,
            chunks=result.chunksize,
            dtype=result.dtype,
            compressors=zarr.codecs.BloscCodec(cname="lz4", clevel=5, shuffle="shuffle"),
        )
        da.store(result, output, lock=False)

    return save if row.is_saved else lambda: evaluate(row, da, da.from_zarr(path)).compute()


def on_dask_h5py(row: Row, path: Path) -> Work:
    import dask.array as da
    import h5py

    def work() -> Any:
        with h5py.File(path) as file:
            return evaluate(row, da, da.from_array(file[DATASET], chunks=row.x.chunks)).compute()

    return work


def prefetched(regions: Iterable[Any]) -> Iterator[Any]:
    """Reads regions of a TensorStore, in order."""
    pending: deque[Any] = deque()
    for region in regions:
        pending.append(region.read())
        if len(pending) == PREFETCH:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def cuts(length: int, chunk: int) -> list[slice]:
    return [slice(start, min(start + chunk, length)) for start in range(0, length, chunk)]


def time_mean(x: Any, chunk: int) -> Any:
    slabs = prefetched(x[cut] for cut in cuts(x.shape[0], chunk))
    return sum(slab.sum(axis=0) for slab in slabs) / x.shape[0]


def symmetric_mean(x: Any, chunk: int) -> Any:
    """Reads mirrored chunks together, and adds every pair of elements as the other sides do."""
    pairs = list(itertools.combinations_with_replacement(cuts(x.shape[0], chunk), 2))
    blocks = prefetched(
        x[at] for i, j in pairs for at in ([(i, j)] if i == j else [(i, j), (j, i)])
    )
    total = 0.0
    for i, j in pairs:
        upper = next(blocks)
        if i == j:
            total += (upper + upper.T).sum()
        else:
            lower = next(blocks)
            total += (upper + lower.T).sum() + (lower + upper.T).sum()
    return total / x.size


def on_tensorstore(row: Row, path: Path) -> Work:
    """TensorStore only reads, so each expression needs a loop of its own."""
    import tensorstore

    loop = {"x.mean(axis=0)": time_mean, "(x + x.T).mean()": symmetric_mean}[row.expression]
    spec = {"driver": "zarr3", "kvstore": {"driver": "file", "path": str(path)}}
    return lambda: loop(tensorstore.open(spec, read=True).result(), row.x.chunks[0])


ZARRS = {"codec_pipeline.path": "zarrs.ZarrsCodecPipeline", "codec_pipeline.strict": True}


def on_analysis(peer: str, row: Row, path: Path) -> Work:
    import zarr

    zarr.config.set(ZARRS)
    paths = [path.with_name(spec.file) for spec in (row.x, row.y) if spec]
    return partial(ANALYSES[row.name][row.peers.index(peer)], *paths)


PEERS: dict[str, Callable[[Row, Path], Work]] = {
    "NumPy": on_numpy,
    "numexpr": on_numexpr,
    "Dask": partial(on_dask, "dask.array"),
    "dask-array": partial(on_dask, "dask_array"),
    "JAX": on_jax,
    "blosc2": on_blosc2,
    "Dask+zarr": partial(on_dask_zarr, {}),
    "Dask+zarrs": partial(on_dask_zarr, ZARRS),
    "Dask+h5py": on_dask_h5py,
    "TensorStore": on_tensorstore,
    "Polars": tables.on_polars,
    "DuckDB": tables.on_duckdb,
    "NumPy+BLAS": algebra.on_blas,
    "Dask+BLAS": algebra.on_dask_linalg,
    "Dask+1-BLAS": partial(algebra.one_thread, algebra.on_dask_linalg),
    "Dask+numpy.fft": partial(algebra.on_dask_fft, "numpy.fft"),
    "Dask+scipy.fft": partial(algebra.on_dask_fft, "scipy.fft"),
    "Dask-ML": partial(algebra.on_dask_ml, ZARRS),
    "Dask-ML+1-BLAS": partial(algebra.one_thread, partial(algebra.on_dask_ml, ZARRS)),
}
