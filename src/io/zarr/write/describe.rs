//! The metadata of new arrays, spelt as zarr-python and xarray spell it.

use base64::Engine;
use serde_json::{Value as Json, json};

use super::documents::{Documents, Node};
use super::join;
use super::layout::Layout;
use crate::io::container::full_name;
use crate::io::output::refusal;
use crate::io::{ArraySpec, Attribute, Attributes, Codec, Contents, Form, WriteOptions};
use crate::types::{DType, Dims, ErrorKind, Number, Result, Tuple, Value};

// The default levels of zarr-python's codecs and of zstd itself.
const BLOSC_LEVEL: i32 = 5;
const GZIP_LEVEL: i32 = 5;
const ZSTD_LEVEL: i32 = 3;
const IS_BIG_ENDIAN: bool = cfg!(target_endian = "big");

/// An array that does not exist yet.
pub(super) struct NewArray {
    /// As messages show it.
    pub(super) name: String,
    pub(super) key: String,
    pub(super) node: Node,
    pub(super) is_coordinate: bool,
}

/// A text coordinate, in one chunk.
pub(super) struct NewText {
    pub(super) array: NewArray,
    /// The key and the bytes of the chunk, unless there are no values.
    pub(super) chunk: Option<(String, Vec<u8>)>,
}

/// All that one save creates.
pub(super) struct Description {
    pub(super) v2: bool,
    /// The key of the group, unless the output is a bare array.
    pub(super) group: Option<String>,
    /// The attributes of that group and of those inside it, by key.
    pub(super) attributes: Vec<(String, Json)>,
    pub(super) arrays: Vec<(NewArray, Layout)>,
    pub(super) texts: Vec<NewText>,
}

impl Description {
    /// `base` is the key of `subject` in its hierarchy.
    pub(super) fn new(
        subject: &str,
        base: &str,
        contents: &Contents,
        options: &WriteOptions,
    ) -> Result<Self> {
        let (v2, is_bare) = (options.zarr_v2, contents.form == Form::Bare);
        let describe = |spec: &ArraySpec| {
            let inside = if is_bare { String::new() } else { join(&contents.group, &spec.name) };
            let name = full_name(subject, &inside);
            let node = array(spec, options).map_err(|it| refusal(ErrorKind::Shape, &name, it))?;
            let layout = Layout::new(&node).map_err(|it| refusal(ErrorKind::Shape, &name, it))?;
            let (key, is_coordinate) = (join(base, &inside), spec.is_coordinate);
            Ok((NewArray { name, key, node, is_coordinate }, layout))
        };
        let texts = contents.texts.iter().filter(|_| !is_bare).map(|spec| {
            let inside = join(&contents.group, &spec.name);
            let (name, key) = (full_name(subject, &inside), join(base, &inside));
            NewText::new(name, key, &spec.dimension, &spec.values, v2)
        });
        let group = join(base, &contents.group);
        let inner =
            contents.subgroups.iter().map(|(path, it)| (join(&group, path), attributes(it)));
        Ok(Self {
            v2,
            attributes: [(group.clone(), attributes(&contents.attributes))]
                .into_iter()
                .chain(inner)
                .collect(),
            group: (!is_bare).then_some(group),
            arrays: contents.arrays.iter().map(describe).collect::<Result<_>>()?,
            texts: texts.collect(),
        })
    }

    /// The arrays of numbers and of text.
    pub(super) fn members(&self) -> impl Iterator<Item = &NewArray> {
        let texts = self.texts.iter().map(|text| &text.array);
        texts.chain(self.arrays.iter().map(|(array, _)| array))
    }

    /// The keys of the groups from the root down to those that are written.
    pub(super) fn groups(&self) -> Vec<&str> {
        let Some(group) = self.group.as_deref() else { return Vec::new() };
        let parents = group.match_indices('/').map(|(at, _)| &group[..at]);
        let written = self.attributes.iter().map(|it| it.0.as_str()).filter(|it| !it.is_empty());
        [""].into_iter().chain(parents).chain(written).collect()
    }

    /// The documents of a hierarchy that holds nothing else.
    pub(super) fn documents(&self) -> Documents {
        let mut documents = Documents::default();
        self.members().for_each(|array| documents.insert(&array.key, &array.node));
        if self.group.is_some() {
            let plain = Node::group(self.v2);
            self.groups().into_iter().for_each(|key| documents.insert(key, &plain));
            for (key, attributes) in &self.attributes {
                documents.insert(key, &Node { attributes: attributes.clone(), ..plain.clone() });
            }
            documents.consolidate_new();
        }
        documents
    }
}

