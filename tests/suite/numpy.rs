//! Compares arrays with what NumPy printed for them, written as `dtype [shape]: elements`.

use ndarray::{Array, array};
use ndtile::Number;
use ndtile::prelude::*;

/// The arrays that NumPy was given. Most are named after their dtype.
pub struct Inputs {
    pub b: DynArray,
    pub c: DynArray,
    pub u8: DynArray,
    pub i8: DynArray,
    pub i16: DynArray,
    pub u16: DynArray,
    pub i32: DynArray,
    pub i64: DynArray,
    pub u64: DynArray,
    pub f32: DynArray,
    pub f64: DynArray,
    pub odd: DynArray,
    pub m: DynArray,
    pub k: DynArray,
    pub r: DynArray,
    pub none: DynArray,
}

pub fn inputs() -> Inputs {
    Inputs {
        b: DynArray::from_ndarray(array![true, false, true, false]),
        c: DynArray::from_ndarray(array![true, true, false, false]),
        u8: DynArray::from_ndarray(array![0u8, 3, 200, 255]),
        i8: DynArray::from_ndarray(array![-128i8, -7, 0, 100]),
        i16: DynArray::from_ndarray(array![-250i16, -7, 15, 1250]),
        u16: DynArray::from_ndarray(array![1u16, 2, 3, 4]),
        i32: DynArray::from_ndarray(array![-7, 7, 0, i32::MAX]),
        i64: DynArray::from_ndarray(array![-1, 0, i64::MAX, (1 << 53) + 1]),
        u64: DynArray::from_ndarray(array![u64::MAX, 0, 1 << 63, 1 << 53]),
        f32: DynArray::from_ndarray(array![-2.5f32, 0.1, 1.5, 7.0]),
        f64: DynArray::from_ndarray(array![-2.5, 0.125, 0.5, 2.675]),
        odd: DynArray::from_ndarray(array![f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0]),
        m: DynArray::from_ndarray(array![[3.0, 1.0, 1.0], [f64::NAN, 5.0, -2.0]]),
        k: DynArray::from_ndarray(Array::from_shape_vec((2, 3, 4), (0..24i64).collect()).unwrap()),
        r: DynArray::from_ndarray(Array::from_iter(0..10i64)),
        none: DynArray::from_ndarray(Array::<f64, _>::zeros((0, 2))),
    }
}

/// Checks every row before it fails. Floats may differ by `ulps` units in the last place.
macro_rules! as_numpy {
    (ulps $ulps:literal; $($array:expr => $expected:literal;)*) => {
        let faults = [$((stringify!($array), crate::numpy::fault($array.into(), $expected, $ulps))),*];
        let faults = faults.map(|(text, fault)| fault.map(|fault| format!("{text}: {fault}\n")));
        let faults: String = faults.into_iter().flatten().collect();
        assert!(faults.is_empty(), "{faults}");
    };
}
pub(crate) use as_numpy;

pub fn fault(array: DynArray, expected: &str, ulps: u64) -> Option<String> {
    let data = match array.compute() {
        Ok(data) => data,
        Err(error) => return Some(error.to_string()),
    };
    let (header, elements) = expected.split_once(':').unwrap();
    let same = |(index, text): (ndarray::IxDyn, &str)| match data
        .get(ndarray::Dimension::as_array_view(&index).as_slice().unwrap())
        .unwrap()
    {
        Number::Float(x) if x.is_nan() => text == "NaN",
        Number::Float(x) if data.dtype() == DType::F32 => {
            let expected: f32 = text.parse().unwrap();
            u64::from((x as f32).to_bits().abs_diff(expected.to_bits())) <= ulps
        }
        Number::Float(x) => x.to_bits().abs_diff(text.parse::<f64>().unwrap().to_bits()) <= ulps,
        exact => exact.to_string() == text,
    };
    let found = format!("{} {:?}", data.dtype(), data.shape());
    let mut pairs = ndarray::indices(data.shape()).into_iter().zip(elements.split_whitespace());
    (found != header || !pairs.all(same)).then(|| format!("{found}: {data}, not {expected}"))
}
