"""What is compared: the inputs, and one row a piece of work. Add rows here."""

from dataclasses import dataclass
from typing import Any, Literal

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    """An array or a table in a file, whose extension gives the format."""

    file: str
    field: str
    shape: Shape
    chunks: Shape = ()
    codec: Literal["none", "blosc-lz4", "zstd", "gzip"] = "none"


@dataclass(frozen=True)
class Row:
    """One expression in `x`, in the spelling that NumPy or pandas and `ndtile eval` share."""

    name: str
    expression: str
    x: Input
    # Whether `x` is loaded before the timing, or generated or read inside it.
    origin: Literal["loaded", "generated", "stored"]
    # Keys of `peers.PEERS`. With the likely winner first, fewer slow runs are repeated. With none,
    # ndtile runs once, and the bar is its memory limit.
    peers: tuple[str, ...]
    # The least acceptable speed-up over the fastest peer.
    bar: float
    # The largest difference between two answers, relative to the largest element.
    tolerance: float = 1e-9
    # The extension of the answer, if it is saved inside the timing.
    saved_as: str = ""
    # The column by which a table is grouped, sorted or joined, and the table that it is joined to.
    key: str = ""
    y: Input | None = None
    # Statements that come before the expression.
    setup: str = ""
    # ndtile's limit, if its input is a stored array.
    memory: str = "512MiB"
    # Whether the answer is a table whose last column is compared with the peers' array.
    is_table: bool = False
    # Whether `expression` names a work of examples/learn_speed.rs instead.
    is_estimator: bool = False

    @property
    def is_saved(self) -> bool:
        return bool(self.saved_as)


# The array's name inside an HDF5 file or a Zarr group.
DATASET = "x"

IN_MEMORY = ("Dask", "dask-array", "NumPy", "blosc2", "JAX", "numexpr")
ON_ZARR = ("TensorStore", "Dask+zarrs", "Dask+zarr")
DASK_ON_ZARR = ON_ZARR[1:]
# Peers sum float32 in float32.
FLOAT32 = 1e-4


# The constants of the analyses.
DX, DY, WINDOW, STEPS_A_DAY, SIGMA, BRIGHT, REGIONS, COMMON = 0.25, 0.5, 100, 4, 3, 130, 3000, 200


def analyses(scale: float) -> list[Row]:
    """Each has 2 GB of input. workloads.py has the peers' spelling."""

    def stored(name: str, field: str, shape: Shape, chunks: Shape) -> Input:
        length = shape[0] if field == "regions" else 4 * max(32, round(shape[0] * scale / 4))
        return Input(f"{name}.zarr", field, (length, *shape[1:]), chunks, "blosc-lz4")

    daily = stored("daily", "daily", (2000, 360, 720), (1, 360, 720))
    u, v = (stored(name, "wind", (248, 4, 360, 720), (1, 1, 360, 720)) for name in "uv")
    regions = stored("regions", "regions", (360, 720), (360, 720))
    volume = stored("volume", "volume", (480, 1024, 1024), (4, 256, 256))
    calls = stored("calls", "calls", (1_000_000, 1000, 2), (5000, 1000, 2))

    def row(name: str, program: str, x: Input, y: Input | None = None, **more: Any) -> Row:
        setup, _, expression = program.rpartition(";")
        settings = {"peers": ("Dask+zarrs", "xarray+flox"), "bar": 3, "tolerance": FLOAT32, **more}
        return Row(
            f"work-{name}", expression, x, "stored", y=y, setup=setup, memory="256MiB", **settings
        )

    wrap = '((0, 0), (0, 0), (1, 1), (1, 1)), mode="wrap"'
    months = 'months = x.groupby("time.month")'
    flux = 'flux = (x - x.mean("lon")) * (y - y.mean("lon"))'
    objects = f"label(gaussian_filter(x, {SIGMA}) > {BRIGHT})[1]"
    return [
        row("anomaly", f'{months}; ((months - months.mean()) ** 2).mean("time")', daily),
        row("vorticity", f"({DX} * pad(x, {wrap}) - {DY} * pad(y, {wrap})).mean(axis=0)", u, v),
        row("exceedance", "(x > nanquantile(x, 0.9, axis=0)).sum(axis=0)", daily, tolerance=0),
        row("rolling", f"x.rolling(time={WINDOW}).mean()[{WINDOW - 1}:].max(axis=0)", daily),
        row("eddy", f'{flux}; flux.mean("lon").resample(time="1D").mean()', u, v),
        row("objects", objects, volume, tolerance=0, peers=("Dask+zarrs",)),
        row("regions", 'x.groupby(y).mean().to_dataframe("m")', daily, regions, is_table=True),
        row("genotypes", f"x[(x > 0).sum(axis=(1, 2)) > {COMMON}].sum(axis=0)", calls, tolerance=0),
    ]


