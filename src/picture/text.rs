//! Text for pictures and pages: one short line, which is never markup.

use std::fmt::{self, Write};
use std::panic::Location;

/// Writes its text for HTML or XML, as content or as a quoted attribute.
pub(crate) struct Markup<'a>(pub(crate) &'a str);

impl fmt::Display for Markup<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        visible(self.0).chars().try_for_each(|c| match c {
            '&' | '<' | '>' | '"' | '\'' => write!(f, "&#{};", u32::from(c)),
            _ => f.write_char(c),
        })
    }
}

/// Spells out what XML forbids, or what would break the line or turn its direction.
pub(crate) fn visible(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        let steers = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        match c.is_control() || steers || matches!(c, '\u{fffe}' | '\u{ffff}') {
            true => shown.extend(c.escape_default()),
            false => shown.push(c),
        }
    }
    shown
}

/// At most `most` visible characters. The middle goes, since a path says most at its end.
pub(crate) fn abridged(text: &str, most: usize) -> String {
    let shown = visible(text);
    let (len, half) = (shown.chars().count(), most / 2);
    if len <= most {
        return shown;
    }
    let end = shown.chars().skip(len - (most - half - 1));
    shown.chars().take(half).chain(['…']).chain(end).collect()
}

/// Breaks a sentence at spaces, into lines that fit a box.
#[cfg(feature = "tables")]
pub(crate) fn wrapped(sentence: &str) -> Vec<String> {
    const LINE_BYTES: usize = 40;
    sentence.split(' ').fold(Vec::new(), |mut lines: Vec<String>, word| {
        match lines.last_mut().filter(|line| line.len() + word.len() < LINE_BYTES) {
            Some(line) => *line += &format!(" {word}"),
            None => lines.push(word.into()),
        }
        lines
    })
}

/// A count with its thousands apart.
pub(crate) fn grouped(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", grouped(thousands), count % 1000),
    }
}

pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// The file and line, unless they are ndtile's own, as those of its command line are.
pub(crate) fn source_line(place: &Location) -> Option<String> {
    let own = &file!()[..file!().len() - "picture/text.rs".len()];
    (!place.file().starts_with(own)).then(|| format!("{}:{}", place.file(), place.line()))
}
