//! Reads Arrow IPC: the file format, which Feather is too, and the stream format.
//!
//! Only the buffers of the wanted columns are read. A large record batch is cut into parts if those are
//! neither compressed nor nested, and is otherwise decoded whole.

mod body;
mod index;
mod scan;
mod views;

use std::sync::Arc;

use arrow_schema::SchemaRef;

use self::index::Index;
use super::conform::guarded;
use super::file::InputFile;
use super::{Parts, RowSource, ScanRequest};
use crate::types::Result;

pub(super) const FILE_MAGIC: &[u8] = b"ARROW1\0\0";
/// What each message begins with.
pub(super) const MESSAGE_MAGIC: &[u8] = &[0xff; 4];

pub(super) struct IpcFile(Arc<Index>);

impl IpcFile {
    pub(super) fn open(file: InputFile) -> Result<Self> {
        guarded(&file, None, || Index::read(&file)).map(|index| Self(Arc::new(index)))
    }

    /// `None` for a remote file, where each record batch would take a request.
    pub(super) fn count_rows(&self) -> Result<Option<usize>> {
        let file = &self.0.file;
        (!file.is_remote()).then(|| guarded(file, None, || self.0.count_rows())).transpose()
    }
}

impl RowSource for IpcFile {
    fn name(&self) -> String {
        self.0.file.name()
    }

    fn schema(&self) -> SchemaRef {
        self.0.columns.schema.clone()
    }

    fn size_hint(&self) -> usize {
        self.0.file.len() as usize
    }

    fn scan(&self, request: &ScanRequest) -> Result<Arc<dyn Parts>> {
        Ok(Arc::new(guarded(&self.0.file, None, || scan::Scan::new(&self.0, request))?))
    }
}
