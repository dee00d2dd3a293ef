//! The objects that a URL stands for. Patterns and directories need a store that can list.

use std::path::Path;

use glob::{MatchOptions, Pattern};

use super::format::Kind;
use super::paths::{Found, ZARR_DOCUMENTS, is_hidden, refuse_log};
use crate::io::input::read_error;
use crate::io::pattern::natural_key;
use crate::io::remote::{Client, shown};
use crate::io::rows::file::InputFile;
use crate::journal::fact;
use crate::types::{Error, ErrorKind, Result};

/// What stores give for one request.
const KEYS_A_PAGE: usize = 1000;

/// It may stop once it has `most`.
pub(super) fn list(url: &Path, most: usize) -> Result<Vec<Found>> {
    let connect = |url: &Path| Client::open(url).map_err(|error| read_error(shown(url), error));
    let (name, itself) = (shown(url), || Ok(vec![Found::new(url.into(), false)]));
    let client = connect(url)?;
    if !client.can_list() {
        return itself();
    }
    let text = url.to_string_lossy();
    let (location, query) = text.split_at(text.find('?').unwrap_or(text.len()));
    if let Some(slash) = location.find(['*', '[']).and_then(|at| location[..at].rfind('/')) {
        let root = format!("{}{query}", &location[..slash]);
        return under(
            &connect(root.as_ref())?,
            root.as_ref(),
            Some(&location[slash + 1..]),
            usize::MAX,
        );
    }
    // A directory too may be called `name.parquet`.
    let is_named_as_text = matches!(Kind::of_name(&name, None), Some(Kind::Csv | Kind::JsonLines));
    let is_bucket = location.trim_end_matches('/').matches('/').count() < 3;
    let may_be_object = !location.ends_with('/') && !is_bucket;
    let is_object = || {
        let object = InputFile::find_object(client.clone(), &name)?;
        Ok(object.is_some_and(|it| it.len() > 0 || is_named_as_text))
    };
    if may_be_object && fact(is_object)? {
        return Ok(vec![Found { client: Some(client), ..Found::new(name.into(), false) }]);
    }
    under(&client, url, None, most)
}

/// The objects under `root`, or those that `pattern` matches or that lie in a directory which it does.
pub(super) fn under(
    client: &Client,
    root: &Path,
    pattern: Option<&str>,
    most: usize,
) -> Result<Vec<Found>> {
    let name = shown(root);
    let glob = pattern.map(|pattern| Pattern::new(pattern.trim_end_matches('/'))).transpose();
    let glob =
        glob.map_err(|error| Error::new(ErrorKind::Value, format_args!("{name}: {}", error.msg)))?;
    let mut keys =
        fact(|| client.keys(most.max(KEYS_A_PAGE)).map_err(|error| read_error(&name, error)))?;
    keys.sort();
    keys.sort_by_cached_key(|key| natural_key(key.as_ref()));
    let options = MatchOptions {
        require_literal_separator: true,
        require_literal_leading_dot: true,
        ..MatchOptions::new()
    };
    let mut found = Vec::new();
    for key in &keys {
        // Where the matched part of the key ends.
        let mut ends = key.match_indices('/').map(|(at, _)| at).chain([key.len()]);
        let matches = |glob: &Pattern| ends.find(|&end| glob.matches_with(&key[..end], options));
        let Some(end) = glob.as_ref().map_or(Some(0), matches) else { continue };
        let is_wild = pattern.is_some_and(|it| it.rsplit('/').next() == Some("*"));
        let from = if is_wild { key[..end].rfind('/').unwrap_or(0) } else { end };
        let names = || key[from..].split('/');
        if names().any(|name| ZARR_DOCUMENTS.contains(&name)) {
            return Ok(Vec::new());
        }
        if most > 1 {
            names().try_for_each(|name| refuse_log(root, name))?;
        }
        if !names().any(is_hidden) {
            let path = format!("{}/{key}", name.trim_end_matches('/'));
            found.push(Found {
                client: Some(client.join(key)),
                ..Found::new(path.into(), end < key.len())
            });
        }
    }
    if keys.is_empty() || found.is_empty() && pattern.is_some() {
        let pattern = pattern.map_or(String::new(), |pattern| format!("/{pattern}"));
        return Err(Error::new(ErrorKind::Io, format_args!("{name}{pattern}: no file matches")));
    }
    Ok(found)
}
