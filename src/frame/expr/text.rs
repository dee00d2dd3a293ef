//! Functions of text.

use arrow_schema::DataType;
use regex::Regex;

use super::Expr;
use crate::kernel::rows::function::TextFunction::{self, *};
use crate::kernel::rows::function::{Function, Side};
use crate::types::Origin;

/// The most characters that text is padded to: padding multiplies the memory of a batch.
const MAX_PAD_WIDTH: usize = 1024;

/// The functions of a column of text: see [`Expr::str`].
#[derive(Clone)]
#[must_use]
pub struct TextExpr(pub(super) Expr);

impl Expr {
    /// The functions of text. Lengths and positions count characters, and patterns are the regular
    /// expressions of the `regex` crate.
    pub fn str(&self) -> TextExpr {
        TextExpr(self.clone())
    }
}

macro_rules! methods {
    ($($(#[$doc:meta])* $name:ident($($arg:ident: $type:ty),*) => $function:expr;)*) => {
        impl TextExpr {$(
            $(#[$doc])*
            #[track_caller]
            pub fn $name(&self, $($arg: $type),*) -> Expr {
                self.call(|| Ok($function), Origin::here(stringify!($name)))
            }
        )*}
    };
}

methods! {
    /// The number of characters.
    #[doc(alias = "len")]
    len_chars() => LenChars;
    /// The number of bytes in UTF-8.
    len_bytes() => LenBytes;
    /// In lower case.
    to_lowercase() => Lowercase;
    /// In upper case.
    to_uppercase() => Uppercase;
    /// Removes any of `characters`, or else white space, from both ends.
    #[doc(alias = "strip", alias = "trim")]
    strip_chars(characters: Option<&str>) => strip(Side::Both, characters);
    /// Removes any of `characters`, or else white space, from the start.
    strip_chars_start(characters: Option<&str>) => strip(Side::Start, characters);
    /// Removes any of `characters`, or else white space, from the end.
    strip_chars_end(characters: Option<&str>) => strip(Side::End, characters);
    /// Removes `prefix` once, where the text starts with it.
    strip_prefix(prefix: &str) => StripPrefix(prefix.into());
    /// Removes `suffix` once, where the text ends with it.
    strip_suffix(suffix: &str) => StripSuffix(suffix.into());
    /// Whether the text starts with `prefix`.
    starts_with(prefix: &str) => StartsWith(prefix.into());
    /// Whether the text ends with `suffix`.
    ends_with(suffix: &str) => EndsWith(suffix.into());
    /// Whether `pattern` matches anywhere.
    contains(pattern: &str) => Contains(compile(pattern)?);
    /// Whether `text` occurs anywhere.
    contains_literal(text: &str) => Contains(compile(&regex::escape(text))?);
    /// The number of matches that do not overlap.
    count_matches(pattern: &str) => CountMatches(compile(pattern)?);
    /// Replaces the first match. In `with`, `${1}` and `${name}` are groups and `$$` is a dollar.
    replace(pattern: &str, with: &str) => replacement(pattern, with, 1)?;
    /// Replaces every match.
    replace_all(pattern: &str, with: &str) => replacement(pattern, with, 0)?;
    /// Replaces every occurrence of `text`. No character of either argument is special.
    replace_literal(text: &str, with: &str) =>
        replacement(&regex::escape(text), &with.replace('$', "$$"), 0)?;
    /// One group of the first match, or null. Group 0 is the whole match.
    extract(pattern: &str, group: usize) => extraction(compile(pattern)?, group)?;
    /// Splits at `separator` and takes the piece at `index`, or null. A negative one counts from
    /// the end.
    #[doc(alias = "split")]
    split_piece(separator: &str, index: i64) => match separator {
        "" => Err("the separator is empty")?,
        _ => SplitPiece { separator: separator.into(), index },
    };
    /// At most `length` characters from `offset`, which counts from the end if it is negative.
    slice(offset: i64, length: usize) => {
        let stop = offset.saturating_add_unsigned(length as u64);
        Slice { start: offset, stop: (offset >= 0 || stop < 0).then_some(stop) }
    };
    /// Python's `text[start:stop]`.
    slice_range(start: i64, stop: Option<i64>) => Slice { start, stop };
    /// Adds `fill` at the start, up to `width` characters.
    pad_start(width: usize, fill: char) => Pad { side: Side::Start, width: limited(width)?, fill };
    /// Adds `fill` at the end, up to `width` characters.
    pad_end(width: usize, fill: char) => Pad { side: Side::End, width: limited(width)?, fill };
    /// Adds zeros at the start, after any sign, up to `width` characters.
    zfill(width: usize) => Zfill(limited(width)?);
    /// Parses datetimes to the microsecond, in a format such as `"%d/%m/%Y %H:%M"` or else ISO 8601.
    /// A format with `%z` gives UTC. Text that does not parse is an error that shows it.
    #[doc(alias = "strptime")]
    to_datetime(format: Option<&str>) => ToDatetime { format: format.map(Into::into), is_strict: true };
    /// Like [`to_datetime`](Self::to_datetime), but text that does not parse becomes null.
    try_to_datetime(format: Option<&str>) =>
        ToDatetime { format: format.map(Into::into), is_strict: false };
}

impl TextExpr {
    /// Parses dates, as [`to_datetime`](Self::to_datetime) does.
    #[track_caller]
    pub fn to_date(&self, format: Option<&str>) -> Expr {
        self.to_datetime(format).cast(DataType::Date32)
    }

    /// This text followed by `other`, which is converted to text. `+` joins two texts too.
    #[track_caller]
    pub fn concat(&self, other: impl Into<Expr>) -> Expr {
        &self.0 + other.into().cast(DataType::Utf8)
    }

    fn call(&self, function: impl FnOnce() -> Result<TextFunction, String>, at: Origin) -> Expr {
        match function() {
            Ok(function) => Expr::call(Function::Text(function), &[&self.0], at),
            Err(cause) => self.0.refuse(cause, at),
        }
    }
}

fn strip(side: Side, characters: Option<&str>) -> TextFunction {
    TextFunction::Strip { side, characters: characters.map(Into::into) }
}

fn compile(pattern: &str) -> Result<Regex, String> {
    Regex::new(pattern).map_err(|error| error.to_string())
}

fn replacement(pattern: &str, with: &str, limit: usize) -> Result<TextFunction, String> {
    Ok(TextFunction::Replace { pattern: compile(pattern)?, with: with.into(), limit })
}

fn extraction(pattern: Regex, group: usize) -> Result<TextFunction, String> {
    if group >= pattern.captures_len() {
        return Err(format!("the pattern {:?} has no group {group}", pattern.as_str()));
    }
    Ok(TextFunction::Extract { pattern, group })
}

fn limited(width: usize) -> Result<usize, String> {
    if width > MAX_PAD_WIDTH {
        return Err(format!("a width of {width} is over the limit of {MAX_PAD_WIDTH}"));
    }
    Ok(width)
}
