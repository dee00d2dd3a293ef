//! Infers how a file spells numbers and dates, and refuses what could be read in two ways.

use super::CsvOptions;
use crate::io::rows::text::{
    Cell, Column, Fault, Grid, Notation, Seen, day_first, parse_number, shown,
};

/// Whole numbers in a header are names if they are years, or count from 0.
const YEARS: std::ops::Range<i64> = 1800..2200;
/// How far a total may be from the sum of the rounded values that a sheet shows, as a share of it.
const ROUNDING: f64 = 1e-3;

pub(super) fn notation(
    text: &[u8],
    grid: &Grid,
    columns: &[Column],
    separator: u8,
    options: &CsvOptions,
) -> Result<Notation, Fault> {
    let is_comma = options.decimal.map_or(options.thousands == Some('.'), |it| it == ',');
    let mut notation = Notation {
        quote: options.quote.map(|it| it as u8),
        quotes_mean_text: false,
        decimal: options.decimal.map_or(if is_comma { b',' } else { b'.' }, |it| it as u8),
        thousands: options.thousands,
        date_format: options.date_format.clone(),
        day_first: options.day_first,
    };
    let may_be_typed = |it: &(&Column, _)| it.0.fixed.as_ref().is_none_or(|it| !it.is_string());
    let open = Vec::from_iter(columns.iter().zip(&grid.columns).filter(may_be_typed));
    let seen = |cells: &[Cell], notation: &Notation| Seen::of_cells(text, cells, notation);
    if notation.day_first.is_none() {
        let dates = open.iter().filter(|it| seen(it.1, &notation).data_type().is_temporal());
        let cells = dates.flat_map(|it| it.1);
        let mut orders = cells.filter_map(|cell| day_first(cell.of(text).trim_ascii()));
        notation.day_first = orders.next().filter(|&first| orders.all(|order| order == first));
    }
    if options.decimal.is_some() || options.thousands.is_some() {
        return Ok(notation);
    }

    let with = |decimal, thousands| Notation { decimal, thousands, ..notation.clone() };
    let readings = [with(b'.', Some(',')), with(b',', None), with(b',', Some('.'))];
    // Which readings make numbers of every column that has commas and can be numbers.
    let (mut fit, mut example) = ([true; 3], None);
    for &(column, cells) in &open {
        let Some(cell) = cells.iter().find(|cell| cell.of(text).contains(&b',')) else { continue };
        let fits = readings.each_ref().map(|it| seen(cells, it).data_type().is_numeric());
        if fits.contains(&true) {
            fit = std::array::from_fn(|at| fit[at] && fits[at]);
            example = example.or(Some((column, cell)));
        }
    }
    let Some((column, cell)) = example else { return Ok(notation) };
    let has_points = |reading: &Notation| {
        open.iter().any(|it| seen(it.1, &notation).is_typed() && !seen(it.1, reading).is_typed())
    };
    let [grouped, comma, both] = readings;
    match fit {
        [true, false, false] => Ok(grouped),
        // Where commas are not the custom, `1,2` is as likely to be a list.
        [false, true, _] if separator == b';' && !has_points(&comma) => Ok(comma),
        [false, false, true] if !has_points(&both) => Ok(both),
        _ => {
            let cause = format!(
                "in column {:?}, the comma of {} may mark decimals or thousands; give the option \
                 `decimal` or `thousands`, or `decimal` as \".\" to keep it as text",
                column.name,
                shown(cell.of(text))
            );
            Err(Fault::new(cell.start as usize, cause))
        }
    }
}

/// Refuses names that would fit their columns as values, since a row would be lost.
pub(super) fn check_header(columns: &[Column], notation: &Notation) -> Result<(), String> {
    let typed = Vec::from_iter(columns.iter().filter(|column| column.seen.is_typed()));
    let fits = |column: &&Column| {
        // Equal values have been given distinct names.
        let bare = column.name.rsplit_once('.').map(|it| it.0);
        let name =
            bare.filter(|&bare| columns.iter().any(|it| it.name == bare)).unwrap_or(&column.name);
        let seen = Seen::of_cell(name.as_bytes(), Cell::new(0..name.len()), notation);
        seen.families() == column.seen.families()
    };
    let named = Vec::from_iter(typed.into_iter().filter(|it| !it.name.starts_with("Unnamed: ")));
    let numbers: Option<Vec<i64>> = named.iter().map(|it| it.name.parse().ok()).collect();
    let are_years =
        numbers.is_some_and(|it| it.len() > 1 && it.iter().all(|it| YEARS.contains(it)));
    let labels = columns.iter().filter(|it| !it.name.starts_with("Unnamed: "));
    let count_up = labels.zip(0_usize..).all(|(column, at)| column.name == at.to_string());
    match named.first() {
        Some(first) if !are_years && !count_up && named.iter().all(fits) => Err(format!(
            "the first row may be data, since {:?} is like the values below it; give the option `header`",
            first.name
        )),
        _ => Ok(()),
    }
}

/// Refuses a row of units or a second header, which would turn every column into text.
pub(super) fn check_first_row(text: &[u8], grid: &Grid, notation: &Notation) -> Result<(), Fault> {
    let seen = |cells: &[Cell]| Seen::of_cells(text, cells, notation);
    let numbers =
        grid.columns.iter().filter(|it| it.len() > 2 && seen(&it[1..]).data_type().is_numeric());
    let (words, others): (Vec<_>, Vec<_>) =
        numbers.partition(|it| !seen(&it[..1]).has(Seen::NUMBER));
    match Vec::from_iter(words.iter().filter(|it| seen(&it[..1]).has(Seen::TEXT)))[..] {
        [cells, _, ..] if others.is_empty() => {
            let cause = format!(
                "the row has words, such as {}, wherever later rows have numbers; skip it with the \
                 options `skip_rows` and `names`, or keep it by setting `header`",
                shown(cells[0].of(text))
            );
            Err(Fault::new(cells[0].start as usize, cause))
        }
        _ => Ok(()),
    }
}

/// Refuses a spreadsheet's row of totals, which would be counted with the rows that it sums.
pub(super) fn check_last_row(text: &[u8], grid: &Grid, notation: &Notation) -> Result<(), Fault> {
    let is_label = |cell: &Cell| {
        let label = cell.of(text).trim_ascii().to_ascii_lowercase();
        label.starts_with(b"total") || label == b"grand total" || label == b"sum"
    };
    let value = |cell: &Cell| Some(parse_number(cell.of(text).trim_ascii(), notation)?.float);
    let sums_up = |cells: &Vec<Cell>| match &cells[..] {
        [others @ .., last] if others.len() > 1 => value(last).is_some_and(|total| {
            (others.iter().filter_map(value).sum::<f64>() - total).abs() < ROUNDING * total.abs()
        }),
        _ => false,
    };
    match grid.columns.first().and_then(|cells| cells.split_last()) {
        Some((last, others))
            if is_label(last)
                && !others.iter().any(is_label)
                && grid.columns.iter().any(sums_up) =>
        {
            let cause = format!(
                "the row {} sums the rows above it; remove it, or keep it by setting the option `header`",
                shown(last.of(text))
            );
            Err(Fault::new(last.start as usize, cause))
        }
        _ => Ok(()),
    }
}
