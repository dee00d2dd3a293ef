//! Files with no name, for what does not fit in memory. They vanish with the process, even a killed one.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};

use super::mosaic::Mosaic;
use super::runs::Dense;
use super::{Loaded, Sink, Source, SourceInfo, Target, TargetInfo, os};
use crate::journal::{self, Channel, Piece, Record, Replica, replicated};
use crate::types::{
    ByteSize, DType, Error, ErrorKind, Region, Result, lock, row_major_strides, volume,
};

pub(crate) struct TemporaryFile {
    file: File,
    folder: PathBuf,
}

impl TemporaryFile {
    pub(crate) fn create(folder: Option<&Path>) -> Result<Self> {
        let folder = folder.map_or_else(default_folder, Path::to_owned);
        let file = tempfile::tempfile_in(&folder).map_err(|error| failure(&folder, error))?;
        Ok(Self { file, folder })
    }

    /// Refuses at once to spill more than the disk has room for.
    pub(crate) fn check_room(folder: Option<&Path>, bytes: usize) -> Result<()> {
        let folder = folder.map_or_else(default_folder, Path::to_owned);
        match os::Filesystem::of(&folder).filter(|disk| disk.free_bytes < bytes) {
            Some(disk) => {
                let (needed, free) = (ByteSize(bytes), ByteSize(disk.free_bytes));
                let cause = format!(
                    "needs to spill {needed}, and {} has {free} free; choose another spill folder",
                    folder.display()
                );
                Err(Error::new(ErrorKind::Memory, cause))
            }
            None => Ok(()),
        }
    }

    pub(crate) fn write(&self, offset: usize, data: &[u8]) -> Result<()> {
        os::write_at(&self.file, data, offset as u64).map_err(|error| failure(&self.folder, error))
    }

    #[cfg(feature = "tables")]
    pub(crate) fn read_bytes(&self, offset: usize, out: &mut [u8]) -> Result<()> {
        os::read_at(&self.file, out, offset as u64).map_err(|error| failure(&self.folder, error))
    }

    /// Reads `region` of the row-major array of `shape` that starts at byte `offset`.
    pub(crate) fn read(
        &self,
        offset: usize,
        shape: &[usize],
        region: &Region,
        out: &mut [u8],
    ) -> Result<()> {
        let array = Dense { offset: offset as u64, shape, column_major: false };
        let element_size = out.len() / region.volume();
        array
            .read_bytes(&self.file, region, element_size, out)
            .map(drop)
            .map_err(|error| failure(&self.folder, error))
    }
}

impl std::borrow::Borrow<File> for TemporaryFile {
    fn borrow(&self) -> &File {
        &self.file
    }
}

fn failure(folder: &Path, error: std::io::Error) -> Error {
    Error::io(format_args!("spilling to {}", folder.display()), error)
}

/// Spilling to a folder that is itself in memory would only hide the bytes from the limit.
pub(crate) fn default_folder() -> PathBuf {
    let candidates = [std::env::temp_dir(), "/var/tmp".into()];
    let is_on_disk = |folder: &PathBuf| {
        folder.is_dir() && !os::Filesystem::of(folder).is_some_and(|it| it.is_in_memory)
    };
    candidates.into_iter().find(is_on_disk).unwrap_or_else(|| ".".into())
}

/// One array in a temporary file: written once as a target, then read as a source.
#[derive(Clone)]
pub(crate) struct TemporaryArray {
    elements: Elements,
    source: SourceInfo,
    target: TargetInfo,
}

#[derive(Clone)]
enum Elements {
    File(Arc<TemporaryFile>),
    /// In a job, where other processes must read them too.
    Recorded(Arc<Recorded>),
}

struct Recorded {
    channel: Channel,
    arriving: Mutex<Vec<(Region, Piece)>>,
    /// From the first read on.
    mosaic: OnceLock<Mosaic>,
}

impl Replica for Recorded {
    fn absorb(&self, record: Record) -> Result<()> {
        lock(&self.arriving).push((record.head()?, record.body));
        Ok(())
    }
}

impl TemporaryArray {
    pub(crate) fn create(folder: Option<&Path>, dtype: DType, shape: &[usize]) -> Result<Self> {
        if journal::role().is_some() {
            let (arriving, mosaic) = Default::default();
            let recorded = replicated(|channel| Recorded { channel, arriving, mosaic });
            return Ok(Self::of(Elements::Recorded(recorded), dtype, shape));
        }
        TemporaryFile::check_room(folder, volume(shape) * dtype.size())?;
        Ok(Self::over(Arc::new(TemporaryFile::create(folder)?), dtype, shape))
    }

    pub(super) fn over(file: Arc<TemporaryFile>, dtype: DType, shape: &[usize]) -> Self {
        Self::of(Elements::File(file), dtype, shape)
    }

    /// `tiles` cover the array, and hold their elements in row-major order.
    #[cfg(feature = "tables")]
    pub(super) fn of_tiles(tiles: Vec<(Region, Piece)>, dtype: DType, shape: &[usize]) -> Self {
        let (arriving, mosaic) = (tiles.into(), OnceLock::new());
        let recorded = replicated(|channel| Recorded { channel, arriving, mosaic });
        Self::of(Elements::Recorded(recorded), dtype, shape)
    }

    fn of(elements: Elements, dtype: DType, shape: &[usize]) -> Self {
        let name = String::from("a persisted array");
        Self {
            elements,
            target: TargetInfo {
                offset: Default::default(),
                is_remote: false,
                name: name.clone(),
                chunk: None,
                scratch_bytes: 0,
                heap_bytes: 0,
            },
            source: SourceInfo::contiguous(name, dtype, shape, false),
        }
    }
}

impl Target for TemporaryArray {
    fn info(&self) -> &TargetInfo {
        &self.target
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        Ok(Box::new(self.clone()))
    }

    fn join(&self, _: &[u8]) -> Result<Option<Box<dyn Sink>>> {
        matches!(self.elements, Elements::Recorded(_)).then(|| self.begin()).transpose()
    }
}

impl Sink for TemporaryArray {
    fn write(&self, region: &Region, data: &[u8], _scratch: &mut [u8]) -> Result<()> {
        let file = match &self.elements {
            Elements::File(file) => file,
            Elements::Recorded(recorded) => return recorded.channel.record(region, data),
        };
        let array = Dense { offset: 0, shape: &self.source.shape, column_major: false };
        let size = self.source.dtype.size();
        array.for_each_run(region, size, |at, run| file.write(at as usize, &data[run]))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        Ok(())
    }
}

impl Source for TemporaryArray {
    fn info(&self) -> &SourceInfo {
        &self.source
    }

    fn read(&self, region: &Region, out: &mut [u8], _scratch: &mut [u8]) -> Result<Loaded> {
        let bytes_read = region.volume() * self.source.dtype.size();
        let (shape, out) = (&self.source.shape, &mut out[..bytes_read]);
        match &self.elements {
            Elements::File(file) => file.read(0, shape, region, out)?,
            Elements::Recorded(it) => (it.mosaic)
                .get_or_init(|| Mosaic::new(std::mem::take(&mut lock(&it.arriving)), shape.len()))
                .read(region, self.source.dtype.size(), out)?,
        }
        Ok(Loaded { strides: row_major_strides(&region.len), bytes_read })
    }
}
