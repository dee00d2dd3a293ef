//! Sums of products along shared axes, which is what every matrix product and covariance is.

mod method;
mod structure;

use super::dynamic::Built;
use super::labels::Labels;
use super::{DynArray, align};
use crate::graph::Node;
use crate::kernel::map_op::Binary;
use crate::types::{AxisSet, Dims, Grid, IndexMap, Origin, Result, Term, check_rank, volume};

/// Where the axes of two operands go. Those with the same place meet, and have the same length
/// unless one is kept and has length 1.
pub(crate) struct Contraction {
    /// For the left and the right operand, the place of each axis. No place is skipped.
    pub(crate) places: [Dims; 2],
    /// The places below this are the axes of the result. The others, which both operands have,
    /// are summed.
    pub(crate) kept: usize,
}

impl Contraction {
    /// The product of two arrays that are not pending. It has the labels and chunks of the axes
    /// that stay.
    pub(crate) fn of(&self, left: &DynArray, right: &DynArray, at: Origin) -> DynArray {
        let (left, right) = (left.promoted_for(right, at), right.promoted_for(left, at));
        left.then(|left| self.build([left, right.built()?], at))
    }

    fn build(&self, operands: [&Built; 2], at: Origin) -> Result<Built> {
        let rank = self.places.iter().flatten().max().map_or(0, |last| last + 1);
        check_rank(rank).map_err(|error| error.at(at))?;
        let dtype = operands[0].node.dtype;
        let lay = |side: usize| {
            let (operand, places) = (operands[side], &self.places[side]);
            let mut shape = Dims::from_elem(1, rank);
            places.iter().zip(&operand.node.shape).for_each(|(&place, &len)| shape[place] = len);
            operand.view(places.iter().map(|&place| Term::new(0, 1, place)).collect(), &shape, at)
        };
        let laid = [lay(0)?, lay(1)?];
        let lens = laid[0].node.shape.iter().zip(&laid[1].node.shape);
        let joint: Dims = lens.map(|(&a, &b)| if a == 1 { b } else { a }).collect();
        let shape = Dims::from_slice(&joint[..self.kept]);
        // From the result to the axes of an array of `lens`, which follow it unless they broadcast.
        let onto = |lens: &[usize]| -> IndexMap {
            let follows = |axis: usize| shape.get(axis) == Some(&lens[axis]);
            (0..rank).map(|axis| Term::new(0, follows(axis).into(), axis)).collect()
        };
        let grid = |it: &Built| it.grid.view(&onto(&it.node.shape), &shape);
        let grid: Grid = grid(&laid[0]).or(&grid(&laid[1]));
        let labels = self.labels(&laid, &joint, at)?.map(|it| it.view(&onto(&joint), &shape, at));

        let [left, right] = laid.each_ref().map(Built::bare);
        let node = match volume(&joint[self.kept..]) {
            0 => DynArray::full(&shape[..], 0, dtype).node()?,
            1 => {
                let terms = left.binary(Binary::Mul, &right, at);
                Node::view(&terms.node()?, onto(&joint), &shape, at)?
            }
            _ => {
                let result = shape.clone();
                let method =
                    move |inputs: &[DynArray], room| method::product(inputs, &result, room, at);
                DynArray::deferred(&[&left, &right], dtype, &shape, at, method).node()?
            }
        };
        Ok(Built::new(node, grid).labelled(labels))
    }

    /// Axes that meet must agree. A name that would be on two axes of the result is on neither.
    fn labels(&self, laid: &[Built; 2], joint: &[usize], at: Origin) -> Result<Option<Labels>> {
        if laid.iter().all(|it| it.labels.is_none()) {
            return Ok(None);
        }
        let mut labels = laid.each_ref().map(Built::labels_or_blank);
        let pairs = labels[0].dimensions.iter().zip(&labels[1].dimensions);
        let mut names = Vec::new();
        for (left, right) in pairs {
            if left != right && !left.is_empty() && !right.is_empty() {
                let cause = format_args!("dimension {left:?} meets {right:?} in a product");
                return Err(align::conflict(cause, at));
            }
            names.push(left.max(right).clone());
        }
        let is_repeated = |&axis: &usize| {
            let rivals = if axis < self.kept { &names[..self.kept] } else { &names[..] };
            !names[axis].is_empty() && rivals.iter().filter(|&it| *it == names[axis]).count() > 1
        };
        let repeated: AxisSet = (0..names.len()).filter(is_repeated).collect();
        repeated.iter().for_each(|axis| names[axis].clear());
        labels = labels.map(|it| it.without_coordinates(repeated));
        let [left, right] = labels;
        let laid = [laid[0].clone().labelled(left), laid[1].clone().labelled(right)];
        let merged = align::merge(&laid, names, 0, joint, at)?;
        Ok(Some(merged.without_coordinates((self.kept..joint.len()).collect())))
    }
}
