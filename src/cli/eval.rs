//! `ndtile eval`: runs a program, then saves, prints or explains its result.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{self, Path, PathBuf};
use std::time::{Duration, Instant};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

use super::failure::{Failure, Result, fail};
use super::interpreter::Interpreter;
use super::options::{self, flag, option};
use super::output::{self, Outputs, Writing};
use super::preview::Preview;
use super::session::Session;
use super::table::{Frame, cells};
use super::value::Value;
use super::{interrupt, is_worker, syntax, watching, write_stdout};
use crate::array::{Dataset, OpenOptions};
use crate::compute::{Compute, Runtime};
use crate::frame::{LazyFrame, lit};
use crate::io::rows::is_table;
use crate::io::{split_dataset, split_group};
use crate::schedule::Stats;
use crate::types::Error;

const EXAMPLES: &str = "\
Examples:
  ndtile eval 'x = random((10_000, 10_000), seed=1); (x + x.T).mean()'
  ndtile eval 'nanmean(t, axis=0)' t=era5.nc::t2m -o mean.zarr --memory 512MiB
  ndtile eval 'log.groupby(\"cik\").size().nlargest(10)' log='logs/*.csv'";

type Input = (String, PathBuf);

pub(super) fn command() -> Command {
    Command::new("eval")
        .about("Evaluate a NumPy or pandas expression")
        .after_help(EXAMPLES)
        .args([
            (Arg::new("program").value_name("PROGRAM").required(true).allow_hyphen_values(true))
                .help("Assignments, split by `;` or newlines, and a last expression"),
            (Arg::new("input").value_name("NAME=PATH[::DATASET]").action(ArgAction::Append))
                .value_parser(input)
                .help("Open an array or a table as a variable; a pattern joins many files"),
            option(
                "output",
                "PATH[::NAME]",
                "Save the result, by extension; a tuple takes one each",
            )
            .short('o')
            .action(ArgAction::Append)
            .value_parser(value_parser!(PathBuf)),
            flag("explain", "Print the plan, and run nothing"),
            option("visualize", "FILE.svg|.dot", "Draw the graph and the plan, and run nothing")
                .value_parser(|text: &str| watching::path_ending_in(text, &["svg", "dot"])),
            option(
                "stats",
                "FILE",
                "Write the time, reads and memory of the last expression as JSON",
            )
            .value_parser(value_parser!(PathBuf)),
        ])
        .args(options::shared())
        .args(watching::arguments())
}

fn input(text: &str) -> std::result::Result<Input, &'static str> {
    match text.split_once('=') {
        Some((name, path)) if syntax::is_name(name) && !path.is_empty() => {
            Ok((name.into(), path.into()))
        }
        _ => Err("an input is a variable's name, `=` and a path, as in x=data.zarr"),
    }
}

pub(super) fn run(matches: &ArgMatches) -> Result<()> {
    if !is_worker() {
        check_arguments(matches)?;
    }
    write_stdout(&watching::watched(matches, |runtime| output(matches, runtime))?)
}

/// Runs the program, and gives the text to print.
pub(super) fn output(matches: &ArgMatches, runtime: &Runtime) -> Result<String> {
    let program = matches.get_one::<String>("program").map_or("", String::as_str);
    let mut session = Session::new(runtime.clone(), matches.get_flag("explain"));
    if let Some(path) = matches.get_one::<PathBuf>("visualize") {
        session.visualize_to(path.clone());
    }
    session.is_strict = matches.get_flag("strict");
    session.writing = Writing(matches.clone());
    evaluate(program, &session, matches).map_err(|failure| failure.locate(program))
}

fn inputs(matches: &ArgMatches) -> impl Iterator<Item = &Input> {
    matches.get_many("input").into_iter().flatten()
}

fn outputs(matches: &ArgMatches) -> impl Iterator<Item = &PathBuf> {
    matches.get_many("output").into_iter().flatten()
}

/// Finds now what would otherwise fail, or lose a result, after the work.
fn check_arguments(matches: &ArgMatches) -> Result<()> {
    let mut names = HashSet::new();
    if let Some((name, _)) = inputs(matches).find(|(name, _)| !names.insert(name)) {
        return Err(Failure::Usage(format!("two inputs are named `{name}`")));
    }
    let absolute = |path: &PathBuf| path::absolute(path).unwrap_or_else(|_| path.clone());
    let stats = matches.get_one::<PathBuf>("stats");
    let mut paths = HashSet::new();
    if let Some(path) = outputs(matches)
        .chain(stats)
        .chain(matches.get_one("report"))
        .find(|path| !paths.insert(absolute(path)))
    {
        return Err(Failure::Usage(format!(
            "{} is named as two outputs",
            crate::io::remote::shown(path)
        )));
    }
    if let Some(path) = stats.filter(|path| holds_data(path) && !matches.get_flag("overwrite")) {
        let path = path.display();
        return fail(format_args!(
            "{path} exists and holds no statistics; give --overwrite to replace it"
        ));
    }
    match stats.filter(|path| path.is_dir() || !absolute(path).parent().is_some_and(Path::is_dir)) {
        Some(path) => fail(format_args!("{}: not a file in a folder that exists", path.display())),
        None => Ok(()),
    }
}

