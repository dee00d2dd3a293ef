//! Tables as arrays, and arrays as tables.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ndtile::ErrorKind;
use ndtile::ndarray::array;
use ndtile::prelude::*;

use super::{floats, frame, integers, lines, runtime, texts};

#[test]
fn a_table_is_read_once_and_only_when_its_array_is_needed() {
    let seen = Arc::new(AtomicUsize::new(0));
    let (numbers, counter) = (frame([("n", integers(0..300_000))]), seen.clone());
    let counted = numbers.map_partitions(numbers.schema().unwrap(), move |batch| {
        counter.fetch_add(batch.num_rows(), Relaxed);
        Ok(batch)
    });
    let x = counted.filter((col("n") % 3).eq(0)).to_array("n").cast::<i64>();
    let (steps, total) = ((x.slice(s![1..]) - x.slice(s![..-1])).max(), (&x - x.min()).sum());
    assert_eq!(seen.load(Relaxed), 0);
    let (steps, total, count) =
        (steps, total, numbers.count()).compute_on(&runtime(3, "2MiB")).unwrap();
    assert_eq!((steps, total, count), (3, (0..300_000).step_by(3).sum(), 300_000));
    assert_eq!((x.shape().unwrap(), seen.load(Relaxed)), (&[100_000][..], 300_000));
}

#[test]
fn columns_take_a_common_dtype_and_nulls_become_nan() {
    let table = frame([
        ("a", integers([1, 2])),
        ("b", integers([None, Some(4)])),
        ("c", floats([0.5, 1.5])),
        ("d", texts(["x", "y"])),
    ]);
    let matrix = table.to_matrix(["a", "c"]).compute().unwrap().into_array::<f64>().unwrap();
    assert_eq!(matrix, array![[1.0, 0.5], [2.0, 1.5]].into_dyn());
    assert_eq!(table.to_array("a").dtype().unwrap(), DType::I64);
    let gaps = table.to_array("b").compute().unwrap().into_array::<f64>().unwrap();
    assert!(gaps[0].is_nan() && gaps[1] == 4.0);
    let truths = table.to_array(col("a").gt(1)).compute().unwrap().into_array::<bool>().unwrap();
    assert_eq!(truths, array![false, true].into_dyn());
    assert_eq!(table.head(0).to_matrix(["a", "b"]).shape().unwrap(), [0, 2]);
    assert_eq!(table.to_array("d").compute().unwrap_err().kind(), ErrorKind::DType);
}

#[test]
fn arrays_become_columns_at_any_size() {
    let matrix = DynArray::from_ndarray(array![[1u8, 2], [3, 4], [5, 6]]);
    assert_eq!(
        lines(&LazyFrame::from_matrix(&matrix, ["a", "b"]).compute().unwrap()),
        ["1,2", "3,4", "5,6"]
    );
    let n = DynArray::arange(0, 1_000_000, 1, DType::I64);
    let table = LazyFrame::from_arrays([("n", n.clone()), ("is_odd", (&n % 2).equal(1))]);
    let total =
        table.filter("is_odd").select([col("n").sum()]).compute_on(&runtime(2, "4MiB")).unwrap();
    assert_eq!(lines(&total), ["250000000000"]);
    let ragged = LazyFrame::from_arrays([("n", n), ("m", matrix)]);
    assert_eq!(ragged.compute().unwrap_err().kind(), ErrorKind::Shape);
}

#[test]
fn a_long_chain_on_an_unread_array_does_not_recurse() {
    let x = (0..50_000).fold(frame([("n", integers([1]))]).to_array("n"), |x, _| x + 1);
    assert_eq!(x.cast::<i64>().sum().compute().unwrap(), 50_001);
}
