//! Nodes of one shape with Rust's operators, so that a formula reads as one.
//!
//! Operations on constants are done at once, and so is a choice by one: a constant divisor or
//! exponent leaves only the branch that it takes.

use std::cell::RefCell;
use std::ops;

use super::arithmetic::Pair;
use crate::graph::{Node, NodeRef, Op};
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::types::{DType, Number, Origin, Result, Value, volume};

/// Owns the nodes of a formula.
pub(super) struct Terms<'t> {
    nodes: RefCell<Vec<NodeRef>>,
    shape: &'t [usize],
    origin: Origin,
}

#[derive(Clone, Copy)]
pub(super) struct Term<'t> {
    terms: &'t Terms<'t>,
    index: usize,
}

/// A term, or a number that takes the dtype of the term beside it.
pub(super) trait Beside<'t> {
    fn beside(self, other: Term<'t>) -> Term<'t>;
}

impl<'t> Beside<'t> for Term<'t> {
    fn beside(self, _: Self) -> Self {
        self
    }
}

impl<'t> Beside<'t> for f64 {
    fn beside(self, other: Term<'t>) -> Term<'t> {
        other.terms.constant(self, other.dtype())
    }
}

impl<'t> Terms<'t> {
    pub(super) fn new(shape: &'t [usize], origin: Origin) -> Self {
        Self { nodes: RefCell::default(), shape, origin }
    }

    /// `node` has the shape, or is a `Fill`.
    pub(super) fn of(&'t self, node: &NodeRef) -> Term<'t> {
        let mut nodes = self.nodes.borrow_mut();
        nodes.push(node.clone());
        Term { terms: self, index: nodes.len() - 1 }
    }

    fn push(&'t self, op: Op, inputs: &[NodeRef], dtype: DType) -> Term<'t> {
        self.of(&Node::new(op, inputs.into(), dtype, self.shape.into(), self.origin))
    }

    fn constant(&'t self, number: f64, dtype: DType) -> Term<'t> {
        self.push(Op::Fill(Value::new(Number::Float(number), dtype)), &[], dtype)
    }

    fn apply(&'t self, op: MapOp, operands: &[Term<'t>]) -> Term<'t> {
        let dtypes = Vec::from_iter(operands.iter().map(|it| it.dtype()));
        let dtype = op.output(&dtypes).expect("a formula has operands of one dtype");
        let constants: Option<Vec<f64>> = operands.iter().map(|it| it.constant()).collect();
        match constants.and_then(|constants| folded(&op, &constants)) {
            Some(number) => self.constant(number, dtype),
            None => self.push(Op::Map(op), &Vec::from_iter(operands.iter().map(Term::get)), dtype),
        }
    }
}

/// Only what is exact, or rounds to `f32` from `f64` as it would directly. Truth is 1.
fn folded(op: &MapOp, operands: &[f64]) -> Option<f64> {
    Some(match (op, operands) {
        (MapOp::Unary(Unary::Abs), [a]) => a.abs(),
        (MapOp::Unary(Unary::Negative), [a]) => -a,
        (MapOp::Unary(Unary::Floor), [a]) => a.floor(),
        (MapOp::Binary(Binary::Add), [a, b]) => a + b,
        (MapOp::Binary(Binary::Sub), [a, b]) => a - b,
        (MapOp::Binary(Binary::Mul | Binary::And), [a, b]) => a * b,
        (MapOp::Binary(Binary::Or), [a, b]) => a.max(*b),
        (MapOp::Binary(Binary::Div), [a, b]) => a / b,
        (MapOp::Compare(Compare::Eq), [a, b]) => (a == b).into(),
        (MapOp::Compare(Compare::Lt), [a, b]) => (a < b).into(),
        _ => return None,
    })
}

impl<'t> Term<'t> {
    fn get(&self) -> NodeRef {
        self.terms.nodes.borrow()[self.index].clone()
    }

    pub(super) fn node(self) -> Result<NodeRef> {
        let (node, Terms { shape, origin, .. }) = (self.get(), self.terms);
        match node.op {
            Op::Fill(value) => Node::fill(value, shape, *origin),
            _ if volume(shape) == 0 => Node::empty(node.dtype, shape, *origin),
            _ => Ok(node),
        }
    }

