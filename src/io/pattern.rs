//! The files that a pattern such as `data/*.nc` stands for.

use std::path::{Path, PathBuf};

use glob::MatchOptions;

use crate::types::{Error, ErrorKind, Result};

/// The matches in natural order, of which there is at least one. A URL, a path that exists and one
/// with no wildcard stand for themselves.
pub(crate) fn matching(pattern: PathBuf) -> Result<Vec<PathBuf>> {
    let found = crate::journal::fact(|| {
        Ok(Vec::from_iter(find(pattern)?.into_iter().map(PathBuf::into_os_string)))
    });
    Ok(found?.into_iter().map(PathBuf::from).collect())
}

fn find(pattern: PathBuf) -> Result<Vec<PathBuf>> {
    let is_pattern = |text: &&str| text.contains(['*', '?', '[']) && !text.contains("://");
    let Some(text) = pattern.to_str().filter(is_pattern).filter(|_| !pattern.exists()) else {
        return Ok(vec![pattern]);
    };
    super::staging::recover(&pattern);
    // As in a shell, a wildcard skips hidden files, and so the staging of a write under way.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let matches = glob::glob_with(text, options)
        .map_err(|error| Error::new(ErrorKind::Value, format_args!("{text}: {}", error.msg)))?;
    let matches = matches.map(|found| found.map_err(|error| Error::new(ErrorKind::Io, error)));
    let mut files = matches.collect::<Result<Vec<_>>>()?;
    if files.is_empty() {
        return Err(Error::new(ErrorKind::Io, format_args!("{text}: no file matches")));
    }
    files.sort_by_cached_key(|file| natural_key(file));
    Ok(files)
}

/// Each byte by itself, but a run of digits as one number: by its length, then by its digits.
pub(super) fn natural_key(path: &Path) -> Vec<(u8, usize, Vec<u8>)> {
    let bytes = path.as_os_str().as_encoded_bytes();
    let key = |run: &[u8]| {
        if !run[0].is_ascii_digit() {
            return (run[0], 0, Vec::new());
        }
        let digits = Vec::from_iter(run.iter().copied().skip_while(|&digit| digit == b'0'));
        (b'0', digits.len(), digits)
    };
    bytes.chunk_by(|a, b| a.is_ascii_digit() && b.is_ascii_digit()).map(key).collect()
}
