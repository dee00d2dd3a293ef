//! Operators, NumPy's functions of each element, and running columns.

use super::frame;
use crate::cli::call::{Call, FromValue};
use crate::cli::failure::{Result, fail};
use crate::cli::names::Function;
use crate::cli::session::Session;
use crate::cli::syntax::Binary;
use crate::cli::table::{Frame, Kind, UNNAMED, cells, elementwise};
use crate::cli::value::Value;
use crate::frame::{Expr, null, when};
use crate::types::DType;

const OPERATOR: &str = "a other axis * fill_value";

pub(super) const ROWS: &[Function] = &[
    frame(".add()", OPERATOR, |c| method(c, Binary::Add)),
    frame(".sub() .subtract()", OPERATOR, |c| method(c, Binary::Subtract)),
    frame(".mul() .multiply()", OPERATOR, |c| method(c, Binary::Multiply)),
    frame(".div() .divide() .truediv()", OPERATOR, |c| method(c, Binary::Divide)),
    frame(".floordiv()", OPERATOR, |c| method(c, Binary::FloorDivide)),
    frame(".mod()", OPERATOR, |c| method(c, Binary::Remainder)),
    frame(".pow()", OPERATOR, |c| method(c, Binary::Power)),
    frame(".eq()", OPERATOR, |c| method(c, Binary::Equal)),
    frame(".ne()", OPERATOR, |c| method(c, Binary::NotEqual)),
    frame(".lt()", OPERATOR, |c| method(c, Binary::Less)),
    frame(".le()", OPERATOR, |c| method(c, Binary::LessEqual)),
    frame(".gt()", OPERATOR, |c| method(c, Binary::Greater)),
    frame(".ge()", OPERATOR, |c| method(c, Binary::GreaterEqual)),
    frame(".abs()", "a", |c| c.each(Expr::abs)),
    frame(".round()", "a decimals", round),
    frame(".clip()", "a lower upper * inplace", clip),
    frame(".between()", "a left right inclusive", |c| {
        let ends = c.choice("inclusive", &["both", "neither", "left", "right"])?;
        of_own_rows(c, ["left", "right"], |x, [low, high]| {
            let above = if matches!(ends, "both" | "left") { x.ge(low) } else { x.gt(low) };
            above & if matches!(ends, "both" | "right") { x.le(high) } else { x.lt(high) }
        })
    }),
    frame(".shift()", "a periods", |c| by_periods(c, Expr::shift)),
    frame(".diff()", "a periods", |c| by_periods(c, Expr::diff)),
    frame(".pct_change()", "a periods", |c| by_periods(c, |x, rows| x / x.shift(rows) - 1)),
    frame(".cumsum()", "a", |c| running(c, Expr::cum_sum)),
    frame(".cumprod()", "a", |c| running(c, Expr::cum_prod)),
    frame(".cummin()", "a", |c| running(c, Expr::cum_min)),
    frame(".cummax()", "a", |c| running(c, Expr::cum_max)),
    frame(".ffill()", "a * inplace", |c| running(c, Expr::forward_fill)),
];

macro_rules! numpy {
    ($($unary:literal $one:expr;)* => $($binary:literal $two:expr;)* => $($other:expr,)*) => {
        pub(super) const NUMPY: &[Function] = &[
            $(frame($unary, "a", |c| c.each($one)),)*
            $(frame($binary, "a b", |c| of_two(c, $two)),)*
            $($other,)*
        ];
    };
}

numpy! {
    "abs absolute fabs" Expr::abs;
    "negative" |x| -x;
    "sign" Expr::sign;
    "square" |x| x * x;
    "sqrt" Expr::sqrt;
    "cbrt" Expr::cbrt;
    "exp" Expr::exp;
    "exp2" Expr::exp2;
    "expm1" Expr::expm1;
    "log" Expr::log;
    "log2" Expr::log2;
    "log10" Expr::log10;
    "log1p" Expr::log1p;
    "sin" Expr::sin;
    "cos" Expr::cos;
    "tan" Expr::tan;
    "arcsin asin" Expr::arcsin;
    "arccos acos" Expr::arccos;
    "arctan atan" Expr::arctan;
    "sinh" Expr::sinh;
    "cosh" Expr::cosh;
    "tanh" Expr::tanh;
    "arcsinh asinh" Expr::arcsinh;
    "arccosh acosh" Expr::arccosh;
    "arctanh atanh" Expr::arctanh;
    "degrees rad2deg" Expr::degrees;
    "radians deg2rad" Expr::radians;
    "floor" Expr::floor;
    "ceil" Expr::ceil;
    "trunc fix" Expr::trunc;
    "rint" |x| x.round(0);
    "isnan" Expr::is_missing;
    "isinf" |x| x.is_infinite().fill_null(false);
    "isfinite" |x| x.is_finite().fill_null(false);
    "logical_not" |x| !x.cast(DType::Bool);
    =>
    "add" |a, b| a + b;
    "subtract" |a, b| a - b;
    "multiply" |a, b| a * b;
    "divide true_divide" |a, b| a / b;
    "floor_divide" |a, b| a.floor_div(b);
    "remainder mod" |a, b| a % b;
    "fmod" |a, b| a.fmod(b);
    "power pow" |a, b| a.pow(b);
    "minimum" |a, b| a.minimum(b);
    "maximum" |a, b| a.maximum(b);
    "fmin" |a, b| a.fill_missing(b).minimum(b.fill_missing(a));
    "fmax" |a, b| a.fill_missing(b).maximum(b.fill_missing(a));
    "arctan2 atan2" |a, b| a.arctan2(b);
    "hypot" |a, b| a.hypot(b);
    "copysign" |a, b| a.copysign(b);
    "logical_and" |a, b| a.cast(DType::Bool) & b.cast(DType::Bool);
    "logical_or" |a, b| a.cast(DType::Bool) | b.cast(DType::Bool);
    =>
    frame("round around", "a decimals|ndigits", round),
    frame("clip", "a lower|a_min|min upper|a_max|max", clip),
    frame("where", "condition x y", choose),
}

