//! The JSON of an array, v2 or v3. It is read loosely, so that any array can be listed; zarrs
//! validates it when the array is opened.

use std::io;
use std::sync::Arc;

use base64::Engine;
use serde_json::{Value as Json, json};
use zarrs::array::{Array, ArrayMetadata};

use super::store::Store;
use crate::io::ArrayInfo;
use crate::io::attributes::{Attribute, Attributes};
use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::invalid;
use crate::types::{Dims, Value};

pub(super) const SHARDING: &str = "sharding_indexed";

pub(super) enum Node {
    Array(Box<Metadata>),
    Group,
}

pub(super) struct Metadata {
    /// `zarr.json` or `.zarray`, less the attributes.
    document: Json,
    attributes: Json,
    v2: bool,
    pub(super) shape: Dims,
}

impl Node {
    /// Reads what the directory holds, if it is Zarr.
    pub(super) fn read(store: &Store) -> io::Result<Option<Self>> {
        let (document, attributes, v2) = if let Some(mut document) = load(store, "zarr.json")? {
            if document["node_type"] == "group" {
                return Ok(Some(Self::Group));
            }
            let attributes = document.as_object_mut().and_then(|map| map.remove("attributes"));
            (document, attributes, false)
        } else if let Some(document) = load(store, ".zarray")? {
            (document, load(store, ".zattrs")?, true)
        } else {
            return Ok(store.get(".zgroup")?.map(|_| Self::Group));
        };
        let shape = dims(&document["shape"]).ok_or_else(|| invalid("the shape is malformed"))?;
        let attributes = attributes.unwrap_or_default();
        Ok(Some(Self::Array(Box::new(Metadata { document, attributes, v2, shape }))))
    }
}

impl Metadata {
    pub(super) fn dtype(&self) -> String {
        match &self.document[if self.v2 { "dtype" } else { "data_type" }] {
            Json::String(typestr) if self.v2 => numpy_name(typestr),
            Json::Array(_) => "structured".into(),
            other => name_of(other).into(),
        }
    }

    /// The shape of what one key holds, if the grid is regular.
    pub(super) fn key_shape(&self) -> Option<Dims> {
        let grid = &self.document["chunk_grid"];
        let lengths =
            if self.v2 { &self.document["chunks"] } else { &grid["configuration"]["chunk_shape"] };
        let mut lengths = dims(lengths).filter(|_| self.v2 || name_of(grid) == "regular")?;
        // zarr-python has written chunks of length 0 along empty axes.
        for (chunk, _) in lengths.iter_mut().zip(&self.shape).filter(|(_, len)| **len == 0) {
            *chunk = (*chunk).max(1);
        }
        Some(lengths)
    }

    /// The codecs in order of encoding, with those of v2 spelt as v3 spells them.
    pub(super) fn codecs(&self) -> Vec<Json> {
        let document = &self.document;
        if !self.v2 {
            return list(&document["codecs"]).to_vec();
        }
        let respell = |codec: &Json| json!({"name": codec["id"], "configuration": codec});
        let mut codecs = Vec::new();
        if document["order"] == "F" {
            let order: Vec<usize> = (0..self.shape.len()).rev().collect();
            codecs.push(json!({"name": "transpose", "configuration": {"order": order}}));
        }
        let big = document["dtype"].as_str().is_some_and(|typestr| typestr.starts_with('>'));
        let endian = if big { "big" } else { "little" };
        codecs.push(json!({"name": "bytes", "configuration": {"endian": endian}}));
        codecs.extend(list(&document["filters"]).iter().map(respell));
        codecs.extend(Some(&document["compressor"]).filter(|codec| !codec.is_null()).map(respell));
        codecs
    }

    /// Has zarrs check the metadata. Its array has no storage: files are read by [`Store`].
    pub(super) fn validate(&self) -> Result<Array<()>, String> {
        let mut document = self.document.clone();
        let chunk = if self.v2 { "/chunks" } else { "/chunk_grid/configuration/chunk_shape" };
        if let (Some(chunk), Some(lengths)) = (document.pointer_mut(chunk), self.key_shape()) {
            *chunk = json!(lengths[..]);
        }
        let text = document.to_string();
        let metadata = match self.v2 {
            true => serde_json::from_str(&text).map(ArrayMetadata::V2),
            false => serde_json::from_str(&text).map(ArrayMetadata::V3),
        };
        let metadata = metadata.map_err(|error| format!("malformed metadata: {error}"))?;
        Array::new_with_metadata(Arc::new(()), "/", metadata).map_err(|error| error.to_string())
    }