# The clusters in the blobs, and the components that PCA finds in them.
CLUSTERS = 16


def on_algebra(scale: float) -> list[Row]:
    """algebra.py has the peers' spelling, and the answers that are known."""

    def tall(file: str, field: str, rows: int, *columns: int) -> Input:
        chunk = max(200, round(10_000 * scale))
        shape = (max(2, round(rows * scale / chunk)) * chunk, *columns)
        return Input(file, field, shape, (chunk, *columns))

    side, block = (max(8, round(length * scale)) for length in (4096, 1024))
    left = Input("left.npy", "uniform", (side, side), (block, block))
    signals = Input("signals.npy", "uniform", (2 * side, side), (block, block))
    graded, targets = tall("graded.npy", "graded", 500_000, 100), tall("b.npy", "targets", 500_000)
    blobs = tall("blobs.zarr", "blobs", 1_000_000, 100)
    large = tall("blobs-large.zarr", "blobs", 2_000_000, 200)
    dask, ffts = ("Dask+1-BLAS", "Dask+BLAS"), ("Dask+scipy.fft", "Dask+numpy.fft")

    def loaded(
        name: str, text: str, x: Input, peers: tuple[str, ...], bar: float, **more: Any
    ) -> Row:
        setup = f"x = x.rechunk({x.chunks})"
        if "y" in more:
            setup += f"; y = y.persist().rechunk({more['y'].chunks})"
        return Row(f"algebra-{name}", text, x, "loaded", peers, bar, setup=setup, **more)

    def stored(name: str, text: str, x: Input, *peers: str, **more: Any) -> Row:
        return Row(f"algebra-{name}", text, x, "stored", peers, 2, memory="256MiB", **more)

    values = "linalg.svd(x, compute_uv=False)"
    vectors = "abs(linalg.svd(x, full_matrices=False)[0]).sum(axis=0)"
    # Rounding the graded matrix moves its smallest singular triplet, and the solution, by up to
    # about its condition number times 1e-16.
    error = 1e-3
    return [
        loaded("matmul-numpy", "x @ y", left, ("NumPy+BLAS",), 0.9, y=left),
        loaded("matmul-dask", "x @ y", left, dask, 1, y=left),
        loaded("svd-values", values, graded, dask, 2, tolerance=error),
        loaded("svd-vectors", vectors, graded, dask, 2, tolerance=error),
        # NumPy's default `rcond` would drop the smallest singular values.
        loaded(
            "lstsq", "linalg.lstsq(x, y, 1e-14)[0]", graded, dask, 2, tolerance=error, y=targets
        ),
        loaded("fft", "fft(x, axis=0)", signals, ffts, 2),
        loaded("fft-both", "rfft2(x)", signals, ffts, 2),
        stored("kmeans-step", "kmeans-step", blobs, "Dask-ML+1-BLAS", "Dask-ML", is_estimator=True),
        stored("large-svd", values, large),
        stored("large-pca", "pca", large, is_estimator=True),
        stored("large-kmeans", "kmeans", large, is_estimator=True),
    ]


