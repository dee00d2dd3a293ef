//! An array's attributes in a form that no format owns, and the [`Packing`] that they describe.
//!
//! The rules are those of xarray's `CFMaskCoder` and `CFScaleOffsetCoder`.

use std::collections::BTreeMap;

use super::Packing;
use crate::types::{DType, Value};

/// Each is one more comparison for every element. Real files have a few.
const MAX_MISSING_VALUES: usize = 1 << 10;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Attribute {
    Text(String),
    Texts(Vec<String>),
    /// Any other value of Zarr's, as JSON. A format that has no such thing stores the text.
    Json(String),
    /// One number or a list of them. Their dtype matters: it decides that of the unpacked array.
    Numbers(Vec<Value>),
}

/// Attributes by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Attributes(pub(crate) BTreeMap<String, Attribute>);

impl Attributes {
    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        match self.0.get(name)? {
            Attribute::Text(text) => Some(text),
            _ => None,
        }
    }

    pub(crate) fn numbers(&self, name: &str) -> &[Value] {
        match self.0.get(name) {
            Some(Attribute::Numbers(values)) => values,
            _ => &[],
        }
    }

    /// How to unpack an array that is read as `stored`. The error is a cause for a message.
    pub(crate) fn packing(&self, stored: DType) -> Result<Packing, String> {
        let reinterpret = match self.text("_Unsigned") {
            Some("true") if stored.is_signed() => DType::from_name(&format!("u{stored}")),
            Some("false") if stored.is_unsigned() => DType::from_name(&stored.name()[1..]),
            _ => None,
        };
        let packed = reinterpret.unwrap_or(stored);
        let (scale, offset) = (self.scalar("scale_factor")?, self.scalar("add_offset")?);

        // `_FillValue` is reinterpreted with the data, and `missing_value` is not.
        let fills = self.numbers("_FillValue").iter().map(|fill| {
            fill.exactly(stored).map_or(*fill, |fill| Value::new(fill.number(), packed))
        });
        let declared = fills.chain(self.numbers("missing_value").iter().copied());
        let declared: Vec<Value> = declared.filter(|v| !v.number().to_f64().is_nan()).collect();
        let mut missing: Vec<Value> = declared.iter().filter_map(|&v| v.exactly(packed)).collect();
        missing.sort_by(|a, b| a.bytes().cmp(b.bytes()));
        missing.dedup();
        if missing.len() > MAX_MISSING_VALUES {
            return Err(format!("it has more than {MAX_MISSING_VALUES} missing values"));
        }

        let only_nan = declared.is_empty()
            && ["_FillValue", "missing_value"].iter().any(|&name| self.0.contains_key(name));
        let dtype = match (scale.map(Value::dtype), offset.map(Value::dtype)) {
            // How xarray stores `bool` in NetCDF, which has no such type.
            (None, None)
                if stored == DType::I8
                    && declared.is_empty()
                    && self.text("dtype") == Some("bool") =>
            {
                DType::Bool
            }
            _ if packed.is_complex() => packed,
            _ if only_nan && packed.is_float() => packed,
            (None, None) if declared.is_empty() || packed.is_float() => packed,
            (None, None) if packed.size() <= 2 => DType::F32,
            (Some(DType::F32), None) => DType::F32,
            (Some(DType::F32), Some(DType::F32)) if !matches!(packed, DType::I32 | DType::U32) => {
                DType::F32
            }
            _ => DType::F64,
        };
        let [scale, offset] = [scale, offset].map(|value| value.map(|v| v.number().to_f64()));
        Ok(Packing { reinterpret, missing, scale, offset, dtype })
    }

    fn scalar(&self, name: &str) -> Result<Option<Value>, String> {
        let value = match self.0.get(name) {
            None => return Ok(None),
            Some(Attribute::Numbers(values)) => {
                values.first().copied().filter(|_| values.len() == 1)
            }
            Some(Attribute::Text(text)) => text.trim().parse::<f64>().ok().map(Value::of),
            Some(_) => None,
        };
        value.map(Some).ok_or_else(|| format!("the attribute {name} is not one number"))
    }
}
