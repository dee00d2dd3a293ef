//! A window on an array that is continued past its ends: what `pad`, `roll`, `shift` and `tile` give.
//!
//! Along each axis the window falls into pieces, which are never listed, since there may be any number.
//! The same pieces fill a box of the output whether the input is given whole or is fetched.

use std::ops::Range;

use super::placement::{Move, Placement};
use crate::kernel::block::{
    Apply, ApplyKernel, Block, BlockMut, Fetch, Gather, GatherKernel, Need, Reading,
};
use crate::types::{
    Boundary, Chunks, Dims, Region, Result, Ruler, Strides, Value, halve_longest, volume,
};

/// Small grains are joined into chunks of about this size, which amortises their calls.
const LEAST_CHUNK_BYTES: usize = 1 << 18;
/// The most pieces of an axis at which its chunks begin anew.
const MOST_RESTARTS: usize = 1 << 10;

#[derive(Clone)]
pub(crate) struct Continuation {
    pub(crate) boundary: Boundary,
    /// The boundary's constant, in the array's dtype.
    pub(crate) fill: Value,
    /// The input's shape, which is not empty.
    pub(crate) from: Dims,
    /// The index of the input, perhaps past its ends, at which the window begins.
    pub(crate) start: Strides,
    pub(crate) shape: Dims,
}

/// Indices of the output, along one axis, whose sources are evenly spaced.
#[derive(Clone, Copy)]
struct Piece {
    /// That of the first index, or `None` for the constant.
    source: Option<usize>,
    /// -1, 0 or 1.
    step: isize,
    end: usize,
}

impl Continuation {
    pub(crate) fn changes(&self, axis: usize) -> bool {
        self.start[axis] != 0 || self.shape[axis] != self.from[axis]
    }

    /// The longest piece that begins at `index`.
    fn piece(&self, axis: usize, index: usize) -> Piece {
        let (at, len) = (self.start[axis] + index as isize, self.from[axis]);
        let source = self.boundary.source(at, len);
        let turns = matches!(self.boundary, Boundary::Reflect | Boundary::Symmetric);
        let (step, count) = match source {
            Some(_) if len == 1 && !matches!(self.boundary, Boundary::Constant(_)) => {
                (0, usize::MAX)
            }
            Some(source) if source as isize == at => (1, len - source),
            Some(source) if turns && self.runs_backwards(at, len) => match self.boundary {
                Boundary::Reflect => (-1, source),
                _ => (-1, source + 1),
            },
            Some(source) if self.period(axis).is_some() => (1, len - source),
            _ => (0, if at < 0 { at.unsigned_abs() } else { usize::MAX }),
        };
        Piece { source, step, end: index.saturating_add(count).min(self.shape[axis]) }
    }

    fn runs_backwards(&self, at: isize, len: usize) -> bool {
        let shared = if matches!(self.boundary, Boundary::Reflect) { 2 } else { 0 };
        at.rem_euclid(2 * len as isize - shared) >= len as isize
    }

    /// After how many indices the output repeats itself, if it does.
    fn period(&self, axis: usize) -> Option<usize> {
        match self.boundary {
            Boundary::Constant(_) | Boundary::Edge => None,
            Boundary::Reflect => Some((2 * self.from[axis] - 2).max(1)),
            Boundary::Symmetric => Some(2 * self.from[axis]),
            Boundary::Wrap => Some(self.from[axis]),
        }
    }

    /// The part of `output` that the rest repeats.
    fn first_period(&self, output: &Region) -> Region {
        let len = |axis: usize| output.len[axis].min(self.period(axis).unwrap_or(usize::MAX));
        Region { start: output.start.clone(), len: (0..output.rank()).map(len).collect() }
    }

