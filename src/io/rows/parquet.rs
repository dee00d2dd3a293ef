//! Reads a Parquet file.
//!
//! The parquet crate owns the footer. Columns of numbers or text in the plain and dictionary encodings
//! are decoded here ([`flat`]), and all others by the crate ([`general`]). Either way a task holds one
//! page of each column at a time, and where memory allows shares those that other parts need too.

mod columns;
mod flat;
mod footer;
mod general;
mod group;
mod header;
mod hybrid;
mod lots;
mod pages;
mod prune;
mod reel;
mod scan;
mod snappy;
mod values;

use std::sync::Arc;

use arrow_schema::SchemaRef;

use self::footer::Footer;
use super::conform::{Columns, guarded};
use super::file::InputFile;
use super::{Parts, RowSource, ScanRequest};
use crate::types::Result;

#[derive(Clone)]
pub(super) struct ParquetFile {
    file: InputFile,
    columns: Arc<Columns>,
    /// `None` once the process keeps too many. Each scan then reads it again.
    footer: Option<Arc<Footer>>,
    pub(super) rows: usize,
    decoded_bytes: usize,
}

impl ParquetFile {
    pub(super) fn open(file: InputFile) -> Result<Self> {
        guarded(&file, None, || {
            let mut footer = Footer::read(&file)?;
            let columns = Columns::new(footer.fields()?);
            let groups = footer.metadata.row_groups().iter();
            let chunks = groups.flat_map(|group| group.columns());
            let decoded_bytes = chunks.map(scan::decoded_bytes).fold(0, usize::saturating_add);
            let rows = footer.rows;
            let footer = footer.try_keep().then(|| Arc::new(footer));
            Ok(Self { file: file.clone(), columns, footer, rows, decoded_bytes })
        })
    }

    fn footer(&self) -> Result<Arc<Footer>> {
        match &self.footer {
            Some(footer) => Ok(footer.clone()),
            None => guarded(&self.file, None, || Footer::read(&self.file).map(Arc::new)),
        }
    }
}

impl RowSource for ParquetFile {
    fn name(&self) -> String {
        self.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.columns.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.decoded_bytes
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        Ok(Arc::new(guarded(&self.file, None, || scan::Scan::new(self, request))?))
    }
}
