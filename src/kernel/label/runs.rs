//! The components of one box, as sets of runs along its last axis.

use std::ops::Range;

use super::{Structure, WORD, number_sets, unite};
use crate::types::{Dims, row_major_strides, volume};

/// The first index of a run, and the one after its last.
pub(super) type Run = [u32; 2];

pub(super) struct Runs {
    shape: Dims,
    /// Where the runs of each row begin, and then their count.
    starts: Vec<u32>,
    pub(super) runs: Vec<Run>,
}

/// Moves `index` to the next of `shape` in row-major order.
pub(super) fn advance(index: &mut [usize], shape: &[usize]) {
    for (index, &len) in index.iter_mut().zip(shape).rev() {
        *index = if *index + 1 == len { 0 } else { *index + 1 };
        if *index > 0 {
            return;
        }
    }
}

impl Runs {
    fn empty(shape: Dims) -> Self {
        let mut starts = Vec::with_capacity(volume(&shape[..shape.len() - 1]) + 1);
        starts.push(0);
        Self { shape, starts, runs: Vec::new() }
    }

    /// Each row of `bits` begins on a word.
    pub(super) fn of_bits(bits: &[u64], shape: &[usize], structure: &Structure) -> Self {
        let (mut found, len) = (Self::empty(shape.into()), shape[shape.len() - 1]);
        for row in bits.chunks_exact(len.div_ceil(WORD)) {
            let mut open = None;
            for (&word, first) in row.iter().zip((0u32..).step_by(WORD)) {
                let word = word & u64::MAX >> (first + u64::BITS).saturating_sub(len as u32);
                let mut edges = match structure.joins_rows {
                    true => word ^ (word << 1 | u64::from(open.is_some())),
                    false => word,
                };
                while edges != 0 {
                    let at = first + edges.trailing_zeros();
                    edges &= edges - 1;
                    match open.take() {
                        Some(start) => found.runs.push([start, at]),
                        None if structure.joins_rows => open = Some(at),
                        None => found.runs.push([at, at + 1]),
                    }
                }
            }
            found.runs.extend(open.map(|start| [start, len as u32]));
            found.starts.push(found.runs.len() as u32);
        }
        found
    }

    /// The shape without its last axis.
    pub(super) fn outer(&self) -> &[usize] {
        &self.shape[..self.shape.len() - 1]
    }

    pub(super) fn rows(&self) -> usize {
        self.starts.len() - 1
    }

    /// The numbers of the runs in a row.
    pub(super) fn in_row(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// The component of each run, numbered in the order of their first runs, and their count.
    pub(super) fn components(&self, structure: &Structure) -> (Vec<u32>, usize) {
        let mut parents = Vec::from_iter(0..self.runs.len() as u32);
        let (outer, strides) = (self.outer(), row_major_strides(self.outer()));
        let mut index = Dims::from_elem(0, outer.len());
        for row in 0..self.rows() {
            let own = self.in_row(row);
            for link in structure.links.iter().filter(|_| !own.is_empty()) {
                let other = (0..outer.len()).try_fold(row, |other, axis| {
                    let is_inside = index[axis].wrapping_add_signed(link.steps[axis]) < outer[axis];
                    is_inside.then(|| other.wrapping_add_signed(link.steps[axis] * strides[axis]))
                });
                let Some(Range { start: mut next, end }) = other.map(|it| self.in_row(it)) else {
                    continue;
                };
                for run in own.clone() {
                    let [from, to] = self.runs[run].map(i64::from);
                    while next < end && i64::from(self.runs[next][1]) <= from + link.least_shift {
                        next += 1;
                    }
                    let touches =
                        |&other: &usize| i64::from(self.runs[other][0]) < to + link.most_shift;
                    for other in (next..end).take_while(touches) {
                        unite(&mut parents, run as u32, other as u32);
                    }
                }
            }
            advance(&mut index, outer);
        }
        let count = number_sets(&mut parents);
        (parents, count)
    }

    /// Visits each row of the first or last layer along `axis`, with the runs that reach into it.
    pub(super) fn each_on_face(
        &self,
        axis: usize,
        is_far: bool,
        mut visit: impl FnMut(Range<usize>),
    ) {
        let layer = if is_far { self.shape[axis] - 1 } else { 0 };
        if axis < self.outer().len() {
            let inner = volume(&self.outer()[axis + 1..]);
            let firsts = (layer * inner..self.rows()).step_by(inner * self.shape[axis]);
            return firsts
                .flat_map(|first| first..first + inner)
                .for_each(|row| visit(self.in_row(row)));
        }
        for mut runs in (0..self.rows()).map(|row| self.in_row(row)) {
            let outermost = if is_far { runs.next_back() } else { runs.next() };
            let reaches =
                |&run: &usize| (self.runs[run][0]..self.runs[run][1]).contains(&(layer as u32));
            visit(outermost.filter(reaches).map_or(0..0, |run| run..run + 1));
        }
    }

    /// One run for each component of that layer by itself. Both tiles that share the layer find the
    /// same components in the same order.
    pub(super) fn face(&self, axis: usize, is_far: bool, structure: &Structure) -> Vec<u32> {
        let mut shape = self.shape.clone();
        shape[axis] = 1;
        let (mut face, mut origins) = (Self::empty(shape), Vec::new());
        self.each_on_face(axis, is_far, |runs| {
            let is_last = axis == self.outer().len();
            face.runs.extend(runs.clone().map(|run| if is_last { [0, 1] } else { self.runs[run] }));
            face.starts.push(face.runs.len() as u32);
            origins.extend(runs.map(|run| run as u32));
        });
        let (components, count) = face.components(structure);
        let mut chosen = vec![0; count];
        components.into_iter().zip(origins).for_each(|(it, run)| chosen[it as usize] = run);
        chosen
    }
}