    /// Fills `output`. `copy` gets a part of it, the box of the input that holds its elements, the
    /// steps in which it goes through that box, and the output's bytes.
    fn fill(
        &self,
        output: BlockMut,
        mut copy: impl FnMut(&Region, &Region, &[isize], &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let (region, size) = (&output.region, output.dtype.size());
        let mut done = self.first_period(region);
        done.split(
            |axis, index| self.piece(axis, index).end,
            |part| {
                let (mut source, mut steps) = (part.clone(), Strides::new());
                for axis in 0..part.rank() {
                    let piece = self.piece(axis, part.start[axis]);
                    let Some(first) = piece.source else {
                        let from =
                            Placement { first: 0, strides: Strides::from_elem(0, part.rank()) };
                        let to = Placement::within(region, &part.start);
                        Move { lens: &part.len, size, from, to }
                            .between(self.fill.bytes(), output.bytes);
                        return Ok(());
                    };
                    source.set_range(axis, piece.sources(first, part.len[axis]));
                    steps.push(piece.step);
                }
                copy(part, &source, &steps, output.bytes)
            },
        )?;
        for axis in (0..region.rank()).rev() {
            while done.len[axis] < region.len[axis] {
                let mut next = done.clone();
                next.start[axis] += done.len[axis];
                next.len[axis] = done.len[axis].min(region.len[axis] - done.len[axis]);
                let [from, to] = [&done, &next].map(|it| Placement::within(region, &it.start));
                // SAFETY: `next` begins where `done` ends.
                unsafe { Move { lens: &next.len, size, from, to }.inside(output.bytes) };
                done.len[axis] += next.len[axis];
            }
        }
        Ok(())
    }

    /// The kernel that takes and gives the changed axes whole, and so shares its reads with others.
    pub(crate) fn into_apply(self) -> Apply {
        let axes = 0..self.from.len();
        let need = |axis| if self.changes(axis) { Need::Whole } else { Need::same(axis) };
        let inputs = vec![axes.clone().map(need).collect()];
        let whole = axes.filter(|&axis| self.changes(axis)).collect();
        Apply { kernel: Box::new(self), inputs, whole }
    }

    /// The kernel whose chunks follow the input's `grain`s, in about `block_bytes`.
    pub(crate) fn into_gather(self, grain: &[usize], block_bytes: usize) -> Gather {
        let (size, rank) = (self.fill.dtype().size(), grain.len());
        let block = (block_bytes / size).max(1);
        let (least, most) = ((LEAST_CHUNK_BYTES / size).min(block / 4), 2 * block);
        let mut chunk = Dims::from_slice(grain);
        halve_longest(&mut chunk, most);
        for axis in (0..rank).rev() {
            let others = volume(&chunk) / chunk[axis];
            chunk[axis] = (chunk[axis] * (least / volume(&chunk)).max(1)).min(self.shape[axis]);
            // The margins of an axis that comes whole then cost no further reads.
            if chunk[axis] >= self.from[axis] && self.shape[axis] / 2 <= chunk[axis] {
                chunk[axis] = self.shape[axis].min((most + most / 4) / others).max(chunk[axis]);
            }
        }
        let tile: Dims = (0..rank)
            .map(|axis| match chunk[axis] < grain[axis].min(self.shape[axis]) {
                true => chunk[axis],
                false => chunk[axis].next_multiple_of(grain[axis]).min(self.from[axis]),
            })
            .collect();
        let is_cut = |&axis: &usize| self.changes(axis) && chunk[axis] < self.shape[axis];
        let chunks = (0..rank)
            .filter(is_cut)
            .fold(Chunks::regular(&self.shape, &chunk), |chunks, axis| self.aligned(chunks, axis));
        let only_runs_forwards = matches!(self.boundary, Boundary::Constant(_) | Boundary::Wrap);
        Gather {
            overlapping: (0..rank).filter(is_cut).collect(),
            inputs: vec![Reading { tile, is_scattered: false }],
            scratch_bytes: if only_runs_forwards { 0 } else { volume(&chunk) * size },
            heap_bytes: 0,
            chunks,
            kernel: Box::new(self),
        }
    }

    /// `chunks`, cut along `axis` where the input's are. Margins shorter than a chunk are not worth
    /// irregular cuts.
    fn aligned(&self, mut chunks: Chunks, axis: usize) -> Chunks {
        let (span, len) = (chunks.cuts.span(axis), self.shape[axis]);
        let (mut starts, mut cuts, mut index) = (Vec::new(), Vec::new(), 0);
        while index < len && starts.len() < MOST_RESTARTS {
            let piece = self.piece(axis, index);
            starts.push(index);
            let to_cut = match (piece.source, piece.step) {
                (Some(source), 1) => Some(source.next_multiple_of(span) - source),
                (Some(source), -1) => Some((source + 1) % span),
                _ => None,
            };
            if let Some(cut) = to_cut.map(|it| index + it).filter(|&cut| cut < piece.end) {
                starts.push(cut);
                cuts.extend((piece.end - index >= span).then_some(cut % span));
            }
            index = piece.end;
        }
        if index == len && cuts.iter().any(|&cut| cut != cuts[0]) {
            starts.push(len);
            starts.dedup();
            return chunks.restarting(axis, &starts);
        }
        let first_cut = cuts.first().copied().unwrap_or(0);
        chunks.cuts.rulers[axis] = Ruler::every(span).through((span - first_cut) % span, 1);
        chunks
    }
}

impl Piece {
    /// The sources of its first `len` indices, of which `first` is that of the first.
    fn sources(self, first: usize, len: usize) -> Range<usize> {
        let last = first.wrapping_add_signed(self.step * (len as isize - 1));
        first.min(last)..first.max(last) + 1
    }
}

/// Copies `source`, which lies in `input`, to `part` of `output`, going through it in `steps`.
fn place(input: &Block, source: &Region, steps: &[isize], part: &Region, output: BlockMut) {
    let corner = |axis: usize| match steps[axis] {
        -1 => source.range(axis).end - 1,
        _ => source.start[axis],
    };
    let mut from = Placement::within(&input.region, &Dims::from_iter((0..part.rank()).map(corner)));
    from.strides.iter_mut().zip(steps).for_each(|(stride, step)| *stride *= step);
    let to = Placement::within(&output.region, &part.start);
    Move { lens: &part.len, size: input.dtype.size(), from, to }.between(input.bytes, output.bytes);
}

impl ApplyKernel for Continuation {
    fn scratch_bytes(&self, _inputs: &[Dims], _output: &[usize]) -> usize {
        0
    }

