//! Conversions between the types of columns.

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef};
use arrow_cast::display::FormatOptions;
use arrow_cast::{CastOptions, can_cast_types, cast_with_options};
use arrow_schema::{DataType, TimeUnit};

use super::bind::{Binder, Id};
use super::calendar::{Reading, Zone};
use super::step::Rule;
use crate::kernel::map_op::MapOp;
use crate::kernel::rows::function::Literal;
use crate::kernel::rows::interval::{DAY, Interval, exact_unit, spelled, tick};
use crate::kernel::rows::layout::{TextBuilder, collect, column_of, element_bytes, elements};
use crate::types::{DType, Error, ErrorKind, Result, TypeName};

impl Binder {
    pub(super) fn cast(&mut self, x: Id, to: &DataType) -> Result<Id> {
        self.convert(x, to, true)
    }

    /// A value that does not convert is a fault if `is_strict`, and else null.
    pub(super) fn convert(&mut self, x: Id, to: &DataType, is_strict: bool) -> Result<Id> {
        use DataType::{Boolean, Date32, Duration, Null, Timestamp, Utf8};
        let from = self.data_type(x);
        let complaint = format!("does not convert to {}", TypeName(to));
        let rule = if is_strict { Rule::Checked(complaint) } else { Rule::Pure };
        if let Timestamp(_, Some(zone)) = to {
            Zone::named(zone)?;
        }
        match (&from, to) {
            // A literal that is cast is weak no longer.
            _ if from == *to => Ok(self.as_constant(x).cloned().map_or(x, |it| self.constant(it))),
            (Null, _) => Ok(self.null(to)),
            (Timestamp(_, Some(_)), Timestamp(_, None))
            | (Date32 | Timestamp(_, None), Timestamp(_, Some(_))) => {
                Err(self.unsupported(&[x], "add or drop a time zone with dt().replace_time_zone"))
            }
            (Date32, Timestamp(..))
            | (Timestamp(..), Timestamp(..))
            | (Duration(_), Duration(_)) => self.rescaled(x, to, rule, i64::checked_mul),
            (Timestamp(unit, _), Date32) => {
                let (local, per_day) = (self.local(x)?, (DAY / tick(*unit)) as i64);
                self.map_ticks(rule, local, Date32, move |it| {
                    i32::try_from(it.div_euclid(per_day)).ok()
                })
            }
            (Utf8, Date32 | Timestamp(..)) => self.parse_times(rule, x, to, Reading::of_iso),
            (Utf8, &Duration(unit)) => self.parse_texts(rule, x, to.clone(), move |text| {
                i64::try_from(Interval::duration(text).ok()?.div_euclid(tick(unit))).ok()
            }),
            (&Duration(unit), Utf8) => self.spell(Rule::Pure, x, move |ticks, out| {
                out.push_str(&spelled(ticks, unit));
                Some(())
            }),
            (_, Utf8) if from.is_integer() && from != DataType::UInt64 => {
                let x = self.cast(x, &DataType::Int64)?;
                self.spell(Rule::Pure, x, |integer, out| {
                    out.push_str(itoa::Buffer::new().format(integer));
                    Some(())
                })
            }
            (Boolean, Utf8) => self.kernel(Rule::Pure, &[x], Utf8, |columns| {
                let mut texts = TextBuilder::new(columns[0].len(), 0);
                for truth in columns[0].as_boolean() {
                    texts.row(|out| {
                        truth.map(|it| out.push_str(if it { "True" } else { "False" }))
                    })?;
                }
                Ok(texts.finish())
            }),
            _ => match (DType::of_column(&from), DType::of_column(to)) {
                (Some(from), Some(to))
                    if self.as_constant(x).is_none()
                        && (to.holds(from) || to.is_float() || to == DType::Bool) =>
                {
                    self.fused(MapOp::Cast(to), &[x])
                }
                _ if can_cast_types(&from, to) => {
                    let target = to.clone();
                    self.kernel(rule, &[x], to.clone(), move |columns| {
                        by_arrow(&columns[0], &target)
                    })
                }
                _ => Err(self
                    .unsupported(&[x], format_args!("it has no conversion to {}", TypeName(to)))),
            },
        }
    }

    /// The text that `write` appends for each 64-bit integer or time. Each batch has its own clone.
    pub(super) fn spell(
        &mut self,
        rule: Rule,
        x: Id,
        write: impl FnMut(i64, &mut String) -> Option<()> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(rule, &[x], DataType::Utf8, move |columns| {
            let (column, mut write) = (&columns[0], write.clone());
            let (nulls, mut texts) = (column.nulls(), TextBuilder::new(column.len(), 0));
            for (row, &value) in elements::<i64>(column).iter().enumerate() {
                let is_valid = nulls.is_none_or(|nulls| nulls.is_valid(row));
                texts.row(|out| if is_valid { write(value, out) } else { None })?;
            }
            Ok(texts.finish())
        })
    }

