//! Refuses rows that would be misread in silence: data taken for names, and units or totals for data.

use std::collections::HashSet;

use crate::io::rows::text::{Cell, Column, Fault, Grid, Notation, Seen, parse_number, shown};

/// Whole numbers in a header are names if they are years, or count from 0.
const YEARS: std::ops::Range<i64> = 1800..2200;
/// How far a total may be from the sum of the rounded values that a sheet shows, as a share of it.
const ROUNDING: f64 = 1e-3;
/// How many rows may follow a total: blank ones, and notes.
const FOOTER_ROWS: usize = 100;

/// Refuses names that would fit their columns as values, since a row would be lost.
pub(super) fn check_header(
    columns: &[Column],
    has_rows: bool,
    notation: &Notation,
) -> Result<(), String> {
    let names = HashSet::<_>::from_iter(columns.iter().map(|it| it.name.as_str()));
    let as_value = |column: &Column| {
        // Equal values have been given distinct names.
        let bare = column.name.rsplit_once('.').map(|it| it.0);
        let name = bare.filter(|bare| names.contains(bare)).unwrap_or(&column.name);
        Seen::of_cell(name.as_bytes(), Cell::new(0..name.len()), notation)
    };
    // With no rows below, the names are all that there is to go by.
    let below = |column: &Column| if has_rows { column.seen } else { as_value(column) };
    let fits = |column: &&Column| as_value(column).families() == below(column).families();
    let is_null = |it: &Column| it.name.starts_with("Unnamed: ") || as_value(it) == Seen::default();
    let named = Vec::from_iter(columns.iter().filter(|it| below(it).is_typed() && !is_null(it)));
    let numbers: Option<Vec<i64>> = named.iter().map(|it| it.name.parse().ok()).collect();
    let are_years =
        numbers.is_some_and(|it| it.len() > 1 && it.iter().all(|it| YEARS.contains(it)));
    let labels = columns.iter().filter(|it| !it.name.starts_with("Unnamed: "));
    let count_up = labels.zip(0_usize..).all(|(column, at)| column.name == at.to_string());
    match named.first() {
        Some(first) if !are_years && !count_up && named.iter().all(fits) => Err(format!(
            "the first row may be data, since {:?} is like a value; give the option `header`",
            first.name
        )),
        _ => Ok(()),
    }
}

/// Refuses a row of units or a second header, which would turn every column into text.
pub(super) fn check_words(text: &[u8], grid: &Grid, notation: &Notation) -> Result<(), Fault> {
    let seen = |cell: &Cell| Seen::of_cell(text, *cell, notation);
    let last_word = |cells: &Vec<Cell>| cells.iter().rposition(|it| seen(it).has(Seen::TEXT));
    let Some(row) = grid.columns.iter().filter_map(last_word).min() else { return Ok(()) };
    let is_typed = |it: &[Cell]| it.len() > 1 && Seen::of_cells(text, it, notation).is_typed();
    let above = grid.columns.iter().filter(|cells| is_typed(&cells[row + 1..])).map(|it| it[row]);
    let (words, others): (Vec<_>, Vec<_>) = above.partition(|it| seen(it).has(Seen::TEXT));
    let filled = grid.columns.iter().filter(|it| !it[row].of(text).trim_ascii().is_empty()).count();
    // Further down, words that are alike or have no letter more likely stand for missing values.
    let names =
        words.iter().map(|it| it.of(text)).filter(|it| it.iter().any(u8::is_ascii_alphabetic));
    let is_stray = match row {
        0 => words.len() > 1 || filled == 1 && grid.columns.len() > 1,
        _ => HashSet::<_>::from_iter(names).len() >= words.len().max(2),
    };
    match words.first() {
        Some(word) if is_stray && !others.iter().any(|it| seen(it).is_typed()) => {
            let cause = format!(
                "the row has words, such as {}, wherever later rows have numbers or dates; it may \
                 be units or a header: see the options `skip_rows` and `names`, or keep it by \
                 setting `header`",
                shown(word.of(text))
            );
            Err(Fault::new(word.start as usize, cause))
        }
        _ => Ok(()),
    }
}

/// Refuses a spreadsheet's row of totals, which would be counted with the rows that it sums.
///
/// Where `start` is not the whole file, a total can only be seen to exceed the sums of both ends.
pub(super) fn check_totals(
    start: Option<(&[u8], &Grid)>,
    (text, grid): (&[u8], &Grid),
    notation: &Notation,
) -> Result<(), Fault> {
    let is_label = |text: &[u8], cell: &Cell| {
        let label = cell.of(text).trim_ascii();
        label.get(..5).is_some_and(|it| it.eq_ignore_ascii_case(b"total"))
            || [&b"grand total"[..], b"sum"].iter().any(|it| label.eq_ignore_ascii_case(it))
    };
    let sum = |text: &[u8], cells: &[Cell]| -> f64 {
        let value = |cell: &Cell| Some(parse_number(cell.of(text).trim_ascii(), notation)?.float);
        cells.iter().filter_map(value).sum()
    };
    let has_number = |&row: &usize| grid.columns.iter().any(|it| sum(text, &it[row..=row]) != 0.0);
    let Some(row) = (2..grid.rows).rev().take(FOOTER_ROWS).find(has_number) else { return Ok(()) };
    let is_only_label = |&(at, cells): &(usize, &Vec<Cell>)| {
        let has_label = |text, cells: &[Cell]| cells.iter().any(|it| is_label(text, it));
        is_label(text, &cells[row])
            && !has_label(text, &cells[..row])
            && start.is_none_or(|(text, grid)| !has_label(text, &grid.columns[at]))
    };
    let sums_up = |(at, cells): (usize, &Vec<Cell>)| {
        let (above, total) = (sum(text, &cells[..row]), sum(text, &cells[row..=row]));
        match start.map(|(text, grid)| sum(text, &grid.columns[at])) {
            Some(first) => {
                first != 0.0 && above != 0.0 && total.abs() > first.abs().max(above.abs())
            }
            None => (above - total).abs() < ROUNDING * total.abs(),
        }
    };
    match grid.columns.iter().enumerate().find(is_only_label) {
        Some((_, cells)) if grid.columns.iter().enumerate().any(sums_up) => {
            let cause = format!(
                "the row {} seems to sum the rows above it; remove it, or keep it by setting the \
                 option `header`",
                shown(cells[row].of(text))
            );
            Err(Fault::new(cells[row].start as usize, cause))
        }
        _ => Ok(()),
    }
}
