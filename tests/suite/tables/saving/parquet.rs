//! Parquet files and partitioned directories.

use ::parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use ::parquet::file::statistics::Statistics;

use super::*;

fn open(path: &Path) -> ParquetRecordBatchReaderBuilder<File> {
    ParquetRecordBatchReaderBuilder::try_new(File::open(path).unwrap()).unwrap()
}

fn read(path: &Path) -> RecordBatch {
    joined(open(path).build().unwrap())
}

#[test]
fn files_hold_the_rows_with_every_codec_and_thread_count() {
    let (folder, batch) = (tempfile::tempdir().unwrap(), mixed(5_000));
    let (path, table) = (folder.path().join("t.parquet"), LazyFrame::from_batches([batch.clone()]));
    use Compression::*;
    for compression in [None, Snappy, Lz4, Zstd, Gzip] {
        let [one, many] = [1, 4].map(|threads| {
            let save = table.save(&path).compression(compression).overwrite(true);
            save.compute_on(&runtime(threads, "4MiB")).unwrap();
            fs::read(&path).unwrap()
        });
        assert!(one == many && read(&path) == batch);
    }
    table.head(0).save(&path).overwrite(true).compute().unwrap();
    assert_eq!(open(&path).schema(), &batch.schema());
    assert_eq!(names(folder.path()), ["t.parquet"]);
}

#[test]
fn a_dictionary_is_kept_dropped_or_outgrown() {
    let (folder, batch) =
        (tempfile::tempdir().unwrap(), mixed(70_000).project(&[0, 1, 2, 3, 7]).unwrap());
    let path = folder.path().join("t.parquet");
    LazyFrame::from_batches([batch.clone()]).save(&path).compute_on(&runtime(2, "1GiB")).unwrap();
    assert!(read(&path) == batch);
    let metadata = open(&path).metadata().clone();
    let chunks = metadata.row_group(0).columns();
    let has_dictionary = [0, 1, 4].map(|at| chunks[at].dictionary_page_offset().is_some());
    assert_eq!(has_dictionary, [false, true, true]);

    let growing =
        RecordBatch::try_from_iter([("n", integers((0..200_000).map(|row| row / 4)))]).unwrap();
    let save = LazyFrame::from_batches([growing.clone()]).save(&path).overwrite(true);
    save.compute_on(&runtime(2, "1GiB")).unwrap();
    assert!(read(&path).columns() == growing.columns());
}

#[test]
fn the_few_rows_of_many_parts_share_a_row_group() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    let table =
        frame([("n", integers(0..200_000)), ("k", integers((0..200_000).map(|it| it % 500)))]);
    table.filter(col("k").eq(0)).save(&path).compute_on(&runtime(4, "16MiB")).unwrap();
    assert_eq!(open(&path).metadata().num_row_groups(), 1);
    assert_eq!(read(&path).column(0), &integers((0..200_000).step_by(500)));
}

#[test]
fn statistics_bound_the_values() {
    let (folder, long) = (tempfile::tempdir().unwrap(), "z".repeat(100));
    let path = folder.path().join("t.parquet");
    let table = frame([
        ("i", integers([Some(-5), None, Some(3)])),
        ("u", Arc::new(UInt32Array::from(vec![u32::MAX, 1, 7]))),
        ("f", Arc::new(Float32Array::from(vec![-2.5, -0.0, -7.0]))),
        ("nan", floats([1.0, f64::NAN, 1.0])),
        ("t", texts(["b", "a", &long])),
    ]);
    table.save(&path).compute().unwrap();
    let metadata = open(&path).metadata().clone();
    let of = |at| metadata.row_group(0).column(at).statistics().unwrap();
    let range =
        |it: &Statistics| Some([it.min_bytes_opt()?.to_vec(), it.max_bytes_opt()?.to_vec()]);
    assert_eq!(range(of(0)), Some([-5_i64, 3].map(|it| it.to_le_bytes().into())));
    assert_eq!(of(0).null_count_opt(), Some(1));
    assert_eq!(range(of(1)), Some([1, u32::MAX].map(|it| it.to_le_bytes().into())));
    assert_eq!(range(of(2)), Some([-7_f32, 0.0].map(|it| it.to_le_bytes().into())));
    assert_eq!(range(of(3)), None);
    assert_eq!(range(of(4)), Some(["a".into(), format!("{}{{", &long[..63]).into()]));
    assert!(of(4).min_is_exact() && !of(4).max_is_exact());
}

#[test]
fn each_partition_has_one_file_with_its_rows_in_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.parquet");
    let values = [Some(""), None, Some("a/b"), Some("01")];
    let table = frame([
        ("p", texts((0..8_000).map(|row| values[row % 4]))),
        ("n", integers(0..8_000)),
        ("q", integers((0..8_000).map(|row| row % 5))),
    ]);
    let save = |table: &LazyFrame| table.save(&path).partition_by(["p", "q"]).overwrite(true);
    save(&table).compute_on(&runtime(4, "4MiB")).unwrap();
    assert_eq!(names(&path), ["p=", "p=01", "p=__HIVE_DEFAULT_PARTITION__", "p=a%2Fb"]);
    assert_eq!(names(&path.join("p=a%2Fb/q=1")), ["part-0.parquet"]);
    let rows = read(&path.join("p=a%2Fb/q=1/part-0.parquet"));
    assert_eq!(rows.columns(), [integers((6..8_000).step_by(20))]);
    let found = LazyFrame::open(&path).unwrap().sort(["n"]).head(4).compute().unwrap();
    assert_eq!(found.texts("p").unwrap(), values.map(|it| it.map(String::from)));

    fs::write(path.join("p=/notes.txt"), "").unwrap();
    assert!(refusal(save(&table)).contains("it holds notes.txt"));
    fs::remove_file(path.join("p=/notes.txt")).unwrap();
    save(&table.head(0)).compute().unwrap();
    assert_eq!(names(&path), ["part-0.parquet"]);
    assert_eq!(open(&path.join("part-0.parquet")).schema().fields().len(), 3);
}
