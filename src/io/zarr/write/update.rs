//! Writes into arrays that exist: into a region, or after their end.
//!
//! Whole keys are staged, and no lock is held meanwhile. A key that is written in part remembers
//! the version that gave the rest, and is made again when published if another writer changed it.
//! An append moves its keys first, past the shape where no reader looks, and then its metadata.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use serde_json::json;

use super::documents::{Documents, Node};
use super::layout::{Layout, copy_box, position};
use super::{DOCUMENTS, chunk_error, join, locate, put, texts};
use crate::io::container::{Container, full_name};
use crate::io::input::{malformed, read_error};
use crate::io::joint::{self, Writer};
use crate::io::os::{self, Version};
use crate::io::output::{place, refusal};
use crate::io::staging::{Destination, Stage};
use crate::io::zarr::Hierarchy;
use crate::io::{
    ArraySpec, Contents, Form, Placement, Source, SourceInfo, Target, TargetInfo, TextSpec,
};
use crate::types::{Dims, Error, ErrorKind, Region, Result, lock, row_major_strides, volume};

struct Update {
    /// As messages show it.
    name: String,
    root: PathBuf,
    arrays: Vec<Existing>,
    /// The lists of text that grow, by key.
    texts: Vec<(String, TextSpec)>,
}

/// An array as it was when the write was described.
struct Existing {
    name: String,
    key: String,
    directory: PathBuf,
    version: Option<Version>,
    node: Node,
    layout: Layout,
    source: Arc<dyn Source>,
    /// What is written.
    region: Region,
    /// The shape after an append.
    grown: Option<Dims>,
}

struct Updating {
    update: Arc<Update>,
    stage: Stage,
    staged: PathBuf,
    /// For each key that was written in part: its array, that part and the version under it.
    partial: Mutex<Vec<(usize, Region, Option<Version>)>>,
}

pub(super) fn targets(path: &Path, contents: &Contents) -> Result<Vec<Arc<dyn Target>>> {
    let name = path.display().to_string();
    fs::metadata(path).map_err(|error| Error::io(&name, error))?;
    let (root, base) = locate(path);
    let is_array = Node::read(path).is_ok_and(|node| node.is_some_and(|it| !it.is_group()));
    let find = |member: &str| {
        let is_itself = is_array && contents.form == Form::Bare;
        let inside = if is_itself { String::new() } else { join(&contents.group, member) };
        (full_name(&name, &inside), join(&base, &inside))
    };
    let open = |spec: &ArraySpec| Existing::open(&root, find(&spec.name), spec);
    let arrays: Vec<Existing> = contents.arrays.iter().map(open).collect::<Result<_>>()?;
    let infos = arrays.iter().map(Existing::info).collect();
    let texts = contents.texts.iter().map(|text| (find(&text.name).1, text.clone())).collect();
    let update = Arc::new(Update { name, root, arrays, texts });
    Ok(joint::targets(infos, move || {
        let path = update.root.clone();
        let stage = Destination { path, overwrite: true, check_directory: |_| Ok(()) }.stage()?;
        let (update, staged) = (Arc::clone(&update), stage.path());
        fs::create_dir(&staged).map_err(|error| stage.error(error))?;
        Ok(Box::new(Updating { update, stage, staged, partial: Mutex::default() }))
    }))
}

fn read_array(name: &str, directory: &Path) -> Result<Node> {
    let node = Node::read(directory).map_err(|error| read_error(name, error))?;
    node.filter(|node| !node.is_group())
        .ok_or_else(|| refusal(ErrorKind::Value, name, "there is no Zarr array to write into"))
}

fn open_source(name: &str, directory: &Path) -> Result<Arc<dyn Source>> {
    let array = Hierarchy::new(directory, false)?.array("")?;
    array.map(|(source, _)| source).ok_or_else(|| malformed(name, "it is no longer an array"))
}

