//! Stored tables: what the tests of each format share.

mod csv;
mod files;
mod ipc;
mod parquet;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::fs;
use std::path::{Path, PathBuf};

use ndtile::arrow_array::builder::{Int32Builder, ListBuilder};
use ndtile::arrow_array::*;
use ndtile::{ErrorKind, Result};
use tempfile::{TempDir, tempdir};

use super::*;
use crate::oracle::draw::noise;

/// Columns of many types, with runs, with few and many distinct values, and with lone and long nulls.
fn assorted(rows: usize) -> RecordBatch {
    let all = || (0..rows).map(noise);
    let some = || {
        all()
            .enumerate()
            .map(|(row, bits)| (bits % 7 > 0 && row / 900 % 5 != 3).then_some(bits >> 8))
    };
    let mut lists = ListBuilder::new(Int32Builder::new());
    some().for_each(|bits| lists.append_option(bits.map(|it| (0..it as i32 & 3).map(Some))));
    let text = |bits: u64| "é".repeat(bits as usize % 13) + &bits.to_string();
    let decimals = Decimal128Array::from_iter(some().map(|it| it.map(i128::from)));
    let columns: [(&str, ArrayRef); 13] = [
        ("row", integers(0..rows as i64)),
        ("runs", Arc::new(Int32Array::from_iter_values((0..rows as i32).map(|row| row / 700)))),
        ("constant", integers((0..rows).map(|_| 5))),
        ("unsigned", Arc::new(UInt64Array::from_iter_values(all()))),
        ("small", Arc::new(Int8Array::from_iter(some().map(|it| it.map(|it| it as i8))))),
        ("float", floats(some().map(|it| it.map(|it| (it % 1000) as f64 / 8.0)))),
        ("flag", Arc::new(BooleanArray::from_iter(some().map(|it| it.map(|it| it % 2 == 0))))),
        ("few", Arc::new(StringArray::from_iter(some().map(|it| it.map(|it| text(it % 50)))))),
        ("many", Arc::new(StringArray::from_iter(some().map(|it| it.map(text))))),
        ("none", texts((0..rows).map(|_| None))),
        (
            "time",
            Arc::new(TimestampMicrosecondArray::from_iter(some().map(|it| it.map(|it| it as i64)))),
        ),
        ("decimal", Arc::new(decimals.with_precision_and_scale(20, 2).unwrap())),
        ("list", Arc::new(lists.finish())),
    ];
    RecordBatch::try_from_iter(columns).unwrap()
}

fn batch<'a>(columns: impl IntoIterator<Item = (&'a str, ArrayRef)>) -> RecordBatch {
    RecordBatch::try_from_iter(columns).unwrap()
}

#[track_caller]
fn assert_columns(frame: &LazyFrame, expected: &RecordBatch, names: &[&str], runtime: &Runtime) {
    let table = frame.select(names.iter().copied()).compute_on(runtime).unwrap();
    for name in names {
        assert!(*table.column(name).unwrap() == **expected.column_by_name(name).unwrap(), "{name}");
    }
}

fn rows_of(frame: &LazyFrame) -> Vec<String> {
    lines(&frame.compute().unwrap())
}

fn types_of(frame: &LazyFrame) -> String {
    let table = frame.compute().unwrap();
    let fields = table.schema().fields().iter();
    Vec::from_iter(fields.map(|it| format!("{} {}", it.name(), it.data_type()))).join(", ")
}

/// The rows of `frame`, and the bytes that were read for them.
fn rows_and_bytes(frame: &LazyFrame) -> (Vec<String>, usize) {
    let runtime = runtime(2, "64MiB");
    (lines(&frame.compute_on(&runtime).unwrap()), runtime.take_stats().bytes_read as usize)
}

/// The rows of each partition that a closure is given, in no order.
fn partition_rows(frame: &LazyFrame, runtime: &Runtime) -> Vec<usize> {
    let rows = Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = rows.clone();
    let noted = frame.map_partitions(frame.schema().unwrap(), move |batch| {
        seen.lock().unwrap().push(batch.num_rows());
        Ok(batch)
    });
    noted.count().compute_on(runtime).unwrap();
    rows.lock().unwrap().clone()
}

#[track_caller]
fn assert_fails<T>(outcome: Result<T>, words: &str) {
    let message = outcome.err().expect("it should fail").to_string();
    assert!(message.contains(words), "{message}");
}

/// Changes one byte after another of the file at `path`. A read may succeed, or fail with its name.
fn assert_survives_damage(path: &Path) {
    let (sound, runtime) = (fs::read(path).unwrap(), runtime(1, "64MiB"));
    let name = path.file_name().unwrap().to_str().unwrap();
    let mut failures = 0;
    for trial in 0..300 {
        let mut bytes = sound.clone();
        bytes[noise(trial) as usize % sound.len()] ^= (noise(trial) >> 56) as u8 | 1;
        fs::write(path, bytes).unwrap();
        if let Err(error) = LazyFrame::open(path).and_then(|it| it.compute_on(&runtime)) {
            assert!(error.kind() == ErrorKind::Memory || error.cause().contains(name), "{error}");
            assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
            failures += 1;
        }
    }
    assert!(failures > 0);
    fs::write(path, &sound[..sound.len() - 20]).unwrap();
    assert_fails(LazyFrame::open(path), "truncated");
}

/// A new file under `folder`, whose directories are made.
fn place(folder: &TempDir, name: &str) -> PathBuf {
    let path = folder.path().join(name);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    path
}
