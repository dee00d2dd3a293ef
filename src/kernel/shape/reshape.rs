//! Reshaping in row-major order, between shapes that have no axis of length 0 or 1.
//!
//! The axes fall into groups that hold the same elements before and after. Within each group a chunk
//! of the output is one range of row-major positions, and so a few boxes of the input.

use std::ops::Range;

use super::placement::{Move, Placement};
use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel, Reading};
use crate::types::{
    Chunks, Dims, Region, Result, Strides, greatest_common_divisor, halve_longest,
    row_major_strides, volume,
};

/// A chunk of this size amortises its calls and stays in L2.
const GOOD_CHUNK_BYTES: usize = 1 << 19;
/// What a chunk may take to keep in step with the input's, or to make an exchange's pieces large.
const LARGE_CHUNK_BYTES: usize = 16 << 20;
/// The most places at which the cuts of an axis begin anew, since they are listed.
const MOST_RESTARTS: usize = 1 << 16;

/// Neighbouring axes of the input, and those of the output that hold the same elements.
pub(crate) struct Group {
    pub(crate) from: Range<usize>,
    pub(crate) to: Range<usize>,
}

/// The smallest groups of two shapes of equal volume.
pub(crate) fn groups(from: &[usize], to: &[usize]) -> Vec<Group> {
    let (mut groups, mut next) = (Vec::new(), Group { from: 0..1, to: 0..1 });
    while next.from.start < from.len() {
        match volume(&from[next.from.clone()]).cmp(&volume(&to[next.to.clone()])) {
            std::cmp::Ordering::Less => next.from.end += 1,
            std::cmp::Ordering::Greater => next.to.end += 1,
            std::cmp::Ordering::Equal => {
                let (from, to) = (next.from.end, next.to.end);
                groups.push(next);
                next = Group { from: from..from + 1, to: to..to + 1 };
            }
        }
    }
    groups
}

/// A group, with how the input's grains lie among its positions.
struct Bands<'a> {
    from: &'a [usize],
    to: &'a [usize],
    grain: &'a [usize],
    /// The length of the shortest ranges that are made of whole grains.
    band: usize,
    /// Bands begin anew at each multiple of this.
    period: usize,
}

impl<'a> Bands<'a> {
    fn new(from: &'a [usize], to: &'a [usize], grain: &'a [usize]) -> Self {
        let axis = grain.iter().position(|&len| len > 1).unwrap_or(from.len() - 1);
        let band = grain[axis] * volume(&from[axis + 1..]);
        Self { from, to, grain, band, period: volume(&from[axis..]) }
    }

    /// The length of the shortest ranges near `len` that are boxes of the output and cut no band.
    fn in_step(&self, len: usize) -> usize {
        let is_ragged = !self.period.is_multiple_of(self.band);
        let unit = if is_ragged && len >= self.period { self.period } else { self.band };
        let row = cut(self.to, len).1;
        (unit / greatest_common_divisor(unit, row)).saturating_mul(row).min(volume(self.to))
    }

    /// Cuts the group's axes of the output, of which `first` is the first, into ranges of at most
    /// `len`. Gives the axis along which neighbours then share a band, if they do.
    fn cut_output(&self, chunks: &mut Chunks, first: usize, len: usize) -> Option<usize> {
        let (axis, row) = cut(self.to, len);
        let (len, line) = (len / row * row, volume(&self.to[axis..]));
        let is_edge = |position: usize| {
            position.is_multiple_of(self.period)
                || position.is_multiple_of(self.band) && self.period.is_multiple_of(self.band)
        };
        let may_restart = len.is_multiple_of(self.band)
            && self.period.is_multiple_of(row)
            && line.is_multiple_of(self.period)
            && line / self.period <= MOST_RESTARTS;
        if !is_edge(len) && len < self.period && may_restart {
            let starts = Vec::from_iter((0..=line).step_by(self.period).map(|it| it / row));
            *chunks = chunks.clone().restarting(first + axis, &starts);
            return None;
        }
        (!is_edge(len) || !is_edge(line)).then_some(first + axis)
    }

