//! Logic, tests for null, and the choice between two values. All of it works on bitmaps.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer, NullBuffer};
use arrow_schema::DataType;
use arrow_select::interleave::interleave;

use super::bind::{Binder, Id};
use super::number::is_number;
use super::step::Rule;
use crate::kernel::map_op::Binary;
use crate::kernel::promotion::{common, overflows};
use crate::kernel::rows::layout::{booleans, column_of, elements, presence, repeated, validity};
use crate::types::{Result, common_type};

/// The rows of a column of booleans that are true, and not null.
pub(super) fn truths(column: &ArrayRef) -> BooleanBuffer {
    let values = column.as_boolean().values();
    column.nulls().map_or_else(|| values.clone(), |nulls| values & nulls.inner())
}

impl Binder {
    fn condition(&mut self, x: Id) -> Result<Id> {
        match self.data_type(x) {
            DataType::Boolean | DataType::Null => self.cast(x, &DataType::Boolean),
            _ => Err(self.unsupported(&[x], "a condition is bool, such as a comparison")),
        }
    }

    pub(super) fn not(&mut self, x: Id) -> Result<Id> {
        let x = self.condition(x)?;
        self.kernel(Rule::Pure, &[x], DataType::Boolean, |columns| {
            Ok(booleans(!columns[0].as_boolean().values(), columns[0].nulls().cloned()))
        })
    }

    /// Three-valued: one false decides an `And`, and one true an `Or`.
    pub(super) fn logic(&mut self, op: Binary, a: Id, b: Id) -> Result<Id> {
        let args = [self.condition(a)?, self.condition(b)?];
        self.kernel(Rule::SeesNulls, &args, DataType::Boolean, move |columns| {
            let (a, b) = (&columns[0], &columns[1]);
            let (x, y) = (a.as_boolean().values(), b.as_boolean().values());
            let values = match op {
                Binary::And => x & y,
                Binary::Or => x | y,
                _ => x ^ y,
            };
            let nulls = NullBuffer::union(a.nulls(), b.nulls()).map(|both| {
                let decided = match op {
                    Binary::And => &(&!x & &validity(a)) | &(&!y & &validity(b)),
                    Binary::Or => &truths(a) | &truths(b),
                    _ => return both,
                };
                NullBuffer::new(both.inner() | &decided)
            });
            Ok(booleans(values, nulls))
        })
    }

    pub(super) fn is_null(&mut self, x: Id) -> Result<Id> {
        self.kernel(Rule::NullTest, &[x], DataType::Boolean, |columns| {
            Ok(booleans(!&validity(&columns[0]), None))
        })
    }

    pub(super) fn is_missing(&mut self, x: Id) -> Result<Id> {
        if !self.data_type(x).is_floating() {
            return self.is_null(x);
        }
        self.kernel(Rule::SeesNulls, &[x], DataType::Boolean, |columns| {
            Ok(booleans(!&presence(&columns[0]), None))
        })
    }

    pub(super) fn coalesce(&mut self, x: Id, fallback: Id) -> Result<Id> {
        let is_null = self.is_null(x)?;
        self.choose(is_null, fallback, x)
    }

    pub(super) fn choose(&mut self, condition: Id, yes: Id, no: Id) -> Result<Id> {
        let condition = self.condition(condition)?;
        let (yes, no, data_type) = self.meet(yes, no)?;
        let args = [condition, self.cast(yes, &data_type)?, self.cast(no, &data_type)?];
        self.kernel(Rule::Choice, &args, data_type, |columns| {
            select(&truths(&columns[0]), &columns[1], &columns[2])
        })
    }

    /// The type that holds both, and the two with any literal read as its neighbour suggests.
    pub(super) fn meet(&mut self, a: Id, b: Id) -> Result<(Id, Id, DataType)> {
        let (a, b) = (self.read_beside(a, b)?, self.read_beside(b, a)?);
        let (left, right) = (self.data_type(a), self.data_type(b));
        if left != right && is_number(&left) && is_number(&right) {
            let ((a, left), (b, right)) = (self.numbers(a)?, self.numbers(b)?);
            let mut dtype = common(left, right);
            if [left.weak, right.weak].into_iter().flatten().any(|it| overflows(it, dtype)) {
                dtype = left.dtype.promote(right.dtype);
            }
            return Ok((a, b, dtype.into()));
        }
        let data_type = common_type(&left, &right);
        Ok((
            a,
            b,
            data_type.ok_or_else(|| self.unsupported(&[a, b], "cast one to the other's type"))?,
        ))
    }
}

/// `yes` and `no` are as long as `chosen`, or have one element.
fn select(chosen: &BooleanBuffer, yes: &ArrayRef, no: &ArrayRef) -> Result<ArrayRef> {
    let rows = chosen.len();
    match chosen.count_set_bits() {
        0 if no.len() == rows => return Ok(no.clone()),
        count if count == rows && yes.len() == rows => return Ok(yes.clone()),
        _ => {}
    }
    let blend = |yes: &BooleanBuffer, no: &BooleanBuffer| &(chosen & yes) | &(&!chosen & no);
    let valid = |column: &ArrayRef| match column.logical_null_count() {
        0 => BooleanBuffer::new_set(rows),
        all if all == column.len() => BooleanBuffer::new_unset(rows),
        _ => validity(column),
    };
    let nulls = || Some(NullBuffer::new(blend(&valid(yes), &valid(no))));
    let bytes = match (yes.data_type(), yes.data_type().primitive_width()) {
        (DataType::Boolean, _) => {
            let (yes, no) = (repeated(yes, rows)?, repeated(no, rows)?);
            return Ok(booleans(
                blend(yes.as_boolean().values(), no.as_boolean().values()),
                nulls(),
            ));
        }
        (_, Some(4)) => select_elements::<u32>(chosen, yes, no),
        (_, Some(8)) => select_elements::<u64>(chosen, yes, no),
        _ => {
            let last = [no.len() - 1, yes.len() - 1];
            let sides = chosen.iter().map(usize::from).enumerate();
            let picks = Vec::from_iter(sides.map(|(row, side)| (side, row.min(last[side]))));
            return Ok(interleave(&[no, yes].map(AsRef::as_ref), &picks)?);
        }
    };
    column_of(yes.data_type(), bytes, nulls())
}

fn select_elements<T: ArrowNativeType>(
    chosen: &BooleanBuffer,
    yes: &ArrayRef,
    no: &ArrayRef,
) -> Buffer {
    // The side that is chosen more often is copied whole, and the other written over it.
    let (rows, is_yes_common) = (chosen.len(), 2 * chosen.count_set_bits() > chosen.len());
    let (common, rare, places) =
        if is_yes_common { (yes, no, !chosen) } else { (no, yes, chosen.clone()) };
    let (common, rare) = (elements::<T>(common), elements::<T>(rare));
    let mut values = if common.len() == rows { common.to_vec() } else { vec![common[0]; rows] };
    places.set_indices().for_each(|row| values[row] = rare[row.min(rare.len() - 1)]);
    Buffer::from_vec(values)
}
