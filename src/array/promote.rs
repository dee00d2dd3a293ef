//! Promotes and broadcasts operands into the inputs of a Map node.

use smallvec::SmallVec;

use super::dynamic::Built;
use super::labels::Labels;
use super::{DynArray, align};
use crate::graph::{Node, NodeRef};
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::kernel::promotion::{self, CompareForm, Typed, UnaryForm, fit, float_for};
use crate::types::{DType, Dims, ErrorKind, Grid, Origin, Result, Tuple, Value};

fn broadcast_shape(operands: &[(&Built, DType)], at: Origin) -> Result<Dims> {
    let rank = operands.iter().map(|(array, _)| array.rank()).max().unwrap_or(0);
    let mut shape = Dims::from_elem(1, rank);
    for (array, _) in operands {
        for (joint, &len) in shape[rank - array.rank()..].iter_mut().zip(&array.node.shape) {
            if *joint == 1 {
                *joint = len;
            } else if len != 1 && len != *joint {
                let shapes = operands.iter().map(|(array, _)| Tuple(&array.node.shape).to_string());
                let shapes = shapes.collect::<Vec<_>>().join(" and ");
                return Err(at.error(ErrorKind::Shape, format!("shapes {shapes} do not broadcast")));
            }
        }
    }
    Ok(shape)
}

/// Applies `op` to operands that are each converted to their dtype, and broadcast together.
pub(super) fn map(op: MapOp, operands: &[(&Built, DType)], at: Origin) -> Result<Built> {
    if operands.iter().all(|(array, _)| array.labels.is_none()) {
        return map_by_position(op, operands, at);
    }
    let aligned = align::by_name(&Vec::from_iter(operands.iter().map(|it| it.0)), at)?;
    let operands = Vec::from_iter(aligned.iter().zip(operands.iter().map(|it| it.1)));
    let dimensions = align::dimensions(&aligned, at)?;
    let first_value = usize::from(op == MapOp::Select);
    let result = map_by_position(op, &operands, at)?;
    let labels = align::merge(&aligned, dimensions, first_value, &result.node.shape, at)?;
    Ok(result.labelled(labels))
}

/// The operands in one shape, each with the grid and the labels that a function of them has.
pub(super) fn broadcast_together(operands: &[&Built], at: Origin) -> Result<Vec<Built>> {
    let aligned = align::by_name(operands, at)?;
    let shape = broadcast_shape(&Vec::from_iter(aligned.iter().map(|it| (it, it.node.dtype))), at)?;
    let labels = align::merge(&aligned, align::dimensions(&aligned, at)?, 0, &shape, at)?;
    let wide = aligned.iter().map(|it| it.broadcast(&shape, at)).collect::<Result<Vec<_>>>()?;
    let grid = wide.iter().fold(Grid::open(shape.len()), |grid, it| grid.or(&it.grid));
    Ok(wide
        .into_iter()
        .map(|it| Built::new(it.node, grid.clone()).labelled(labels.clone()))
        .collect())
}

fn map_by_position(op: MapOp, operands: &[(&Built, DType)], at: Origin) -> Result<Built> {
    let shape = broadcast_shape(operands, at)?;
    let (mut inputs, mut grid) = (SmallVec::new(), Grid::open(shape.len()));
    for &(array, dtype) in operands {
        let node = array.node_as(dtype, at)?;
        if node.shape == shape {
            grid = grid.or(&array.grid);
            inputs.push(node);
        } else if array.weak.is_some() {
            inputs.push(node);
        } else {
            let wide = Built::new(node, array.grid.clone()).broadcast(&shape, at)?;
            grid = grid.or(&wide.grid);
            inputs.push(wide.node);
        }
    }
    Ok(Built::new(Node::map(op, inputs, &shape, at)?, grid))
}

impl Built {
    fn typed(&self) -> Typed {
        Typed { dtype: self.node.dtype, weak: self.weak }
    }

    fn converted(&self, dtype: DType, at: Origin) -> Result<Self> {
        let labels = self.own_labels();
        let labels =
            if dtype == self.node.dtype { labels } else { labels.map(Labels::without_packing) };
        Ok(Self::new(self.node_as(dtype, at)?, self.grid.clone()).labelled(labels))
    }

    /// One value, in the shape and chunks of this array.
    pub(super) fn always(&self, answer: Value, at: Origin) -> Result<Self> {
        let node = Node::fill(answer, &self.node.shape, at)?;
        Ok(Self::new(node, self.grid.clone())
            .labelled(self.own_labels().map(Labels::after_arithmetic)))
    }