pub(in crate::cli) fn operate(
    operator: Binary,
    a: &Value,
    b: &Value,
    session: &Session,
) -> Result<Frame> {
    elementwise(&[a.clone(), b.clone()], false, session, |x| of_columns(operator, &x[0], &x[1]))
}

/// An augmented assignment, which keeps the rows and the names of `target`.
pub(in crate::cli) fn update(
    operator: Binary,
    target: &Value,
    operand: &Value,
    session: &Session,
) -> Result<Frame> {
    let mut frame = Frame::from_value(target, session)?;
    let mut operands = frame.operands(operand, false, session)?.into_iter();
    frame.map(session, |own| of_columns(operator, own, &operands.next().unwrap_or_else(null)))
}

fn of_columns(operator: Binary, a: &Expr, b: &Expr) -> Result<Expr> {
    Ok(match operator {
        Binary::Less => a.lt(b),
        Binary::LessEqual => a.le(b),
        Binary::Greater => a.gt(b),
        Binary::GreaterEqual => a.ge(b),
        Binary::Equal => a.eq(b),
        Binary::NotEqual => a.ne(b),
        Binary::Or => a | b,
        Binary::Xor => a ^ b,
        Binary::And => a & b,
        Binary::Add => a + b,
        Binary::Subtract => a - b,
        Binary::Multiply => a * b,
        Binary::Divide => a / b,
        Binary::FloorDivide => a.floor_div(b),
        Binary::Remainder => a % b,
        Binary::Power => a.pow(b),
        Binary::ShiftLeft | Binary::ShiftRight | Binary::MatrixProduct => {
            return fail(format_args!("`{}` is not defined for columns", operator.symbol()));
        }
    })
}

fn method(call: &Call, operator: Binary) -> Result<Frame> {
    let fill =
        call.optional("fill_value")?.map(|it| cells::constant(&it, call.session)).transpose()?;
    let operands = [call.get("a")?, call.get("other")?];
    elementwise(&operands, !call.is_across(true)?, call.session, |x| match &fill {
        None => of_columns(operator, &x[0], &x[1]),
        Some(fill) => {
            let filled = of_columns(operator, &x[0].fill_missing(fill), &x[1].fill_missing(fill))?;
            Ok(when(!(x[0].is_missing() & x[1].is_missing())).then(filled).into())
        }
    })
}

fn of_two(call: &Call, function: fn(&Expr, &Expr) -> Expr) -> Result<Frame> {
    elementwise(&[call.get("a")?, call.get("b")?], false, call.session, |x| {
        Ok(function(&x[0], &x[1]))
    })
}

/// A function of each column and of two arguments, which are null if left out.
fn of_own_rows(
    call: &Call,
    names: [&str; 2],
    function: impl Fn(&Expr, [&Expr; 2]) -> Expr,
) -> Result<Frame> {
    let mut frame = call.cells()?;
    let columns = frame.columns(call.session)?;
    let mut operands = |name| frame.operands(&call.or(name, Value::None)?, false, call.session);
    let (first, second) = (operands(names[0])?, operands(names[1])?);
    let results = columns.iter().zip(first.iter().zip(&second));
    Ok(frame
        .with(frame.kind, results.map(|(x, (a, b))| function(x, [a, b]).alias(x.name())).collect()))
}

fn clip(call: &Call) -> Result<Frame> {
    of_own_rows(call, ["lower", "upper"], |x, [low, high]| x.clip(low, high))
}

fn round(call: &Call) -> Result<Frame> {
    let (frame, decimals) = (call.cells()?, call.or("decimals", 0)?);
    frame.map(call.session, |column| {
        let is_kept =
            frame.kind == Kind::Table && !frame.final_type_of(column, call.session)?.is_numeric();
        Ok(if is_kept { column.clone() } else { column.round(decimals) })
    })
}

/// `np.where`, which pairs by position and gives no index.
fn choose(call: &Call) -> Result<Frame> {
    let value = |name| Ok(cells::nan_as_none(&call.or(name, Value::None)?).clone());
    let values = ["condition", "x", "y"].into_iter().map(value).collect::<Result<Vec<_>>>()?;
    let chosen = elementwise(&values, false, call.session, |x| {
        Ok(when(&x[0]).then(&x[1]).otherwise(&x[2]))
    })?;
    let is_apart = |value: &Value| matches!(value, Value::Frame(it) if it.borrow().kind >= Kind::Series && !it.borrow().has_rows_of(&chosen));
    match chosen.kind {
        _ if values.iter().any(is_apart) => fail("np.where needs Series of one table"),
        Kind::Series => Ok(chosen.series(chosen.only()?.alias(UNNAMED)).without_keys()),
        _ => Ok(chosen.without_keys()),
    }
}

fn running(call: &Call, function: impl Fn(&Expr) -> Expr) -> Result<Frame> {
    call.frame()?.map(call.session, |column| Ok(function(column)))
}

fn by_periods(call: &Call, function: fn(&Expr, i64) -> Expr) -> Result<Frame> {
    let rows = call.or("periods", 1)?;
    running(call, |column| function(column, rows))
}