impl Existing {
    fn open(root: &Path, (name, key): (String, String), spec: &ArraySpec) -> Result<Self> {
        let directory = root.join(&key);
        let version = Version::of(&directory).map_err(|error| Error::io(&name, error))?;
        let node = read_array(&name, &directory)?;
        let layout = Layout::new(&node).map_err(|cause| malformed(&name, cause))?;
        let source = open_source(&name, &directory)?;
        let shape = node.shape().unwrap_or_default();
        let (start, shape) = place(&name, spec, layout.dtype.name(), &shape)?;
        let region = Region { start, len: spec.shape.clone() };
        let grown = matches!(spec.placement, Placement::Append(_)).then_some(shape);
        Ok(Self { name, key, directory, version, node, layout, source, region, grown })
    }

    fn shape(&self) -> &[usize] {
        self.grown.as_deref().unwrap_or(&self.source.info().shape)
    }

    fn info(&self) -> TargetInfo {
        let mut info = self.layout.info(&self.name, self.shape());
        if self.keys_around(&self.region, self.shape()) != self.region {
            let SourceInfo { chunk, scratch_bytes, heap_bytes, dtype, .. } = self.source.info();
            let elements = volume(&self.layout.key_shape) + volume(chunk);
            info.heap_bytes += elements * dtype.size() + scratch_bytes + heap_bytes;
        }
        TargetInfo { offset: self.region.start.clone(), ..info }
    }

    /// What the keys that `part` touches hold of an array of `shape`.
    fn keys_around(&self, part: &Region, shape: &[usize]) -> Region {
        let widen = |(axis, &len): (usize, &usize)| {
            let range = part.range(axis);
            range.start / len * len..range.end.next_multiple_of(len).min(shape[axis])
        };
        self.layout.key_shape.iter().enumerate().map(widen).collect()
    }

    /// Fails if the array is no longer the one that the staged keys were made for.
    fn check_unchanged(&self) -> Result<Node> {
        let now = read_array(&self.name, &self.directory)?;
        let mut expected = self.node.document.clone();
        // A region stays in place when another writer appends.
        let holds = |shape: &Dims| shape.iter().zip(self.shape()).all(|(now, was)| now >= was);
        if self.grown.is_none() && now.shape().as_ref().is_some_and(holds) {
            expected["shape"] = now.document["shape"].clone();
        }
        if now.document == expected && Version::of(&self.directory).ok() == Some(self.version) {
            return Ok(now);
        }
        let cause = "another writer changed it meanwhile, so nothing was written; try again";
        Err(refusal(ErrorKind::Io, &self.name, cause))
    }
}

/// Reads what `source` has of `part` into `out`, which holds `whole` densely.
fn overlay(source: &dyn Source, part: &Region, whole: &Region, out: &mut [u8]) -> Result<()> {
    let SourceInfo { dtype, shape, chunk, scratch_bytes, .. } = source.info();
    let (size, strides) = (dtype.size(), row_major_strides(&whole.len));
    let mut buffers = [volume(chunk) * size, *scratch_bytes].map(|len| vec![0u64; len.div_ceil(8)]);
    let [decoded, scratch] = buffers.each_mut().map(|it| bytemuck::cast_slice_mut::<_, u8>(it));
    let read = |piece: &Region| {
        let around = |axis: usize| {
            let start = piece.start[axis] / chunk[axis] * chunk[axis];
            start..(start + chunk[axis]).min(shape[axis])
        };
        let stored: Region = (0..piece.rank()).map(around).collect();
        let loaded = source.read(&stored, decoded, scratch)?;
        let from = &decoded[position(&piece.within(&stored.start).start, &loaded.strides) * size..];
        let to = &mut out[position(&piece.within(&whole.start).start, &strides) * size..];
        copy_box(&piece.len, size, (from, &loaded.strides), (to, &strides));
        Ok(())
    };
    let end_of = |axis: usize, start: usize| (start + 1).next_multiple_of(chunk[axis]);
    part.intersection(&Region::whole(shape)).split(end_of, read)
}

impl Updating {
    fn stage_key(
        &self,
        array: &Existing,
        held: &Region,
        data: &[u8],
        scratch: &mut [u8],
    ) -> Result<()> {
        let key = array.layout.key(&held.start);
        (array.layout.encode(&held.len, data, scratch))
            .and_then(|bytes| put(&self.staged, &join(&array.key, &key), &bytes))
            .map_err(|error| chunk_error(&array.name, &key, error))
    }

