//! Between stored numbers and the values that they stand for, by CF's attributes.

use std::sync::Arc;

use smallvec::smallvec;

use super::DynArray;
use super::dynamic::Built;
use super::labels::states_range;
use crate::graph::Node;
use crate::io::{Attributes, Packing};
use crate::kernel::map_op::{Closure, MapOp};
use crate::kernel::promotion::integer_range;
use crate::types::{DType, Error, ErrorKind, Number, Origin, Result, Value};

/// The attributes that unpacking consumes.
pub(super) const PACKING_ATTRIBUTES: [&str; 5] =
    ["scale_factor", "add_offset", "_Unsigned", "_FillValue", "missing_value"];

pub(super) fn packing_of(attributes: &Attributes, stored: DType, at: Origin) -> Result<Packing> {
    attributes.packing(stored).map_err(|cause| at.error(ErrorKind::Format, cause))
}

impl Built {
    /// What its attributes say of its numbers.
    pub(super) fn packing(&self, at: Origin) -> Result<Packing> {
        packing_of(self.attributes(), self.node.dtype, at)
    }
}

/// Applies the attributes of `array` as xarray does, and consumes them.
pub(super) fn unpack(array: &DynArray, at: Origin) -> DynArray {
    array.then(|array| {
        let packing = array.packing(at)?;
        let stored = array.bare().converted(packing.reinterpret.unwrap_or(array.node.dtype), at);
        let mut values = stored.converted(packing.dtype, at);
        if let Some(scale) = packing.scale {
            values = values * scale;
        }
        if let Some(offset) = packing.offset {
            values = values + offset;
        }
        for missing in &packing.missing {
            values = stored.equal(missing.number()).if_else(f64::NAN, values);
        }
        // A valid range is in stored numbers.
        let moved = packing.is_scaled() || packing.reinterpret.is_some();
        let labels = array.own_labels().map(|labels| {
            labels.without_packing().without_attributes(|name| {
                moved && name.starts_with("valid_")
                    || packing.dtype == DType::Bool && name == "dtype"
            })
        });
        Ok(values.into_built()?.labelled(labels))
    })
}

/// The unlabelled numbers that stand for `array` in a stored array of `dtype` with `attributes`.
/// Scaling rounds. Any other change to a value is an error when it is computed, which names
/// `subject`.
pub(super) fn pack(
    array: &DynArray,
    dtype: DType,
    attributes: &Attributes,
    subject: &str,
    at: Origin,
) -> Result<DynArray> {
    let (own, packing) = (array.built()?, packing_of(attributes, dtype, at)?);
    if own.node.dtype == dtype && own.packing(at)? == packing {
        return Ok(own.bare());
    }
    let (values, packed) = (unpack(array, at).drop_labels(), packing.reinterpret.unwrap_or(dtype));
    let mut wanted = values.clone();
    if packing.is_scaled() {
        values.dtype()?.real_only(at)?;
        let (scale, offset) = (packing.scale.unwrap_or(1.0), packing.offset.unwrap_or(0.0));
        let scaled = (values.converted(DType::F64, at) - offset) / scale;
        wanted = if packed.is_float() { scaled.converted(packed, at) } else { scaled.rint() };
    }
    let mut numbers = wanted.converted(packed, at);
    let mut fits = numbers.equal(&wanted) & numbers.converted(wanted.dtype()?, at).equal(&wanted);
    if packed.is_integer() {
        // The greatest 64-bit integers round up to a float that is out of range.
        fits = fits & wanted.less(*integer_range(packed).end() + 1);
    }
    fits = fits & wanted.is_finite().equal(values.is_finite());
    for missing in &packing.missing {
        fits = fits & numbers.not_equal(missing.number());
    }
    if let Some(missing) = packing.missing.first() {
        numbers = values.is_nan().if_else(missing.number(), numbers);
    }
    if packed.part().is_float() || !packing.missing.is_empty() {
        fits = fits | values.is_nan();
    }
    let how = if packing == Packing::none(dtype) { "as" } else { "by its packing into" };
    let complaint = format!("cannot be stored in {subject} {how} {dtype}");
    Ok(checked(&numbers.converted(dtype, at), &fits, &values, complaint, at))
}

/// Whether an attribute stops being true of values that are packed anew.
pub(super) fn is_about_numbers(name: &str) -> bool {
    PACKING_ATTRIBUTES.contains(&name) || states_range(name)
}

/// `result`, which fails to compute where `fits` is false, with that element of `shown` and then
/// `complaint`. The three have one shape.
pub(super) fn checked(
    result: &DynArray,
    fits: &DynArray,
    shown: &DynArray,
    complaint: String,
    at: Origin,
) -> DynArray {
    result.then(|result| {
        let (fits, shown) = (&fits.built()?.node, &shown.built()?.node);
        let dtype = shown.dtype;
        let function = Arc::new(move |inputs: &[&[u8]], out: &mut [u8]| {
            if inputs[1].contains(&0) {
                let misfit = inputs[1].iter().take_while(|&&fits| fits != 0).count();
                let value: Number =
                    Value::from_bytes(dtype, &inputs[2][misfit * dtype.size()..]).number();
                return Err(Error::new(ErrorKind::Value, format!("the value {value} {complaint}")));
            }
            out.copy_from_slice(inputs[0]);
            Ok(())
        });
        let check = MapOp::Closure(Closure { output: result.node.dtype, function });
        let inputs = smallvec![result.node.clone(), fits.clone(), shown.clone()];
        Ok(Built { node: Node::map(check, inputs, &result.node.shape, at)?, ..result.clone() })
    })
}
