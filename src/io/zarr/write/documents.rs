//! Metadata documents as they are stored, to be changed and written back with nothing else lost.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Read};
use std::path::Path;

use serde_json::{Value as Json, json};

use super::{join, put};
use crate::io::input::invalid;
use crate::io::os;
use crate::io::zarr::metadata::{dimension_names, dims, quote_non_finite};
use crate::io::zarr::store::MAX_DOCUMENT_BYTES;
use crate::types::Dims;

/// Starts a string that stands for one of Python's bare `NaN` and `Infinity`. It is a code point
/// that Unicode reserves for such internal use.
const BARE: &str = "\u{fdd0}";

/// An array or a group.
#[derive(Clone, PartialEq)]
pub(super) struct Node {
    pub(super) v2: bool,
    /// `zarr.json`, `.zarray` or `.zgroup`, less the attributes.
    pub(super) document: Json,
    pub(super) attributes: Json,
}

/// Documents by key.
#[derive(Default)]
pub(super) struct Documents(BTreeMap<String, Json>);

impl Node {
    pub(super) fn read(directory: &Path) -> io::Result<Option<Self>> {
        let (v2, mut document) = match load(directory, "zarr.json")? {
            Some(document) => (false, document),
            None => match load(directory, ".zarray")?.or(load(directory, ".zgroup")?) {
                Some(document) => (true, document),
                None => return Ok(None),
            },
        };
        let attributes = match v2 {
            true => load(directory, ".zattrs")?,
            false => document.as_object_mut().and_then(|map| map.remove("attributes")),
        };
        let attributes = attributes.filter(Json::is_object).unwrap_or_else(|| json!({}));
        Ok(Some(Self { v2, document, attributes }))
    }

    pub(super) fn group(v2: bool) -> Self {
        let document = match v2 {
            true => json!({"zarr_format": 2}),
            false => json!({"zarr_format": 3, "node_type": "group"}),
        };
        Self { v2, document, attributes: json!({}) }
    }

    pub(super) fn is_group(&self) -> bool {
        self.document.get("shape").is_none()
    }

    pub(super) fn shape(&self) -> Option<Dims> {
        dims(&self.document["shape"])
    }

    pub(super) fn dimensions(&self) -> impl Iterator<Item = &str> {
        dimension_names(&self.document, &self.attributes)
    }

    /// The document as strict JSON.
    pub(super) fn text(&self) -> String {
        self.document.to_string().replace(BARE, "")
    }

    fn document_name(&self) -> &str {
        match (self.v2, self.is_group()) {
            (false, _) => "zarr.json",
            (true, true) => ".zgroup",
            (true, false) => ".zarray",
        }
    }
}

impl Documents {
    pub(super) fn insert(&mut self, key: &str, node: &Node) {
        self.insert_shape(key, node);
        if node.v2 {
            self.0.insert(join(key, ".zattrs"), node.attributes.clone());
        }
    }

    /// Adds only the document that holds an array's shape.
    pub(super) fn insert_shape(&mut self, key: &str, node: &Node) {
        let (key, mut document) = (join(key, node.document_name()), node.document.clone());
        if !node.v2 {
            document["attributes"] = node.attributes.clone();
        }
        self.0.insert(key, document);
    }

    /// Gives the root group, which must be here, consolidated metadata of all that is here.
    pub(super) fn consolidate_new(&mut self) {
        if let Some(root) = self.0.get_mut("zarr.json") {
            root["consolidated_metadata"] =
                json!({"kind": "inline", "must_understand": false, "metadata": {}});
            self.consolidate("", "zarr.json");
        } else {
            self.0.insert(
                ".zmetadata".into(),
                json!({"zarr_consolidated_format": 1, "metadata": {}}),
            );
            self.consolidate("", ".zmetadata");
        }
    }

