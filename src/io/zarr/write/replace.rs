//! Decides whether an existing directory may be replaced: only if that loses no other array, and
//! no file that is not Zarr's.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::io;
use std::path::Path;

use super::documents::Node;
use super::{DOCUMENTS, join};
use crate::io::container::ANCILLARY_LINKS;

/// Allows one array, or a hierarchy of the arrays with the keys `written` and their coordinates.
pub(super) fn check(directory: &Path, written: &[String]) -> io::Result<()> {
    let mut arrays = HashMap::new();
    collect(directory, String::new(), &mut arrays)?;
    let mut pending: Vec<String> = written.iter().cloned().chain([String::new()]).collect();
    let mut allowed = HashSet::new();
    while let Some(key) = pending.pop() {
        if let Some(node) = arrays.get(&key).filter(|_| !allowed.contains(&key)) {
            let group = key.rsplit_once('/').map_or("", |(group, _)| group);
            let links = ANCILLARY_LINKS.iter().filter_map(|&link| node.attributes[link].as_str());
            let names = links.flat_map(|text| text.split([' ', ':'])).chain(node.dimensions());
            pending.extend(names.map(|name| join(group, name)));
            allowed.insert(key);
        }
    }
    match arrays.keys().filter(|key| !allowed.contains(*key)).min() {
        Some(other) => refuse(&format!(
            "a Zarr group that holds another array, {other}; write to PATH::NAME to keep it"
        )),
        None => Ok(()),
    }
}

fn collect(directory: &Path, key: String, arrays: &mut HashMap<String, Node>) -> io::Result<()> {
    let Some(node) = Node::read(directory)? else {
        return match key.is_empty() {
            true => refuse("a directory that is not a Zarr array"),
            false => refuse(&format!("a directory that holds {key} besides Zarr")),
        };
    };
    for entry in fs::read_dir(directory)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let indices = name.strip_prefix('c').unwrap_or(&name);
        let is_chunk = indices.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit());
        if DOCUMENTS.contains(&&*name) || name == ".DS_Store" || is_chunk && !node.is_group() {
            continue;
        }
        if !node.is_group() || !entry.file_type()?.is_dir() {
            return refuse(&format!("a directory that holds {} besides Zarr", join(&key, &name)));
        }
        collect(&entry.path(), join(&key, &name), arrays)?;
    }
    if !node.is_group() {
        arrays.insert(key, node);
    }
    Ok(())
}

fn refuse(what: &str) -> io::Result<()> {
    Err(io::Error::other(format!("refusing to replace {what}")))
}
