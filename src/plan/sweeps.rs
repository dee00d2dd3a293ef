//! Compiles the definitions of a sweep into a program.

use smallvec::SmallVec;

use super::draft::{Definition, SweepDraft};
use crate::graph::Op;
use crate::kernel::map_op::MapOp;
use crate::kernel::program::{Program, ProgramBuilder, Wire};
use crate::kernel::reducer::Arithmetic;
use crate::kernel::simd::Isa;
use crate::optimize::Dag;
use crate::types::Dims;

/// One operation on two loads.
type Pair = (Arithmetic, [usize; 2]);

pub(super) struct Compiled {
    pub(super) program: Option<Program>,
    /// The element size of each output of the program.
    pub(super) outputs: Dims,
    /// What each drain takes: a load or, counting on from the last of them, an output. With it,
    /// the operation that its fold can do by itself.
    pub(super) drained: SmallVec<[(usize, Option<Pair>); 2]>,
}

#[derive(Clone, Copy)]
struct Value {
    wire: Wire,
    /// The first value that is the same as this one.
    first: usize,
    load: Option<usize>,
    /// How it follows from two loads, if it does.
    pair: Option<Pair>,
}

pub(super) fn compile(dag: &Dag, sweep: &SweepDraft) -> Compiled {
    let mut builder = ProgramBuilder::default();
    let mut values: SmallVec<[Option<Value>; 8]> = SmallVec::from_elem(None, sweep.values);
    let defined =
        |values: &[Option<Value>], value: usize| values[value].expect("operands are defined first");
    let mut loads = 0;
    for (first, definition) in sweep.definitions.iter().rev() {
        let new = |wire, load| Value { wire, first: *first, load, pair: None };
        values[*first] = Some(match definition {
            Definition::Load(_, _, dtype) => {
                loads += 1;
                new(builder.input(*dtype), Some(loads - 1))
            }
            Definition::Constant(value) => new(builder.constant(*value), None),
            Definition::Apply(id, operands) => {
                let Op::Map(op) = &*dag.nodes[*id].op else {
                    unreachable!("only a Map is applied")
                };
                let wires: SmallVec<[Wire; 3]> =
                    operands.iter().map(|&operand| defined(&values, operand).wire).collect();
                let load = |operand: usize| defined(&values, operands[operand]).load;
                let pair = match op {
                    MapOp::Binary(op) => {
                        Arithmetic::of(*op).zip(load(0).zip(load(1)).map(Into::into))
                    }
                    _ => None,
                };
                Value { pair, ..new(builder.apply(op, &wires, dag.nodes[*id].origin), None) }
            }
            Definition::Same(value) => defined(&values, *value),
        });
    }
    let (mut computed, mut outputs) = (SmallVec::<[Value; 2]>::new(), Dims::new());
    let drained = sweep.drains.iter().map(|drain| {
        let value = defined(&values, drain.value);
        let pair = value.pair.filter(|_| drain.reducer().is_some_and(|fold| fold.takes_pairs()));
        let number = value.load.unwrap_or_else(|| {
            let known = computed.iter().position(|other| other.first == value.first);
            loads
                + known.unwrap_or_else(|| {
                    computed.push(value);
                    outputs.push(drain.dtype.size());
                    computed.len() - 1
                })
        });
        (number, pair)
    });
    let drained = drained.collect();
    let wires: SmallVec<[Wire; 2]> = computed.iter().map(|value| value.wire).collect();
    Compiled {
        program: (!wires.is_empty()).then(|| builder.finish(&wires, Isa::best())),
        outputs,
        drained,
    }
}
