//! Decodes deflate streams whose size is known, which libdeflate does faster than a streaming decoder.

use std::io;

use libdeflater::Decompressor;

use super::input::invalid;

/// Decodes a zlib stream into the front of `out`, and gives its length.
pub(super) fn zlib(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    Decompressor::new().zlib_decompress(encoded, out).map_err(invalid)
}

/// The same for one gzip member.
#[cfg(feature = "zarr")]
pub(super) fn gzip(encoded: &[u8], out: &mut [u8]) -> io::Result<usize> {
    Decompressor::new().gzip_decompress(encoded, out).map_err(invalid)
}
