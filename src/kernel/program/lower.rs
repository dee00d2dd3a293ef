//! Turns operations into steps and gives out registers, in one sweep from the last to the first.
//!
//! Going backward, a wire takes a register at its last use and gives it back at the step that
//! computes it. A wire that has no place by then is dead, or was merged into its user's loop.

use super::builder::{Node, Source, Wire};
use super::merge::{Loop, Merger};
use super::step::{Argument, Call, Step};
use super::{CONSTANTS_ENTRY, Constant, FIRST_INPUT_ENTRY, Program};
use crate::kernel::elementwise::{MAX_PORTS, Place};
use crate::kernel::map_op::{Binary, Closure, MapOp};
use crate::kernel::simd::Isa;
use crate::types::{DType, Origin};

/// Compiles `nodes`. Each of `outputs` is an operation.
pub(super) fn lower(nodes: &[Node], mut sizes: Vec<usize>, outputs: &[Wire], isa: Isa) -> Program {
    let inputs = sizes.len();
    let mut places = vec![None; nodes.len()];
    for output in outputs {
        let place = Place { entry: FIRST_INPUT_ENTRY + sizes.len(), offset: 0 };
        assert!(places[output.0].replace(place).is_none(), "outputs are distinct");
        sizes.push(nodes[output.0].dtype.size());
    }
    let (steps, constants) = (Vec::new(), Vec::new());
    let program = Program { isa, steps, constants, inputs, sizes, registers: 0, register_size: 0 };
    let mut lowering = Lowering { nodes, places, free: Vec::new(), program };
    let merger = Merger::new(nodes, outputs);
    for (index, node) in nodes.iter().enumerate().rev() {
        let (Source::Operation(op, origin), Some(_)) = (&node.source, lowering.places[index])
        else {
            continue;
        };
        if let MapOp::Closure(closure) = op {
            lowering.call(closure, Wire(index), *origin);
        } else if let Some(selected) = merger.select(Wire(index), op) {
            lowering.kernel(&selected);
        }
        if *op == MapOp::Binary(Binary::Pow) && node.dtype.is_signed() {
            let exponents = lowering.place(node.args[1]);
            lowering.program.steps.push(Step::CheckExponents(exponents, node.dtype, *origin));
        }
    }
    lowering.program.steps.reverse();
    lowering.program
}

struct Lowering<'a> {
    nodes: &'a [Node],
    places: Vec<Option<Place>>,
    /// A stack, so that a step takes the register of its own result first and runs in place.
    free: Vec<Place>,
    program: Program,
}

impl Lowering<'_> {
    fn kernel(&mut self, Loop { kernel, args, results }: &Loop) {
        // A wider result would overwrite elements before they are read.
        let size = self.nodes[results[0].0].dtype.size();
        for &arg in args {
            if self.nodes[arg.0].dtype.size() < size {
                self.place(arg);
            }
        }
        let mut places = [Place::default(); MAX_PORTS];
        for (place, &result) in places[args.len()..].iter_mut().zip(results) {
            *place = self.place(result);
            self.release(*place);
        }
        for (place, &arg) in places.iter_mut().zip(args) {
            *place = self.place(arg);
        }
        self.program.steps.push(Step::Kernel(*kernel, places));
    }

    fn call(&mut self, closure: &Closure, wire: Wire, origin: Origin) {
        let nodes = self.nodes;
        let argument = |&arg: &Wire| {
            let node = &nodes[arg.0];
            let spare = node.op().is_none().then(|| self.register(node.dtype));
            Argument { place: self.place(arg), dtype: node.dtype, spare }
        };
        let arguments: Vec<_> = nodes[wire.0].args.iter().map(argument).collect();
        self.free.extend(arguments.iter().filter_map(|argument| argument.spare));
        let result = self.place(wire);
        self.release(result);
        let call = Call { closure: closure.clone(), arguments, result, origin };
        self.program.steps.push(Step::Call(call));
    }

    fn place(&mut self, wire: Wire) -> Place {
        if let Some(place) = self.places[wire.0] {
            return place;
        }
        let node = &self.nodes[wire.0];
        let place = match node.source {
            Source::Input(index) => Place { entry: FIRST_INPUT_ENTRY + index, offset: 0 },
            Source::Constant(value) => {
                let offset = size_of_val(&self.program.constants[..]);
                self.program.constants.push(Constant::new(value));
                Place { entry: CONSTANTS_ENTRY, offset }
            }
            Source::Operation(..) => self.register(node.dtype),
        };
        *self.places[wire.0].insert(place)
    }

    fn register(&mut self, dtype: DType) -> Place {
        let program = &mut self.program;
        program.register_size = program.register_size.max(dtype.size());
        self.free.pop().unwrap_or_else(|| {
            program.registers += 1;
            Place { entry: program.first_register_entry() + program.registers - 1, offset: 0 }
        })
    }

    fn release(&mut self, place: Place) {
        if place.entry >= self.program.first_register_entry() {
            self.free.push(place);
        }
    }
}
