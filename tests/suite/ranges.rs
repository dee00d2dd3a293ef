//! Constants and ranges have the bits that NumPy 2 gave.

use ndtile::prelude::*;

use crate::numpy::as_numpy;

#[test]
fn arange() {
    as_numpy! { ulps 0;
        DynArray::arange(0, 5, 2, DType::I64) => "int64 [3]: 0 2 4";
        DynArray::arange(5, -1, -2, DType::I64) => "int64 [3]: 5 3 1";
        DynArray::arange(5, 0, 1, DType::I64) => "int64 [0]:";
        DynArray::arange(3, 0, -1, DType::U8) => "uint8 [3]: 3 2 1";
        DynArray::arange(120, 135, 5, DType::I8) => "int8 [3]: 120 125 -126";
        DynArray::arange(1.0, 1.3, 0.1, DType::F64) =>
            "float64 [4]: 1.0 1.1 1.2000000000000002 1.3000000000000003";
        DynArray::arange(0.1, 0.75, 0.1, DType::F32) =>
            "float32 [7]: 0.1 0.2 0.3 0.4 0.5 0.6 0.70000005";
        DynArray::arange(-0.0, 2.0, 1.0, DType::F64) => "float64 [2]: -0.0 1.0";
        DynArray::arange(-1e-3, 2.0, 0.7, DType::F32) => "float32 [3]: -0.001 0.699 1.3989999";
        DynArray::arange(0.5, 4.0, 1.2, DType::I64) => "int64 [3]: 0 1 2";
        DynArray::arange(0.0, 1e-300, 1e300, DType::F64) => "float64 [1]: 0.0";
    }
}

#[test]
fn linspace() {
    as_numpy! { ulps 0;
        DynArray::linspace(0.1, 0.9, 7, DType::F64) =>
            "float64 [7]: 0.1 0.23333333333333334 0.3666666666666667 0.5 0.6333333333333333 \
            0.7666666666666666 0.9";
        DynArray::linspace(1.0, -1.0, 4, DType::F32) =>
            "float32 [4]: 1.0 0.33333334 -0.33333334 -1.0";
        DynArray::linspace(-2.0, 3.0, 4, DType::I64) => "int64 [4]: -2 -1 1 3";
        DynArray::linspace(2.0, 3.0, 1, DType::F64) => "float64 [1]: 2.0";
        DynArray::linspace(2.0, 3.0, 0, DType::F64) => "float64 [0]:";
        DynArray::linspace(0.0, 1e-323, 6, DType::F64) =>
            "float64 [6]: 0.0 0.0 5e-324 5e-324 1e-323 1e-323";
    }
}

#[test]
fn constants() {
    as_numpy! { ulps 0;
        DynArray::zeros([2], DType::Bool) => "bool [2]: false false";
        DynArray::ones((1, 2), DType::U8) => "uint8 [1, 2]: 1 1";
        DynArray::full((), 0.1, DType::F32) => "float32 []: 0.1";
        DynArray::eye(3, DType::I8) => "int8 [3, 3]: 1 0 0 0 1 0 0 0 1";
        LazyArray::<f32>::eye(1) => "float32 [1, 1]: 1.0";
        LazyArray::from_fn([2, 3], |i| (10 * i[0] + i[1]) as u8).t() =>
            "uint8 [3, 2]: 0 10 1 11 2 12";
    }
}
