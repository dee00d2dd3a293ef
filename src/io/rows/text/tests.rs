//! Reads text as the engine does, at block sizes far below any that it would choose.

mod csv;
mod json;
mod values;

use std::sync::Arc;

use arrow_array::Array;
use arrow_cast::display::array_value_to_string;

use crate::io::rows::csv::CsvOptions;
use crate::io::rows::file::InputFile;
use crate::io::rows::{Parts, RowSource, ScanRequest, Sizes, Task};
use crate::types::{Batch, Result, TypeName, plain};

const NULL: &str = "∅";

/// A source, and the file that it reads.
struct Opened {
    source: Arc<dyn RowSource>,
    _file: tempfile::TempPath,
}

fn open(bytes: &[u8], open: impl Fn(InputFile) -> Result<Arc<dyn RowSource>>) -> Result<Opened> {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, bytes).unwrap();
    Ok(Opened { source: open(InputFile::open(&path)?)?, _file: path })
}

fn open_csv(bytes: impl AsRef<[u8]>, options: &CsvOptions) -> Result<Opened> {
    open(bytes.as_ref(), |file| crate::io::rows::csv::open(file, None, options))
}

fn sizes(block_bytes: usize, part_bytes: usize) -> Sizes {
    Sizes { batch_bytes: block_bytes, part_bytes, task_bytes: 1 << 20 }
}

fn usual() -> Sizes {
    sizes(64 << 10, 64 << 10)
}

fn run(parts: &dyn Parts) -> Result<Vec<Batch>> {
    let (mut batches, count) = (Vec::new(), parts.count());
    for number in 0..count {
        let outcome = parts.read(Task { number, count, control: &() }, &mut |batch| {
            batches.push(batch);
            Ok(())
        });
        if let Err(error) = outcome {
            return parts.verify(number).and(Err(error));
        }
    }
    parts.verify(count - 1).map(|()| batches)
}

impl Opened {
    fn scan(&self, sizes: Sizes) -> Result<Vec<Vec<String>>> {
        let columns = self.source.schema().fields().to_vec();
        let request = ScanRequest { columns, conditions: Vec::new(), rows: None, sizes };
        let mut rows = Vec::new();
        for batch in run(&*self.source.scan(&request)?)? {
            let columns = Vec::from_iter(batch.columns.iter().map(|it| plain(it).unwrap()));
            columns.iter().for_each(|column| column.to_data().validate_full().unwrap());
            let show = |column: &dyn Array, row| match column.logical_nulls() {
                Some(nulls) if nulls.is_null(row) => NULL.into(),
                _ => array_value_to_string(column, row).unwrap(),
            };
            rows.extend(
                (0..batch.rows).map(|row| columns.iter().map(|it| show(it, row)).collect()),
            );
        }
        Ok(rows)
    }

    /// Scans until no replan is asked for.
    fn rows(&self, sizes: Sizes) -> Result<Vec<Vec<String>>> {
        let mut scans = (0..20).map(|_| self.scan(sizes));
        scans.find(|it| !it.as_ref().is_err_and(|it| it.is_replan())).expect("endless replans")
    }

    fn settle(&self, sizes: Sizes) {
        while let Some(parts) = self.source.settling(sizes).unwrap() {
            assert!(run(&*parts).err().is_none_or(|error| error.is_replan()));
        }
    }

    fn types(&self) -> String {
        let schema = self.source.schema();
        let fields =
            schema.fields().iter().map(|it| format!("{}:{}", it.name(), TypeName(it.data_type())));
        Vec::from_iter(fields).join(" ")
    }
}

/// The types and rows on one line, or the error.
fn outline(opened: Result<Opened>) -> String {
    let read = opened.and_then(|opened| {
        let rows = Vec::from_iter(opened.rows(usual())?.iter().map(|row| row.join("|")));
        Ok(format!("{} = {}", opened.types(), rows.join(" / ")))
    });
    read.unwrap_or_else(|error| error.to_string())
}

#[track_caller]
fn assert_mentions(message: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| message.contains(part)), "{message} lacks one of {parts:?}");
}

/// SplitMix64.
struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((mixed ^ mixed >> 31) % bound as u64) as usize
    }

    fn text(&mut self, pieces: &[&str], most: usize) -> String {
        (0..self.below(most + 1)).map(|_| pieces[self.below(pieces.len())]).collect()
    }
}
