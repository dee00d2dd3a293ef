//! LU and Cholesky factors, a panel of columns at a time. faer factors each panel, and the later
//! columns take account of it in blocks, which a [`Crew`] shares.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use faer::dyn_stack::{MemStack, StackReq};
use faer::linalg::cholesky::llt::factor as llt;
use faer::linalg::lu::partial_pivoting::factor as lu;
use faer::linalg::matmul::matmul_with_conj;
use faer::linalg::triangular_solve as triangular;
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::traits::ComplexField;
use faer::{Accum, Conj, MatMut, MatRef, Par, Spec};

use super::crew::Crew;
use crate::kernel::linalg::field::Field;
use crate::types::{Error, ErrorKind, Result};

/// The columns of a panel or a block: a multiple of those that a product takes at once.
const BLOCK: usize = 96;
/// The right-hand sides that are solved together.
const SIDES_BLOCK: usize = 144;

/// Each block of `width` columns, and the number of its first.
fn blocks<T>(matrix: MatMut<'_, T>, width: usize) -> impl Iterator<Item = (usize, MatMut<'_, T>)> {
    let (firsts, mut left) = ((0..matrix.ncols()).step_by(width), Some(matrix));
    firsts.map_while(move |first| {
        let width = width.min(left.as_ref()?.ncols());
        let (block, rest) = left.take()?.split_at_col_mut(width);
        left = Some(rest);
        Some((first, block))
    })
}

/// Calls `factor` with each panel, and `update` with that, what it gave and each later block. All
/// come with the number of their first column. The next panel is factored as soon as it is updated.
fn by_panels<T: Field, F: Send + Sync>(
    crew: &Crew,
    matrix: MatMut<T>,
    mut factor: impl FnMut(usize, MatMut<T>) -> Result<F> + Send,
    update: impl Fn((usize, MatRef<T>), &F, (usize, MatMut<T>)) + Sync,
) -> Result<()> {
    let side = matrix.ncols();
    let (mut panel, mut rest) = matrix.split_at_col_mut(BLOCK.min(side));
    let mut outcome = factor(0, panel.rb_mut())?;
    for next in (BLOCK..side).step_by(BLOCK) {
        let (done, mut ahead) = ((next - BLOCK, panel.rb()), None);
        let mut leader = Some((&mut factor, &mut ahead));
        let pieces = blocks(rest.rb_mut(), BLOCK).map(|block| (block, leader.take()));
        crew.for_each(pieces, |((first, mut block), leader)| {
            update(done, &outcome, (next + first, block.rb_mut()));
            if let Some((factor, ahead)) = leader {
                *ahead = Some(factor(next, block));
            }
        });
        outcome = ahead.expect("the first block leads")?;
        (panel, rest) = rest.split_at_col_mut(BLOCK.min(side - next));
    }
    Ok(())
}

fn subtract_product<T: Field + ComplexField>(
    out: MatMut<T>,
    left: MatRef<T>,
    right: MatRef<T>,
    conj: Conj,
) {
    matmul_with_conj(out, Accum::Add, left, Conj::No, right, conj, T::real_number(-1.0), Par::Seq);
}

pub(super) fn cholesky_scratch<T: ComplexField>(side: usize) -> StackReq {
    llt::cholesky_in_place_scratch::<T>(side.min(BLOCK), Par::Seq, Spec::default())
}

/// Replaces the lower triangle of a row-major matrix by its factor, and spoils the rest.
pub(super) fn cholesky<T: Field + ComplexField>(
    crew: &Crew,
    matrix: &mut [T],
    side: usize,
    stack: &mut MemStack,
) -> Result<()> {
    let factor = |first: usize, panel: MatMut<T>| {
        let width = panel.ncols();
        let (mut corner, below) = panel.get_mut(first.., ..).split_at_row_mut(width);
        let plain = llt::LltRegularization::default();
        llt::cholesky_in_place(corner.rb_mut(), plain, Par::Seq, stack, Spec::default())
            .map_err(|_| Error::new(ErrorKind::Value, "the matrix is not positive definite"))?;
        let below = below.transpose_mut();
        triangular::solve_lower_triangular_in_place_with_conj(
            corner.rb(),
            Conj::Yes,
            below,
            Par::Seq,
        );
        Ok(())
    };
    let matrix = MatMut::from_row_major_slice_mut(matrix, side, side);
    by_panels(crew, matrix, factor, |(_, panel), (), (first, block)| {
        let beside = panel.subrows(first, block.ncols()).transpose();
        subtract_product(block.get_mut(first.., ..), panel.get(first.., ..), beside, Conj::Yes);
    })
}

pub(super) fn solve_scratch<T: ComplexField>(side: usize) -> StackReq {
    lu::lu_in_place_scratch::<usize, T>(side, side, Par::Seq, Spec::default())
        .and(StackReq::new::<usize>(3 * side))
}

