//! Why a command stopped, and how that is told.

use std::fmt::Display;
use std::io;

use crate::types::Error;

pub(super) type Result<T> = std::result::Result<T, Failure>;

#[derive(Debug)]
pub(super) enum Failure {
    /// `at` is a byte offset in the program.
    Error {
        message: String,
        at: Option<usize>,
    },
    Usage(String),
    Interrupted,
    /// The reader of standard output has all that it wants, as `head` does.
    ClosedPipe,
}

pub(super) fn fail<T>(message: impl Display) -> Result<T> {
    Err(Failure::new(message))
}

impl Failure {
    pub(super) fn new(message: impl Display) -> Self {
        Self::Error { message: message.to_string(), at: None }
    }

    /// Blames a place in the program, unless one is blamed already.
    pub(super) fn at(mut self, offset: usize) -> Self {
        if let Self::Error { at, .. } = &mut self {
            at.get_or_insert(offset);
        }
        self
    }

    /// Puts the blamed place into the message, as a line and a column of `program`.
    pub(super) fn locate(self, program: &str) -> Self {
        let Self::Error { message, at: Some(offset) } = self else { return self };
        let before = &program[..offset];
        let line = 1 + before.matches('\n').count();
        let column = 1 + before.chars().rev().take_while(|&c| c != '\n').count();
        Self::new(format_args!("line {line}, column {column}: {message}"))
    }

    pub(super) fn of_stdout(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::ClosedPipe,
            _ => Error::io("standard output", error).into(),
        }
    }

    pub(super) fn status(&self) -> u8 {
        match self {
            Self::ClosedPipe => 0,
            Self::Error { .. } => 1,
            Self::Usage(_) => 2,
            Self::Interrupted => 130,
        }
    }

    pub(super) fn message(&self) -> Option<&str> {
        match self {
            Self::Error { message, .. } | Self::Usage(message) => Some(message),
            Self::Interrupted => Some("interrupted"),
            Self::ClosedPipe => None,
        }
    }
}

/// Leaves out the error's location, which is in this crate rather than in the user's program.
impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error.operation().map(numpy_name) {
            Some(operation) => Self::new(format_args!("{operation}: {}", error.cause())),
            None => Self::new(error.cause()),
        }
    }
}

/// What a program calls an operation of the library.
fn numpy_name(operation: &str) -> &str {
    match operation {
        "if_else" => "where",
        "pow" => "power",
        "product_axis" => "prod",
        "permuted_axes" => "transpose",
        "swap_axes" => "swapaxes",
        "insert_axis" => "expand_dims",
        "remove_axis" => "squeeze",
        other => other.strip_suffix("_axis").unwrap_or(other),
    }
}

/// The end of a message about an unknown word: a question, if a known word is close to it.
pub(super) fn suggestion<'a>(word: &str, known: impl Iterator<Item = &'a str>) -> String {
    let near = 1 + word.chars().count().min(12) / 4;
    let distances = known.map(|candidate| (distance(word, candidate), candidate));
    match distances.min() {
        Some((edits, best)) if edits <= near && edits < word.len() => {
            format!("; did you mean `{best}`?")
        }
        _ => String::new(),
    }
}

/// The fewest insertions, deletions, substitutions and swaps of neighbours, whatever the case.
fn distance(a: &str, b: &str) -> usize {
    if a.len().abs_diff(b.len()) > 4 || a.len() > 64 {
        return usize::MAX;
    }
    let [a, b] = [a, b].map(|word| word.to_lowercase().chars().collect::<Vec<_>>());
    let mut edits: Vec<Vec<_>> = (0..=a.len()).map(|i| (i..=i + b.len()).collect()).collect();
    for i in 1..=a.len() {
        for j in 1..=b.len() {
            let substituted = edits[i - 1][j - 1] + usize::from(a[i - 1] != b[j - 1]);
            edits[i][j] = substituted.min(edits[i - 1][j] + 1).min(edits[i][j - 1] + 1);
            if i > 1 && j > 1 && (a[i - 1], a[i - 2]) == (b[j - 2], b[j - 1]) {
                edits[i][j] = edits[i][j].min(edits[i - 2][j - 2] + 1);
            }
        }
    }
    edits[a.len()][b.len()]
}
