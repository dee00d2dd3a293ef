//! Users' functions on chunks, overlaps and lanes.

use std::sync::{Arc, Mutex};

use ndarray::{Array2, ArrayD, IxDyn, arr0, arr1};
use ndtile::ErrorKind;
use ndtile::prelude::*;

fn numbered(shape: &[usize]) -> ArrayD<i64> {
    let count = shape.iter().product::<usize>() as i64;
    ArrayD::from_shape_vec(IxDyn(shape), (0..count).collect()).unwrap()
}

#[test]
fn a_function_sees_whole_declared_chunks_under_any_slice() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let x = LazyArray::from_ndarray(numbered(&[10, 6])).rechunk([4, 3]).slice(s![1.., ..]);
    let y = x.map_blocks(move |block, place| {
        log.lock().unwrap().push((place.start().to_vec(), block.shape().to_vec()));
        Ok(&block - *block.first().unwrap())
    });
    assert_eq!(y.slice(s![2..4, 4]).compute().unwrap(), arr1(&[13, 1]).into_dyn());
    seen.lock().unwrap().sort();
    assert_eq!(*seen.lock().unwrap(), [(vec![0, 3], vec![3, 3]), (vec![3, 3], vec![4, 3])]);
}

#[test]
fn an_overlap_may_be_deeper_than_the_array() {
    // np.pad(np.arange(2), 3, mode), of which the first and last elements are kept.
    let ends = [
        (Boundary::constant(7), [7, 7, 7, 7]),
        (Boundary::Edge, [0, 0, 1, 1]),
        (Boundary::Reflect, [1, 0, 1, 0]),
        (Boundary::Symmetric, [1, 1, 0, 0]),
        (Boundary::Wrap, [1, 0, 1, 0]),
    ];
    for (boundary, [a, b, c, d]) in ends {
        let rows = LazyArray::<i64>::from_fn([2, 5], |index| index[0] as i64).rechunk([1, 2]);
        let y = rows.map_overlap([3, 3], boundary, |x, _| {
            Ok(&x.slice(s![..-6, 3..-3]) * 10 + x.slice(s![6.., 3..-3]))
        });
        let expected = Array2::from_shape_fn((2, 5), |(row, _)| [10 * a + c, 10 * b + d][row]);
        assert_eq!(y.compute().unwrap(), expected.into_dyn(), "{boundary:?}");
    }
}

#[test]
fn an_overlap_is_trimmed_and_stops_at_the_ends_without_a_boundary() {
    let x = LazyArray::<i64>::arange(0, 7, 1).rechunk([3]);
    let y = x.map_overlap([2], None, |x, _| Ok(&x * 10 + x.len() as i64));
    assert_eq!(y.compute().unwrap(), arr1(&[5, 15, 25, 36, 46, 56, 63]).into_dyn());
}

#[test]
fn lanes_come_whole_and_in_the_order_of_their_axes() {
    let values = numbered(&[3, 4, 5]);
    let x = LazyArray::from_ndarray(values.clone()).rechunk([1, 2, 2]);
    let weights = LazyArray::<u8>::full([5], 2);
    let same = Blocks::of((&x, &weights)).map_along([2, 0], [5, 3], |(x, weights), place| {
        Ok(&x * &weights.mapv(i64::from) + place.start()[1] as i64)
    });
    let expected = ArrayD::from_shape_fn(values.shape(), |i| 2 * values[&i] + i[1] as i64);
    assert_eq!(same.compute().unwrap(), expected);

    let ends = Blocks::of(vec![x.clone(), -&x])
        .map_along([0, 1], [2], |both, _| Ok(arr1(&[both[0][[0, 0]], both[1][[2, 3]]])));
    let expected = Array2::from_shape_fn((5, 2), |(k, end)| [k as i64, -55 - k as i64][end]);
    assert_eq!(ends.compute().unwrap(), expected.into_dyn());
}

#[test]
fn a_reduction_gets_the_states_of_its_chunks_in_order() {
    let x = LazyArray::from_ndarray(numbered(&[7, 3])).rechunk([3, 2]);
    let digits = Blocks::of(&x).reduce(
        keepdims(0),
        2,
        |x, _| {
            Ok(Array2::from_shape_fn((x.shape()[1], 2), |(j, k)| {
                [x[[0, j]], x.shape()[0] as i64][k]
            }))
        },
        |states| Ok(states.iter().fold(0, |digits, state| digits * 100 + state)),
    );
    let expected = ndarray::arr2(&[[309031801i64, 10310031901, 20311032001]]);
    assert_eq!(digits.compute().unwrap(), expected.into_dyn());
}

#[test]
fn a_failure_names_its_block_and_line() {
    let x = LazyArray::<u8>::zeros([4, 4]).rechunk([2, 4]);
    let (failed, line) = (x.map_blocks(fail_in_second_block), line!());
    let error = failed.compute().unwrap_err();
    assert!(error.cause().contains("no signal") && error.cause().contains("(2, 0)"), "{error}");
    assert_eq!(error.location().unwrap().line(), line);

    let panics = Blocks::of(&x).map_along(0, [], |x, _| Ok(arr0(x[9])));
    assert_eq!(panics.compute().unwrap_err().kind(), ErrorKind::Panic);
    let error = x.map_blocks(|x, _| Ok(x.t().to_owned())).compute().unwrap_err();
    assert!(error.cause().contains("shape (4, 2), not (2, 4)"), "{error}");
}

fn fail_in_second_block(
    block: ndarray::ArrayViewD<u8>,
    place: &ndtile::Place,
) -> ndtile::CallResult<ArrayD<u8>> {
    if place.start()[0] > 0 { Err("no signal".into()) } else { Ok(block.to_owned()) }
}

#[test]
fn declared_scratch_counts_against_the_limit() {
    let x = LazyArray::<u8>::zeros([4]);
    let y = Blocks::of(&x).scratch(9 << 20).map(|x, _| Ok(x.to_owned()));
    let runtime = Runtime::builder().memory("8MiB").build().unwrap();
    assert_eq!(y.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Memory);
}
