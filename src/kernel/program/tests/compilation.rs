//! Merging, register reuse and closures: whole programs against one operation at a time.

use std::sync::Arc;

use super::*;
use crate::kernel::map_op::{Binary, Closure, Compare, Unary};
use crate::kernel::program::Wire;
use crate::types::ErrorKind;

const ARITHMETIC: [Binary; 3] = [Binary::Add, Binary::Sub, Binary::Mul];

/// Builds a program, and evaluates each of its operations alone on the way.
struct Twin {
    isa: Isa,
    builder: ProgramBuilder,
    inputs: Vec<Vec<Value>>,
}

/// A wire with its values.
#[derive(Clone)]
struct Known(Wire, Vec<Value>);

impl Twin {
    fn new(isa: Isa) -> Self {
        Self { isa, builder: ProgramBuilder::default(), inputs: Vec::new() }
    }

    fn input(&mut self, dtype: DType, len: usize, random: &mut Random) -> Known {
        let edges = edges(dtype);
        let values = (0..len).map(|index| match index % 8 {
            7 => random.pick(&edges),
            _ => float(random.float(9.0), dtype),
        });
        self.inputs.push(values.collect());
        Known(self.builder.input(dtype), self.inputs[self.inputs.len() - 1].clone())
    }

    fn constant(&mut self, value: Value) -> Known {
        Known(self.builder.constant(value), vec![value])
    }

    fn apply(&mut self, op: MapOp, args: &[&Known]) -> Known {
        let (wires, columns): (Vec<_>, Vec<_>) = args.iter().map(|arg| (arg.0, &arg.1[..])).unzip();
        let values = evaluate(&op, &columns, self.isa).unwrap();
        Known(self.builder.apply(&op, &wires, Origin::here("test")), values)
    }

    fn binary(&mut self, op: Binary, a: &Known, b: &Known) -> Known {
        self.apply(MapOp::Binary(op), &[a, b])
    }

    fn check(self, outputs: &[&Known]) -> Program {
        let (wires, dtypes): (Vec<_>, Vec<_>) =
            outputs.iter().map(|x| (x.0, x.1[0].dtype())).unzip();
        let program = self.builder.finish(&wires, self.isa);
        let inputs: Vec<_> = self.inputs.iter().map(Vec::as_slice).collect();
        for (actual, wanted) in run(&program, &inputs, &dtypes).unwrap().iter().zip(outputs) {
            assert!(actual.iter().zip(wanted.1.iter().cycle()).all(|(&a, &b)| same(a, b)));
        }
        program
    }
}

/// Checks that what `build` makes of four inputs is one step, at each level and float dtype.
fn check_merged(build: impl Fn(&mut Twin, &[Known; 4]) -> Vec<Known>) {
    for isa in Isa::available() {
        for (dtype, len) in [(DType::F32, 75), (DType::F64, 75), (DType::F32, 9), (DType::F64, 9)] {
            let (mut twin, mut random) = (Twin::new(isa), Random::new());
            let inputs = [len, len, 1, len].map(|len| twin.input(dtype, len, &mut random));
            let outputs = build(&mut twin, &inputs);
            assert_eq!(twin.check(&outputs.iter().collect::<Vec<_>>()).steps.len(), 1);
        }
    }
}

#[test]
fn merged_arithmetic_keeps_every_bit() {
    let links = ARITHMETIC.map(|op| [(op, false), (op, true)]).concat();
    let link = |twin: &mut Twin, (op, swapped): (Binary, bool), a: &Known, b: &Known| {
        if swapped { twin.binary(op, b, a) } else { twin.binary(op, a, b) }
    };
    for (first, &second) in
        ARITHMETIC.map(|op| links.iter().map(move |l| (op, l))).into_iter().flatten()
    {
        let pair = |twin: &mut Twin, [a, b, c, _]: &[Known; 4]| {
            let inner = twin.binary(first, a, b);
            link(twin, second, &inner, c)
        };
        check_merged(|twin, inputs| vec![pair(twin, inputs)]);
        for &third in &links {
            check_merged(|twin, inputs| {
                let inner = pair(twin, inputs);
                vec![link(twin, third, &inner, &inputs[3])]
            });
            check_merged(|twin, [a, b, c, d]| {
                let (left, right) = (twin.binary(first, a, b), link(twin, second, c, d));
                vec![link(twin, third, &left, &right)]
            });
        }
    }
}

#[test]
fn a_comparison_merges_into_its_selection() {
    for op in [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le] {
        for other in [0, 1] {
            check_merged(|twin, inputs| {
                let holds = twin.apply(MapOp::Compare(op), &[&inputs[0], &inputs[other]]);
                vec![twin.apply(MapOp::Select, &[&holds, &inputs[2], &inputs[3]])]
            });
        }
    }
}

