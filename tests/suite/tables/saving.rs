//! Saving tables, checked by their bytes or by the readers of the arrow, parquet and SQLite crates.

mod parquet;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use ndtile::arrow_array::types::Int32Type;
use ndtile::arrow_array::*;
use ndtile::prelude::*;
use ndtile::{Compression, SaveFrame};

use super::{floats, frame, integers, runtime, texts};

fn saved(table: &LazyFrame, name: &str, options: impl Fn(SaveFrame) -> SaveFrame) -> String {
    let folder = tempfile::tempdir().unwrap();
    options(table.save(folder.path().join(name))).compute().unwrap();
    fs::read_to_string(folder.path().join(name)).unwrap()
}

fn names(folder: &Path) -> Vec<String> {
    let name = |entry: fs::DirEntry| entry.file_name().into_string().unwrap();
    let mut names = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| name(it.unwrap())));
    names.sort();
    names
}

fn refusal(save: SaveFrame) -> String {
    save.compute().unwrap_err().cause().into()
}

fn counting(rows: i64) -> LazyFrame {
    frame([("n", integers(0..rows))])
}

fn counted(rows: std::ops::Range<i64>) -> String {
    rows.fold("n\n".into(), |text, row| format!("{text}{row}\n"))
}

fn lists() -> ArrayRef {
    let rows = [Some(vec![Some(1), None]), None, Some(vec![])];
    Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(rows))
}

/// Columns with few, many and ever more distinct values, with nulls and without.
fn mixed(rows: i64) -> RecordBatch {
    let scattered = |row: i64| row.wrapping_mul(0x2545_f491_4f6c_dd1d);
    let word = |row| (row % 7 > 0).then(|| format!("wörd {}", scattered(row) % 50));
    let all = || 0..rows;
    let list = |row| (row % 3 > 0).then(|| vec![Some(row as i32); row as usize % 4]);
    let columns: [(&str, ArrayRef); 12] = [
        ("n", integers(all())),
        ("few", integers(all().map(|row| (row % 5 > 0).then_some(scattered(row) % 9)))),
        ("late", integers(all().map(|row| if row < 3_000 { 1 } else { row }))),
        ("none", integers(all().map(|_| None))),
        ("small", Arc::new(Int8Array::from_iter_values(all().map(|row| row as i8)))),
        ("large", Arc::new(UInt64Array::from_iter_values(all().map(|it| scattered(it) as u64)))),
        ("x", floats(all().map(|row| (row % 11 > 0).then_some(scattered(row) as f64 / 3.0)))),
        ("word", Arc::new(StringArray::from_iter(all().map(word)))),
        ("id", Arc::new(StringArray::from_iter_values(all().map(|it| scattered(it).to_string())))),
        ("day", Arc::new(Date32Array::from_iter_values(all().map(|row| row as i32 / 99)))),
        ("flag", Arc::new(BooleanArray::from_iter(all().map(|row| Some(row % 3 == 0))))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(all().map(list)))),
    ];
    RecordBatch::try_from_iter_with_nullable(columns.map(|(name, it)| (name, it, true))).unwrap()
}

fn joined<E: std::fmt::Debug>(
    batches: impl Iterator<Item = Result<RecordBatch, E>>,
) -> RecordBatch {
    let batches = Vec::from_iter(batches.map(Result::unwrap));
    arrow_select::concat::concat_batches(&batches[0].schema(), &batches).unwrap()
}

#[test]
fn floats_look_as_python_writes_them() {
    let values = [1.0, -0.0, 0.1, 1e-4, -1.5e-5, 1e-5, 1e-7, 2.5e-300, 1e15, 1e16, f64::NAN];
    let table = frame([("x", floats(values.into_iter().chain([f64::NEG_INFINITY])))]);
    let expected =
        "x 1.0 -0.0 0.1 0.0001 -1.5e-05 1e-05 1e-07 2.5e-300 1000000000000000.0 1e+16 NaN -inf ";
    assert_eq!(saved(&table, "t.csv", |it| it), expected.replace(' ', "\n"));
}

