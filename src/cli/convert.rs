//! `ndtile convert`: copies a table, an array or a tree of groups, or many joined, with labels and packing
//! as stored.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::failure::{Failure, Result, fail};
use super::interrupt;
use super::options::{self, axis_option, flag, option};
use super::output::{self, Writing};
use super::table::Frame;
use super::watching;
use crate::array::{AxisId, Dataset, DynArray, OpenOptions, Save};
use crate::compute::Compute;
use crate::frame::{LazyFrame, SaveFrame};
use crate::io::rows::is_table;
use crate::io::{Catalog, split_dataset};
use crate::types::{Origin, Tuple};

const EXAMPLES: &str = "\
Examples:
  ndtile convert era5.nc era5.zarr --chunks 100,36,36
  ndtile convert 'daily/*.nc::t2m' t2m.zarr --concatenate time
  ndtile convert 'logs/*.csv' logs.parquet --partition-by date";

/// The options that say how to read arrays.
const FOR_ARRAYS: [&str; 4] = ["concatenate", "stack", "by-coordinate", "strict"];

pub(super) fn command() -> Command {
    let path = |name, value| {
        Arg::new(name).value_name(value).required(true).value_parser(value_parser!(PathBuf))
    };
    let command =
        Command::new("convert").about("Copy arrays or a table to another format or chunking");
    command
        .after_help(EXAMPLES)
        .args([
            path("input", "INPUT")
                .help("PATH[::NAME]: a table, an array or a group; a pattern joins many files"),
            path("output", "OUTPUT").help("PATH[::NAME], in the format that its extension names"),
            option(
                "chunks",
                "LENGTHS",
                "The chunks of the arrays with this many axes, such as 100,36,36",
            )
            .value_parser(options::integers),
            axis_option("concatenate", "Join many files along this axis, by default the first"),
            axis_option("stack", "Join many files along this new axis")
                .conflicts_with("concatenate"),
            flag("by-coordinate", "Order many files by their coordinate rather than by name"),
        ])
        .args(options::shared())
        .args(watching::arguments())
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    watching::watched(matches, |runtime| {
        let saves = saves(matches)?;
        interrupt::while_writing(|| Ok(saves.compute_on(runtime).map(drop)?))
    })
}

/// The one write, of an array or of a table.
fn saves(matches: &ArgMatches) -> Result<(Vec<Save>, Vec<SaveFrame>)> {
    let path = |name| matches.get_one::<PathBuf>(name).map_or(Path::new(""), PathBuf::as_path);
    let (input, output) = (path("input"), path("output"));
    let writing = Writing(matches.clone());
    let is_given = |name: &&str| options::is_given(matches, name);
    let array = match (is_table(input), output::is_for_table(output)) {
        (true, _) if let Some(name) = FOR_ARRAYS.into_iter().find(is_given) => {
            return Err(Failure::Usage(format!("--{name} is for an array, not a table")));
        }
        (true, true) => {
            return Ok((Vec::new(), vec![writing.table(&LazyFrame::open(input)?.into(), output)?]));
        }
        (true, false) => {
            rechunked(&Frame::from(LazyFrame::open(input)?).to_array()?, matches).save(output)
        }
        (false, true) => {
            return Ok((
                Vec::new(),
                vec![writing.array_as_table(&opening(matches).open(input)?, output)?],
            ));
        }
        (false, false) => arrays(input, output, matches)?,
    };
    Ok((vec![writing.configure_array(array)?], Vec::new()))
}

fn rechunked(array: &DynArray, matches: &ArgMatches) -> DynArray {
    let chunks = matches.get_one::<Vec<usize>>("chunks");
    chunks.map_or_else(|| array.clone(), |it| array.rechunk(&it[..]))
}

fn opening(matches: &ArgMatches) -> OpenOptions {
    let mut open = OpenOptions::new()
        .strict(matches.get_flag("strict"))
        .by_coordinate(matches.get_flag("by-coordinate"));
    if let Some(axis) = matches.get_one::<AxisId>("concatenate") {
        open = open.concatenate(axis.clone());
    }
    if let Some(axis) = matches.get_one::<AxisId>("stack") {
        open = open.stack(axis.clone());
    }
    open
}

fn arrays(input: &Path, output: &Path, matches: &ArgMatches) -> Result<Save> {
    // A .npy file has no attributes to say how its numbers are packed.
    let is_npy = output.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"));
    let open = if is_npy { opening(matches) } else { opening(matches).faithful() };
    let chunks = matches.get_one::<Vec<usize>>("chunks");
    let rechunked = |array: &DynArray| rechunked(array, matches);

    let (file, name) = open.places([input], Origin::here("open"))?.swap_remove(0);
    let (name, catalog) = (name.unwrap_or_default(), Catalog::open(&file, false)?);
    let entries = catalog.list()?;
    let inside = Vec::from_iter(entries.iter().filter(|it| Path::new(&it.name).starts_with(&name)));
    let is_alone = matches!(inside[..], [_]) && is_npy && name.is_empty();
    if is_alone || inside.is_empty() || inside.iter().any(|entry| entry.name == name) {
        return Ok(rechunked(&open.open(input)?).save(output));
    }
    let (mut paths, listed) = (BTreeSet::from([name.as_str()]), catalog.groups()?);
    let is_inner = |path: &&str| path.len() > name.len() && Path::new(path).starts_with(&name);
    paths.extend(listed.iter().map(String::as_str).filter(is_inner));
    for entry in inside {
        let parents = entry.name.match_indices('/').map(|(end, _)| &entry.name[..end]);
        paths.extend(parents.filter(|parent| parent.len() > name.len()));
    }
    let (pattern, _) = split_dataset(input);
    let opened = |path: &str| {
        let inner = path[name.len()..].trim_start_matches('/').to_owned();
        Ok((inner, open.group(path).open_dataset(&pattern)?))
    };
    let groups = paths.into_iter().map(opened).collect::<Result<Vec<(String, Dataset)>>>()?;
    let fits =
        |array: &DynArray| chunks.is_none_or(|it| array.ndim().is_ok_and(|rank| rank == it.len()));
    if let Some(chunks) = chunks
        && !groups.iter().any(|(_, group)| group.names().any(|name| fits(&group.get(name))))
    {
        return fail(format_args!("no array has an axis for each length in {}", Tuple(chunks)));
    }
    let change = |array: &DynArray| if fits(array) { rechunked(array) } else { array.clone() };
    Ok(Save::of_groups(
        groups.into_iter().map(|(path, it)| (path, it.map(change))).collect(),
        output,
    ))
}
