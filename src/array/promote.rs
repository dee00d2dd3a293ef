//! NumPy 2's promotion and broadcasting, which turn operands into the inputs of a Map node.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::dynamic::Built;
use super::labels::Labels;
use super::{DynArray, align};
use crate::graph::{Node, NodeRef};
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::types::{DType, Dims, ErrorKind, Grid, Number, Origin, Result, Tuple, Value};

/// The values of an integer dtype.
pub(super) fn integer_range(dtype: DType) -> RangeInclusive<i128> {
    let count = 1i128 << (8 * dtype.size());
    let low = if dtype.is_signed() { -count / 2 } else { 0 };
    low..=low + count - 1
}

fn overflows(number: Number, dtype: DType) -> bool {
    matches!(number, Number::Int(n) if dtype.is_integer() && !integer_range(dtype).contains(&n))
}

/// Converts a plain number, and refuses an integer that would wrap.
pub(super) fn fit(number: Number, dtype: DType, at: Origin) -> Result<Value> {
    if overflows(number, dtype) {
        return Err(at.error(ErrorKind::Value, format!("{number} is out of range for {dtype}")));
    }
    Ok(Value::new(number, dtype))
}

/// The dtype in which two operands meet. A plain number counts only if it is of a higher kind.
fn common(a: &Built, b: &Built) -> DType {
    let strong = |array: &Built| array.weak.map_or(array.node.dtype, |_| DType::Bool);
    let raise = |dtype: DType, weak| match weak {
        Some(Number::Int(_)) if dtype == DType::Bool => DType::I64,
        Some(Number::Float(_)) if !dtype.is_float() => DType::F64,
        _ => dtype,
    };
    raise(raise(strong(a).promote(strong(b)), a.weak), b.weak)
}

/// The dtype of a float function's result. It is `f32` where NumPy's is `float16`.
fn float_for(dtype: DType) -> DType {
    dtype.promote(DType::F32)
}

