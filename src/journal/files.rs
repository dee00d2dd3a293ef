//! The files that a job has opened, and whether it has changed one since.
//!
//! A worker goes through the job's earlier parts only when it is next needed, and would then find the
//! later file. So after such a change the driver runs the rest of the job alone.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::{Role, Session};

#[derive(Default)]
pub(super) struct Files {
    opened: HashSet<PathBuf>,
    /// The first that no worker can open as it was.
    pub(super) changed: Option<PathBuf>,
}

/// Notes that the job depends on `path`, or on its absence. `FILE/NAME` stands for one array of a file.
pub(crate) fn opens(path: &Path) {
    with_files(|files| {
        files.opened.insert(resolved(path));
    });
}

/// Notes that an output is being put in place. A `*` stands for anything from there on.
pub(crate) fn changes(path: &Path) {
    with_files(|files| {
        let own = resolved(path);
        let stem = own.as_os_str().as_encoded_bytes().split(|&byte| byte == b'*').next();
        let stem = stem.filter(|stem| stem.len() < own.as_os_str().len());
        let is_hit = |opened: &PathBuf| {
            opened.starts_with(&own)
                || own.starts_with(opened)
                || stem.is_some_and(|stem| opened.as_os_str().as_encoded_bytes().starts_with(stem))
        };
        if files.changed.is_none() && files.opened.iter().any(is_hit) {
            files.changed = Some(path.into());
        }
    });
}

fn with_files(change: impl FnOnce(&mut Files)) {
    if let Some(session) = Session::current().filter(|it| it.role == Role::Driver) {
        change(&mut session.files.borrow_mut());
    }
}

/// With no links, as far as it exists. A URL counts as a relative path.
fn resolved(path: &Path) -> PathBuf {
    let absolute = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let through = |it: &Path| Some(it.canonicalize().ok()?.join(absolute.strip_prefix(it).ok()?));
    let found = absolute.ancestors().find_map(through);
    // Joining nothing leaves a slash at the end.
    found.map_or_else(|| absolute.clone(), |it| it.components().collect())
}
