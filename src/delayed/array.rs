//! Arrays that are made of delayed blocks, and the blocks of an array as delayed calls.

use std::hash::BuildHasher;
use std::sync::{Arc, OnceLock};

use foldhash::fast::FixedState;
use ndarray::{Array, ArrayD, Dimension, IntoDimension};

use super::Delayed;
use crate::array::{DynArray, DynData, LazyArray};
use crate::compute::{self, Compute, DelayedBlocks, Reach, Work};
use crate::graph::{Node, NodeRef};
use crate::kernel::block::{BlockMut, Fetch, Gather, GatherKernel};
use crate::schedule::calls::{Effort, Label, Value};
use crate::types::{
    AxisSet, Chunks, Cuts, DType, Element, Error, ErrorKind, Origin, Result, Term, Tuple,
    check_shape, volume, with_element,
};

/// More calls than this take gigabytes before any has run.
const MOST_BLOCKS: usize = 1 << 24;

/// Reading a block from a file takes the block, a stored chunk and a codec's buffers.
const BLOCKS_TO_READ_ONE: usize = 4;
const READER_BYTES: usize = 4 << 20;

impl<T: Element> LazyArray<T> {
    /// An array of `shape` whose chunks, of shape `chunk` and in row-major order, are `blocks`. Those
    /// at the far edges are cut off. A block of any other shape fails the computation.
    ///
    /// A block runs when a task needs it and is then freed. What a plan reads twice is stored. A block
    /// runs again in a later round or computation, and it is an error if it then gives other values.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let row = |n| Delayed::call("row", (), move |()| Ok(ndarray::Array::from_elem((1, 3), n)));
    /// let x = LazyArray::<i32>::from_delayed((0..4).map(row), [4, 3], [1, 3]);
    /// assert_eq!(x.sum().compute()?, 18);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn from_delayed<D: Dimension + 'static>(
        blocks: impl IntoIterator<Item = Delayed<Array<T, D>>>,
        shape: impl IntoDimension,
        chunk: impl IntoDimension,
    ) -> Self {
        let blocks = blocks.into_iter().map(Delayed::into_work).collect();
        let (shape, chunk) = (shape.into_dimension(), chunk.into_dimension());
        assembled(blocks, shape.slice(), chunk.slice(), T::DTYPE, copy_typed::<T, D>).cast()
    }

    /// A call for each chunk of shape [`chunks`](Self::chunks), in row-major order. Each computes its
    /// block when it runs.
    #[track_caller]
    pub fn to_delayed(&self) -> Result<Vec<Delayed<ArrayD<T>>>> {
        split(&self.into(), DynData::into_array)
    }
}

impl DynArray {
    /// [`LazyArray::from_delayed`], for blocks that must all have `dtype`.
    #[track_caller]
    pub fn from_delayed(
        blocks: impl IntoIterator<Item = Delayed<DynData>>,
        shape: impl IntoDimension,
        chunk: impl IntoDimension,
        dtype: DType,
    ) -> Self {
        let blocks = blocks.into_iter().map(Delayed::into_work).collect();
        let (shape, chunk) = (shape.into_dimension(), chunk.into_dimension());
        assembled(blocks, shape.slice(), chunk.slice(), dtype, |value, output| {
            let data: DynData = compute::unshared(value)?;
            with_element!(output.dtype, T => copy(&data.into_array::<T>()?, output))
        })
    }

    /// [`LazyArray::to_delayed`], with the dtype known at run time.
    #[track_caller]
    pub fn to_delayed(&self) -> Result<Vec<Delayed<DynData>>> {
        split(self, Ok)
    }
}

/// Checks the value of a block, and copies it.
type Copier = fn(Value, &mut BlockMut) -> Result<()>;

fn copy_typed<T: Element, D: Dimension + 'static>(
    value: Value,
    output: &mut BlockMut,
) -> Result<()> {
    let block = value.downcast_ref::<Array<T, D>>();
    copy(block.ok_or_else(|| Error::new(ErrorKind::DType, "it is no array"))?, output)
}

fn copy<T: Element, D: Dimension>(block: &Array<T, D>, output: &mut BlockMut) -> Result<()> {
    if *block.shape() != output.region.len[..] {
        let (given, declared) = (Tuple(block.shape()), Tuple(&output.region.len));
        return Err(Error::new(ErrorKind::Shape, format!("its shape is {given}, not {declared}")));
    }
    let elements = block.as_standard_layout();
    output.bytes.copy_from_slice(bytemuck::cast_slice(elements.as_slice().unwrap_or(&[])));
    Ok(())
}

struct Assembly {
    blocks: DelayedBlocks,
    cuts: Cuts,
    copy: Copier,
    /// Of each block that has run, in any computation of this array.
    hashes: Arc<[OnceLock<u64>]>,
}

