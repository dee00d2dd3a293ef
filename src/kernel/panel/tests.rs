//! Copies against a plain double loop.

use super::{Panel, copy};
use crate::kernel::simd::Isa;

/// Strides at which no two elements coincide: by rows and by columns, with gaps and backwards.
fn distinct_layouts(rows: isize, cols: isize) -> Vec<(isize, isize)> {
    let by_rows = |length: isize| {
        let gapped = [1, -1, 2, 3, 4, -5].map(|step: isize| (length * step.abs() + 3, step));
        gapped.into_iter().chain([(length, 1), (-length, -1), (-length - 1, 1), (length * 2, 2)])
    };
    by_rows(cols).chain(by_rows(rows).map(|(row, col)| (col, row))).collect()
}

/// The index of element `(0, 0)`, and the length of a buffer with a margin on both sides.
fn extent(shape: (isize, isize), strides: (isize, isize)) -> (isize, usize) {
    let reaches = [(shape.0 - 1).max(0) * strides.0, (shape.1 - 1).max(0) * strides.1];
    let origin = 8 - reaches[0].min(0) - reaches[1].min(0);
    (origin, (17 + reaches[0].abs() + reaches[1].abs()) as usize)
}

fn check(
    size: usize,
    shape: (isize, isize),
    from: (isize, isize),
    to: (isize, isize),
    noise: &[u8],
) {
    let ((from_origin, from_length), (to_origin, to_length)) =
        (extent(shape, from), extent(shape, to));
    let source = &noise[1..][..from_length * size];
    let mut expected = vec![0xee; to_length * size];
    for row in 0..shape.0 {
        for col in 0..shape.1 {
            let read = (from_origin + row * from.0 + col * from.1) as usize * size;
            let written = (to_origin + row * to.0 + col * to.1) as usize * size;
            expected[written..][..size].copy_from_slice(&source[read..][..size]);
        }
    }
    for isa in Isa::available() {
        let mut actual = vec![0xee; expected.len()];
        let panel = |base: *mut u8, origin: isize, (row_stride, col_stride)| Panel {
            ptr: base.wrapping_add(origin as usize * size),
            row_stride,
            col_stride,
        };
        let from_panel = panel(source.as_ptr().cast_mut(), from_origin, from);
        let to_panel = panel(actual.as_mut_ptr(), to_origin, to);
        // SAFETY: `extent` sized both buffers.
        unsafe { copy(isa, size, from_panel, to_panel, shape.0 as usize, shape.1 as usize) };
        assert!(actual == expected, "{isa:?}, size {size}, shape {shape:?}, {from:?} to {to:?}");
    }
}

fn noise() -> Vec<u8> {
    (0..1u64 << 19).map(|index| (rand_philox::splitmix64(index) >> 56) as u8).collect()
}

#[test]
fn every_pair_of_layouts_copies_its_elements_and_no_others() {
    let noise = noise();
    let shapes =
        [(0, 5), (5, 0), (1, 1), (1, 70), (2, 67), (300, 3), (4, 45), (7, 9), (37, 67), (530, 8)];
    for size in [1, 2, 4, 8, 16] {
        for shape in shapes {
            let layouts = distinct_layouts(shape.0, shape.1);
            for &from in layouts.iter().chain(&[(0, 0), (0, 1), (1, 0), (0, -2), (1, 1), (0, 9)]) {
                layouts.iter().for_each(|&to| check(size, shape, from, to, &noise));
            }
        }
    }
}

#[test]
fn contiguous_rows_of_every_length() {
    let noise = noise();
    for cols in (1..200).chain(1020..1030) {
        check(1, (3, cols), (cols + 5, 1), (cols + 2, 1), &noise);
    }
}

#[test]
fn transposes_of_every_small_shape() {
    let noise = noise();
    for size in [1, 2, 4, 8, 16] {
        for (rows, cols) in (1..35).flat_map(|rows| (1..35).map(move |cols| (rows, cols))) {
            check(size, (rows, cols), (1, 64), (cols + 1, 1), &noise);
        }
    }
}
