//! The runtime of a command, on this machine or a cluster, and `--report` and `--dashboard`.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, value_parser};

#[cfg(feature = "cluster")]
use super::cluster;
use super::failure::{Failure, Result};
use super::options::{self, option};
use super::{interrupt, is_worker};
use crate::compute::Runtime;
use crate::diagnostics::Recorder;
use crate::io::Document;

pub(super) fn arguments() -> Vec<Arg> {
    let own = [
        option(
            "report",
            "FILE.html",
            "Write a page on the tasks, the memory and where the time went",
        )
        .value_parser(|text: &str| path_ending_in(text, &["html", "htm"])),
        option(
            "dashboard",
            "PORT",
            "Serve that page live at 127.0.0.1, by default on any free port",
        )
        .value_parser(value_parser!(u16))
        .num_args(0..=1)
        .require_equals(true)
        .default_missing_value("0"),
        option(
            "scheduler",
            "ADDRESS|FILE",
            "Run on the Dask cluster with this address or scheduler file",
        ),
    ]
    .into_iter();
    #[cfg(feature = "cluster")]
    let own = own.chain(cluster::arguments());
    own.collect()
}

/// Such a file is replaced unasked, so its extension must show that it holds no data.
pub(super) fn path_ending_in(
    text: &str,
    extensions: &[&str],
) -> std::result::Result<PathBuf, String> {
    let own = Path::new(text).extension().unwrap_or_default();
    match extensions.iter().any(|it| own.eq_ignore_ascii_case(it)) {
        true => Ok(text.into()),
        false => Err(format!("the name must end in .{}", extensions.join(" or ."))),
    }
}

/// Runs `work` on the runtime that the options ask for, which a signal cancels. The report is
/// written whatever the outcome.
pub(super) fn watched<T>(
    matches: &ArgMatches,
    work: impl FnOnce(&Runtime) -> Result<T>,
) -> Result<T> {
    if is_worker() {
        return work(&Runtime::current()?);
    }
    let (recorder, mut builder) = (Recorder::new(), options::runtime(matches));
    if ["report", "dashboard"].iter().any(|name| matches.contains_id(name)) {
        builder = builder.record(&recorder);
    }
    // A plan needs no cluster.
    let runs = !["explain", "visualize"].iter().any(|name| options::is_given(matches, name));
    let scheduler = matches.get_one::<String>("scheduler");
    if let Some(_scheduler) = scheduler.filter(|_| runs) {
        #[cfg(not(feature = "cluster"))]
        return Err(Failure::Usage("--scheduler needs a build with the feature `cluster`".into()));
        #[cfg(feature = "cluster")]
        {
            let cluster = cluster::connect(_scheduler, matches, builder)?;
            let runtime = cluster.runtime();
            return recorded(matches, &recorder, runtime, || {
                cluster::lead(&cluster, || work(runtime))
            });
        }
    }
    if let Some(folder) = matches.get_one::<PathBuf>("spill-dir").filter(|_| scheduler.is_none()) {
        builder = builder.spill_dir(folder);
    }
    let runtime = builder.build()?;
    recorded(matches, &recorder, &runtime, || runtime.as_current(|| work(&runtime)))
}

fn recorded<T>(
    matches: &ArgMatches,
    recorder: &Recorder,
    runtime: &Runtime,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let (report, port) =
        (matches.get_one::<PathBuf>("report"), matches.get_one::<u16>("dashboard"));
    // A path that cannot be written is found before the work.
    report.map_or(Ok(()), |path| Document::begin(path, true).map(drop))?;
    let _dashboard = port.map(|&port| serve(recorder, port)).transpose()?;
    interrupt::watch(runtime.clone())?;
    let outcome = work().map_err(|failure| interrupt::check().err().unwrap_or(failure));
    let Some(path) = report else { return outcome };
    recorder.set_failure(outcome.as_ref().err().map(|it| it.message().unwrap_or("interrupted")));
    let saved = interrupt::to_the_end(|| recorder.save_report(path));
    outcome.and_then(|value| saved.map(|()| value).map_err(Failure::from))
}

#[cfg(feature = "dashboard")]
fn serve(recorder: &Recorder, port: u16) -> Result<crate::diagnostics::Dashboard> {
    use std::io::Write;
    let dashboard = recorder.serve(port)?;
    // There is nowhere to tell of a closed standard error.
    let _ = writeln!(std::io::stderr(), "dashboard: {}", dashboard.url());
    Ok(dashboard)
}

#[cfg(not(feature = "dashboard"))]
fn serve(_: &Recorder, _: u16) -> Result<()> {
    Err(Failure::Usage("--dashboard needs a build with the feature `dashboard`".into()))
}
