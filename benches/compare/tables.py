"""The inputs of the rows on tables, how Polars and DuckDB do each row, and how answers compare."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from measure import UNFINISHED, answer_path
from rows import Input, Row

Work = Callable[[], Any]

# How many companies the log asks for. About nine in ten have filed.
COMPANIES = 9800


def records(random: np.random.Generator, rows: int) -> dict[str, Any]:
    names = np.array([f"name{number:03}" for number in range(100)], dtype=object)
    return {
        "id": random.integers(0, rows // 10, rows),
        "code": random.integers(0, 100, rows),
        "year": random.integers(1, 10, rows),
        "name": random.choice(names, rows),
        "v": random.uniform(0, 100, rows).round(2),
        "w": random.standard_normal(rows).round(4),
    }


def accessions(random: np.random.Generator, rows: int) -> list[str]:
    return [f"{n // 10**6:010}-17-{n % 10**6:06}" for n in random.integers(0, 10**12, rows)]


def log(random: np.random.Generator, rows: int) -> dict[str, Any]:
    """An access log of SEC EDGAR, which writes its integers as floats."""
    octets, seconds = random.integers(1, 255, (rows, 3)), np.sort(random.integers(0, 86400, rows))
    flags = {name: random.integers(0, 2, rows) * 1.0 for name in ("idx", "norefer", "noagent")}
    return {
        "ip": [f"{a}.{b}.{c}.jja" for a, b, c in octets],
        "date": "2017-06-30",
        "time": [f"{s // 3600:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds],
        "zone": 0.0,
        "cik": 1e6 + random.integers(0, COMPANIES, rows),
        "accession": accessions(random, rows),
        "extention": random.choice(["-index.htm", ".txt", "report.xml"], rows),
        "code": random.choice([200.0, 301.0, 404.0], rows),
        "size": random.integers(0, 10**5, rows) * 1.0,
        **flags,
        "find": random.integers(0, 11, rows) * 1.0,
        "crawler": 0.0,
        "browser": random.choice(np.array([None, "win"]), rows),
    }


def filings(random: np.random.Generator, rows: int) -> dict[str, Any]:
    """36 columns of text and integers, with a few filings a company."""
    columns: dict[str, Any] = {
        "adsh": accessions(random, rows),
        "cik": 10**6 + random.integers(0, COMPANIES * 9 // 10, rows),
    }
    for number in range(34):
        values = random.integers(0, 10 ** (1 + number % 5), rows)
        is_text = number % 3 > 0
        columns[f"field{number}"] = [f"X{n}" for n in values] if is_text else values
    return columns


def write(spec: Input, path: Path) -> None:
    """With pandas' defaults."""
    import pandas as pd

    make = {"records": records, "log": log, "filings": filings}[spec.field]
    frame = pd.DataFrame(make(np.random.default_rng(0), spec.shape[0]))
    if path.suffix == ".csv":
        frame.to_csv(path, index=False)
    else:
        frame.to_parquet(path)


def on_polars(row: Row, path: Path) -> Work:
    import polars as pl

    scan = pl.scan_csv if path.suffix == ".csv" else pl.scan_parquet
    output = answer_path(path.parent, row, UNFINISHED)

    def group() -> Any:
        groups = scan(path).group_by(row.key).agg(s=pl.col("v").sum(), m=pl.col("w").mean())
        return groups.collect(engine="streaming")

    def sort() -> None:
        scan(path).sort(row.key).sink_parquet(output, compression="snappy")

    def join() -> None:
        assert row.y is not None
        right = scan(path.with_name(row.y.file)).cast({row.key: pl.Float64})
        scan(path).join(right, on=row.key).sink_csv(output)

    return {"group": group, "sort": sort, "join": join}[row.name.split("-")[1]]


def on_duckdb(row: Row, path: Path) -> Work:
    import duckdb

    connection, output = duckdb.connect(), answer_path(path.parent, row, UNFINISHED)
    read = connection.read_csv if path.suffix == ".csv" else connection.read_parquet

    def group() -> Any:
        columns = f"{row.key}, sum(v) AS s, avg(w) AS m"
        return read(str(path)).aggregate(columns, row.key).to_arrow_table()

    def sort() -> None:
        read(str(path)).order(row.key).write_parquet(str(output), compression="snappy")

    def join() -> None:
        assert row.y is not None
        connection.execute("SET preserve_insertion_order = false")
        read(str(path)).join(read(str(path.with_name(row.y.file))), row.key).write_csv(str(output))

    return {"group": group, "sort": sort, "join": join}[row.name.split("-")[1]]


def save(answer: Any, path: Path) -> None:
    import polars as pl

    pl.DataFrame(answer).write_parquet(path)


def last_column(path: Path) -> Any:
    import polars as pl

    return pl.read_parquet(path)[:, -1].to_numpy()


def agree(row: Row, ours: Path, theirs: Path) -> bool:
    """Groups agree within the tolerance. Saved tables have the same rows, in any order of ties."""
    import polars as pl

    scan = pl.scan_csv if ours.suffix == ".csv" else pl.scan_parquet
    sides = [scan(ours), scan(theirs)]
    if not row.is_saved:
        a, b = (side.sort(row.key).collect() for side in sides)
        return a[row.key].equals(b[row.key]) and all(
            np.allclose(a[name], b[name], rtol=row.tolerance, atol=row.tolerance) for name in "sm"
        )
    row_hash = pl.struct(pl.all()).hash() % 2**32
    digests = [
        side.select(pl.len(), row_hash.sum().alias("hash")).collect(engine="streaming")
        for side in sides
    ]
    is_ordered = "sort" not in row.name or sides[0].select(row.key).collect()[row.key].is_sorted()
    return bool(is_ordered and digests[0].equals(digests[1]))