def on_tables(scale: float) -> list[Row]:
    peers, rows = ("Polars", "DuckDB"), (round(10_000_000 * scale),)
    csv, parquet = (Input(f"records.{kind}", "records", rows) for kind in ("csv", "parquet"))
    log = Input("log.csv", "log", (round(1_500_000 * scale),))
    filings = Input("filings.csv", "filings", (30_000,))

    def group(name: str, x: Input, key: str, bar: float) -> Row:
        text = f'x.groupby("{key}").agg(s=("v", "sum"), m=("w", "mean"))'
        return Row(name, text, x, "stored", peers, bar, key=key)

    sort, join = 'x.sort_values("w")', 'x.merge(y, on="cik")'
    return [
        group("table-group-csv", csv, "name", 2),
        group("table-group-parquet", parquet, "name", 1),
        group("table-group-million", parquet, "id", 2),
        Row("table-sort", sort, parquet, "stored", peers, 1.5, saved_as="parquet", key="w"),
        Row("table-join", join, log, "stored", peers, 3, saved_as="csv", key="cik", y=filings),
    ]


def table(scale: float) -> list[Row]:
    """Every row. `scale` multiplies the sides of the squares and the other lengths."""

    def scaled(length: int) -> int:
        return max(8, round(length * scale))

    side, large, steps, block, maps = scaled(10_000), scaled(16_000), scaled(1440), 1000, 8
    square = Input("square.npy", "uniform", (side, side), (block, block))
    stored = Input("square.zarr", "uniform", (large, large), (block, block))
    shape, chunks = (steps, 360, 720), (maps, 360, 720)
    lz4 = Input("climate-lz4.zarr", "climate", shape, chunks, "blosc-lz4")
    zstd = Input("climate-zstd.zarr", "climate", shape, chunks, "zstd")
    hdf5 = Input("climate.h5", "climate", (scaled(480), 360, 720), chunks, "gzip")

    symmetric = "(x + x.T).mean()"
    sliced = f"(x + x.T)[::2, {side // 2}:].mean(axis=1)"
    flipped = "(x * x[::-1, ::-1]).mean()"
    transcendental = "(sin(x)**2 + cos(x) * exp(-x)).sum()"
    polynomial = "(((3*x + 2)*x - 1)*x + where(x > 0.5, x, -x)).sum()"
    laplacian = "(x[2:, 1:-1] + x[:-2, 1:-1] + x[1:-1, 2:] + x[1:-1, :-2] - 4*x[1:-1, 1:-1]).max()"
    time_mean = "x.mean(axis=0)"
    anomaly, series = "x - x.mean(axis=0)", f"x.rechunk(({steps}, 36, 36))"
    # Each element of `sliced` is a mean near 1 with a deviation of sqrt(1 / (3 side)). Two
    # independent draws differ by sqrt(2) of that, and six such deviations are never reached.
    sampling = 6 * (2 / (3 * side)) ** 0.5

    def led_by(peer: str) -> tuple[str, ...]:
        return (peer, *(other for other in IN_MEMORY if other != peer))

    return [
        Row("symmetric", symmetric, square, "loaded", IN_MEMORY, 3),
        Row("sliced", sliced, square, "loaded", IN_MEMORY, 3),
        Row("flipped", flipped, square, "loaded", IN_MEMORY, 4),
        Row("transcendental", transcendental, square, "loaded", led_by("blosc2"), 2.5),
        Row("polynomial", polynomial, square, "loaded", led_by("JAX"), 3),
        Row("std", "x.std(axis=0)", square, "loaded", led_by("NumPy"), 3),
        Row("laplacian", laplacian, square, "loaded", led_by("NumPy"), 4),
        Row("generated", sliced, square, "generated", IN_MEMORY, 4, sampling),
        Row("zarr-raw", symmetric, stored, "stored", ON_ZARR, 4),
        Row("zarr-lz4", time_mean, lz4, "stored", ON_ZARR, 1.5, FLOAT32),
        Row("zarr-zstd", time_mean, zstd, "stored", ON_ZARR, 1, FLOAT32),
        Row("hdf5-gzip", time_mean, hdf5, "stored", ("Dask+h5py",), 4, FLOAT32),
        Row("save-anomaly", anomaly, lz4, "stored", DASK_ON_ZARR, 2, FLOAT32, saved_as="zarr"),
        Row("save-rechunk", series, lz4, "stored", DASK_ON_ZARR, 2, 0, saved_as="zarr"),
        *analyses(scale),
        *on_tables(scale),
        *on_algebra(scale),
    ]
