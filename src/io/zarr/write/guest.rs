//! Puts files into the [open](crate::io::staging::Stage::open) stage of another process.
//!
//! Each is drafted beside the output and renamed into it. So it arrives whole, however many write it
//! and whichever of them dies.

use std::ffi::OsString;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::make_parent;
use crate::io::os;
use crate::journal::{decode, encode};
use crate::types::Result;

pub(super) struct Guest {
    root: PathBuf,
    /// Whether the owner's flush would miss what is written here.
    flushes: bool,
}

impl Guest {
    pub(super) fn ticket(root: &Path) -> Result<Vec<u8>> {
        encode(&(root.as_os_str(), os::page_cache_of(root)))
    }

    /// It succeeds even if the stage has gone.
    pub(super) fn new(ticket: &[u8]) -> Result<Self> {
        let (root, cache): (OsString, Option<String>) = decode(ticket)?;
        let flushes = cache.is_none() || cache != os::page_cache_of(root.as_ref());
        Ok(Self { root: root.into(), flushes })
    }

    pub(super) fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        let (root, path) = (&self.root, self.root.join(key));
        // With the permissions of any new file, and not those of a temporary one.
        let draft = (tempfile::Builder::new().rand_bytes(12))
            .make_in(root.parent().unwrap_or(root), |path| fs::File::create_new(path))?;
        let (file, draft) = draft.keep()?;
        os::write_through(&file, bytes, 0)?;
        if self.flushes {
            file.sync_data()?;
        }
        os::close(file)?;
        fs::rename(&draft, &path)
            .or_else(|_| make_parent(root, key).and_then(|()| fs::rename(&draft, &path)))?;
        let folders = path.ancestors().skip(1);
        folders.take_while(|it| self.flushes && it.starts_with(root)).try_for_each(os::flush)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::staging::{Destination, Stage};

    fn visit(path: &Path) -> (Stage, Guest) {
        let check_directory = |_: &Path| Ok(());
        let stage = Destination { path: path.into(), overwrite: true, check_directory }.stage();
        let stage = stage.unwrap();
        let guest = Guest::new(&Guest::ticket(&stage.open().unwrap()).unwrap()).unwrap();
        (stage, Guest { flushes: true, ..guest })
    }

    fn names(folder: &Path) -> Vec<OsString> {
        fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().file_name()).collect()
    }

    #[test]
    fn repeated_broken_and_late_writes_leave_no_trace() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a");
        // The second replaces the first.
        for byte in [1, 2] {
            let (stage, guest) = visit(&path);
            fs::write(guest.root.with_file_name(".tmp-of-a-killed-worker"), [byte]).unwrap();
            std::thread::scope(|scope| {
                for _ in 0..4 {
                    scope.spawn(|| guest.put("c/0/0", &[byte; 9000]).unwrap());
                }
            });
            stage.shut().unwrap();
            assert!(guest.put("c/1/0", &[9]).is_err());
            stage.publish().unwrap();
            assert!(guest.put("c/1/0", &[9]).is_err());
            assert_eq!(fs::read(path.join("c/0/0")).unwrap(), [byte; 9000]);
            let all = [folder.path(), &path, &path.join("c"), &path.join("c/0")].map(names);
            assert_eq!(all, [["a"], ["c"], ["0"], ["0"]]);
        }
    }

    #[test]
    fn an_abandoned_stage_stays_away() {
        let folder = tempfile::tempdir().unwrap();
        let (stage, guest) = visit(&folder.path().join("a"));
        guest.put("c/0", &[1]).unwrap();
        drop(stage);
        assert!(guest.put("c/1", &[1]).is_err());
        assert!(!guest.root.exists() && !folder.path().join("a").exists());
    }
}
