"""What is compared: the inputs, and one row a piece of work. Add rows here."""

from dataclasses import dataclass
from typing import Literal

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Input:
    """An array or a table in a file, whose extension gives the format."""

    file: str
    field: Literal["uniform", "climate", "records", "log", "filings"]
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
    # Keys of `peers.PEERS`. With the likely winner first, fewer slow runs are repeated.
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

    @property
    def is_saved(self) -> bool:
        return bool(self.saved_as)


# ndtile's limit on the rows whose input is a stored array.
MEMORY_LIMIT = "512MiB"
# The array's name inside an HDF5 file.
DATASET = "x"

IN_MEMORY = ("Dask", "dask-array", "NumPy", "blosc2", "JAX", "numexpr")
ON_ZARR = ("TensorStore", "Dask+zarrs", "Dask+zarr")
DASK_ON_ZARR = ON_ZARR[1:]
# Peers sum float32 in float32.
FLOAT32 = 1e-4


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
        *on_tables(scale),
    ]