    pub(super) fn dtype(self) -> DType {
        self.get().dtype
    }

    pub(super) fn constant(self) -> Option<f64> {
        match self.get().op {
            Op::Fill(value) if !value.dtype().is_complex() => Some(value.number().to_f64()),
            _ => None,
        }
    }

    /// The imaginary part of a real term is zero.
    pub(super) fn parts(self) -> Pair<'t> {
        let (node, terms) = (self.get(), self.terms);
        if !node.dtype.is_complex() {
            return Pair { re: self, im: 0.0.beside(self) };
        }
        let (dtype, is_joined) = (node.dtype.part(), |it: &Node| it.op == Op::Map(MapOp::Complex));
        let is_real = |it: &Node| is_joined(it) && matches!(it.inputs[1].op, Op::Fill(_));
        let [re, im] = [0, 1].map(|part| match &node.op {
            Op::Fill(value) => {
                let z = value.number().to_complex();
                terms.constant([z.re, z.im][part], dtype)
            }
            _ if is_joined(&node) => terms.of(&node.inputs[part]),
            // Any other view takes the joined node, which is then the one that a plan keeps.
            Op::View(map) if is_real(&node.inputs[0]) => {
                let whole = &node.inputs[0].inputs[part];
                let view = Node::view(whole, map.clone(), &node.shape, terms.origin);
                terms.of(&view.expect("a view of this shape exists"))
            }
            _ => terms.apply([MapOp::Real, MapOp::Imag][part].clone(), &[self]),
        });
        Pair { re, im }
    }

    /// The complex number whose real part this is.
    pub(super) fn with_imag(self, im: Self) -> Self {
        self.terms.apply(MapOp::Complex, &[self, im])
    }

    pub(super) fn cast(self, dtype: DType) -> Self {
        match self.constant() {
            _ if self.dtype() == dtype => self,
            Some(number) if dtype.is_float() => self.terms.constant(number, dtype),
            _ => self.terms.apply(MapOp::Cast(dtype), &[self]),
        }
    }

    pub(super) fn unary(self, op: Unary) -> Self {
        self.terms.apply(MapOp::Unary(op), &[self])
    }

    pub(super) fn binary(self, op: Binary, other: impl Beside<'t>) -> Self {
        self.terms.apply(MapOp::Binary(op), &[self, other.beside(self)])
    }

    pub(super) fn equals(self, other: impl Beside<'t>) -> Self {
        self.terms.apply(MapOp::Compare(Compare::Eq), &[self, other.beside(self)])
    }

    pub(super) fn below(self, other: impl Beside<'t>) -> Self {
        self.terms.apply(MapOp::Compare(Compare::Lt), &[self, other.beside(self)])
    }

    pub(super) fn above(self, other: impl Beside<'t>) -> Self {
        other.beside(self).below(self)
    }

    /// This term, but `special` where `condition` holds.
    pub(super) fn unless(self, condition: Self, special: impl Beside<'t>) -> Self {
        let special = special.beside(self);
        match condition.constant() {
            Some(0.0) => self,
            Some(_) => special,
            None => self.terms.apply(MapOp::Select, &[condition, special, self]),
        }
    }
}

macro_rules! functions {
    ($($unary:ident $of_one:ident),*; $($binary:ident $of_two:ident),*) => {
        impl<'t> Term<'t> {
            $(pub(super) fn $unary(self) -> Self { self.unary(Unary::$of_one) })*
            $(pub(super) fn $binary(self, other: impl Beside<'t>) -> Self {
                self.binary(Binary::$of_two, other)
            })*
        }
    };
}

functions! {
    abs Abs, floor Floor, is_nan IsNan, is_infinite IsInf, is_finite IsFinite, sqrt Sqrt, exp Exp,
    ln Log, ln_1p Log1p, sin Sin, cos Cos, sinh Sinh;
    hypot Hypot, atan2 Atan2, copysign CopySign, fmax Fmax
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'t, R: Beside<'t>> ops::$trait<R> for Term<'t> {
            type Output = Self;

            fn $method(self, other: R) -> Self {
                self.binary(Binary::$op, other)
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, BitAnd bitand And, BitOr bitor Or);

impl ops::Neg for Term<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary(Unary::Negative)
    }
}

impl ops::Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary(Unary::Not)
    }
}
