//! TIFF and BigTIFF files, each series of whose pages is one array.
//!
//! Opening reads every directory once and keeps where the strips and tiles are. Reads then share
//! nothing but the file.

mod description;
mod page;
mod read;
mod series;

use std::path::Path;
use std::sync::Arc;

use super::container::{contain_panic, full_name};
use super::handles::{Handle, Version};
use super::input::{Format, malformed};
use super::{ArrayInfo, Attributes, Variable};
use crate::types::{Error, ErrorKind, Result};
use series::Series;

pub(super) struct TiffFile {
    file: Arc<Handle>,
    /// At least one.
    series: Vec<Arc<Series>>,
}

impl TiffFile {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let file = Handle::new(path, Version::open)?;
        let (opened, version) = (file.get()?, &file.version);
        let series = contain_panic(&version.name, || {
            let pages = page::read_all(&opened, version.bytes())
                .map_err(|error| failure(&version.name, error))?;
            series::find(pages, version.bytes()).map_err(|cause| malformed(&version.name, cause))
        })?;
        Ok(Self { series: series.into_iter().map(Arc::new).collect(), file })
    }

    fn name_of(&self, number: usize) -> String {
        if self.series.len() == 1 { String::new() } else { number.to_string() }
    }
}

fn failure(subject: impl std::fmt::Display, error: tiff::TiffError) -> Error {
    match error {
        tiff::TiffError::IoError(error) => super::input::read_error(subject, error),
        other => malformed(subject, other),
    }
}

impl Format for TiffFile {
    fn open(&self, name: &str) -> Result<Variable> {
        let (file, count) = (&self.file.version.name, self.series.len());
        let Some(number) = (0..count).find(|&number| self.name_of(number) == name) else {
            let cause = match count {
                1 => format!("no array is named {name:?}; it holds one, with no name"),
                _ => format!(
                    "it holds {count} series of pages; name one, from PATH::0 to PATH::{}",
                    count - 1
                ),
            };
            return Err(Error::new(ErrorKind::Value, format_args!("{file}: {cause}")));
        };
        let series = &self.series[number];
        Ok(Variable {
            source: read::source(full_name(file, name), &self.file, series)?,
            attributes: Attributes::default(),
            dimensions: series.dimensions.clone(),
        })
    }

    fn list(&self) -> Result<Vec<ArrayInfo>> {
        let describe = |(number, series): (usize, &Arc<Series>)| ArrayInfo {
            name: self.name_of(number),
            shape: series.shape.to_vec(),
            dtype: series.layout.dtype(),
            chunk: series.start().is_none().then(|| series.chunk().into_vec()),
            dimensions: series.dimensions.clone(),
            codecs: series.layout.codecs(),
            stored_bytes: Some(
                series.parts.iter().fold(0, |sum, part| part.bytes.saturating_add(sum)),
            ),
        };
        Ok(self.series.iter().enumerate().map(describe).collect())
    }

    fn is_image(&self) -> bool {
        true
    }
}
