//! Running totals along one axis of floats, `i64`, `u64` or `Complex<f64>`.
//!
//! A long axis is cut into blocks. Their totals are an array of states, with a last axis for the words
//! of each. Scanning that gives the state that each block carries into the next.

mod operators;

use bytemuck::cast_slice_mut;

use self::operators::{
    Greatest, GreatestNumber, LastNumber, Least, LeastNumber, OnSingles, OnStates, Operator,
    Product, Sum,
};
use super::block::{ApplyKernel, Block, BlockMut, Fetch, GatherKernel};
use super::simd::Isa;
use crate::types::{Complex, DType, Dims, Error, ErrorKind, Region, Result, volume};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Running {
    Sum,
    Product,
    Max,
    Min,
    /// These three skip NaN.
    NanMax,
    NanMin,
    Last,
}

/// As a kernel, it scans whole lanes.
#[derive(Clone, Copy)]
pub(crate) struct Scan {
    pub(crate) running: Running,
    pub(crate) dtype: DType,
    pub(crate) axis: usize,
    /// Of the array, without the axis of words.
    pub(crate) rank: usize,
    pub(crate) is_of_states: bool,
}

/// A box as `(outer, len, inner)` elements, and a state for each of its lanes.
struct Work<'a> {
    elements: &'a mut [u8],
    states: &'a mut [u8],
    len: usize,
    inner: usize,
    /// Whether `states` holds what came before.
    carries: bool,
    /// Whether the running totals replace the elements.
    writes: bool,
}

/// Gives whether a result overflows.
#[inline(always)]
fn accumulate<O: Operator>(work: Work) -> bool {
    let Work { len, inner, writes, .. } = work;
    let elements = cast_slice_mut::<u8, O::Element>(work.elements);
    let states = cast_slice_mut::<u8, O::State>(work.states);
    if !work.carries {
        states.fill(O::identity());
    }
    let mut overflows = false;
    let mut step = |state: &mut O::State, element: &mut O::Element| {
        *state = O::join(*state, O::lift(*element));
        if writes {
            let (result, is_over) = O::lower(*state);
            (*element, overflows) = (result, overflows | is_over);
        }
    };
    for (plane, states) in elements.chunks_mut(len * inner).zip(states.chunks_mut(inner)) {
        if let [state] = states {
            let mut own = *state;
            plane.iter_mut().for_each(|element| step(&mut own, element));
            *state = own;
            continue;
        }
        for row in plane.chunks_mut(inner) {
            for (state, element) in states.iter_mut().zip(row) {
                step(state, element);
            }
        }
    }
    overflows
}

/// The words of a state, the loop on elements, and that on states.
type Loops = (usize, fn(Work) -> bool, fn(Work) -> bool);

fn plain<O: Operator>() -> Loops {
    (size_of::<O::State>() / size_of::<u64>(), accumulate::<O>, accumulate::<OnStates<O>>)
}

fn vectorised<O: Operator>(work: Work) -> bool {
    Isa::best().run(
        #[inline(always)]
        || accumulate::<O>(work),
    )
}

/// For an operator whose states are its elements, on either float.
fn of_floats<O: Operator<Element = f64, State = f64>>(dtype: DType) -> Loops {
    let on_elements =
        if dtype == DType::F32 { vectorised::<OnSingles<O>> } else { vectorised::<O> };
    (1, on_elements, vectorised::<O>)
}

impl Scan {
    fn loops(self) -> Loops {
        match (self.running, self.dtype) {
            (Running::Sum, DType::I64) => plain::<Sum<i64>>(),
            (Running::Sum, DType::U64) => plain::<Sum<u64>>(),
            (Running::Sum, DType::C128) => plain::<Sum<Complex<f64>>>(),
            (Running::Sum, dtype) => of_floats::<Sum<f64>>(dtype),
            (Running::Product, DType::I64) => plain::<Product<i64>>(),
            (Running::Product, DType::U64) => plain::<Product<u64>>(),
            (Running::Product, DType::C128) => plain::<Product<Complex<f64>>>(),
            (Running::Product, DType::F32) => plain::<OnSingles<Product<f64>>>(),
            (Running::Product, _) => plain::<Product<f64>>(),
            (Running::Max | Running::NanMax, DType::I64) => plain::<Greatest<i64>>(),
            (Running::Max | Running::NanMax, DType::U64) => plain::<Greatest<u64>>(),
            (Running::Min | Running::NanMin, DType::I64) => plain::<Least<i64>>(),
            (Running::Min | Running::NanMin, DType::U64) => plain::<Least<u64>>(),
            (Running::Max, dtype) => of_floats::<Greatest<f64>>(dtype),
            (Running::Min, dtype) => of_floats::<Least<f64>>(dtype),
            (Running::NanMax, dtype) => of_floats::<GreatestNumber>(dtype),
            (Running::NanMin, dtype) => of_floats::<LeastNumber>(dtype),
            (Running::Last, DType::C128) => plain::<LastNumber<Complex<f64>>>(),
            (Running::Last, dtype) => of_floats::<LastNumber<f64>>(dtype),
        }
    }

