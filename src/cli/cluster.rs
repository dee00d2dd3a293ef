//! `--scheduler`: the command as a job, whose argument is the command line itself.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Arg, ArgMatches, value_parser};

use super::failure::Result;
use super::options::option;
use crate::cluster::{Cluster, Jobs};
use crate::compute::RuntimeBuilder;
use crate::types::{Error, ErrorKind};

const TLS: [&str; 3] = ["tls-ca-file", "tls-cert", "tls-key"];

pub(super) fn arguments() -> [Arg; 5] {
    let seconds = |text: &str| {
        let time = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
        time.ok_or("expected a number of seconds")
    };
    let path = |name, help| option(name, "FILE", help).value_parser(value_parser!(PathBuf));
    [
        option(
            "worker-wait",
            "SECONDS",
            "How long to wait while there is no worker, by default 300",
        )
        .value_parser(seconds),
        path("worker-program", "The workers' own copy of this binary, rather than a staged one"),
        path(TLS[0], "The certificate authority of a tls:// scheduler")
            .requires_all([TLS[1], TLS[2]]),
        path(TLS[1], "This client's certificate").requires(TLS[0]),
        path(TLS[2], "This client's key").requires(TLS[0]),
    ]
    .map(|it| it.requires("scheduler"))
}

/// Does not return in a worker.
pub(super) fn serve() {
    Jobs::new().job(command).serve();
}

fn command(arguments: Vec<OsString>) -> crate::Result<()> {
    let failed = |cause: &dyn std::fmt::Display| Error::new(ErrorKind::Cluster, cause);
    let matches =
        super::command().try_get_matches_from(arguments).map_err(|error| failed(&error))?;
    super::run(&matches).map_err(|failure| failed(&failure.message().unwrap_or_default()))
}

pub(super) fn connect(
    scheduler: &str,
    matches: &ArgMatches,
    runtime: RuntimeBuilder,
) -> Result<Cluster> {
    let mut builder = Cluster::builder().runtime(runtime);
    let path = |name| matches.get_one::<PathBuf>(name);
    if let Some(location) = path("spill-dir") {
        builder = builder.spill_dir(location);
    }
    if let Some(program) = path("worker-program") {
        builder = builder.worker_program(program);
    }
    if let Some(&time) = matches.get_one("worker-wait") {
        builder = builder.worker_wait(time);
    }
    if let [Some(authority), Some(certificate), Some(key)] = TLS.map(path) {
        builder = builder.tls(authority, certificate, key);
    }
    Ok(builder.connect(scheduler)?)
}

/// Runs `work` as the driver of this command line.
pub(super) fn lead<T>(cluster: &Cluster, work: impl FnOnce() -> Result<T>) -> Result<T> {
    cluster.lead(&command, &Vec::from_iter(std::env::args_os()), work)?
}
