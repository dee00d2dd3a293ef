//! The parts of complex numbers.

use super::{Function, array, value, view};
use crate::array::DynArray;
use crate::cli::call::Call;
use crate::cli::failure::Result;
use crate::cli::value::Value;
use crate::types::{Complex, DType, Number};

pub(super) const ROWS: &[Function] = &[
    view("real .real", "a|val", |c| Ok(c.array()?.real())),
    view("imag .imag", "a|val", |c| Ok(c.array()?.imag())),
    array("conj conjugate .conj() .conjugate()", "a|x", |c| Ok(c.array()?.conj())),
    array("angle", "a|z deg", angle),
    array("iscomplex", "a|x", |c| Ok(c.array()?.imag().not_equal(0))),
    array("isreal", "a|x", |c| Ok(c.array()?.imag().equal(0))),
    value("iscomplexobj", "a|x", |c| Ok(Value::Number(c.array()?.dtype()?.is_complex().into()))),
    value("complex", "real imag", |c| {
        let part = |name| match c.optional::<Value>(name)? {
            Some(value) => c.session.any_number(&value).map(Number::to_complex),
            None => Ok(Complex::ZERO),
        };
        let (re, im) = (part("real")?, part("imag")?);
        // Adding a zero would lose the sign of one.
        let sum = |own: f64, other: f64| if other == 0.0 { own } else { own + other };
        let im_part =
            if c.optional::<Value>("imag")?.is_some() { sum(im.re, re.im) } else { re.im };
        Ok(Value::Number(Complex::new(sum(re.re, -im.im), im_part).into()))
    }),
];

fn angle(call: &Call) -> Result<DynArray> {
    let z = call.array()?;
    let radians = if z.dtype()? == DType::Bool { z.astype(DType::F64) } else { z }.angle();
    Ok(if call.or("deg", false)? { radians.to_degrees() } else { radians })
}

#[cfg(test)]
mod tests;
