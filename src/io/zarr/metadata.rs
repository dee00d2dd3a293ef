//! The JSON of an array, v2 or v3. It is read loosely, so that any array can be listed; zarrs
//! validates it when the array is opened.

use std::io;
use std::sync::Arc;

use serde_json::{Value as Json, json};
use zarrs::array::{Array, ArrayMetadata};

use super::attributes::{complex, convert, number};
use super::group::Group;
use super::store::Store;
use super::time::Time;
use crate::io::ArrayInfo;
use crate::io::attributes::{Attribute, Attributes};
use crate::io::encoding::{Encoding, numpy_name};
use crate::io::input::invalid;
use crate::types::{Dims, Value};

pub(super) const SHARDING: &str = "sharding_indexed";

pub(super) enum Node {
    Array(Box<Metadata>),
    Group(Group),
}

pub(super) struct Metadata {
    /// `zarr.json` or `.zarray`, less the attributes.
    document: Json,
    attributes: Json,
    v2: bool,
    pub(super) shape: Dims,
}

impl Node {
    /// Reads what the store holds, if it is Zarr.
    pub(super) fn read(store: &Store) -> io::Result<Option<Self>> {
        let (document, attributes, v2) = if let Some(mut document) = load(store, "zarr.json")? {
            if document["node_type"] == "group" {
                return Ok(Some(Self::Group(Group::v3(document))));
            }
            let attributes = document.as_object_mut().and_then(|map| map.remove("attributes"));
            (document, attributes, false)
        } else if let Some(document) = load(store, ".zarray")? {
            (document, load(store, ".zattrs")?, true)
        } else if store.document(".zgroup")?.is_some() {
            return Ok(Some(Self::Group(Group::v2(load(store, ".zattrs")?.unwrap_or_default()))));
        } else {
            return Ok(None);
        };
        let shape = dims(&document["shape"]).ok_or_else(|| invalid("the shape is malformed"))?;
        let attributes = attributes.unwrap_or_default();
        Ok(Some(Self::Array(Box::new(Metadata { document, attributes, v2, shape }))))
    }
}

impl Metadata {
    pub(super) fn declared_dtype(&self) -> &Json {
        &self.document[if self.v2 { "dtype" } else { "data_type" }]
    }

    pub(super) fn fill_value(&self) -> &Json {
        &self.document["fill_value"]
    }

    /// How one element is read, in native byte order. The error is a cause for a message.
    pub(super) fn element(&self) -> Result<Encoding, String> {
        match Time::parse(self.declared_dtype()) {
            Some(_) => Encoding::named("int64"),
            None => Encoding::named(&self.dtype()),
        }
    }

    /// By NumPy's name, where it has one.
    pub(super) fn dtype(&self) -> String {
        match self.declared_dtype() {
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

    /// Has zarrs check the metadata, but for the codecs and any dtype that is no plain number.
    /// Its array has no storage: files are read by [`Store`].
    pub(super) fn validate(&self) -> Result<Array<()>, String> {
        let mut document = self.document.clone();
        if self.v2 {
            (document["compressor"], document["filters"]) = (Json::Null, Json::Null);
        } else {
            document["codecs"] = json!([{"name": "bytes", "configuration": {"endian": "little"}}]);
        }
        if Encoding::named(&self.dtype()).is_err() {
            let (field, int64) = if self.v2 { ("dtype", "<i8") } else { ("data_type", "int64") };
            document[field] = json!(int64);
            // Of a time, this is "not a time".
            document["fill_value"] = json!(self.fill_value().as_i64().unwrap_or(i64::MIN));
        }
        let chunk = if self.v2 { "/chunks" } else { "/chunk_grid/configuration/chunk_shape" };
        if let (Some(chunk), Some(lengths)) = (document.pointer_mut(chunk), self.key_shape()) {
            *chunk = json!(lengths[..]);
        }
        fill_null_complex(&mut document);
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
        let codecs = codecs.iter().map(name_of).filter(|&name| !(self.v2 && name == "bytes"));
        ArrayInfo {
            stored_bytes: None,
            name,
            shape: self.shape.to_vec(),
            dtype: self.dtype(),
            chunk: chunk.map(Dims::into_vec),
            dimensions: self.dimensions(),
            codecs: codecs.map(String::from).collect(),
        }
    }

    /// The array's own dimension names, as in [`ArrayInfo`].
    pub(super) fn dimensions(&self) -> Vec<String> {
        let names = dimension_names(&self.document, &self.attributes);
        if names.len() == self.shape.len() { names.map(String::from).collect() } else { Vec::new() }
    }

    /// The attributes as xarray sees them.
    pub(super) fn attributes(&self) -> Attributes {
        let mut attributes = convert(&self.attributes);
        if let Some(time) = Time::parse(self.declared_dtype()) {
            time.describe(&mut attributes);
        }
        // In v2 xarray keeps `_FillValue` as the fill value. Zero is just the default of writers,
        // unless the array is packed.
        let is_packed =
            ["scale_factor", "add_offset"].iter().any(|&it| attributes.0.contains_key(it));
        if self.v2
            && self.attributes.get("_ARRAY_DIMENSIONS").is_some()
            && let Some(fill) =
                number(self.fill_value()).or(complex(self.fill_value())).map(Value::number)
            && let Ok(encoding) = Encoding::named(&self.dtype())
            && (fill.to::<bool>() || is_packed)
        {
            let fill = Attribute::Numbers(vec![Value::new(fill, encoding.dtype)]);
            attributes.0.insert("_FillValue".into(), fill);
        }
        attributes
    }
}

/// zarrs takes v2's null fill value as zero for every number but a complex one.
pub(super) fn fill_null_complex(document: &mut Json) {
    let is_complex = |typestr| numpy_name(typestr).starts_with("complex");
    if document["dtype"].as_str().is_some_and(is_complex) && document["fill_value"].is_null() {
        document["fill_value"] = json!([0.0, 0.0]);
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

pub(super) const NON_FINITE: [(&str, f64); 3] =
    [("NaN", f64::NAN), ("Infinity", f64::INFINITY), ("-Infinity", f64::NEG_INFINITY)];

pub(super) fn load(store: &Store, key: &str) -> io::Result<Option<Json>> {
    let Some(text) = store.document(key)? else { return Ok(None) };
    serde_json::from_slice(&quote_non_finite(&text, ""))
        .map(Some)
        .map_err(|error| invalid(format_args!("{key} is malformed: {error}")))
}

/// The names in a v3 document, or else in xarray's attribute. An axis without one has "".
pub(super) fn dimension_names<'a>(
    document: &'a Json,
    attributes: &'a Json,
) -> impl ExactSizeIterator<Item = &'a str> {
    let names = document.get("dimension_names").filter(|names| !names.is_null());
    let names = list(names.unwrap_or(&attributes["_ARRAY_DIMENSIONS"]));
    names.iter().map(|name| name.as_str().unwrap_or(""))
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
