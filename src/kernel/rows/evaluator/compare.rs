//! Comparisons, and membership in a list of literals. Text compares by code points.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::DataType;
use foldhash::HashSet;

use super::bind::{Binder, Id};
use super::number::is_number;
use super::step::Rule;
use crate::kernel::map_op::{Binary, Compare, MapOp, Unary};
use crate::kernel::promotion::{self, CompareForm, overflows};
use crate::kernel::rows::function::Literal;
use crate::kernel::rows::layout::{booleans, element_bytes, elements, storage};
use crate::types::{DType, Number, Result, Value};

/// Up to this many values, comparing with each in vectors is faster than hashing.
const FEW_VALUES: usize = 8;

fn bytes_of(column: &ArrayRef) -> BinaryArray {
    column.as_string_opt::<i32>().map_or_else(|| column.as_binary().clone(), |it| it.clone().into())
}

impl Binder {
    pub(super) fn compare(&mut self, op: Compare, a: Id, b: Id) -> Result<Id> {
        let (left, right) = (self.data_type(a), self.data_type(b));
        if left.is_null() || right.is_null() {
            return Ok(self.null(&DataType::Boolean));
        }
        if is_number(&left) && is_number(&right) {
            return self.compare_numbers(op, a, b);
        }
        let (a, b, data_type) = self.meet(a, b)?;
        if matches!(data_type, DataType::Utf8 | DataType::Binary) {
            return self.compare_bytes(op, a, b);
        }
        if storage(&data_type).is_none() {
            return Err(self.unsupported(&[a, b], "they have no order"));
        }
        let args = [self.clamped(a, &data_type)?, self.clamped(b, &data_type)?];
        self.fused(MapOp::Compare(op), &args)
    }

    fn compare_numbers(&mut self, op: Compare, a: Id, b: Id) -> Result<Id> {
        let ((a, left), (b, right)) = (self.numbers(a)?, self.numbers(b)?);
        let in_dtype = |this: &mut Self, dtype| {
            let args = [this.promoted(a, dtype)?, this.promoted(b, dtype)?];
            this.fused(MapOp::Compare(op), &args)
        };
        match promotion::compare(op, left, right) {
            CompareForm::In(dtype) => in_dtype(self, dtype),
            CompareForm::Always(answer) => {
                self.always(answer, if left.weak.is_some() { b } else { a })
            }
            CompareForm::BySign { is_left_signed, if_negative } => {
                let is_negative = self.unary(Unary::SignBit, if is_left_signed { a } else { b })?;
                let args =
                    [is_negative, self.value(Value::of(if_negative))?, in_dtype(self, DType::U64)?];
                self.fused(MapOp::Select, &args)
            }
        }
    }

    fn compare_bytes(&mut self, op: Compare, a: Id, b: Id) -> Result<Id> {
        let constant = |id| {
            let constant = self.as_constant(id).filter(|it| it.is_valid(0))?;
            Some(bytes_of(constant).value(0).to_vec())
        };
        match (op, constant(a), constant(b)) {
            (Compare::Eq | Compare::Ne, Some(_), None) => self.compare_bytes(op, b, a),
            (Compare::Eq, _, Some(right)) => self.test_bytes(a, move |it| is_same(it, &right)),
            (Compare::Ne, _, Some(right)) => self.test_bytes(a, move |it| !is_same(it, &right)),
            (_, _, Some(right)) => self.test_bytes(a, move |left| op.holds(left, &right)),
            (_, Some(left), _) => self.test_bytes(b, move |right| op.holds(&left[..], right)),
            (_, None, None) => {
                self.kernel(Rule::Pure, &[a, b], DataType::Boolean, move |columns| {
                    let (a, b) = (bytes_of(&columns[0]), bytes_of(&columns[1]));
                    let holds = |row| op.holds(a.value(row), b.value(row));
                    let nulls = NullBuffer::union(a.nulls(), b.nulls());
                    Ok(booleans(BooleanBuffer::collect_bool(a.len(), holds), nulls))
                })
            }
        }
    }

    /// Applies `test` to each text, or string of bytes.
    pub(super) fn test_bytes(
        &mut self,
        x: Id,
        test: impl Fn(&[u8]) -> bool + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(Rule::Pure, &[x], DataType::Boolean, move |columns| {
            let values = bytes_of(&columns[0]);
            let passed = BooleanBuffer::collect_bool(values.len(), |row| test(values.value(row)));
            Ok(booleans(passed, values.nulls().cloned()))
        })
    }

