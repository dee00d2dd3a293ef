//! Infers the shape of a file from its start: the separator, where the table begins, and its names.

use std::collections::BTreeMap;

use super::CsvOptions;
use super::index::index;
use super::split::{Csv, Dialect, Row};
use crate::io::rows::conform;
use crate::io::rows::text::{Fault, MAX_COLUMNS, Sample, check_utf8, shown};
use crate::types::simd::Isa;

/// Of those that fit equally well, the last is taken: commas are the likeliest to be within values.
const SEPARATORS: [u8; 4] = [b',', b'|', b';', b'\t'];
/// How many rows vote on the count of fields.
const VOTING_ROWS: usize = 100;

pub(super) struct Head {
    pub(super) csv: Csv,
    pub(super) names: Vec<String>,
    /// The offsets in the sample of the table's first row, and of its first row of data.
    pub(super) row: usize,
    pub(super) start: usize,
    pub(super) has_rows: bool,
}

/// `None` if the sample holds no whole row.
pub(super) fn head(sample: &Sample, options: &CsvOptions) -> Result<Option<Head>, Fault> {
    let mut text = &sample.text[..];
    if text.iter().take(4).any(|&byte| byte == 0) {
        let cause =
            "it has NUL bytes; if it is text, give the option `encoding`, such as \"utf-16le\"";
        return Err(Fault::new(0, cause));
    }
    for _ in 0..options.skip_rows.unwrap_or(0).min(text.len()) {
        text = after_line(text);
    }
    let mut separator = options.separator.map(|it| it as u8);
    // Excel's way to name the separator.
    if let [b's', b'e', b'p', b'=', named @ (b'\t' | b' '..=b'~'), b'\r' | b'\n', ..] = *text
        && Some(char::from(named)) != options.quote
    {
        (separator, text) = (separator.or(Some(named)), after_line(text));
    }
    let skipped = sample.text.len() - text.len();
    let dialect = dialect(text, sample.is_whole, separator, options);
    match table(text, sample.is_whole, dialect, options) {
        Ok(head) => {
            Ok(head.map(|it| Head { row: skipped + it.row, start: skipped + it.start, ..it }))
        }
        Err(fault) => Err(Fault { at: skipped + fault.at, ..fault }),
    }
}

pub(super) fn after_line(text: &[u8]) -> &[u8] {
    let rest = &text[memchr::memchr2(b'\n', b'\r', text).unwrap_or(text.len())..];
    rest.strip_prefix(b"\r\n").or(rest.get(1..)).unwrap_or_default()
}

/// The one under which the first row has as many fields as most rows, and the most rows agree.
fn dialect(text: &[u8], is_whole: bool, separator: Option<u8>, options: &CsvOptions) -> Dialect {
    let (quote, comment) = (options.quote.map(|it| it as u8), options.comment.map(|it| it as u8));
    let mut best =
        (None, Dialect { separator: separator.unwrap_or(b','), quote, comment, is_padded: false });
    let (mut ends, candidates) = (Vec::new(), separator.map_or(SEPARATORS.into(), |it| vec![it]));
    for separator in candidates {
        if [quote, comment].contains(&Some(separator)) || !text.contains(&separator) {
            continue;
        }
        let mut dialect = Dialect { separator, quote, comment, is_padded: separator != b' ' };
        index(Isa::best(), &dialect, text, is_whole, Some(&mut ends));
        let rows = dialect.rows(text, &ends).filter(|row| !row.is_blank(text));
        let rows = Vec::from_iter(rows.take(VOTING_ROWS));
        let Some((width, votes)) = usual_width(&rows).filter(|&(width, _)| width > 1) else {
            continue;
        };
        let is_padded = |row: &Row| {
            (1..row.ends.len()).all(|at| {
                text[row.field(at)]
                    .first()
                    .is_none_or(|&it| matches!(it, b' ' | b'\r') || Some(it) == quote)
            })
        };
        dialect.is_padded &=
            rows.iter().all(is_padded) && text.get(rows[0].ends[0] as usize + 1) == Some(&b' ');
        let score = Some((rows[0].ends.len() == width, votes));
        if score >= best.0 {
            best = (score, dialect);
        }
    }
    best.1
}

/// The commonest count of fields, or the first row's if as common, and how many rows have it.
fn usual_width(rows: &[Row]) -> Option<(usize, usize)> {
    let mut votes = BTreeMap::new();
    rows.iter().for_each(|row| *votes.entry(row.ends.len()).or_insert(0) += 1);
    votes.into_iter().max_by_key(|&(width, votes)| (votes, width == rows[0].ends.len()))
}

