//! Finds the values in lines of JSON.
//!
//! Keys mostly come in the same order on every line, so the one that came next last time is tried
//! first, by comparing its spelling. Of two equal keys in one object, the later holds.

use std::collections::HashMap;

use crate::io::rows::text::{Cell, Fault, Format, Grid, MAX_COLUMNS, Splitter, shown, whole_lines};

const ONES: u64 = 0x0101_0101_0101_0101;
/// The last three are Python's.
const WORDS: [&str; 5] = ["true", "false", "NaN", "Infinity", "-Infinity"];

pub(super) struct JsonLines;

impl Format for JsonLines {
    fn may_gain_columns(&self) -> bool {
        true
    }

    fn splitter<'a>(&'a self, names: &[String], wanted: &'a [usize]) -> Box<dyn Splitter + 'a> {
        let mut keys = vec![Key::default(); names.len() + 1];
        wanted.iter().enumerate().for_each(|(slot, &at)| keys[at + 1].slot = Some(slot));
        Box::new(JsonSplitter { keys, places: names.iter().cloned().zip(1..).collect() })
    }
}

struct JsonSplitter {
    /// The first stands for the start of a line.
    keys: Vec<Key>,
    places: HashMap<String, usize>,
}

#[derive(Clone, Default)]
struct Key {
    /// Its column in the grid.
    slot: Option<usize>,
    /// The key that last followed it, and all the text from its value to that key's.
    next: usize,
    gap: Gap,
}

#[derive(Clone, Default)]
struct Gap {
    text: Vec<u8>,
    /// Its first 16 bytes, and the bits of those that it has.
    head: u128,
    mask: u128,
}

impl Gap {
    fn set(&mut self, text: &[u8]) {
        let (mut head, len) = ([0; 16], text.len().min(16));
        head[..len].copy_from_slice(&text[..len]);
        text.clone_into(&mut self.text);
        (self.head, self.mask) = (u128::from_le_bytes(head), u128::MAX >> (128 - 8 * len));
    }

    #[inline(always)]
    fn begins(&self, text: &[u8]) -> bool {
        let has_head = |&head| u128::from_le_bytes(head) & self.mask == self.head;
        self.mask != 0
            && text.first_chunk().is_some_and(has_head)
            && (self.text.len() <= 16 || text.starts_with(&self.text))
    }
}

impl Splitter for JsonSplitter {
    fn split(
        &mut self,
        text: &mut [u8],
        is_last: bool,
        most_cells: usize,
        grid: &mut Grid,
    ) -> Result<usize, Fault> {
        let whole = if is_last { text.len() } else { whole_lines(text) };
        let mut cursor = Cursor { text: &mut text[..whole], at: 0 };
        grid.columns.iter_mut().for_each(Vec::clear);
        grid.rows = 0;
        while cursor.at < whole && grid.rows * grid.columns.len() < most_cells {
            if cursor.peek().is_ascii_whitespace() {
                cursor.at += 1;
                continue;
            }
            grid.columns.iter_mut().for_each(|cells| cells.push(Cell::default()));
            self.object(&mut cursor, grid)?;
            grid.rows += 1;
            if !matches!(cursor.after_spaces(), b'\n' | b'\r') && cursor.at < whole {
                return Err(cursor.expected("the end of the line"));
            }
        }
        Ok(cursor.at)
    }
}

impl JsonSplitter {
    #[inline(always)]
    fn object(&mut self, cursor: &mut Cursor, grid: &mut Grid) -> Result<(), Fault> {
        let mut last = 0;
        loop {
            let key = &self.keys[last];
            if key.gap.begins(&cursor.text[cursor.at..]) {
                cursor.at += key.gap.text.len();
                last = key.next;
            } else if cursor.peek() == b'}' && last > 0 {
                cursor.at += 1;
                return Ok(());
            } else if let Some(next) = self.next_key(cursor, last, grid)? {
                last = next;
            } else {
                return Ok(());
            }
            let slot = self.keys[last].slot;
            let cell = cursor.value(slot.is_some())?;
            if let Some(place) = slot.and_then(|slot| grid.columns[slot].last_mut()) {
                *place = cell;
            }
        }
    }

