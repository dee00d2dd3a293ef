//! Files and streams that arrow-ipc writes.

use arrow_ipc::CompressionType;
use arrow_ipc::writer::{FileWriter, IpcWriteOptions, StreamWriter};
use ndtile::arrow_array::types::Int8Type;

use super::*;

fn write(path: &Path, batches: &[RecordBatch], codec: Option<CompressionType>) {
    let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
    let (file, schema) = (fs::File::create(path).unwrap(), batches[0].schema());
    if path.extension().is_some_and(|it| it == "arrows") {
        let mut writer = StreamWriter::try_new_with_options(file, &schema, options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.finish().unwrap();
    } else {
        let mut writer = FileWriter::try_new_with_options(file, &schema, options).unwrap();
        batches.iter().for_each(|batch| writer.write(batch).unwrap());
        writer.finish().unwrap();
    }
}

fn coded<'a>(values: impl IntoIterator<Item = &'a str>) -> ArrayRef {
    Arc::new(DictionaryArray::<Int8Type>::from_iter(values))
}

#[test]
fn files_and_streams_give_what_was_written() {
    let (folder, batch) = (tempdir().unwrap(), assorted(12_000));
    let schema = batch.schema();
    let names = Vec::from_iter(schema.fields().iter().rev().map(|it| it.name().as_str()));
    let batches =
        [batch.slice(0, 3), batch.slice(3, 0), batch.slice(3, 11_000), batch.slice(11_003, 997)];
    for (number, codec) in [None, Some(CompressionType::LZ4_FRAME), Some(CompressionType::ZSTD)]
        .into_iter()
        .enumerate()
    {
        for extension in ["bin", "arrows"] {
            let path = place(&folder, &format!("{number}.{extension}"));
            write(&path, &batches, codec);
            let frame = LazyFrame::open(&path).unwrap();
            assert_columns(&frame, &batch, &names, &runtime(2, "64MiB"));
            for names in names.chunks(2) {
                assert_columns(&frame, &batch, names, &runtime(2, "4MiB"));
            }
            assert_columns(
                &frame.head(5001),
                &batch.slice(0, 5001),
                &names[1..],
                &runtime(2, "8MiB"),
            );
            assert_eq!(frame.count().compute().unwrap(), 12_000);
        }
    }
}

#[test]
fn one_batch_larger_than_memory_is_read_in_parts() {
    let folder = tempdir().unwrap();
    let path = place(&folder, "t.arrow");
    let names = coded((0..600_000).map(|row| ["even", "odd"][row % 2]));
    write(&path, &[batch([("a", integers(0..600_000)), ("name", names)])], None);
    let (frame, runtime) = (LazyFrame::read_ipc(path).unwrap(), runtime(2, "4MiB"));
    let odd = frame.filter(col("name").eq("odd")).select([col("a").sum()]);
    assert_eq!(lines(&odd.compute_on(&runtime).unwrap()), [300_000i64.pow(2).to_string()]);
    assert!(partition_rows(&frame, &runtime).len() > 50);
}

#[test]
fn views_give_their_text_and_bytes() {
    let folder = tempdir().unwrap();
    let text = |row: usize| ["a", "é"][row / 30_000].repeat(noise(row) as usize % 41);
    let values = || (0..40_001).map(|row| (row % 7 > 0).then(|| text(row)));
    let mut builder =
        builder::StringViewBuilder::new().with_deduplicate_strings().with_fixed_block_size(200);
    builder.extend(values());
    let views = builder.finish();
    let stored = batch([
        ("text", Arc::new(views.clone()) as ArrayRef),
        ("bytes", Arc::new(views.to_binary_view())),
    ]);
    let expected = batch([
        ("text", Arc::new(StringArray::from_iter(values())) as ArrayRef),
        ("bytes", Arc::new(BinaryArray::from_iter(values()))),
    ]);
    let path = place(&folder, "views.arrow");
    write(&path, &[stored], None);
    let frame = LazyFrame::open(&path).unwrap();
    for limit in ["8MiB", "256MiB"] {
        assert_columns(&frame, &expected, &["bytes", "text"], &runtime(2, limit));
    }
    assert_survives_damage(&path);
}

#[test]
fn a_stream_may_replace_its_dictionaries() {
    let folder = tempdir().unwrap();
    let path = place(&folder, "t.arrows");
    let part = |names: [&str; 2]| {
        let views = StringViewArray::from_iter_values(names.map(|it| it.repeat(13)));
        batch([("view", Arc::new(views) as _), ("name", coded(names))])
    };
    write(&path, &[part(["a", "b"]), part(["c", "a"])], None);
    let frame = LazyFrame::open(path).unwrap();
    assert_eq!(types_of(&frame), "view Utf8, name Utf8");
    assert_eq!(rows_of(&frame), ["a", "b", "c", "a"].map(|it| format!("{},{it}", it.repeat(13))));
    assert_eq!(rows_of(&frame.select(["name"])), ["a", "b", "c", "a"]);
}

#[test]
fn damage_is_an_error_that_names_the_file() {
    let folder = tempdir().unwrap();
    for (name, codec) in [("damaged.arrow", None), ("damaged.arrows", Some(CompressionType::ZSTD))]
    {
        write(&place(&folder, name), &[assorted(20)], codec);
        assert_survives_damage(&place(&folder, name));
    }
}
