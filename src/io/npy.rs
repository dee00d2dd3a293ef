//! NumPy's `.npy` files: a short header, then one dense array.

mod header;
mod read;
mod update;
mod write;

#[cfg(feature = "npz")]
pub(super) use header::Header;
pub(super) use header::MAGIC;
pub(super) use read::NpyFile;
pub(super) use write::targets;
