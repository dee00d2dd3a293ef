//! Every operation with an exact result, against arithmetic in `i128` and `f64`.

use super::*;
use crate::kernel::map_op::{Binary, Compare, Unary};
use crate::types::ErrorKind;

/// Checks `op` at every level and at lengths around the blocks, with each operand a splat in turn.
/// `expected` gives `None` where the result is unspecified.
fn check(op: MapOp, columns: &[&[Value]], expected: impl Fn(&[Number]) -> Option<Number>) {
    let dtypes: Vec<_> = columns.iter().map(|column| column[0].dtype()).collect();
    let Some(output) = op.output(&dtypes) else { return };
    let cycled =
        |column: &&[Value]| column.iter().cycle().take(column.len() + 67).copied().collect();
    let columns: Vec<Vec<Value>> = columns.iter().map(cycled).collect();
    let lengths = [1, 3, 15, 16, 17, 31, 32, 33, 67, columns[0].len()].map(|len| (len, None));
    let splats = (0..columns.len()).flat_map(|port| [(5, Some(port)), (67, Some(port))]);
    for (len, splat) in lengths.into_iter().chain(splats) {
        let inputs: Vec<_> = (columns.iter().enumerate())
            .map(|(port, column)| if splat == Some(port) { &column[4..5] } else { &column[..len] })
            .collect();
        for isa in Isa::available() {
            for (index, actual) in evaluate(&op, &inputs, isa).unwrap().into_iter().enumerate() {
                let args: Vec<_> = inputs.iter().map(|x| x[index % x.len()].number()).collect();
                let wanted = expected(&args).map_or(actual, |number| Value::new(number, output));
                let (got, name) = (actual.number(), isa.name());
                assert!(same(actual, wanted), "{op:?} of {dtypes:?} {args:?} on {name}: {got}");
            }
        }
    }
}

#[test]
fn unary_operations() {
    use Number::{Bool, Float, Int};
    use Unary::*;
    let ops = [Negative, Abs, Sign, Not, Floor, Ceil, Trunc, Rint, Sqrt];
    for op in ops.into_iter().chain([IsNan, IsInf, IsFinite, SignBit]) {
        for dtype in DType::REAL {
            check(MapOp::Unary(op), &[&edges(dtype)], |args| {
                Some(match (op, args[0]) {
                    (Not, Bool(a)) => Bool(!a),
                    (Not, Int(a)) => Int(-a - 1),
                    (Negative, Int(a)) => Int(-a),
                    (Abs, Int(a)) => Int(a.abs()),
                    (Sign, Int(a)) => Int(a.signum()),
                    (Negative, Float(a)) => Float(-a),
                    (Abs, Float(a)) => Float(a.abs()),
                    (Sign, Float(a)) => Float(if a == 0.0 { 0.0 } else { a.signum() }),
                    (Floor, Float(a)) => Float(a.floor()),
                    (Ceil, Float(a)) => Float(a.ceil()),
                    (Trunc, Float(a)) => Float(a.trunc()),
                    (Rint, Float(a)) => Float(a.round_ties_even()),
                    (Sqrt, Float(a)) => Float(a.sqrt()),
                    (IsNan, Float(a)) => Bool(a.is_nan()),
                    (IsInf, Float(a)) => Bool(a.is_infinite()),
                    (IsFinite, Float(a)) => Bool(a.is_finite()),
                    (SignBit, Float(a)) => Bool(a.is_sign_negative()),
                    other => panic!("no reference for {other:?}"),
                })
            });
        }
    }
}

fn on_integers(op: Binary, a: i128, b: i128) -> i128 {
    use Binary::*;
    let floor = || (a * b.signum()).div_euclid(b.abs());
    let count = if (0..64).contains(&b) { b } else { 64 };
    match op {
        Add => a + b,
        Sub => a - b,
        Mul => a.wrapping_mul(b),
        Div | Rem | FloorDiv | FloorMod if b == 0 => 0,
        Div => a / b,
        Rem => a % b,
        FloorDiv => floor(),
        FloorMod => a - floor() * b,
        Pow => a.wrapping_pow(b as u32),
        Minimum | Fmin => a.min(b),
        Maximum | Fmax => a.max(b),
        And => a & b,
        Or => a | b,
        Xor => a ^ b,
        Shl => a << count,
        _ => a >> count,
    }
}