impl NewText {
    pub(super) fn new(name: String, key: String, axis: &str, values: &[String], v2: bool) -> Self {
        let (shape, chunk) = ([values.len()], [values.len().max(1)]);
        let mut document = match v2 {
            true => document_v2(&shape, &chunk, "|O", Json::Null, Json::Null),
            false => {
                let codecs = [named("vlen-utf8", json!({}))];
                document_v3(&shape, &chunk, "string", json!(""), &codecs)
            }
        };
        if v2 {
            document["filters"] = json!([{"id": "vlen-utf8"}]);
        }
        let mut node = Node { v2, document, attributes: json!({}) };
        name_dimensions(&mut node, &[axis.into()]);
        let mut bytes = (values.len() as u32).to_le_bytes().to_vec();
        for value in values {
            bytes.extend((value.len() as u32).to_le_bytes().into_iter().chain(value.bytes()));
        }
        let chunk = (!values.is_empty()).then(|| (join(&key, if v2 { "0" } else { "c/0" }), bytes));
        Self { array: NewArray { name, key, node, is_coordinate: true }, chunk }
    }
}

/// The error is a cause for a message.
fn array(spec: &ArraySpec, options: &WriteOptions) -> Result<Node, String> {
    let ArraySpec { shape, dtype, .. } = spec;
    // An empty axis is there to be appended to, so it keeps the chunk that was asked for.
    let clip = |(&n, &len): (&usize, &usize)| if len == 0 { n } else { n.min(len) }.max(1);
    let chunk: Dims = spec.chunk.iter().zip(shape).map(clip).collect();
    let shards = options.shards.as_ref().filter(|_| !spec.is_coordinate);
    let mut attributes = attributes(&spec.attributes);
    let missing = spec.attributes.numbers("_FillValue").first();
    let missing = missing.map(|value| Value::new(value.number(), *dtype).number());
    let document = if options.zarr_v2 {
        if shards.is_some() {
            return Err("Zarr version 2 has no shards".into());
        }
        let order = if IS_BIG_ENDIAN { '>' } else { '<' };
        let order = if dtype.size() == 1 { '|' } else { order };
        let typestr = format!("{order}{}{}", &dtype.name()[..1], dtype.size());
        // xarray takes any fill value here as missing, even zero.
        let fill = missing.map_or(Json::Null, number);
        document_v2(shape, &chunk, &typestr, fill, compressor_v2(options.codec.unwrap_or_default()))
    } else {
        let encoded =
            |part: f64| base64::engine::general_purpose::STANDARD.encode(part.to_le_bytes());
        match missing {
            Some(Number::Float(value)) => attributes["_FillValue"] = encoded(value).into(),
            Some(Number::Complex(z)) => attributes["_FillValue"] = json!([z.re, z.im].map(encoded)),
            _ => {}
        }
        let fill = number(missing.unwrap_or(Value::new(Number::Int(0), *dtype).number()));
        let codecs = codecs_v3(options.codec.unwrap_or_default(), *dtype);
        match shards {
            None => document_v3(shape, &chunk, dtype.name(), fill, &codecs),
            Some(shards) => {
                let configuration = json!({
                    "chunk_shape": inner_chunk(shards, &spec.chunk, shape)?[..],
                    "codecs": codecs,
                    "index_codecs": [named("bytes", json!({"endian": "little"})), {"name": "crc32c"}],
                    "index_location": "end",
                });
                let codecs = [named("sharding_indexed", configuration)];
                document_v3(shape, shards, dtype.name(), fill, &codecs)
            }
        }
    };
    let mut node = Node { v2: options.zarr_v2, document, attributes };
    if spec.dimensions.len() == shape.len() {
        name_dimensions(&mut node, &spec.dimensions);
    }
    Ok(node)
}

