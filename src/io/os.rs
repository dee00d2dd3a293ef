//! The system calls that the standard library lacks, or spells differently on each system.

use std::fs::File;
use std::io;
use std::path::Path;

/// Fills `buffer` from `offset`. Many threads may do so on one file at once.
#[cfg(unix)]
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset)
}

#[cfg(windows)]
pub(super) fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    let mut done = 0;
    while done < buffer.len() {
        match file.seek_read(&mut buffer[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::UnexpectedEof.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// Writes all of `data` at `offset`. Many threads may do so on one file at once.
#[cfg(unix)]
pub(super) fn write_at(file: &File, data: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, data, offset)
}

/// [`write_at`] for a file that will be flushed. Sending long runs to the disk now leaves the flush
/// little to wait for.
pub(super) fn write_through(file: &File, data: &[u8], offset: u64) -> io::Result<()> {
    write_at(file, data, offset)?;
    #[cfg(target_os = "linux")]
    if data.len() >= 256 << 10 {
        let (fd, flags) = (std::os::fd::AsRawFd::as_raw_fd(file), libc::SYNC_FILE_RANGE_WRITE);
        // SAFETY: the descriptor is open. This is a hint: the flush reports any error.
        unsafe { libc::sync_file_range(fd, offset as _, data.len() as _, flags) };
    }
    Ok(())
}

/// The largest sector in common use.
#[cfg(any(feature = "zarr", feature = "tables"))]
pub(super) const SECTOR_BYTES: usize = 4096;

/// [`write_at`] that bypasses the page cache, as far as the filesystem and the alignment of `data`
/// and `offset` allow. No other thread may use `file` meanwhile.
#[cfg(any(feature = "zarr", feature = "tables"))]
pub(super) fn write_uncached(file: &File, data: &[u8], offset: u64) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let fd = std::os::fd::AsRawFd::as_raw_fd(file);
        // SAFETY: the descriptor is open, and these flags change only how it is written.
        let set_flags = |flags: i32| status(unsafe { libc::fcntl(fd, libc::F_SETFL, flags) });
        let (sectors, rest) = data.split_at(data.len() - data.len() % SECTOR_BYTES);
        if set_flags(libc::O_DIRECT).is_ok() {
            let written = write_at(file, sectors, offset);
            set_flags(0)?;
            if !written.as_ref().is_err_and(|error| error.raw_os_error() == Some(libc::EINVAL)) {
                return written.and_then(|()| write_at(file, rest, offset + sectors.len() as u64));
            }
        }
    }
    write_through(file, data, offset)
}

#[cfg(windows)]
pub(super) fn write_at(file: &File, data: &[u8], offset: u64) -> io::Result<()> {
    use std::os::windows::fs::FileExt;
    let mut done = 0;
    while done < data.len() {
        match file.seek_write(&data[done..], offset + done as u64)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            count => done += count,
        }
    }
    Ok(())
}

/// Takes room on the disk for any holes among these bytes, where the filesystem can.
#[cfg(all(feature = "hdf5", target_os = "linux"))]
pub(super) fn allocate(file: &File, offset: u64, len: usize) -> io::Result<()> {
    let fd = std::os::fd::AsRawFd::as_raw_fd(file);
    // SAFETY: the descriptor is open, and no content changes.
    match status(unsafe { libc::fallocate64(fd, 0, offset as _, len as _) }) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => allocate(file, offset, len),
        Err(error) if !matches!(error.raw_os_error(), Some(libc::ENOSPC | libc::EDQUOT)) => Ok(()),
        allocated => allocated,
    }
}

#[cfg(all(feature = "hdf5", not(target_os = "linux")))]
pub(super) fn allocate(_: &File, _: u64, _: usize) -> io::Result<()> {
    Ok(())
}

/// Closes a written file. Network filesystems report a full disk only here, where `Drop` is deaf.
pub(super) fn close(file: File) -> io::Result<()> {
    #[cfg(unix)]
    // SAFETY: `into_raw_fd` gives up the descriptor, so it is closed once.
    return status(unsafe { libc::close(std::os::fd::IntoRawFd::into_raw_fd(file)) });
    #[cfg(windows)]
    Ok(drop(file))
}

/// Flushes one file, or the names in one directory.
pub(super) fn flush(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().read(true).write(cfg!(windows)).open(path)?.sync_all();
    }
    // Windows and some network filesystems have no way to flush a directory.
    use io::ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(path).and_then(|directory| directory.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => {
            Ok(())
        }
        flushed => flushed,
    }
}

/// Flushes the whole filesystem of `file`, and reports any write to it that failed since `file`
/// was opened. Gives `false`, having done nothing, where the system cannot promise that.
pub(super) fn flush_filesystem(file: &File) -> io::Result<bool> {
    #[cfg(target_os = "linux")]
    {
        let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
        let version = release.split(['.', '-']).map_while(|part| part.parse::<u32>().ok());
        let fd = std::os::fd::AsRawFd::as_raw_fd(file);
        // Before Linux 5.8 `syncfs` hides errors, and FUSE does not pass it on.
        if version.ge([5, 8]) && statfs(file)?.f_type as u64 != libc::FUSE_SUPER_MAGIC as u64 {
            // SAFETY: the descriptor is open.
            return status(unsafe { libc::syncfs(fd) }).map(|()| true);
        }
    }
    file.sync_all().map(|()| false)
}

