//! Several files as one table.

use ::parquet::file::properties::WriterProperties;

use super::*;

fn texts_in(files: &[(&str, &str)]) -> TempDir {
    let folder = tempdir().unwrap();
    files.iter().for_each(|(name, text)| fs::write(place(&folder, name), text).unwrap());
    folder
}

fn write<'a>(folder: &TempDir, name: &str, columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) {
    parquet::write(&place(folder, name), &batch(columns), WriterProperties::builder());
}

#[test]
fn columns_are_matched_by_name() {
    let files =
        [("1.csv", "a,b\n1,2\n"), ("2.csv", "b,a\n3,4\n"), ("10.jsonl", r#"{"c":"x","a":5}"#)];
    let folder =
        texts_in(&[&files[..], &[("_SUCCESS", "?"), (".1.csv.crc", "?"), ("empty", "")]].concat());
    let frame = LazyFrame::open(folder.path()).unwrap();
    assert_eq!(rows_of(&frame), ["1,2,", "4,3,", "5,,x"]);
    assert_eq!(rows_of(&frame.filter(col("c").is_null()).select(["c", "a"])), [",1", ",4"]);
    assert_eq!(rows_of(&LazyFrame::open(folder.path().join("*.csv")).unwrap()), ["1,2", "4,3"]);
    let listed = LazyFrame::open_many(["2.csv", "1.csv"].map(|it| place(&folder, it))).unwrap();
    assert_eq!(rows_of(&listed), ["3,4", "2,1"]);
}

#[test]
fn text_in_one_file_makes_a_column_text_in_all() {
    let late = format!("a,b\n{}007,1\n", "1,1\n".repeat(60_000));
    let folder = texts_in(&[("1.csv", "a,b\n1.50,true\n"), ("2.csv", &late)]);
    let frame = LazyFrame::open(folder.path()).unwrap();
    let rows = rows_of(&frame);
    assert_eq!([&rows[0], &rows[1], &rows[60_001]], ["1.50,true", "1,1", "007,1"]);
    let settled = partition_rows(
        &LazyFrame::open(folder.path()).unwrap().select([col("a").is_null()]),
        &runtime(2, "8MiB"),
    );
    assert_eq!(settled.iter().sum::<usize>(), 60_002);
}

#[test]
fn stated_types_widen_only_without_loss() {
    let folder = tempdir().unwrap();
    write(&folder, "small", [("a", Arc::new(Int32Array::from(vec![1])) as _)]);
    write(&folder, "float", [("a", floats([2.5]))]);
    write(&folder, "long", [("a", integers([(1 << 53) + 1]))]);
    write(&folder, "text", [("a", texts(["x"]))]);
    let open = |names: [&str; 2]| LazyFrame::open_many(names.map(|it| place(&folder, it)));
    let mixed = open(["small", "float"]).unwrap().filter(col("a").lt(1.5));
    assert_eq!(mixed.compute().unwrap().values::<f64>("a").unwrap(), [Some(1.0)]);
    assert_eq!(rows_of(&open(["small", "long"]).unwrap()), ["1", "9007199254740993"]);
    assert_fails(
        open(["long", "float"]).unwrap().compute(),
        "long, column \"a\": an integer is too large",
    );
    assert_fails(open(["small", "text"]), "column \"a\" is int32 in");
}

#[test]
fn hive_values_are_unchanged() {
    let folder = tempdir().unwrap();
    let directories = [
        "p=01/q=/n=-1",
        "p=04/q=a/n=2",
        "p=10/q=__HIVE_DEFAULT_PARTITION__/n=3",
        "p=11/q=a%2Fb/n=4",
    ];
    for (number, directory) in (0..).zip(directories) {
        write(
            &folder,
            &format!("above=1/{directory}/day=2024-02-29/0.parquet"),
            [("a", integers([number]))],
        );
    }
    let frame = LazyFrame::open(folder.path().join("above=1")).unwrap();
    assert_eq!(types_of(&frame), "a Int64, p Utf8, q Utf8, n Int64, day Date32");
    let table = frame.compute().unwrap();
    assert_eq!(*table.column("p").unwrap(), *texts(["01", "04", "10", "11"]));
    assert_eq!(*table.column("q").unwrap(), *texts([Some(""), Some("a"), None, Some("a/b")]));
    let all_bytes = rows_and_bytes(&frame).1;
    assert_eq!(
        rows_and_bytes(&frame.filter(col("n").eq(2))),
        (vec!["1,04,a,2,2024-02-29".into()], all_bytes / 4)
    );
    assert_eq!(rows_and_bytes(&frame.filter(col("q").eq("none"))), (vec![], 0));
    let matched = LazyFrame::open(folder.path().join("above=1/p=0*/**/*.parquet")).unwrap();
    assert_eq!(rows_of(&matched.select(["a", "p"])), ["0,01", "1,04"]);
    let [info] = &ndtile::list_tables(folder.path()).unwrap()[..] else { panic!() };
    assert_eq!(
        (info.rows, info.files, info.schema.as_ref().unwrap().fields().len()),
        (Some(4), 4, 6)
    );
}

#[test]
fn more_files_than_descriptors_are_read_in_natural_order() {
    let folder = tempdir().unwrap();
    (0..1500).for_each(|number| {
        write(&folder, &format!("part-{number}.parquet"), [("a", integers([number]))])
    });
    let frame = LazyFrame::open(folder.path()).unwrap();
    let table = frame.compute_on(&runtime(2, "4MiB")).unwrap();
    assert_eq!(*table.column("a").unwrap(), *integers(0..1500));
    assert_eq!(rows_of(&frame.head(2)), ["0", "1"]);
}

#[test]
fn what_is_no_table_is_refused() {
    let folder = texts_in(&[
        ("a/notes.md", "#"),
        ("b/README.txt", "hello\n"),
        ("c/_delta_log/0.json", "{}"),
        ("d/_SUCCESS", ""),
        ("PAR.csv", "PAR1,PAR2\n1,2\n"),
    ]);
    write(&folder, "b/0.parquet", [("a", integers([1]))]);
    let open = |name: &str| LazyFrame::open(folder.path().join(name));
    assert_fails(open("a"), "notes.md: not Parquet, Arrow IPC or SQLite");
    assert_fails(open("b"), "README.txt: its format is not that of");
    assert_fails(open("c"), "a Delta Lake table is not supported");
    assert_fails(open("d"), "it holds no table");
    assert_fails(open("*.parquet"), "no file matches");
    assert_fails(open("b/0.parquet::x"), "::x can name only");
    assert_fails(LazyFrame::read_parquet(place(&folder, "PAR.csv")), "not a Parquet file");
    assert_eq!(rows_of(&open("PAR.csv").unwrap()), ["1,2"]);
}