    /// The shape of the states of a box, with `blocks` along the axis.
    pub(crate) fn states(self, shape: &[usize], blocks: usize) -> Dims {
        let mut states: Dims = shape[..self.rank].iter().copied().chain([self.loops().0]).collect();
        states[self.axis] = blocks;
        states
    }

    pub(crate) fn state_bytes(self, shape: &[usize]) -> usize {
        volume(&self.states(shape, 1)) * size_of::<u64>()
    }

    fn work<'a>(self, shape: &[usize], elements: &'a mut [u8], states: &'a mut [u8]) -> Work<'a> {
        let (len, inner) = (shape[self.axis], volume(&shape[self.axis + 1..self.rank]));
        let states = &mut states[..self.state_bytes(shape)];
        Work { elements, states, len, inner, carries: false, writes: true }
    }

    fn accumulate(self, work: Work) -> Result<()> {
        let (_, on_elements, on_states) = self.loops();
        if !(if self.is_of_states { on_states } else { on_elements })(work) {
            return Ok(());
        }
        let total = if self.running == Running::Sum { "sum" } else { "product" };
        let cause = format!("the running {total} overflows {}: cast to float64 first", self.dtype);
        Err(Error::new(ErrorKind::Value, cause))
    }
}

impl ApplyKernel for Scan {
    fn scratch_bytes(&self, _: &[Dims], output: &[usize]) -> usize {
        self.state_bytes(output)
    }

    fn run(&self, inputs: &[Block], output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        output.bytes.copy_from_slice(inputs[0].bytes);
        self.accumulate(self.work(&output.region.len, output.bytes, scratch))
    }
}

/// The total of each block of `block` elements, but for the last. A chunk has one along the axis.
pub(crate) struct Totals {
    pub(crate) scan: Scan,
    pub(crate) block: usize,
}

impl Totals {
    fn elements(&self, totals: &Region) -> Region {
        let Scan { axis, rank, is_of_states, .. } = self.scan;
        let mut region: Region =
            (0..rank + usize::from(is_of_states)).map(|it| totals.range(it)).collect();
        region
            .set_range(axis, totals.start[axis] * self.block..totals.range(axis).end * self.block);
        region
    }
}

impl GatherKernel for Totals {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let region = self.elements(&output.region);
        let size = if self.scan.is_of_states { size_of::<u64>() } else { self.scan.dtype.size() };
        let elements = &mut scratch[..region.volume() * size];
        inputs.read(0, &region, elements)?;
        let work = self.scan.work(&region.len, elements, output.bytes);
        self.scan.accumulate(Work { writes: false, ..work })
    }

    fn hull(&self, _: usize, output: &Region) -> Option<Region> {
        Some(self.elements(output))
    }
}

/// Scans each block from its carry. Its inputs are the elements and the scanned [`Totals`].
pub(crate) struct Carried {
    pub(crate) scan: Scan,
    pub(crate) block: usize,
}

impl Carried {
    /// The carries of the blocks in `output`, or else the first.
    fn carries(&self, output: &Region) -> Region {
        let (axis, mut region) = (self.scan.axis, Region::whole(&self.scan.states(&output.len, 1)));
        (0..self.scan.rank).for_each(|axis| region.set_range(axis, output.range(axis)));
        let (first, last) =
            (output.start[axis] / self.block, (output.range(axis).end - 1) / self.block);
        region.set_range(axis, first.saturating_sub(1)..last.max(1));
        region
    }
}

impl GatherKernel for Carried {
    fn run(&self, inputs: &mut dyn Fetch, output: BlockMut, scratch: &mut [u8]) -> Result<()> {
        let (region, carries) = (&output.region, output.region.start[self.scan.axis] > 0);
        inputs.read(0, region, output.bytes)?;
        if carries {
            inputs.read(1, &self.carries(region), scratch)?;
        }
        self.scan.accumulate(Work { carries, ..self.scan.work(&region.len, output.bytes, scratch) })
    }

    fn hull(&self, input: usize, output: &Region) -> Option<Region> {
        Some(if input == 0 { output.clone() } else { self.carries(output) })
    }
}