    /// Stages again the key that holds `part`, with the rest of it as it is stored now.
    fn rebase(&self, array: &Existing, part: &Region) -> Result<()> {
        let stored = open_source(&array.name, &array.directory)?;
        let staged = open_source(&array.name, &self.staged.join(&array.key))?;
        let shape = &staged.info().shape;
        let held = array.keys_around(part, shape);
        let mut elements = vec![0; held.volume() * array.layout.dtype.size()];
        overlay(&*stored, &held, &held, &mut elements)?;
        overlay(&*staged, part, &held, &mut elements)?;
        let path = self.staged.join(&array.key).join(array.layout.key(&part.start));
        fs::remove_file(&path).map_err(|error| self.stage.error(error))?;
        let mut scratch = vec![0; array.layout.info(&array.name, shape).scratch_bytes];
        self.stage_key(array, &held, &elements, &mut scratch)?;
        path.ancestors().take(2).try_for_each(os::flush).map_err(|error| self.stage.error(error))
    }

    /// Stages the metadata, and gives the keys that make an append show.
    fn stage_documents(&self, nodes: Vec<Node>) -> io::Result<Vec<String>> {
        let (Update { root, arrays, .. }, mut documents) = (&*self.update, Documents::default());
        for (array, mut node) in arrays.iter().zip(nodes) {
            if let Some(shape) = &array.grown {
                node.document["shape"] = json!(shape[..]);
            }
            documents.insert_shape(&array.key, &node);
        }
        if arrays[0].grown.is_none() {
            // These never leave the stage, where they let its keys be read.
            return documents.stage(&self.staged).map(|_| Vec::new());
        }
        for (key, text) in &self.update.texts {
            texts::stage(root, key, text, &self.staged, &mut documents)?;
        }
        documents.consolidate_existing(root)?;
        documents
            .stage_flushed(&self.staged, self.update.texts.iter().map(|it| it.0.clone()).collect())
    }
}

impl Writer for Updating {
    fn write(&self, number: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        let array = &self.update.arrays[number];
        let start = region.start.iter().zip(&array.region.start).map(|(at, offset)| at + offset);
        let part = Region { start: start.collect(), len: region.len.clone() };
        if part.len != array.layout.key_shape {
            // Taken before the read, so that a change during it is noticed too.
            let key = array.layout.key(&part.start);
            let version = Version::of(&array.directory.join(&key))
                .map_err(|error| chunk_error(&array.name, &key, error))?;
            let mut partial = lock(&self.partial);
            partial.push((number, part.clone(), version));
        }
        let held = array.keys_around(&part, array.shape());
        if held == part {
            return self.stage_key(array, &held, data, scratch);
        }
        let (size, strides) = (array.layout.dtype.size(), row_major_strides(&held.len));
        let mut elements = vec![0; held.volume() * size];
        overlay(&*array.source, &held, &held, &mut elements)?;
        let to = &mut elements[position(&part.within(&held.start).start, &strides) * size..];
        copy_box(&part.len, size, (data, &row_major_strides(&part.len)), (to, &strides));
        self.stage_key(array, &held, &elements, scratch)
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let Update { name, arrays, .. } = &*self.update;
        let failed = |error| Error::io(name, error);
        let mut turn = self.stage.flush().and_then(|()| self.stage.take_turn()).map_err(failed)?;
        let nodes: Vec<Node> =
            arrays.iter().map(Existing::check_unchanged).collect::<Result<_>>()?;
        let has_grown: Vec<bool> =
            arrays.iter().zip(&nodes).map(|(was, now)| was.node.shape() != now.shape()).collect();
        let keys = self.stage_documents(nodes).map_err(failed)?;
        for (number, part, version) in &*lock(&self.partial) {
            let array = &arrays[*number];
            let now = Version::of(&array.directory.join(array.layout.key(&part.start)));
            if has_grown[*number] || now.map_err(failed)? != *version {
                self.rebase(array, part)?;
            }
        }
        (arrays.iter().try_for_each(|array| self.stage.merge(&turn, &array.key, &DOCUMENTS)))
            .and_then(|()| self.stage.commit(&mut turn, &keys))
            .map_err(failed)
    }
}
