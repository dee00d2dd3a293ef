//! The options that `eval` and `convert` share: how to write, and where to run.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, value_parser};

use crate::array::{AxisId, Save};
use crate::compute::{Runtime, RuntimeBuilder};
use crate::io::Codec;
use crate::types::{DType, parse_size};

const CODECS: [(&str, Codec); 4] = [
    ("none", Codec::None),
    ("blosc-lz4", Codec::BloscLz4),
    ("zstd", Codec::Zstd),
    ("gzip", Codec::Gzip),
];

type Parsed<T> = std::result::Result<T, &'static str>;

pub(super) fn option(name: &'static str, value: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).help(help)
}

pub(super) fn flag(name: &'static str, help: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue).help(help)
}

pub(super) fn axis_option(name: &'static str, help: &'static str) -> Arg {
    let axis = |text: &str| -> Parsed<AxisId> {
        Ok(text.parse::<isize>().map_or_else(|_| text.into(), AxisId::from))
    };
    option(name, "AXIS", help).value_parser(axis).allow_negative_numbers(true)
}

pub(super) fn shared() -> [Arg; 12] {
    let codec = |name: String| CODECS.iter().find(|it| it.0 == name).map_or(Codec::None, |it| it.1);
    [
        flag("overwrite", "Replace outputs that exist"),
        option("codec", "CODEC", "The compression of the output")
            .value_parser(PossibleValuesParser::new(CODECS.map(|it| it.0)).map(codec)),
        option("zarr-format", "2|3", "The version of a Zarr output, by default 3")
            .value_parser(value_parser!(u8).range(2..=3)),
        option(
            "shards",
            "LENGTHS",
            "Group Zarr's chunks into files of this shape, such as 100,100",
        )
        .value_parser(integers),
        option("pack", "DTYPE,SCALE,OFFSET", "Store scaled integers, such as int16,0.01,273.15")
            .value_parser(packing),
        axis_option("append", "Extend an existing output along this axis, by number or name")
            .conflicts_with_all(["overwrite", "region", "shards", "pack"]),
        option("region", "START", "Write into an existing output from this index, such as 10,0,0")
            .value_parser(integers)
            .conflicts_with_all(["shards", "pack"]),
        option(
            "partition-by",
            "COLUMNS",
            "Make a Parquet output a folder for each value of these columns",
        )
        .value_delimiter(','),
        flag("strict", "Refuse to read an input's chunk that was never written"),
        option("memory", "SIZE", "The memory limit, such as 512MiB; by default half of all")
            .value_parser(parse_size),
        option("threads", "COUNT", "How many threads to use; by default one a core")
            .value_parser(value_parser!(u16).range(1..)),
        option(
            "spill-dir",
            "FOLDER",
            "Where to put what does not fit in memory; on a cluster, a shared folder or a URL",
        )
        .value_parser(value_parser!(PathBuf)),
    ]
}

pub(super) fn integers(text: &str) -> Parsed<Vec<usize>> {
    let integers = text.split(',').map(|item| item.trim().parse().ok());
    integers.collect::<Option<_>>().ok_or("expected whole numbers split by commas")
}

fn packing(text: &str) -> Parsed<(DType, f64, f64)> {
    let parsed = match Vec::from_iter(text.split(',').map(str::trim))[..] {
        [dtype, scale, offset] => {
            DType::from_name(dtype).zip(scale.parse().ok()).zip(offset.parse().ok())
        }
        _ => None,
    };
    let ((dtype, scale), offset) =
        parsed.ok_or("expected a dtype and two numbers, split by commas")?;
    Ok((dtype, scale, offset))
}

pub(super) fn configure(save: Save, matches: &ArgMatches) -> Save {
    let mut save = save.overwrite(matches.get_flag("overwrite"));
    if let Some(&codec) = matches.get_one("codec") {
        save = save.codec(codec);
    }
    if let Some(&version) = matches.get_one("zarr-format") {
        save = save.zarr_format(version);
    }
    if let Some(shape) = matches.get_one::<Vec<usize>>("shards") {
        save = save.shards(&shape[..]);
    }
    if let Some(&(dtype, scale, offset)) = matches.get_one::<(DType, f64, f64)>("pack") {
        save = save.pack(dtype, scale, offset);
    }
    if let Some(axis) = matches.get_one::<AxisId>("append") {
        save = save.append(axis.clone());
    }
    if let Some(start) = matches.get_one::<Vec<usize>>("region") {
        save = save.region(&start[..]);
    }
    save
}

pub(super) fn runtime(matches: &ArgMatches) -> RuntimeBuilder {
    let mut builder = Runtime::builder().progress_bar();
    if let Some(&limit) = matches.get_one("memory") {
        builder = builder.memory_bytes(limit);
    }
    if let Some(&threads) = matches.get_one::<u16>("threads") {
        builder = builder.threads(threads.into());
    }
    builder
}

/// Whether the command has such an option, and the user wrote it.
pub(super) fn is_given(matches: &ArgMatches, name: &str) -> bool {
    matches.try_contains_id(name).unwrap_or(false)
        && matches.value_source(name) == Some(ValueSource::CommandLine)
}
