//! A file that is built on the local disk, and then sent to an object store, where it shows whole
//! or not at all. As with arrays, an object that exists is never replaced.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{Client, Span};
use crate::io::temporary::default_folder;

pub(in crate::io) struct Upload {
    client: Client,
    folder: TempDir,
}

impl Upload {
    pub(in crate::io) fn begin(url: &Path) -> io::Result<Self> {
        let client = Client::open(url)?;
        check_absent(&client)?;
        let folder = tempfile::Builder::new().prefix("ndtile-").tempdir_in(default_folder())?;
        Ok(Self { client, folder })
    }

    /// Where to create the file.
    pub(in crate::io) fn path(&self) -> PathBuf {
        self.folder.path().join("new")
    }

    pub(in crate::io) fn publish(self) -> io::Result<()> {
        let sent =
            self.client.put_file("", File::open(self.path())?, &|| check_absent(&self.client));
        sent.map_err(|it| if it.kind() == io::ErrorKind::AlreadyExists { taken() } else { it })
    }
}

fn check_absent(client: &Client) -> io::Result<()> {
    client.get("", Span::Range(0..1), &mut [0])?.map_or(Ok(()), |_| Err(taken()))
}

fn taken() -> io::Error {
    io::Error::other("already exists, and an object store is never overwritten")
}
