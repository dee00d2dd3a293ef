//! Sums and means of what a mask keeps, taken in place.
//!
//! Picking needs the mask before it reads the array. Where the mask is made from that array, a
//! total that leaves out the other elements reads it once instead of twice.

use crate::array::dynamic::Built;
use crate::array::{DynArray, ReduceAxes};
use crate::graph::Op;
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{AxisSet, DType, Origin, Value};

/// What an array of unknown length is picked from.
pub(in crate::array) struct Masked {
    whole: Built,
    /// It has the shape of the axes of `whole` from `place` on, which become one.
    mask: Built,
    place: usize,
}

impl DynArray {
    /// This array, known to be what `mask` keeps of `whole` along the axes from `place` on.
    pub(in crate::array) fn kept_from(self, whole: &Built, mask: &Self, place: usize) -> Self {
        let under = match whole.node.op {
            Op::View(_) => &whole.node.inputs[0],
            _ => &whole.node,
        };
        match mask.built() {
            Ok(mask) if self.is_pending() && mask.rank() > 0 && mask.node.depends_on(under) => {
                self.knowing(Masked { whole: whole.clone(), mask: mask.clone(), place })
            }
            _ => self,
        }
    }
}

impl Masked {
    /// The reduction of what is kept, if it is a total that takes in the masked axis.
    pub(in crate::array) fn total(
        &self,
        reduction: Reduction,
        over: &ReduceAxes,
        at: Origin,
    ) -> Option<DynArray> {
        let (Self { whole, mask, place }, dtype) = (self, self.whole.node.dtype);
        let is_total = matches!(reduction.kind, ReduceKind::Sum | ReduceKind::Mean);
        (is_total && !dtype.is_complex() && (mask.rank() == 1 || !over.keep)).then_some(())?;
        let over = ReduceAxes { axes: self.axes(over, at)?.into(), keep: over.keep };
        let others = (0..whole.rank()).filter(|axis| !(*place..place + mask.rank()).contains(axis));
        let kept =
            mask.with_unit_axes(others.collect(), at).ok()?.bare().converted(DType::Bool, at);
        let (x, zero) = (whole.bare(), DynArray::constant(Value::from_bytes(dtype, &[0; 8]), at));
        let sum = |x: DynArray| {
            x.reduce(Reduction { kind: ReduceKind::Sum, ..reduction }, over.clone(), at)
        };
        let zeroed = kept.choose(&x, &zero, at);
        let total = if reduction.kind == ReduceKind::Sum {
            sum(zeroed)
        } else {
            let counted = match reduction.skip_nan {
                true => kept.logical_and(x.is_nan().logical_not()),
                false => kept.broadcast(&whole.node.shape[..]),
            };
            let mean = sum(zeroed.converted(DType::F64, at)).true_divide(&sum(counted), at);
            mean.converted(reduction.output(dtype), at)
        };
        let labelled = DynArray::new(Ok(whole.clone())).reduce(reduction, over.clone(), at);
        Some(labelled.then(|labelled| Ok(Built { node: total.node()?, ..labelled.clone() })))
    }

    /// The axes of the whole that `over` stands for, if they include the masked ones.
    fn axes(&self, over: &ReduceAxes, at: Origin) -> Option<Vec<usize>> {
        let (rank, merged) = (self.whole.rank(), self.mask.rank() - 1);
        let mut names = self.whole.dimensions().to_vec();
        if merged > 0 && !names.is_empty() {
            names.splice(self.place..=self.place + merged, [String::new()]);
        }
        let axes: AxisSet = over.axes.set(rank - merged, &names, at).ok()?;
        let picked = |axis: usize| axis.min(self.place).max(axis.saturating_sub(merged));
        axes.contains(self.place)
            .then(|| (0..rank).filter(|&it| axes.contains(picked(it))).collect())
    }
}
