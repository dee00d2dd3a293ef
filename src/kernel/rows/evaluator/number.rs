//! Functions of numbers, by NumPy's promotion. A decimal computes as `float64`.

use arrow_schema::DataType;

use super::bind::{Binder, Id};
use super::step::Rule;
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::kernel::promotion::{self, Typed, UnaryForm, constant_power, fit, power_of_ten};
use crate::kernel::rows::function::Literal;
use crate::kernel::rows::layout::{collect, elements};
use crate::types::{DType, Number, Result, Value};

pub(super) fn is_number(data_type: &DataType) -> bool {
    data_type.is_numeric() || *data_type == DataType::Boolean
}

impl Binder {
    pub(super) fn without_decimal(&mut self, x: Id) -> Result<Id> {
        let data_type = self.data_type(x);
        let is_decimal = data_type.is_numeric() && DType::of_column(&data_type).is_none();
        if is_decimal { self.cast(x, &DataType::Float64) } else { Ok(x) }
    }

    /// `x` as numbers that have a dtype.
    pub(super) fn numbers(&mut self, x: Id) -> Result<(Id, Typed)> {
        let x = match self.data_type(x) {
            DataType::Null => self.null(&DataType::Float64),
            _ => self.without_decimal(x)?,
        };
        let dtype = DType::of_column(&self.data_type(x));
        let dtype =
            dtype.ok_or_else(|| self.unsupported(&[x], "it needs numbers, so cast first"))?;
        let weak = match self.weak(x) {
            Some(Literal::Number(number)) => Some(number),
            _ => None,
        };
        Ok((x, Typed { dtype, weak }))
    }

    /// Numbers in the dtype that promotion chose for them.
    pub(super) fn promoted(&mut self, x: Id, dtype: DType) -> Result<Id> {
        match self.weak(x) {
            Some(Literal::Number(number)) => self.value(fit(number, dtype, self.origin)?),
            _ if self.data_type(x) == dtype.into() => Ok(x),
            _ => self.fused(MapOp::Cast(dtype), &[x]),
        }
    }

    pub(super) fn number(&mut self, number: impl Into<Number>) -> Result<Id> {
        self.literal(&Literal::Number(number.into()))
    }

    /// One answer for every row of `x` that is not null.
    pub(super) fn always(&mut self, answer: bool, x: Id) -> Result<Id> {
        let (truths, answer_id) = (self.promoted(x, DType::Bool)?, self.value(Value::of(answer))?);
        let op = if answer { Binary::Or } else { Binary::And };
        self.fused(MapOp::Binary(op), &[truths, answer_id])
    }

    pub(super) fn unary(&mut self, op: Unary, x: Id) -> Result<Id> {
        match (op, self.data_type(x)) {
            (Unary::Not, DataType::Boolean | DataType::Null) => return self.not(x),
            (Unary::Negative | Unary::Abs, DataType::Duration(_)) => {
                return self.signed_duration(op, x);
            }
            _ => {}
        }
        let (x, Typed { dtype, .. }) = self.numbers(x)?;
        match promotion::unary(op, dtype) {
            UnaryForm::In(dtype) => {
                let x = self.promoted(x, dtype)?;
                self.fused(MapOp::Unary(op), &[x])
            }
            UnaryForm::Unchanged => Ok(x),
            UnaryForm::Always(answer) => self.always(answer, x),
            UnaryForm::LessThanZero => {
                let zero = self.number(0)?;
                self.compare(Compare::Lt, x, zero)
            }
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Id, b: Id) -> Result<Id> {
        use DataType::{Boolean, Null, Utf8};
        match (op, self.data_type(a), self.data_type(b)) {
            (Binary::And | Binary::Or | Binary::Xor, Boolean | Null, Boolean | Null) => {
                self.logic(op, a, b)
            }
            (Binary::Add, Utf8, Utf8 | Null) | (Binary::Add, Null, Utf8) => self.join_texts(a, b),
            (_, left, right) if left.is_temporal() || right.is_temporal() => {
                self.time_arithmetic(op, a, b)
            }
            (_, Null, other) if is_number(&other) => {
                let a = self.null(&other);
                self.arithmetic(op, a, b)
            }
            (_, other, Null) if is_number(&other) => {
                let b = self.null(&other);
                self.arithmetic(op, a, b)
            }
            (_, left, right)
                if left == right && left == Null || is_number(&left) && is_number(&right) =>
            {
                self.arithmetic(op, a, b)
            }
            _ => Err(self.unsupported(&[a, b], "cast first")),
        }
    }

    pub(super) fn difference(&mut self, a: Id, b: Id) -> Result<Id> {
        let (op, a, b) = match self.data_type(a) {
            DataType::Boolean => (Binary::Xor, a, b),
            it if it.is_integer() => {
                (Binary::Sub, self.promoted(a, DType::I64)?, self.promoted(b, DType::I64)?)
            }
            _ => (Binary::Sub, a, b),
        };
        self.binary(op, a, b)
    }

    fn arithmetic(&mut self, op: Binary, a: Id, b: Id) -> Result<Id> {
        let ((a, left), (mut b, right)) = (self.numbers(a)?, self.numbers(b)?);
        let (op, dtype) = match op {
            Binary::Div => (op, promotion::quotient(left, right)),
            _ => promotion::binary(op, left, right, self.origin)?,
        };
        let a = self.promoted(a, dtype)?;
        match (op, right.weak) {
            (Binary::Pow, Some(exponent)) => {
                if let Some((op, count)) = constant_power(exponent.to_f64(), dtype) {
                    return self.fused(op, &[a, a][..count]);
                }
            }
            (Binary::Pow, None) if dtype.is_signed() => b = self.exponents(b)?,
            _ => {}
        }
        let b = self.promoted(b, dtype)?;
        self.fused(MapOp::Binary(op), &[a, b])
    }

    /// Integers with zero in place of what is negative or null, at which the kernel would stop.
    fn exponents(&mut self, x: Id) -> Result<Id> {
        let x = self.promoted(x, DType::I64)?;
        let rule = Rule::Checked("is a negative power of an integer; cast to a float first".into());
        self.kernel(rule, &[x], DataType::Int64, |columns| {
            let values = elements::<i64>(&columns[0]);
            let checked = |row: usize| Some(values[row]).filter(|&value| value >= 0);
            collect(&DataType::Int64, values.len(), columns[0].nulls(), checked)
        })
    }

    pub(super) fn round(&mut self, x: Id, decimals: i32) -> Result<Id> {
        let (x, Typed { dtype, .. }) = self.numbers(x)?;
        if decimals >= 0 && !dtype.is_float() {
            return Ok(x);
        }
        let scale = self.number(power_of_ten(decimals.unsigned_abs()))?;
        let (there, back) =
            if decimals < 0 { (Binary::Div, Binary::Mul) } else { (Binary::Mul, Binary::Div) };
        let scaled = self.arithmetic(there, x, scale)?;
        let whole = self.unary(Unary::Rint, scaled)?;
        let rounded = self.arithmetic(back, whole, scale)?;
        self.promoted(rounded, dtype)
    }
}
