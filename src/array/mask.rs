//! Where an array is not zero, and the rows or elements that a mask keeps.
//!
//! The length of such a result is unknown until the mask is read. That happens once: it is kept, a
//! byte an element, and counted by blocks.

mod totals;

pub(super) use self::totals::Masked;
use super::primitive::Room;
use super::table::methods;
use super::take::Order;
use super::typed::sealed::Face;
use super::{AxisId, DynArray, LazyArray};
use crate::kernel::block::{Gather, GatherKernel, Reading};
use crate::kernel::indexing::nonzero::{Line, Nonzero, Tally};
use crate::types::{
    AxisSet, Chunks, DType, Dims, Element, ErrorKind, Origin, Result, Tuple, row_major_strides,
    volume,
};

/// The flags that are read at once: they and their offsets stay in L2.
const PIECE: usize = 32 << 10;
/// The pieces that a chunk of counts or of positions stands for.
const PIECES_PER_CHUNK: usize = 4;

methods! { |x, at| for LazyArray -> LazyArray: {
    /// The row-major positions of the elements that are not zero.
    fn flatnonzero<Element>() -> i64 { x.true_positions(at) }
    /// The indices of the elements that are not zero, one a row, in row-major order.
    fn argwhere<Element>() -> i64 {
        DynArray::lazily([x, &x.true_positions(at)], |[x, flat]| x.then(|x| {
            let strides = Vec::from_iter(row_major_strides(&x.node.shape).iter().map(|&it| it as i64));
            let lens = Vec::from_iter(x.node.shape.iter().map(|&len| len as i64));
            flat.insert_axis(1).floor_divide(strides).remainder(lens).into_built()
        }))
    }
}}

impl DynArray {
    /// For each axis, the indices along it of the elements that are not zero, in row-major order.
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<Self>> {
        let (shape, at) = (self.shape()?, Origin::here("nonzero"));
        if shape.is_empty() {
            return Err(at.error(ErrorKind::Shape, "a scalar has no axes to give indices along"));
        }
        let (flat, strides) = (self.true_positions(at), row_major_strides(shape));
        let along = |axis: usize| {
            let steps =
                if strides[axis] > 1 { flat.floor_divide(strides[axis]) } else { flat.clone() };
            if axis > 0 { steps.remainder(shape[axis]) } else { steps }
        };
        Ok((0..shape.len()).map(along).collect())
    }

    /// The rows along `axis` at which `mask`, a line of that length, is not zero. Chunks that hold
    /// none of them are not read.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let x = LazyArray::<i32>::arange(0, 6, 1).reshape([3, 2]);
    /// let kept = x.compress(x.sum_axis(1).greater(1), 0);
    /// assert_eq!(kept.compute()?.as_slice(), Some(&[2, 3, 4, 5][..]));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn compress(&self, mask: impl Into<Self>, axis: impl Into<AxisId>) -> Self {
        let (axis, at) = (axis.into(), Origin::here("compress"));
        Self::lazily([self, &mask.into()], move |[x, mask]| {
            let checked = x.built().and_then(|x| {
                let axis = x.axis(&axis, at)?;
                check_mask(mask.shape()?, &x.node.shape[axis..=axis], at).map(|()| (x, axis))
            });
            match checked {
                Ok((whole, axis)) => {
                    Self::lazily([x, &mask.true_positions(at)], move |[x, positions]| {
                        x.then(|x| x.taken(positions, None, axis, Order::Rising, at))
                    })
                    .kept_from(whole, mask, axis)
                }
                Err(error) => Self::new(Err(error)),
            }
        })
    }

    /// The elements at which `mask`, of the same shape, is not zero, in row-major order.
    #[track_caller]
    pub fn extract(&self, mask: impl Into<Self>) -> Self {
        let at = Origin::here("extract");
        Self::lazily([self, &mask.into()], move |[x, mask]| {
            let x = x.then(|x| check_mask(mask.shape()?, &x.node.shape, at).map(|()| x.clone()));
            let Ok(whole) = x.built() else { return x };
            Self::lazily([&x.ravel(), &mask.true_positions(at)], move |[x, positions]| {
                x.then(|x| x.taken(positions, None, 0, Order::Rising, at))
            })
            .kept_from(whole, mask, 0)
        })
    }

    pub(super) fn true_positions(&self, at: Origin) -> Self {
        Self::pending(vec![self.clone()], move |inputs| {
            inputs[0]
                .then(|x| true_positions(&x.bare().converted(DType::Bool, at), at)?.into_built())
        })
    }
}

impl<T: Element> LazyArray<T> {
    /// See [`DynArray::nonzero`].
    #[track_caller]
    pub fn nonzero(&self) -> Result<Vec<LazyArray<i64>>> {
        Ok(self.0.nonzero()?.into_iter().map(LazyArray::wrap).collect())
    }

    /// The rows along `axis` at which `mask` is not zero. See [`DynArray::compress`].
    #[track_caller]
    pub fn compress(&self, mask: impl Into<DynArray>, axis: impl Into<AxisId>) -> Self {
        Self::wrap(self.0.compress(mask, axis))
    }

    /// The elements at which `mask`, of the same shape, is not zero, in row-major order.
    #[track_caller]
    pub fn extract(&self, mask: impl Into<DynArray>) -> Self {
        Self::wrap(self.0.extract(mask))
    }
}

/// Refuses a mask whose shape is not that of the axes it stands for.
pub(super) fn check_mask(mask: &[usize], axes: &[usize], at: Origin) -> Result<()> {
    if mask == axes {
        return Ok(());
    }
    let cause = format!("a mask of shape {} does not fit axes of {}", Tuple(mask), Tuple(axes));
    Err(at.error(ErrorKind::Shape, cause))
}

fn true_positions(mask: &DynArray, at: Origin) -> Result<DynArray> {
    let (len, room) = (volume(mask.shape()?), Room::current()?);
    if len == 0 {
        return Ok(DynArray::zeros([0], DType::I64));
    }
    let flags = mask.kept()?.ravel();
    let piece = PIECE.min(room.block_bytes() / 64).clamp(1, len);
    let most_blocks = (room.table_bytes() / 4 / size_of::<u64>()).max(1);
    let line = Line { len, piece, block: piece * len.div_ceil(piece).div_ceil(most_blocks) };
    let over_flags = |kernel: Box<dyn GatherKernel>, len: usize, chunk: usize| {
        let gather = Gather {
            kernel,
            chunks: Chunks::regular(&[len], &[chunk]),
            overlapping: AxisSet::default(),
            inputs: vec![Reading { tile: Dims::from_elem(piece, 1), is_scattered: false }],
            scratch_bytes: line.scratch_bytes(),
            heap_bytes: 0,
        };
        DynArray::from_gather(gather, &[&flags], DType::I64, at)
    };

    let counts = over_flags(Box::new(Tally(line)), len.div_ceil(line.block), PIECES_PER_CHUNK);
    let (mut before, mut total) = (vec![0], 0);
    for count in counts.held()?.1.elements::<u64>() {
        total += count;
        before.push(total);
    }
    let (total, before) = (total as usize, DynArray::from(before).charged()?.held()?.1);
    let positions = over_flags(Box::new(Nonzero { line, before }), total, piece * PIECES_PER_CHUNK);
    // Few positions take less than the mask, which can then go.
    let are_few = total > 0 && total * size_of::<i64>() <= room.table_bytes() / 4;
    if are_few { positions.kept() } else { Ok(positions) }
}
