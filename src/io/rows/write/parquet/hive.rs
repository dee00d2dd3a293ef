//! Lays a table out as Hive does: `NAME=VALUE/part-0.parquet`, a level for each partition column.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::{Array, UInt32Array};
use arrow_schema::{DataType, Schema, SchemaRef};
use foldhash::HashMap;

use super::file::{self, Footer};
use crate::io::rows::write::cells::{Dialect, cells};
use crate::io::rows::write::{Target, pieces};
use crate::types::{Batch, Result, position};

/// What splitting may take for a row whose partition has no other.
pub(super) const ROW_BYTES: usize = 64;
/// A partition is encoded in batches of this many rows, which stay in the cache.
const BATCH_ROWS: usize = 4096;
const FILE_NAME: &str = "part-0.parquet";
const NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What other writers leave beside the data.
const MARKERS: [&str; 3] = ["_SUCCESS", "_metadata", "_common_metadata"];

pub(super) struct Partitioning {
    /// The position of each partition column, and its `NAME=`.
    keys: Vec<(usize, String)>,
    stored: Vec<usize>,
    stored_schema: SchemaRef,
}

/// Takes the path of a partition's file, and its rows.
pub(super) type Visit<'a> =
    dyn FnMut(PathBuf, &mut dyn Iterator<Item = Result<Batch>>) -> Result<()> + 'a;

impl Partitioning {
    pub(super) fn new(target: &Target, schema: &Schema) -> Result<Option<Self>> {
        let mut keys = Vec::<(usize, String)>::new();
        for name in &target.options.partition_by {
            let at = position(schema, name).map_err(|error| target.refuse(error))?;
            if keys.iter().any(|key| key.0 == at) {
                return Err(target.refuse(format_args!("{name:?} is a partition column twice")));
            }
            let kind = schema.field(at).data_type();
            let is_plain = matches!(kind, DataType::Utf8 | DataType::Boolean | DataType::Null);
            if name.is_empty() || !(is_plain || kind.is_primitive()) {
                return Err(target.refuse(format_args!(
                    "cannot partition by {name:?}: it takes a named column of numbers, text or times"
                )));
            }
            // Readers skip a directory whose name begins with either.
            keys.push((at, escaped(name.as_bytes(), name.starts_with(['_', '.'])) + "="));
        }
        let is_stored = |at: &usize| keys.iter().all(|key| key.0 != *at);
        let stored = Vec::from_iter((0..schema.fields().len()).filter(is_stored));
        if stored.is_empty() {
            return Err(target.refuse("partitioning by every column leaves none for the files"));
        }
        let stored_schema = Arc::new(schema.project(&stored)?);
        Ok((!keys.is_empty()).then_some(Self { keys, stored, stored_schema }))
    }

    pub(super) fn stored_schema(&self) -> &SchemaRef {
        &self.stored_schema
    }

    /// Visits each partition that some plain batches have rows of.
    pub(super) fn split(&self, batches: Vec<Batch>, root: &Path, visit: &mut Visit) -> Result<()> {
        let join = |at: usize| {
            let parts = Vec::from_iter(batches.iter().map(|batch| &*batch.columns[at]));
            Ok(arrow_select::concat::concat(&parts)?)
        };
        let columns = (0..batches[0].columns.len()).map(join).collect::<Result<Vec<_>>>()?;
        let whole = Batch::new(columns, batches.into_iter().map(|batch| batch.rows).sum());
        let spell = |key: &(usize, String)| cells(&whole.columns[key.0], Dialect::Bare);
        let spellers = self.keys.iter().map(spell).collect::<Result<Vec<_>>>()?;
        let nulls =
            Vec::from_iter(self.keys.iter().map(|key| whole.columns[key.0].logical_nulls()));
        let is_null = |key: usize, row| nulls[key].as_ref().is_some_and(|it| it.is_null(row));

        let (mut numbers, mut text) = (HashMap::<Box<[u8]>, usize>::default(), Vec::new());
        let mut partitions = Vec::<Vec<u32>>::new();
        for row in 0..whole.rows {
            text.clear();
            for (key, spell) in spellers.iter().enumerate() {
                spell(row, &mut text)?;
                // Neither byte occurs in UTF-8.
                text.push(if is_null(key, row) { 0xfe } else { 0xff });
            }
            match numbers.get(&*text) {
                Some(&number) => partitions[number].push(row as u32),
                None => {
                    numbers.insert(text.as_slice().into(), partitions.len());
                    partitions.push(vec![row as u32]);
                }
            }
        }
        drop(numbers);

        let stored = whole.project(&self.stored);
        for rows in partitions {
            let (mut path, row) = (root.to_owned(), rows[0] as usize);
            for (key, (_, prefix)) in self.keys.iter().enumerate() {
                text.clear();
                spellers[key](row, &mut text)?;
                let value = if is_null(key, row) {
                    NULL.into()
                } else {
                    escaped(&text, text == NULL.as_bytes())
                };
                path.push(format!("{prefix}{value}"));
            }
            let take = |rows: &[u32]| pieces::take(&stored, &UInt32Array::from(rows.to_vec()));
            visit(path.join(FILE_NAME), &mut rows.chunks(BATCH_ROWS).map(take))?;
        }
        Ok(())
    }
}

/// Percent-encodes all but what a URL leaves alone, and on request the first byte too.
fn escaped(text: &[u8], escapes_first: bool) -> String {
    let mut name = String::new();
    for (at, &byte) in text.iter().enumerate() {
        let is_safe = byte.is_ascii_alphanumeric() || b"-_.~".contains(&byte);
        match is_safe && !(escapes_first && at == 0) {
            true => name.push(byte.into()),
            false => name += &format!("%{byte:02X}"),
        }
    }
    name
}

/// Makes the directory, with a file that has the whole schema in case no row comes.
pub(super) fn begin(root: &Path, whole: &Footer) -> io::Result<()> {
    let path = root.join(FILE_NAME);
    begin_file(&path).and_then(|()| whole.finish(&path))
}

pub(super) fn begin_file(path: &Path) -> io::Result<()> {
    path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| file::begin(path))
}

/// Ends the file of every partition.
pub(super) fn finish(root: &Path, footer: &Footer) -> io::Result<()> {
    fn finish_below(folder: &Path, footer: &Footer) -> io::Result<bool> {
        let mut has_folders = false;
        for entry in fs::read_dir(folder)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                has_folders = true;
                if !finish_below(&entry.path(), footer)? {
                    footer.finish(&entry.path().join(FILE_NAME))?;
                }
            }
        }
        Ok(has_folders)
    }
    if finish_below(root, footer)? { fs::remove_file(root.join(FILE_NAME)) } else { Ok(()) }
}

/// Fails unless the directory holds a Parquet table and nothing else.
pub(super) fn check_directory(root: &Path) -> io::Result<()> {
    let mut folders = vec![fs::read_dir(root)?];
    while let Some(folder) = folders.last_mut() {
        let Some(entry) = folder.next().transpose()? else {
            folders.pop();
            continue;
        };
        let (name, kind) = (entry.file_name(), entry.file_type()?);
        let name = name.to_string_lossy();
        let is_data = [".parquet", ".pq", ".crc"].iter().any(|ending| name.ends_with(ending));
        if kind.is_dir() && name.contains('=') {
            folders.push(fs::read_dir(entry.path())?);
        } else if !kind.is_file() || !(is_data || MARKERS.contains(&&*name)) {
            return Err(io::Error::other(format!(
                "refusing to replace a directory that is not a Parquet table: it holds {name}"
            )));
        }
    }
    Ok(())
}
