//! The functions of `str()`. Lengths and positions count characters, as in Python.
//!
//! Each batch works on a clone of a regular expression, since threads that share one take a lock at
//! every search.

use std::iter::repeat_n;
use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, StringArray};
use arrow_buffer::{BooleanBuffer, OffsetBuffer};
use arrow_schema::{DataType, TimeUnit};
use chrono::format::{Fixed, Item};
use memchr::memmem::Finder;
use regex::Regex;

use super::bind::{Binder, Id};
use super::calendar::{Reading, compile_format};
use super::step::Rule;
use crate::kernel::rows::function::{Side, TextFunction};
use crate::kernel::rows::layout::{MOVED_BYTES, TextBuilder, booleans, collect, push_piece};
use crate::types::{Error, ErrorKind, Result};

impl Binder {
    pub(super) fn text(&mut self, function: &TextFunction, x: Id) -> Result<Id> {
        use TextFunction::*;
        if !matches!(self.data_type(x), DataType::Utf8 | DataType::Null) {
            return Err(self.unsupported(&[x], "it needs text, so cast first"));
        }
        let x = self.cast(x, &DataType::Utf8)?;
        match function.clone() {
            LenChars => self.kernel(Rule::Pure, &[x], DataType::Int64, |columns| {
                let texts = columns[0].as_string::<i32>();
                let is_ascii = text_bytes(texts).is_ascii();
                collect(&DataType::Int64, texts.len(), texts.nulls(), |row| {
                    let text = texts.value(row);
                    Some(if is_ascii { text.len() } else { text.chars().count() } as i64)
                })
            }),
            LenBytes => self.count(x, str::len),
            CountMatches(pattern) => self.count(x, move |text| pattern.find_iter(text).count()),
            StartsWith(prefix) => self.test_bytes(x, move |it| it.starts_with(prefix.as_bytes())),
            EndsWith(suffix) => self.test_bytes(x, move |it| it.ends_with(suffix.as_bytes())),
            Contains(pattern) => self.kernel(Rule::Pure, &[x], DataType::Boolean, move |columns| {
                let (texts, pattern) = (columns[0].as_string::<i32>(), pattern.clone());
                let found = BooleanBuffer::collect_bool(texts.len(), |row| {
                    pattern.is_match(texts.value(row))
                });
                Ok(booleans(found, texts.nulls().cloned()))
            }),
            Lowercase => self.recase(x, <[u8]>::to_ascii_lowercase, str::to_lowercase),
            Uppercase => self.recase(x, <[u8]>::to_ascii_uppercase, str::to_uppercase),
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
            SplitPiece { separator, index } => {
                let separator = Finder::new(&separator).into_owned();
                self.cut(x, move |text| piece(text, &separator, index))
            }
            Slice { start, stop } => self.cut(x, move |text| {
                let (start, stop) =
                    (boundary(text, start), stop.map_or(text.len(), |it| boundary(text, it)));
                Some(&text[start..stop.max(start)])
            }),
            Replace { pattern, with, limit } if with.contains('$') => {
                self.rewrite(x, move |text, _, out| {
                    out.push_str(&pattern.replacen(text, limit, &with));
                    Some(())
                })
            }
            Replace { pattern, with, limit } => {
                let limit = if limit == 0 { usize::MAX } else { limit };
                let literal = literal_of(&pattern);
                let (len, padded) = (with.len(), with + &" ".repeat(MOVED_BYTES));
                self.rewrite(x, move |text, all, out| {
                    let mut done = 0;
                    let replace = |found: Range<usize>| {
                        push_piece(out, &text[done..found.start], all);
                        push_piece(out, &padded[..len], padded.as_bytes());
                        done = found.end;
                    };
                    match &literal {
                        Some(literal) => matches(text, literal).take(limit).for_each(replace),
                        None => pattern
                            .find_iter(text)
                            .map(|it| it.range())
                            .take(limit)
                            .for_each(replace),
                    }
                    push_piece(out, &text[done..], all);
                    Some(())
                })
            }
            Pad { side, width, fill } => self.rewrite(x, move |text, _, out| {
                pad(text, if side == Side::Start { 0 } else { text.len() }, width, fill, out)
            }),
            Zfill(width) => self.rewrite(x, move |text, _, out| {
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
            let mut texts = TextBuilder::new(a.len(), text_bytes(a).len() + text_bytes(b).len());
            for (front, back) in a.iter().zip(b) {
                texts.row(|out| {
                    let (front, back) = front.zip(back)?;
                    push_piece(out, front, a.value_data());
                    push_piece(out, back, b.value_data());
                    Some(())
                })?;
            }
            Ok(texts.finish())
        })
    }

    fn read_datetimes(&mut self, x: Id, format: Option<&str>, is_strict: bool) -> Result<Id> {
        let items = format.map(|format| compile_format(format, true)).transpose()?;
        let has_offset = items.iter().flatten().any(|item| {
            use Fixed::*;
            matches!(item, Item::Fixed(TimezoneOffset | TimezoneOffsetColon | RFC2822 | RFC3339))
        });
        let to = DataType::Timestamp(TimeUnit::Microsecond, has_offset.then(|| "UTC".into()));
        let complaint = match format {
            Some(format) => format!("is no time in the format {format:?}"),
            None => {
                "is no time in ISO 8601; give its format, such as \"%d/%b/%Y:%H:%M:%S %z\"".into()
            }
        };
        let rule = if is_strict { Rule::Checked(complaint) } else { Rule::Pure };
        self.kernel(rule, &[x], to.clone(), move |columns| {
            let (texts, mut too_fine) = (columns[0].as_string::<i32>(), None);
            let times = collect(&to, texts.len(), texts.nulls(), |row| {
                let text = texts.value(row);
                let time = match &items {
                    Some(items) => Reading::of_format(text, items),
                    None => Reading::of_iso(text),
                }?;
                too_fine = too_fine.or((time.nanosecond % 1000 != 0).then_some(text));
                time.ticks(TimeUnit::Microsecond, None)
            });
            let Some(text) = too_fine else { return times };
            let cause = format!(
                "{text:?} has nanoseconds, and to_datetime keeps microseconds; cast ISO 8601 text to \
                 datetime64[ns] instead, or cut the last digits off"
            );
            Err(Error::new(ErrorKind::Value, cause))
        })
    }

    fn count(
        &mut self,
        x: Id,
        count: impl Fn(&str) -> usize + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.parse_texts(Rule::Pure, x, DataType::Int64, move |text| Some(count(text) as i64))
    }

    fn recase(
        &mut self,
        x: Id,
        ascii: fn(&[u8]) -> Vec<u8>,
        any: fn(&str) -> String,
    ) -> Result<Id> {
        self.kernel(Rule::Pure, &[x], DataType::Utf8, move |columns| {
            let old = columns[0].as_string::<i32>();
            if !text_bytes(old).is_ascii() {
                return rewritten(old, |text, _, out| {
                    out.push_str(&any(text));
                    Some(())
                });
            }
            let (ends, bytes) = (old.value_offsets(), ascii(text_bytes(old)));
            let offsets = OffsetBuffer::new(ends.iter().map(|end| end - ends[0]).collect());
            Ok(Arc::new(StringArray::try_new(offsets, bytes.into(), old.nulls().cloned())?))
        })
    }

    /// Keeps a piece of each text.
    fn cut(
        &mut self,
        x: Id,
        piece: impl Fn(&str) -> Option<&str> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.rewrite(x, move |text, all, out| piece(text).map(|piece| push_piece(out, piece, all)))
    }

    fn rewrite(
        &mut self,
        x: Id,
        write: impl Fn(&str, &[u8], &mut String) -> Option<()> + Clone + Send + Sync + 'static,
    ) -> Result<Id> {
        self.kernel(Rule::Pure, &[x], DataType::Utf8, move |columns| {
            rewritten(columns[0].as_string(), write.clone())
        })
    }
}

/// `write` takes a text and the bytes of all, and appends the new text or gives `None` for null.
fn rewritten(
    old: &StringArray,
    write: impl Fn(&str, &[u8], &mut String) -> Option<()>,
) -> Result<ArrayRef> {
    let mut new = TextBuilder::new(old.len(), text_bytes(old).len());
    for text in old {
        new.row(|out| write(text?, old.value_data(), out))?;
    }
    Ok(new.finish())
}

fn text_bytes(texts: &StringArray) -> &[u8] {
    let offsets = texts.value_offsets();
    &texts.value_data()[offsets[0] as usize..offsets[texts.len()] as usize]
}

/// A searcher for the one text that `pattern` matches, if it is that plain.
fn literal_of(pattern: &Regex) -> Option<Finder<'static>> {
    let text = pattern.as_str().replace('\\', "");
    let is_plain = !text.is_empty() && regex::escape(&text) == pattern.as_str();
    is_plain.then(|| Finder::new(&text).into_owned())
}