#[test]
fn sine_and_cosine_share_a_step() {
    for ops in [[Unary::Sin, Unary::Cos], [Unary::Cos, Unary::Sin]] {
        check_merged(|twin, [x, ..]| ops.map(|op| twin.apply(MapOp::Unary(op), &[x])).to_vec());
    }
}

/// Exclusive or of bytes, which it writes before it reads, so that any aliasing shows.
fn xor_closure(output: DType) -> MapOp {
    let function = Arc::new(|inputs: &[&[u8]], result: &mut [u8]| {
        result.fill(0);
        for input in inputs {
            assert_eq!(input.len(), result.len());
            result.iter_mut().zip(*input).for_each(|(byte, other)| *byte ^= other);
        }
        Ok(())
    });
    MapOp::Closure(Closure { output, function })
}

#[test]
fn random_programs_reuse_registers_safely() {
    use DType::*;
    let mut random = Random::new();
    for round in 0..300 {
        let mut twin = Twin::new(random.pick(&Isa::available()));
        let len = if round % 10 == 0 { 2500 } else { random.pick(&[2, 17, 33, 100]) };
        let inputs = [(F64, len), (F32, len), (I16, len), (Bool, len), (F64, 1), (I16, 1)];
        let mut known = inputs.map(|(dtype, len)| twin.input(dtype, len, &mut random)).to_vec();
        known.extend([float(0.3, F64), float(-2.0, F32)].map(|value| twin.constant(value)));
        while known.len() < 48 {
            let op = match random.bits() % 12 {
                0 => MapOp::Cast(random.pick(&[Bool, I16, F32, F64])),
                1 => MapOp::Unary(random.pick(&[Unary::Sin, Unary::Cos, Unary::Negative])),
                2 => MapOp::Powi(random.pick(&[-1, 0, 1, 2, 3])),
                3 => MapOp::Compare(Compare::Lt),
                4..=6 => MapOp::Select,
                7 => xor_closure(I16),
                _ => MapOp::Binary(random.pick(&ARITHMETIC)),
            };
            let recent = known.len() - random.pick(&[2, 8, known.len()]);
            let candidates: Vec<_> = known[recent..].iter().collect();
            let args: Vec<_> = (0..=random.bits() % 3).map(|_| random.pick(&candidates)).collect();
            let dtypes: Vec<_> = args.iter().map(|arg| arg.1[0].dtype()).collect();
            let fits = !matches!(op, MapOp::Closure(_)) || dtypes.iter().all(|&dtype| dtype == I16);
            if fits && op.output(&dtypes).is_some() {
                known.push(twin.apply(op, &args));
            }
        }
        let is_output = |(index, _): &(usize, _)| *index > 44 || random.bits().is_multiple_of(8);
        let outputs = known.iter().enumerate().filter(is_output).map(|(_, output)| output);
        twin.check(&outputs.collect::<Vec<_>>());
    }
}

#[test]
fn a_long_chain_runs_in_one_register() {
    let mut builder = ProgramBuilder::default();
    let mut sum = builder.input(DType::F64);
    for term in 1..=100_000 {
        let term = builder.constant(int(term, DType::F64));
        sum = builder.apply(&MapOp::Binary(Binary::Add), &[sum, term], Origin::here("add"));
    }
    let program = builder.finish(&[sum], Isa::best());
    assert_eq!(program.registers, 1);
    let results = run(&program, &[&[Value::of(0.5); 20]], &[DType::F64]).unwrap();
    assert_eq!(results, [[Value::of(5_000_050_000.5); 20]]);
}

#[test]
fn a_closure_sees_splats_as_strips() {
    let strip: Vec<_> = (0..5000u16).map(Value::of).collect();
    let inputs = [&strip[..], &[Value::of(0x1234u16)]];
    let results = evaluate(&xor_closure(DType::U16), &inputs, Isa::best()).unwrap();
    assert!(results.into_iter().eq((0..5000u16).map(|x| Value::of(x ^ 0x1234))));
}

#[test]
fn a_panic_in_a_closure_is_an_error() {
    let function = Arc::new(|_: &[&[u8]], _: &mut [u8]| panic!("no good"));
    let op = MapOp::Closure(Closure { output: DType::U8, function });
    let error = evaluate(&op, &[&[Value::of(1u8)]], Isa::best()).unwrap_err();
    assert_eq!((error.kind(), error.operation()), (ErrorKind::Panic, Some("test")));
    assert_eq!(error.cause(), "the closure panicked: no good");
}
