//! Infers how a file spells numbers and dates, and refuses what could be read in two ways.

use super::CsvOptions;
use crate::io::rows::text::{Cell, Column, Fault, Grid, Notation, Seen, day_first, shown};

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
    let has_points = |reading: &Notation| {
        open.iter().any(|it| seen(it.1, &notation).is_typed() && !seen(it.1, reading).is_typed())
    };
    let [grouped, comma, both] = readings;
    let Some((column, cell)) = example else {
        // Semicolons are the custom where points mark thousands.
        let numbers = open.iter().filter(|it| seen(it.1, &notation).data_type().is_floating());
        let mut cells = numbers.flat_map(|it| it.1.iter().map(move |cell| (it.0, cell)));
        return match cells.find(|it| it.1.of(text).contains(&b'.')) {
            Some((column, cell)) if separator == b';' && !has_points(&both) => {
                let cause = format!(
                    "in column {:?}, the point of {} may mark decimals or thousands; give the \
                     option `decimal` or `thousands` as \".\"",
                    column.name,
                    shown(cell.of(text))
                );
                Err(Fault::new(cell.start as usize, cause))
            }
            _ => Ok(notation),
        };
    };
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