    /// The box of the input that holds about `len` positions, in whole grains if that is a band or more.
    fn tile(&self, len: usize) -> Dims {
        let mut tile = run_shape(self.from, len);
        if len >= self.band {
            for ((own, &grain), &whole) in tile.iter_mut().zip(self.grain).zip(self.from) {
                *own = own.next_multiple_of(grain).min(whole);
            }
        }
        tile
    }
}

/// The outermost axis of which one index holds at most `len` positions, and how many it holds.
fn cut(shape: &[usize], len: usize) -> (usize, usize) {
    let axis = (0..shape.len()).take_while(|&axis| volume(&shape[axis + 1..]) > len).count();
    (axis, volume(&shape[axis + 1..]))
}

/// The largest box of `shape` that is one range of at most `len` positions.
fn run_shape(shape: &[usize], len: usize) -> Dims {
    (0..shape.len()).map(|axis| (len / volume(&shape[axis + 1..])).clamp(1, shape[axis])).collect()
}

/// A chunk for the output that has about as many elements in each group as `chunk` of the input.
pub(crate) fn chunk_like(from: &[usize], to: &[usize], chunk: &[usize]) -> Dims {
    let own = |group: Group| run_shape(&to[group.to], volume(&chunk[group.from]));
    groups(from, to).into_iter().flat_map(own).collect()
}

/// The positions that a chunk has in each group: whole bands, if `most` elements hold them.
fn chunk_lens(bands: &[Bands], size: usize, most: usize) -> Dims {
    let mut lens: Dims = bands.iter().map(|group| group.band).collect();
    let large = most.min(LARGE_CHUNK_BYTES / size);
    if volume(&lens) > most {
        halve_longest(&mut lens, large.max(1));
        return lens;
    }
    let good = (GOOD_CHUNK_BYTES / size).min(most / 4);
    for (at, group) in bands.iter().enumerate().rev() {
        let others = volume(&lens) / lens[at];
        let wanted = (good / others).clamp(lens[at], volume(group.to));
        let unit = group.in_step(wanted);
        lens[at] = match unit.saturating_mul(others) <= large.max(volume(&lens)) {
            true => (wanted / unit).max(1) * unit,
            false => wanted,
        };
    }
    lens
}

/// Reshapes elements of `size` bytes that come in `grain`s, in about `block_bytes`.
pub(crate) fn gather(
    from: &[usize],
    to: &[usize],
    grain: &[usize],
    size: usize,
    block_bytes: usize,
) -> Gather {
    let groups = groups(from, to);
    let bands = groups.iter().map(|group| {
        Bands::new(&from[group.from.clone()], &to[group.to.clone()], &grain[group.from.clone()])
    });
    let bands: Vec<Bands> = bands.collect();
    // One grain is decoded whole in any case, so a chunk may be as large if two still fit a task.
    let block = (block_bytes / size).max(1);
    let lens = chunk_lens(&bands, size, volume(grain).clamp(block, 2 * block));
    let each = || bands.iter().zip(lens.iter().copied());
    let chunk: Dims = each().flat_map(|(group, len)| run_shape(group.to, len)).collect();
    let mut chunks = Chunks::regular(to, &chunk);
    let overlapping: Dims = (each().zip(&groups))
        .filter_map(|((bands, len), group)| bands.cut_output(&mut chunks, group.to.start, len))
        .collect();
    let takes_whole_grains = overlapping.is_empty() && each().all(|(it, len)| len >= it.band);
    let tile = match takes_whole_grains && volume(grain) * size >= GOOD_CHUNK_BYTES / 4 {
        true => grain.into(),
        false => each().flat_map(|(group, len)| group.tile(len)).collect(),
    };
    // A box goes straight to its place unless an inner group starts or ends within a row of the input.
    let needs_scratch = each().skip(1).any(|(group, len)| {
        let ((axis, row), own_row) = (cut(group.to, len), volume(&group.from[1..]));
        !(len / row * row).is_multiple_of(own_row)
            || !volume(&group.to[axis..]).is_multiple_of(own_row)
    });
    Gather {
        kernel: Box::new(Reshape { from: from.into(), to: to.into(), groups }),
        chunks,
        overlapping: overlapping.into_iter().collect(),
        inputs: vec![Reading { tile, is_scattered: false }],
        scratch_bytes: if needs_scratch { volume(&chunk) * size } else { 0 },
        heap_bytes: 0,
    }
}

