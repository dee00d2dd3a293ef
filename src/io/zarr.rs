//! Zarr in a local directory: v2 and v3 are read, and v3 is written.
//!
//! zarrs validates metadata, names chunks and decodes the rarer codecs. Files are opened here, and
//! the common codecs run here, so that they use the engine's buffers and allocate none.

mod attributes;
mod chain;
mod checksum;
mod chunks;
mod compressor;
mod filter;
mod group;
mod hierarchy;
mod metadata;
mod read;
mod shard;
mod steps;
mod store;
mod text;
mod time;
mod write;

pub(super) use hierarchy::Hierarchy;
#[cfg(feature = "remote")]
pub(super) use write::remote_targets;
pub(super) use write::targets;
