//! What a driver puts where its workers can read it: its binary, its settings, and a folder a job.

use std::ffi::OsString;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{env, fs, io};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::Xxh3;

use crate::io::{depot, remote};
use crate::journal::{Depot, decode, encode};
use crate::types::{Error, Result};

const SETTINGS: &str = "settings";

/// What a worker takes from the driver rather than from its own surroundings.
#[derive(Serialize, Deserialize)]
pub(super) struct Settings {
    pub(super) memory: usize,
    pub(super) working_folder: OsString,
    host: Option<String>,
}

/// A job or a function, with its arguments.
#[derive(Serialize, Deserialize)]
pub(super) struct Request {
    pub(super) position: usize,
    pub(super) name: String,
    pub(super) arguments: Vec<u8>,
}

pub(super) struct Stage {
    pub(super) location: PathBuf,
    flushes: bool,
    depot: Arc<dyn Depot>,
}

impl Stage {
    /// A new one under `parent`, which the caller must [remove](Self::remove).
    pub(super) fn create(parent: &Path) -> Result<Self> {
        let parent = match remote::is_url(parent) {
            true => parent.into(),
            false => {
                std::path::absolute(parent).map_err(|error| Error::io(parent.display(), error))?
            }
        };
        let location =
            parent.join(format!(".ndtile-cluster-{:016x}", RandomState::new().hash_one(())));
        depot::create(&location)?;
        Self::at(location, false)
    }

    /// The driver's, as a worker sees it.
    pub(super) fn join(location: &Path) -> Result<(Self, Settings)> {
        let settings: Settings = Self::at(location.into(), false)?.load(SETTINGS)?;
        // Nothing outlives the driver's machine, so what is written there need not.
        let flushes = settings.host != sysinfo::System::host_name();
        Ok((Self::at(location.into(), flushes)?, settings))
    }

    fn at(location: PathBuf, flushes: bool) -> Result<Self> {
        Ok(Self { depot: depot::at(&location, flushes)?, location, flushes })
    }

    pub(super) fn put_settings(&self, memory: usize) -> Result<()> {
        let folder = env::current_dir().map_err(|error| Error::io("the working folder", error))?;
        self.put(
            SETTINGS,
            &Settings { memory, working_folder: folder.into(), host: sysinfo::System::host_name() },
        )
    }

    /// Copies this binary, so that a rebuild does not reach the workers. `None` in an object store,
    /// from which nothing can be run.
    pub(super) fn put_program(&self) -> Result<Option<PathBuf>> {
        if remote::is_url(&self.location) {
            return Ok(None);
        }
        let copy = self.location.join("worker");
        fs::copy(own_program()?, &copy).map_err(|error| Error::io(copy.display(), error))?;
        Ok(Some(copy))
    }

    pub(super) fn put(&self, name: &str, value: &impl Serialize) -> Result<()> {
        self.depot.put(name, &encode(value)?)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.depot.get(name)?.map(|bytes| decode(&bytes)).transpose()
    }

    pub(super) fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.depot.load(name, &remote::shown(&self.location))
    }

    /// The part of it for one job or call. Only the driver creates and removes it.
    pub(super) fn part(&self, number: u64) -> Result<Self> {
        Self::at(self.location.join(number.to_string()), self.flushes)
    }

    pub(super) fn create_part(&self, number: u64, request: &Request) -> Result<Self> {
        let part = self.part(number)?;
        depot::create(&part.location)?;
        part.put("request", request).map(|()| part)
    }

    pub(super) fn request(&self) -> Result<Request> {
        self.load("request")
    }

    pub(super) fn depot(&self) -> Arc<dyn Depot> {
        Arc::clone(&self.depot)
    }

    pub(super) fn remove(&self) -> Result<()> {
        depot::remove(&self.location)
    }
}

/// A path to the binary that is running, even if its file has been replaced since.
pub(super) fn own_program() -> Result<PathBuf> {
    match cfg!(target_os = "linux") {
        true => Ok(format!("/proc/{}/exe", std::process::id()).into()),
        false => env::current_exe().map_err(|error| Error::io("this program's file", error)),
    }
}

/// Tells this binary from any other.
pub(super) fn own_digest() -> Result<String> {
    struct Digest(Xxh3);
    impl io::Write for Digest {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0.update(bytes);
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }
    let mut digest = io::BufWriter::with_capacity(256 << 10, Digest(Xxh3::new()));
    let read = fs::File::open(own_program()?).and_then(|mut file| io::copy(&mut file, &mut digest));
    read.and_then(|_| io::Write::flush(&mut digest))
        .map_err(|error| Error::io("this program's file", error))?;
    Ok(format!("{:032x}", digest.get_ref().0.digest128()))
}
