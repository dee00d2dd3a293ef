//! Chooses how a product is computed: in which dtype, in which layout, and whether by symmetry.

use super::structure::{are_equal, densest_axis, runs};
use crate::array::DynArray;
use crate::array::primitive::Room;
use crate::array::shape::offsets;
use crate::graph::{Node, Op};
use crate::io::Access;
use crate::kernel::block::Gather;
use crate::kernel::map_op::Binary;
use crate::kernel::product::{Group, Groups, Operand, gather};
use crate::types::{DType, Dims, IndexMap, Origin, Result, Term, volume};

/// With this many columns, a left operand repays being transposed while it is read.
const MANY_COLUMNS: usize = 256;

/// Two operands of one dtype on the same axes, with length 1 along those that they lack.
struct Factors<'a> {
    arrays: &'a [DynArray],
    groups: Groups,
    /// Which of the operands' axes each axis of `groups` is. Those of length 1 are left out.
    order: Dims,
    room: Room,
    at: Origin,
}

/// The sum of `left * right` along all but the first axes, which have `shape`. Each element has
/// at least two terms.
pub(super) fn product(
    arrays: &[DynArray],
    shape: &[usize],
    room: Room,
    at: Origin,
) -> Result<DynArray> {
    let (dtype, lens) = (arrays[0].dtype()?, [arrays[0].shape()?, arrays[1].shape()?]);
    let group = |axis: usize| match lens.map(|lens| lens[axis] > 1) {
        _ if axis >= shape.len() => Group::Inner,
        [true, true] => Group::Batch,
        [true, false] => Group::Rows,
        [false, _] => Group::Columns,
    };
    let len = |axis: usize| lens[0][axis].max(lens[1][axis]);
    let mut order: Dims = (0..lens[0].len()).filter(|&axis| len(axis) > 1).collect();
    order.sort_by_key(|&axis| group(axis));
    let ends = Group::ALL.map(|last| order.partition_point(|&axis| group(axis) <= last));
    let groups = Groups { shape: order.iter().map(|&axis| len(axis)).collect(), ends };

    // With one row or one column, each element of the other operand is used once, as it streams by.
    let is_thin = groups.volume(Group::Rows).min(groups.volume(Group::Columns)) == 1;
    if is_thin && dtype.is_float() {
        let summed = Vec::from_iter(shape.len()..lens[0].len());
        return Ok(arrays[0].binary(Binary::Mul, &arrays[1], at).sum_axis(&summed[..]));
    }
    let working = working_dtype(dtype, groups.volume(Group::Inner));
    let arrays = Vec::from_iter(arrays.iter().map(|it| it.converted(working, at)));
    let sums = Factors { arrays: &arrays, groups, order: order.clone(), room, at }.sums()?;
    let sums = if dtype.is_integer() { sums.converted(DType::I64, at) } else { sums };
    let map = order[..ends[2]].iter().map(|&axis| Term::new(0, 1, axis)).collect();
    Ok(DynArray::of_node(Node::view(&sums.converted(dtype, at).node()?, map, shape, at)))
}

/// Floats are much faster than integers, and are used where sums of this many `terms` are exact.
fn working_dtype(dtype: DType, terms: usize) -> DType {
    let bits = 16 * dtype.size() as u32 + terms.ilog2() + 1;
    match dtype {
        // A sum of ones never rounds to zero.
        DType::Bool => DType::F32,
        _ if !dtype.is_integer() => dtype,
        _ if bits <= f32::MANTISSA_DIGITS => DType::F32,
        _ if bits <= f64::MANTISSA_DIGITS => DType::F64,
        _ => DType::I64,
    }
}

