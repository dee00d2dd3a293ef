//! Splits samples into a training and a test set.
//!
//! Rows keep their order, so a set reads each chunk once. Unless it is stratified, the position of each
//! follows from the seed and the number of rows alone, and takes no memory.

mod strata;

use std::ops::Range;

use super::fitting::{invalid, setters};
use super::inputs::{check_rows, mismatch};
use crate::array::DynArray;
use crate::kernel::linalg::draw::Draws;
use crate::types::{DType, Origin, Result};

/// The consecutive rows of which the test set takes its share: the bits of a mask.
const RUN: usize = u64::BITS as usize;

/// A training and a test set.
#[derive(Clone, Debug)]
pub struct Split {
    /// The samples to fit on.
    pub x_train: DynArray,
    /// The samples to score on.
    pub x_test: DynArray,
    /// The targets to fit on.
    pub y_train: DynArray,
    /// The targets to score on.
    pub y_test: DynArray,
}

impl Split {
    fn new(x: &DynArray, y: &DynArray, take: impl Fn(&DynArray, bool) -> DynArray) -> Self {
        let [x_train, x_test, y_train, y_test] =
            [(x, false), (x, true), (y, false), (y, true)].map(|(it, is_test)| take(it, is_test));
        Self { x_train, x_test, y_train, y_test }
    }
}

/// Puts `test_size` of the rows, rounded up, in the test set. Each run of 64 rows gives its share, at
/// random.
///
/// ```
/// use ndtile::prelude::*;
///
/// let (x, y) = (LazyArray::<f64>::random([1000, 3], 1), LazyArray::<i64>::arange(0, 1000, 1));
/// let split = ndtile::ml::train_test_split(&x, &y, 0.25, 42)?;
/// assert_eq!((split.x_train.shape()?, split.y_test.shape()?), (&[750, 3][..], &[250][..]));
/// # Ok::<(), ndtile::Error>(())
/// ```
#[track_caller]
pub fn train_test_split(
    x: impl Into<DynArray>,
    y: impl Into<DynArray>,
    test_size: f64,
    random_state: u64,
) -> Result<Split> {
    let (x, y, at) = (x.into(), y.into(), Origin::here("train_test_split"));
    let len = rows(&x, &y).map_err(|error| error.at(at))?;
    let tested = (test_size * len as f64).ceil() as usize;
    if !(1..len).contains(&tested) {
        let cause = format!("a test_size of {test_size} leaves one set of the {len} rows empty");
        return Err(invalid(cause).at(at));
    }
    let holdout = Holdout { len, tested, draws: Draws::new(random_state) };
    Ok(Split::new(&x, &y, |array, is_test| {
        let count = if is_test { tested } else { len - tested };
        take(array, count, at, move |ranks, out| holdout.place(is_test, ranks, out))
    }))
}

fn rows(x: &DynArray, y: &DynArray) -> Result<usize> {
    let len = *x.shape()?.first().ok_or_else(|| mismatch("x has no axes, and so no rows"))?;
    check_rows(y, len).map(|()| len)
}

/// `count` rows, whose positions `place` gives from their ranks.
fn take(
    array: &DynArray,
    count: usize,
    at: Origin,
    place: impl Fn(&[u64], &mut [u64]) + Send + Sync + 'static,
) -> DynArray {
    let ranks = DynArray::arange(0, count as u64, 1, DType::I64);
    let positions = DynArray::map_strips(&[&ranks], DType::I64, at, move |inputs, out| {
        place(bytemuck::cast_slice(inputs[0]), bytemuck::cast_slice_mut(out));
        Ok(())
    });
    array.rows_at(&positions, at)
}

#[derive(Clone, Copy)]
struct Holdout {
    len: usize,
    tested: usize,
    draws: Draws,
}

impl Holdout {
    /// The ranks in a set of the rows that `run` gives to it.
    fn ranks(self, is_test: bool, run: usize) -> Range<usize> {
        let before = |run: usize| {
            let rows = self.len.min(run * RUN);
            let tested = (rows as u128 * self.tested as u128 / self.len as u128) as usize;
            if is_test { tested } else { rows - tested }
        };
        before(run)..before(run + 1)
    }

    /// Which rows those are, by Floyd's sampling.
    fn mask(self, is_test: bool, run: usize) -> u64 {
        let (rows, mut mask) = (RUN.min(self.len - run * RUN), 0u64);
        for last in rows - self.ranks(true, run).len()..rows {
            let drawn = 1 << self.draws.below(run * RUN + last, last + 1);
            mask |= if mask & drawn == 0 { drawn } else { 1 << last };
        }
        if is_test { mask } else { !mask }
    }

