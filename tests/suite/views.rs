//! Views pick the elements that NumPy 2 picked, and `slice` those that ndarray picks.

use ndtile::prelude::*;

use crate::numpy::{Inputs, as_numpy, inputs};

fn range(start: Option<isize>, stop: Option<isize>, step: isize) -> Index {
    Index::Slice { start, stop, step }
}

#[test]
fn python_slices_clamp_and_reverse() {
    let Inputs { k, r, .. } = inputs();
    as_numpy! { ulps 0;
        r.index([range(Some(-11), Some(-7), -2)]) => "int64 [0]:";
        r.index([range(Some(0), None, -1)]) => "int64 [1]: 0";
        r.index([range(None, None, -3)]) => "int64 [4]: 9 6 3 0";
        r.index([range(Some(7), Some(2), -2)]) => "int64 [3]: 7 5 3";
        r.index([range(Some(2), Some(7), -1)]) => "int64 [0]:";
        r.index([range(Some(-100), Some(100), 4)]) => "int64 [3]: 0 4 8";
        r.index([range(Some(100), Some(-100), -4)]) => "int64 [3]: 9 5 1";
        r.index([range(None, Some(-1), -1)]) => "int64 [0]:";
        r.index([range(Some(8), Some(3), 1)]) => "int64 [0]:";
        r.index([range(Some(isize::MIN), Some(isize::MAX), isize::MAX)]) => "int64 [1]: 0";
        r.index([range(Some(isize::MAX), Some(isize::MIN), isize::MIN)]) => "int64 [1]: 9";
        r.index([range(Some(isize::MAX), Some(isize::MIN), -5)]) => "int64 [2]: 9 4";
        r.index([range(Some(isize::MIN), None, -1)]) => "int64 [0]:";
        r.rechunk([5]).index([range(None, None, 2)]) => "int64 [5]: 0 2 4 6 8";
        k.index([Index::At(-1), (1..).into()]) => "int64 [2, 4]: 16 17 18 19 20 21 22 23";
        k.index([Index::Ellipsis, Index::NewAxis, Index::At(2)]) =>
            "int64 [2, 3, 1]: 2 6 10 14 18 22";
        k.index([1.into(), 2.into(), Index::Ellipsis, 3.into()]) => "int64 []: 23";
    }
}

#[test]
fn axes_move() {
    let Inputs { u8, m, k, none, .. } = inputs();
    as_numpy! { ulps 0;
        m.t() => "float64 [3, 2]: 3.0 NaN 1.0 5.0 1.0 -2.0";
        k.permuted_axes([1, -1, 0]) =>
            "int64 [3, 4, 2]: 0 12 1 13 2 14 3 15 4 16 5 17 6 18 7 19 8 20 9 21 10 22 11 23";
        k.swap_axes(0, -2) =>
            "int64 [3, 2, 4]: 0 1 2 3 12 13 14 15 4 5 6 7 16 17 18 19 8 9 10 11 20 21 22 23";
        m.flip(1) => "float64 [2, 3]: 1.0 1.0 3.0 -2.0 5.0 NaN";
        m.flip(..) => "float64 [2, 3]: -2.0 5.0 NaN 1.0 1.0 3.0";
        none.flip(..) => "float64 [0, 2]:";
        u8.insert_axis(1).broadcast([1, 4, 2]) => "uint8 [1, 4, 2]: 0 0 3 3 200 200 255 255";
        u8.insert_axis([0, -1]) => "uint8 [1, 4, 1]: 0 3 200 255";
        u8.insert_axis([0, -1]).remove_axis(0) => "uint8 [4, 1]: 0 3 200 255";
        u8.insert_axis([0, -1]).squeeze() => "uint8 [4]: 0 3 200 255";
    }
}

#[test]
fn slice_is_ndarrays_for_every_bound_and_step() {
    let eager = ndarray::Array1::from_iter(0..5i64);
    let lazy = LazyArray::from_ndarray(eager.clone());
    for (start, end) in (-5..=5).flat_map(|start| (-5..=5).map(move |end| (start, end))) {
        for step in [-7, -2, -1, 1, 3] {
            let items = s![NewAxis, ndarray::Slice::new(start, Some(end), step)];
            let expected = eager.slice(items).into_dyn();
            assert_eq!(lazy.slice(items).compute().unwrap(), expected, "{start}..{end};{step}");
        }
    }
}

#[test]
fn chunks_follow_operations() {
    let x = LazyArray::<f64>::ones([100, 60]).rechunk([10, 1000]);
    let row = LazyArray::<f64>::ones([60]).rechunk([7]);
    let chunks = |array: LazyArray<f64>| array.chunks().unwrap();
    assert_eq!(chunks(x.t()), [60, 10]);
    assert_eq!(chunks(x.slice(s![..;2, ..8])), [5, 8]);
    assert_eq!(chunks(2.0 * &x + &row), [10, 60]);
    assert_eq!(chunks(&row + &x), [10, 7]);
    assert_eq!(chunks(x.sum_axis(keepdims(1))), [10, 1]);
    assert_eq!(chunks(LazyArray::zeros([4096, 4096])), [128, 4096]);
    let shown = "LazyArray(shape=(100, 60), dtype=float64, chunks=(10, 60), bytes=46.9 KiB)";
    assert_eq!(x.to_string(), shown);
}
