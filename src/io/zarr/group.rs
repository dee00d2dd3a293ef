//! What a group says of its descendants: their paths, and the names of an image's axes.

use std::io;

use serde_json::Value as Json;

use super::attributes::convert;
use super::metadata::{list, load, name_of};
use super::store::Store;
use crate::io::attributes::Attributes;

pub(super) struct Group {
    attributes: Json,
    /// In v3, the paths in its consolidated metadata. In v2 that is a document of its own.
    consolidated: Option<Vec<String>>,
}

impl Group {
    pub(super) fn v2(attributes: Json) -> Self {
        Self { attributes, consolidated: None }
    }

    pub(super) fn v3(mut document: Json) -> Self {
        let nodes = document["consolidated_metadata"]["metadata"].as_object();
        let consolidated = nodes.map(|nodes| nodes.keys().cloned().collect());
        Self { attributes: document["attributes"].take(), consolidated }
    }

    pub(super) fn attributes(&self) -> Attributes {
        convert(&self.attributes)
    }

    /// The paths of all descendants, if they were consolidated. Only the paths are taken: the rest
    /// goes stale whenever an array grows.
    pub(super) fn consolidated(&self, store: &Store) -> io::Result<Option<Vec<String>>> {
        if self.consolidated.is_some() {
            return Ok(self.consolidated.clone());
        }
        let document = load(store, ".zmetadata")?.unwrap_or_default();
        let path = |key: &String| key.strip_suffix("/.zarray").map(String::from);
        Ok(document["metadata"].as_object().map(|keys| keys.keys().filter_map(path).collect()))
    }

    /// The paths of the levels of its OME-Zarr images, each with the image's axes.
    pub(super) fn levels(&self) -> impl Iterator<Item = (&str, &[Json])> {
        // Version 0.5 moved everything under one attribute.
        let images = list(&self.attributes.get("ome").unwrap_or(&self.attributes)["multiscales"]);
        images.iter().flat_map(|image| {
            let paths = list(&image["datasets"]).iter().filter_map(|level| level["path"].as_str());
            paths.map(|path| (path.trim_matches('/'), list(&image["axes"])))
        })
    }

    /// The axes that OME-Zarr gives to the array of this rank at `path` in the group.
    pub(super) fn axes(&self, path: &str, rank: usize) -> Option<Vec<String>> {
        let (_, axes) = self.levels().find(|&(level, axes)| level == path && axes.len() == rank)?;
        Some(axes.iter().map(|axis| name_of(axis).into()).collect())
    }
}
