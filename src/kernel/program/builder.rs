//! Records operations as values that are each assigned once, operands before their users.

use smallvec::SmallVec;

use super::{Program, lower};
use crate::kernel::map_op::{Binary, MapOp};
use crate::kernel::simd::Isa;
use crate::types::{DType, Number, Origin, Value};

/// A value in a program under construction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Wire(pub(super) usize);

pub(super) type Wires = SmallVec<[Wire; 4]>;

pub(super) struct Node {
    pub(super) dtype: DType,
    pub(super) source: Source,
    pub(super) args: Wires,
}

pub(super) enum Source {
    Input(usize),
    Constant(Value),
    Operation(MapOp, Origin),
}

impl Node {
    pub(super) fn op(&self) -> Option<&MapOp> {
        match &self.source {
            Source::Operation(op, _) => Some(op),
            Source::Input(_) | Source::Constant(_) => None,
        }
    }
}

/// Builds a [`Program`], in time linear in its operations.
#[derive(Default)]
pub(crate) struct ProgramBuilder {
    nodes: Vec<Node>,
    input_sizes: Vec<usize>,
}

impl ProgramBuilder {
    /// The next input. They are numbered in the order of the calls.
    pub(crate) fn input(&mut self, dtype: DType) -> Wire {
        self.input_sizes.push(dtype.size());
        self.push(dtype, Source::Input(self.input_sizes.len() - 1), &[])
    }

    pub(crate) fn constant(&mut self, value: Value) -> Wire {
        self.push(value.dtype(), Source::Constant(value), &[])
    }

    /// The result of `op`. The dtypes of `args` satisfy [`MapOp::output`].
    pub(crate) fn apply(&mut self, op: &MapOp, args: &[Wire], origin: Origin) -> Wire {
        let dtypes: SmallVec<[DType; 4]> = args.iter().map(|arg| self.nodes[arg.0].dtype).collect();
        let dtype = op.output(&dtypes).expect("operands have dtypes that the operation takes");
        if let (MapOp::Binary(Binary::Pow), &[base, exponent]) = (op, args)
            && let Source::Constant(exponent) = self.nodes[exponent.0].source
            && dtype.is_integer()
            && let exponent @ 2.. = exponent.number().to_i128()
        {
            return self.squared_and_multiplied(base, exponent, origin);
        }
        let mut whole = |number: i32| self.constant(Value::new(Number::Int(number.into()), dtype));
        let (op, args) = match *op {
            MapOp::Powi(0) => return whole(1),
            MapOp::Powi(-1) => (MapOp::Binary(Binary::Div), &[whole(1), args[0]][..]),
            MapOp::Powi(2) => (MapOp::Binary(Binary::Mul), &[args[0], args[0]][..]),
            MapOp::Powi(exponent) => (op.clone(), &[args[0], whole(exponent)][..]),
            _ => (op.clone(), args),
        };
        self.push(dtype, Source::Operation(op, origin), args)
    }

    fn squared_and_multiplied(&mut self, base: Wire, exponent: i128, origin: Origin) -> Wire {
        let mut multiply = |a, b| self.apply(&MapOp::Binary(Binary::Mul), &[a, b], origin);
        (0..exponent.ilog2()).rev().fold(base, |power, bit| {
            let square = multiply(power, power);
            if exponent >> bit & 1 == 1 { multiply(square, base) } else { square }
        })
    }

    /// Compiles what the distinct `outputs` depend on.
    pub(crate) fn finish(mut self, outputs: &[Wire], isa: Isa) -> Program {
        let mut outputs = Wires::from_slice(outputs);
        for output in &mut outputs {
            let node = &self.nodes[output.0];
            if node.op().is_none() {
                *output = self.apply(&MapOp::Cast(node.dtype), &[*output], Origin::here("copy"));
            }
        }
        lower::lower(&self.nodes, self.input_sizes, &outputs, isa)
    }

    fn push(&mut self, dtype: DType, source: Source, args: &[Wire]) -> Wire {
        self.nodes.push(Node { dtype, source, args: Wires::from_slice(args) });
        Wire(self.nodes.len() - 1)
    }
}
