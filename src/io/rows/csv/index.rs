//! Finds where the fields of CSV end, 64 bytes at a time.
//!
//! A quote opens a value only at the start of a field, and is text elsewhere, as in `5" pipe`. Only
//! spaces may follow the closing one: to read on would let one lost quote merge rows unnoticed.

use fearless_simd::prelude::*;
use fearless_simd::{Level, Simd, dispatch, u8x64};

use super::Dialect;
use crate::io::rows::text::Fault;
use crate::types::simd::Isa;

const LANES: usize = 64;
/// For each byte, the positions of its set bits.
static POSITIONS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut bits, mut place) = (byte, 0);
        while bits != 0 {
            table[byte][place] = bits.trailing_zeros();
            (bits, place) = (bits & (bits - 1), place + 1);
        }
        byte += 1;
    }
    table
};

/// What a pass over some text found.
#[derive(Default)]
pub(super) struct Summary {
    /// How many rows end in it, and the offset after the last.
    pub(super) rows: usize,
    pub(super) whole: usize,
    pub(super) has_quotes: bool,
    /// False only if no value has a pair of quotes, and no closing quote has spaces after it.
    pub(super) has_odd_quotes: bool,
    pub(super) spans_lines: bool,
    /// The first wrong quote. Rows and ends stop before it.
    pub(super) fault: Option<Fault>,
}

/// Puts in `ends` the offset of each separator and line end outside quotes: of the LF, if a CR comes
/// before it. The last row of the last text may end at its length.
pub(super) fn index(
    isa: Isa,
    dialect: &Dialect,
    text: &[u8],
    is_last: bool,
    mut ends: Option<&mut Vec<u32>>,
) -> Summary {
    let text = if is_last { text } else { text.strip_suffix(b"\r").unwrap_or(text) };
    if let Some(ends) = &mut ends {
        ends.clear();
        ends.reserve_exact(text.len() + LANES);
    }
    let found = Summary::default();
    let mut pass = Pass { dialect, text, found, opened: None, closed: None, is_in_comment: false };
    let list = ends.as_deref_mut();
    match isa {
        Isa::Baseline => dispatch!(Level::baseline(), simd => pass.run(simd, list)),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx2(simd) => simd.vectorize(
            #[inline(always)]
            || pass.run(simd, list),
        ),
        #[cfg(target_arch = "x86_64")]
        Isa::Avx512(simd) => simd.vectorize(
            #[inline(always)]
            || pass.run(simd, list),
        ),
    }
    let mut found = pass.found;
    if is_last && found.fault.is_none() {
        if let Some(at) = pass.opened {
            let cause =
                "a quote is never closed; if quotes are plain text, turn off the option `quote`";
            found.fault = Some(Fault { is_unclosed: true, ..Fault::new(at, cause) });
        } else if found.whole < text.len() {
            ends.into_iter().for_each(|ends| ends.push(text.len() as u32));
            (found.rows, found.whole) = (found.rows + 1, text.len());
        }
    }
    found
}

struct Pass<'a> {
    dialect: &'a Dialect,
    text: &'a [u8],
    found: Summary,
    /// Within quotes, the offset of the latest one.
    opened: Option<usize>,
    /// The offset of the latest closing quote.
    closed: Option<usize>,
    /// Whether a comment goes on from the block before.
    is_in_comment: bool,
}

