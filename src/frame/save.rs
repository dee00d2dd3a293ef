//! Writes of tables, which are lazy so that they can share a computation with other results.

use std::path::{Path, PathBuf};

use super::LazyFrame;
use crate::compute::{Compute, Requests, Results};
use crate::io::rows::write::{self, Compression, TableFormat, TableOptions};
use crate::types::{Origin, Result};

/// A pending write of a table. Computing it leaves the whole new output or, on failure, whatever
/// was there. An option that the format does not have is an error.
#[derive(Clone, Debug)]
#[must_use = "nothing is written until this is computed"]
pub struct SaveFrame {
    frame: LazyFrame,
    path: PathBuf,
    options: TableOptions,
    origin: Origin,
}

impl LazyFrame {
    /// A pending write, in the [format](TableFormat) that the path's extension names.
    ///
    /// CSV and JSON Lines are compressed if the name goes on with `.gz` or `.zst`, and a `*` in it
    /// gives a numbered file for each partition. `PATH::NAME` writes one table of a SQLite database
    /// and keeps the others.
    ///
    /// ```
    /// use ndtile::prelude::*;
    /// # use ndtile::arrow_array::record_batch;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("sizes.csv");
    /// # let batch = record_batch!(("cik", Int64, [7, 9]), ("size", Float64, [20.0, 5.5]));
    /// # let sizes = LazyFrame::from_batches(batch);
    ///
    /// sizes.save(&path).separator(';').compute()?;
    /// assert_eq!(std::fs::read_to_string(&path).unwrap(), "cik;size\n7;20.0\n9;5.5\n");
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn save(&self, path: impl AsRef<Path>) -> SaveFrame {
        let (path, origin) = (path.as_ref().into(), Origin::here("save"));
        SaveFrame { frame: self.clone(), path, options: TableOptions::default(), origin }
    }
}

impl SaveFrame {
    /// Whether to replace an existing output, which may be one of the inputs. By default that is
    /// an error.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.options.overwrite = overwrite;
        self
    }

    /// The format, whatever the extension.
    pub fn format(mut self, format: TableFormat) -> Self {
        self.options.format = Some(format);
        self
    }

    /// How to compress it.
    pub fn compression(mut self, compression: Compression) -> Self {
        self.options.compression = Some(compression);
        self
    }

    /// Makes Parquet a directory, with a level of `NAME=VALUE` folders for each of these columns.
    pub fn partition_by(mut self, columns: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.options.partition_by = columns.into_iter().map(|name| name.as_ref().into()).collect();
        self
    }

    /// What separates the values of a CSV: by default a comma, or in a `.tsv` a tab.
    pub fn separator(mut self, separator: char) -> Self {
        self.options.separator = Some(separator);
        self
    }

    /// Whether a CSV begins with the names of its columns, as it does by default.
    pub fn header(mut self, header: bool) -> Self {
        self.options.header = Some(header);
        self
    }

    /// Whether to put `'` before the text in a CSV that a spreadsheet would run as a formula: what
    /// begins with `=`, `+`, `-`, `@`, a tab or a carriage return. That changes the value. By default
    /// such text is only quoted, which does not stop a spreadsheet from running it.
    pub fn defuse_formulas(mut self, defuse: bool) -> Self {
        self.options.defuse_formulas = defuse;
        self
    }
}

impl Compute for SaveFrame {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        self.frame.written(write::target(&self.path, &self.options), self.origin).request(requests)
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}
