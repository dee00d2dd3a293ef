//! Finds the arrays under a Zarr group. A bare array is a hierarchy of one, with an empty name.
//!
//! A node is always described by its own metadata. Consolidated metadata only tells where nodes
//! are, in a store that has no listings.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use super::group::Group;
use super::metadata::Node;
use super::read::ZarrSource;
use super::store::Store;
use super::text;
use crate::io::attributes::Attributes;
use crate::io::container::{Container, Member, full_name};
use crate::io::input::{malformed, read_error};
use crate::io::{Source, remote};
use crate::types::{Error, Result, lock};

/// Remote nodes whose metadata is fetched at once.
const PARALLEL_FETCHES: usize = 16;

type Found = Option<Arc<(Store, Node)>>;

pub(in crate::io) struct Hierarchy {
    name: String,
    root: Store,
    strict: bool,
    /// What was looked up so far, by path.
    nodes: Mutex<HashMap<String, Found>>,
}

impl Hierarchy {
    /// `root` is a directory or a URL. With `strict`, a chunk that was never written is an error.
    pub(in crate::io) fn new(root: &Path, strict: bool) -> Result<Self> {
        let name = remote::shown(root);
        let root = Store::new(root).map_err(|error| Error::io(&name, error))?;
        Ok(Self { name, root, strict, nodes: Mutex::default() })
    }

    fn node(&self, name: &str) -> Result<Found> {
        let nodes = || lock(&self.nodes);
        if let Some(found) = nodes().get(name) {
            return Ok(found.clone());
        }
        let failed = |error| read_error(full_name(&self.name, name), error);
        let Some(store) = self.root.child(name).map_err(failed)? else { return Ok(None) };
        let found = Node::read(&store).map_err(failed)?.map(|node| Arc::new((store, node)));
        nodes().insert(name.into(), found.clone());
        Ok(found)
    }

    /// Looks up remote nodes side by side, so that [`node`](Self::node) has them at hand.
    fn prefetch(&self, names: &[String]) -> Result<()> {
        if self.root.directory().is_some() || names.len() < 2 {
            return Ok(());
        }
        let fetch = |share: &[String]| share.iter().try_for_each(|name| self.node(name).map(drop));
        thread::scope(|scope| {
            let shares = names.chunks(names.len().div_ceil(PARALLEL_FETCHES));
            let spawn = |share| thread::Builder::new().spawn_scoped(scope, move || fetch(share));
            // The share of a thread that does not start, or panics, is looked up later.
            let threads: Vec<_> = shares.filter_map(|share| spawn(share).ok()).collect();
            threads.into_iter().try_for_each(|thread| thread.join().unwrap_or(Ok(())))
        })
    }

    /// The paths in a group at which there may be nodes.
    fn descendants(&self, name: &str, store: &Store, group: &Group) -> Result<Vec<String>> {
        let failed = |error| read_error(full_name(&self.name, name), error);
        let paths = match store.list().map_err(failed)? {
            Some(children) => children,
            // The root's consolidated metadata covers every depth.
            None if !name.is_empty() => Vec::new(),
            None => {
                let levels: Vec<_> = group.levels().map(|(path, _)| path.into()).collect();
                let cause = "a web server has no listings, and the group has no consolidated \
                             metadata; name one of its arrays, as in URL::NAME";
                (group.consolidated(store).map_err(failed)?)
                    .or((!levels.is_empty()).then_some(levels))
                    .ok_or_else(|| malformed(&self.name, cause))?
            }
        };
        Ok(paths.iter().map(|path| format!("{name}/{path}").trim_matches('/').into()).collect())
    }

    /// The names that an OME-Zarr image above the array gives to its axes.
    fn image_axes(&self, name: &str, rank: usize) -> Result<Vec<String>> {
        if name.is_empty() {
            return Ok(self.axes_from_outside(rank).unwrap_or_default());
        }
        let cuts = name.rmatch_indices('/').map(|(at, _)| (&name[..at], &name[at + 1..]));
        for (above, path) in cuts.chain([("", name)]) {
            if let Some((_, Node::Group(group))) = self.node(above)?.as_deref()
                && let Some(axes) = group.axes(path, rank)
            {
                return Ok(axes);
            }
        }
        Ok(Vec::new())
    }

