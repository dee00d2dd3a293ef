//! Python's arithmetic on plain numbers, and its way of printing them.
//!
//! Python's integers have no limit; these have 128 bits, and passing that is an error.

use std::cmp::Ordering;
use std::fmt::LowerExp;

use super::failure::{Failure, Result, fail};
use super::syntax::{Binary, Unary};
use crate::types::Complex;
use crate::types::Number::{self, Bool, Float, Int};

pub(super) fn too_large() -> Failure {
    Failure::new("the integer does not fit in 128 bits; write it as a float")
}

pub(super) fn unary(operator: Unary, number: Number) -> Result<Number> {
    Ok(match (operator, number) {
        (Unary::Not, _) => Bool(!number.to::<bool>()),
        (Unary::Plus, Number::Complex(_)) => number,
        (Unary::Minus, Number::Complex(z)) => Number::Complex(-z),
        (Unary::Invert, Number::Complex(_)) => {
            return fail("`~` is not defined for a complex number");
        }
        (Unary::Plus, Float(x)) => Float(x),
        (Unary::Minus, Float(x)) => Float(-x),
        (Unary::Invert, Float(_)) => return fail("`~` is not defined for a float"),
        (Unary::Plus, _) => Int(number.to_i128()),
        (Unary::Minus, _) => Int(number.to_i128().checked_neg().ok_or_else(too_large)?),
        (Unary::Invert, _) => Int(!number.to_i128()),
    })
}

pub(super) fn binary(operator: Binary, a: Number, b: Number) -> Result<Number> {
    use Binary::*;
    let order = compare(a, b);
    Ok(match (operator, a, b) {
        (_, Number::Complex(_), _) | (_, _, Number::Complex(_)) => {
            of_complex(operator, a.to_complex(), b.to_complex())?
        }
        (Less, ..) => Bool(order.is_some_and(Ordering::is_lt)),
        (LessEqual, ..) => Bool(order.is_some_and(Ordering::is_le)),
        (Greater, ..) => Bool(order.is_some_and(Ordering::is_gt)),
        (GreaterEqual, ..) => Bool(order.is_some_and(Ordering::is_ge)),
        (Equal, ..) => Bool(order.is_some_and(Ordering::is_eq)),
        (NotEqual, ..) => Bool(!order.is_some_and(Ordering::is_eq)),
        (And, Bool(a), Bool(b)) => Bool(a & b),
        (Or, Bool(a), Bool(b)) => Bool(a | b),
        (Xor, Bool(a), Bool(b)) => Bool(a ^ b),
        (Divide | FloorDivide | Remainder, ..) if !b.to::<bool>() => {
            return fail("division by zero");
        }
        (ShiftLeft | ShiftRight, _, Int(..0)) => return fail("the shift count is negative"),
        (_, Float(_), _) | (_, _, Float(_)) | (Divide, ..) | (Power, _, Int(..0)) => {
            Float(of_floats(operator, a.to_f64(), b.to_f64())?)
        }
        _ => Int(of_integers(operator, a.to_i128(), b.to_i128()).ok_or_else(too_large)?),
    })
}

/// Exact, even between a float and an integer that no float equals.
fn compare(a: Number, b: Number) -> Option<Ordering> {
    Some(a.to_f64().partial_cmp(&b.to_f64())?.then(a.to_i128().cmp(&b.to_i128())))
}

/// `None` on overflow.
fn of_integers(operator: Binary, a: i128, b: i128) -> Option<i128> {
    let rounds_up = || a.wrapping_rem(b) != 0 && (a < 0) != (b < 0);
    match operator {
        Binary::Add => a.checked_add(b),
        Binary::Subtract => a.checked_sub(b),
        Binary::Multiply => a.checked_mul(b),
        Binary::FloorDivide => Some(a.checked_div(b)? - i128::from(rounds_up())),
        Binary::Remainder => Some(a.wrapping_rem(b) + if rounds_up() { b } else { 0 }),
        // Past 128, only the parity of an exponent matters: any base but 0, 1 and -1 overflows.
        Binary::Power => a.checked_pow(b.min(128 + b % 2) as u32),
        Binary::ShiftLeft if a == 0 => Some(0),
        Binary::ShiftLeft => a.checked_mul(2i128.checked_pow(b.min(128) as u32)?),
        Binary::ShiftRight => Some(a >> b.min(127)),
        Binary::And => Some(a & b),
        Binary::Or => Some(a | b),
        _ => Some(a ^ b),
    }
}

fn of_floats(operator: Binary, a: f64, b: f64) -> Result<f64> {
    // The remainder is exact, and takes the sign of the divisor.
    let truncated = a % b;
    let rounds_up = truncated != 0.0 && (truncated < 0.0) != (b < 0.0);
    Ok(match operator {
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::Remainder if rounds_up => truncated + b,
        Binary::Remainder => truncated.copysign(b),
        Binary::FloorDivide => {
            let quotient = (a - truncated) / b - f64::from(rounds_up);
            (quotient.floor() + f64::from(quotient - quotient.floor() > 0.5)).copysign(a / b)
        }
        Binary::Power => match a.powf(b) {
            power if power.is_finite() || !a.is_finite() || !b.is_finite() => power,
            power if power.is_nan() => {
                return fail("the power is a complex number; add 0j to the base");
            }
            _ if a == 0.0 => return fail("division by zero"),
            _ => return fail("the power is too large for a float"),
        },
        _ => return fail(format_args!("`{}` is not defined for a float", operator.symbol())),
    })
}

