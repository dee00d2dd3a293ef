//! `ndtile info`: lists the arrays in a file, or the columns of its tables.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::failure::{Result, fail, suggestion};
use super::{printable, write_stdout};
use crate::io::remote::shown;
use crate::io::rows::{TableInfo, is_table, list_tables};
use crate::io::{self, ArrayInfo};
use crate::types::{ByteSize, Tuple, TypeName};

const HEADER: [&str; 7] = ["name", "shape", "dtype", "dimensions", "chunks", "codecs", "stored"];

pub(super) fn command() -> Command {
    Command::new("info").about("List the arrays in a file, or the columns of its tables").arg(
        (Arg::new("path").value_name("PATH").required(true).value_parser(value_parser!(PathBuf)))
            .help("A file of arrays or tables; PATH::NAME picks an array, a group or a table"),
    )
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let given = matches.get_one::<PathBuf>("path").map_or(Path::new(""), PathBuf::as_path);
    if is_table(given) {
        return write_stdout(&Vec::from_iter(list_tables(given)?.iter().map(table)).join("\n"));
    }
    let (path, dataset) = io::split_dataset(given);
    let mut files = io::matching(path)?;
    let (count, path) = (files.len(), files.swap_remove(0));
    let entries = io::list_arrays(&path)?;
    let wanted = dataset.as_deref().unwrap_or("").trim_matches('/');
    let chosen = entries.iter().filter(|entry| Path::new(&entry.name).starts_with(wanted));
    let rows: Vec<_> = [HEADER.map(String::from)].into_iter().chain(chosen.map(cells)).collect();
    if rows.len() == 1 && !wanted.is_empty() {
        let hint = suggestion(wanted, entries.iter().map(|entry| entry.name.as_str()));
        return fail(format_args!("{} has no array `{wanted}`{hint}", shown(&path)));
    }
    let heading =
        format!("{count} files, of which {} has:\n", printable(&shown(&path).to_string()));
    write_stdout(&(if count > 1 { heading } else { String::new() } + &aligned(&rows)))
}

fn table(info: &TableInfo) -> String {
    let name = if info.name.is_empty() { String::new() } else { printable(&info.name) + ": " };
    let fields = match &info.schema {
        Ok(schema) => schema.fields(),
        Err(error) => return format!("{name}{}\n", printable(error.cause())),
    };
    let counts = [
        (info.rows, "row"),
        (Some(fields.len()), "column"),
        ((info.files > 1).then_some(info.files), "file"),
    ];
    let counts = counts.into_iter().filter_map(|(count, noun)| {
        Some(format!("{} {noun}{}", count?, if count? == 1 { "" } else { "s" }))
    });
    let columns = fields.iter().map(|it| [it.name().clone(), TypeName(it.data_type()).to_string()]);
    let rows = [["column".into(), "type".into()]].into_iter().chain(columns);
    let rows = Vec::from_iter(rows.map(|row| row.map(|cell| printable(&cell))));
    format!("{name}{}\n{}", Vec::from_iter(counts).join(", "), aligned(&rows))
}

fn cells(entry: &ArrayInfo) -> [String; HEADER.len()] {
    let or_dash = |text: &str| if text.is_empty() { "-".into() } else { printable(text) };
    let dimensions: Vec<_> = entry.dimensions.iter().map(|name| or_dash(name)).collect();
    [
        entry.name.clone(),
        Tuple(&entry.shape).to_string(),
        entry.dtype.clone(),
        dimensions.join(", "),
        entry.chunk.as_ref().map_or("contiguous".into(), |chunk| Tuple(chunk).to_string()),
        entry.codecs.join(", "),
        entry.stored_bytes.map(|bytes| ByteSize(bytes as usize).to_string()).unwrap_or_default(),
    ]
    .map(|text| or_dash(&text))
}

fn aligned<const N: usize>(rows: &[[String; N]]) -> String {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max();
    let widths: [_; N] = std::array::from_fn(|column| width(column).unwrap_or(0));
    let line = |row: &[String; N]| {
        let padded = row
            .iter()
            .zip(widths)
            .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
        padded.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
