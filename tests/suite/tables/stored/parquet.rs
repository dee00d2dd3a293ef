//! Files that the parquet crate writes.

use ::parquet::arrow::ArrowWriter;
use ::parquet::basic::Compression;
use ::parquet::data_type::{Int96, Int96Type};
use ::parquet::file::metadata::KeyValue;
use ::parquet::file::properties::{
    EnabledStatistics, WriterProperties, WriterPropertiesBuilder, WriterVersion,
};
use ::parquet::file::writer::SerializedFileWriter;
use ::parquet::schema::parser::parse_message_type;

use super::*;

pub(super) fn write(path: &Path, batch: &RecordBatch, properties: WriterPropertiesBuilder) {
    let file = fs::File::create(path).unwrap();
    let mut writer = ArrowWriter::try_new(file, batch.schema(), Some(properties.build())).unwrap();
    writer.write(batch).unwrap();
    writer.close().unwrap();
}

/// Pages that begin at other rows in each column, and dictionaries that overflow.
fn small_pages() -> WriterPropertiesBuilder {
    let properties = WriterProperties::builder().set_write_batch_size(97);
    properties.set_data_page_size_limit(2000).set_dictionary_page_size_limit(9000)
}

fn without_index(properties: WriterPropertiesBuilder) -> WriterPropertiesBuilder {
    properties.set_statistics_enabled(EnabledStatistics::Chunk).set_offset_index_disabled(true)
}

fn in_groups_of(rows: usize) -> WriterPropertiesBuilder {
    WriterProperties::builder().set_max_row_group_row_count(Some(rows))
}

#[test]
fn every_layout_gives_what_was_written() {
    let (folder, batch) = (tempdir().unwrap(), assorted(12_000));
    let schema = batch.schema();
    let names = Vec::from_iter(schema.fields().iter().map(|it| it.name().as_str()));
    let v2 = || small_pages().set_writer_version(WriterVersion::PARQUET_2_0);
    let layouts = [
        WriterProperties::builder(),
        small_pages().set_compression(Compression::SNAPPY),
        without_index(small_pages()).set_compression(Compression::ZSTD(Default::default())),
        small_pages().set_dictionary_enabled(false).set_compression(Compression::LZ4_RAW),
        small_pages()
            .set_write_page_header_statistics(true)
            .set_max_row_group_row_count(Some(1700)),
        v2().set_compression(Compression::SNAPPY),
        without_index(v2()).set_compression(Compression::GZIP(Default::default())),
    ];
    for (number, layout) in layouts.into_iter().enumerate() {
        let path = place(&folder, &format!("{number}.parquet"));
        write(&path, &batch, layout);
        let frame = LazyFrame::read_parquet(&path).unwrap();
        assert_columns(&frame, &batch, &names, &runtime(2, "256MiB"));
        for names in names.chunks(3) {
            assert_columns(&frame, &batch, names, &runtime(2, "6MiB"));
        }
        assert_columns(&frame.head(1801), &batch.slice(0, 1801), &names, &runtime(2, "8MiB"));
    }
}

#[test]
fn codes_of_every_width_are_unpacked() {
    let folder = tempdir().unwrap();
    for width in 1..=17 {
        let values = (0..(2 << width) + 77).map(|row| (noise(row) % (1 << width)) as i64);
        let (path, batch) =
            (place(&folder, &format!("{width}.parquet")), batch([("a", integers(values))]));
        write(&path, &batch, WriterProperties::builder().set_dictionary_page_size_limit(4 << 20));
        assert_columns(&LazyFrame::open(path).unwrap(), &batch, &["a"], &runtime(2, "64MiB"));
    }
}

#[test]
fn one_row_group_larger_than_memory_is_read_in_parts() {
    let folder = tempdir().unwrap();
    let batch =
        batch([("a", integers(0..600_000)), ("b", integers((0..600_000).map(|it| it % 9)))]);
    let pages = || {
        WriterProperties::builder()
            .set_dictionary_page_size_limit(1000)
            .set_data_page_size_limit(16_000)
    };
    for (name, layout) in [("indexed", pages()), ("bare", without_index(pages()))] {
        write(&place(&folder, name), &batch, layout);
        let (frame, runtime) = (LazyFrame::open(place(&folder, name)).unwrap(), runtime(2, "4MiB"));
        let total = frame.select([(col("a") + col("b")).sum()]).compute_on(&runtime).unwrap();
        assert_eq!(lines(&total), [(0..600_000i64).map(|it| it + it % 9).sum::<i64>().to_string()]);
        assert!(partition_rows(&frame, &runtime).len() > 50);
    }
}