    fn run(&self, inputs: &[Block], output: BlockMut, _scratch: &mut [u8]) -> Result<()> {
        let (region, dtype) = (output.region.clone(), output.dtype);
        self.fill(output, |part, source, steps, bytes| {
            place(
                &inputs[0],
                source,
                steps,
                part,
                BlockMut { region: region.clone(), dtype, bytes },
            );
            Ok(())
        })
    }
}

impl GatherKernel for Continuation {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (region, dtype) = (output.region.clone(), output.dtype);
        self.fill(output, |part, source, steps, bytes| {
            if source.len == part.len && !steps.contains(&-1) {
                let at = part.within(&region.start).start;
                return inputs.read_into(0, source, bytes, &region.len, &at);
            }
            inputs.read(0, source, scratch)?;
            let input = Block { region: source.clone(), dtype, bytes: scratch };
            place(&input, source, steps, part, BlockMut { region: region.clone(), dtype, bytes });
            Ok(())
        })
    }

    fn hull(&self, _input: usize, output: &Region) -> Option<Region> {
        let output = self.first_period(output);
        let along = |axis: usize| {
            let (mut hull, mut left) = (None::<Range<usize>>, output.range(axis));
            while !left.is_empty() {
                let piece = self.piece(axis, left.start);
                if let Some(first) = piece.source {
                    let own = piece.sources(first, piece.end.min(left.end) - left.start);
                    hull =
                        Some(hull.map_or(own.clone(), |it| {
                            it.start.min(own.start)..it.end.max(own.end)
                        }));
                }
                left.start = piece.end;
            }
            hull.unwrap_or(0..1)
        };
        Some((0..output.rank()).map(along).collect())
    }
}