    fn node_as(&self, dtype: DType, at: Origin) -> Result<NodeRef> {
        match self.weak {
            Some(number) if dtype != self.node.dtype => {
                Node::fill(fit(number, dtype, at)?, &[], at)
            }
            _ => Node::cast(&self.node, dtype, at),
        }
    }
}

impl DynArray {
    fn with(
        &self,
        other: &Self,
        build: impl Fn(&Built, &Built) -> Result<Built> + Send + Sync + 'static,
    ) -> Self {
        Self::lazily([self, other], move |[a, b]| a.then(|a| build(a, b.built()?)))
    }

    pub(crate) fn converted(&self, dtype: DType, at: Origin) -> Self {
        self.later(move |x| x.converted(dtype, at))
    }

    /// This array, no longer weak, in the dtype in which it meets `other`.
    pub(crate) fn promoted_for(&self, other: &Self, at: Origin) -> Self {
        self.with(other, move |a, b| a.converted(promotion::common(a.typed(), b.typed()), at))
    }

    /// This array, or an error if it is complex.
    pub(crate) fn real_only(&self, at: Origin) -> Self {
        self.later(move |x| x.node.dtype.real_only(at).map(|_| x.clone()))
    }

    /// This array in the dtype of a float function's result.
    pub(super) fn floating(&self, at: Origin) -> Self {
        self.later(move |x| x.converted(float_for(x.node.dtype), at))
    }

    /// Both arrays in the dtype of a float function of the two.
    pub(super) fn floating_with(&self, other: &Self, at: Origin) -> (Self, Self) {
        let convert = |side: usize| {
            self.with(other, move |a, b| {
                [a, b][side].converted(promotion::common_float(a.typed(), b.typed()), at)
            })
        };
        (convert(0), convert(1))
    }

    pub(super) fn unary(&self, op: Unary, at: Origin) -> Self {
        self.later(move |x| match promotion::unary(op, x.node.dtype) {
            UnaryForm::In(dtype) => map(MapOp::Unary(op), &[(x, dtype)], at),
            UnaryForm::Unchanged => x.converted(x.node.dtype, at),
            UnaryForm::Always(answer) => x.always(Value::of(answer), at),
            UnaryForm::LessThanZero => {
                Self::new(Ok(x.clone())).compare(Compare::Lt, &0.into(), at).into_built()
            }
        })
    }

    pub(super) fn binary(&self, op: Binary, other: &Self, at: Origin) -> Self {
        self.with(other, move |a, b| {
            let (op, dtype) = promotion::binary(op, a.typed(), b.typed(), at)?;
            map(MapOp::Binary(op), &[(a, dtype), (b, dtype)], at)
        })
    }

    /// NumPy's `/`, whose result is always a float.
    pub(super) fn true_divide(&self, other: &Self, at: Origin) -> Self {
        self.with(other, move |a, b| {
            let dtype = promotion::quotient(a.typed(), b.typed());
            map(MapOp::Binary(Binary::Div), &[(a, dtype), (b, dtype)], at)
        })
    }

    /// Combines the truth of two operands.
    pub(super) fn logical(&self, op: Binary, other: &Self, at: Origin) -> Self {
        self.with(other, move |a, b| {
            map(MapOp::Binary(op), &[(a, DType::Bool), (b, DType::Bool)], at)
        })
    }

    pub(super) fn compare(&self, op: Compare, other: &Self, at: Origin) -> Self {
        self.with(other, move |a, b| {
            let in_dtype = |dtype| map(MapOp::Compare(op), &[(a, dtype), (b, dtype)], at);
            match promotion::compare(op, a.typed(), b.typed()) {
                CompareForm::In(dtype) => in_dtype(dtype),
                CompareForm::Always(answer) => {
                    if a.weak.is_some() { b } else { a }.always(Value::of(answer), at)
                }
                CompareForm::BySign { is_left_signed, if_negative } => {
                    let signed = Self::new(Ok(if is_left_signed { a } else { b }.clone()));
                    let unsigned = Self::new(in_dtype(DType::U64));
                    signed
                        .unary(Unary::SignBit, at)
                        .choose(&if_negative.into(), &unsigned, at)
                        .into_built()
                }
            }
        })
    }

    pub(super) fn choose(&self, yes: &Self, no: &Self, at: Origin) -> Self {
        Self::lazily([self, yes, no], move |[condition, yes, no]| {
            condition.then(|condition| {
                let (yes, no) = (yes.built()?, no.built()?);
                let dtype = promotion::common(yes.typed(), no.typed());
                map(MapOp::Select, &[(condition, DType::Bool), (yes, dtype), (no, dtype)], at)
            })
        })
    }
}