#[test]
fn text_is_quoted_where_it_could_be_misread() {
    let bare = ["plain", "10-K", "a b", "a;b", "Nancy"];
    let quoted = ["", "a,b", "a\nb", " a", "007", "1e5", "2 May 2020", "NA", "true", "=A1", "-x"];
    let values = bare.into_iter().chain(quoted).chain(["5\" pipe"]).map(Some).chain([None]);
    let table = frame([("t", texts(values)), ("n", integers([1; 18]))]);
    let quoted = quoted.map(|text| format!("\"{text}\""));
    let cells = bare.into_iter().chain(quoted.iter().map(|it| &**it)).chain(["\"5\"\" pipe\"", ""]);
    let expected = cells.fold("t,n\n".into(), |text: String, cell| text + cell + ",1\n");
    assert_eq!(saved(&table, "t.csv", |it| it), expected);
    let defused = expected.replace("\"=", "\"'=").replace("\"-", "\"'-");
    assert_eq!(saved(&table, "t.csv", |it| it.defuse_formulas(true)), defused);
}

#[test]
fn times_and_nested_values_are_iso_and_json() {
    let moments = TimestampMillisecondArray::from(vec![Some(-1), Some(951_827_696_007), None]);
    let table = frame([
        ("day", Arc::new(Date32Array::from(vec![-719_162, 11_016, 2_932_897])) as ArrayRef),
        ("at", Arc::new(moments.with_timezone("Europe/Oslo"))),
        ("l", lists()),
        ("t\"", texts([Some("a\"\\\n\u{1}é"), Some(""), None])),
    ]);
    assert_eq!(
        saved(&table.select(["day", "at", "l"]), "t.tsv", |it| it.header(false)),
        "0001-01-01\t1969-12-31T23:59:59.999Z\t[1,null]\n\
         2000-02-29\t2000-02-29T12:34:56.007Z\t\n+10000-01-01\t\t[]\n"
    );
    let expected = r#"{"day":"0001-01-01","at":"1969-12-31T23:59:59.999Z","l":[1,null],"t\"":"a\"\\\n\u0001é"}
{"day":"2000-02-29","at":"2000-02-29T12:34:56.007Z","l":null,"t\"":""}
{"day":"+10000-01-01","at":null,"l":[],"t\"":null}
"#;
    assert_eq!(saved(&table, "t.jsonl", |it| it), expected);
}

#[test]
fn text_keeps_its_order_and_its_bytes_at_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    for ending in ["csv", "csv.gz", "csv.zst"] {
        let [one, many] = [1, 4].map(|threads| {
            let path = folder.path().join(format!("{threads}.{ending}"));
            counting(30_000).save(&path).compute_on(&runtime(threads, "2MiB")).unwrap();
            fs::read(path).unwrap()
        });
        assert!(one == many);
        let mut reader: Box<dyn Read> = match ending {
            "csv" => Box::new(&*one),
            "csv.gz" => Box::new(flate2::read::MultiGzDecoder::new(&*one)),
            _ => Box::new(zstd::Decoder::new(&*one).unwrap()),
        };
        assert!(std::io::read_to_string(&mut reader).unwrap() == counted(0..30_000));
    }
}

#[test]
fn a_join_that_is_many_times_its_input_is_written_whole() {
    let long = |key: i64| format!("{key}, {}", "x".repeat(key as usize * 7));
    let sides = Vec::from_iter((0..40).map(long));
    let right = frame([
        ("k", integers(0..40)),
        ("long", texts(sides.iter().map(|it| &**it))),
        ("odd", integers((0..40).map(|key| (key % 2 == 1).then_some(key)))),
    ]);
    let left = frame([("k", integers((0..20_000).map(|row| row * 13 % 43)))]);
    let line = |key: i64| match key {
        40.. => format!("{key},,"),
        _ if key % 2 == 1 => format!("{key},\"{}\",{key}", long(key)),
        _ => format!("{key},\"{}\",", long(key)),
    };
    let mut expected = Vec::from_iter((0..20_000).map(|row| line(row * 13 % 43)));
    expected.sort();
    let folder = tempfile::tempdir().unwrap();
    for memory in ["2MiB", "64MiB"] {
        let path = folder.path().join(format!("{memory}.csv"));
        let save = left.join(&right, Join::left(["k"])).save(&path).header(false);
        save.compute_on(&runtime(3, memory)).unwrap();
        let text = fs::read_to_string(path).unwrap();
        let mut lines = Vec::from_iter(text.lines());
        lines.sort();
        assert!(lines == expected);
    }
}

