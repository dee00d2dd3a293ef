//! SQLite databases, against what SQLite itself answers.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use rusqlite::Connection;

use super::*;

/// Runs `sql`, in which the view `n` holds the numbers `i` from 1 to 30,000.
fn database(folder: &TempDir, sql: &str) -> (PathBuf, Connection) {
    let path = place(folder, "data.db");
    let connection = Connection::open(&path).unwrap();
    let setup = "PRAGMA synchronous = OFF; CREATE TEMP VIEW n AS
        WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r LIMIT 30000) SELECT i FROM r;";
    connection.execute_batch(&format!("{setup} {sql}")).unwrap();
    (path, connection)
}

fn answer(connection: &Connection, sql: &str) -> Vec<Option<i64>> {
    let mut statement = connection.prepare(sql).unwrap();
    statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn ranges_give_every_row_in_order() {
    let folder = tempdir().unwrap();
    let (path, connection) = database(
        &folder,
        r#"CREATE TABLE nulls (k INT PRIMARY KEY, v); INSERT INTO nulls SELECT nullif(-i, -7), i FROM n;
        CREATE TABLE high (k INTEGER PRIMARY KEY); INSERT INTO high SELECT (1 << 60) + i FROM n;
        INSERT INTO high VALUES (-9223372036854775808), (0), (9223372036854775807);
        CREATE TABLE pairs (k INT, j, PRIMARY KEY (k, j DESC)) WITHOUT ROWID; INSERT INTO pairs SELECT i / 3, i FROM n;
        CREATE INDEX narrow ON pairs (j); INSERT INTO pairs VALUES (0.5, -1), ('text', -2), (1e300, -3);
        CREATE TABLE "a ""b" (rowid, "select"); INSERT INTO "a ""b" SELECT NULL, i FROM n;
        CREATE VIEW [a view] (twice) AS /* as */ SELECT x.v * 2 FROM "nulls" AS x WHERE v % 3 -- join
        ;"#,
    );
    let runtime = runtime(3, "4MiB");
    for (name, column, sql) in [
        ("nulls", "k", "SELECT k FROM nulls ORDER BY rowid"),
        ("high", "k", "SELECT k FROM high ORDER BY k"),
        ("pairs", "j", "SELECT j FROM pairs ORDER BY k, j DESC"),
        ("a \"b", "select", "SELECT i FROM n"),
        ("a view", "twice", "SELECT 2 * i FROM n WHERE i % 3"),
    ] {
        let frame = LazyFrame::read_sqlite(&path, name).unwrap().select([column]);
        let values = frame.compute_on(&runtime).unwrap().values::<i64>(column).unwrap();
        assert!(values == answer(&connection, sql), "{name}");
        assert!(partition_rows(&frame, &runtime).len() > 8, "{name}");
    }
}

#[test]
fn queries_across_rows_are_not_cut() {
    let folder = tempdir().unwrap();
    let (path, connection) = database(&folder, "CREATE TABLE t AS SELECT i, i % 10 AS g FROM n");
    for sql in [
        "SELECT sum(i) AS a FROM t",
        "SELECT count(*) AS a FROM t",
        "SELECT max(i) AS a FROM t WHERE g = 3",
        "SELECT DISTINCT g AS a FROM t",
        "SELECT i AS a FROM t ORDER BY g, i DESC; -- sorted",
        "SELECT i AS a FROM t LIMIT 5",
        "SELECT sum(g) OVER (ORDER BY i) AS a FROM t",
        "SELECT i - (SELECT max(i) FROM t) AS a FROM t",
        "SELECT \"rowid\" AS a FROM t",
        "SELECT main.t.i AS a FROM t",
        "SELECT x.i AS a FROM t x, t y WHERE x.rowid = 30001 - y.rowid",
        "WITH t AS (SELECT 4 AS a) SELECT a FROM t",
    ] {
        let table =
            LazyFrame::read_sql(&path, sql).unwrap().compute_on(&runtime(2, "4MiB")).unwrap();
        assert!(table.values::<i64>("a").unwrap() == answer(&connection, sql), "{sql}");
    }
    let repeated = LazyFrame::read_sql(&path, "SELECT i, g AS i FROM t WHERE i = 12").unwrap();
    assert_eq!(
        (types_of(&repeated), rows_of(&repeated)),
        ("i Int64, i.1 Int64".into(), vec!["12,2".into()])
    );
}

#[test]
fn late_values_widen_and_none_changes() {
    let folder = tempdir().unwrap();
    let (path, _) = database(
        &folder,
        "CREATE TABLE t (a, b, c, d, e, f TEXT); INSERT INTO t SELECT 1, 1, 9007199254740993, NULL, 'x', NULL FROM n;
        INSERT INTO t VALUES (1.5, '007', 0.5, 3, x'ff', NULL)",
    );
    let frame = LazyFrame::open(path).unwrap();
    assert_eq!(types_of(&frame), "a Float64, b Utf8, c Utf8, d Int64, e Binary, f Utf8");
    let rows = rows_of(&frame.select(["b", "c", "d"]));
    assert_eq!([&rows[0], &rows[30_000]], ["1,9007199254740993,", "007,0.5,3"]);
}

#[test]
fn a_commit_during_a_read_is_not_seen() {
    let folder = tempdir().unwrap();
    let (path, writer) = database(
        &folder,
        "CREATE TABLE t AS SELECT 1 AS a, printf('%50d', i) FROM n; PRAGMA journal_mode = WAL",
    );
    let frame = LazyFrame::read_sqlite(path, "t").unwrap().select(["a"]);
    let writer = Mutex::new(writer);
    let meddling = frame.map_partitions(frame.schema().unwrap(), move |batch| {
        writer.lock().unwrap().execute_batch("UPDATE t SET a = 2 WHERE a = 1")?;
        Ok(batch)
    });
    let total = |frame: &LazyFrame| {
        lines(&frame.select([col("a").sum()]).compute_on(&runtime(4, "16MiB")).unwrap())
    };
    assert_eq!([total(&meddling), total(&frame)], [["30000"], ["60000"]]);
}

#[test]
fn a_query_that_gives_no_more_rows_can_be_cancelled() {
    let folder = tempdir().unwrap();
    let (path, _) = database(&folder, "CREATE TABLE t (a)");
    let endless = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r) SELECT i FROM r WHERE i <= 10000";
    let (frame, runtime, is_over) =
        (LazyFrame::read_sql(path, endless).unwrap(), runtime(1, "64MiB"), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(SeqCst) {
                std::thread::sleep(std::time::Duration::from_millis(50));
                runtime.cancel();
            }
        });
        let outcome = frame.count().compute_on(&runtime);
        is_over.store(true, SeqCst);
        assert_eq!(outcome.unwrap_err().kind(), ErrorKind::Cancelled);
    });
}