    pub(super) fn entry(&self, name: String) -> ArrayInfo {
        let (mut codecs, mut chunk) = (self.codecs(), self.key_shape());
        if let [shard] = &codecs[..]
            && name_of(shard) == SHARDING
        {
            chunk = dims(&shard["configuration"]["chunk_shape"]);
            codecs = [list(&shard["configuration"]["codecs"]), &codecs[..]].concat();
        }
        let names = self.document.get("dimension_names").filter(|names| !names.is_null());
        let names = list(names.unwrap_or(&self.attributes["_ARRAY_DIMENSIONS"]));
        let names = if names.len() == self.shape.len() { names } else { &[] };
        let codecs = codecs.iter().map(name_of).filter(|&name| !(self.v2 && name == "bytes"));
        ArrayInfo {
            name,
            shape: self.shape.to_vec(),
            dtype: self.dtype(),
            chunk: chunk.map(Dims::into_vec),
            dimensions: names.iter().map(|name| name.as_str().unwrap_or("").into()).collect(),
            codecs: codecs.map(String::from).collect(),
        }
    }

    /// The attributes as xarray sees them.
    pub(super) fn attributes(&self) -> Attributes {
        let convert = |(name, value): (&String, &Json)| {
            let attribute = match value {
                Json::Array(items) => {
                    Attribute::Numbers(items.iter().map(number).collect::<Option<_>>()?)
                }
                Json::String(text) if name == "_FillValue" => {
                    Attribute::Numbers(vec![number(value).or_else(|| base64_float(text))?])
                }
                Json::String(text) if number(value).is_none() => Attribute::Text(text.clone()),
                _ => Attribute::Numbers(vec![number(value)?]),
            };
            Some((name.clone(), attribute))
        };
        let items = self.attributes.as_object().into_iter().flatten();
        let mut attributes = Attributes(items.filter_map(convert).collect());
        // In v2 xarray keeps `_FillValue` as the fill value. Zero is just the default of writers.
        if self.v2
            && self.attributes.get("_ARRAY_DIMENSIONS").is_some()
            && let Some(fill) = number(&self.document["fill_value"]).map(Value::number)
            && let Ok(encoding) = Encoding::named(&self.dtype())
            && fill.to_f64() != 0.0
        {
            let fill = Attribute::Numbers(vec![Value::new(fill, encoding.dtype)]);
            attributes.0.insert("_FillValue".into(), fill);
        }
        attributes
    }
}

/// The name of a codec, grid or dtype, which is a string or an object with a name.
pub(super) fn name_of(extension: &Json) -> &str {
    extension.as_str().or(extension["name"].as_str()).unwrap_or("unknown")
}

/// The items of a JSON array, and none for anything else.
pub(super) fn list(json: &Json) -> &[Json] {
    json.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn dims(json: &Json) -> Option<Dims> {
    json.as_array()?.iter().map(|len| len.as_u64()?.try_into().ok()).collect()
}

const NON_FINITE: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

fn number(json: &Json) -> Option<Value> {
    let non_finite = || NON_FINITE.iter().find(|(word, _)| json == word).map(|pair| pair.1);
    (json.as_i64().map(Value::of).or(json.as_u64().map(Value::of)))
        .or(json.as_f64().or_else(non_finite).map(Value::of))
}

/// xarray's spelling of a float `_FillValue` in v3.
fn base64_float(text: &str) -> Option<Value> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).ok()?;
    Some(Value::of(f64::from_le_bytes(bytes.try_into().ok()?)))
}

fn load(store: &Store, key: &str) -> io::Result<Option<Json>> {
    let Some(text) = store.document(key)? else { return Ok(None) };
    serde_json::from_slice(&quote_non_finite(&text, ""))
        .map(Some)
        .map_err(|error| invalid(format_args!("{key} is malformed: {error}")))
}

/// Python writes `NaN` and `Infinity` bare, which is not JSON. Each string starts with `mark`.
pub(super) fn quote_non_finite(mut text: &[u8], mark: &str) -> Vec<u8> {
    let mut quoted = Vec::with_capacity(text.len());
    let mut in_string = false;
    while let Some(&byte) = text.first() {
        let bare = |(word, _): &&(&str, f64)| !in_string && text.starts_with(word.as_bytes());
        if let Some((word, _)) = NON_FINITE.iter().find(bare) {
            quoted.extend([b"\"", mark.as_bytes(), word.as_bytes(), b"\""].concat());
            text = &text[word.len()..];
            continue;
        }
        in_string ^= byte == b'"';
        let (token, rest) = text.split_at(if byte == b'\\' { text.len().min(2) } else { 1 });
        quoted.extend(token);
        text = rest;
    }
    quoted
}
