//! Opening stored tables.

mod csv;

use std::path::{Path, PathBuf};

use super::LazyFrame;
#[cfg(feature = "sqlite")]
use crate::io::rows::Subject;
use crate::io::rows::{self, InputFormat};
use crate::types::{Origin, Result};

impl LazyFrame {
    /// The table at a path or URL: a file, a pattern such as `logs/*.csv`, or a directory.
    ///
    /// The format comes from the content, or else from the extension. `PATH::NAME` picks a member of a
    /// zip file, or a table or view of a SQLite database. Several files are matched by column name, and
    /// directories called `column=value` add columns. Only metadata or a sample is read.
    ///
    /// ```
    /// use ndtile::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let sales = folder.path();
    /// # for (year, text) in [(2023, "total\n5\n"), (2024, "total\n7\n8\n")] {
    /// #     std::fs::create_dir(sales.join(format!("year={year}"))).unwrap();
    /// #     std::fs::write(sales.join(format!("year={year}/0.csv")), text).unwrap();
    /// # }
    ///
    /// // `sales` holds year=2023/0.csv and year=2024/0.csv, and only the second is scanned.
    /// let recent = LazyFrame::open(sales)?.filter(col("year").eq(2024));
    /// assert_eq!(recent.compute()?.values::<i64>("total")?, [Some(7), Some(8)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&[path.as_ref().into()], None, Origin::here("open"))
    }

    /// The rows of all of `paths` in order, each of which is as for [`open`](Self::open).
    #[track_caller]
    pub fn open_many(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let paths = Vec::from_iter(paths.into_iter().map(|path| path.as_ref().into()));
        Self::read(&paths, None, Origin::here("open_many"))
    }

    /// [`open`](Self::open) for Parquet.
    #[track_caller]
    pub fn read_parquet(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(
            &[path.as_ref().into()],
            Some(InputFormat::Parquet),
            Origin::here("read_parquet"),
        )
    }

    /// [`open`](Self::open) for Arrow IPC files and streams, and Feather.
    #[track_caller]
    pub fn read_ipc(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(&[path.as_ref().into()], Some(InputFormat::Ipc), Origin::here("read_ipc"))
    }

    /// [`open`](Self::open) for JSON Lines, whatever the files are called.
    #[track_caller]
    pub fn read_ndjson(path: impl AsRef<Path>) -> Result<Self> {
        Self::read(
            &[path.as_ref().into()],
            Some(InputFormat::JsonLines),
            Origin::here("read_ndjson"),
        )
    }

    /// A table or view of a SQLite database, which is opened read-only.
    #[cfg(feature = "sqlite")]
    #[track_caller]
    pub fn read_sqlite(path: impl AsRef<Path>, table: &str) -> Result<Self> {
        let format = InputFormat::Sqlite(Some(Subject::Named(table.into())));
        Self::read(&[path.as_ref().into()], Some(format), Origin::here("read_sqlite"))
    }

    /// The result of one `SELECT` on a SQLite database. Its first rows are read at once, for their types.
    #[cfg(feature = "sqlite")]
    #[track_caller]
    pub fn read_sql(path: impl AsRef<Path>, query: &str) -> Result<Self> {
        let format = InputFormat::Sqlite(Some(Subject::Query(query.into())));
        Self::read(&[path.as_ref().into()], Some(format), Origin::here("read_sql"))
    }

    pub(crate) fn read(
        paths: &[PathBuf],
        format: Option<InputFormat>,
        origin: Origin,
    ) -> Result<Self> {
        let source = rows::open(paths, format.as_ref()).map_err(|error| error.at(origin))?;
        Ok(Self::from_source(Ok(source), origin))
    }
}