/// Swaps each row from `first` on with the one that `pivots` names.
fn swap_rows<T>(block: MatMut<T>, first: usize, pivots: &[usize]) {
    for column in block.col_iter_mut() {
        let column = column.try_as_col_major_mut().expect("columns are contiguous").as_slice_mut();
        (first..).zip(pivots).for_each(|(row, &pivot)| column.swap(row, pivot));
    }
}

/// Replaces a column-major matrix by the factors of its rows, once those are swapped by `pivots`.
fn lu<T: Field + ComplexField>(
    crew: &Crew,
    mut matrix: MatMut<T>,
    pivots: &mut [usize],
    orders: &mut [usize],
    stack: &mut MemStack,
) -> Result<()> {
    let factor = |first: usize, panel: MatMut<T>| {
        let (width, panel) = (panel.ncols(), panel.get_mut(first.., ..));
        let (forward, backward) = orders[..2 * panel.nrows()].split_at_mut(panel.nrows());
        lu::lu_in_place(panel, forward, backward, Par::Seq, stack, Spec::default());
        let mut own = [0; BLOCK];
        for (row, pivot) in own[..width].iter_mut().enumerate() {
            // Earlier swaps may have moved the row that comes here.
            let mut from = forward[row];
            while from < row {
                from = forward[from];
            }
            *pivot = first + from;
        }
        pivots[first..][..width].copy_from_slice(&own[..width]);
        Ok(own)
    };
    by_panels(crew, matrix.rb_mut(), factor, |(first, panel), pivots, (_, mut block)| {
        swap_rows(block.rb_mut(), first, pivots);
        let (corner, below) = panel.get(first.., ..).split_at_row(BLOCK);
        let (mut upper, lower) = block.get_mut(first.., ..).split_at_row_mut(BLOCK);
        triangular::solve_unit_lower_triangular_in_place(corner, upper.rb_mut(), Par::Seq);
        subtract_product(lower, below, upper.rb(), Conj::No);
    })?;
    let earlier = blocks(matrix, BLOCK).filter(|(first, _)| first + BLOCK < pivots.len());
    crew.for_each(earlier, |(first, block)| {
        swap_rows(block, first + BLOCK, &pivots[first + BLOCK..])
    });
    Ok(())
}

/// A pivot within the rounding error of the sum that gave it is zero, however the matrix is scaled.
fn are_sound<T: Field>(crew: &Crew, factors: MatRef<T>) -> bool {
    let (side, are_sound) = (factors.nrows(), AtomicBool::new(true));
    crew.for_each((0..side).step_by(BLOCK).rev(), |first| {
        let is_sound = |at: usize| {
            let terms =
                (0..at).map(|k| (factors[(at, k)] * factors[(k, at)]).magnitude() * f64::EPSILON);
            factors[(at, at)].magnitude() > terms.sum::<f64>() * side as f64
        };
        are_sound.fetch_and((first..side.min(first + BLOCK)).all(is_sound), Relaxed);
    });
    are_sound.into_inner()
}

/// Replaces the right-hand sides in `result` by the solutions, and spoils `matrix`. Both are row-major.
pub(super) fn solve<T: Field + ComplexField>(
    crew: &Crew,
    matrix: &mut [T],
    side: usize,
    result: &mut [T],
    stack: &mut MemStack,
) -> Result<()> {
    // faer is faster on columns, so it factors the transpose.
    let mut factors = MatMut::from_column_major_slice_mut(matrix, side, side);
    let (mut orders, stack) = stack.make_with(3 * side, |_| 0usize);
    let (pivots, orders) = orders.split_at_mut(side);
    lu(crew, factors.rb_mut(), pivots, orders, stack)?;
    if !are_sound(crew, factors.rb()) {
        let cause =
            "the matrix is singular to working precision; lstsq gives a least-squares solution";
        return Err(Error::new(ErrorKind::Value, cause));
    }
    let (factors, width) = (factors.rb().transpose(), result.len() / side);
    let sides = MatMut::from_row_major_slice_mut(&mut *result, side, width);
    crew.for_each(blocks(sides, SIDES_BLOCK), |(_, mut sides)| {
        // Leading rows of zeros stay so, which saves a third of the work on an identity.
        let is_zero = |&row: &usize| sides.rb().row(row).iter().all(|&it| it == T::default());
        let zeros = (0..side).take_while(is_zero).count();
        let (lower, rest) = (factors.get(zeros.., zeros..), sides.rb_mut().get_mut(zeros.., ..));
        triangular::solve_lower_triangular_in_place(lower, rest, Par::Seq);
        triangular::solve_unit_upper_triangular_in_place(factors, sides, Par::Seq);
    });
    for (row, &pivot) in pivots.iter().enumerate().rev().filter(|(row, pivot)| row < *pivot) {
        let (early, late) = result.split_at_mut(pivot * width);
        early[row * width..][..width].swap_with_slice(&mut late[..width]);
    }
    Ok(())
}
