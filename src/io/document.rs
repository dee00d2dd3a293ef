//! A small local file that is made in memory, such as a picture, and put in place like any output.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

use super::staging::{Destination, Stage};
use super::{os, remote};
use crate::types::{Error, ErrorKind, Result};

/// Dropping it unpublished leaves nothing.
pub(crate) struct Document(Stage);

impl Document {
    /// Checks that it may be written.
    pub(crate) fn begin(path: &Path, overwrite: bool) -> Result<Self> {
        if remote::is_url(path) {
            let cause = format!("{}: pictures and reports are local files", remote::shown(path));
            return Err(Error::new(ErrorKind::Value, cause));
        }
        let check_directory = refuse_directory;
        Destination { path: path.into(), overwrite, check_directory }.stage().map(Self)
    }

    pub(crate) fn publish(self, contents: &[u8]) -> Result<()> {
        let written = File::create_new(self.0.path())
            .and_then(|mut file| file.write_all(contents).and_then(|()| os::close(file)));
        written.map_err(|error| self.0.error(error))?;
        self.0.publish()
    }
}

pub(super) fn refuse_directory(_: &Path) -> io::Result<()> {
    Err(io::Error::other("refusing to replace a directory with a file"))
}
