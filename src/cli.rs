//! The `ndtile` command: one module a subcommand, and the small language that `eval` runs.
//!
//! A program is parsed to flat code (`syntax`), which `interpreter` runs on `value`s. Every
//! function and method is a row of the tables in `names`, which call the library.

mod call;
#[cfg(feature = "cluster")]
mod cluster;
mod convert;
mod eval;
mod failure;
mod info;
mod interpreter;
mod interrupt;
mod names;
mod number;
mod operators;
mod options;
mod output;
mod preview;
mod session;
mod subscripts;
mod syntax;
mod table;
mod value;
mod watching;

use std::io::{Write, stderr, stdout};
use std::process::ExitCode;

use clap::{ArgMatches, Command};

use crate::compute::Runtime;
use crate::journal::{self, Role};
use failure::{Failure, Result};

/// Runs the command that the process's arguments give.
pub fn main() -> ExitCode {
    #[cfg(feature = "cluster")]
    cluster::serve();
    let Err(failure) = run(&command().get_matches()) else { return ExitCode::SUCCESS };
    if let Some(message) = failure.message() {
        // There is nowhere left to tell of a closed standard error.
        let _ = writeln!(stderr(), "error: {}", printable(message));
    }
    failure.status().into()
}

/// What `ndtile eval` would print for these arguments, or its error. It runs on `runtime` and leaves
/// signals alone, so that one process can try many programs.
pub fn eval_on(runtime: &Runtime, arguments: &[&str]) -> std::result::Result<String, String> {
    let matches = eval::command().no_binary_name(true).try_get_matches_from(arguments);
    let matches = matches.map_err(|error| error.to_string())?;
    (runtime.as_current(|| eval::output(&matches, runtime)))
        .map_err(|failure| failure.message().unwrap_or_default().into())
}

fn command() -> Command {
    Command::new("ndtile")
        .version(env!("CARGO_PKG_VERSION"))
        .about(env!("CARGO_PKG_DESCRIPTION"))
        .arg_required_else_help(true)
        .subcommand_required(true)
        .subcommands([eval::command(), convert::command(), info::command()])
}

fn run(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand() {
        Some(("eval", matches)) => eval::run(matches),
        Some(("convert", matches)) => convert::run(matches),
        Some(("info", matches)) => info::run(matches),
        _ => Err(Failure::Usage("the command is not known".into())),
    }
}

/// Whether this process follows another's command, and so prints and reports nothing.
fn is_worker() -> bool {
    journal::role() == Some(Role::Worker)
}

fn write_stdout(text: &str) -> Result<()> {
    if is_worker() {
        return Ok(());
    }
    let mut stdout = stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()).map_err(Failure::of_stdout)
}

/// Escapes control characters, so that text from a file cannot drive the terminal.
fn printable(text: &str) -> String {
    let escaped =
        |c: char| if c.is_control() { c.escape_default().collect() } else { c.to_string() };
    text.chars().map(escaped).collect()
}
