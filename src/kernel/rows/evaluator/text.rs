//! The functions of `str()`. Lengths and positions count characters, as in Python.

use std::iter::repeat_n;

use arrow_array::cast::AsArray;
use arrow_array::{Array, StringArray};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, TimeUnit};
use chrono::format::{Fixed, Item};

use super::bind::{Binder, Id};
use super::calendar::{Reading, compile_format};
use super::step::Rule;
use crate::kernel::rows::function::{Side, TextFunction};
use crate::kernel::rows::layout::{TextBuilder, booleans};
use crate::types::Result;

impl Binder {
    pub(super) fn text(&mut self, function: &TextFunction, x: Id) -> Result<Id> {
        use TextFunction::*;
        if !matches!(self.data_type(x), DataType::Utf8 | DataType::Null) {
            return Err(self.unsupported(&[x], "it needs text, so cast first"));
        }
        let x = self.cast(x, &DataType::Utf8)?;
        match function.clone() {
            LenChars => self.count(x, |text| text.chars().count()),
            LenBytes => self.count(x, str::len),
            CountMatches(pattern) => self.count(x, move |text| pattern.find_iter(text).count()),
            StartsWith(prefix) => self.test_bytes(x, move |it| it.starts_with(prefix.as_bytes())),
            EndsWith(suffix) => self.test_bytes(x, move |it| it.ends_with(suffix.as_bytes())),
            Contains(pattern) => self.kernel(Rule::Pure, &[x], DataType::Boolean, move |columns| {
                let texts = columns[0].as_string::<i32>();
                let found = BooleanBuffer::collect_bool(texts.len(), |row| {
                    pattern.is_match(texts.value(row))
                });
                Ok(booleans(found, texts.nulls().cloned()))
            }),
            Lowercase => self.recase(x, str::make_ascii_lowercase, str::to_lowercase),
            Uppercase => self.recase(x, str::make_ascii_uppercase, str::to_uppercase),
            Strip { side, characters } => self.cut(x, move |text| {
                let is_stripped =
                    |c: char| characters.as_ref().map_or(c.is_whitespace(), |it| it.contains(c));
                Some(match side {
                    Side::Start => text.trim_start_matches(is_stripped),
                    Side::End => text.trim_end_matches(is_stripped),
                    Side::Both => text.trim_matches(is_stripped),
                })
            }),
            StripPrefix(prefix) => {
                self.cut(x, move |text| text.strip_prefix(&prefix).or(Some(text)))
            }
            StripSuffix(suffix) => {
                self.cut(x, move |text| text.strip_suffix(&suffix).or(Some(text)))
            }
            Extract { pattern, group } => {
                self.cut(x, move |text| Some(pattern.captures(text)?.get(group)?.as_str()))
            }
            SplitPiece { separator, index } => self.cut(x, move |text| {
                // Splitting from the end would cut elsewhere where separators overlap.
                let pieces = || text.split(&separator);
                let index = if index < 0 { index + pieces().count() as i64 } else { index };
                pieces().nth(index.try_into().ok()?)
            }),
            Slice { start, stop } => self.cut(x, move |text| {
                let (start, stop) =
                    (boundary(text, start), stop.map_or(text.len(), |it| boundary(text, it)));
                Some(&text[start..stop.max(start)])
            }),
            Replace { pattern, with, limit } => self.rewrite(x, move |text, out| {
                out.push_str(&pattern.replacen(text, limit, &with));
                Some(())
            }),
            Pad { side, width, fill } => self.rewrite(x, move |text, out| {
                pad(text, if side == Side::Start { 0 } else { text.len() }, width, fill, out)
            }),
            Zfill(width) => self.rewrite(x, move |text, out| {
                pad(text, text.starts_with(['+', '-']).into(), width, '0', out)
            }),
            ToDatetime { format, is_strict } => {
                self.read_datetimes(x, format.as_deref(), is_strict)
            }
        }
    }

