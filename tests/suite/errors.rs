//! Bad input gives an error that names the operation, the caller's line and the cause.

use ndtile::ErrorKind::{self, DType as Type, Io, Panic, Shape, Value};
use ndtile::prelude::*;

/// The call at fault must be on the line of this one.
#[track_caller]
fn blames<T>(result: ndtile::Result<T>, kind: ErrorKind, operation: &str, cause: &str) {
    let Err(error) = result else { panic!("{operation} gave no error") };
    let here = std::panic::Location::caller();
    let place = format!("{operation} at {}:{}: ", here.file(), here.line());
    assert!(error.to_string().starts_with(&place), "{error}");
    assert!(error.cause().contains(cause), "{error}");
    assert_eq!(error.kind(), kind, "{error}");
}

#[test]
fn bad_shapes() {
    let (x, y) = (LazyArray::<f64>::ones([3, 4]), LazyArray::<f64>::ones([5]));
    blames((&x + &y).shape(), Shape, "add", "shapes (3, 4) and (5,) do not broadcast");
    blames((2.0 * (&x / &y).t()).sum().compute(), Shape, "divide", "(3, 4) and (5,)");
    blames(x.logaddexp(&y).shape(), Shape, "logaddexp", "do not broadcast");
    blames(x.zip_with(&y, f64::max).shape(), Shape, "zip_with", "do not broadcast");
    blames(x.broadcast([4]).shape(), Shape, "broadcast", "(3, 4) does not broadcast to (4,)");
    blames(x.broadcast([usize::MAX, 3, 4]).shape(), Shape, "broadcast", "limit");
    blames(x.rechunk([0, 2]).shape(), Shape, "rechunk", "chunk (0, 2)");
    blames(x.rechunk([2]).shape(), Shape, "rechunk", "each axis of (3, 4)");
    blames(x.slice(s![..0, ..]).max().compute(), Shape, "max", "axis 0 of shape (0, 4) is empty");
    blames(LazyArray::<u8>::zeros([usize::MAX; 2]).shape(), Shape, "zeros", "limit");
    blames(x.compute_into(&mut ndarray::Array::zeros(12)), Shape, "compute_into", "(12,)");
}

#[test]
fn bad_axes_and_indices() {
    let x = LazyArray::<f64>::ones([3, 4]);
    blames(x.sum_axis(2).shape(), Shape, "sum_axis", "axis 2 is out of range for rank 2");
    blames(x.flip(isize::MIN).shape(), Shape, "flip", "out of range");
    blames(x.flip(usize::MAX).shape(), Shape, "flip", "out of range");
    blames(x.mean_axis([0, -2]).shape(), Shape, "mean_axis", "axis 0 is named twice");
    blames(x.permuted_axes([1]).shape(), Shape, "permuted_axes", "every axis");
    blames(x.remove_axis(0).shape(), Shape, "remove_axis", "length 1");
    blames(x.insert_axis(Vec::from_iter(0..70)).shape(), Shape, "insert_axis", "limit of 64");
    blames(x.index([Index::NewAxis; 70]).shape(), Shape, "index", "limit of 64");
    blames(x.slice(s![..4, ..]).shape(), Shape, "slice", "bound 4 is out of range for axis 0");
    blames(x.slice(s![.., -5..]).shape(), Shape, "slice", "bound -5 is out of range for axis 1");
    blames(x.slice(s![..]).shape(), Shape, "slice", "shape (3, 4)");
    blames(x.index([Index::At(isize::MIN)]).shape(), Shape, "index", "out of range");
    blames(x.index([Index::At(0); 3]).shape(), Shape, "index", "3 axes");
    blames(x.index([Index::Ellipsis; 2]).shape(), Shape, "index", "one ellipsis");
    let stuck = Index::Slice { start: None, stop: None, step: 0 };
    blames(x.index([stuck]).shape(), Value, "index", "step");
}

#[test]
fn bad_dtypes_and_numbers() {
    let [flags, bytes, floats] = [DType::Bool, DType::U8, DType::F64].map(|d| DynArray::ones(3, d));
    blames((&flags - &flags).shape(), Type, "subtract", "not defined for bool");
    blames((!&floats).shape(), Type, "invert", "not defined for float64");
    blames((&bytes + 256).shape(), Value, "add", "256 is out of range for uint8");
    blames((-1 * &bytes).shape(), Value, "multiply", "-1 is out of range for uint8");
    blames(bytes.astype(DType::I8).pow(-1).shape(), Value, "pow", "negative powers");
    blames(DynArray::full(3, -1, DType::U8).shape(), Value, "full", "out of range");
    blames(DynArray::random(3, 0, DType::I8).shape(), Type, "random", "int8");
    blames(LazyArray::<u8>::integers(3, 0, 257, 0).shape(), Value, "integers", "0..257");
    blames(LazyArray::<u8>::integers(3, 4, 4, 0).shape(), Value, "integers", "empty");
    blames(LazyArray::arange(0, 5, 0).shape(), Value, "arange", "no finite length");
    blames(LazyArray::arange(0.0, f64::NAN, 1.0).shape(), Value, "arange", "no finite length");
    blames(LazyArray::arange(0.0, 1e300, 1.0).shape(), Shape, "arange", "limit");
    blames(LazyArray::<f32>::try_from(floats), Type, "try_from", "cast::<f32>()");
}

#[test]
fn bad_paths() {
    let folder = tempfile::tempdir().unwrap();
    let x = LazyArray::<f64>::ones([3]);
    blames(DynArray::open(folder.path().join("absent.npy")), Io, "open", "absent.npy");
    blames(x.save(folder.path().join("x.txt")).compute(), Value, "save", "x.txt");
    let path = folder.path().join("x.npy");
    x.save(&path).compute().unwrap();
    blames(LazyArray::<f32>::open(&path), Type, "open", "DynArray::open(..)?.cast::<f32>()");
}

#[test]
fn failures_while_running_leave_the_runtime_usable() {
    let runtime = Runtime::builder().threads(2).build().unwrap();
    let x = LazyArray::<i64>::arange(0, 200_000, 1);
    let picky = |n| if n == 150_000 { panic!("bad element") } else { n };
    blames(x.mapv(picky).sum().compute_on(&runtime), Panic, "mapv", "bad element");
    blames((&x + i64::MAX / 2).sum().compute_on(&runtime), Value, "sum", "overflow");
    assert_eq!(x.sum().compute_on(&runtime).unwrap(), 199_999 * 100_000);
}
