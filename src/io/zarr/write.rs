//! Writes Zarr. Every chunk is stored, even one that equals the fill value.
//!
//! A stage mirrors the hierarchy, so a key names the same thing in both. Metadata is written when
//! the stage is published, from what the destination holds at that moment.

mod create;
mod describe;
mod documents;
mod encoder;
mod guest;
mod layout;
mod queue;
#[cfg(feature = "remote")]
mod remote;
mod replace;
mod texts;
mod update;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[cfg(feature = "remote")]
pub(in crate::io) use remote::targets as remote_targets;

use crate::io::output::refusal;
use crate::io::{Contents, Form, Placement, Target, WriteOptions, os};
use crate::types::{Error, ErrorKind, Region, Result};

/// The names of metadata documents, which no array or group may have.
const DOCUMENTS: [&str; 5] = ["zarr.json", ".zarray", ".zattrs", ".zgroup", ".zmetadata"];

pub(in crate::io) fn targets(
    path: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    check_names(&path.display().to_string(), contents)?;
    match contents.arrays[0].placement {
        Placement::New => create::targets(path, contents, options),
        _ => update::targets(path, contents),
    }
}

fn check_names(subject: &str, contents: &Contents) -> Result<()> {
    let is_new = contents.arrays[0].placement == Placement::New;
    let arrays = contents.arrays.iter().map(|array| array.name.as_str());
    let arrays = arrays.filter(|name| contents.form != Form::Bare || !is_new && !name.is_empty());
    let names: Vec<&str> = arrays.chain(contents.texts.iter().map(|text| &*text.name)).collect();
    let groups = contents.group.split('/').filter(|_| !contents.group.is_empty());
    let groups = groups.chain(contents.subgroups.iter().flat_map(|(path, _)| path.split('/')));
    for (position, path) in names.iter().copied().chain(groups).enumerate() {
        let (_, name) = contents.locate(path);
        let fault = if name.is_empty() && !is_new && position < names.len() {
            continue;
        } else if name.chars().all(|c| c == '.') {
            "it is empty or all dots"
        } else if name.contains(|c: char| matches!(c, '/' | '\\') || c.is_control()) {
            "it holds a slash or a control character"
        } else if DOCUMENTS.contains(&&*name.to_lowercase()) || is_new && name.starts_with("__") {
            "it is reserved"
        } else if names.get(position + 1..).is_some_and(|later| later.contains(&path)) {
            "it is used twice"
        } else {
            continue;
        };
        let cause = format!("{name:?} cannot name a Zarr array or group: {fault}");
        return Err(refusal(ErrorKind::Value, subject, cause));
    }
    Ok(())
}

/// The key of `name` in `group`. Either may be empty.
fn join(group: &str, name: &str) -> String {
    format!("{group}/{name}").trim_matches('/').into()
}

/// The top of the hierarchy that holds `path`, and the key of `path` in it. Writers of any part of
/// a hierarchy share its lock and its consolidated metadata.
fn locate(path: &Path) -> (PathBuf, String) {
    let Ok(mut root) = path.canonicalize() else { return (path.into(), String::new()) };
    let mut key = String::new();
    while let (Some(parent), Some(name)) =
        (root.parent(), root.file_name().and_then(|n| n.to_str()))
        && documents::Node::read(parent).is_ok_and(|node| node.is_some_and(|it| it.is_group()))
    {
        (root, key) = (parent.into(), join(name, &key));
    }
    (root, key)
}

/// Writes a new key.
fn put(root: &Path, key: &str, bytes: &[u8]) -> io::Result<()> {
    let file = create_key(root, key)?;
    os::write_through(&file, bytes, 0)?;
    os::close(file)
}

/// It never makes `root` itself: if that has gone, so have earlier chunks.
fn create_key(root: &Path, key: &str) -> io::Result<File> {
    let path = root.join(key);
    match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            make_parent(root, key).and_then(|()| File::create_new(&path))
        }
        created => created,
    }
}

/// Works from the innermost directory, which is usually the only one missing.
fn make_parent(root: &Path, key: &str) -> io::Result<()> {
    let (parent, _) = key.rsplit_once('/').ok_or(io::ErrorKind::NotFound)?;
    let make = || match fs::create_dir(root.join(parent)) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        made => made,
    };
    make().or_else(|_| make_parent(root, parent).and_then(|()| make()))
}

impl describe::Description {
    /// Encodes a chunk of the array at this position, and gives it to `put` with its key.
    fn write(
        &self,
        array: usize,
        region: &Region,
        data: &[u8],
        scratch: &mut [u8],
        put: impl FnOnce(&str, &[u8]) -> io::Result<()>,
    ) -> Result<()> {
        let (array, layout) = &self.arrays[array];
        let key = layout.key(&region.start);
        (layout.encode(&region.len, data, scratch))
            .and_then(|bytes| put(&join(&array.key, &key), &bytes))
            .map_err(|error| chunk_error(&array.name, &key, error))
    }
}

fn chunk_error(array: &str, key: &str, error: io::Error) -> Error {
    Error::io(format_args!("{array}, chunk {key}"), error)
}
