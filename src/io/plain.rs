//! Reads boxes of an uncompressed array straight into the caller's buffer.

use std::borrow::Borrow;
use std::fs::File;
use std::sync::Arc;

use super::encoding::Encoding;
use super::input::read_error;
use super::runs::Dense;
use super::{Loaded, Source, SourceInfo};
use crate::types::{Region, Result, row_major_strides, volume};

/// An open file, and a byte in it.
pub(super) type Place = (Arc<dyn Borrow<File> + Send + Sync>, u64);

/// How the elements follow each other.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    RowMajor,
    ColumnMajor,
    /// Row-major, but each index of the first axis starts this many bytes after the last.
    Records(u64),
}

pub(super) struct PlainSource {
    info: SourceInfo,
    encoding: Encoding,
    order: Order,
    first_element: Box<dyn Fn() -> Result<Place> + Send + Sync>,
}

impl PlainSource {
    pub(super) fn new(
        name: String,
        shape: &[usize],
        encoding: Encoding,
        order: Order,
        first_element: impl Fn() -> Result<Place> + Send + Sync + 'static,
    ) -> Self {
        let info = SourceInfo::contiguous(name, encoding.dtype, shape, order == Order::ColumnMajor);
        Self { info, encoding, order, first_element: Box::new(first_element) }
    }
}

impl Source for PlainSource {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], _: &mut [u8]) -> Result<Loaded> {
        let (file, offset) = (self.first_element)()?;
        let read = |offset, shape, region: &Region, out: &mut [u8]| {
            Dense { offset, shape, column_major: self.order == Order::ColumnMajor }
                .read((*file).borrow(), self.encoding, region, out)
                .map_err(|error| read_error(&self.info.name, error))
        };
        let Order::Records(step) = self.order else {
            return read(offset, &self.info.shape[..], region, out);
        };
        let part: Region = (1..region.rank()).map(|axis| region.range(axis)).collect();
        let part_bytes = volume(&part.len) * self.info.dtype.size();
        let mut bytes_read = 0;
        for (done, record) in region.range(0).enumerate() {
            let (at, out) = (offset + record as u64 * step, &mut out[done * part_bytes..]);
            bytes_read += read(at, &self.info.shape[1..], &part, out)?.bytes_read;
        }
        Ok(Loaded { strides: row_major_strides(&region.len), bytes_read })
    }
}