    fn place(self, is_test: bool, ranks: &[u64], out: &mut [u64]) {
        let count = if is_test { self.tested } else { self.len - self.tested };
        // The run at hand, the ranks that it has left, and their rows.
        let (mut run, mut left, mut mask) = (0, 0..0, 0u64);
        for (slot, rank) in out.iter_mut().zip(ranks.iter().map(|&rank| rank as usize)) {
            if !left.contains(&rank) {
                // The guess is never too late, and is early by less than one rank.
                run = (rank as u128 * self.len as u128 / count as u128) as usize / RUN;
                while self.ranks(is_test, run).end <= rank {
                    run += 1;
                }
                (left, mask) = (self.ranks(is_test, run), self.mask(is_test, run));
            }
            (left.start..rank).for_each(|_| mask &= mask - 1);
            left.start = rank;
            *slot = (run * RUN) as u64 + u64::from(mask.trailing_zeros());
        }
    }
}

/// The folds of a cross-validation.
#[derive(Clone, Debug)]
#[must_use]
pub struct KFold {
    n_splits: usize,
    shuffle: bool,
    stratify: bool,
    random_state: u64,
}

impl Default for KFold {
    fn default() -> Self {
        Self::new(5)
    }
}

impl KFold {
    /// So many folds, whose sizes differ by at most one.
    pub fn new(n_splits: usize) -> Self {
        Self { n_splits, shuffle: true, stratify: false, random_state: 0 }
    }

    setters! {
        /// By default each run of `n_splits` rows is dealt to the folds from a random one on, so that
        /// sorted classes are shared out evenly. Otherwise a fold is consecutive rows.
        shuffle: bool,
        /// Whether each class is shared out on its own, so that its counts in the folds differ by at
        /// most one. Splitting then reads the labels. By default it is not.
        stratify: bool,
        /// The seed of the dealing. The default is 0.
        random_state: u64,
    }

    /// For each fold, a split that has it as the test set.
    #[track_caller]
    pub fn split(&self, x: impl Into<DynArray>, y: impl Into<DynArray>) -> Result<Vec<Split>> {
        self.splits(&x.into(), &y.into(), Origin::here("split"))
    }

    pub(super) fn splits(&self, x: &DynArray, y: &DynArray, at: Origin) -> Result<Vec<Split>> {
        let (len, folds) = (rows(x, y).map_err(|error| error.at(at))?, self.n_splits);
        if !(2..=len).contains(&folds) {
            let cause = format!("n_splits must be from 2 to the {len} rows, not {folds}");
            return Err(invalid(cause).at(at));
        }
        if self.stratify {
            return strata::splits(self, x, y, at).map_err(|error| error.at(at));
        }
        let split = |fold| Split::new(x, y, |it, is_test| self.rows(it, len, fold, is_test, at));
        Ok((0..folds).map(split).collect())
    }

    fn rows(
        &self,
        array: &DynArray,
        len: usize,
        fold: usize,
        is_test: bool,
        at: Origin,
    ) -> DynArray {
        let (folds, draws) = (self.n_splits, Draws::new(self.random_state));
        let start = |fold: usize| fold * (len / folds) + fold.min(len % folds);
        let own = start(fold)..start(fold + 1);
        // The fold's row in a run. The last run may be short, and has none for the later folds.
        let dealt = move |run: usize| match folds.min(len - run * folds) {
            rows if fold < rows => (fold + draws.below(run, rows)) % rows,
            rows => rows,
        };
        let position = move |rank: usize| match is_test {
            true => rank * folds + dealt(rank),
            false => {
                let (run, within) = (rank / (folds - 1), rank % (folds - 1));
                run * folds + within + usize::from(within >= dealt(run))
            }
        };
        match (self.shuffle, is_test) {
            (true, _) => {
                let count = if is_test { own.len() } else { len - own.len() };
                take(array, count, at, move |ranks, out| {
                    out.iter_mut()
                        .zip(ranks)
                        .for_each(|(it, &rank)| *it = position(rank as usize) as u64);
                })
            }
            (false, true) => array.isel(0, own.start as isize..own.end as isize),
            (false, false) => {
                let sides =
                    [array.isel(0, ..own.start as isize), array.isel(0, own.end as isize..)];
                DynArray::concatenate(sides, 0)
            }
        }
    }
}