/// The chunks in a shard: those wanted, or the whole shard along an axis where it is no longer.
fn inner_chunk(shards: &[usize], wanted: &[usize], shape: &[usize]) -> Result<Dims, String> {
    let fit = |axis: usize| {
        let (outer, inner) = (shards[axis], wanted[axis].max(1));
        let is_uncut = inner >= shape[axis] && shape[axis] > 0;
        match outer.is_multiple_of(inner) {
            _ if outer == 0 => None,
            true => Some(inner),
            false => (inner > outer || is_uncut).then_some(outer),
        }
    };
    let inner = (shards.len() == shape.len()).then(|| (0..shape.len()).map(fit).collect());
    inner.flatten().ok_or_else(|| {
        let (shards, wanted) = (Tuple(shards), Tuple(wanted));
        format!(
            "shards of shape {shards} do not hold whole chunks of shape {wanted}; rechunk first"
        )
    })
}

fn name_dimensions(node: &mut Node, names: &[String]) {
    if node.v2 {
        node.attributes["_ARRAY_DIMENSIONS"] = json!(names);
    } else {
        let names = names.iter().map(|name| Some(name.as_str()).filter(|it| !it.is_empty()));
        node.document["dimension_names"] = names.collect();
    }
}

fn document_v2(shape: &[usize], chunk: &[usize], dtype: &str, fill: Json, codec: Json) -> Json {
    json!({
        "zarr_format": 2,
        "shape": shape,
        "chunks": chunk,
        "dtype": dtype,
        "fill_value": fill,
        "order": "C",
        "filters": null,
        "compressor": codec,
        "dimension_separator": ".",
    })
}

fn document_v3(shape: &[usize], chunk: &[usize], dtype: &str, fill: Json, codecs: &[Json]) -> Json {
    json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": shape,
        "data_type": dtype,
        "chunk_grid": named("regular", json!({"chunk_shape": chunk})),
        "chunk_key_encoding": named("default", json!({"separator": "/"})),
        "fill_value": fill,
        "codecs": codecs,
    })
}

fn compressor_v2(codec: Codec) -> Json {
    match codec {
        Codec::None => Json::Null,
        Codec::BloscLz4 => {
            json!({"id": "blosc", "cname": "lz4", "clevel": BLOSC_LEVEL, "shuffle": 1, "blocksize": 0})
        }
        Codec::Zstd => json!({"id": "zstd", "level": ZSTD_LEVEL}),
        Codec::Gzip => json!({"id": "gzip", "level": GZIP_LEVEL}),
    }
}

fn codecs_v3(codec: Codec, dtype: DType) -> Vec<Json> {
    let bytes = named("bytes", json!({"endian": if IS_BIG_ENDIAN { "big" } else { "little" }}));
    let checksum = json!({"name": "crc32c"});
    match codec {
        Codec::None => vec![bytes],
        Codec::BloscLz4 => {
            let configuration = json!({
                "cname": "lz4", "clevel": BLOSC_LEVEL, "shuffle": "shuffle",
                "typesize": dtype.size(), "blocksize": 0,
            });
            vec![bytes, named("blosc", configuration), checksum]
        }
        Codec::Zstd => {
            vec![bytes, named("zstd", json!({"level": ZSTD_LEVEL, "checksum": false})), checksum]
        }
        Codec::Gzip => vec![bytes, named("gzip", json!({"level": GZIP_LEVEL}))],
    }
}

fn named(name: &str, configuration: Json) -> Json {
    json!({"name": name, "configuration": configuration})
}

fn attributes(attributes: &Attributes) -> Json {
    let convert = |attribute: &Attribute| match attribute {
        Attribute::Text(text) => json!(text),
        Attribute::Texts(texts) => json!(texts),
        Attribute::Json(text) => serde_json::from_str(text).unwrap_or_else(|_| json!(text)),
        Attribute::Numbers(values) => match values[..] {
            [value] => number(value.number()),
            _ => values.iter().map(|value| number(value.number())).collect(),
        },
    };
    Json::Object(attributes.0.iter().map(|(name, it)| (name.clone(), convert(it))).collect())
}

/// JSON has no word for what is not finite, so that is a string, as in a fill value.
fn number(of: Number) -> Json {
    match of {
        Number::Bool(value) => json!(value),
        Number::Int(value) => json!(value),
        Number::Float(value) if value.is_finite() => json!(value),
        Number::Float(value) if value.is_nan() => json!("NaN"),
        Number::Float(value) => json!(if value > 0.0 { "Infinity" } else { "-Infinity" }),
        Number::Complex(value) => json!([number(value.re.into()), number(value.im.into())]),
    }
}