    /// The same bits as another type.
    pub(super) fn retyped(&mut self, x: Id, to: DataType) -> Result<Id> {
        if self.data_type(x) == to {
            return Ok(x);
        }
        self.kernel(Rule::Pure, &[x], to.clone(), move |columns| {
            column_of(&to, element_bytes(&columns[0]), columns[0].nulls().cloned())
        })
    }

    /// A time in a finer unit, for comparing: one that is out of range becomes the first or last.
    pub(super) fn clamped(&mut self, x: Id, to: &DataType) -> Result<Id> {
        if self.data_type(x) == *to {
            return Ok(x);
        }
        self.rescaled(x, to, Rule::Pure, |ticks, factor| Some(ticks.saturating_mul(factor)))
    }

    /// Changes the unit of a time. A coarser one rounds down.
    fn rescaled(
        &mut self,
        x: Id,
        to: &DataType,
        rule: Rule,
        multiply: impl Fn(i64, i64) -> Option<i64> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        let [old, new] = [&self.data_type(x), to].map(|data_type| match data_type {
            DataType::Timestamp(unit, _) | DataType::Duration(unit) => tick(*unit) as i64,
            _ => DAY as i64,
        });
        let to = to.clone();
        match (old / new, new / old) {
            (1, _) => self.retyped(x, to),
            (0, divisor) => self.map_ticks(rule, x, to, move |it| Some(it.div_euclid(divisor))),
            (factor, _) => self.map_ticks(rule, x, to, move |it| multiply(it, factor)),
        }
    }

    /// Parses text into dates or datetimes. Those with no offset are read in the zone of `to`.
    pub(super) fn parse_times(
        &mut self,
        rule: Rule,
        x: Id,
        to: &DataType,
        read: impl Fn(&str) -> Option<Reading> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        let DataType::Timestamp(unit, zone) = to else {
            return self.parse_texts(rule, x, to.clone(), move |text| read(text)?.days());
        };
        let (unit, zone) = (*unit, zone.as_deref().map(Zone::named).transpose()?);
        self.parse_texts(rule, x, to.clone(), move |text| read(text)?.ticks(unit, zone))
    }

    pub(super) fn parse_texts<T: arrow_buffer::ArrowNativeType>(
        &mut self,
        rule: Rule,
        x: Id,
        to: DataType,
        parse: impl Fn(&str) -> Option<T> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(rule, &[x], to.clone(), move |columns| {
            let (texts, parse) = (columns[0].as_string::<i32>(), parse.clone());
            collect(&to, texts.len(), texts.nulls(), |row| parse(texts.value(row)))
        })
    }

    /// `x`, or if it is a text literal beside times or bytes, what it spells, without rounding.
    pub(super) fn read_beside(&mut self, x: Id, neighbour: Id) -> Result<Id> {
        let Some(Literal::Text(text)) = self.weak(x) else { return Ok(x) };
        let beside = self.data_type(neighbour);
        let zone = match &beside {
            DataType::Date32 => None,
            DataType::Timestamp(_, zone) => zone.clone(),
            DataType::Duration(_) => return self.cast(x, &Interval::duration_type(&text)?),
            DataType::Binary | DataType::Time32(_) | DataType::Time64(_) => {
                return self.cast(x, &beside);
            }
            _ => return Ok(x),
        };
        let refuse = |why| Err(Error::new(ErrorKind::Value, format!("{text:?} {why}")));
        let to = match Reading::of_iso(&text) {
            None => return refuse("is no date or datetime such as \"2024-03-31 14:30\""),
            Some(it) if it.offset.is_some() && zone.is_none() => {
                return refuse("has a time zone, and the column has none");
            }
            Some(it) if beside == DataType::Date32 && it.is_midnight() => beside,
            Some(it) => DataType::Timestamp(exact_unit(it.nanosecond.into()), zone),
        };
        self.cast(x, &to)
    }

    /// A date as the datetime of its midnight.
    pub(super) fn without_date(&mut self, x: Id) -> Result<Id> {
        match self.data_type(x) {
            DataType::Date32 => self.cast(x, &DataType::Timestamp(TimeUnit::Second, None)),
            _ => Ok(x),
        }
    }
}

fn by_arrow(column: &ArrayRef, to: &DataType) -> Result<ArrayRef> {
    let format_options = FormatOptions::new()
        .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
        .with_timestamp_tz_format(Some("%Y-%m-%d %H:%M:%S%.f%:z"));
    let options = CastOptions { safe: true, format_options };
    // Arrow's builder panics where text outgrows 32-bit offsets, and narrowing them is an error.
    let wide = if *to == DataType::Utf8 { &DataType::LargeUtf8 } else { to };
    Ok(cast_with_options(&cast_with_options(column, wide, &options)?, to, &options)?)
}
