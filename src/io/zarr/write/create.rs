//! Writes new arrays to a local directory: as the whole of it, or as members of a hierarchy.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::describe::Description;
use super::documents::{Documents, Node};
use super::guest::Guest;
use super::queue::{LARGE_CHUNK_BYTES, Queue};
use super::{join, locate, put, replace};
use crate::io::behind::{LEAST_QUEUE_BYTES, QUEUE_BYTES};
use crate::io::joint::{self, Writer};
use crate::io::staging::{Destination, Stage, already_exists};
use crate::io::{Contents, Form, Target, WriteOptions};
use crate::journal;
use crate::memory::Budget;
use crate::types::{Error, Region, Result, volume};

struct Creation {
    /// As messages show it.
    name: String,
    root: PathBuf,
    description: Description,
    /// The keys of the arrays whose whole hierarchy may be replaced. `None` if they join one.
    replaces: Option<Vec<String>>,
    overwrite: bool,
    /// Whether an array has enough large chunks to repay a queue.
    is_large: bool,
}

struct Creating {
    creation: Arc<Creation>,
    /// Before the stage, so that it stops before that is removed.
    queue: OnceLock<Queue>,
    stage: Stage,
    /// Where the chunks go, until the stage is shut.
    staged: PathBuf,
}

/// A worker's share in a creation.
struct Helping(Arc<Creation>, Guest);

/// What joining an existing hierarchy changes.
#[derive(Default)]
struct Changes {
    arrays: Vec<String>,
    documents: Documents,
}

pub(super) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    let (name, mut options) = (path.display().to_string(), options.clone());
    // A worker that starts late would find the output itself.
    let (existing, root, base) = journal::fact(|| {
        let (existing, (root, base)) = (Node::read(path).ok().flatten(), locate(path));
        Ok((existing.map(|it| (it.is_group(), it.v2)), root.into_os_string(), base))
    })?;
    // An array of a hierarchy that is named by its directory is replaced as a member.
    let is_member = contents.form == Form::Bare && existing.is_some_and(|(is_group, _)| !is_group);
    let joins = contents.form == Form::Members || is_member && !base.is_empty();
    let (root, base) = if joins { (root.into(), base) } else { (path.into(), String::new()) };
    if joins && let Some((_, v2)) = existing {
        options.zarr_v2 = v2;
    }
    let description = Description::new(&name, &base, contents, &options)?;
    let infos = (description.arrays.iter().zip(&contents.arrays))
        .map(|((array, layout), spec)| layout.info(&array.name, &spec.shape))
        .collect();
    let names =
        contents.arrays.iter().map(|it| &it.name).chain(contents.texts.iter().map(|it| &it.name));
    let replaces = (!joins).then(|| names.map(|name| join(&contents.group, name)).collect());
    let is_large = description.arrays.iter().zip(&contents.arrays).any(|((_, layout), spec)| {
        let bytes = |shape: &[usize]| volume(shape).saturating_mul(layout.dtype.size());
        bytes(&layout.key_shape) >= LARGE_CHUNK_BYTES && bytes(&spec.shape) >= QUEUE_BYTES
    });
    let creation = Arc::new(Creation {
        name,
        root,
        description,
        replaces,
        overwrite: options.overwrite,
        is_large,
    });
    let helped = Arc::clone(&creation);
    Ok(joint::shared_targets(
        infos,
        move || Ok(Box::new(Creating::begin(&creation)?)),
        move |ticket| Ok(Some(Box::new(Helping(Arc::clone(&helped), Guest::new(ticket)?)))),
    ))
}

impl Creation {
    /// Checks the destination as it is now. `None` means that the stage takes its place.
    fn changes(&self) -> io::Result<Option<Changes>> {
        match &self.replaces {
            _ if !self.root.exists() => Ok(None),
            Some(written) if self.root.is_dir() => {
                replace::check(&self.root, written).map(|()| None)
            }
            Some(_) => Ok(None),
            None => self.join_hierarchy().map(Some),
        }
    }

