//! Elementwise operations give the values and dtypes that NumPy 2 gave.

use ndtile::prelude::*;

use crate::numpy::{Inputs, as_numpy, inputs};

#[test]
fn arrays_promote() {
    let Inputs { b, c, u8, i8, i16, i32, i64, u64, f32, k, .. } = inputs();
    as_numpy! { ulps 0;
        &u8 + &i8 => "int16 [4]: -128 -4 200 355";
        &i16 * &f32 => "float32 [4]: 625.0 -0.7 22.5 8750.0";
        &i32 - &f32 => "float64 [4]: -4.5 6.899999998509884 -1.5 2147483640.0";
        &i64 + &u64 =>
            "float64 [4]: 1.8446744073709552e+19 0.0 1.8446744073709552e+19 \
            1.8014398509481984e+16";
        &b + &c => "bool [4]: true true true false";
        &b * &c => "bool [4]: true false false false";
        &b + &u8 => "uint8 [4]: 1 3 201 255";
        b.floor_divide(true) => "int8 [4]: 1 0 1 0";
        &b << &c => "int8 [4]: 2 0 1 0";
        k.index([0.into(), 0.into()]).insert_axis(1) * &u8 =>
            "int64 [4, 4]: 0 0 0 0 0 3 200 255 0 6 400 510 0 9 600 765";
        DynArray::full((), 1, DType::I64) + &u8 => "int64 [4]: 1 4 201 256";
    }
}

#[test]
fn plain_numbers_are_weak() {
    let Inputs { b, u8, i8, u16, u64, f32, .. } = inputs();
    as_numpy! { ulps 0;
        &u8 + 100 => "uint8 [4]: 100 103 44 99";
        1 - &u8 => "uint8 [4]: 1 254 57 2";
        &u8 * 0.5 => "float64 [4]: 0.0 1.5 100.0 127.5";
        &f32 * 0.1 => "float32 [4]: -0.25 0.010000001 0.15 0.7";
        &f32 + 10i128.pow(20) => "float32 [4]: 1e+20 1e+20 1e+20 1e+20";
        &b + 1 => "int64 [4]: 2 1 2 1";
        &u64 - u64::MAX => "uint64 [4]: 0 1 9223372036854775809 9007199254740993";
        DynArray::from(2).pow(&u16) => "uint16 [4]: 2 4 8 16";
        DynArray::from(2) + 3 => "int64 []: 5";
        b.if_else(1, 0) => "int64 [4]: 1 0 1 0";
        i8.if_else(&f32, 0.1) => "float32 [4]: -2.5 0.1 0.1 7.0";
    }
}

#[test]
fn division_is_pythons() {
    let Inputs { u8, i8, u16, i32, f32, f64, .. } = inputs();
    as_numpy! { ulps 0;
        &i8 / 2 => "float64 [4]: -64.0 -3.5 0.0 50.0";
        &u8 / 300 => "float64 [4]: 0.0 0.01 0.6666666666666666 0.85";
        1 / &f32 => "float32 [4]: -0.4 10.0 0.6666667 0.14285715";
        &i32 % 3 => "int32 [4]: 2 1 0 1";
        &i32 % -3 => "int32 [4]: -1 -2 0 -2";
        &i32 % 0 => "int32 [4]: 0 0 0 0";
        &f64 % -2.0 => "float64 [4]: -0.5 -1.875 -1.5 -1.3250000000000002";
        i8.floor_divide(-1) => "int8 [4]: -128 7 0 -100";
        i32.floor_divide(2) => "int32 [4]: -4 3 0 1073741823";
        i32.floor_divide(0) => "int32 [4]: 0 0 0 0";
        f64.floor_divide(0.3) => "float64 [4]: -9.0 0.0 1.0 8.0";
        i32.fmod(3) => "int32 [4]: -1 1 0 1";
        f32.remainder(2) => "float32 [4]: 1.5 0.1 1.5 1.0";
        u16.recip() => "uint16 [4]: 1 0 0 0";
        f32.recip() => "float32 [4]: -0.4 10.0 0.6666667 0.14285715";
    }
}

#[test]
fn comparisons_are_exact() {
    let Inputs { u8, i8, u16, i64, u64, f32, odd, .. } = inputs();
    as_numpy! { ulps 0;
        i64.equal(&u64) => "bool [4]: false true false false";
        i64.not_equal(&u64) => "bool [4]: true false true true";
        i64.less(&u64) => "bool [4]: true false true false";
        i64.greater_equal(&u64) => "bool [4]: false true false true";
        u64.equal(&i64) => "bool [4]: false true false false";
        u64.not_equal(&i64) => "bool [4]: true false true true";
        u64.less(&i64) => "bool [4]: false false false true";
        u64.greater_equal(&i64) => "bool [4]: true true true false";
        u8.equal(-1) => "bool [4]: false false false false";
        u8.not_equal(-1) => "bool [4]: true true true true";
        u8.less(-1) => "bool [4]: false false false false";
        u8.greater_equal(-1) => "bool [4]: true true true true";
        i8.equal(300) => "bool [4]: false false false false";
        i8.not_equal(300) => "bool [4]: true true true true";
        i8.less(300) => "bool [4]: true true true true";
        i8.greater_equal(300) => "bool [4]: false false false false";
        odd.equal(0.0) => "bool [4]: false false false true";
        odd.not_equal(0.0) => "bool [4]: true true true false";
        odd.less(0.0) => "bool [4]: false false true false";
        odd.greater_equal(0.0) => "bool [4]: false true false true";
        u8.less_equal(200) => "bool [4]: true true true false";
        f32.greater(0.1) => "bool [4]: false false true true";
        i64.less(1i128 << 70) => "bool [4]: true true true true";
        f32.isclose(0.1, 1e-5, 1e-8) => "bool [4]: false true false false";
        odd.isclose(&odd, 1e-5, 1e-8) => "bool [4]: false true true true";
        u8.isclose(&u16, 0.5, 0.0) => "bool [4]: false true false false";
    }
}

