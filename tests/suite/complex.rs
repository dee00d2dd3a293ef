//! Complex arrays, against num-complex and ndarray.

use ndarray::{Array2, ArrayD, array};
use ndtile::ErrorKind;
use ndtile::prelude::*;

use crate::fixtures::runtime;

type C = Complex<f64>;

fn values(rows: usize, cols: usize) -> Array2<C> {
    let part = |seed: usize| (seed * 37 % 101) as f64 / 16.0 - 3.03125;
    Array2::from_shape_fn((rows, cols), |(i, j)| C::new(part(i * cols + j), part(i + j * 5 + 7)))
}

#[track_caller]
fn assert_close(found: ArrayD<C>, expected: ArrayD<C>) {
    assert_eq!(found.shape(), expected.shape());
    for (found, expected) in found.iter().zip(&expected) {
        assert!((found - expected).norm() <= 1e-12 * expected.norm(), "{found} is not {expected}");
    }
}

#[test]
fn dtypes_promote_as_in_numpy() {
    use DType::*;
    for (other, joint) in [(Bool, C64), (I16, C64), (I32, C128), (F32, C64), (F64, C128)] {
        assert_eq!((C64.promote(other), other.promote(C128)), (joint, C128));
        assert!(!other.holds(C64));
    }
    let weak = |dtype| (DynArray::ones([2], dtype) * C::I).dtype().unwrap();
    assert_eq!([U8, F32, F64, C64].map(weak), [C128, C64, C128, C64]);
    assert_eq!((DynArray::ones([2], C64) * 2.5).dtype().unwrap(), C64);
}

#[test]
fn views_move_whole_numbers() {
    let z = values(70, 45);
    let lazy = LazyArray::from_ndarray(z.clone()).rechunk([32, 20]);
    assert_eq!(lazy.t().compute().unwrap(), z.t().into_dyn());
    let stepped = lazy.slice(s![..;-3, ..;2]).t().compute().unwrap();
    assert_eq!(stepped, z.slice(s![..;-3, ..;2]).t().into_dyn());
    let narrow = lazy.cast::<Complex<f32>>().persist().unwrap();
    let mut out = Array2::zeros((45, 70));
    narrow.t().compute_into(&mut out).unwrap();
    assert_eq!(out, z.t().mapv(|z| Complex::new(z.re as f32, z.im as f32)));
    let filled = LazyArray::full([3, 40], C::new(1.0, -2.0));
    assert_eq!(filled.mapv(|z| z.im).sum().compute().unwrap(), -240.0);
}

#[test]
fn functions_agree_with_num_complex() {
    type Case = (fn(&LazyArray<C>) -> LazyArray<C>, fn(C) -> C);
    let cases: [Case; 10] = [
        (|z| C::I * z - z.conj(), |z| C::I * z - z.conj()),
        (|z| z / (z + C::new(0.5, 9.0)), |z| z / (z + C::new(0.5, 9.0))),
        (|z| z.powi(-5), |z| z.powi(-5)),
        (|z| z.pow(z), |z| z.powc(z)),
        (|z| z.sqrt(), C::sqrt),
        (|z| z.exp(), C::exp),
        (|z| z.ln(), C::ln),
        (|z| z.cos(), C::cos),
        (|z| z.tanh(), C::tanh),
        (|z| z.asin(), C::asin),
    ];
    let z = values(9, 33);
    for (lazy, plain) in cases {
        let found = lazy(&LazyArray::from_ndarray(z.clone())).compute().unwrap();
        assert_close(found, z.mapv(plain).into_dyn());
    }
}

#[test]
fn reductions_agree_with_loops_at_any_thread_count() {
    let z = values(60, 50);
    let lazy = LazyArray::from_ndarray(z.clone()).rechunk([7, 20]);
    for (threads, axis) in [(1, 0), (3, 0), (1, 1), (3, 1)] {
        let runtime = runtime(threads, "8MiB");
        let all = (lazy.sum_axis(axis), lazy.product_axis(axis), lazy.var_axis(axis, 0.0));
        let (sum, product, variance) = all.compute_on(&runtime).unwrap();
        let along = |of: fn(Vec<C>) -> C| z.map_axis(Axis(axis), |it| of(it.to_vec())).into_dyn();
        assert_close(sum, along(|lane| lane.iter().sum()));
        assert_close(product, along(|lane| lane.iter().product()));
        let spread = along(|lane| {
            let mean = lane.iter().sum::<C>() / lane.len() as f64;
            (lane.iter().map(|z| (z - mean).norm_sqr()).sum::<f64>() / lane.len() as f64).into()
        });
        assert_close(variance.mapv(C::from), spread);
    }
}

#[test]
fn a_product_does_not_overflow_on_the_way() {
    let (huge, tiny) = (C::new(0.0, 2f64.powi(900)), C::new(2f64.powi(-900), 0.0));
    let factors = LazyArray::from_ndarray(array![huge, huge, tiny, tiny]);
    assert_eq!(factors.product().compute().unwrap(), -C::ONE);
}

#[test]
fn what_needs_an_order_is_refused() {
    let z = DynArray::ones([3], DType::C64);
    for refused in [z.max(), z.argmin(), z.less(1), z.floor(), z.clip(0, 1), &z % 2, !&z, &z & 1] {
        let error = refused.dtype().unwrap_err();
        assert_eq!(error.kind(), ErrorKind::DType);
        assert!(error.to_string().contains("complex64; take `abs`"), "{error}");
    }
    assert!(LazyArray::<f64>::try_from(z).is_err());
}
