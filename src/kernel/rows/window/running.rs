//! Columns that carry one value from each row to the next. They take the rows one by one, as pandas
//! does, so their bits do not depend on where batches end.

use std::hint::select_unpredictable;

use arrow_array::{Array, ArrayRef, Int32Array, new_null_array};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer};
use arrow_cast::cast;
use arrow_schema::DataType;
use arrow_select::concat::concat;
use arrow_select::take::take;

use super::Window;
use crate::kernel::rows::aggregate::Aggregate;
use crate::kernel::rows::layout::{column_of, elements, look_up, presence};
use crate::types::{Element, Error, ErrorKind, Number, Result, TypeName, plain};

pub(crate) struct Running {
    window: Window,
    output: DataType,
    total: Option<Number>,
    /// The last value that was not missing, for a fill.
    last: ArrayRef,
}

impl Running {
    /// `None` for a window of another kind.
    pub(crate) fn new(window: Window, output: &DataType) -> Option<Self> {
        matches!(window, Window::Cumulative(_) | Window::CumulativeProduct | Window::ForwardFill)
            .then(|| Self {
                window,
                output: output.clone(),
                total: None,
                last: new_null_array(output, 1),
            })
    }

    /// The values for the next rows.
    pub(crate) fn advance(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let column = plain(column)?;
        match self.window {
            Window::ForwardFill => self.fill(&column),
            _ if self.output.is_floating() => {
                self.accumulate::<f64>(&column, |a, b| Some(a + b), |a, b| Some(a * b))
            }
            _ if self.output.is_unsigned_integer() => {
                self.accumulate(&column, u64::checked_add, u64::checked_mul)
            }
            _ => self.accumulate(&column, i64::checked_add, i64::checked_mul),
        }
    }

    fn accumulate<T: Element + ArrowNativeType>(
        &mut self,
        column: &ArrayRef,
        add: impl Fn(T, T) -> Option<T>,
        multiply: impl Fn(T, T) -> Option<T>,
    ) -> Result<ArrayRef> {
        let wide = cast(column, &T::DTYPE.into())?;
        let totals = match self.window {
            Window::Cumulative(Aggregate::Min) => {
                self.scan(&wide, |a: T, b| Some(if b < a { b } else { a }))
            }
            Window::Cumulative(Aggregate::Max) => {
                self.scan(&wide, |a: T, b| Some(if b > a { b } else { a }))
            }
            Window::CumulativeProduct => self.scan(&wide, multiply),
            _ => self.scan(&wide, add),
        };
        let totals = totals.ok_or_else(|| {
            let total = if self.window == Window::CumulativeProduct { "product" } else { "sum" };
            let output = TypeName(&self.output);
            let cause = format!("a cumulative {total} overflows {output}; cast to a float first");
            Error::new(ErrorKind::Value, cause)
        })?;
        let mut totals = column_of(wide.data_type(), totals, wide.nulls().cloned())?;
        if let DataType::Time32(_) = self.output {
            // Arrow converts to this type from no wider integer.
            totals = cast(&totals, &DataType::Int32)?;
        }
        Ok(cast(&totals, &self.output)?)
    }

    /// A missing value stays in its row. `None` is an overflow.
    fn scan<T: Element + ArrowNativeType>(
        &mut self,
        column: &ArrayRef,
        combine: impl Fn(T, T) -> Option<T>,
    ) -> Option<Buffer> {
        let (mut values, mut total) =
            (elements::<T>(column).to_vec(), self.total.map(Number::to::<T>));
        for (start, end) in presence(column).set_slices() {
            let mut so_far = total.map_or(Some(values[start]), |it| combine(it, values[start]))?;
            values[start] = so_far;
            for value in &mut values[start + 1..end] {
                so_far = combine(so_far, *value)?;
                *value = so_far;
            }
            total = Some(so_far);
        }
        self.total = total.map(Number::of);
        Some(Buffer::from_vec(values))
    }

    fn fill(&mut self, column: &ArrayRef) -> Result<ArrayRef> {
        let present = presence(column);
        let filled = match column.data_type().primitive_width() {
            Some(4) => fill_elements::<u32>(column, &present, &self.last)?,
            Some(8) => fill_elements::<u64>(column, &present, &self.last)?,
            _ => return self.fill_by_position(column, &present),
        };
        self.last = take(&filled, &Int32Array::from_value(filled.len() as i32 - 1, 1), None)?;
        Ok(filled)
    }

    fn fill_by_position(&mut self, column: &ArrayRef, present: &BooleanBuffer) -> Result<ArrayRef> {
        // Position 0 is the value that was carried in.
        let (values, mut source) = (concat(&[&*self.last, &**column])?, 0);
        let sources = Int32Array::from_iter_values((1..).zip(present).map(|(at, is_present)| {
            source = if is_present { at } else { source };
            source
        }));
        self.last = take(&values, &Int32Array::from_value(source, 1), None)?;
        look_up(&values, &sources)
    }
}

/// `before` has the one value that is carried in.
fn fill_elements<T: ArrowNativeType>(
    column: &ArrayRef,
    present: &BooleanBuffer,
    before: &ArrayRef,
) -> Result<ArrayRef> {
    let (mut values, mut last) = (elements::<T>(column).to_vec(), elements::<T>(before)[0]);
    for (values, bits) in values.chunks_mut(64).zip(present.bit_chunks().iter_padded()) {
        for (bit, value) in values.iter_mut().enumerate() {
            last = select_unpredictable(bits >> bit & 1 == 1, *value, last);
            *value = last;
        }
    }
    let nulls = before.is_null(0).then(|| {
        let first = present.set_indices().next().unwrap_or(values.len());
        BooleanBuffer::collect_bool(values.len(), |row| row >= first).into()
    });
    column_of(column.data_type(), Buffer::from_vec(values), nulls)
}