    fn join_hierarchy(&self) -> io::Result<Changes> {
        let (description, mut changes) = (&self.description, Changes::default());
        for key in description.groups() {
            let existing = self.existing_group(key)?;
            let mut node = existing.clone().unwrap_or_else(|| Node::group(description.v2));
            if let Some((_, attributes)) = description.attributes.iter().find(|it| it.0 == key) {
                for (name, value) in attributes.as_object().into_iter().flatten() {
                    if self.overwrite || node.attributes.get(name).is_none() {
                        node.attributes[name] = value.clone();
                    }
                }
            }
            if Some(&node) != existing.as_ref() {
                changes.documents.insert(key, &node);
            }
        }
        replace::check_siblings(&self.root, &Vec::from_iter(description.members()))?;
        for array in description.members() {
            let directory = self.root.join(&array.key);
            if directory.symlink_metadata().is_ok() {
                let named = |error| io::Error::other(format!("{}: {error}", array.key));
                match Node::read(&directory)?.map(|node| node.is_group()) {
                    Some(false) if array.is_coordinate => continue,
                    Some(true) => {
                        return Err(named(io::Error::other("refusing to replace a group")));
                    }
                    _ => replace::check(&directory, &[]).map_err(named)?,
                }
                if !self.overwrite {
                    return Err(named(already_exists()));
                }
            }
            changes.documents.insert(&array.key, &array.node);
            // Coordinates arrive first, so that another program never sees data without them.
            let at = if array.is_coordinate { 0 } else { changes.arrays.len() };
            changes.arrays.insert(at, array.key.clone());
        }
        changes.documents.consolidate_existing(&self.root).map(|()| changes)
    }

    /// The group of this key, or `None` if one may be made there.
    fn existing_group(&self, key: &str) -> io::Result<Option<Node>> {
        let directory = self.root.join(key);
        let fault = match Node::read(&directory)? {
            Some(node) if !node.is_group() => "an array, which cannot hold others",
            Some(node) if node.v2 != self.description.v2 => "of another Zarr version",
            Some(node) => return Ok(Some(node)),
            None if !directory.exists() => return Ok(None),
            None if fs::read_dir(directory).is_ok_and(|mut it| it.next().is_none()) => {
                return Ok(None);
            }
            None => "not a Zarr group",
        };
        Err(io::Error::other(format!("{} is {fault}", if key.is_empty() { "it" } else { key })))
    }
}

impl Creating {
    fn begin(creation: &Arc<Creation>) -> Result<Self> {
        let failed = |error| Error::io(&creation.name, error);
        let overwrite = creation.overwrite || creation.replaces.is_none();
        let path = creation.root.clone();
        // Before staging, so that a refusal is not hidden by the advice to overwrite.
        creation.changes().map_err(failed)?;
        let stage = Destination { path, overwrite, check_directory: |_| Ok(()) }.stage()?;
        let staged = stage.open().map_err(failed)?;
        for (key, bytes) in creation.description.texts.iter().filter_map(|it| it.chunk.as_ref()) {
            put(&staged, key, bytes).map_err(failed)?;
        }
        Ok(Self { creation: Arc::clone(creation), queue: OnceLock::new(), stage, staged })
    }

    fn try_publish(&mut self) -> io::Result<()> {
        self.queue.get_mut().map_or(Ok(()), Queue::finish)?;
        self.stage.shut()?;
        let staged = self.stage.path();
        self.creation.description.documents().stage(&staged)?;
        self.stage.flush()?;
        let mut lock = self.stage.take_turn()?;
        match self.creation.changes()? {
            None => self.stage.replace(&lock),
            Some(Changes { arrays, documents }) => {
                self.stage.commit(&mut lock, &documents.stage_flushed(&staged, arrays)?)
            }
        }
    }
}

impl Writer for Creating {
    fn offer_memory(&self, budget: &Arc<Budget>, bytes: usize) -> usize {
        let bytes = bytes.min(QUEUE_BYTES);
        // Only Linux is written without the page cache.
        let is_wanted =
            cfg!(target_os = "linux") && self.creation.is_large && bytes >= LEAST_QUEUE_BYTES;
        if is_wanted
            && self.queue.get().is_none()
            && let Some(queue) =
                budget.try_reserve(bytes).and_then(|it| Queue::new(&self.staged, it))
            && self.queue.set(queue).is_ok()
        {
            return bytes;
        }
        0
    }

    fn write(&self, array: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        let queue = self.queue.get();
        queue
            .map_or(Ok(()), Queue::check)
            .map_err(|error| Error::io(&self.creation.name, error))?;
        self.creation.description.write(array, region, data, scratch, |key, bytes| match queue {
            Some(queue) => queue.put(key, bytes),
            None => put(&self.staged, key, bytes),
        })
    }

    fn ticket(&self) -> Result<Vec<u8>> {
        Guest::ticket(&self.staged)
    }

    fn publish(mut self: Box<Self>) -> Result<()> {
        self.try_publish().map_err(|error| Error::io(&self.creation.name, error))
    }
}

impl Writer for Helping {
    fn write(&self, array: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        self.0.description.write(array, region, data, scratch, |key, bytes| self.1.put(key, bytes))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        unreachable!("only the process that began an output publishes it")
    }
}
