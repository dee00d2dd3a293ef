//! Decides whether an existing directory may be replaced: only if that loses no other array, and
//! no file that is not Zarr's. And whether new members fit the arrays that stay.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::fs;
use std::io;
use std::path::Path;

use super::describe::NewArray;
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

/// Refuses `arrays` that would contradict the siblings that they join under `root`: by giving a
/// dimension another length, or by replacing its coordinate with something else.
pub(super) fn check_siblings(root: &Path, arrays: &[&NewArray]) -> io::Result<()> {
    let axes = |node: &Node| {
        let names = node.dimensions().map(String::from).zip(node.shape().unwrap_or_default());
        Vec::from_iter(names.filter(|(name, _)| !name.is_empty()))
    };
    let split = |key: &str| {
        key.rsplit_once('/').map_or((String::new(), key.into()), |(a, b)| (a.into(), b.to_string()))
    };
    for group in BTreeSet::from_iter(arrays.iter().map(|array| split(&array.key).0)) {
        for entry in fs::read_dir(root.join(&group)).into_iter().flatten() {
            let key = join(&group, &entry?.file_name().to_string_lossy());
            let is_replaced = arrays.iter().any(|array| array.key == key && !array.is_coordinate);
            // What cannot be read as an array has no dimensions to contradict.
            let sibling = Node::read(&root.join(&key)).ok().flatten().filter(|_| !is_replaced);
            for (dimension, len) in sibling.iter().flat_map(axes) {
                for array in arrays.iter().filter(|array| split(&array.key).0 == group) {
                    let own = axes(&array.node);
                    let differs = own.iter().any(|axis| axis.0 == dimension && axis.1 != len);
                    if differs
                        || split(&array.key).1 == dimension && own != [(dimension.clone(), len)]
                    {
                        let cause = format!(
                            "{} does not fit the dimension {dimension} of {key}, of length {len}",
                            array.key
                        );
                        return Err(io::Error::other(cause));
                    }
                }
            }
        }
    }
    Ok(())
}
