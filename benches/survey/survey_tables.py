"""The tables of the survey, and how Polars and DuckDB run a query on them."""

import math
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from survey_cases import Case, Trial, Work

ROWS = 4_000_037
# The names that programs use.
FILES = {
    "t": "t.parquet",
    "c": "t.csv",
    "gz": "t.csv.gz",
    "j": "t.jsonl",
    "ipc": "t.arrow",
    "d": "by_id.parquet",
    "e": "by_word.parquet",
    "wide": "wide.parquet",
    "widec": "wide.csv",
    "s": "small.csv",
}
WORD = r"(?<![.\w\"])\w+"
SCANS = {".parquet": pl.scan_parquet, ".jsonl": pl.scan_ndjson, ".arrow": pl.scan_ipc}


def make(folder: Path) -> None:
    rng = np.random.default_rng(11)

    def text(distinct: int) -> Any:
        words = [f"{rng.integers(1 << 40):x}-Item"[: 8 + i % 9] for i in range(distinct)]
        return pl.Series(words).gather(rng.integers(0, distinct, ROWS))

    def sparse(values: Any) -> Any:
        return pl.Series(values).scatter(np.flatnonzero(rng.random(ROWS) < 0.7), None)

    milliseconds = 1_600_000_000_000 + np.cumsum(rng.integers(0, 20_000, ROWS))
    t = pl.DataFrame(
        {
            "k": rng.integers(0, 37, ROWS),
            "id": rng.integers(0, 700_000, ROWS),
            "far": rng.integers(0, 1 << 40, 200_000)[rng.integers(0, 200_000, ROWS)],
            "kind": text(900),
            "word": text(400_000),
            "v": np.round(rng.random(ROWS) * 100, 3),
            "w": rng.normal(size=ROWS),
            "gaps": sparse(rng.random(ROWS)),
            "holes": sparse(rng.integers(0, 5000, ROWS)),
            "at_": milliseconds.astype("datetime64[ms]").astype("datetime64[us]"),
        }
    )
    wide = pl.DataFrame({f"c{i}": rng.integers(0, 9999, 30_011) / 8 for i in range(700)})

    def first_by(key: str) -> Any:
        return t.group_by(key).agg(z=pl.col("v").first(), label=pl.col("kind").first())

    for name, table in {"t": t, "d": first_by("id"), "e": first_by("word"), "wide": wide}.items():
        table.write_parquet(folder / FILES[name], compression="snappy")
    for name, table in {"c": t.head(ROWS // 2), "widec": wide, "s": t.head(1000)}.items():
        table.write_csv(folder / FILES[name])
    t.head(ROWS // 8).write_csv(folder / FILES["gz"], compression="gzip")
    t.head(ROWS // 4).write_ndjson(folder / FILES["j"])
    t.write_ipc(folder / FILES["ipc"])


def scan(path: Path) -> Any:
    return SCANS.get(path.suffix, partial(pl.scan_csv, try_parse_dates=True))(path)


def on_polars(query: str, files: dict[str, Path], output: Path, engine: Any) -> Any:
    tables = {name: scan(path) for name, path in files.items()}
    plan = eval(query, {"pl": pl, "C": pl.col, "output": output, **tables})
    return scan(output) if plan is None else plan.collect(engine=engine)


def on_duckdb(query: str, files: dict[str, Path]) -> Any:
    import duckdb

    tables = ", ".join(f"{name} AS (FROM '{path}')" for name, path in files.items())
    return duckdb.sql(f"WITH {tables} {query}").to_arrow_table()


def peers(case: Case, files: dict[str, Path], output: Path) -> Iterator[tuple[str, Work]]:
    polars, *sql = case.spellings
    for name, engine in (("polars", "streaming"), ("polars mem", "in-memory")):
        yield name, partial(on_polars, polars, files, output, engine)
    for query in sql:
        yield "duckdb", partial(on_duckdb, query, files)


def digest(table: Any) -> list[float]:
    """The number of rows, and a total of each column, whatever their names and order."""
    table = table.lazy().collect()

    def total(column: Any) -> float:
        numbers = column.str.len_bytes() if column.dtype == pl.String else column
        if column.dtype in (pl.Datetime, pl.Date):
            numbers = column.cast(pl.Datetime("us")).to_physical()
        return float(numbers.cast(pl.Float64).fill_nan(None).abs().sum())

    return [len(table), *sorted(total(column) for column in table)]


def agrees(path: Path, expected: Any) -> bool:
    ours, theirs = digest(scan(path)), digest(expected)
    close = map(partial(math.isclose, rel_tol=1e-7), ours, theirs)
    return len(ours) == len(theirs) and all(close)


def trial(case: Case, folder: Path) -> Trial:
    if not (folder / FILES["ipc"]).exists():
        make(folder)
    words = re.findall(WORD, case.program)
    files = {name: folder / file for name, file in FILES.items() if name in words}
    inputs = [f"{name}={path}" for name, path in files.items()]
    # A heading such as `@ save.csv` names the format that both sides write.
    suffix = Path(case.input).suffix
    answer = folder / "scratch" / f"answer{suffix or '.parquet'}"
    checked: list[str | Path] = [case.program, *inputs, "-o", answer, "--overwrite"]
    kept = f"({case.program}).persist()"
    # As the peers do, it warms up in the process that is timed, on inputs that it opens apart.
    warm_up = re.sub(WORD, lambda it: f"{it[0]}_" if it[0] in files else it[0], kept)
    twins = [f"{name}_={path}" for name, path in files.items()]
    return Trial(
        timed=checked if suffix else [f"warm = {warm_up}; warm = 0; {kept}", *inputs, *twins],
        cold=checked if suffix else [kept, *inputs],
        checked=checked,
        peers=partial(peers, case, files, answer.with_stem("peer")),
        agrees=partial(agrees, answer),
    )
