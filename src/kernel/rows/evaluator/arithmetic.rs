//! Arithmetic on datetimes and durations, in the finer unit of the two. Overflow is a fault.

use arrow_array::Array;
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::{DataType, TimeUnit};

use super::bind::{Binder, Id};
use super::number::is_number;
use super::step::Rule;
use super::time::in_range;
use crate::kernel::map_op::{Binary, MapOp, Unary};
use crate::kernel::rows::function::Literal;
use crate::kernel::rows::interval::Interval;
use crate::kernel::rows::layout::{collect, elements};
use crate::types::{DType, Result};

impl Binder {
    /// `Negative` or `Abs` of durations.
    pub(super) fn signed_duration(&mut self, op: Unary, x: Id) -> Result<Id> {
        let function = if op == Unary::Abs { i64::checked_abs } else { i64::checked_neg };
        self.map_ticks(in_range(), x, self.data_type(x), function)
    }

    pub(super) fn time_arithmetic(&mut self, op: Binary, a: Id, b: Id) -> Result<Id> {
        use Binary::*;
        use DataType::{Duration, Timestamp};
        if matches!(op, Minimum | Maximum) {
            let (a, b, to) = self.meet(a, b)?;
            let args = [self.cast(a, &to)?, self.cast(b, &to)?];
            let ticks = self.fused(MapOp::Binary(op), &args)?;
            return self.retyped(ticks, to);
        }
        let given = [a, b];
        let (a, b) = (self.time_operand(op, a, b)?, self.time_operand(op, b, a)?);
        let checked = if op == Add { i64::checked_add } else { i64::checked_sub };
        match (op, self.data_type(a), self.data_type(b)) {
            (Add, Duration(_), Timestamp(..)) => self.time_arithmetic(op, b, a),
            (Mul, left, Duration(_)) if is_number(&left) => self.time_arithmetic(op, b, a),
            (Add | Sub, Timestamp(left, zone), Duration(right)) => {
                let (to, unit) = (Timestamp(left.max(right), zone), left.max(right));
                let args = [self.cast(a, &to)?, self.cast(b, &Duration(unit))?];
                self.pair(args, to, checked)
            }
            (Sub, Timestamp(left, _), Timestamp(right, _))
            | (Add | Sub, Duration(left), Duration(right)) => {
                let args = self.in_one_type(a, b)?;
                self.pair(args, Duration(left.max(right)), checked)
            }
            (Div | FloorDiv | FloorMod, Duration(left), Duration(right)) => {
                let [a, b] = self.in_one_type(a, b)?;
                let (a, b) = (self.retyped(a, DataType::Int64)?, self.retyped(b, DataType::Int64)?);
                let result = self.binary(op, a, b)?;
                if op == FloorMod {
                    self.retyped(result, Duration(left.max(right)))
                } else {
                    Ok(result)
                }
            }
            (Mul, to @ Duration(_), right) if right.is_integer() => {
                let args = [a, self.cast(b, &DataType::Int64)?];
                self.pair(args, to, i64::checked_mul)
            }
            (Mul | Div, Duration(unit), right) if is_number(&right) => {
                // Whole seconds would lose most of a fraction.
                let to = Duration(unit.max(TimeUnit::Microsecond));
                let factors = self.cast(b, &DType::F64.into())?;
                let args = [self.cast(a, &to)?, factors];
                self.pair(args, to, move |ticks, factor: f64| {
                    let scaled =
                        if op == Mul { ticks as f64 * factor } else { ticks as f64 / factor };
                    (scaled.abs() < i64::MAX as f64).then_some(scaled as i64)
                })
            }
            _ => Err(self.unsupported(&given, "times move by durations, such as duration(\"1d\")")),
        }
    }

    /// `x` with a date as a datetime, and with null or a text literal as what suits `other`.
    fn time_operand(&mut self, op: Binary, x: Id, other: Id) -> Result<Id> {
        let x = match (self.weak(x), self.data_type(x), op) {
            (Some(Literal::Text(text)), ..) => match Interval::duration_type(&text) {
                Ok(duration) => self.cast(x, &duration)?,
                Err(_) => self.read_beside(x, other)?,
            },
            (_, DataType::Null, Binary::Add) => self.null(&DataType::Duration(TimeUnit::Second)),
            (_, DataType::Null, Binary::Mul) => self.null(&DataType::Int64),
            (_, DataType::Null, _) => self.null(&self.data_type(other)),
            _ => x,
        };
        self.without_date(x)
    }

    fn in_one_type(&mut self, a: Id, b: Id) -> Result<[Id; 2]> {
        let (a, b, to) = self.meet(a, b)?;
        Ok([self.cast(a, &to)?, self.cast(b, &to)?])
    }

    fn pair<T: ArrowNativeType>(
        &mut self,
        args: [Id; 2],
        to: DataType,
        function: impl Fn(i64, T) -> Option<i64> + Send + Sync + 'static,
    ) -> Result<Id> {
        let rule = Rule::Checked("give a result that is out of the range of times".into());
        self.kernel(rule, &args, to.clone(), move |columns| {
            let (a, b) = (elements::<i64>(&columns[0]), elements::<T>(&columns[1]));
            let nulls = NullBuffer::union(columns[0].nulls(), columns[1].nulls());
            collect(&to, a.len(), nulls.as_ref(), |row| function(a[row], b[row]))
        })
    }
}