    pub(super) fn is_in(&mut self, x: Id, literals: &[Literal]) -> Result<Id> {
        let x = self.without_decimal(x)?;
        let data_type = self.data_type(x);
        let has_null = literals.iter().any(|literal| matches!(literal, Literal::Null));
        let has_null = self.value(Value::of(has_null))?;
        if data_type.is_null() {
            return Ok(has_null);
        }
        let mut members = Vec::new();
        for literal in literals {
            members.extend(self.member(literal, x)?);
        }
        let constants = members.iter().filter_map(|&member| self.as_constant(member));
        let found = match (&data_type, storage(&data_type)) {
            (DataType::Utf8 | DataType::Binary, _) => {
                let set: HashSet<_> = constants.map(|it| bytes_of(it).value(0).to_vec()).collect();
                self.test_bytes(x, move |value| set.contains(value))?
            }
            (_, Some(dtype)) => {
                let values =
                    constants.map(|it| Value::from_bytes(dtype, &element_bytes(it)).number());
                self.is_among(x, dtype, &Vec::from_iter(values))?
            }
            _ => return Err(self.unsupported(&[x], "it needs numbers, text or times")),
        };
        self.coalesce(found, has_null)
    }

    /// `literal` as a constant of the type of `x`, unless no value of that type equals it.
    fn member(&mut self, literal: &Literal, x: Id) -> Result<Option<Id>> {
        let data_type = self.data_type(x);
        match (literal, DType::of_column(&data_type)) {
            (Literal::Null, _) => Ok(None),
            (&Literal::Number(number), Some(dtype)) => {
                let value = Value::new(number, dtype);
                let is_exact =
                    !overflows(number, dtype) && value.number().to_f64() == number.to_f64();
                (is_exact || dtype.is_float()).then(|| self.value(value)).transpose()
            }
            _ => {
                let literal = self.literal(literal)?;
                let (_, literal, _) = self.meet(x, literal)?;
                let member = self.convert(literal, &data_type, false)?;
                let is_exact = self.is_kept(literal, member)?;
                Ok(is_exact.then_some(member))
            }
        }
    }

    /// Whether a constant has survived its conversion.
    fn is_kept(&mut self, before: Id, after: Id) -> Result<bool> {
        let back = self.convert(after, &self.data_type(before), false)?;
        Ok(self.as_constant(back) == self.as_constant(before))
    }

    fn is_among(&mut self, x: Id, dtype: DType, values: &[Number]) -> Result<Id> {
        let x = self.retyped(x, dtype.into())?;
        if values.len() <= FEW_VALUES {
            let none = self.always(false, x)?;
            return values.iter().try_fold(none, |found, &number| {
                let is_equal = if number.to_f64().is_nan() {
                    self.unary(Unary::IsNan, x)?
                } else {
                    let value = self.value(Value::new(number, dtype))?;
                    self.compare(Compare::Eq, x, value)?
                };
                self.fused(MapOp::Binary(Binary::Or), &[found, is_equal])
            });
        }
        let is_float = dtype.is_float();
        // Both zeros have one key, and so has every NaN.
        let key = move |bits: u64| match f64::from_bits(bits) {
            float if is_float => if float.is_nan() { f64::NAN } else { float + 0.0 }.to_bits(),
            _ => bits,
        };
        let bits = |it: &Number| if is_float { it.to_f64().to_bits() } else { it.to_i128() as u64 };
        let set: HashSet<u64> = values.iter().map(bits).map(key).collect();
        let x = self.promoted(x, if is_float { DType::F64 } else { DType::I64 })?;
        self.kernel(Rule::Pure, &[x], DataType::Boolean, move |columns| {
            let bits = elements::<u64>(&columns[0]);
            let found =
                BooleanBuffer::collect_bool(bits.len(), |row| set.contains(&key(bits[row])));
            Ok(booleans(found, columns[0].nulls().cloned()))
        })
    }
}

/// Most unequal texts differ in length or at an end, which saves a call of `memcmp`.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len() && a.last() == b.last() && a.first() == b.first() && a == b
}
