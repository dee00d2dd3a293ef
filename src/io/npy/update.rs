//! Puts staged elements into an existing `.npy` file.
//!
//! An append along the first axis goes after the data, where no reader looks until the header is
//! rewritten. Anything else, or a header with no room to grow, takes a staged copy of the file.

use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::header::{Header, MAGIC};
use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::{malformed, read_error};
use crate::io::output::{place, refusal};
use crate::io::runs::Dense;
use crate::io::staging::Stage;
use crate::io::{ArraySpec, Placement, os};
use crate::types::{Dims, Error, ErrorKind, Region, Result, Tuple, check_shape, volume};

/// Bytes copied at a time: a multiple of every element's size.
const COPY_BYTES: usize = 1 << 20;
/// A disk writes this many bytes whole or not at all.
const SECTOR_BYTES: usize = 512;
/// The magic string, a version and the length of the rest.
const LEAD_BYTES: usize = MAGIC.len() + 4;
/// Spare bytes in a rewritten header, which fit any length, and its alignment.
const HEADER_SLACK: usize = 64;

/// An existing file, and where the new elements go.
struct Update {
    file: File,
    header: Header,
    /// Converts between the file's byte order and ours, either way.
    encoding: Encoding,
    region: Region,
    /// The shape afterwards.
    shape: Dims,
}

/// Fails unless `array` can go into the file.
pub(super) fn check(path: &Path, array: &ArraySpec) -> Result<()> {
    Update::open(path, array, false).map(drop)
}

/// Adds `staged`, which holds `array` densely, to the file as it now is.
pub(super) fn publish(path: &Path, array: &ArraySpec, staged: &File, stage: &Stage) -> Result<()> {
    let failed = |error| stage.error(error);
    let lock = stage.take_turn().map_err(failed)?;
    let update = Update::open(path, array, true)?;
    let room = update.header.data_offset as usize;
    if array.placement == Placement::Append(0)
        && update.dictionary().len() + LEAD_BYTES < room
        && room <= SECTOR_BYTES
    {
        return update.append(staged).map_err(failed);
    }
    (update.rewrite(staged, &stage.path()).and_then(|()| stage.flush()))
        .and_then(|()| stage.replace(&lock))
        .map_err(failed)
}

impl Update {
    fn open(path: &Path, array: &ArraySpec, to_write: bool) -> Result<Self> {
        let name = path.display().to_string();
        let failed = |error| Error::io(&name, error);
        let file = File::options().read(true).write(to_write).open(path).map_err(failed)?;
        let header = Header::read(&file).map_err(|error| read_error(&name, error))?;
        check_shape(&header.shape).map_err(|error| malformed(&name, error))?;
        if header.fortran_order && header.shape.len() > 1 {
            let cause = "cannot write into a .npy file in Fortran order; convert it first";
            return Err(refusal(ErrorKind::Format, name, cause));
        }
        let (start, shape) = place(&name, array, &numpy_name(&header.descr), &header.shape)?;
        let encoding = Encoding::named(array.dtype.name())
            .map_err(|cause| malformed(&name, cause))?
            .big_endian(header.descr.starts_with('>'));
        let region = Region { start, len: array.shape.clone() };
        let update = Self { file, header, encoding, region, shape };
        if update.file.metadata().map_err(failed)?.len() < update.old_end() {
            return Err(malformed(name, "truncated"));
        }
        Ok(update)
    }

    fn old_end(&self) -> u64 {
        self.header.data_offset + (volume(&self.header.shape) * self.encoding.size()) as u64
    }

    fn dictionary(&self) -> String {
        let (descr, shape) = (&self.header.descr, Tuple(&self.shape));
        format!("{{'descr': '{descr}', 'fortran_order': False, 'shape': {shape}}}")
    }

    /// A version 1 header of `len` bytes.
    fn new_header(&self, len: usize) -> Vec<u8> {
        let text = format!("{:width$}\n", self.dictionary(), width = len - LEAD_BYTES - 1);
        [MAGIC, &[1, 0], &(text.len() as u16).to_le_bytes(), text.as_bytes()].concat()
    }

    fn append(&self, staged: &File) -> io::Result<()> {
        let offset = self.header.data_offset;
        // What a killed append left after the data goes first.
        self.file.set_len(self.old_end())?;
        let copied = self.copy((staged, 0), (&self.file, offset), &self.region, true);
        copied.and_then(|()| self.file.sync_all()).inspect_err(|_| {
            // The tail is harmless, but a full disk wants its room back.
            let _ = self.file.set_len(self.old_end());
        })?;
        os::write_at(&self.file, &self.new_header(offset as usize), 0)?;
        self.file.sync_all()
    }

    fn rewrite(&self, staged: &File, path: &Path) -> io::Result<()> {
        // The staged elements stay readable through their handle.
        fs::rename(path, path.with_file_name("elements"))?;
        let file = File::create_new(path)?;
        file.set_permissions(self.file.metadata()?.permissions())?;
        let len = self.dictionary().len().next_multiple_of(HEADER_SLACK) + HEADER_SLACK;
        os::write_at(&file, &self.new_header(len), 0)?;
        let (to, old) = ((&file, len as u64), Region::whole(&self.header.shape));
        self.copy((&self.file, self.header.data_offset), to, &old, false)?;
        self.copy((staged, 0), to, &self.region, true)?;
        os::close(file)
    }

    /// Copies dense elements into `region` of an array of the new shape. Each file comes with the
    /// offset of its first element.
    fn copy(
        &self,
        (from, from_offset): (&File, u64),
        (to, offset): (&File, u64),
        region: &Region,
        is_native: bool,
    ) -> io::Result<()> {
        let size = self.encoding.size();
        let total = region.volume() * size;
        let mut words = vec![0u64; COPY_BYTES.min(total).div_ceil(8)];
        let (buffer, mut held) = (bytemuck::cast_slice_mut::<_, u8>(&mut words), 0..0);
        let array = Dense { offset, shape: &self.shape, column_major: false };
        array.for_each_run(region, size, |at, run| {
            let mut next = run.start;
            while next < run.end {
                if next == held.end {
                    held = next..total.min(next + COPY_BYTES);
                    os::read_at(from, &mut buffer[..held.len()], from_offset + next as u64)?;
                    if is_native {
                        self.encoding.decode(buffer, held.len() / size);
                    }
                }
                let part = &buffer[next - held.start..run.end.min(held.end) - held.start];
                os::write_through(to, part, at + (next - run.start) as u64)?;
                next += part.len();
            }
            Ok(())
        })
    }
}