impl Assembly {
    /// Lengths, ranges and indices that came from an earlier run would not fit other values.
    fn check_unchanged(&self, number: usize, elements: &[u8]) -> Result<()> {
        let hash = FixedState::default().hash_one(elements);
        let cause = "it ran again and gave other values; persist the array, so that it runs once";
        match *self.hashes[number].get_or_init(|| hash) == hash {
            true => Ok(()),
            false => Err(Error::new(ErrorKind::Value, cause)),
        }
    }
}

impl GatherKernel for Assembly {
    fn run(&self, _: &mut dyn Fetch, mut output: BlockMut, _: &mut [u8]) -> Result<()> {
        let number = self.cuts.number(&output.region.start);
        (self.copy)(self.blocks.value(number)?, &mut output)
            .and_then(|()| self.check_unchanged(number, output.bytes))
            .map_err(|error| Error::new(error.kind(), format_args!("block {number}: {error}")))
    }

    fn is_slow(&self) -> bool {
        true
    }

    fn waits(&self) -> bool {
        self.blocks.waits
    }
}

#[track_caller]
fn assembled(
    blocks: Vec<Work>,
    shape: &[usize],
    chunk: &[usize],
    dtype: DType,
    copy: Copier,
) -> DynArray {
    let at = Origin::here("from_delayed");
    let chunks = match check_grid(blocks.len(), shape, chunk) {
        Ok(chunks) => chunks,
        Err(error) => return DynArray::of_node(Err(error.at(at))),
    };
    let bytes = volume(&chunks.cuts.spans()).saturating_mul(dtype.size());
    let hashes: Arc<[_]> = blocks.iter().map(|_| OnceLock::new()).collect();
    let array = DynArray::deferred(&[], dtype, shape, at, move |_, room| {
        let reading = bytes.saturating_mul(BLOCKS_TO_READ_ONE).saturating_add(READER_BYTES);
        let credit = reading.min(room.table_bytes());
        let blocks = DelayedBlocks::new(&blocks, credit)?;
        let gather = Gather {
            kernel: Box::new(Assembly {
                blocks,
                cuts: chunks.cuts.clone(),
                copy,
                hashes: Arc::clone(&hashes),
            }),
            chunks: chunks.clone(),
            overlapping: AxisSet::default(),
            inputs: Vec::new(),
            scratch_bytes: 0,
            heap_bytes: bytes.saturating_add(credit),
        };
        Ok(DynArray::from_gather(gather, &[], dtype, at))
    });
    array.rechunk(chunk)
}

fn check_grid(blocks: usize, shape: &[usize], chunk: &[usize]) -> Result<Chunks> {
    check_shape(shape)?;
    let grid = format!("chunks of {} in an array of {}", Tuple(chunk), Tuple(shape));
    if chunk.len() != shape.len() || chunk.contains(&0) {
        return Err(Error::new(ErrorKind::Shape, format!("there can be no {grid}")));
    }
    let chunks = Chunks::regular(shape, chunk);
    if chunks.cuts.count() != blocks {
        let cause = format!("there are {} {grid}, but {blocks} blocks", chunks.cuts.count());
        return Err(Error::new(ErrorKind::Shape, cause));
    }
    Ok(chunks)
}

#[track_caller]
fn split<B: Clone + Send + Sync + 'static>(
    array: &DynArray,
    convert: fn(DynData) -> Result<B>,
) -> Result<Vec<Delayed<B>>> {
    let (at, root) = (Origin::here("to_delayed"), array.node()?);
    let cuts = Cuts::regular(&root.shape, &array.chunks()?);
    if cuts.count() > MOST_BLOCKS {
        let cause = format!("{} blocks are more than {MOST_BLOCKS}; rechunk first", cuts.count());
        return Err(at.error(ErrorKind::Shape, cause));
    }
    let label = Label { origin: at, effort: Effort::Reads };
    let whole = Label { origin: Origin { operation: "prepare", ..at }, ..label };
    let whole: Delayed<NodeRef> =
        Delayed::new(whole, (), move |()| Ok(Arc::new(compute::prepared(&root)?)));
    let whole = whole.reaching(Reach::Everywhere);
    let block = |number| {
        let region = cuts.region(number);
        Delayed::new(label, whole.clone(), move |root| {
            let map = region.start.iter().enumerate().map(|(axis, &at)| Term::new(at, 1, axis));
            let block = DynArray::of_node(Node::view(&root, map.collect(), &region.len, at));
            Ok(Arc::new(convert(block.compute()?)?))
        })
    };
    Ok((0..cuts.count()).map(block).collect())
}
