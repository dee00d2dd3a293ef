"""The same programs in pandas and in `eval`, and random queries against DuckDB."""

import ast
import random
import sqlite3
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from programs import ndtile

# One program a line. Joins are sorted, since their order is not pandas'.
PROGRAMS = Path(__file__).with_name("pandas_programs.txt").read_text().splitlines()
WORDS = ["ant", "bee", "Cat", "dog 7", " é,x", 'q"r', "a-b-c"]


def records(rows: int, seed: int) -> Any:
    """`k` is skewed, `gap` and `note` have nulls, and `id` is distinct."""
    rng = np.random.default_rng(seed)
    is_null = rng.random((3, rows)) < 0.15
    seconds = np.sort(rng.integers(0, 200 * 86400, rows))
    return pa.table(
        {
            "id": rng.permutation(rows),
            "k": np.where(rng.random(rows) < 0.6, 3, rng.integers(0, max(6, rows // 8), rows)),
            "name": rng.choice(WORDS, rows),
            "v": rng.integers(-50, 50, rows),
            "w": rng.normal(size=rows).round(6),
            "gap": pa.array(rng.integers(0, 9, rows) / 2, mask=is_null[0]),
            "note": pa.array(rng.choice(WORDS, rows), mask=is_null[1]),
            "t": np.datetime64("2023-12-20", "us") + seconds.astype("m8[s]"),
        }
    )


@pytest.fixture(scope="module")
def folder(tmp_path_factory: pytest.TempPathFactory) -> Path:
    path = tmp_path_factory.mktemp("tables")
    for name, rows, seed in [("df", 90, 1), ("other", 12, 2), ("a", 40_000, 3), ("b", 3_000, 4)]:
        table = records(rows, seed)
        pq.write_table(table, path / f"{name}.parquet", row_group_size=7_000)
        pyarrow.feather.write_feather(table, path / f"{name}.arrow", chunksize=5_000)
        duckdb.from_arrow(table).write_csv(str(path / f"{name}.csv"))
    (path / "odd.txt").write_bytes(
        "title\nx;y;z\n1,5;é;01/02/2024\n2;-;03/04/2024\n".encode("latin1")
    )
    table = records(90, 1).drop_columns("t").to_pandas()
    table.to_json(path / "df.jsonl", orient="records", lines=True)
    with sqlite3.connect(path / "df.db") as database:
        table.to_sql("records", database, index=False)
    return path


def in_pandas(program: str) -> Any:
    """The result as `eval` saves it: a table, with any keys first."""
    names = {"pd": pd, "np": np} | {it: pd.read_parquet(f"{it}.parquet") for it in ("df", "other")}
    *statements, last = ast.parse(program).body
    assert isinstance(last, ast.Expr)
    exec(compile(ast.Module(statements, []), "program", "exec"), names)
    result = eval(compile(ast.Expression(last.value), "program", "eval"), names)
    if isinstance(result, np.ndarray | pd.api.extensions.ExtensionArray):
        result = pd.DataFrame(result)
    if not isinstance(result, pd.DataFrame | pd.Series):
        result = pd.Series([result])
    result = pd.DataFrame(result)
    result.columns = ["_".join(it) if isinstance(it, tuple) else str(it) for it in result.columns]
    is_numbered = result.index.names == [None] and result.index.dtype.kind == "i"
    return result.reset_index(drop=is_numbered, allow_duplicates=True)


def assert_same_rows(found: Any, expected: Any) -> None:
    """Compares values by position. Null equals NaN, and an integer its float."""
    assert found.shape == expected.shape
    for at in range(found.shape[1]):
        ours, theirs = found.iloc[:, at], expected.iloc[:, at]
        assert ours.isna().tolist() == theirs.isna().tolist(), ours.name
        ours, theirs = ours.dropna().infer_objects(), theirs.dropna().infer_objects()
        if theirs.dtype.kind in "iuf" and len(theirs):
            assert ours.dtype.kind in "iuf", ours.name
            np.testing.assert_allclose(ours.astype(float), theirs.astype(float), 1e-9, 1e-9)
        else:
            assert ours.tolist() == theirs.tolist(), ours.name


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_program_means_what_it_does_in_pandas(
    program: str, folder: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(folder)
    output = tmp_path / "out.parquet"
    ndtile("eval", program, "df=df.parquet", "other=other.parquet", "-o", output)
    found, expected = pq.read_table(output).to_pandas(), in_pandas(program)
    assert_same_rows(found, expected)
    if expected.shape[1] > 1:
        names = [name.rstrip("_") for name in found.columns]
        assert all(a == b or b == "index" for a, b in zip(names, expected.columns, strict=True))


@pytest.mark.parametrize(
    "program",
    [
        "pd.read_sql_table('records', 'sqlite:///df.db')",
        "pd.read_sql('select * from records', 'df.db')",
        "open('df.db', 'records')",
    ],
)
def test_sqlite_reads(
    program: str, folder: Path, tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(folder)
    ndtile("eval", f"{program}.to_sql('copy', '{tmp_path}/out.db')")
    with sqlite3.connect(tmp_path / "out.db") as database:
        assert_same_rows(pd.read_sql("select * from copy", database), in_pandas("df.iloc[:, :-1]"))


# Each is pandas' spelling, and then SQL's.
TESTS = [
    ("a.v > -20", "v > -20"),
    ("(a.gap < 3) | (a.name == 'bee')", "gap < 3 or name = 'bee'"),
    ("~(a.gap == 1.5)", "not gap = 1.5"),
    ("a.note.str.contains('a')", "contains(note, 'a')"),
    ("a.t >= '2024-02-01'", "t >= '2024-02-01'"),
    ("a.w > a.w.mean()", "w > (select avg(w) from a)"),
    ("a.k.isin(b.id)", "k in (select id from b)"),
]
ROLLED = "over (order by n rows 4 preceding)"
VALUES = [
    ("a.v * a.gap - 1", "v * gap - 1"),
    ("a.gap / a.gap * a.w", "nullif(gap / gap * w, 'nan')"),
    ("a.gap.fillna(a.w)", "coalesce(gap, w)"),
    ("np.where(a.gap > 2, a.v, a.k)", "case when gap > 2 then v else k end"),
    ("a.note.str.len() + a.t.dt.day", "length(note) + day(t)"),
    ("a.v.cumsum()", "sum(v) over (order by n)"),
    ("a.gap.shift(-3)", "lead(gap, 3) over (order by n)"),
    ("a.gap.rolling(5, min_periods=1).mean()", f"avg(gap) {ROLLED}"),
    ("a.groupby('note').v.transform('max')", "max(v) over (partition by note)"),
]
AGGREGATES = {
    "sum": "coalesce(sum(x), 0)",
    "mean": "avg(x)",
    "min": "min(x)",
    "count": "count(x)",
    "size": "count(*)",
    "var": "var_samp(x)",
    "median": "median(x)",
    "nunique": "count(distinct x)",
    "last": "last(x order by n) filter (x is not null)",
}
KEYS = [["k"], ["note"], ["id"], ["gap", "name"], ["k", "note"], ["t"]]
JOINS = {"inner": "inner", "left": "left", "right": "right", "outer": "full", "leftsemi": "semi"}


def last_step(draw: random.Random, kind: int) -> tuple[str, str]:
    keys = draw.choice(KEYS)
    listed = ", ".join(keys)
    if kind == 0:
        hows = draw.sample(sorted(AGGREGATES), 3)
        pairs = ", ".join(f"{how}=('x', '{how}')" for how in hows)
        columns = ", ".join(AGGREGATES[how] for how in hows)
        query = f"select {listed}, {columns} from q group by all order by {listed}"
        return f"a.groupby({keys}).agg({pairs})", query
    if kind == 1:
        rising = [draw.random() < 0.5 for _ in keys]
        order = [key + ("" if up else " desc") for key, up in zip(keys, rising, strict=True)]
        query = f"select id, x, note from q order by {', '.join(order)}, n"
        return f"a.sort_values({keys}, ascending={rising})[['id', 'x', 'note']]", query
    how = draw.choice([*JOINS, "left_anti"])
    left, right = draw.choice([(["k"], ["id"]), (["id", "note"], ["k", "note"]), (["gap"], ["id"])])
    on = " and ".join(f"q.{ours} = b.{theirs}" for ours, theirs in zip(left, right, strict=True))
    kept, columns = ["A", "x"], "q.id, x"
    if how in JOINS and how != "leftsemi":
        kept, columns = [*kept, "B"], columns + ", b.id"
    merged = f"a.assign(A=a.id).merge(b.assign(B=b.id), '{how}', left_on={left}, right_on={right})"
    query = f"select {columns} from q {JOINS.get(how, 'anti')} join b on {on} order by all"
    return f"{merged}[{kept}].sort_values({kept})", query


@pytest.mark.parametrize("seed", range(45))
def test_a_random_query_agrees_with_duckdb(seed: int, folder: Path, tmp_path: Path) -> None:
    draw = random.Random(seed)
    (test, where), (value, column) = draw.choice(TESTS), draw.choice(VALUES)
    step, query = last_step(draw, seed % 3)
    cut = draw.choice(["", "", *(f"a = a.repartition(npartitions={it}); " for it in (1, 2, 129))])
    program = f"{cut}a = a[{test}]; a['x'] = {value}; {step}"
    inputs = [f"{it}={folder / it}.{draw.choice(['csv', 'parquet', 'arrow'])}" for it in "ab"]
    memory = draw.choice(["2MiB", "8MiB", "1GiB"])
    output = tmp_path / "out.parquet"
    options = ["--memory", memory, "--threads", draw.choice([1, 2, 5])]
    print(program, *inputs, *options)
    ndtile("eval", program, *inputs, "-o", output, *options)

    database = duckdb.connect(config={"threads": 1})
    for name in "ab":
        table = pq.read_table(folder / f"{name}.parquet")
        database.register(name, table.append_column("n", pa.array(range(len(table)))))
    expected = database.sql(f"with q as (select *, {column} as x from a where {where}) {query}")
    assert_same_rows(pq.read_table(output).to_pandas(), expected.df())
