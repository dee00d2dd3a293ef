//! Virtual datasets, which are pieced together from others.
//!
//! rust-hdf5, like libhdf5, gives fill values for a source that it cannot open. So each source is
//! opened here first, and those that a read touched are checked again after it.

use std::collections::HashSet;
use std::sync::{Mutex, MutexGuard};

use rust_hdf5::VirtualMapping;
use rust_hdf5::format::messages::virtual_mapping::parse_source_name;

use super::file::Hdf5File;
use super::links::search;
use super::read::{dims, hdf5_error};
use crate::io::handles::Version;
use crate::io::input::malformed;
use crate::io::{Access, SourceInfo};
use crate::types::{Dims, Region, Result, lock};

/// Up to this many source files may be open at once.
const FEW_FILES: usize = 32;
/// How deep virtual datasets may be nested, which also ends a loop of them.
const MAX_DEPTH: usize = 4;

pub(super) struct Mosaic {
    /// The file of each source, and the box that it fills if that has bounds.
    pieces: Vec<(Version, Option<Region>)>,
    /// Files close only when no read is under way, so reads from many of them take turns.
    turn: Option<Mutex<()>>,
}

impl Mosaic {
    /// Opens every source, and fits `info` to them: its chunks follow those of the first.
    pub(super) fn new(
        file: &Hdf5File,
        mappings: &[VirtualMapping],
        info: &mut SourceInfo,
        depth: usize,
    ) -> Result<Self> {
        let name = info.name.clone();
        if depth == MAX_DEPTH {
            return Err(malformed(name, "virtual datasets are nested too deeply"));
        }
        let parse = |text| parse_source_name(text).map_err(|it| hdf5_error(&name, it.into()));
        let (mut pieces, mut first, mut heap_bytes) = (Vec::new(), None, 0);
        for mapping in mappings {
            let bounds = mapping.virtual_selection.bounds().map(|(low, high)| -> Region {
                dims(&low)
                    .into_iter()
                    .zip(dims(&high))
                    .map(|(a, b)| a..b.saturating_add(1))
                    .collect()
            });
            let bounds = bounds.filter(|bounds| bounds.rank() == info.shape.len());
            let (files, arrays) =
                (parse(&mapping.source_file_name)?, parse(&mapping.source_dset_name)?);
            // A pattern stands for as many sources as there are.
            let blocks = if files.nsubs() + arrays.nsubs() > 0 { u64::MAX } else { 1 };
            for block in 0..blocks {
                let (path, array) = (files.build(block), arrays.build(block));
                let holder = match search(&file.version().path, &path, "HDF5_VDS_PREFIX") {
                    _ if path == "." => Some(file.clone()),
                    found => found.map(|found| Hdf5File::new(&found, false)).transpose()?,
                };
                let source = holder.as_ref().map(|it| it.source(&array, depth + 1)).transpose()?;
                let Some((holder, (source, _))) = holder.zip(source.flatten()) else {
                    if block > 0 {
                        break;
                    }
                    return Err(malformed(name, format!("its source {path}::{array} is missing")));
                };
                heap_bytes = heap_bytes.max(source.info().heap_bytes);
                first.get_or_insert_with(|| (source.info().clone(), bounds.clone()));
                if path != "." {
                    pieces.push((holder.version().clone(), bounds.clone()));
                }
            }
        }
        let files: HashSet<_> = pieces.iter().map(|(version, _)| &version.path).collect();
        let turn = (files.len() > FEW_FILES).then(Mutex::default);
        // The decoded chunk that rust-hdf5 caches, besides the one that it is decoding.
        info.heap_bytes += 2 * heap_bytes;
        if let Some((source, bounds)) =
            first.filter(|it| turn.is_some() || it.0.access == Access::Chunks)
        {
            follow_chunks(info, &source, bounds);
        }
        Ok(Self { pieces, turn })
    }

    pub(super) fn wait_for_turn(&self) -> Option<MutexGuard<'_, ()>> {
        self.turn.as_ref().map(lock)
    }

    /// Fails if a source of `region` has moved or changed.
    pub(super) fn check(&self, region: &Region) -> Result<()> {
        let touches = |bounds: &Region| bounds.intersection(region).volume() > 0;
        let mut touched =
            self.pieces.iter().filter(|(_, bounds)| bounds.as_ref().is_none_or(touches));
        touched.try_for_each(|(version, _)| version.check())
    }
}

/// Gives the axes along which `source` extends its chunk lengths, and the others a length of 1.
fn follow_chunks(info: &mut SourceInfo, source: &SourceInfo, bounds: Option<Region>) {
    let piece = bounds.map_or_else(|| info.chunk.clone(), |bounds| bounds.len);
    let long = source.shape.iter().zip(&source.chunk).filter(|(len, _)| **len > 1);
    let mut lengths = long.map(|(_, &chunk)| chunk).rev();
    let mut fit = |len: usize| if len > 1 { lengths.next().unwrap_or(1).min(len) } else { 1 };
    let reversed: Dims = piece.iter().rev().map(|&len| fit(len)).collect();
    info.chunk = reversed.into_iter().rev().collect();
    info.access = source.access;
}
