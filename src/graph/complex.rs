//! Maps and reductions of complex numbers, as graphs of real ones.
//!
//! A complex node is interleaved, but the parts of one that was made from parts are those parts.
//! So a run of operations splits its inputs once, and joins only what is stored or delivered.

mod arithmetic;
mod elementary;
mod term;

use super::{Node, NodeRef};
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::kernel::reduction::{ReduceKind, Reduction};
use crate::types::{AxisSet, DType, Origin, Result};
use arithmetic::Pair;
use term::{Term, Terms};

/// Whether [`map`] must build `op`.
pub(super) fn is_involved(op: &MapOp, inputs: &[DType]) -> bool {
    match op {
        MapOp::Closure(_) | MapOp::Complex => false,
        MapOp::Cast(target) if target.is_complex() => true,
        _ => inputs.iter().any(|dtype| dtype.is_complex()),
    }
}

pub(super) fn map(op: &MapOp, inputs: &[NodeRef], shape: &[usize], at: Origin) -> Result<NodeRef> {
    let terms = Terms::new(shape, at);
    let inputs: Vec<Term> = inputs.iter().map(|input| terms.of(input)).collect();
    let result = match (op, &inputs[..]) {
        (MapOp::Real, [z]) => Some(z.parts().re),
        (MapOp::Imag, [z]) => Some(z.parts().im),
        (&MapOp::Cast(target), &[x]) => Some(cast(x, target)),
        (&MapOp::Unary(op), [z]) => unary(op, z.parts()),
        (MapOp::Select, [holds, yes, no]) => {
            Some(Pair::select(*holds, yes.parts(), no.parts()).joined())
        }
        (_, [a, b]) if a.dtype() == b.dtype() => binary(op, a.parts(), b.parts()),
        _ => None,
    };
    let refusal =
        || inputs.iter().map(|it| it.dtype()).fold(DType::C64, DType::promote).refusal(at);
    result.ok_or_else(refusal)?.node()
}

fn cast(x: Term<'_>, target: DType) -> Term<'_> {
    match target {
        DType::Bool => !x.parts().is_zero(),
        _ if target.is_complex() => x.parts().cast(target.part()).joined(),
        _ => x.parts().re.cast(target),
    }
}

fn unary(op: Unary, z: Pair<'_>) -> Option<Term<'_>> {
    Some(match op {
        Unary::Abs => z.abs(),
        Unary::IsNan => z.is_nan(),
        Unary::IsInf => z.re.is_infinite() | z.im.is_infinite(),
        Unary::IsFinite => z.re.is_finite() & z.im.is_finite(),
        Unary::Negative | Unary::Rint => z.each(|part| part.unary(op)).joined(),
        Unary::Sign => z.sign().joined(),
        _ => elementary::function(op, z.cast(DType::F64))?.cast(z.re.dtype()).joined(),
    })
}

fn binary<'t>(op: &MapOp, a: Pair<'t>, b: Pair<'t>) -> Option<Term<'t>> {
    Some(match op {
        MapOp::Binary(Binary::Add) => Pair { re: a.re + b.re, im: a.im + b.im }.joined(),
        MapOp::Binary(Binary::Sub) => Pair { re: a.re - b.re, im: a.im - b.im }.joined(),
        MapOp::Binary(Binary::Mul) => a.times(b).joined(),
        MapOp::Binary(Binary::Div) => a.over(b).joined(),
        MapOp::Binary(Binary::Pow) => a.pow(b).joined(),
        MapOp::Compare(Compare::Eq) => a.re.equals(b.re) & a.im.equals(b.im),
        MapOp::Compare(Compare::Ne) => !(a.re.equals(b.re) & a.im.equals(b.im)),
        _ => return None,
    })
}

/// All but a product go by parts. A number is skipped whole if either part is NaN.
pub(super) fn reduce(
    input: &NodeRef,
    reduction: Reduction,
    axes: AxisSet,
    shape: &[usize],
    at: Origin,
) -> Result<NodeRef> {
    let (before, after) = (Terms::new(&input.shape, at), Terms::new(shape, at));
    let mut z = before.of(input).parts();
    let is_product = reduction.kind == ReduceKind::Prod;
    if reduction.skip_nan {
        let skipped = if is_product { z.like(1.0, 0.0) } else { z.like(f64::NAN, f64::NAN) };
        z = Pair::select(z.is_nan(), skipped, z);
    }
    let both = |kind| -> Result<Pair> {
        let reduction = Reduction { kind, ..reduction };
        let of = |part: Term| Node::reduce(&part.node()?, reduction, axes, at);
        Ok(Pair { re: after.of(&of(z.re)?), im: after.of(&of(z.im)?) })
    };
    let variance = |ddof| both(ReduceKind::Var(ddof)).map(|parts| parts.re + parts.im);
    match reduction.kind {
        ReduceKind::Sum | ReduceKind::Mean => both(reduction.kind)?.joined().node(),
        ReduceKind::Var(ddof) => variance(ddof)?.node(),
        ReduceKind::Std(ddof) => variance(ddof)?.unary(Unary::Sqrt).node(),
        ReduceKind::Prod => {
            let factors = z.cast(DType::F64).joined().node()?;
            Node::cast(&Node::fold(&factors, reduction, axes, shape.into(), at)?, input.dtype, at)
        }
        _ => Err(input.dtype.refusal(at)),
    }
}
