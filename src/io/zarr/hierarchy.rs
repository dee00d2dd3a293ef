//! Finds the arrays under a Zarr group. A bare array is a hierarchy of one, with an empty name.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::metadata::Node;
use super::read::ZarrSource;
use super::store::Store;
use crate::io::Source;
use crate::io::attributes::Attributes;
use crate::io::container::{Container, Member, full_name};
use crate::io::input::{malformed, read_error};
use crate::types::{Error, Result};

pub(in crate::io) struct Hierarchy {
    name: String,
    root: PathBuf,
}

impl Hierarchy {
    pub(in crate::io) fn new(root: &Path, _strict: bool) -> Result<Self> {
        Ok(Self { name: root.display().to_string(), root: root.into() })
    }

    fn node(&self, name: &str) -> Result<Option<(Store, Node)>> {
        let directory = self.root.join(name);
        if !directory.is_dir() {
            return Ok(None);
        }
        Store::new(&directory)
            .and_then(|store| Ok(Node::read(&store)?.map(|node| (store, node))))
            .map_err(|error| read_error(full_name(&self.name, name), error))
    }
}

impl Container for Hierarchy {
    fn name(&self) -> &str {
        &self.name
    }

    fn members(&self) -> Result<Vec<Member>> {
        let (mut members, mut pending) = (Vec::new(), vec![String::new()]);
        // Symbolic links can make a group its own descendant.
        let mut seen = HashSet::new();
        while let Some(name) = pending.pop() {
            let failed = |error| Error::io(full_name(&self.name, &name), error);
            match self.node(&name)? {
                Some((_, Node::Array(metadata))) => {
                    members.push(Member {
                        entry: metadata.entry(name),
                        attributes: metadata.attributes(),
                    });
                }
                Some((_, Node::Group)) => {
                    let directory = self.root.join(&name).canonicalize().map_err(failed)?;
                    if seen.insert(directory.clone()) {
                        for child in fs::read_dir(directory).map_err(failed)? {
                            let child = child.map_err(failed)?.file_name();
                            let path = format!("{name}/{}", child.display());
                            pending.push(path.trim_start_matches('/').into());
                        }
                    }
                }
                None if name.is_empty() => {
                    let cause = "a directory with no zarr.json, .zarray or .zgroup is not Zarr";
                    return Err(malformed(&self.name, cause));
                }
                None => {}
            }
        }
        Ok(members)
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let Some((store, Node::Array(metadata))) = self.node(name)? else { return Ok(None) };
        let name = full_name(&self.name, name);
        let source =
            ZarrSource::new(&name, store, &metadata).map_err(|cause| malformed(&name, cause))?;
        Ok(Some((Arc::new(source), metadata.attributes())))
    }
}