    /// Reads up to the next value and gives its key, or reads the end of the object.
    #[inline(never)]
    fn next_key(
        &mut self,
        cursor: &mut Cursor,
        last: usize,
        grid: &mut Grid,
    ) -> Result<Option<usize>, Fault> {
        let start = cursor.at;
        match (last, cursor.after_spaces()) {
            (0, b'{') | (1.., b',') => cursor.at += 1,
            (0, _) => return Err(cursor.expected("one JSON object on each line")),
            (_, b'}') => {}
            _ => return Err(cursor.expected("a comma or a closing brace")),
        }
        // A comma before the brace is not JSON, but can mean nothing else.
        if cursor.after_spaces() == b'}' {
            cursor.at += 1;
            return Ok(None);
        } else if cursor.peek() != b'"' {
            return Err(cursor.expected("a key in quotes"));
        }
        let (cell, has_escapes) = cursor.string()?;
        if cursor.after_spaces() != b':' {
            return Err(cursor.expected("a colon"));
        }
        cursor.at += 1;
        let name = match has_escapes {
            true => cursor.unescaped(cell)?.into(),
            false => String::from_utf8_lossy(cell.of(cursor.text)),
        };
        let next = match self.places.get(&*name) {
            Some(&next) => next,
            None if self.places.len() == MAX_COLUMNS => {
                return Err(Fault::new(start, format!("it has more than {MAX_COLUMNS} columns")));
            }
            None => {
                self.places.insert(name.to_string(), self.keys.len());
                self.keys.push(Key { slot: Some(grid.columns.len()), ..Key::default() });
                grid.columns.push(vec![Cell::default()]);
                grid.added.push(name.into());
                self.keys.len() - 1
            }
        };
        cursor.after_spaces();
        self.keys[last].next = next;
        self.keys[last].gap.set(&cursor.text[start..cursor.at]);
        Ok(Some(next))
    }
}

struct Cursor<'a> {
    text: &'a mut [u8],
    at: usize,
}

