//! Opening CSV files.

use std::path::Path;

use crate::frame::LazyFrame;
use crate::io::rows::InputFormat;
use crate::io::rows::csv::CsvOptions;
use crate::types::{Origin, Result};

impl LazyFrame {
    /// [`open`](Self::open) for CSV, TSV and their kin, whatever the files are called.
    ///
    /// The separator, the names and the types are inferred from the start of each file. A later value
    /// that does not fit widens its column.
    #[track_caller]
    pub fn read_csv(path: impl AsRef<Path>) -> Result<Self> {
        Self::read_csv_with(path, &CsvOptions::new())
    }

    /// [`read_csv`](Self::read_csv) with options.
    ///
    /// ```
    /// use ndtile::prelude::*;
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("prices.dat");
    ///
    /// std::fs::write(&path, "007|1,5|\n012|2,25|\n").unwrap();
    /// let options = CsvOptions::new().names(["id", "price"]).dtype("id", DType::I32).decimal(',');
    /// let prices = LazyFrame::read_csv_with(&path, &options)?.compute()?;
    /// assert_eq!(prices.values::<i32>("id")?, [Some(7), Some(12)]);
    /// assert_eq!(prices.values::<f64>("price")?, [Some(1.5), Some(2.25)]);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn read_csv_with(path: impl AsRef<Path>, options: &CsvOptions) -> Result<Self> {
        let format = InputFormat::Csv(options.clone());
        Self::read(&[path.as_ref().into()], Some(format), Origin::here("read_csv"))
    }
}
