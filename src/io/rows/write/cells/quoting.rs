//! Decides which text in a CSV needs quotes: what would break its row, or be read as something else.

use crate::io::rows::text::{Notation, parse_moment};

/// Words that readers take for a null, a boolean or a number, in any case.
const WORDS: [&str; 14] = [
    "na", "n/a", "#n/a", "#n/a n/a", "#na", "<na>", "nan", "nat", "null", "none", "true", "false",
    "inf", "infinity",
];
/// What a spreadsheet runs as a formula, when a cell starts with it.
const FORMULA_STARTS: &[u8] = b"=+-@\t\r";
/// What numbers, dates and times are made of.
const NUMERIC: &[u8] = b"0123456789+-.,:/ eETZ";
/// The shortest date with a word in it: `1 May 2020`.
const DATE_BYTES: usize = 10;
/// What readers try as the separator.
const SEPARATORS: &[u8] = b",;\t|";

/// The classes of a byte: anywhere in a cell, and at its start.
const BREAKS: u8 = 1;
const NOT_NUMERIC: u8 = 2;
const RISKY_START: u8 = 4;
const NUMBER_START: u8 = 8;
const WORD_START: u8 = 16;
const DIGIT: u8 = 32;

pub(in super::super) struct Quoting {
    classes: [u8; 256],
    defuses_formulas: bool,
}

impl Quoting {
    pub(in super::super) fn new(separator: u8, defuses_formulas: bool) -> Self {
        let mut quoting = Self { classes: [NOT_NUMERIC; 256], defuses_formulas };
        NUMERIC.iter().for_each(|&byte| quoting.classes[usize::from(byte)] = 0);
        quoting.mark(&[separator, b'"', b'\n', b'\r'], BREAKS);
        quoting.mark(FORMULA_STARTS, RISKY_START);
        // The last begins a byte order mark.
        quoting.mark(b" \xef", RISKY_START);
        quoting.mark(b"0123456789.,", NUMBER_START);
        quoting.mark(b"0123456789", DIGIT);
        quoting.mark(b"nNtTfFiI#<", WORD_START);
        quoting
    }

    /// Also quotes what could be taken for another separator.
    pub(in super::super) fn unambiguous(mut self) -> Self {
        self.mark(SEPARATORS, BREAKS);
        self
    }

    fn mark(&mut self, bytes: &[u8], class: u8) {
        bytes.iter().for_each(|&byte| self.classes[usize::from(byte)] |= class);
    }

    pub(super) fn write(&self, text: &[u8], out: &mut Vec<u8>) {
        if !self.needs_quotes(text) {
            return out.extend_from_slice(text);
        }
        out.push(b'"');
        if self.defuses_formulas && text.first().is_some_and(|it| FORMULA_STARTS.contains(it)) {
            out.push(b'\'');
        }
        let mut start = 0;
        for quote in memchr::memchr_iter(b'"', text) {
            // The next run starts with the same quote, which doubles it.
            out.extend_from_slice(&text[start..=quote]);
            start = quote;
        }
        out.extend_from_slice(&text[start..]);
        out.push(b'"');
    }

    fn needs_quotes(&self, text: &[u8]) -> bool {
        let class = |byte: &u8| self.classes[usize::from(*byte)];
        let Some(first) = text.first().map(class) else { return true };
        let all = text.iter().fold(0, |all, byte| all | class(byte));
        let is = |word: &&str| text.eq_ignore_ascii_case(word.as_bytes());
        all & BREAKS != 0
            || first & RISKY_START != 0
            || matches!(text.last(), Some(b' ' | b'\t'))
            || first & NUMBER_START != 0 && all & NOT_NUMERIC == 0
            || first & WORD_START != 0 && WORDS.iter().any(is)
            || all & DIGIT != 0
                && text.len() >= DATE_BYTES
                && parse_moment(text, &Notation::default()).is_some()
    }
}
