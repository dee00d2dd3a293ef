//! NumPy's `.npz` archives: a zip file of `.npy` files.
//!
//! A stored member is read in place. A deflated one cannot be entered half way, so its first read
//! inflates it into a temporary file, which many members share so as to spare descriptors.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use flate2::CrcReader;
use flate2::read::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::container::{Container, Member, contain_panic, full_name};
use super::handles::{Handle, Version};
use super::input::{invalid, malformed, read_error};
use super::npy::Header;
use super::plain::Place;
use super::{Attributes, Source, TemporaryFile, os, spill};
use crate::types::{Result, lock};

/// Deflate cannot shrink anything by more than this factor.
const MAX_RATIO: u64 = 1032;
/// What is inflated between two writes: enough to amortise a system call.
const BLOCK_BYTES: usize = 128 << 10;
/// A temporary file takes no more members past this size, since it is freed only as a whole.
const SHARED_BYTES: usize = 1 << 30;

pub(super) struct NpzFile {
    file: Arc<Handle>,
    entries: BTreeMap<String, Entry>,
}

#[derive(Clone)]
struct Entry {
    stored: Range<u64>,
    method: CompressionMethod,
    /// After inflating.
    bytes: u64,
    crc: u32,
}

impl NpzFile {
    pub(super) fn new(path: &Path) -> Result<Self> {
        let file = Handle::new(path, Version::open)?;
        let (opened, name) = (file.get()?, &file.version.name);
        let entries = contain_panic(name, || {
            entries(&opened).map_err(|cause| malformed(name, format!("a bad zip file: {cause}")))
        })?;
        Ok(Self { file, entries })
    }

    fn header(&self, name: &str, entry: &Entry) -> Result<Header> {
        let file = self.file.get()?;
        let header = entry.reader(&file, self.file.version.bytes()).and_then(Header::read);
        header.map_err(|error| read_error(full_name(self.name(), name), error))
    }
}

impl Container for NpzFile {
    fn name(&self) -> &str {
        &self.file.version.name
    }

    fn members(&self) -> Result<Vec<Member>> {
        let describe = |(name, zipped): (&String, &Entry)| {
            let mut entry =
                self.header(name, zipped)?.describe(name, zipped.stored.end - zipped.stored.start);
            entry.codecs.extend(zipped.is_deflated().then(|| "deflate".into()));
            Ok(Member { entry, attributes: Attributes::default() })
        };
        self.entries.iter().map(describe).collect()
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let Some(entry) = self.entries.get(name).cloned() else { return Ok(None) };
        let (header, bytes) = (self.header(name, &entry)?, entry.bytes);
        let (name, file) = (full_name(self.name(), name), self.file.clone());
        let (subject, inflated, turn) = (name.clone(), OnceLock::<Place>::new(), Mutex::new(()));
        let start = move || {
            if !entry.is_deflated() {
                return Ok((file.get()? as _, entry.stored.start));
            }
            // One thread inflates it, and the next tries again if that fails.
            let _turn = inflated.get().is_none().then(|| lock(&turn));
            match inflated.get() {
                Some(place) => Ok(place.clone()),
                None => {
                    entry.inflate(&subject, &file).map(|it| inflated.get_or_init(|| it).clone())
                }
            }
        };
        Ok(Some((Arc::new(header.source(&name, bytes, start)?), Attributes::default())))
    }

    fn dimensions(&self, _: &str) -> Result<Vec<String>> {
        Ok(Vec::new())
    }
}

fn entries(file: &File) -> zip::result::ZipResult<BTreeMap<String, Entry>> {
    let mut archive = ZipArchive::new(BufReader::new(file))?;
    let mut entries = BTreeMap::new();
    for index in 0..archive.len() {
        let member = archive.by_index_raw(index)?;
        let name = String::from_utf8_lossy(member.name_raw());
        if let (Some(name), Some(start)) = (name.strip_suffix(".npy"), member.data_start()) {
            let stored = start..start.saturating_add(member.compressed_size());
            let (method, bytes, crc) = (member.compression(), member.size(), member.crc32());
            entries.insert(name.into(), Entry { stored, method, bytes, crc });
        }
    }
    Ok(entries)
}

impl Entry {
    fn is_deflated(&self) -> bool {
        self.method == CompressionMethod::DEFLATE
    }

    /// The `.npy` file, from its start.
    fn reader<'a>(&self, file: &'a File, file_bytes: u64) -> io::Result<Box<dyn Read + 'a>> {
        let stored = Span { file, left: self.stored.clone() };
        let ratio = match self.method {
            _ if self.is_deflated() => MAX_RATIO,
            CompressionMethod::STORE => 1,
            method => return Err(invalid(format!("zip compression {method} is not supported"))),
        };
        let most = (self.stored.end - self.stored.start).saturating_mul(ratio);
        if self.stored.end > file_bytes || self.bytes > most {
            return Err(invalid(format!("it claims {} bytes that the file lacks", self.bytes)));
        }
        Ok(if self.is_deflated() {
            Box::new(DeflateDecoder::new(stored))
        } else {
            Box::new(stored)
        })
    }

    fn inflate(&self, name: &str, file: &Handle) -> Result<Place> {
        let failed = |error: io::Error| match error.kind() {
            io::ErrorKind::InvalidInput => malformed(name, error),
            _ => read_error(name, error),
        };
        let (opened, bytes) = (file.get()?, self.bytes as usize);
        let mut reader =
            CrcReader::new(self.reader(&opened, file.version.bytes()).map_err(failed)?);
        let (temporary, start) = reserve(bytes)?;
        let mut block = vec![0; BLOCK_BYTES.min(bytes)];
        for done in (0..bytes).step_by(BLOCK_BYTES) {
            let block = &mut block[..BLOCK_BYTES.min(bytes - done)];
            reader.read_exact(block).map_err(failed)?;
            temporary.write(start + done, block)?;
        }
        if reader.crc().sum() != self.crc {
            return Err(malformed(name, "checksum mismatch"));
        }
        Ok((temporary, start as u64))
    }
}

/// Finds room for `bytes`, and gives its offset.
fn reserve(bytes: usize) -> Result<(Arc<TemporaryFile>, usize)> {
    /// A file, the end of what it holds, and its folder.
    type Latest = (Weak<TemporaryFile>, usize, Option<Arc<Path>>);
    static LATEST: Mutex<Latest> = Mutex::new((Weak::new(), 0, None));
    let folder = spill::FOLDER.with_borrow(Clone::clone);
    TemporaryFile::check_room(folder.as_deref(), bytes)?;
    let mut latest = lock(&LATEST);
    let (file, start) =
        match latest.0.upgrade().filter(|_| latest.1 < SHARED_BYTES && latest.2 == folder) {
            Some(file) => (file, latest.1),
            None => (Arc::new(TemporaryFile::create(folder.as_deref())?), 0),
        };
    *latest = (Arc::downgrade(&file), start + bytes, folder);
    Ok((file, start))
}

/// Reads part of a file without moving its cursor, which threads share.
struct Span<'a> {
    file: &'a File,
    left: Range<u64>,
}

impl Read for Span<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.left.end - self.left.start).min(buffer.len() as u64);
        os::read_at(self.file, &mut buffer[..len as usize], self.left.start)?;
        self.left.start += len;
        Ok(len as usize)
    }
}