fn common_float(a: &Built, b: &Built) -> DType {
    match (a.weak, b.weak) {
        (None, None) => float_for(a.node.dtype).promote(float_for(b.node.dtype)),
        _ => float_for(common(a, b)),
    }
}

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
    fn with(&self, other: &Self, build: impl FnOnce(&Built, &Built) -> Result<Built>) -> Self {
        self.then(|a| build(a, other.built()?))
    }

    pub(super) fn converted(&self, dtype: DType, at: Origin) -> Self {
        self.then(|x| {
            let labels = x.own_labels();
            let labels =
                if dtype == x.node.dtype { labels } else { labels.map(Labels::without_packing) };
            Ok(Built::new(x.node_as(dtype, at)?, x.grid.clone()).labelled(labels))
        })
    }

    /// This array in the dtype of a float function's result.
    pub(super) fn floating(&self, at: Origin) -> Self {
        self.then(|x| self.converted(float_for(x.node.dtype), at).0)
    }

    /// Both arrays in the dtype of a float function of the two.
    pub(super) fn floating_with(&self, other: &Self, at: Origin) -> (Self, Self) {
        let convert = |x: &Self| self.with(other, |a, b| x.converted(common_float(a, b), at).0);
        (convert(self), convert(other))
    }

    /// One truth value, in the shape and chunks of this array.
    fn always(&self, answer: bool, at: Origin) -> Self {
        self.then(|x| {
            let node = Node::fill(Value::of(answer), &x.node.shape, at)?;
            Ok(Built::new(node, x.grid.clone())
                .labelled(x.own_labels().map(Labels::after_arithmetic)))
        })
    }

    pub(super) fn unary(&self, op: Unary, at: Origin) -> Self {
        use Unary::*;
        self.then(|x| {
            let dtype = x.node.dtype;
            let operand = match op {
                _ if dtype.is_float() => dtype,
                Abs if dtype.is_signed() => dtype,
                Negative | Sign | Not => dtype,
                Abs | Floor | Ceil | Trunc => return self.converted(dtype, at).0,
                IsNan | IsInf | IsFinite => return self.always(op == IsFinite, at).0,
                SignBit => return self.compare(Compare::Lt, &0.into(), at).0,
                _ => float_for(dtype),
            };
            map(MapOp::Unary(op), &[(x, operand)], at)
        })
    }

    pub(super) fn binary(&self, op: Binary, other: &Self, at: Origin) -> Self {
        use Binary::*;
        self.with(other, |a, b| {
            let (op, dtype) = match (op, common(a, b)) {
                (Atan2 | Hypot | CopySign, _) => (op, common_float(a, b)),
                (Add, DType::Bool) => (Or, DType::Bool),
                (Mul, DType::Bool) => (And, DType::Bool),
                (Div | Rem | FloorDiv | FloorMod | Pow | Shl | Shr, DType::Bool) => (op, DType::I8),
                (_, dtype) => (op, dtype),
            };
            if op == Pow && dtype.is_integer() && matches!(b.weak, Some(Number::Int(..0))) {
                let cause = "integers have no negative powers; cast to a float first";
                return Err(at.error(ErrorKind::Value, cause));
            }
            map(MapOp::Binary(op), &[(a, dtype), (b, dtype)], at)
        })
    }

    /// NumPy's `/`, whose result is always a float.
    pub(super) fn true_divide(&self, other: &Self, at: Origin) -> Self {
        self.with(other, |a, b| {
            let dtype = Some(common(a, b)).filter(|dtype| dtype.is_float()).unwrap_or(DType::F64);
            map(MapOp::Binary(Binary::Div), &[(a, dtype), (b, dtype)], at)
        })
    }

    /// Combines the truth of two operands.
    pub(super) fn logical(&self, op: Binary, other: &Self, at: Origin) -> Self {
        self.with(other, |a, b| map(MapOp::Binary(op), &[(a, DType::Bool), (b, DType::Bool)], at))
    }

    /// Integers compare exactly, even where no dtype holds both.
    pub(super) fn compare(&self, op: Compare, other: &Self, at: Origin) -> Self {
        self.with(other, |a, b| {
            let in_dtype = |dtype| map(MapOp::Compare(op), &[(a, dtype), (b, dtype)], at);
            let (dtype, left, right) = (common(a, b), a.node.dtype, b.node.dtype);
            if [a.weak, b.weak].into_iter().flatten().any(|number| overflows(number, dtype)) {
                // Every element lies on the same side of the number as zero does.
                let [x, y] = [a, b].map(|array| array.weak.map_or(0, Number::to_i128));
                let array = if a.weak.is_some() { other } else { self };
                return array.always(holds(op, x, y), at).0;
            }
            let strong = a.weak.is_none() && b.weak.is_none();
            if strong && left.is_integer() && right.is_integer() && dtype.is_float() {
                // A signed integer against a `u64`: a negative one is less, and the rest fit.
                let (signed, answer) = match left.is_signed() {
                    true => (self, holds(op, -1, 0)),
                    false => (other, holds(op, 0, -1)),
                };
                let unsigned = Self(Ok(in_dtype(DType::U64)?));
                return signed.unary(Unary::SignBit, at).choose(&answer.into(), &unsigned, at).0;
            }
            in_dtype(dtype)
        })
    }

    pub(super) fn choose(&self, yes: &Self, no: &Self, at: Origin) -> Self {
        self.with(yes, |condition, yes| {
            let no = no.built()?;
            let dtype = common(yes, no);
            map(MapOp::Select, &[(condition, DType::Bool), (yes, dtype), (no, dtype)], at)
        })
    }
}

fn holds(op: Compare, left: i128, right: i128) -> bool {
    match op {
        Compare::Eq => left == right,
        Compare::Ne => left != right,
        Compare::Lt => left < right,
        Compare::Le => left <= right,
    }
}