    /// Adds the consolidated metadata of each group under `root` that these documents change.
    pub(super) fn consolidate_existing(&mut self, root: &Path) -> io::Result<()> {
        let parents = |key: &'_ String| -> Vec<String> {
            key.match_indices('/').map(|(at, _)| key[..at].into()).chain([String::new()]).collect()
        };
        let mut groups: Vec<String> = self.0.keys().flat_map(parents).collect();
        groups.sort();
        groups.dedup();
        for group in groups.iter().rev() {
            for name in ["zarr.json", ".zmetadata"] {
                let key = join(group, name);
                let document = match self.0.get(&key) {
                    Some(document) => Some(document.clone()),
                    None => load(&root.join(group), name)?,
                };
                if let Some(document) = document.filter(|it| it.pointer(entries_in(name)).is_some())
                {
                    self.0.insert(key, document);
                    self.consolidate(group, name);
                }
            }
        }
        Ok(())
    }

    /// Copies what is here and under `group` into the group's document `name`.
    fn consolidate(&mut self, group: &str, name: &str) {
        let own = join(group, name);
        let Some(mut document) = self.0.remove(&own) else { return };
        if let Some(entries) = document.pointer_mut(entries_in(name)).and_then(Json::as_object_mut)
        {
            let prefix = if group.is_empty() { String::new() } else { format!("{group}/") };
            for (key, member) in &self.0 {
                let Some(key) = key.strip_prefix(&prefix) else { continue };
                let entry = match name {
                    "zarr.json" => key.strip_suffix("/zarr.json"),
                    _ => {
                        Some(key).filter(|key| !key.ends_with("zarr.json") && !key.ends_with(name))
                    }
                };
                let mut member = member.clone();
                // The entries are flat: a group's own would repeat them.
                if let Some(nested) = member.pointer_mut(entries_in("zarr.json")) {
                    *nested = json!({});
                }
                entries.extend(entry.map(|entry| (entry.into(), member)));
            }
        }
        self.0.insert(own, document);
    }

    /// Keys and bytes, each after those that it describes, so that the root's come last.
    pub(super) fn files(&self) -> Vec<(&str, Vec<u8>)> {
        let encode = |document: &Json| {
            let unquote =
                |text: String, word: &str| text.replace(&format!("\"{BARE}{word}\""), word);
            ["NaN", "Infinity", "-Infinity"].into_iter().fold(format!("{document:#}\n"), unquote)
        };
        let mut files: Vec<_> =
            self.0.iter().map(|(key, it)| (&**key, encode(it).into())).collect();
        files.sort_by_key(|(key, _)| {
            let stage = [".zattrs", ".zmetadata"].iter().position(|name| key.ends_with(name));
            (std::cmp::Reverse(key.matches('/').count()), stage.map_or(1, |at| 2 * at))
        });
        files
    }

    /// Writes them all into a stage, over any earlier draft, and gives their keys in order.
    pub(super) fn stage(&self, stage: &Path) -> io::Result<Vec<String>> {
        let write = |(key, bytes): (&str, Vec<u8>)| {
            // If there is a draft and it stays, `put` fails.
            let _ = fs::remove_file(stage.join(key));
            put(stage, key, &bytes).map(|()| key.into())
        };
        self.files().into_iter().map(write).collect()
    }

    /// Stages and flushes them, and gives the keys to move: `folders`, then the documents that are
    /// in none of those.
    pub(super) fn stage_flushed(
        &self,
        stage: &Path,
        mut folders: Vec<String>,
    ) -> io::Result<Vec<String>> {
        let mut keys = self.stage(stage)?;
        for path in keys.iter().map(|key| stage.join(key)) {
            path.ancestors().take_while(|it| it.starts_with(stage)).try_for_each(os::flush)?;
        }
        keys.retain(|key| {
            !key.rsplit_once('/').is_some_and(|(up, _)| folders.iter().any(|it| it == up))
        });
        folders.append(&mut keys);
        Ok(folders)
    }
}

/// Where a document of this name has its consolidated entries.
fn entries_in(name: &str) -> &'static str {
    if name == "zarr.json" { "/consolidated_metadata/metadata" } else { "/metadata" }
}

fn load(directory: &Path, name: &str) -> io::Result<Option<Json>> {
    use io::ErrorKind::{NotADirectory, NotFound};
    let file = match fs::File::open(directory.join(name)) {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory) => return Ok(None),
        opened => opened?,
    };
    let mut text = Vec::new();
    file.take(MAX_DOCUMENT_BYTES as u64).read_to_end(&mut text)?;
    let map = serde_json::from_slice(&quote_non_finite(&text, BARE))
        .map_err(|error| invalid(format_args!("{name} is malformed: {error}")))?;
    Ok(Some(Json::Object(map)))
}