#[test]
fn integer_operations_with_a_constant() {
    use Binary::*;
    let mut random = Random::new();
    for dtype in DType::REAL.into_iter().filter(|dtype| dtype.is_integer()) {
        let mut values = edges(dtype);
        values.extend((0..60u32).map(|n| int(i128::from(random.bits() as i64) >> n, dtype)));
        for op in [Div, Rem, FloorDiv, FloorMod, Pow, Shl, Shr] {
            for (&constant, isa) in
                values.iter().flat_map(|b| std::iter::repeat(b).zip(Isa::available()))
            {
                let b = constant.number().to_i128();
                if op == Pow && !(0..1 << 32).contains(&b) {
                    continue;
                }
                let mut builder = ProgramBuilder::default();
                let args = [builder.input(dtype), builder.constant(constant)];
                let result = builder.apply(&MapOp::Binary(op), &args, Origin::here("test"));
                let results = run(&builder.finish(&[result], isa), &[&values], &[dtype]).unwrap();
                let wanted =
                    values.iter().map(|a| int(on_integers(op, a.number().to_i128(), b), dtype));
                assert!(wanted.eq(results.concat()), "{op:?} of {dtype} by {b} on {}", isa.name());
            }
        }
    }
}

#[test]
fn remainders_near_whole_quotients() {
    let mut random = Random::new();
    for dtype in [DType::F32, DType::F64] {
        let near_multiple = |bits: i32| {
            let b = float(random.float(10.0), dtype);
            let whole = random.float(2f64.powi(bits % 56)).round();
            (float(whole * b.number().to_f64(), dtype), b)
        };
        let (left, right): (Vec<_>, Vec<_>) = (0..1000).map(near_multiple).unzip();
        check(MapOp::Binary(Binary::Rem), &[&left, &right], |args| {
            Some(Number::Float(args[0].to_f64() % args[1].to_f64()))
        });
        // The baseline has only the scalar code, which follows NumPy's.
        for op in [Binary::FloorDiv, Binary::FloorMod].map(MapOp::Binary) {
            let on = |isa| evaluate(&op, &[&left, &right], isa).unwrap();
            assert!(on(Isa::best()) == on(Isa::Baseline), "{op:?} of {dtype}");
        }
    }
}

#[test]
fn integer_operations() {
    use Binary::*;
    let arithmetic = [Add, Sub, Mul, Div, Rem, FloorDiv, FloorMod, Pow];
    let others = [Minimum, Maximum, Fmin, Fmax, And, Or, Xor, Shl, Shr];
    for op in arithmetic.into_iter().chain(others) {
        for dtype in DType::REAL.into_iter().filter(|dtype| !dtype.is_float()) {
            let mut right = edges(dtype);
            right.retain(|b| op != Pow || (0..1 << 32).contains(&b.number().to_i128()));
            let (left, right) = pairs(&edges(dtype), &right);
            check(MapOp::Binary(op), &[&left, &right], |args| {
                Some(Number::Int(on_integers(op, args[0].to_i128(), args[1].to_i128())))
            });
        }
    }
}

#[test]
fn a_negative_integer_power_is_an_error() {
    for dtype in DType::REAL.into_iter().filter(|dtype| dtype.is_signed()) {
        let mut exponents = vec![int(127, dtype); 5000];
        exponents[4999] = int(-1, dtype);
        for exponents in [&exponents[..], &exponents[4999..]] {
            let inputs = [&[int(2, dtype); 5000], exponents];
            let error = evaluate(&MapOp::Binary(Binary::Pow), &inputs, Isa::best()).unwrap_err();
            assert_eq!((error.kind(), error.operation()), (ErrorKind::Value, Some("test")));
        }
    }
}

