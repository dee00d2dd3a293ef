//! Folds that share out each class on its own.
//!
//! With the rows sorted by class, a fold takes as many of each as every `n_splits`th row would give it.
//! So the folds' sizes differ by at most one, and so do their counts of any class.

use std::ops::Range;

use super::{KFold, Split};
use crate::array::DynArray;
use crate::compute::Compute;
use crate::kernel::linalg::draw::Draws;
use crate::ml::fitting::invalid;
use crate::ml::inputs::labels;
use crate::types::{DType, Origin, Result};

pub(super) fn splits(cv: &KFold, x: &DynArray, y: &DynArray, at: Origin) -> Result<Vec<Split>> {
    let folds = fold_of_each_row(cv.clone(), &labels(y, at)?.kept()?, at)?;
    let split = |fold: usize| {
        let rows = [folds.not_equal(fold), folds.equal(fold)].map(|mask| mask.flatnonzero());
        // Found now, so that no fit finds them within its own share of the limit.
        rows.iter().try_for_each(|it| it.shape().map(drop))?;
        Ok(Split::new(x, y, |array, is_test| array.rows_at(&rows[usize::from(is_test)], at)))
    };
    (0..cv.n_splits).map(split).collect()
}

fn fold_of_each_row(cv: KFold, labels: &DynArray, at: Origin) -> Result<DynArray> {
    let counts = labels.cast::<i64>().unique_counts().1.compute()?;
    if counts.iter().all(|&count| (count as usize) < cv.n_splits) {
        return Err(invalid(format!(
            "no class has a sample for each of the {} folds",
            cv.n_splits
        )));
    }
    let mut bounds = vec![0];
    counts.iter().for_each(|&count| bounds.push(bounds[bounds.len() - 1] + count as usize));
    let ranks = labels.argsort(0).argsort(0);
    let folds = DynArray::map_strips(&[&ranks], DType::I64, at, move |inputs, out| {
        let out = bytemuck::cast_slice_mut::<u8, u64>(out).iter_mut();
        for (slot, &rank) in out.zip(bytemuck::cast_slice::<u8, u64>(inputs[0])) {
            let next = bounds.partition_point(|&bound| bound <= rank as usize);
            *slot = fold(&cv, rank as usize, bounds[next - 1]..bounds[next]) as u64;
        }
        Ok(())
    });
    folds.kept()
}

/// The fold of the row that has `rank` in the sorted labels, where its `class` has those ranks.
fn fold(cv: &KFold, rank: usize, class: Range<usize>) -> usize {
    let (folds, within) = (cv.n_splits, rank - class.start);
    if cv.shuffle {
        let run = rank - within % folds;
        let is_whole = run + folds <= class.end;
        let turn = if is_whole { Draws::new(cv.random_state).below(run, folds) } else { 0 };
        return (rank + turn) % folds;
    }
    let below = |end: usize, fold: usize| (end + folds - 1 - fold) / folds;
    let ends = (0..folds).scan(0, |end, fold| {
        *end += below(class.end, fold) - below(class.start, fold);
        Some(*end)
    });
    ends.take_while(|&end| end <= within).count()
}