#[test]
fn parts_that_share_a_page_read_it_once() {
    let (folder, rows) = (tempdir().unwrap(), 0..200_003);
    let rare = |row: usize| noise(row).is_multiple_of(40).then_some(row as i64);
    let words = rows.clone().map(|row| rare(row).map(|it| format!("é{it}")));
    let batch = batch([
        ("few", integers(rows.clone().map(|row| (noise(row) % 100) as i64))),
        ("runs", integers(rows.clone().map(|row| (row % 70_000 == 69_000) as i64))),
        ("rare", Arc::new(Int64Array::from_iter(rows.clone().map(rare)))),
        ("words", Arc::new(StringArray::from_iter(words))),
    ]);
    let pages = || {
        let properties = WriterProperties::builder().set_data_page_row_count_limit(90_000);
        properties.set_dictionary_page_size_limit(1000).set_compression(Compression::SNAPPY)
    };
    for (name, layout) in [("indexed", pages()), ("bare", without_index(pages()))] {
        let path = place(&folder, name);
        write(&path, &batch, layout);
        let frame = LazyFrame::open(&path).unwrap();
        for threads in [1, 3] {
            let runtime = runtime(threads, "64MiB");
            assert_columns(&frame, &batch, &["few", "runs", "rare", "words"], &runtime);
            let read = runtime.take_stats().bytes_read;
            assert!(read < fs::metadata(&path).unwrap().len() * 7 / 4, "{read}");
            assert!(partition_rows(&frame, &runtime).len() > 3);
        }
        let marked = rows_and_bytes(&frame.filter(col("runs").eq(1))).0;
        let alone = |row| rows_of(&LazyFrame::from_batches([batch.slice(row, 1)]));
        assert_eq!(marked, [69_000, 139_000].map(alone).concat());
    }
}

#[test]
fn pages_whose_rows_all_fail_a_test_are_not_read() {
    let (folder, batch) = (tempdir().unwrap(), assorted(30_000));
    let path = place(&folder, "t.parquet");
    for layout in [small_pages(), without_index(small_pages())] {
        write(&path, &batch, layout);
        let frame = LazyFrame::open(&path).unwrap();
        let rows = [0, 3000, 17_001, 17_002, 29_999];
        let chosen = frame.filter(col("row").is_in(rows.map(|it| it as i64)));
        let alone = |row| rows_of(&LazyFrame::from_batches([batch.slice(row, 1)]));
        assert_eq!(rows_and_bytes(&chosen).0, rows.map(alone).concat());
        let none = frame.filter(col("unsigned").eq(1u64 << 63)).select(["many", "time", "few"]);
        let (rows, bytes) = rows_and_bytes(&none);
        assert!(rows.is_empty() && bytes < fs::metadata(&path).unwrap().len() as usize / 3);
    }
}

#[test]
fn a_wide_table_comes_in_long_batches() {
    let (folder, names) = (tempdir().unwrap(), Vec::from_iter((0..300).map(|it| format!("c{it}"))));
    let columns = names.iter().zip(0..).map(|(name, at)| (name.as_str(), integers(at..at + 1000)));
    let (path, batch) = (place(&folder, "wide.parquet"), batch(columns));
    write(&path, &batch, WriterProperties::builder());
    let table = LazyFrame::open(path).unwrap().compute_on(&runtime(2, "1GiB")).unwrap();
    assert_eq!(table.batches().len(), 1);
    assert!(table.batches()[0].columns() == batch.columns());
}

#[test]
fn long_text_behind_short_codes_comes_in_small_batches() {
    let (folder, long) = (tempdir().unwrap(), "x".repeat(100_000));
    let codes = Int32Array::from_iter_values((0..4000).map(|row| i32::from(row >= 3700)));
    let column = DictionaryArray::new(codes, texts(["a", &long]));
    let path = place(&folder, "long.parquet");
    write(
        &path,
        &batch([("text", Arc::new(column) as ArrayRef)]),
        WriterProperties::builder().set_statistics_enabled(EnabledStatistics::None),
    );
    let table = LazyFrame::open(path).unwrap().compute_on(&runtime(2, "128MiB")).unwrap();
    assert_eq!(table.height(), 4000);
    let longest = table.batches().iter().map(|it| it.get_array_memory_size()).max().unwrap();
    assert!(longest < 8 << 20, "{longest}");
}

#[test]
fn only_the_wanted_columns_and_row_groups_are_read() {
    let (folder, batch) = (tempdir().unwrap(), assorted(10_000));
    let path = place(&folder, "t.parquet");
    write(&path, &batch, in_groups_of(1000));
    let frame = LazyFrame::open(&path).unwrap();
    assert_eq!(rows_and_bytes(&frame.select([len()])), (vec!["10000".into()], 0));
    let column_bytes = rows_and_bytes(&frame.select([col("row").sum()])).1;
    assert!(column_bytes < fs::metadata(&path).unwrap().len() as usize / 5);
    let (rows, bytes) = rows_and_bytes(&frame.filter(col("row").eq(4321)).select(["row"]));
    assert_eq!((rows, bytes), (vec!["4321".into()], column_bytes / 10));
}