fn of_complex(operator: Binary, a: Complex<f64>, b: Complex<f64>) -> Result<Number> {
    let is_whole = b.im == 0.0 && b.re.fract() == 0.0 && b.re.abs() <= 100.0;
    Ok(Number::Complex(match operator {
        Binary::Equal | Binary::NotEqual => {
            return Ok(Bool((a == b) == (operator == Binary::Equal)));
        }
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide if b == Complex::ZERO => return fail("division by zero"),
        Binary::Divide => {
            // Smith's method, on a divisor turned so that its real part is the larger.
            let turned = |z: Complex<f64>| Complex::new(z.im, -z.re);
            let (a, b) = if b.re.abs() < b.im.abs() { (turned(a), turned(b)) } else { (a, b) };
            let ratio = b.im / b.re;
            (a + turned(a) * ratio) / (b.re + b.im * ratio)
        }
        Binary::Power if is_whole && b.re < 0.0 => {
            return of_complex(Binary::Divide, Complex::ONE, a.powi(-b.re as i32));
        }
        Binary::Power if is_whole => a.powi(b.re as i32),
        Binary::Power if a == Complex::ZERO && (b.im != 0.0 || b.re < 0.0) => {
            return fail("division by zero");
        }
        Binary::Power if a == Complex::ZERO => a,
        Binary::Power => {
            let (length, angle) = a.to_polar();
            let turn = angle * b.re + b.im * length.ln();
            Complex::from_polar(length.powf(b.re) / (angle * b.im).exp(), turn)
        }
        _ => {
            return fail(format_args!(
                "`{}` is not defined for a complex number",
                operator.symbol()
            ));
        }
    }))
}

/// `number`, unless it is complex.
pub(super) fn real(number: Number) -> Result<Number> {
    match number {
        Number::Complex(_) => {
            fail("expected a real number, found a complex one; take `abs` or `real`")
        }
        _ => Ok(number),
    }
}

/// Python's `int(number)`.
pub(super) fn truncate(number: Number) -> Result<Number> {
    match real(number)? {
        Float(x) if !x.is_finite() => fail(format_args!("{} is not an integer", float_text(x))),
        Float(x) if x.abs() >= i128::MAX as f64 => Err(too_large()),
        _ => Ok(Int(number.to_i128())),
    }
}

/// Python's `round(number, digits)`: to the nearest decimal, and to the even one in a tie.
pub(super) fn round(number: Number, digits: Option<i32>) -> Result<Number> {
    Ok(match (real(number)?, digits) {
        (Float(x), None) => truncate(Float(x.round_ties_even()))?,
        // Formatting rounds the exact value, which has at most 1074 decimals.
        (Float(x), Some(digits @ 0..)) => {
            Float(format!("{x:.*}", digits.min(1074) as usize).parse().unwrap_or(x))
        }
        (Float(x), Some(_)) if !x.is_finite() => number,
        (_, None | Some(0..)) => Int(number.to_i128()),
        (_, Some(digits)) => {
            let unit = 10u128.checked_pow(digits.unsigned_abs()).unwrap_or(u128::MAX);
            let whole = truncate(number)?.to_i128().unsigned_abs();
            let (units, rest) = (whole / unit, whole % unit);
            let breaks_tie_up = units % 2 == 1 || number.to_f64().fract() != 0.0;
            let up = rest > unit - rest || rest == unit - rest && breaks_tie_up;
            let size = i128::try_from((units + u128::from(up)) * unit).map_err(|_| too_large())?;
            match number {
                Float(x) => Float((size as f64).copysign(x)),
                _ => Int(size * number.to_i128().signum()),
            }
        }
    })
}

pub(super) fn text(number: Number) -> String {
    match number {
        Bool(true) => "True".into(),
        Bool(false) => "False".into(),
        Int(integer) => integer.to_string(),
        Float(float) => float_text(float),
        Number::Complex(z) => match complex_text(z.re, z.im) {
            text if z.re.to_bits() == 0 => text[1..].trim_start_matches('+').into(),
            text => format!("({text})"),
        },
    }
}

/// Both parts, in the fewest digits that read back.
pub(super) fn complex_text<T: LowerExp>(re: T, im: T) -> String {
    let [re, im] = [re, im].map(float_text);
    let sign = if im.starts_with('-') { "" } else { "+" };
    format!("{}{sign}{}j", re.trim_end_matches(".0"), im.trim_end_matches(".0"))
}

/// The fewest digits that read back as `float`, laid out as Python's `repr` does.
pub(super) fn float_text(float: impl LowerExp) -> String {
    let scientific = format!("{float:e}");
    let Some((mantissa, exponent)) = scientific.split_once('e') else {
        return scientific.to_lowercase();
    };
    let (sign, digits) = mantissa.split_at(usize::from(mantissa.starts_with('-')));
    let digits = digits.replace('.', "");
    match exponent.parse::<isize>().unwrap_or(0) {
        power @ -4..0 => format!("{sign}0.{}{digits}", "0".repeat(power.unsigned_abs() - 1)),
        power @ 0..16 => {
            let point = power.unsigned_abs() + 1;
            let padded = format!("{digits:0<0$}", point + 1);
            format!("{sign}{}.{}", &padded[..point], &padded[point..])
        }
        power => format!("{mantissa}e{power:+03}"),
    }
}
