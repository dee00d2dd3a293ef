//! Attributes to packings. The dtypes are those that `xarray.decode_cf` gives.

use super::*;
use crate::io::attributes::{Attribute, Attributes};

fn packing(stored: DType, unsigned: &str, numbers: &[(&str, &[Value])]) -> Result<Packing, String> {
    let numbers = numbers.iter().map(|&(name, v)| (name.into(), Attribute::Numbers(v.to_vec())));
    let unsigned = ("_Unsigned".into(), Attribute::Text(unsigned.into()));
    Attributes(numbers.chain([unsigned]).collect()).packing(stored)
}

#[test]
fn the_unpacked_dtype_follows_xarray() {
    use DType::*;
    let (single, double) = (&[Value::of(2f32)][..], &[Value::of(2f64)][..]);
    let nan = &[Value::of(f32::NAN)][..];
    let check = |stored, numbers: &[(&str, &[Value])], expected| {
        assert_eq!(packing(stored, "", numbers).unwrap().dtype, expected, "{stored} {numbers:?}");
    };
    check(I16, &[], I16);
    check(I16, &[("_FillValue", single)], F32);
    check(I32, &[("missing_value", single)], F64);
    check(I16, &[("_FillValue", nan)], I16);
    check(I16, &[("scale_factor", single), ("add_offset", single)], F32);
    check(I32, &[("scale_factor", single), ("add_offset", single)], F64);
    check(I16, &[("scale_factor", single), ("add_offset", double)], F64);
    check(I32, &[("scale_factor", single)], F32);
    check(I16, &[("add_offset", single)], F64);
    check(F32, &[("scale_factor", double)], F64);
    check(F32, &[("scale_factor", double), ("_FillValue", nan)], F32);
}

#[test]
fn missing_values_that_cannot_occur_are_dropped() {
    let listed = [-1.0, 2.5, 300.0, f64::NAN, 7.0, 7.0].map(Value::of);
    let found = packing(DType::U8, "", &[("missing_value", &listed)]).unwrap();
    assert_eq!((found.missing, found.dtype), (vec![Value::of(7u8)], DType::F32));
    let beyond = [Value::of(2f64.powi(63))];
    assert_eq!(packing(DType::I64, "", &[("_FillValue", &beyond)]).unwrap().missing, []);
}

#[test]
fn the_fill_value_changes_sign_with_the_data() {
    let found = packing(DType::I8, "true", &[("_FillValue", &[Value::of(-1i64)])]).unwrap();
    assert_eq!((found.reinterpret, found.missing), (Some(DType::U8), vec![Value::of(255u8)]));
    assert_eq!(packing(DType::U16, "false", &[]).unwrap().dtype, DType::I16);
    assert_eq!(packing(DType::F32, "true", &[]).unwrap(), Packing::none(DType::F32));
}

#[test]
fn a_list_of_scales_is_an_error() {
    let found = packing(DType::I16, "", &[("scale_factor", &[Value::of(1.0), Value::of(2.0)])]);
    assert_eq!(found.unwrap_err(), "the attribute scale_factor is not one number");
}