#[test]
fn statistics_never_drop_a_row_that_passes() {
    let (folder, long) = (tempdir().unwrap(), "é".repeat(100));
    let batch = batch([
        ("float", floats([Some(1.0), Some(f64::NAN), None])),
        ("zero", floats([-0.0, -0.0, -0.0])),
        ("unsigned", Arc::new(UInt32Array::from(vec![1, 2, u32::MAX]))),
        ("text", texts(["a", "z", &long])),
    ]);
    let path = place(&folder, "t.parquet");
    write(&path, &batch, WriterProperties::builder().set_statistics_truncate_length(Some(5)));
    let count = |condition: Expr| {
        LazyFrame::open(&path).unwrap().filter(condition).count().compute().unwrap()
    };
    assert_eq!(
        rows_of(&LazyFrame::open(&path).unwrap().filter(col("float").ne(1.0)).select(["text"])),
        ["z"]
    );
    assert_eq!(count(col("float").is_null()), 1);
    assert_eq!(count(col("zero").ge(0.0)), 3);
    assert_eq!(count(col("unsigned").gt(3_000_000_000u32)), 1);
    assert_eq!(count(col("text").eq(&*long)), 1);
}

#[test]
fn int96_times_never_wrap() {
    let folder = tempdir().unwrap();
    let read = |repetition: &str, julian_day: u32, key: &str| {
        let path = place(&folder, &format!("{repetition}{julian_day}{key}.parquet"));
        let schema = parse_message_type(&format!("message m {{ {repetition} int96 t; }}")).unwrap();
        let properties = WriterProperties::builder()
            .set_key_value_metadata(Some(vec![KeyValue::new(key.into(), String::new())]));
        let file = fs::File::create(&path).unwrap();
        let mut writer =
            SerializedFileWriter::new(file, schema.into(), properties.build().into()).unwrap();
        let mut group = writer.next_row_group().unwrap();
        let mut column = group.next_column().unwrap().unwrap();
        let time = Int96::from(vec![1000, 0, julian_day]);
        column.typed::<Int96Type>().write_batch(&[time], Some(&[1]), Some(&[0])).unwrap();
        column.close().unwrap();
        group.close().unwrap();
        writer.close().unwrap();
        LazyFrame::open(path)?.compute()?.column("t")
    };
    let (tomorrow, last_day_of_9999, spark) =
        (2_440_589, 5_373_484, "org.apache.spark.sql.parquet.row.metadata");
    assert_eq!(
        *read("optional", tomorrow, "").unwrap(),
        TimestampNanosecondArray::from(vec![86_400_000_001_000])
    );
    let far = TimestampMicrosecondArray::from(vec![253_402_214_400_000_001]);
    assert_eq!(*read("optional", last_day_of_9999, spark).unwrap(), far);
    assert!(read("repeated", last_day_of_9999, spark).is_ok());
    assert_fails(read("optional", last_day_of_9999, ""), "does not fit 64 bits of nanoseconds");
    assert_fails(read("repeated", last_day_of_9999, ""), "does not fit 64 bits of nanoseconds");
}

#[test]
fn names_are_made_distinct_and_types_canonical() {
    let folder = tempdir().unwrap();
    let path = place(&folder, "t.parquet");
    let (large, view) = (LargeStringArray::from(vec!["x"]), StringViewArray::from(vec!["y"]));
    write(
        &path,
        &batch([
            ("a", integers([1])),
            ("b", Arc::new(large) as _),
            ("a", floats([2.5])),
            ("c", Arc::new(view) as _),
        ]),
        small_pages(),
    );
    let frame = LazyFrame::open(path).unwrap();
    assert_eq!(types_of(&frame), "a Int64, b Utf8, a.1 Float64, c Utf8");
    assert_eq!(rows_of(&frame), ["1,x,2.5,y"]);
}

#[test]
fn metadata_that_is_not_text_is_passed_over() {
    let folder = tempdir().unwrap();
    let path = place(&folder, "t.parquet");
    let pairs = vec![KeyValue::new("key".into(), "value".to_owned())];
    let properties = WriterProperties::builder().set_key_value_metadata(Some(pairs));
    write(&path, &batch([("a", integers([1]))]), properties);
    let sound = fs::read(&path).unwrap();
    let at = sound.windows(7).position(|it| it == b"\x18\x05value").unwrap();
    // An integer, as fastparquet may write, and bytes that are not UTF-8.
    for value in [b"\x16\xff\xff\xff\xff\xff\x01", b"\x18\x05\xffalue"] {
        fs::write(&path, [&sound[..at], value, &sound[at + 7..]].concat()).unwrap();
        assert_eq!(rows_of(&LazyFrame::open(&path).unwrap()), ["1"]);
    }
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let folder = tempdir().unwrap();
    let path = place(&folder, "damaged.parquet");
    write(&path, &assorted(60), small_pages());
    assert_survives_damage(&path);
}