    pub(super) fn join_texts(&mut self, a: Id, b: Id) -> Result<Id> {
        let args = [self.cast(a, &DataType::Utf8)?, self.cast(b, &DataType::Utf8)?];
        self.kernel(Rule::Pure, &args, DataType::Utf8, |columns| {
            let (a, b) = (columns[0].as_string::<i32>(), columns[1].as_string::<i32>());
            let mut texts = TextBuilder::new(a.len(), text_bytes(a) + text_bytes(b));
            for (a, b) in a.iter().zip(b) {
                texts.row(|out| a.zip(b).map(|(a, b)| out.extend([a, b])))?;
            }
            Ok(texts.finish())
        })
    }

    fn read_datetimes(&mut self, x: Id, format: Option<&str>, is_strict: bool) -> Result<Id> {
        let datetime = |zone| DataType::Timestamp(TimeUnit::Microsecond, zone);
        let Some(format) = format else { return self.convert(x, &datetime(None), is_strict) };
        let items = compile_format(format, true)?;
        let has_offset = items.iter().any(|item| {
            use Fixed::*;
            matches!(item, Item::Fixed(TimezoneOffset | TimezoneOffsetColon | RFC2822 | RFC3339))
        });
        let complaint = format!("is no time in the format {format:?}");
        let rule = if is_strict { Rule::Checked(complaint) } else { Rule::Pure };
        let to = datetime(has_offset.then(|| "UTC".into()));
        self.parse_times(rule, x, &to, move |text| Reading::of_format(text, &items))
    }

    fn count(
        &mut self,
        x: Id,
        count: impl Fn(&str) -> usize + Send + Sync + 'static,
    ) -> Result<Id> {
        self.parse_texts(Rule::Pure, x, DataType::Int64, move |text| Some(count(text) as i64))
    }

    fn recase(&mut self, x: Id, ascii: fn(&mut str), any: fn(&str) -> String) -> Result<Id> {
        self.rewrite(x, move |text, out| {
            if text.is_ascii() {
                let start = out.len();
                out.push_str(text);
                ascii(&mut out[start..]);
            } else {
                out.push_str(&any(text));
            }
            Some(())
        })
    }

    /// Keeps a piece of each text.
    fn cut(
        &mut self,
        x: Id,
        piece: impl Fn(&str) -> Option<&str> + Send + Sync + 'static,
    ) -> Result<Id> {
        self.rewrite(x, move |text, out| piece(text).map(|piece| out.push_str(piece)))
    }

    /// `write` appends the new text, or gives `None` for null.
    fn rewrite(
        &mut self,
        x: Id,
        write: impl Fn(&str, &mut String) -> Option<()> + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(Rule::Pure, &[x], DataType::Utf8, move |columns| {
            let old = columns[0].as_string::<i32>();
            let mut new = TextBuilder::new(old.len(), text_bytes(old));
            for text in old {
                new.row(|out| write(text?, out))?;
            }
            Ok(new.finish())
        })
    }
}

fn text_bytes(texts: &StringArray) -> usize {
    let offsets = texts.value_offsets();
    (offsets[texts.len()] - offsets[0]) as usize
}

/// The byte at which a character starts. `index` counts from the end if negative, and is clamped.
fn boundary(text: &str, index: i64) -> usize {
    let mut starts = text.char_indices().map(|it| it.0);
    match usize::try_from(index) {
        Ok(index) => starts.nth(index).unwrap_or(text.len()),
        Err(_) => starts.nth_back(!index as usize).unwrap_or(0),
    }
}

/// Appends `text`, with `fill` put in at the byte `at` until it has `width` characters.
fn pad(text: &str, at: usize, width: usize, fill: char, out: &mut String) -> Option<()> {
    let (front, back) = text.split_at_checked(at)?;
    out.push_str(front);
    out.extend(repeat_n(fill, width.saturating_sub(text.chars().count())));
    out.push_str(back);
    Some(())
}
