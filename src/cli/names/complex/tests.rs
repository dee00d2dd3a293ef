//! Every name on complex input, against what it does on real input.

use std::panic::{AssertUnwindSafe, catch_unwind};

use super::super::{TABLE, bare_name};
use crate::array::DynArray;
use crate::cli::failure::Result;
use crate::cli::interpreter::Interpreter;
use crate::cli::session::Session;
use crate::cli::syntax;
use crate::cli::value::Value;
use crate::compute::Runtime;
use crate::types::Complex;

/// Real and imaginary parts, in `(0, 1)` so that most functions are real on them.
const X: [[f64; 4]; 2] = [[0.6, 0.2, 0.9, 0.4], [0.3, 0.8, 0.1, 0.7]];
const Y: [[f64; 4]; 2] = [[0.15, 0.75, 0.35, 0.55], [0.95, 0.25, 0.65, 0.45]];

/// `a` is the matrix and `v` its first row.
const ARGUMENTS: [&str; 24] = [
    "a",
    "v",
    "a, a[::-1]",
    "v, v[::-1]",
    "a, 0",
    "a, 1",
    "a, 2",
    "v, 2",
    "a, 0.5",
    "a, 0, 1",
    "a, 2, 1",
    "a, 2, axis=1",
    "a, axis=1",
    "a, (4, 2)",
    "a, (1, 2)",
    "a, [1, 0], 1",
    "a, [1, 0, 1, 1], 1",
    "a, [[1, 0], [0, 1]], 1",
    "a, [[1, 2], [3, 4]]",
    "a, weights=a",
    "[0, 1, 1, 2], v",
    "[a, a]",
    "[True, False, True, True], v, 0",
    "[0.5, 0.25], v, v",
];

/// The names that single out a part, or tell the dtype.
const PARTIAL: [&str; 6] = ["real", "conj", "conjugate", "iscomplexobj", "itemsize", "nbytes"];

/// The numbers in a value.
fn flatten(value: &Value, session: &Session, numbers: &mut Vec<Complex<f64>>) -> Result<()> {
    match value {
        Value::Number(number) => numbers.push(number.to_complex()),
        Value::Array(array) => {
            let values = session.compute(&array.lazy.cast::<Complex<f64>>())?;
            numbers.extend(&values);
        }
        Value::Sequence(sequence) => {
            sequence.items.iter().try_for_each(|item| flatten(item, session, numbers))?;
        }
        _ => {}
    }
    Ok(())
}

/// The error is a message.
fn run(
    program: &str,
    a: &DynArray,
    session: &Session,
) -> std::result::Result<Vec<Complex<f64>>, String> {
    let numbers = || -> Result<_> {
        let (statements, mut numbers) = (syntax::parse(program)?, Vec::new());
        let mut interpreter = Interpreter::new(session);
        interpreter.define("a", a.clone().into());
        interpreter.define("v", a.slice(ndarray::s![0, ..]).into());
        flatten(&interpreter.run(&statements[0])?, session, &mut numbers)?;
        Ok(numbers)
    };
    match catch_unwind(AssertUnwindSafe(|| session.runtime.as_current(numbers))) {
        Ok(outcome) => outcome.map_err(|failure| format!("{failure:?}")),
        Err(_) => Err("panicked".into()),
    }
}

fn are_close(a: &[Complex<f64>], b: &[Complex<f64>]) -> bool {
    let is_close = |(a, b): (&Complex<f64>, _)| !a.is_finite() || Complex::norm(a - b) < 1e-9;
    a.len() == b.len() && a.iter().zip(b).all(is_close)
}

#[test]
fn every_name_extends_to_complex_numbers_or_refuses_them() {
    let session = Session::new(Runtime::builder().threads(1).build().unwrap(), false);
    let [x, y] = [X, Y].map(|rows| DynArray::from_ndarray(ndarray::arr2(&rows)));
    let stored = |z: DynArray| z.persist_on(&session.runtime).unwrap();
    let (on_axis, off_axis) = (stored(x.with_imag(0)), stored(x.with_imag(&y)));
    let (mut faults, mut extended) = (Vec::new(), 0);
    for spelling in TABLE.keys() {
        let name = bare_name(spelling);
        let calls = ARGUMENTS.iter().filter_map(|arguments| match spelling.as_bytes() {
            [b'.', .., b')'] => {
                let (first, rest) = arguments.split_once(", ").unwrap_or((arguments, ""));
                (first.len() == 1).then(|| format!("{first}.{name}({rest})"))
            }
            [b'.', ..] => (arguments.len() == 1).then(|| format!("{arguments}.{name}")),
            _ => Some(format!("np.{name}({arguments})")),
        });
        for program in calls {
            let Ok(of_x) = run(&program, &x, &session) else { continue };
            let of_y = run(&program, &y, &session).unwrap_or_else(|_| of_x.clone());
            let reads_values = !are_close(&of_x, &of_y);
            let mix =
                |by: Complex<f64>| Vec::from_iter(of_x.iter().zip(&of_y).map(|(x, y)| x + by * y));
            let is_linear = run(&program, &(&x - &y * 3.0), &session)
                .is_ok_and(|it| reads_values && are_close(&it, &mix((-3.0).into())));
            let [on, off] = [&on_axis, &off_axis].map(|z| run(&program, z, &session));
            let fault = match (on, off) {
                (Err(error), _) | (_, Err(error))
                    if error.contains("panicked") || !error.contains("complex") =>
                {
                    error
                }
                // A real result cannot be linear in a complex input.
                _ if PARTIAL.contains(&name) || name.contains("irfft") => continue,
                (Ok(on), _) if !are_close(&of_x, &on) => format!("{on:?} is not {of_x:?}"),
                (Ok(on), Ok(off)) if reads_values && on == off => "drops a part".into(),
                (_, Ok(off)) if is_linear && !are_close(&off, &mix(Complex::I)) => {
                    format!("{off:?} is not linear")
                }
                (on, _) => {
                    extended += usize::from(on.is_ok());
                    continue;
                }
            };
            faults.push(format!("{program}: {fault}"));
        }
    }
    faults.sort();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    assert!(extended > 100, "only {extended} calls ran");
}
