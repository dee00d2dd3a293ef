//! The files that paths, patterns and directories stand for, in natural order.

use std::fs;
use std::path::{Path, PathBuf};

use crate::io::input::malformed;
use crate::io::pattern::natural_key;
use crate::io::remote::{is_url, shown};
use crate::io::rows::file::InputFile;
use crate::io::{matching, split_dataset, staging};
use crate::journal;
use crate::types::{Error, Result};

/// Far more than any partitioning has. Links that form a loop reach it.
const MAX_DEPTH: usize = 32;
/// A directory with one of these is a Zarr store.
pub(super) const ZARR_DOCUMENTS: [&str; 3] = ["zarr.json", ".zarray", ".zgroup"];
/// A directory with one of these keeps files whose rows were deleted or replaced.
const LOGS: [(&str, &str); 2] = [("_delta_log", "a Delta Lake"), (".hoodie", "a Hudi")];

pub(super) struct Found {
    /// A listed remote object's is as messages show it.
    pub(super) path: PathBuf,
    pub(super) member: Option<String>,
    /// Whether it was found in a directory, and neither named nor matched.
    pub(super) is_listed: bool,
    #[cfg(feature = "remote")]
    pub(super) client: Option<crate::io::remote::Client>,
}

impl Found {
    pub(super) fn new(path: PathBuf, is_listed: bool) -> Self {
        Self {
            path,
            member: None,
            is_listed,
            #[cfg(feature = "remote")]
            client: None,
        }
    }

    pub(super) fn open(&self) -> Result<InputFile> {
        #[cfg(feature = "remote")]
        if let Some(client) = &self.client {
            return InputFile::of_object(client.clone(), &self.path.to_string_lossy());
        }
        InputFile::open(&self.path)
    }

    pub(super) fn directories(&self) -> impl Iterator<Item = &str> {
        let text = self.path.to_str().filter(|_| is_url(&self.path) && self.is_named());
        let path = text.and_then(|url| url.split('?').next()).map_or(&*self.path, Path::new);
        path.parent().into_iter().flatten().map(|name| name.to_str().unwrap_or(""))
    }

    /// Whether its path is as the user wrote it, and so may have a query.
    fn is_named(&self) -> bool {
        #[cfg(feature = "remote")]
        return self.client.is_none();
        #[cfg(not(feature = "remote"))]
        true
    }
}

/// The files, and how many of their leading directories all of `paths` spell out alike. Only those
/// below stand for columns.
pub(super) fn expand(paths: &[PathBuf]) -> Result<(Vec<Found>, usize)> {
    let (mut all, mut common) = (Vec::new(), None::<PathBuf>);
    for path in paths {
        let (path, member) = split_dataset(path);
        let found = list(&path, usize::MAX)?;
        found.iter().for_each(|it| journal::opens(&it.path));
        let spelt = if is_url(&path) { shown(&path).into() } else { path };
        let parents = found.iter().filter_map(|found| found.path.parent());
        for parent in parents {
            let alike = common.as_ref().unwrap_or(&spelt).iter().zip(&spelt).zip(parent);
            common = Some(
                alike.take_while(|((a, b), c)| a == b && b == c).map(|(_, name)| name).collect(),
            );
        }
        all.extend(found.into_iter().map(|found| Found { member: member.clone(), ..found }));
    }
    Ok((all, common.map_or(0, |common| common.iter().count())))
}

/// Whether a directory skips an entry of this name.
pub(super) fn is_hidden(name: &str) -> bool {
    name.starts_with('.') || name.starts_with('_') && !name.contains('=')
}

/// Fails if an entry called `name` shows that the files of `directory` are not simply its rows.
pub(super) fn refuse_log(directory: &Path, name: &str) -> Result<()> {
    match LOGS.iter().find(|log| log.0 == name) {
        Some((_, kind)) => {
            Err(malformed(shown(directory), format_args!("{kind} table is not supported")))
        }
        None => Ok(()),
    }
}

/// It may stop once it has `most`.
pub(super) fn list(path: &Path, most: usize) -> Result<Vec<Found>> {
    if is_url(path) {
        #[cfg(feature = "remote")]
        return super::remote::list(path, most);
        #[cfg(not(feature = "remote"))]
        return Err(crate::io::remote::compiled_out(path));
    }
    let found = journal::fact(|| {
        let found = list_local(path, most)?.into_iter();
        Ok(Vec::from_iter(found.map(|it| (it.path.into_os_string(), it.is_listed))))
    });
    Ok(found?.into_iter().map(|(path, is_listed)| Found::new(path.into(), is_listed)).collect())
}

fn list_local(path: &Path, most: usize) -> Result<Vec<Found>> {
    staging::recover(path);
    let mut found = Vec::new();
    // The wildcard of `out/*` is not meant for `_SUCCESS`.
    let skips_hidden = path.file_name().is_some_and(|name| name == "*" || name == "**");
    for matched in matching(path.into())? {
        let is_hidden = matched.file_name().is_some_and(|name| is_hidden(&name.to_string_lossy()));
        match matched.is_dir() {
            _ if skips_hidden && is_hidden || found.len() >= most => {}
            true => walk(&matched, 0, most, &mut found)?,
            false => found.push(Found::new(matched, false)),
        }
    }
    Ok(found)
}

fn walk(directory: &Path, depth: usize, most: usize, found: &mut Vec<Found>) -> Result<()> {
    if depth > MAX_DEPTH {
        return Err(malformed(
            directory.display(),
            format_args!("it lies over {MAX_DEPTH} directories deep"),
        ));
    }
    if ZARR_DOCUMENTS.iter().any(|name| directory.join(name).exists()) {
        return Ok(());
    }
    let entries =
        fs::read_dir(directory).and_then(|entries| entries.map(|it| Ok(it?.file_name())).collect());
    let mut names: Vec<_> = entries.map_err(|error| Error::io(directory.display(), error))?;
    names.sort();
    names.sort_by_cached_key(|name| natural_key(name.as_ref()));
    for name in names {
        let (path, name) = (directory.join(&name), name.to_string_lossy());
        if most > 1 {
            refuse_log(directory, &name)?;
        }
        match path.is_dir() {
            _ if is_hidden(&name) || found.len() >= most => {}
            true => walk(&path, depth + 1, most, found)?,
            false => found.push(Found::new(path, true)),
        }
    }
    Ok(())
}