struct Reshape {
    from: Dims,
    to: Dims,
    groups: Vec<Group>,
}

impl Reshape {
    /// The positions in `group` from the first element of `output` to its last.
    fn positions(&self, group: &Group, output: &Region) -> Range<usize> {
        let position = |index: &dyn Fn(usize) -> usize| {
            group.to.clone().fold(0, |position, axis| position * self.to[axis] + index(axis))
        };
        position(&|axis| output.start[axis])..position(&|axis| output.range(axis).end - 1) + 1
    }
}

/// The boxes of `shape` that make up `positions`, each with how many positions come before it.
fn boxes(shape: &[usize], positions: Range<usize>) -> Vec<(Region, usize)> {
    let (mut boxes, mut next) = (Vec::new(), positions.start);
    while next < positions.end {
        let mut region = Region::whole(shape);
        let (mut left, mut is_cut) = (positions.end - next, false);
        let mut position = next;
        for axis in (0..shape.len()).rev() {
            let start = position % shape[axis];
            let len = if is_cut { 1 } else { left.clamp(1, shape[axis] - start) };
            region.set_range(axis, start..start + len);
            is_cut |= len < shape[axis];
            (position, left) = (position / shape[axis], left / shape[axis]);
        }
        let len = region.volume();
        boxes.push((region, next - positions.start));
        next += len;
    }
    boxes
}

impl GatherKernel for Reshape {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let ranges =
            Vec::from_iter(self.groups.iter().map(|it| self.positions(it, &output.region)));
        let boxes: Vec<_> = (self.groups.iter().zip(&ranges))
            .map(|(group, range)| boxes(&self.from[group.from.clone()], range.clone()))
            .collect();
        let group_strides = row_major_strides(&Dims::from_iter(ranges.iter().map(Range::len)));
        let (counts, size) = (Dims::from_iter(boxes.iter().map(Vec::len)), output.dtype.size());
        Region::whole(&counts).split(
            |_, at| at + 1,
            |choice| {
                let (mut region, mut to) =
                    (Region::whole(&[]), Placement { first: 0, strides: Strides::new() });
                // The chunk as an array of the input's rank in which the box lies at `at`, if there is one.
                let (mut shape, mut at, mut is_direct) = (Dims::new(), Dims::new(), true);
                let mut skipped = 0;
                for (group, &chosen) in choice.start.iter().enumerate() {
                    let ((part, before), by) = (&boxes[group][chosen], group_strides[group]);
                    region.start.extend_from_slice(&part.start);
                    region.len.extend_from_slice(&part.len);
                    to.first += before * by as usize;
                    to.strides.extend(row_major_strides(&part.len).iter().map(|own| own * by));
                    let (row, len) = (volume(&part.len[1..]), ranges[group].len());
                    if group == 0 {
                        skipped = to.first;
                        shape.extend_from_slice(&part.len);
                        at.push(0);
                    } else {
                        is_direct &= len.is_multiple_of(row) && before.is_multiple_of(row);
                        shape.extend([len / row].into_iter().chain(part.len[1..].iter().copied()));
                        at.push(before / row);
                    }
                    at.resize(shape.len(), 0);
                }
                if is_direct {
                    return inputs.read_into(
                        0,
                        &region,
                        &mut output.bytes[skipped * size..],
                        &shape,
                        &at,
                    );
                }
                inputs.read(0, &region, scratch)?;
                let from = Placement::within(&region, &region.start);
                Move { lens: &region.len, size, from, to }.between(scratch, output.bytes);
                Ok(())
            },
        )
    }

    fn hull(&self, _input: usize, output: &Region) -> Option<Region> {
        let mut hull = Region::whole(&self.from);
        for group in &self.groups {
            let positions = self.positions(group, output);
            for axis in group.from.clone() {
                let row = volume(&self.from[axis + 1..group.from.end]);
                let [first, last] =
                    [positions.start, positions.end - 1].map(|it| it / row % self.from[axis]);
                hull.set_range(axis, first..last + 1);
                if first < last {
                    break;
                }
            }
        }
        Some(hull)
    }
}