fn table(
    text: &[u8],
    is_whole: bool,
    dialect: Dialect,
    options: &CsvOptions,
) -> Result<Option<Head>, Fault> {
    let mut ends = Vec::new();
    let found = index(Isa::best(), &dialect, text, is_whole, Some(&mut ends));
    let has_header = options.header.unwrap_or(options.names.is_none());
    let is_empty = |row: &Row, at| dialect.is_empty(text, row.field(at));
    let filled = |row: &Row| (0..row.ends.len()).filter(|&at| !is_empty(row, at)).count();
    let csv = |columns, has_trailing| Csv {
        dialect,
        columns,
        has_trailing,
        null_values: options.null_values.clone(),
        isa: Isa::best(),
    };
    let rows = || dialect.rows(text, &ends);
    let voters = Vec::from_iter(rows().filter(|row| !row.is_blank(text)).take(VOTING_ROWS));
    let Some((usual, _)) = usual_width(&voters) else {
        let names = options.names.clone().filter(|names| is_whole && !names.is_empty());
        let head = |names: Vec<_>| Head {
            csv: csv(names.len(), false),
            names: distinct(names),
            row: 0,
            start: 0,
            has_rows: false,
        };
        return found.fault.map_or(Ok(names.map(head)), Err);
    };

    let mut first = voters[0];
    if has_header && options.skip_rows.is_none() && usual > 1 {
        // A title is lines of one value, set off from a full header by an empty line.
        let title = rows().take(VOTING_ROWS).take_while(|row| filled(row) <= 1).last();
        let below = voters.iter().find(|row| filled(row) > 1);
        let is_header = |row: &&Row| row.ends.len() == usual && filled(row) + 1 >= usual;
        let is_odd = first.ends.len() == 1 || usual > 2 && !is_empty(&first, 0);
        match (title, below.filter(is_header)) {
            (Some(last), Some(&header)) if filled(&last) == 0 && is_odd => first = header,
            (Some(_), Some(header)) if filled(&first) == 1 && is_odd => {
                return Err(preamble(text, first, *header));
            }
            _ => {}
        }
    }
    // A separator that ends the row adds no column.
    if first.ends.len() - usize::from(is_empty(&first, first.ends.len() - 1)) > MAX_COLUMNS {
        return Err(Fault::new(first.start, format!("it has more than {MAX_COLUMNS} columns")));
    }
    check_utf8(&text[..first.end()])?;
    let data = || {
        rows()
            .filter(|row| row.start + usize::from(!has_header) > first.start && !row.is_blank(text))
    };
    let ends_empty = |width: usize| {
        width > 1 && data().all(|row| row.ends.len() != width || is_empty(&row, width - 1))
    };
    let mut names = match &options.names {
        Some(names) => names.clone(),
        None if has_header => {
            Vec::from_iter((0..first.ends.len()).map(|at| name(text, first, at, dialect)))
        }
        None => Vec::from_iter((0..first.ends.len()).map(|at| at.to_string())),
    };
    let is_unnamed =
        options.names.is_none() && (!has_header || names.last().is_some_and(String::is_empty));
    let has_trailing = if is_unnamed && ends_empty(names.len()) {
        names.pop().is_some()
    } else {
        usual == names.len() + 1 && ends_empty(usual)
    };
    if usual != names.len() && !(has_trailing && usual == names.len() + 1) {
        if options.names.is_some() {
            let cause = format!("the option `names` has {} names for {usual} fields", names.len());
            return Err(Fault::new(first.start, cause));
        } else if let Some(&row) =
            voters.iter().find(|it| it.ends.len() == usual && it.start > first.start)
        {
            return Err(preamble(text, first, row));
        }
    }
    let start = if has_header { text.len().min(first.end() + 1) } else { 0 };
    let (csv, has_rows) = (csv(names.len(), has_trailing), data().next().is_some());
    Ok(Some(Head { csv, names: distinct(names), row: first.start, start, has_rows }))
}

/// The fault of a `first` row that does not look like the header of rows such as `later`.
fn preamble(text: &[u8], first: Row, later: Row) -> Fault {
    let line = |row: Row| shown(text[row.start..row.end()].trim_ascii());
    let cause = format!(
        "the row has {} fields, in {}, which do not match the first row, {}; if the table begins \
         further down, give the option `skip_rows` or `comment`, or else `separator`",
        later.ends.len(),
        line(later),
        line(first)
    );
    Fault::new(later.start, cause)
}

/// A field of the header. Spaces around it count only within quotes.
fn name(text: &[u8], header: Row, at: usize, dialect: Dialect) -> String {
    let mut field = text[dialect.uncommented(text, header.field(at))].to_vec();
    let len = field.len();
    let cell = dialect.cell(&mut field, 0..len);
    let name = if cell.is_quoted(&field, dialect.quote) {
        cell.of(&field)
    } else {
        cell.of(&field).trim_ascii()
    };
    String::from_utf8_lossy(name).into()
}

/// As pandas names them: `Unnamed: 3` for none, and `a.1` for a second `a`.
fn distinct(mut names: Vec<String>) -> Vec<String> {
    for (at, name) in names.iter_mut().enumerate().filter(|(_, name)| name.is_empty()) {
        *name = format!("Unnamed: {at}");
    }
    conform::distinct(names)
}
