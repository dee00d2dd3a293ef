//! Reductions give the values and dtypes that NumPy 2 gave.

use ndtile::prelude::*;

use crate::numpy::{Inputs, as_numpy, inputs};

#[test]
fn each_reduction_treats_nan_as_its_name_says() {
    let Inputs { m, .. } = inputs();
    as_numpy! { ulps 4;
        m.sum() => "float64 []: NaN";
        m.sum_axis(1) => "float64 [2]: 5.0 NaN";
        m.product() => "float64 []: NaN";
        m.product_axis(1) => "float64 [2]: 3.0 NaN";
        m.mean() => "float64 []: NaN";
        m.mean_axis(1) => "float64 [2]: 1.6666666666666667 NaN";
        m.min() => "float64 []: NaN";
        m.min_axis(1) => "float64 [2]: 1.0 NaN";
        m.max() => "float64 []: NaN";
        m.max_axis(1) => "float64 [2]: 3.0 NaN";
        m.argmin() => "int64 []: 3";
        m.argmin_axis(1) => "int64 [2]: 1 0";
        m.argmax() => "int64 []: 3";
        m.argmax_axis(1) => "int64 [2]: 0 0";
        m.nansum() => "float64 []: 8.0";
        m.nansum_axis(1) => "float64 [2]: 5.0 3.0";
        m.nanprod() => "float64 []: -30.0";
        m.nanprod_axis(1) => "float64 [2]: 3.0 -10.0";
        m.nanmean() => "float64 []: 1.6";
        m.nanmean_axis(1) => "float64 [2]: 1.6666666666666667 1.5";
        m.nanmin() => "float64 []: -2.0";
        m.nanmin_axis(1) => "float64 [2]: 1.0 -2.0";
        m.nanmax() => "float64 []: 5.0";
        m.nanmax_axis(1) => "float64 [2]: 3.0 5.0";
        m.nanargmin() => "int64 []: 5";
        m.nanargmin_axis(1) => "int64 [2]: 1 2";
        m.nanargmax() => "int64 []: 4";
        m.nanargmax_axis(1) => "int64 [2]: 0 1";
        m.any() => "bool []: true";
        m.any_axis(1) => "bool [2]: true true";
        m.all() => "bool []: true";
        m.all_axis(1) => "bool [2]: true true";
        m.count_nonzero() => "int64 []: 6";
        m.count_nonzero_axis(1) => "int64 [2]: 3 3";
        m.var(0.0) => "float64 []: NaN";
        m.var_axis(1, 1.0) => "float64 [2]: 1.3333333333333335 NaN";
        m.std(0.0) => "float64 []: NaN";
        m.std_axis(1, 1.0) => "float64 [2]: 1.1547005383792517 NaN";
        m.nanvar(0.0) => "float64 []: 5.4399999999999995";
        m.nanvar_axis(1, 1.0) => "float64 [2]: 1.3333333333333335 24.5";
        m.nanstd(0.0) => "float64 []: 2.33238075793812";
        m.nanstd_axis(1, 1.0) => "float64 [2]: 1.1547005383792517 4.949747468305833";
    }
}

#[test]
fn narrow_types_widen() {
    let Inputs { b, u8, i8, u16, i32, f32, .. } = inputs();
    as_numpy! { ulps 1;
        u8.sum() => "uint64 []: 458";
        i8.product() => "int64 []: 0";
        u16.product() => "uint64 []: 24";
        b.sum() => "int64 []: 2";
        b.mean() => "float64 []: 0.5";
        i8.var(0.0) => "float64 []: 6531.6875";
        f32.mean() => "float32 []: 1.525";
        u8.max() => "uint8 []: 255";
        b.argmin() => "int64 []: 1";
        i32.nansum() => "int64 []: 2147483647";
    }
}

#[test]
fn axes_have_many_spellings() {
    let Inputs { u8, k, .. } = inputs();
    as_numpy! { ulps 0;
        k.sum_axis(-1) => "int64 [2, 3]: 6 22 38 54 70 86";
        k.sum_axis(Axis(1)) => "int64 [2, 4]: 12 15 18 21 48 51 54 57";
        k.sum_axis([2, 0]) => "int64 [3]: 60 92 124";
        k.max_axis(vec![0usize, 1]) => "int64 [4]: 20 21 22 23";
        k.sum_axis(keepdims([0, -1])) => "int64 [1, 3, 1]: 60 92 124";
        k.argmax_axis(keepdims(..)) => "int64 [1, 1, 1]: 23";
        u8.sum_axis([0; 0]) => "uint64 [4]: 0 3 200 255";
        k.sum().mean() => "float64 []: 276.0";
    }
}

#[test]
fn empty_axes_give_identities() {
    let Inputs { none, .. } = inputs();
    as_numpy! { ulps 0;
        none.sum_axis(0) => "float64 [2]: 0.0 0.0";
        none.product() => "float64 []: 1.0";
        none.mean_axis(0) => "float64 [2]: NaN NaN";
        none.max_axis(1) => "float64 [0]:";
        none.any_axis(0) => "bool [2]: false false";
        none.all_axis(0) => "bool [2]: true true";
        none.all_axis(1) => "bool [0]:";
        none.count_nonzero() => "int64 []: 0";
    }
}