/// Where a literal that is not empty lies in `text`, from the left and without overlaps.
#[inline(always)]
fn matches(text: &str, literal: &Finder) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end + literal.find(&text.as_bytes()[end..])?;
        end = start + literal.needle().len();
        Some(start..end)
    })
}

/// Python's `text.split(separator)[index]`.
fn piece<'a>(text: &'a str, separator: &Finder, index: i64) -> Option<&'a str> {
    // Splitting from the end would cut elsewhere where separators overlap.
    let index = if index < 0 { index + 1 + matches(text, separator).count() as i64 } else { index };
    let mut cuts = matches(text, separator);
    let before = usize::try_from(index).ok()?.checked_sub(1);
    let start = before.map_or(Some(0), |before| Some(cuts.nth(before)?.end))?;
    Some(&text[start..cuts.next().map_or(text.len(), |cut| cut.start)])
}

/// The byte at which a character starts. `index` counts from the end if negative, and is clamped.
#[inline]
fn boundary(text: &str, index: i64) -> usize {
    let (bytes, mut starts) = (text.as_bytes(), text.char_indices().map(|it| it.0));
    let count = index.unsigned_abs().min(text.len() as u64) as usize;
    match usize::try_from(index) {
        Ok(_) if bytes[..count].is_ascii() => count,
        Ok(index) => starts.nth(index).unwrap_or(text.len()),
        Err(_) if bytes[text.len() - count..].is_ascii() => text.len() - count,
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