impl Cursor<'_> {
    /// The next byte, or 0.
    #[inline(always)]
    fn peek(&self) -> u8 {
        self.text.get(self.at).copied().unwrap_or(0)
    }

    #[inline(always)]
    fn after_spaces(&mut self) -> u8 {
        while matches!(self.peek(), b' ' | b'\t') {
            self.at += 1;
        }
        self.peek()
    }

    /// The next eight bytes, with zeros past the end.
    #[inline(always)]
    fn word(&self) -> u64 {
        let rest = &self.text[self.at..];
        let padded = || std::array::from_fn(|at| rest.get(at).copied().unwrap_or(0));
        u64::from_le_bytes(rest.first_chunk().copied().unwrap_or_else(padded))
    }

    /// Moves to the first byte whose high bit `stops` sets, which it must for a zero.
    #[inline(always)]
    fn skip(&mut self, stops: impl Fn(u64) -> u64) {
        loop {
            let found = stops(self.word()) & (ONES * 0x80);
            self.at += found.trailing_zeros() as usize / 8;
            if found != 0 {
                return;
            }
        }
    }

    fn rest_of_line(&self) -> &[u8] {
        let rest = &self.text[self.at..];
        &rest[..memchr::memchr2(b'\n', b'\r', rest).unwrap_or(rest.len())]
    }

    #[cold]
    fn expected(&self, what: &str) -> Fault {
        let found = match self.rest_of_line() {
            [] => "the end of the line".into(),
            rest => shown(rest),
        };
        Fault::new(self.at, format!("expected {what}, but found {found}"))
    }

    #[inline(always)]
    fn value(&mut self, is_wanted: bool) -> Result<Cell, Fault> {
        let first = self.after_spaces();
        let start = self.at;
        if first == b'"' {
            let (cell, has_escapes) = self.string()?;
            return if has_escapes && is_wanted { self.unescape(cell) } else { Ok(cell) };
        }
        self.at += usize::from(first == b'-');
        if !self.digits() {
            self.at = start;
            return self.word_or_nested();
        }
        let mut is_number = true;
        if self.peek() == b'.' {
            self.at += 1;
            is_number = self.digits();
        }
        if matches!(self.peek(), b'e' | b'E') {
            self.at += 1;
            self.at += usize::from(matches!(self.peek(), b'+' | b'-'));
            is_number &= self.digits();
        }
        if is_number { Ok(Cell::new(start..self.at)) } else { Err(self.expected("a digit")) }
    }

    /// Skips digits, and gives whether there were any.
    #[inline(always)]
    fn digits(&mut self) -> bool {
        let start = self.at;
        self.skip(|word| (word ^ (ONES * 0x30)).wrapping_add(ONES * 0x76) | word);
        self.at > start
    }

    fn word_or_nested(&mut self) -> Result<Cell, Fault> {
        let (start, rest) = (self.at, &self.text[self.at..]);
        if rest.starts_with(b"null") {
            self.at += 4;
            return Ok(Cell::default());
        } else if let Some(word) = WORDS.iter().find(|word| rest.starts_with(word.as_bytes())) {
            self.at += word.len();
        } else if matches!(self.peek(), b'[' | b'{') {
            self.nested()?;
        } else {
            return Err(self.expected("a value"));
        }
        Ok(Cell::new(start..self.at))
    }

    /// Skips to the matching bracket, checking nothing between but strings.
    fn nested(&mut self) -> Result<(), Fault> {
        let mut depth = 0_usize;
        loop {
            match self.peek() {
                b'"' => {
                    self.string()?;
                    continue;
                }
                b'[' | b'{' => depth += 1,
                b']' | b'}' => depth -= 1,
                0 | b'\n' | b'\r' => return Err(self.expected("a closing bracket")),
                _ => {}
            }
            self.at += 1;
            if depth == 0 {
                return Ok(());
            }
        }
    }

    /// The string that begins here, as it is spelt, and whether it has escapes.
    #[inline(always)]
    fn string(&mut self) -> Result<(Cell, bool), Fault> {
        self.at += 1;
        let (start, mut has_escapes) = (self.at, false);
        loop {
            let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word;
            self.skip(|word| {
                below(word, 0x20) | below(word ^ (ONES * 0x22), 1) | below(word ^ (ONES * 0x5C), 1)
            });
            match self.text[self.at..] {
                [b'"', ..] => {
                    self.at += 1;
                    return Ok((Cell::new(start..self.at - 1), has_escapes));
                }
                [b'\\', 0x20..=0xFF, ..] => (self.at, has_escapes) = (self.at + 2, true),
                [b'\t', ..] => self.at += 1,
                _ => return Err(self.expected("a closing quote")),
            }
        }
    }

    fn unescaped(&self, cell: Cell) -> Result<String, Fault> {
        let quoted = &self.text[cell.start as usize - 1..][..cell.len as usize + 2];
        serde_json::from_slice(quoted).map_err(|_| {
            let cause = format!("{} has a bad escape, or is not UTF-8", shown(cell.of(self.text)));
            Fault::new(cell.start as usize, cause)
        })
    }

    /// Rewrites a string in place, which never lengthens it. Spaces keep the rest valid UTF-8.
    fn unescape(&mut self, cell: Cell) -> Result<Cell, Fault> {
        let (value, start) = (self.unescaped(cell)?, cell.start as usize);
        let (front, rest) = self.text[start..][..cell.len as usize].split_at_mut(value.len());
        front.copy_from_slice(value.as_bytes());
        rest.fill(b' ');
        Ok(Cell::new(start..start + value.len()))
    }
}
