//! Runs numeric nodes as one array program. It computes under nulls too, where no kernel can fail,
//! and a result is null where any input that it depends on is.

use arrow_array::{Array, ArrayRef};
use arrow_buffer::{MutableBuffer, NullBuffer};
use arrow_schema::DataType;
use foldhash::{HashMap, HashSet};

use super::bind::{Id, Kind, Node};
use crate::kernel::program::{Operand, Program, ProgramBuilder};
use crate::kernel::rows::layout::{column_of, element_bytes, storage};
use crate::kernel::simd::Isa;
use crate::memory::Buffer;
use crate::types::{DType, Result, Value};

pub(super) struct Run {
    program: Program,
    input_types: Vec<DataType>,
    pub(super) outputs: Vec<Output>,
}

pub(super) struct Output {
    data_type: DataType,
    /// The positions of the inputs that it depends on.
    pub(super) inputs: Vec<usize>,
}

fn stored(data_type: &DataType) -> DType {
    storage(data_type).expect("binding gives array kernels only types that they take")
}

impl Run {
    /// Compiles `members`, which are fused and in order. Also gives the nodes that are its inputs.
    pub(super) fn compile(nodes: &[Node], members: &[Id], results: &[Id]) -> (Self, Vec<Id>) {
        let (mut builder, mut wires) = (ProgramBuilder::default(), HashMap::default());
        let (mut inputs, mut positions) = (Vec::new(), HashMap::default());
        for &id in members {
            let Node { kind: Kind::Fused(op), args, origin, .. } = &nodes[id] else { continue };
            let args = Vec::from_iter(args.iter().map(|&arg| {
                *wires.entry(arg).or_insert_with(|| {
                    match (&nodes[arg].kind, stored(&nodes[arg].data_type)) {
                        (Kind::Constant(constant, _), dtype) if constant.is_valid(0) => {
                            builder.constant(Value::from_bytes(dtype, &element_bytes(constant)))
                        }
                        (_, dtype) => {
                            positions.insert(arg, inputs.len());
                            inputs.push(arg);
                            builder.input(dtype)
                        }
                    }
                })
            }));
            wires.insert(id, builder.apply(op, &args, *origin));
        }
        let output = |&result: &Id| {
            let (mut seen, mut pending, mut inputs) =
                (HashSet::default(), vec![result], Vec::new());
            while let Some(id) = pending.pop() {
                match positions.get(&id) {
                    Some(&position) => inputs.push(position),
                    None => pending.extend(nodes[id].args.iter().filter(|&&arg| seen.insert(arg))),
                }
            }
            Output { data_type: nodes[result].data_type.clone(), inputs }
        };
        let program =
            builder.finish(&Vec::from_iter(results.iter().map(|id| wires[id])), Isa::best());
        let input_types = inputs.iter().map(|&id| nodes[id].data_type.clone()).collect();
        (Self { program, input_types, outputs: results.iter().map(output).collect() }, inputs)
    }

    /// `columns` have `rows` rows each, and none is a dictionary.
    pub(super) fn apply(&self, columns: &[ArrayRef], rows: usize) -> Result<Vec<ArrayRef>> {
        assert!(columns.iter().all(|column| column.len() == rows));
        assert!(columns.iter().map(|column| column.data_type()).eq(&self.input_types));
        let inputs = Vec::from_iter(columns.iter().map(|column| element_bytes(column)));
        let operands = Vec::from_iter(inputs.iter().map(|bytes| Operand::strip(bytes.as_ptr())));
        // Words, since zeroing is cheap only at the allocator's own alignment.
        let buffer = |output: &Output| {
            let bytes = rows * stored(&output.data_type).size();
            let mut buffer = MutableBuffer::from(vec![0u64; bytes.div_ceil(8)]);
            buffer.truncate(bytes);
            buffer
        };
        let mut buffers = Vec::from_iter(self.outputs.iter().map(buffer));
        let targets = Vec::from_iter(buffers.iter_mut().map(MutableBuffer::as_mut_ptr));
        let mut scratch = Buffer::new(self.program.scratch_bytes(rows))?;
        // SAFETY: each input is the aligned buffer of a column of `rows` elements and of
        // the program's dtype, with booleans as 0 and 1. Each output is fresh, aligned and as long.
        unsafe { self.program.frame(scratch.bytes_mut(), rows).run(&operands, &targets, rows)? };
        let column = |(output, buffer): (&Output, MutableBuffer)| {
            let nulls = NullBuffer::union_many(output.inputs.iter().map(|&at| columns[at].nulls()));
            column_of(&output.data_type, buffer.into(), nulls)
        };
        self.outputs.iter().zip(buffers).map(column).collect()
    }
}
