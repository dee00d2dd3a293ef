//! Runs programs on lists of values, for the tests of kernels and of compilation.

mod accuracy;
mod compilation;
mod exact;

use super::{Operand, Program, ProgramBuilder, SPLAT_LEN};
use crate::kernel::map_op::MapOp;
use crate::kernel::simd::Isa;
use crate::types::{DType, Number, Origin, Result, Value};

/// What scratch and outputs hold beforehand: no valid `bool`.
const LEFTOVER: u8 = 0xa5;

/// A seeded xorshift generator.
struct Random(u64);

impl Random {
    fn new() -> Self {
        Self(0x9e37_79b9_7f4a_7c15)
    }

    fn bits(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[(self.bits() >> 32) as usize % choices.len()].clone()
    }

    /// Within `±limit`.
    fn float(&mut self, limit: f64) -> f64 {
        self.bits() as i64 as f64 / i64::MAX as f64 * limit
    }
}

fn float(value: f64, dtype: DType) -> Value {
    Value::new(Number::Float(value), dtype)
}

fn int(value: i128, dtype: DType) -> Value {
    Value::new(Number::Int(value), dtype)
}

/// Whether the bits are equal, or both are NaN.
fn same(a: Value, b: Value) -> bool {
    a == b || a.number().to_f64().is_nan() && b.number().to_f64().is_nan()
}

/// Values at which operations on `dtype` change their behaviour.
fn edges(dtype: DType) -> Vec<Value> {
    if dtype.is_float() {
        let ordinary = [0.0, 0.1, 0.5, 0.75, 1.0, 1.5, 2.0, 2.5, 3.0, 7.0, 255.9, 300.0, 3e9, 9e18];
        let single = [1e-45, f32::MIN_POSITIVE, f32::MAX].map(f64::from);
        let double = [5e-324, f64::MIN_POSITIVE, 1.8e19, f64::MAX, f64::INFINITY, f64::NAN];
        let magnitudes = ordinary.into_iter().chain(single).chain(double);
        return magnitudes.flat_map(|x| [float(x, dtype), float(-x, dtype)]).collect();
    }
    let width = 8 * dtype.size() as i128;
    let top = 1 << (width - 1);
    let magnitudes = [0, 1, 2, 3, 7, 100, width - 1, width, top / 3, top - 1, top];
    magnitudes.into_iter().flat_map(|x| [int(x, dtype), int(-x, dtype)]).collect()
}

/// Bytes at a chosen distance from a cache line, with leftovers all around.
struct Buffer {
    storage: Vec<u8>,
    range: std::ops::Range<usize>,
}

impl Buffer {
    fn new(offset: usize, len: usize) -> Self {
        let storage = vec![LEFTOVER; len + 256];
        let start = storage.as_ptr().align_offset(64) + offset;
        Self { storage, range: start..start + len }
    }

    fn bytes(&mut self) -> &mut [u8] {
        &mut self.storage[self.range.clone()]
    }

    fn assert_surroundings_intact(&self) {
        let (before, after) = (&self.storage[..self.range.start], &self.storage[self.range.end..]);
        assert!(before.iter().chain(after).all(|&byte| byte == LEFTOVER));
    }
}

/// Runs `program` on barely aligned buffers. An input of one value is a splat.
fn run(program: &Program, inputs: &[&[Value]], outputs: &[DType]) -> Result<Vec<Vec<Value>>> {
    let len = inputs.iter().map(|input| input.len()).max().unwrap();
    let (mut sources, mut operands) = (Vec::new(), Vec::new());
    for input in inputs {
        let (size, is_splat) = (input[0].dtype().size(), input.len() == 1);
        let mut buffer = Buffer::new(size, size * if is_splat { SPLAT_LEN } else { len });
        for (bytes, value) in buffer.bytes().chunks_mut(size).zip(input.iter().cycle()) {
            bytes.copy_from_slice(value.bytes());
        }
        let start = buffer.bytes().as_ptr();
        operands.push(if is_splat { Operand::splat(start) } else { Operand::strip(start) });
        sources.push(buffer);
    }
    let mut results: Vec<_> =
        outputs.iter().map(|d| Buffer::new(d.size(), len * d.size())).collect();
    let pointers: Vec<_> = results.iter_mut().map(|buffer| buffer.bytes().as_mut_ptr()).collect();
    let mut scratch = Buffer::new(0, program.scratch_bytes(len));
    // SAFETY: the buffers are distinct, aligned and of the right lengths.
    unsafe { program.frame(scratch.bytes(), len).run(&operands, &pointers, len)? };
    results.iter().chain([&scratch]).for_each(Buffer::assert_surroundings_intact);
    let values = |(buffer, &dtype): (&mut Buffer, &DType)| {
        assert!(dtype != DType::Bool || buffer.bytes().iter().all(|&byte| byte <= 1));
        buffer.bytes().chunks(dtype.size()).map(|bytes| Value::from_bytes(dtype, bytes)).collect()
    };
    Ok(results.iter_mut().zip(outputs).map(values).collect())
}

/// Runs a program of one operation.
fn evaluate(op: &MapOp, inputs: &[&[Value]], isa: Isa) -> Result<Vec<Value>> {
    let mut builder = ProgramBuilder::default();
    let dtypes: Vec<_> = inputs.iter().map(|input| input[0].dtype()).collect();
    let args: Vec<_> = dtypes.iter().map(|&dtype| builder.input(dtype)).collect();
    let result = builder.apply(op, &args, Origin::here("test"));
    let program = builder.finish(&[result], isa);
    Ok(run(&program, inputs, &[op.output(&dtypes).unwrap()])?.remove(0))
}

/// Two columns that hold every pair of `left` and `right`.
fn pairs(left: &[Value], right: &[Value]) -> (Vec<Value>, Vec<Value>) {
    left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b))).unzip()
}
