//! The chunks that an array declares to its user and to writers, as run-length lists.

use smallvec::{SmallVec, smallvec};

use super::{Chunks, Dims, IndexMap};

/// The chunk lengths along each axis. An axis of `None` leaves the choice open, as a broadcast one
/// or one of an array in memory does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Grid(SmallVec<[Option<Runs>; 2]>);

/// `(length, count)` pairs, none of them zero.
type Runs = SmallVec<[(usize, usize); 2]>;

/// Bytes in a chunk whose shape ndtile chooses: large enough to amortise a file, small enough for
/// dozens of them to fit a tight limit.
const AUTO_CHUNK_BYTES: usize = 4 << 20;

impl Grid {
    pub(crate) fn open(rank: usize) -> Self {
        Self(smallvec![None; rank])
    }

    /// Chunks of one shape, ragged at the far edges. Lengths in `chunk` must not be zero.
    pub(crate) fn regular(shape: &[usize], chunk: &[usize]) -> Self {
        let axes = shape.iter().zip(chunk);
        Self(axes.map(|(&len, &n)| Some(regular_runs(len, n))).collect())
    }

    /// The grid of a view of `shape` on an array with this grid.
    pub(crate) fn view(&self, map: &IndexMap, shape: &[usize]) -> Self {
        let viewed = |axis: usize| {
            let (under, term) = map.follower(axis)?;
            let (runs, len) = (self.0[under].as_ref()?, shape[axis]);
            Some(match term.step {
                1 => crop(runs, term.offset, len),
                -1 => crop(runs, term.offset + 1 - len, len).into_iter().rev().collect(),
                // Exact lengths under a stride alternate, and would need a run a chunk.
                step => regular_runs(len, longest(runs).div_ceil(step.unsigned_abs())),
            })
        };
        Self((0..shape.len()).map(viewed).collect())
    }

    /// The grid once `axis` has `len`: chunks as long as before, except that a single one may double.
    pub(crate) fn resized(mut self, axis: usize, len: usize) -> Self {
        self.0[axis] = self.0[axis].take().map(|runs| match runs[..] {
            [] => regular_runs(len, len.max(1)),
            [(chunk, 1)] if len / 2 <= chunk => regular_runs(len, len.max(1)),
            _ => regular_runs(len, longest(&runs)),
        });
        self
    }

    /// The grid of an elementwise result: along each axis, that of the first operand to have one.
    pub(crate) fn or(mut self, other: &Self) -> Self {
        for (axis, fallback) in self.0.iter_mut().zip(&other.0) {
            if axis.is_none() {
                axis.clone_from(fallback);
            }
        }
        self
    }

    /// The grid of arrays joined along `axis`, each given with its length there. One that is open
    /// along it is cut like the longest chunk of the others.
    pub(crate) fn concat(pieces: &[(&Self, usize)], axis: usize) -> Self {
        let rank = pieces[0].0.0.len();
        let mut joined = pieces.iter().fold(Self::open(rank), |joined, piece| joined.or(piece.0));
        let known = pieces.iter().filter_map(|(grid, _)| grid.0[axis].as_ref());
        joined.0[axis] = known.filter(|runs| !runs.is_empty()).map(longest).max().map(|chunk| {
            let mut all = Runs::new();
            for &(grid, len) in pieces {
                let open = regular_runs(len, chunk);
                for &(len, count) in grid.0[axis].as_ref().unwrap_or(&open) {
                    match all.last_mut() {
                        Some(last) if last.0 == len => last.1 += count,
                        _ => all.push((len, count)),
                    }
                }
            }
            all
        });
        joined
    }

    /// Every chunk, with open axes cut as in [`chunk_shape`](Self::chunk_shape).
    pub(crate) fn chunks(&self, shape: &[usize], element_size: usize) -> Chunks {
        let chunk = self.chunk_shape(shape, element_size);
        let mut chunks = Chunks::regular(shape, &chunk);
        for (axis, runs) in self.0.iter().enumerate() {
            if let Some(runs) =
                runs.as_ref().filter(|&it| *it != regular_runs(shape[axis], chunk[axis]))
            {
                let mut starts = vec![0];
                for len in runs.iter().flat_map(|&(len, count)| std::iter::repeat_n(len, count)) {
                    starts.push(starts[starts.len() - 1] + len);
                }
                chunks = chunks.cut_at(axis, &starts);
            }
        }
        chunks
    }

    /// How many chunks lie along an axis of `len`, and where evenly chosen ones begin, at most `most`.
    /// An open axis has chunks of `chunk`.
    pub(crate) fn starts(
        &self,
        axis: usize,
        len: usize,
        chunk: usize,
        most: usize,
    ) -> (usize, Vec<usize>) {
        let runs = self.0[axis].clone().unwrap_or_else(|| regular_runs(len, chunk));
        let start = |mut before: usize| {
            let lengths = runs.iter().map(|&(len, count)| {
                let taken = before.min(count);
                before -= taken;
                len * taken
            });
            lengths.sum()
        };
        let count: usize = runs.iter().map(|run| run.1).sum();
        (count, (0..count).step_by(count.div_ceil(most).max(1)).map(start).collect())
    }

    /// The shape of the largest chunk, with open axes filled from the last to about 4 MiB.
    pub(crate) fn chunk_shape(&self, shape: &[usize], element_size: usize) -> Dims {
        let mut chunk: Dims =
            (self.0.iter().map(|runs| runs.as_ref().map_or(1, longest))).collect();
        for axis in (0..shape.len()).rev().filter(|&a| self.0[a].is_none()) {
            let room = (AUTO_CHUNK_BYTES / element_size / super::volume(&chunk)).max(1);
            let len = shape[axis].max(1);
            chunk[axis] = len.div_ceil(len.div_ceil(room));
        }
        chunk
    }
}

fn regular_runs(len: usize, chunk: usize) -> Runs {
    let runs = [(chunk, len / chunk), (len % chunk, 1)].into_iter();
    runs.filter(|&(len, count)| len * count > 0).collect()
}

fn longest(runs: &Runs) -> usize {
    runs.iter().map(|run| run.0).max().unwrap_or(1)
}

fn crop(runs: &Runs, mut skip: usize, mut left: usize) -> Runs {
    let mut cropped = Runs::new();
    for &(chunk, count) in runs {
        let taken = (chunk * count).saturating_sub(skip).min(left);
        let head = ((chunk - skip % chunk) % chunk).min(taken);
        if head > 0 {
            cropped.push((head, 1));
        }
        cropped.extend(regular_runs(taken - head, chunk));
        skip = skip.saturating_sub(chunk * count);
        left -= taken;
    }
    cropped
}
