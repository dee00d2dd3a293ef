//! Follows soft and external links, so that it is known which file holds a dataset.

use std::path::{Path, PathBuf};

use rust_hdf5::{Hdf5Error, LinkClass};

use super::file::Hdf5File;
use super::join;
use super::read::hdf5_error;
use crate::io::container::full_name;
use crate::io::input::malformed;
use crate::types::Result;

/// The most links on the way to one object: libhdf5's default.
const MAX_LINKS: usize = 16;

/// The file that holds the object at `path`, and a path to it that has only hard links.
pub(super) fn follow(start: &Hdf5File, path: &str) -> Result<Option<(Hdf5File, String)>> {
    let subject = full_name(&start.version().name, path);
    let steps = |path: &str| -> Vec<String> {
        path.rsplit('/').filter(|step| !["", "."].contains(step)).map(String::from).collect()
    };
    let (mut file, mut reached, mut ahead) = (start.clone(), String::new(), steps(path));
    // The steps of `path` itself lie under those that links add.
    let (mut links, mut own_steps) = (0, ahead.len());
    while let Some(step) = ahead.pop() {
        let is_own = ahead.len() < own_steps;
        own_steps = own_steps.min(ahead.len());
        let group = file.opened()?.file.root_group().group(&format!("/{reached}"));
        let target = match group.and_then(|group| group.link_class(&step)) {
            Err(Hdf5Error::NotFound(_)) if is_own => return Ok(None),
            Err(Hdf5Error::NotFound(_)) => {
                let target = full_name(&file.version().name, &join(&reached, &step));
                return Err(malformed(subject, format!("it links to {target}, which is missing")));
            }
            Err(error) => return Err(hdf5_error(subject, error)),
            Ok(LinkClass::Soft { path }) => path,
            Ok(LinkClass::External { file: name, path }) => {
                let missing =
                    || malformed(&subject, format!("it links to {name}, which is missing"));
                let found = search(&file.version().path, &name, "HDF5_EXT_PREFIX");
                file = Hdf5File::new(&found.ok_or_else(missing)?, file.is_strict)?;
                format!("/{path}")
            }
            Ok(_) => {
                reached = join(&reached, &step);
                continue;
            }
        };
        links += 1;
        if links > MAX_LINKS {
            return Err(malformed(subject, "too many levels of links"));
        }
        if target.starts_with('/') {
            reached.clear();
        }
        ahead.extend(steps(&target));
    }
    Ok(Some((file, reached)))
}

/// Finds a file that `referrer` names, in libhdf5's order. `variable` may list folders to try.
pub(super) fn search(referrer: &Path, name: &str, variable: &str) -> Option<PathBuf> {
    let mut name = Path::new(name);
    if name.is_absolute() {
        if name.is_file() {
            return Some(name.into());
        }
        name = name.file_name()?.as_ref();
    }
    let listed = std::env::var_os(variable).unwrap_or_default();
    let listed = std::env::split_paths(&listed).filter(|folder| !folder.as_os_str().is_empty());
    let folder_of = |file: &Path| file.parent().map(Path::to_owned);
    let real = referrer.canonicalize().ok().and_then(|real| folder_of(&real));
    let folders = listed.chain(folder_of(referrer)).chain([PathBuf::new()]).chain(real);
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}