    /// The same for a level that was opened by its own directory, whatever is around that.
    fn axes_from_outside(&self, rank: usize) -> Option<Vec<String>> {
        let path = &self.root.directory()?.path;
        match Node::read(&Store::new(path.parent()?).ok()?).ok()?? {
            Node::Group(group) => group.axes(path.file_name()?.to_str()?, rank),
            Node::Array(_) => None,
        }
    }
}

impl Container for Hierarchy {
    fn name(&self) -> &str {
        &self.name
    }

    fn members(&self) -> Result<Vec<Member>> {
        let (mut members, mut pending) = (Vec::new(), vec![String::new()]);
        // Symbolic links can make a group its own descendant, and metadata can repeat a path.
        let (mut directories, mut names) = (HashSet::new(), HashSet::from([String::new()]));
        while let Some(name) = pending.pop() {
            match self.node(&name)?.as_deref() {
                Some((_, Node::Array(metadata))) => {
                    let mut entry = metadata.entry(name);
                    entry.dimensions = self.dimensions(&entry.name)?;
                    members.push(Member { entry, attributes: metadata.attributes() });
                }
                Some((store, Node::Group(group))) => {
                    let real = store.directory().map(|local| local.path.canonicalize()).transpose();
                    let real = real.map_err(|e| Error::io(full_name(&self.name, &name), e))?;
                    if real.is_none_or(|real| directories.insert(real)) {
                        let mut paths = self.descendants(&name, store, group)?;
                        paths.retain(|path| names.insert(path.clone()));
                        self.prefetch(&paths)?;
                        pending.extend(paths);
                    }
                }
                None if name.is_empty() => {
                    let cause = "it has no zarr.json, .zarray or .zgroup, so it is not Zarr";
                    return Err(malformed(&self.name, cause));
                }
                None => {}
            }
        }
        Ok(members)
    }

    fn array(&self, name: &str) -> Result<Option<(Arc<dyn Source>, Attributes)>> {
        let found = self.node(name)?;
        let Some((store, Node::Array(metadata))) = found.as_deref() else { return Ok(None) };
        let name = full_name(&self.name, name);
        let source = ZarrSource::new(&name, store.clone(), metadata, self.strict)
            .map_err(|cause| malformed(&name, cause))?;
        Ok(Some((Arc::new(source), metadata.attributes())))
    }

    fn dimensions(&self, name: &str) -> Result<Vec<String>> {
        let found = self.node(name)?;
        let Some((_, Node::Array(metadata))) = found.as_deref() else { return Ok(Vec::new()) };
        match metadata.dimensions() {
            own if own.iter().any(|name| !name.is_empty()) => Ok(own),
            _ => self.image_axes(name, metadata.shape.len()),
        }
    }

    #[cfg(feature = "cli")]
    fn groups(&self) -> Result<Vec<String>> {
        // It looks up every node.
        self.members()?;
        let nodes = lock(&self.nodes);
        let is_group = |found: &Found| matches!(found.as_deref(), Some((_, Node::Group(_))));
        Ok(nodes.iter().filter(|it| is_group(it.1)).map(|it| it.0.clone()).collect())
    }

    fn group_attributes(&self, group: &str) -> Result<Attributes> {
        match self.node(group)?.as_deref() {
            Some((_, Node::Group(group))) => Ok(group.attributes()),
            _ => Ok(Attributes::default()),
        }
    }

    fn strings(&self, name: &str) -> Result<Option<Vec<String>>> {
        let found = self.node(name)?;
        let Some((store, Node::Array(metadata))) = found.as_deref() else { return Ok(None) };
        text::read(&full_name(&self.name, name), store.clone(), metadata, self.strict)
    }
}