#[test]
fn numbered_files_replace_all_earlier_ones_and_nothing_else() {
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("new");
    let save = |parts| counting(22).repartition(parts).save(folder.join("p-*.csv"));
    save(11).compute().unwrap();
    assert_eq!(fs::read_to_string(folder.join("p-03.csv")).unwrap(), counted(6..8));
    fs::write(folder.join("p-notes.csv"), "").unwrap();
    assert!(refusal(save(2)).contains("already exists"));
    assert_eq!(names(&folder).len(), 12);
    save(2).overwrite(true).compute().unwrap();
    assert_eq!(names(&folder), ["p-0.csv", "p-1.csv", "p-notes.csv"]);
    assert_eq!(fs::read_to_string(folder.join("p-1.csv")).unwrap(), counted(11..22));
}

#[test]
fn arrow_files_hold_the_rows() {
    let (folder, batch) = (tempfile::tempdir().unwrap(), mixed(5_000));
    let (path, table) = (folder.path().join("t.arrow"), LazyFrame::from_batches([batch.clone()]));
    let open = || arrow_ipc::reader::FileReader::try_new(File::open(&path).unwrap(), None).unwrap();
    for compression in [Compression::None, Compression::Lz4, Compression::Zstd] {
        let save = table.save(&path).compression(compression).overwrite(true);
        save.compute_on(&runtime(3, "8MiB")).unwrap();
        assert!(joined(open()) == batch);
    }
    table.head(0).save(&path).overwrite(true).compute().unwrap();
    assert_eq!((open().schema(), open().count()), (batch.schema(), 0));
}

#[test]
fn a_refused_or_failed_save_leaves_what_was_there() {
    let folder = tempfile::tempdir().unwrap();
    let (path, table) = (|name| folder.path().join(name), counting(9_000));
    table.head(0).save(path("t.csv")).compute().unwrap();
    fs::create_dir(path("d.csv")).unwrap();
    let failing = table.map_partitions(table.schema().unwrap(), |_| panic!("no rows"));
    for (save, cause) in [
        (table.save(path("t.csv")), "already exists"),
        (failing.save(path("t.csv")).overwrite(true), "no rows"),
        (failing.save(path("new/*.csv")), "no rows"),
        (table.save(path("d.csv")).overwrite(true), "refusing to replace a directory"),
        (table.save(path("t.xlsx")), "must end in"),
        (table.save(path("u.csv")).separator('.'), "the separator cannot be"),
        (table.save(path("u.csv")).partition_by(["n"]), "is for Parquet"),
        (table.save(path("u.csv.gz")).compression(Compression::Zstd), "contradicts"),
        (table.save(path("u.arrow")).compression(Compression::Snappy), "has no snappy"),
        (table.save(path("u.parquet")).partition_by(["m"]), "no column \"m\""),
        (table.save(path("u.parquet")).partition_by(["n"]), "leaves none"),
    ] {
        let found = refusal(save);
        assert!(found.contains(cause), "{found}");
    }
    assert_eq!(names(folder.path()), ["d.csv", "t.csv"]);
    assert_eq!(fs::read_to_string(path("t.csv")).unwrap(), "n\n");
}

#[test]
fn empty_text_null_and_nan_survive_saving_over_the_input() {
    let folder = tempfile::tempdir().unwrap();
    let values = [None, Some(""), Some("NA"), Some("007"), Some("a;b"), None];
    let table =
        frame([("t", texts(values)), ("x", floats([Some(f64::NAN), None, Some(1.0)].repeat(2)))]);
    for (name, table) in [
        ("t.csv", &table),
        ("one.csv", &table.select(["t"])),
        ("t.jsonl.gz", &table),
        ("t.parquet", &table),
        ("t.arrow", &table),
    ] {
        let path = folder.path().join(name);
        table.save(&path).compute().unwrap();
        LazyFrame::open(&path).unwrap().save(&path).overwrite(true).compute().unwrap();
        let found = LazyFrame::open(&path).unwrap().compute().unwrap();
        assert_eq!(found.texts("t").unwrap(), values.map(|it| it.map(String::from)), "{name}");
        assert_eq!(super::lines(&found), super::lines(&table.compute().unwrap()), "{name}");
    }
}

#[test]
fn many_outputs_leave_room_for_groups() {
    let (folder, groups) = (tempfile::tempdir().unwrap(), counting(3).group_by(["n"]).agg([]));
    let paths = Vec::from_iter((0..20).map(|at| folder.path().join(format!("{at}.csv"))));
    let saves = Vec::from_iter(paths.iter().map(|path| groups.sort(["n"]).save(path)));
    saves.compute_on(&runtime(2, "64MiB")).unwrap();
    assert!(paths.iter().all(|path| fs::read_to_string(path).unwrap() == counted(0..3)));
}
