//! A sparse copy of a file, for rust-hdf5 to change instead of the file.
//!
//! rust-hdf5 overwrites chunks, indexes and headers as it goes, and reuses the room that it frees.
//! The shadow has all of those at their own addresses, and holes for the values that are
//! [spared](super::spared). To publish it, either its changes go into the file, or the file's values
//! go into its holes and it takes the file's name.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::time::Duration;

use super::plan::Plan;
use super::spared;
use crate::io::container::contain_panic;
use crate::io::handles::Version;
use crate::io::hdf5::journal;
use crate::io::hdf5::objects::RawFile;
use crate::io::input::hdf5_signature;
use crate::io::os;
use crate::io::staging::{Lock, Stage};

/// To copy less than this takes about as long as the flushes of a change in place.
const MIN_SPARED_BYTES: u64 = 4 << 20;
/// The coarsest step in which a filesystem keeps times, which is FAT's.
const TIME_STEP: Duration = Duration::from_secs(2);

pub(super) struct Shadow {
    pub(super) base: Version,
    /// From the signature to the end that the superblock states. Unused if there are no holes.
    content: Range<u64>,
    holes: Vec<Range<u64>>,
}

impl Shadow {
    pub(super) fn create(base: &Version, plan: &Plan, path: &Path) -> io::Result<Self> {
        let original = open_unless_written(&base.path)?;
        let metadata = original.metadata()?;
        let (content, holes) = survey(&original, plan).unwrap_or_default();
        let shadow = Self { base: base.clone(), content, holes };
        let end = if shadow.holes.is_empty() { metadata.len() } else { shadow.content.end };
        let copy = File::create_new(path)?;
        copy.set_permissions(metadata.permissions())?;
        copy.set_len(end)?;
        for range in shadow.between_holes(end) {
            journal::copy(&original, &copy, range)?;
        }
        os::close(copy).map(|()| shadow)
    }

    pub(super) fn is_whole(&self) -> bool {
        self.holes.is_empty()
    }

    /// Publishes the closed shadow of a file that is unchanged. The datasets `replaced` are gone
    /// for the arrays that this process has open.
    pub(super) fn publish(
        &self,
        stage: &Stage,
        turn: &Lock,
        replaced: &[String],
    ) -> io::Result<()> {
        let path = stage.path();
        let Some(file) = self.claim() else {
            let original = open_unless_written(&self.base.path)?;
            let copy = File::options().write(true).open(path)?;
            self.holes.iter().try_for_each(|hole| journal::copy(&original, &copy, hole.clone()))?;
            copy.sync_all()?;
            self.base.check().map_err(io::Error::other)?;
            return stage.replace(turn).map(|()| self.base.pass_on(replaced));
        };
        self.base.check().map_err(io::Error::other)?;
        let (before, changed) =
            (file.metadata()?.modified()?, self.between_holes(self.content.end));
        journal::commit(&file, self.content.clone(), &File::open(path)?, &changed)?;
        // Other writers tell by the time that their shadow is out of date. Only the file's owner may
        // set it, and an error now would have the caller repeat a write that is done.
        if file.metadata().and_then(|it| it.modified()).is_ok_and(|after| after <= before) {
            let _ = file.set_modified(before + TIME_STEP);
        }
        self.base.pass_on(replaced);
        // Explicitly, since a process that another thread is starting may share the descriptor.
        file.unlock()
    }

    /// The file, locked, if nobody would see it change: by another name, or because it is open.
    fn claim(&self) -> Option<File> {
        let file = File::options().read(true).write(true).open(&self.base.path).ok()?;
        #[cfg(unix)]
        let has_one_name = std::os::unix::fs::MetadataExt::nlink(&file.metadata().ok()?) == 1;
        #[cfg(not(unix))]
        let has_one_name = false;
        (has_one_name && !self.is_whole()).then_some(())?;
        self.base.close_handles();
        file.try_lock().is_ok().then_some(file)
    }

    fn between_holes(&self, end: u64) -> Vec<Range<u64>> {
        let starts = [0].into_iter().chain(self.holes.iter().map(|hole| hole.end));
        let ends = self.holes.iter().map(|hole| hole.start).chain([end]);
        starts.zip(ends).map(|(start, end)| start..end).collect()
    }
}

/// A file is not whole until libhdf5 is done with it. That flags it, and in most modes locks it.
pub(super) fn open_unless_written(path: &Path) -> io::Result<File> {
    let file = File::open(path)?;
    const CAUSE: &str = "another program has it open for writing";
    if journal::is_being_written(&file) {
        return Err(io::Error::other(CAUSE));
    }
    if is_flagged(&file)? {
        let remedy = "or did not close it; if that has ended, run h5clear -s or convert the file";
        return Err(io::Error::other(format!("{CAUSE}, {remedy}")));
    }
    Ok(file)
}

/// Whether the superblock says that a writer has the file open.
fn is_flagged(file: &File) -> io::Result<bool> {
    const WRITE_ACCESS: u8 = 1;
    /// Early releases set this too, and left both in a closed file.
    const FILE_OK: u8 = 2;
    let Some((base, _)) = hdf5_signature(file)? else { return Ok(false) };
    let mut head = [0; 24];
    os::read_at(file, &mut head, base)?;
    let flags = head[if head[8] < 2 { 20 } else { 11 }];
    Ok(flags & (WRITE_ACCESS | FILE_OK) == WRITE_ACCESS)
}

/// The content and the holes, if there are enough of them.
fn survey(file: &File, plan: &Plan) -> Option<(Range<u64>, Vec<Range<u64>>)> {
    let bytes = Some(file.metadata().ok()?.len()).filter(|&bytes| bytes > MIN_SPARED_BYTES)?;
    let (base, _) = hdf5_signature(file).ok()??;
    let mut raw = RawFile::new(file.try_clone().ok()?, base, bytes).ok()?;
    let ranges = contain_panic("", || Ok(spared::ranges(&mut raw, plan).ok())).ok()??;
    let spared: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let end =
        base.checked_add(raw.end).filter(|&end| end <= bytes && spared >= MIN_SPARED_BYTES)?;
    Some((base..end, ranges.iter().map(|range| base + range.start..base + range.end).collect()))
}