#[test]
fn logic_and_bits() {
    let Inputs { b, c, u8, i8, f64, odd, .. } = inputs();
    as_numpy! { ulps 0;
        &u8 & 6 => "uint8 [4]: 0 2 0 6";
        &i8 | &u8 => "int16 [4]: -128 -5 200 255";
        &b ^ &c => "bool [4]: false true true false";
        !&b => "bool [4]: false true false true";
        !&i8 => "int8 [4]: 127 6 -1 -101";
        &i8 >> 2 => "int8 [4]: -32 -2 0 25";
        &u8 << &u8 => "uint8 [4]: 0 24 0 0";
        f64.logical_and(&i8) => "bool [4]: true true false true";
        odd.logical_or(0) => "bool [4]: true true true false";
        u8.logical_xor(300) => "bool [4]: true false false false";
        odd.logical_not() => "bool [4]: false false false true";
    }
}

#[test]
fn special_values() {
    let Inputs { u8, i8, i16, f32, odd, .. } = inputs();
    as_numpy! { ulps 0;
        odd.is_nan() => "bool [4]: true false false false";
        odd.is_infinite() => "bool [4]: false true true false";
        odd.is_finite() => "bool [4]: false false false true";
        i8.is_finite() => "bool [4]: true true true true";
        i8.is_nan() => "bool [4]: false false false false";
        odd.signbit() => "bool [4]: false false true true";
        i8.signbit() => "bool [4]: true true false false";
        odd.sign() => "float64 [4]: NaN 1.0 -1.0 0.0";
        odd.nan_to_num(0.0, None, None) =>
            "float64 [4]: 0.0 1.7976931348623157e+308 -1.7976931348623157e+308 -0.0";
        odd.astype(DType::F32).nan_to_num(1.0, Some(2.0), None) =>
            "float32 [4]: 1.0 2.0 -3.4028235e+38 -0.0";
        odd.minimum(1) => "float64 [4]: NaN 1.0 -inf -0.0";
        odd.maximum(1) => "float64 [4]: NaN inf 1.0 1.0";
        odd.fmin(1) => "float64 [4]: 1.0 1.0 -inf -0.0";
        odd.fmax(1) => "float64 [4]: 1.0 inf 1.0 1.0";
        odd.clip(-1, 1) => "float64 [4]: NaN 1.0 -1.0 -0.0";
        u8.clip(-5, 300) => "uint8 [4]: 0 3 200 255";
        u8.clip(2.5, 100) => "float64 [4]: 2.5 3.0 100.0 100.0";
        i8.clip(5, 1) => "int8 [4]: 1 1 1 1";
        i8.abs() => "int8 [4]: -128 7 0 100";
        u8.abs() => "uint8 [4]: 0 3 200 255";
        -&u8 => "uint8 [4]: 0 253 56 1";
        i16.copysign(&f32) => "float32 [4]: -250.0 7.0 15.0 1250.0";
    }
}

#[test]
fn rounding_and_casts() {
    let Inputs { b, i8, i16, i32, i64, u64, f32, f64, odd, .. } = inputs();
    as_numpy! { ulps 0;
        f64.floor() => "float64 [4]: -3.0 0.0 0.0 2.0";
        f64.ceil() => "float64 [4]: -2.0 1.0 1.0 3.0";
        f64.trunc() => "float64 [4]: -2.0 0.0 0.0 2.0";
        i8.floor() => "int8 [4]: -128 -7 0 100";
        f64.rint() => "float64 [4]: -2.0 0.0 0.0 3.0";
        i16.rint() => "float32 [4]: -250.0 -7.0 15.0 1250.0";
        f64.round(0) => "float64 [4]: -2.0 0.0 0.0 3.0";
        f64.round(2) => "float64 [4]: -2.5 0.12 0.5 2.68";
        f32.round(1) => "float32 [4]: -2.5 0.1 1.5 7.0";
        (&f64 * 100).round(-1) => "float64 [4]: -250.0 10.0 50.0 270.0";
        i16.round(-2) => "int16 [4]: -200 0 0 1200";
        i64.round(3) => "int64 [4]: -1 0 9223372036854775807 9007199254740993";
        f64.astype(DType::I8) => "int8 [4]: -2 0 0 2";
        i16.astype(DType::U8) => "uint8 [4]: 6 249 15 226";
        odd.astype(DType::Bool) => "bool [4]: true true true false";
        u64.cast::<f32>() => "float32 [4]: 1.8446744e+19 0.0 9.223372e+18 9.007199e+15";
        i8.pow2() => "int8 [4]: 0 49 0 16";
        b.pow2() => "int8 [4]: 1 0 1 0";
        i8.pow(3) => "int8 [4]: 0 -87 0 64";
        f32.to_degrees() => "float32 [4]: -143.23944 5.7295775 85.943665 401.07043";
        f32.to_radians() => "float32 [4]: -0.04363323 0.0017453292 0.02617994 0.12217305";
        i32.to_degrees() =>
            "float64 [4]: -401.07045659157626 401.07045659157626 0.0 123041749546.46191";
    }
}