impl Pass<'_> {
    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, mut ends: Option<&mut Vec<u32>>) {
        let (text, Dialect { separator, quote, comment, .. }) = (self.text, *self.dialect);
        let (blocks, rest) = text.as_chunks::<LANES>();
        let mut padded = [0; LANES];
        padded[..rest.len()].copy_from_slice(rest);
        let (mut rows, mut whole, mut count) = (0, 0, 0);
        let out = ends.as_mut().map(|ends| ends.as_mut_ptr());
        for number in 0..text.len().div_ceil(LANES) {
            let base = number * LANES;
            let bytes = u8x64::from_slice(simd, blocks.get(number).unwrap_or(&padded));
            let (feeds, returns) = (equal(bytes, b'\n'), equal(bytes, b'\r'));
            let mut line_ends = feeds;
            if returns != 0 {
                let next = u64::from(text.get(base + LANES) == Some(&b'\n'));
                line_ends |= returns & !(feeds >> 1 | next << 63);
            }
            let mut marks = equal(bytes, separator) | line_ends;
            let quotes = match quote {
                Some(quote) => equal(bytes, quote),
                None => 0,
            };
            let inside = match comment {
                Some(comment) => {
                    Some(self.quote_by_quote(base, quotes | equal(bytes, comment), line_ends))
                }
                None if quotes == 0 && self.opened.is_none() => None,
                None => Some(self.inside(base, quotes, marks | returns, line_ends)),
            };
            if let Some(inside) = inside {
                self.found.spans_lines |= line_ends & inside != 0;
                (marks, line_ends) = (marks & !inside, line_ends & !inside);
            }
            rows += line_ends.count_ones() as usize;
            whole = if line_ends == 0 {
                whole
            } else {
                base + LANES - line_ends.leading_zeros() as usize
            };
            if let Some(out) = out {
                for (eighth, bits) in marks.to_le_bytes().into_iter().enumerate() {
                    let mut places = POSITIONS[usize::from(bits)];
                    for place in &mut places {
                        *place += (base + 8 * eighth) as u32;
                    }
                    // SAFETY: no more ends than bytes of text come before these eight, and `index`
                    // reserved one for each byte and a block more.
                    unsafe { out.add(count).cast::<[u32; 8]>().write(places) };
                    count += bits.count_ones() as usize;
                }
            }
            if quotes != 0 && self.found.fault.is_some() {
                break;
            }
        }
        if let Some(ends) = ends {
            // SAFETY: that many were written above.
            unsafe { ends.set_len(count) };
        }
        (self.found.rows, self.found.whole) = (rows, whole);
    }

    /// The bytes of the block at `base` that are within quotes, or after a fault.
    #[inline(always)]
    fn inside(&mut self, base: usize, quotes: u64, marks: u64, line_ends: u64) -> u64 {
        self.found.has_quotes = true;
        let mut inside = quotes;
        for shift in [1, 2, 4, 8, 16, 32] {
            inside ^= inside << shift;
        }
        inside ^= if self.opened.is_some() { u64::MAX } else { 0 };
        // Parity is right if every quote opens a field, closes one, or is half of a pair.
        let (opening, closing) = (quotes & inside, quotes & !inside);
        let may_open = (marks | closing) << 1 | u64::from(self.may_open(base));
        let may_close = (marks | quotes) >> 1 | u64::from(self.may_close(base + LANES - 1)) << 63;
        if opening & !may_open | closing & !may_close != 0 {
            return self.quote_by_quote(base, quotes, line_ends);
        }
        let is_after_quote = u64::from(self.closed.is_some_and(|at| at + 1 == base));
        let is_before_space = closing >> 63 == 1 && self.text.get(base + LANES) == Some(&b' ');
        self.found.has_odd_quotes |=
            opening & (closing << 1 | is_after_quote) != 0 || is_before_space;
        let last = |bits: u64| bits.checked_ilog2().map(|at| base + at as usize);
        self.opened = last(opening).or(self.opened).filter(|_| inside >> 63 == 1);
        self.closed = last(closing);
        inside
    }

    /// The same, and those within comments, whose marks are among the `quotes`.
    #[inline(never)]
    fn quote_by_quote(&mut self, base: usize, mut quotes: u64, line_ends: u64) -> u64 {
        self.found.has_odd_quotes = true;
        let mut inside = if self.opened.is_some() { u64::MAX } else { 0 };
        if self.is_in_comment {
            inside = self.comment(u64::MAX, line_ends);
            quotes &= !inside;
        }
        while quotes != 0 {
            let (at, onward) =
                (base + quotes.trailing_zeros() as usize, u64::MAX << quotes.trailing_zeros());
            quotes &= quotes - 1;
            if Some(self.text[at]) == self.dialect.comment {
                if self.opened.is_none() {
                    let comment = self.comment(onward, line_ends);
                    (inside, quotes) = (inside | comment, quotes & !comment);
                }
                continue;
            } else if let Some(opened) = self.opened.take() {
                if !self.may_close(at) {
                    let cause = "a quote is not closed at the end of its field; if quotes are \
                                 plain text, turn off the option `quote`";
                    self.found.fault = Some(Fault::new(opened, cause));
                    return inside | onward;
                }
                self.closed = Some(at);
            } else if self.may_open(at) {
                self.opened = Some(at);
            } else {
                continue;
            }
            inside ^= onward;
        }
        inside
    }

    /// Those of the bytes `onward` that come before a line end.
    fn comment(&mut self, onward: u64, line_ends: u64) -> u64 {
        let ends = line_ends & onward;
        self.is_in_comment = ends == 0;
        onward & ends.wrapping_sub(1) & !ends
    }

    /// Whether a quote at `at`, outside quotes, would begin a field or end a pair.
    #[inline(always)]
    fn may_open(&self, at: usize) -> bool {
        let mut before = self.text[..at].iter().rev();
        let last = before.find(|&&byte| !(self.dialect.is_padded && byte == b' '));
        last.is_none_or(|&byte| self.dialect.is_mark(byte)) || self.closed == Some(at - 1)
    }

    /// Whether a quote at `at`, within quotes, would end a field or begin a pair.
    #[inline(always)]
    fn may_close(&self, at: usize) -> bool {
        let after = self.text.get(at + 1..).unwrap_or_default();
        let next = after.iter().find(|&&byte| byte != b' ' || byte == self.dialect.separator);
        next.is_none_or(|&byte| self.dialect.is_mark(byte) || Some(byte) == self.dialect.comment)
            || after.first().copied() == self.dialect.quote
    }
}

#[inline(always)]
fn equal<S: Simd>(bytes: u8x64<S>, byte: u8) -> u64 {
    bytes.simd_eq(u8x64::splat(bytes.simd, byte)).to_bitmask()
}