#[test]
fn float_operations() {
    use Binary::*;
    for op in [Add, Sub, Mul, Div, Rem, Minimum, Maximum, Fmin, Fmax, CopySign] {
        for dtype in [DType::F32, DType::F64] {
            let (left, right) = pairs(&edges(dtype), &edges(dtype));
            check(MapOp::Binary(op), &[&left, &right], |args| {
                let (a, b) = (args[0].to_f64(), args[1].to_f64());
                Some(Number::Float(match op {
                    Add => a + b,
                    Sub => a - b,
                    Mul => a * b,
                    Div => a / b,
                    Rem => a % b,
                    CopySign => a.copysign(b),
                    _ if a == 0.0 && b == 0.0 => return None,
                    Minimum | Maximum if a.is_nan() || b.is_nan() => f64::NAN,
                    Minimum | Fmin => a.min(b),
                    _ => a.max(b),
                }))
            });
        }
    }
}

#[test]
fn floor_division_of_floats_is_numpys() {
    let (inf, nan) = (f64::INFINITY, f64::NAN);
    // Each row is `a`, `b` and `numpy.divmod(a, b)`.
    let rows = [
        [7.5, 2.0, 3.0, 1.5],
        [-7.5, 2.0, -4.0, 0.5],
        [7.5, -2.0, -4.0, -0.5],
        [-7.5, -2.0, 3.0, -1.5],
        [6.0, -3.0, -2.0, -0.0],
        [-0.0, 3.0, -0.0, 0.0],
        [-1.0, -3.0, 0.0, -1.0],
        [-1e-30, 1.0, -1.0, 1.0],
        [-1.0, 0.0, -inf, nan],
        [0.0, 0.0, nan, nan],
        [inf, 2.0, nan, nan],
        [1.0, inf, 0.0, 1.0],
        [-1.0, inf, -1.0, inf],
        [1.0, nan, nan, nan],
    ];
    for dtype in [DType::F32, DType::F64] {
        let tenth = float(0.1, dtype).number().to_f64();
        for row in rows.into_iter().chain([[1.0, tenth, 9.0, tenth.mul_add(-9.0, 1.0)]]) {
            let [a, b, quotient, remainder] = row.map(|x| float(x, dtype));
            for (op, wanted) in [(Binary::FloorDiv, quotient), (Binary::FloorMod, remainder)] {
                check(MapOp::Binary(op), &[&[a], &[b]], |_| Some(wanted.number()));
            }
        }
    }
}

#[test]
fn comparisons_and_selection() {
    use std::cmp::Ordering::{Equal, Less};
    for dtype in DType::REAL {
        let (left, right) = pairs(&edges(dtype), &edges(dtype));
        for op in [Compare::Eq, Compare::Ne, Compare::Lt, Compare::Le] {
            check(MapOp::Compare(op), &[&left, &right], |args| {
                let order = match *args {
                    [Number::Float(a), Number::Float(b)] => a.partial_cmp(&b),
                    _ => args[0].to_i128().partial_cmp(&args[1].to_i128()),
                };
                Some(Number::Bool(match op {
                    Compare::Eq => order == Some(Equal),
                    Compare::Ne => order != Some(Equal),
                    Compare::Lt => order == Some(Less),
                    Compare::Le => matches!(order, Some(Less | Equal)),
                }))
            });
        }
        let holds: Vec<_> = (0..left.len()).map(|index| Value::of(index % 3 == 1)).collect();
        check(MapOp::Select, &[&holds, &left, &right], |args| {
            Some(if args[0] == Number::Bool(true) { args[1] } else { args[2] })
        });
    }
}

#[test]
fn casts() {
    for source in DType::REAL {
        for target in DType::REAL {
            let mut small = edges(source);
            small.retain(|value| value.number().to_f64().abs() < 1e9);
            for values in [edges(source), small] {
                check(MapOp::Cast(target), &[&values], |args| match args[0] {
                    Number::Float(a) if target.is_integer() && a.abs() > 1e24 => None,
                    Number::Int(a) if target == DType::F32 => Some(Number::of(a as f32)),
                    number => Some(number),
                });
            }
        }
    }
}
