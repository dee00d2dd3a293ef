//! `ndtile convert`: copies an array or a tree of groups, or many joined, with labels and packing as stored.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};

use super::failure::{Result, fail};
use super::interrupt;
use super::options::{self, axis_option, flag, option};
use crate::array::{AxisId, Dataset, DynArray, OpenOptions, Save};
use crate::compute::Compute;
use crate::io::{Catalog, split_dataset};
use crate::types::{Origin, Tuple};

const EXAMPLES: &str = "\
Examples:
  ndtile convert era5.nc era5.zarr --chunks 100,36,36
  ndtile convert 'daily/*.nc::t2m' t2m.zarr --concatenate time";

pub(super) fn command() -> Command {
    let path = |name, value| {
        Arg::new(name).value_name(value).required(true).value_parser(value_parser!(PathBuf))
    };
    let command = Command::new("convert").about("Copy arrays to another format or chunking");
    command
        .after_help(EXAMPLES)
        .args([
            path("input", "INPUT")
                .help("PATH[::NAME]: an array or a group; a pattern joins many files"),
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
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    let runtime = options::runtime(matches)?;
    interrupt::watch(runtime.clone())?;
    let outcome = runtime.as_current(|| save(matches)).and_then(|save| {
        interrupt::while_writing(|| Ok(options::configure(save, matches).compute_on(&runtime)?))
    });
    outcome.map_err(|failure| interrupt::check().err().unwrap_or(failure))
}

fn save(matches: &ArgMatches) -> Result<Save> {
    let path = |name| matches.get_one::<PathBuf>(name).map_or(Path::new(""), PathBuf::as_path);
    let (input, output) = (path("input"), path("output"));
    let mut open = OpenOptions::new()
        .strict(matches.get_flag("strict"))
        .by_coordinate(matches.get_flag("by-coordinate"));
    // A .npy file has no attributes to say how its numbers are packed.
    let is_npy = output.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"));
    if !is_npy {
        open = open.faithful();
    }
    if let Some(axis) = matches.get_one::<AxisId>("concatenate") {
        open = open.concatenate(axis.clone());
    }
    if let Some(axis) = matches.get_one::<AxisId>("stack") {
        open = open.stack(axis.clone());
    }
    let chunks = matches.get_one::<Vec<usize>>("chunks");
    let rechunked =
        |array: &DynArray| chunks.map_or_else(|| array.clone(), |it| array.rechunk(&it[..]));

    let (file, name) = open.places([input], Origin::here("open"))?.swap_remove(0);
    let (name, entries) = (name.unwrap_or_default(), Catalog::open(&file, false)?.list()?);
    let inside = Vec::from_iter(entries.iter().filter(|it| Path::new(&it.name).starts_with(&name)));
    let is_alone = matches!(inside[..], [_]) && is_npy && name.is_empty();
    if is_alone || inside.is_empty() || inside.iter().any(|entry| entry.name == name) {
        return Ok(rechunked(&open.open(input)?).save(output));
    }
    let mut paths = BTreeSet::from([name.as_str()]);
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
