//! The files that a pattern such as `data/*.nc` stands for.
//!
//! The glob crate only matches single names. Its own walk panics on a name that is not UTF-8, recurses
//! on each part of a pattern, and goes round a loop of links.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::types::{Error, ErrorKind, Result};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// The matches in natural order, of which there is at least one. A URL, a path that exists and one
/// with no wildcard stand for themselves.
pub(crate) fn matching(pattern: PathBuf) -> Result<Vec<PathBuf>> {
    let found = crate::journal::fact(|| {
        Ok(Vec::from_iter(find(pattern)?.into_iter().map(PathBuf::into_os_string)))
    });
    Ok(found?.into_iter().map(PathBuf::from).collect())
}

fn find(pattern: PathBuf) -> Result<Vec<PathBuf>> {
    let is_pattern = |text: &&str| text.contains(WILDCARDS) && !text.contains("://");
    let Some(text) = pattern.to_str().filter(is_pattern).filter(|_| !pattern.exists()) else {
        return Ok(vec![pattern]);
    };
    super::staging::recover(&pattern);
    let (mut files, mut parts) = (vec![PathBuf::new()], pattern.iter().peekable());
    while let Some(part) = parts.next() {
        match &*part.to_string_lossy() {
            "**" if parts.peek().is_some() => files = folders_from(files)?,
            // A folder stands for what it holds, which would otherwise come once for each level.
            "**" => files = entries(&files, "*")?,
            name if name.contains(WILDCARDS) => files = entries(&files, name)?,
            _ => files.iter_mut().for_each(|file| file.push(part)),
        }
    }
    let needs_folder = text.ends_with(std::path::is_separator);
    files.retain(|file| if needs_folder { file.is_dir() } else { file.symlink_metadata().is_ok() });
    if files.is_empty() {
        return Err(Error::new(ErrorKind::Io, format_args!("{text}: no file matches")));
    }
    files.sort_by_cached_key(|file| natural_key(file));
    Ok(files)
}

/// The entries that `name` matches, in those of `paths` that are folders.
fn entries(paths: &[PathBuf], name: &str) -> Result<Vec<PathBuf>> {
    let pattern = Pattern::new(name)
        .map_err(|error| Error::new(ErrorKind::Value, format_args!("{name}: {}", error.msg)))?;
    // As in a shell, a wildcard skips hidden files, and so the staging of a write under way.
    let options = MatchOptions { require_literal_leading_dot: true, ..MatchOptions::new() };
    let mut found = Vec::new();
    for path in paths.iter().filter(|path| as_folder(path).is_dir()) {
        let failed = |error| Error::io(as_folder(path).display(), error);
        for entry in fs::read_dir(as_folder(path)).map_err(failed)? {
            let name = entry.map_err(failed)?.file_name();
            if pattern.matches_with(&name.to_string_lossy(), options) {
                found.push(path.join(name));
            }
        }
    }
    found.sort();
    Ok(found)
}

/// The folders at and below `level`. Each comes once, however many links lead to it.
fn folders_from(mut level: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
    let (mut found, mut seen, mut links) = (Vec::new(), HashSet::new(), Vec::new());
    while !level.is_empty() {
        level.retain(|path| {
            let path = as_folder(path);
            path.is_dir() && seen.insert(path.canonicalize().unwrap_or_else(|_| path.into()))
        });
        let below = entries(&level, "*")?;
        found.append(&mut level);
        // Links come last, so that a folder goes by its own name, which may stand for a column.
        for path in below {
            if path.is_symlink() { &mut links } else { &mut level }.push(path);
        }
        if level.is_empty() {
            level.append(&mut links);
        }
    }
    Ok(found)
}

/// A relative pattern begins at the empty path, which the system does not take.
fn as_folder(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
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
