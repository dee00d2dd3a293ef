//! Zarr's attributes, which are any JSON, in the form that no format owns.

use base64::Engine;
use serde_json::Value as Json;

use super::metadata::NON_FINITE;
use crate::io::attributes::{Attribute, Attributes};
use crate::types::{Complex, Value};

/// A null in one of these means that the array is not packed in that way.
const PACKING: [&str; 4] = ["_FillValue", "missing_value", "scale_factor", "add_offset"];

/// Leaves out what xarray and NCZarr keep there about the structure of a store.
pub(super) fn convert(attributes: &Json) -> Attributes {
    let is_shown = |(name, value): &(&String, &Json)| {
        let is_structure = *name == "_ARRAY_DIMENSIONS"
            || *name == "_NCProperties"
            || name.to_ascii_lowercase().starts_with("_nczarr");
        !(is_structure || value.is_null() && PACKING.contains(&name.as_str()))
    };
    let items = attributes.as_object().into_iter().flatten().filter(is_shown);
    Attributes(items.map(|(name, value)| (name.clone(), attribute(name, value))).collect())
}

fn attribute(name: &str, value: &Json) -> Attribute {
    let known = match value {
        _ if name == "_FillValue"
            && let Some(fill) = complex(value) =>
        {
            Some(Attribute::Numbers(vec![fill]))
        }
        Json::Array(items) if items.is_empty() => None,
        Json::Array(items) => numbers(items).map(Attribute::Numbers).or_else(|| {
            let texts = items.iter().map(|item| item.as_str().map(String::from));
            texts.collect::<Option<_>>().map(Attribute::Texts)
        }),
        _ => {
            let encoded = || base64_float(value.as_str().filter(|_| name == "_FillValue")?);
            (number(value).or_else(encoded).map(|number| Attribute::Numbers(vec![number])))
                .or_else(|| value.as_str().map(|text| Attribute::Text(text.into())))
        }
    };
    known.unwrap_or_else(|| Attribute::Json(value.to_string()))
}

/// A list of numbers, all of one dtype.
fn numbers(items: &[Json]) -> Option<Vec<Value>> {
    let all = |read: fn(&Json) -> Option<Value>| items.iter().map(read).collect::<Option<_>>();
    all(|item| item.as_i64().map(Value::of))
        .or_else(|| all(|item| item.as_u64().map(Value::of)))
        .or_else(|| all(|item| Some(Value::of(number(item)?.number().to_f64()))))
}

pub(super) fn number(json: &Json) -> Option<Value> {
    let non_finite = || NON_FINITE.iter().find(|(word, _)| json == word).map(|pair| pair.1);
    (json.as_i64().map(Value::of).or(json.as_u64().map(Value::of)))
        .or(json.as_f64().or_else(non_finite).map(Value::of))
}

/// A complex fill value: a list of its two parts.
pub(super) fn complex(json: &Json) -> Option<Value> {
    let part = |it| Some(number(it).or_else(|| base64_float(it.as_str()?))?.number().to_f64());
    let [re, im] = &json.as_array()?[..] else { return None };
    Some(Value::of(Complex::new(part(re)?, part(im)?)))
}

/// xarray's spelling of a float `_FillValue` in v3.
fn base64_float(text: &str) -> Option<Value> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(text).ok()?;
    Some(Value::of(f64::from_le_bytes(bytes.try_into().ok()?)))
}