impl Factors<'_> {
    /// A view of the left or right operand along `axes` of the groups.
    fn laid(&self, side: usize, axes: &[usize]) -> Result<DynArray> {
        let node = self.arrays[side].node()?;
        let mut map: IndexMap = node.shape.iter().map(|_| Term::fixed(0)).collect();
        for (own, &axis) in axes.iter().enumerate() {
            map.0[self.order[axis]] = Term::new(0, 1, own);
        }
        let shape: Dims = axes.iter().map(|&axis| self.groups.shape[axis]).collect();
        Ok(DynArray::of_node(Node::view(&node, map, &shape, self.at)))
    }

    fn axes(&self, groups: [Group; 2]) -> Dims {
        [Group::Batch].into_iter().chain(groups).flat_map(|it| self.groups.axes(it)).collect()
    }

    /// Whether the left operand is the conjugate of the right, if it is that or the same.
    fn symmetry(&self) -> Result<Option<bool>> {
        let sides = [Group::Rows, Group::Columns];
        let [rows, columns] = sides.map(|side| &self.groups.shape[self.groups.axes(side)]);
        if rows.len() > 1 || rows != columns {
            return Ok(None);
        }
        let [left, right] = [0, 1].map(|at| self.laid(at, &self.axes([sides[at], Group::Inner])));
        let (left, right) = (left?, right?);
        let equal = |a: &DynArray, b: &DynArray| -> Result<bool> {
            Ok(are_equal(&*a.node()?, &*b.node()?))
        };
        if equal(&left, &right)? {
            return Ok(Some(false));
        }
        let is_conjugate = left.dtype()?.is_complex()
            && (equal(&left, &right.conj())? || equal(&left.conj(), &right)?);
        Ok(is_conjugate.then_some(true))
    }

    /// An operand in the order in which it is stored, unless it also serves as a wide left one.
    fn operand(&self, side: usize, is_left: bool) -> Result<(DynArray, Operand)> {
        let (node, own) = (self.arrays[side].node()?, [Group::Rows, Group::Columns][side]);
        let is_across = densest_axis(&node)
            .is_some_and(|densest| self.order[self.groups.axes(own)].contains(&densest));
        let is_wide = is_left && self.groups.volume(Group::Columns) >= MANY_COLUMNS;
        let axes = self.axes(match is_across && !is_wide {
            true => [Group::Inner, own],
            false => [own, Group::Inner],
        });
        let array = self.laid(side, &axes)?;
        let is_kernel = |op: &Op| matches!(op, Op::Gather(_) | Op::Apply(_));
        let is_decoded = |op: &Op| match op {
            Op::Source(source) => source.info().access == Access::Chunks,
            other => matches!(other, Op::Concat(_)),
        };
        let is_costly = runs(&node, is_kernel);
        let operand = Operand {
            axes,
            grain: array.grain(self.room)?,
            has_chunks: is_costly || runs(&node, is_decoded),
            can_be_kept: volume(&node.shape) * node.dtype.size() <= self.room.table_bytes(),
            is_costly,
        };
        Ok((array, operand))
    }

    fn gather(&self, dtype: DType, operands: &[Operand], is_conjugate: bool) -> Gather {
        #[cfg(feature = "linalg")]
        use {crate::types::Complex, std::num::Wrapping};
        let gather = match dtype {
            #[cfg(feature = "linalg")]
            DType::I64 => gather::<Wrapping<u64>>,
            #[cfg(feature = "linalg")]
            DType::F32 => gather::<f32>,
            #[cfg(feature = "linalg")]
            DType::C64 => gather::<Complex<f32>>,
            #[cfg(feature = "linalg")]
            DType::C128 => gather::<Complex<f64>>,
            DType::F64 => gather::<f64>,
            other => unreachable!("no product works in {other}"),
        };
        // Larger blocks save reads, which is worth having fewer tasks under way.
        gather(&self.groups, operands, is_conjugate, 2 * self.room.block_bytes())
    }

    /// The product, along the batch, rows and columns.
    fn sums(&self) -> Result<DynArray> {
        let (symmetry, dtype) = (self.symmetry()?, self.arrays[0].dtype()?);
        let sides = (usize::from(symmetry.is_some())..2)
            .map(|side| self.operand(side, side == 0 || symmetry.is_some()));
        let (arrays, operands): (Vec<_>, Vec<_>) = sides.collect::<Result<_>>()?;
        let gather = self.gather(dtype, &operands, symmetry == Some(true));
        let count = |axis| gather.chunks.count_along(axis);
        let (parts, blocks) = (count(0), count(self.groups.ends[2]));
        let partials = DynArray::from_gather(gather, &Vec::from_iter(&arrays), dtype, self.at);
        let sums = match dtype {
            _ if parts == 1 => partials.remove_axis(0),
            // A sum refuses to wrap, and those of half the bits need not.
            DType::I64 => {
                (&partials & 0xffff_ffff_i64).sum_axis(0) + ((&partials >> 32).sum_axis(0) << 32)
            }
            _ => partials.sum_axis(0),
        };
        let side = self.groups.volume(Group::Rows);
        let Some(is_conjugate) = symmetry.filter(|_| side > 1 && blocks > 1) else {
            return Ok(sums);
        };
        let image = sums.swap_axes(-1, -2);
        let image = if is_conjugate { image.conj() } else { image };
        Ok(offsets(side, side).greater_equal(0).if_else(&sums, image))
    }
}