#[test]
fn functions_are_within_rounding() {
    let Inputs { u8, i8, i16, u16, i32, f32, f64, odd, .. } = inputs();
    as_numpy! { ulps 4;
        f64.sqrt() => "float64 [4]: NaN 0.3535533905932738 0.7071067811865476 1.6355427233796125";
        f64.cbrt() =>
            "float64 [4]: -1.3572088082974532 0.49999999999999994 0.7937005259840998 \
            1.388165549272781";
        f64.exp() =>
            "float64 [4]: 0.0820849986238988 1.1331484530668263 1.6487212707001282 \
            14.512349839590913";
        f64.exp2() =>
            "float64 [4]: 0.1767766952966369 1.0905077326652577 1.4142135623730951 \
            6.386387090853199";
        f64.exp_m1() =>
            "float64 [4]: -0.9179150013761013 0.13314845306682632 0.6487212707001282 \
            13.512349839590913";
        f64.ln() => "float64 [4]: NaN -2.0794415416798357 -0.6931471805599453 0.9839493803479697";
        f64.log2() => "float64 [4]: NaN -3.0 -1.0 1.4195388915137845";
        f64.log10() =>
            "float64 [4]: NaN -0.9030899869919435 -0.3010299956639812 0.4273237863572472";
        f64.ln_1p() => "float64 [4]: NaN 0.11778303565638346 0.4054651081081644 1.3015531326648";
        f64.sin() =>
            "float64 [4]: -0.5984721441039565 0.12467473338522769 0.479425538604203 \
            0.44984578024662736";
        f64.cos() =>
            "float64 [4]: -0.8011436155469337 0.992197667229329 0.8775825618903728 \
            -0.8931062501149026";
        f64.tan() =>
            "float64 [4]: 0.7470222972386603 0.12565513657513097 0.5463024898437905 \
            -0.5036867452094893";
        f64.asin() => "float64 [4]: NaN 0.1253278311680654 0.5235987755982989 NaN";
        f64.acos() => "float64 [4]: NaN 1.4454684956268313 1.0471975511965979 NaN";
        f64.atan() =>
            "float64 [4]: -1.1902899496825317 0.12435499454676144 0.4636476090008061 \
            1.213050246329726";
        f64.sinh() =>
            "float64 [4]: -6.0502044810397875 0.12532577524111546 0.5210953054937474 \
            7.221721505598125";
        f64.cosh() =>
            "float64 [4]: 6.132289479663686 1.0078226778257109 1.1276259652063807 \
            7.290628333992788";
        f64.tanh() =>
            "float64 [4]: -0.9866142981514303 0.12435300177159621 0.46211715726000974 \
            0.9905485747952091";
        f64.asinh() =>
            "float64 [4]: -1.6472311463710958 0.12467674692144273 0.48121182505960347 \
            1.7103334632589782";
        f64.acosh() => "float64 [4]: NaN NaN NaN 1.6401714038333648";
        f64.atanh() => "float64 [4]: NaN 0.12565721414045303 0.5493061443340548 NaN";
        u8.sqrt() => "float32 [4]: 0.0 1.7320508 14.142136 15.9687195";
        i16.sin() => "float32 [4]: 0.970528 -0.6569866 0.65028787 -0.34653634";
        i32.ln() => "float64 [4]: NaN 1.9459101490553132 -inf 21.487562596892644";
        f64.pow(0.5) => "float64 [4]: NaN 0.3535533905932738 0.7071067811865476 1.6355427233796125";
        f64.powi(-3) => "float64 [4]: -0.064 512.0 8.0 0.05224306412101454";
        f32.pow(&f32) => "float32 [4]: NaN 0.7943282 1.8371173 823543.0";
        i16.atan2(&u16) => "float32 [4]: -1.5667963 -1.2924967 1.3734008 1.5675963";
        i16.hypot(2.0) =>
            "float64 [4]: 250.0079998720041 7.280109889280518 15.132745950421556 \
            1250.001599998976";
        f32.logaddexp(1) => "float32 [4]: 1.0297505 1.3411539 1.974077 7.0024757";
        odd.logaddexp(&odd) => "float64 [4]: NaN inf -inf 0.6931471805599453";
        (&f64 * 1000).logaddexp(&i8) => "float64 [4]: -128.0 125.0 500.0 2675.0";
    }
}
