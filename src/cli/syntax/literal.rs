//! Python's spellings of numbers and strings.

use super::lexer::continues_name;
use crate::cli::failure::{Result, fail};
use crate::cli::number::too_large;
use crate::types::{Complex, Number};

/// The number that `text` starts with, and its length.
pub(super) fn number(text: &str) -> Result<(Number, usize)> {
    let bytes = text.as_bytes();
    let radix = match bytes {
        [b'0', b'x' | b'X', ..] => 16,
        [b'0', b'o' | b'O', ..] => 8,
        [b'0', b'b' | b'B', ..] => 2,
        _ => 10,
    };
    let is_digit = |at: usize| bytes.get(at).is_some_and(|&c| char::from(c).is_digit(radix));
    // An underscore may stand only before a digit, and after a digit or a prefix.
    let after_digits = |mut at: usize| {
        while is_digit(at) || bytes.get(at) == Some(&b'_') && is_digit(at + 1) {
            at += 1;
        }
        at
    };
    let start = if radix == 10 { 0 } else { 2 };
    let whole = after_digits(start);
    let mut end = whole;
    if radix == 10 && bytes.get(end) == Some(&b'.') {
        end = if is_digit(end + 1) { after_digits(end + 1) } else { end + 1 };
    }
    if radix == 10 && matches!(bytes.get(end), Some(b'e' | b'E')) {
        let exponent = end + 1 + usize::from(matches!(bytes.get(end + 1), Some(b'+' | b'-')));
        if is_digit(exponent) {
            end = after_digits(exponent);
        }
    }

    let digits = text[start..end].replace('_', "");
    let suffix = text[end..].split(|c| !continues_name(c)).next().unwrap_or("");
    let value = match digits.parse() {
        Ok(float) if radix == 10 && suffix.eq_ignore_ascii_case("j") => {
            return Ok((Number::Complex(Complex::new(0.0, float)), end + 1));
        }
        _ if digits.is_empty() || !suffix.is_empty() => {
            return fail(format_args!("`{}{suffix}` is not a number", &text[..end]));
        }
        Ok(float) if end > whole => Number::Float(float),
        Ok(float) if radix == 10 && digits.starts_with('0') && float != 0.0 => {
            return fail("an integer may not start with 0; octal is spelled 0o17");
        }
        _ => Number::Int(i128::from_str_radix(&digits, radix).map_err(|_| too_large())?),
    };
    Ok((value, end))
}

/// The string whose opening quote starts `text`, and its length with the quotes.
pub(super) fn string(prefix: &str, text: &str) -> Result<(String, usize)> {
    let raw = match prefix {
        "r" | "R" => true,
        "" | "u" | "U" => false,
        _ => return fail(format_args!("strings with the prefix `{prefix}` are not supported")),
    };
    let triple = text.starts_with("'''") || text.starts_with("\"\"\"");
    let (quote, mut rest) = text.split_at(if triple { 3 } else { 1 });
    let mut string = String::new();
    while !rest.starts_with(quote) {
        let mut characters = rest.chars();
        match characters.next().filter(|&c| triple || c != '\n') {
            None => return fail("the string is never closed"),
            Some('\\') if raw => string.extend(['\\'].into_iter().chain(characters.next())),
            Some('\\') => characters = escape(characters.as_str(), &mut string)?.chars(),
            Some(plain) => string.push(plain),
        }
        rest = characters.as_str();
    }
    Ok((string, text.len() - rest.len() + quote.len()))
}

/// Adds the meaning of what follows a backslash to `string`, and gives the text after it.
fn escape<'a>(text: &'a str, string: &mut String) -> Result<&'a str> {
    let (digits, radix) = match text.bytes().next() {
        Some(b'\n') => return Ok(&text[1..]),
        Some(b'N') => return fail("the escape \\N{...} is not supported; write \\uXXXX"),
        Some(b'x') => (1..3, 16),
        Some(b'u') => (1..5, 16),
        Some(b'U') => (1..9, 16),
        Some(b'0'..=b'7') => {
            (0..text.bytes().take(3).take_while(|c| matches!(c, b'0'..=b'7')).count(), 8)
        }
        letter => {
            let known = b"\\'\"abfnrtv".iter().position(|&known| Some(known) == letter);
            // Python keeps the backslash of an escape that it does not know.
            string.push(known.map_or('\\', |at| b"\\'\"\x07\x08\x0c\n\r\t\x0b"[at].into()));
            return Ok(&text[usize::from(known.is_some())..]);
        }
    };
    let end = digits.end;
    let code = text.get(digits).filter(|code| !code.starts_with('+'));
    match code.and_then(|code| char::from_u32(u32::from_str_radix(code, radix).ok()?)) {
        Some(character) => string.push(character),
        None => return fail("the string has a bad escape; a raw string, r'...', has no escapes"),
    }
    Ok(&text[end..])
}