/// Whether it is a file with anything in it but what [`write_stats`] wrote.
fn holds_data(path: &Path) -> bool {
    const MOST_STATS_BYTES: u64 = 1024;
    let is_stats = || fs::read_to_string(path).is_ok_and(|text| text.contains("\"chunks_read\""));
    let file = fs::metadata(path).ok().filter(|it| it.is_file() && it.len() > 0);
    file.is_some_and(|it| it.len() > MOST_STATS_BYTES || !is_stats())
}

fn evaluate(program: &str, session: &Session, matches: &ArgMatches) -> Result<String> {
    let statements = syntax::parse(program)?;
    let Some((last, earlier)) = statements.split_last().filter(|(last, _)| last.is_expression())
    else {
        return Err(Failure::new("the program must end with an expression").at(program.len()));
    };

    // Earlier statements open the last one's inputs, so they count unless they computed something.
    let (began, mut uncounted) = (Instant::now(), Duration::ZERO);
    let mut interpreter = Interpreter::new(session);
    for (name, path) in inputs(matches) {
        let input = match is_table(path) {
            true => Frame::from(LazyFrame::open(path)?).into(),
            false => OpenOptions::new().strict(session.is_strict).open(path)?.into(),
        };
        interpreter.define(name, input);
    }
    for statement in earlier {
        interrupt::check()?;
        let started = Instant::now();
        interpreter.run(statement)?;
        if session.take_computed() {
            uncounted += started.elapsed();
        }
    }
    session.runtime.take_stats();
    let result = interpreter.run(last)?;
    let text = deliver(&result, session, matches).map_err(|failure| failure.at(last.at))?;
    if let Some(path) = matches.get_one::<PathBuf>("stats").filter(|_| !is_worker()) {
        write_stats(path, began.elapsed().saturating_sub(uncounted), session.runtime.take_stats())?;
    }
    Ok(text)
}

fn deliver(result: &Value, session: &Session, matches: &ArgMatches) -> Result<String> {
    let runtime = &session.runtime;
    if outputs(matches).next().is_none() {
        if session.has_written() && matches!(result, Value::None) {
            return Ok(String::new());
        }
        let preview = Preview::of(result)?;
        return Ok(match session.explains {
            true => session.describe(&preview.pieces())?,
            false => preview.text(&preview.pieces().compute_on(runtime)?)?,
        });
    }
    let saves = saves(result, &session.writing, matches)?;
    if session.explains {
        return session.describe(&saves);
    }
    interrupt::while_writing(|| Ok(saves.compute_on(runtime)?))?;
    Ok(String::new())
}

fn saves(result: &Value, writing: &Writing, matches: &ArgMatches) -> Result<Outputs> {
    let (members, paths) = (result.members(), outputs(matches).count());
    if members.len() != paths {
        let results = members.len();
        return fail(format_args!("each result takes one -o: {results} against {paths}"));
    }
    // Two writers of one group would each write the coordinates that its arrays share.
    let mut groups = BTreeMap::<String, Dataset>::new();
    let (mut saves, mut tables, mut pictures) = Outputs::default();
    for (member, path) in members.iter().zip(outputs(matches)) {
        if output::is_for_table(path) {
            tables.push(match member {
                Value::Frame(frame) => writing.table(&frame.borrow(), path)?,
                Value::Text(text) => writing.table(&cells::scalar(lit(&**text))?, path)?,
                other => writing.array_as_table(&other.to_array(None)?, path)?,
            });
            continue;
        }
        if let Some(dataset) = member.as_dataset() {
            saves.push(dataset.save(path));
            continue;
        }
        let array = member.to_array(None)?;
        if output::is_for_picture(path) {
            pictures.push(writing.picture(&array, path)?);
            continue;
        }
        let (file, name) = split_dataset(path);
        let (group, name) = split_group(name.as_deref().unwrap_or("").trim_matches('/'));
        let is_shared = outputs(matches).filter(|other| split_dataset(other).0 == file).count() > 1;
        if name.is_empty() || !is_shared {
            saves.push(array.save(path));
            continue;
        }
        let dataset = groups.entry(format!("{}::{group}", file.display())).or_default();
        *dataset = dataset.with(name, array);
    }
    saves.extend(groups.iter().map(|(path, dataset)| dataset.save(path)));
    Ok((
        saves.into_iter().map(|save| writing.configure_array(save)).collect::<Result<_>>()?,
        tables,
        pictures,
    ))
}

fn write_stats(path: &Path, time: Duration, stats: Stats) -> Result<()> {
    let json = serde_json::json!({
        "seconds": time.as_secs_f64(),
        "chunks_read": stats.chunks_read,
        "bytes_read": stats.bytes_read,
        "bytes_spilled": stats.bytes_spilled,
        "peak_bytes": stats.peak_bytes,
    });
    Ok(fs::write(path, format!("{json}\n")).map_err(|error| Error::io(path.display(), error))?)
}