/// Equal in two processes only if a flush of `path` by one covers what the other wrote there: the
/// same run of one kernel, and the same mount. `None` where the system does not say.
#[cfg(feature = "zarr")]
pub(super) fn page_cache_of(path: &Path) -> Option<String> {
    let metadata = std::fs::metadata(path).ok();
    #[cfg(target_os = "linux")]
    return (std::fs::read_to_string("/proc/sys/kernel/random/boot_id").ok())
        .zip(metadata.as_ref().map(std::os::unix::fs::MetadataExt::dev))
        .map(|(boot, device)| format!("{boot}{device}"));
    #[cfg(not(target_os = "linux"))]
    metadata.and(None)
}

/// What matters of the filesystem under a spill folder.
pub(super) struct Filesystem {
    pub(super) is_in_memory: bool,
    pub(super) free_bytes: usize,
}

impl Filesystem {
    /// `None` where the system does not say.
    pub(super) fn of(folder: &Path) -> Option<Self> {
        let opened = File::open(folder).ok();
        #[cfg(target_os = "linux")]
        return statfs(&opened?).ok().filter(|facts| facts.f_blocks > 0).map(|facts| Self {
            is_in_memory: facts.f_type as u64 == libc::TMPFS_MAGIC as u64,
            free_bytes: (facts.f_bavail as usize).saturating_mul(facts.f_bsize as usize),
        });
        #[cfg(not(target_os = "linux"))]
        opened.and(None)
    }
}

#[cfg(target_os = "linux")]
fn statfs(file: &File) -> io::Result<libc::statfs> {
    // SAFETY: `statfs` is plain integers, for which zero is valid.
    let mut facts: libc::statfs = unsafe { std::mem::zeroed() };
    // SAFETY: the descriptor is open, and the pointer is to a whole `statfs`.
    status(unsafe { libc::fstatfs(std::os::fd::AsRawFd::as_raw_fd(file), &mut facts) })
        .map(|()| facts)
}

/// What a rename does about an existing destination.
#[derive(Clone, Copy)]
pub(super) enum Rename {
    /// Fails with `AlreadyExists`.
    NoReplace,
    /// Swaps the two.
    Exchange,
}

/// Renames in one step. Gives `false`, having done nothing, where the filesystem cannot.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(super) fn rename(from: &Path, to: &Path, mode: Rename) -> io::Result<bool> {
    use std::os::unix::ffi::OsStrExt;
    let c_path = |path: &Path| std::ffi::CString::new(path.as_os_str().as_bytes());
    let (from, to) = (c_path(from)?, c_path(to)?);
    #[cfg(target_os = "linux")]
    let code = {
        let flags = match mode {
            Rename::NoReplace => libc::RENAME_NOREPLACE,
            Rename::Exchange => libc::RENAME_EXCHANGE,
        };
        let (call, here) = (libc::SYS_renameat2, libc::AT_FDCWD);
        // SAFETY: both paths end in NUL and outlive the call. Older C libraries lack a wrapper.
        unsafe { libc::syscall(call, here, from.as_ptr(), here, to.as_ptr(), flags) as i32 }
    };
    #[cfg(target_os = "macos")]
    let code = {
        let flags = match mode {
            Rename::NoReplace => libc::RENAME_EXCL,
            Rename::Exchange => libc::RENAME_SWAP,
        };
        // SAFETY: both paths end in NUL and outlive the call.
        unsafe { libc::renamex_np(from.as_ptr(), to.as_ptr(), flags) }
    };
    let unsupported = [libc::EINVAL, libc::ENOSYS, libc::ENOTSUP].map(Some);
    match status(code) {
        Err(error) if unsupported.contains(&error.raw_os_error()) => Ok(false),
        renamed => renamed.map(|()| true),
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(super) fn rename(_: &Path, _: &Path, _: Rename) -> io::Result<bool> {
    Ok(false)
}

/// Tells a directory from another that later takes its name.
#[cfg(feature = "zarr")]
#[derive(Clone, PartialEq)]
pub(super) struct Identity {
    inode: u64,
    created: Option<std::time::SystemTime>,
}

#[cfg(feature = "zarr")]
impl Identity {
    pub(super) fn of(path: &Path) -> io::Result<Self> {
        let metadata = std::fs::metadata(path)?;
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(&metadata);
        #[cfg(windows)]
        let inode = 0;
        Ok(Self { inode, created: metadata.created().ok() })
    }
}

/// Tells a file from what it was or becomes, and a directory from another of its name.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Version {
    inode: u64,
    len: u64,
    nanoseconds: u128,
}

impl Version {
    /// `None` if nothing is there.
    pub(super) fn of(path: &Path) -> io::Result<Option<Self>> {
        match std::fs::symlink_metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            found => found.map(|metadata| Some(Self::from(&metadata))),
        }
    }
}

impl From<&std::fs::Metadata> for Version {
    fn from(metadata: &std::fs::Metadata) -> Self {
        #[cfg(unix)]
        let inode = std::os::unix::fs::MetadataExt::ino(metadata);
        #[cfg(windows)]
        let inode = 0;
        let (len, time) = match metadata.is_dir() {
            true => (0, metadata.created()),
            false => (metadata.len(), metadata.modified()),
        };
        let age = time.ok().and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok());
        Self { inode, len, nanoseconds: age.unwrap_or_default().as_nanos() }
    }
}

impl std::fmt::Display for Version {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} {} {}", self.inode, self.len, self.nanoseconds)
    }
}

#[cfg(unix)]
fn status(code: i32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::last_os_error()) }
}