#[test]
fn mistakes_are_named() {
    let folder = tempdir().unwrap();
    let (path, connection) =
        database(&folder, "CREATE TABLE t (a INT, b TEXT); CREATE VIEW v AS SELECT a FROM t");
    assert_fails(LazyFrame::open(&path), "name a table or view");
    assert_fails(LazyFrame::read_sqlite(&path, "t; DROP TABLE t"), r#"it has "t", "v""#);
    assert_fails(LazyFrame::read_sql(&path, "SELECT c FROM t"), "data.db: no such column: c");
    for sql in [
        "DELETE FROM t RETURNING a",
        "WITH x AS (SELECT 1) DELETE FROM t",
        "SELECT 1; SELECT 2",
        "SELECT ?",
        "",
    ] {
        assert_fails(LazyFrame::read_sql(&path, sql), "one SELECT");
    }
    assert_fails(LazyFrame::read_sqlite(place(&folder, "absent.db"), "t"), "absent.db");
    let listed = ndtile::list_tables(&path).unwrap();
    assert_eq!(
        Vec::from_iter(
            listed.iter().map(|it| (&*it.name, it.schema.as_ref().unwrap().fields().len()))
        ),
        [("t", 2), ("v", 1)]
    );
    let frame = LazyFrame::open(format!("{}::t", path.display())).unwrap();
    assert_eq!(types_of(&frame), "a Int64, b Utf8");
    connection.execute_batch("ALTER TABLE t DROP COLUMN b").unwrap();
    assert_fails(frame.compute(), "changed since it was opened");
}

#[test]
fn the_journal_of_a_killed_writer_is_rolled_back() {
    let folder = tempdir().unwrap();
    let writer = rusqlite::Connection::open(place(&folder, "live.db")).unwrap();
    let unfinished = "CREATE TABLE t (a); INSERT INTO t VALUES (1); PRAGMA cache_size = 1; \
                      BEGIN; UPDATE t SET a = 2; INSERT INTO t VALUES (zeroblob(500000))";
    writer.execute_batch(unfinished).unwrap();
    for ending in ["db", "db-journal"] {
        let [live, killed] = ["live", "killed"].map(|it| place(&folder, &format!("{it}.{ending}")));
        fs::copy(live, killed).unwrap();
    }
    assert_eq!(rows_of(&LazyFrame::open(place(&folder, "killed.db")).unwrap()), ["1"]);
}

#[test]
fn a_database_that_is_cut_within_its_last_page_is_refused() {
    let folder = tempdir().unwrap();
    let (path, _) = database(&folder, "CREATE TABLE t (a); INSERT INTO t VALUES (1000), (2000)");
    let bytes = fs::read(&path).unwrap();
    fs::write(&path, &bytes[..bytes.len() - 2]).unwrap();
    assert_fails(LazyFrame::open(&path), "truncated");
}
