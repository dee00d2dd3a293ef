//! Tables of SQLite databases.

use rusqlite::Connection;

use super::*;

fn ask(database: &Path, query: &str) -> String {
    Connection::open(database).unwrap().query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn values_and_names_arrive_unchanged() {
    let folder = tempfile::tempdir().unwrap();
    let table = frame([
        ("a\"); --", integers([Some(i64::MIN), None, Some(1)])),
        ("t", texts([Some("007"), Some(""), None])),
        ("x", floats([0.5, 1.0, -2.0])),
        ("d", Arc::new(Date32Array::from(vec![0, 1, 2]))),
        ("l", lists()),
    ]);
    table.save(folder.path().join("d.sqlite::my \"t\"")).compute().unwrap();
    let query = r#"SELECT json_group_array(json_array("a""); --", t, x, d, l)) FROM "my ""t""""#;
    assert_eq!(
        ask(&folder.path().join("d.sqlite"), query),
        r#"[[-9223372036854775808,"007",0.5,"1970-01-01","[1,null]"],[null,"",1.0,"1970-01-02",null],[1,null,-2.0,"1970-01-03","[]"]]"#
    );
}

#[test]
fn a_table_is_replaced_whole_and_its_siblings_stay() {
    let folder = tempfile::tempdir().unwrap();
    let (database, path) =
        (folder.path().join("d.db"), |name| folder.path().join(format!("d.db::{name}")));
    let setup = "CREATE TABLE t (n INTEGER PRIMARY KEY); INSERT INTO t VALUES (-1);
                 CREATE TABLE child (n REFERENCES t ON DELETE CASCADE); INSERT INTO child VALUES (-1);
                 CREATE VIEW v AS SELECT 1";
    Connection::open(&database).unwrap().execute_batch(setup).unwrap();
    let huge = frame([("u", Arc::new(UInt64Array::from(vec![1, 1 << 63])) as ArrayRef)]);
    assert!(refusal(counting(1).save(path("T"))).contains("already exists"));
    assert!(refusal(counting(1).save(path("v")).overwrite(true)).contains("the view"));
    assert!(refusal(counting(1).save(&database).overwrite(true)).contains("name the table"));
    assert!(refusal(huge.save(path("t")).overwrite(true)).contains("9223372036854775808"));
    assert_eq!(ask(&database, "SELECT group_concat(n) FROM t"), "-1");

    counting(20_001).save(path("t")).overwrite(true).compute_on(&runtime(4, "2MiB")).unwrap();
    let input = LazyFrame::read_sqlite(&database, "t").unwrap();
    input.save(path("t")).overwrite(true).compute().unwrap();
    assert_eq!(ask(&database, "SELECT '' || count(*) FROM t WHERE n = rowid - 1"), "20001");
    assert_eq!(ask(&database, "SELECT group_concat(n) FROM child"), "-1");
    assert_eq!(names(folder.path()), ["d.db"]);
}
