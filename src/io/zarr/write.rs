//! Writes a Zarr v3 array. Every chunk is stored, even one that equals the fill value.

use std::convert::Infallible;
use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::sync::Arc;

use serde_json::json;

use super::compressor::{self, MAX_BLOSC_BYTES, encoded_bound};
use super::metadata::Node;
use super::store::Store;
use crate::io::runs::Dense;
use crate::io::staging::{Destination, Stage};
use crate::io::{Codec, Sink, Target, TargetInfo, WriteOptions, os};
use crate::types::{DType, Dims, Error, ErrorKind, Region, Result, Tuple, volume};

/// What an array's directory may hold besides chunks, and still be replaced.
const METADATA_FILES: [&str; 5] = ["zarr.json", ".zarray", ".zattrs", ".zmetadata", ".DS_Store"];

#[derive(Clone)]
pub(in crate::io) struct ZarrTarget {
    info: TargetInfo,
    destination: Destination,
    shape: Dims,
    chunk: Dims,
    dtype: DType,
    codec: Codec,
}

struct ZarrSink {
    target: ZarrTarget,
    stage: Stage,
}

impl ZarrTarget {
    pub(in crate::io) fn new(
        path: &Path,
        shape: &[usize],
        dtype: DType,
        chunk: &[usize],
        options: &WriteOptions,
    ) -> Result<Self> {
        let name = path.display().to_string();
        let chunk: Dims = chunk.iter().zip(shape).map(|(&n, &len)| n.min(len).max(1)).collect();
        let bytes = volume(&chunk) * dtype.size();
        if bytes > MAX_BLOSC_BYTES {
            let cause = format!("chunks of shape {} are past the limit of 2 GiB", Tuple(&chunk));
            return Err(Error::new(
                ErrorKind::Shape,
                format_args!("{name}: {cause}; rechunk first"),
            ));
        }
        let (overwrite, codec) = (options.overwrite, options.codec.unwrap_or_default());
        let ragged = shape.iter().zip(&chunk).any(|(len, n)| len % n != 0);
        let encoded = if codec == Codec::None { 0 } else { encoded_bound(bytes) };
        let heap_bytes = compressor::encoder_bytes(codec, bytes);
        let scratch_bytes = encoded + if ragged { bytes } else { 0 };
        Ok(Self {
            info: TargetInfo {
                offset: Default::default(),
                is_remote: false,
                name,
                chunk: Some(chunk.clone()),
                scratch_bytes,
                heap_bytes,
            },
            destination: Destination { path: path.into(), overwrite, check_directory },
            shape: shape.into(),
            chunk,
            dtype,
            codec,
        })
    }

    fn metadata(&self) -> String {
        let endian = if cfg!(target_endian = "big") { "big" } else { "little" };
        let mut codecs = vec![json!({"name": "bytes", "configuration": {"endian": endian}})];
        codecs.extend(compressor::describe(self.codec, self.dtype.size()));
        let fill_value = match self.dtype {
            DType::Bool => json!(false),
            dtype if dtype.is_float() => json!(0.0),
            _ => json!(0),
        };
        let document = json!({
            "zarr_format": 3,
            "node_type": "array",
            "shape": self.shape[..],
            "data_type": self.dtype.name(),
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": self.chunk[..]}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": fill_value,
            "codecs": codecs,
            "attributes": {},
        });
        format!("{document:#}\n")
    }

    /// Encodes a chunk, first padding it with the fill value if the array's edge cuts it off.
    fn encode<'a>(
        &self,
        len: &[usize],
        data: &'a [u8],
        scratch: &'a mut [u8],
    ) -> io::Result<&'a [u8]> {
        let size = self.dtype.size();
        let bytes = volume(&self.chunk) * size;
        if *len == self.chunk[..] {
            return compressor::encode(self.codec, size, &data[..bytes], scratch);
        }
        let (padded, room) = scratch.split_at_mut(bytes);
        padded.fill(0);
        let whole = Dense { offset: 0, shape: &self.chunk, column_major: false };
        let Ok(()) = whole.for_each_run(&Region::whole(len), size, |at, run| {
            padded[at as usize..][..run.len()].copy_from_slice(&data[run]);
            Ok::<_, Infallible>(())
        });
        compressor::encode(self.codec, size, padded, room)
    }
}

impl Target for ZarrTarget {
    fn info(&self) -> &TargetInfo {
        &self.info
    }

    fn begin(&self) -> Result<Box<dyn Sink>> {
        let stage = self.destination.stage()?;
        fs::create_dir(stage.path())
            .and_then(|()| put(&stage.path(), "zarr.json", self.metadata().as_bytes()))
            .map_err(|error| stage.error(error))?;
        Ok(Box::new(ZarrSink { target: self.clone(), stage }))
    }
}

impl Sink for ZarrSink {
    fn write(&self, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        let target = &self.target;
        let position = region.start.iter().zip(&target.chunk).map(|(at, len)| at / len);
        let key = position.fold("c".to_string(), |key, index| format!("{key}/{index}"));
        (target.encode(&region.len, data, scratch))
            .and_then(|encoded| put(&self.stage.path(), &key, encoded))
            .map_err(|error| Error::io(format_args!("{}, chunk {key}", target.info.name), error))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        self.stage.publish()
    }
}

/// Writes a new key. It never makes `root` itself: if that has gone, so have earlier chunks.
fn put(root: &Path, key: &str, bytes: &[u8]) -> io::Result<()> {
    let path = root.join(key);
    let file = match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            for (end, _) in key.match_indices('/') {
                match fs::create_dir(root.join(&key[..end])) {
                    Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                        return Err(error);
                    }
                    _ => {}
                }
            }
            File::create_new(&path)
        }
        created => created,
    }?;
    os::write_through(&file, bytes, 0)?;
    os::close(file)
}

/// Allows the replacement of one Zarr array, with nothing else in its directory.
fn check_directory(directory: &Path) -> io::Result<()> {
    let refuse = |what: &str| Err(io::Error::other(format!("refusing to replace {what}")));
    match Node::read(&Store::new(directory)?)? {
        Some(Node::Array(_)) => {}
        Some(Node::Group) => return refuse("a Zarr group, which may hold other arrays"),
        None => return refuse("a directory that is not a Zarr array"),
    }
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        let indices = name.strip_prefix('c').unwrap_or(&name);
        let is_chunk = indices.bytes().all(|byte| byte == b'.' || byte.is_ascii_digit());
        if !is_chunk && !METADATA_FILES.contains(&name.as_str()) {
            return refuse(&format!("a directory that holds {name} besides a Zarr array"));
        }
    }
    Ok(())
}

pub(in crate::io) fn targets(
    path: &Path,
    contents: &crate::io::Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    contents
        .arrays
        .iter()
        .map(|a| {
            Ok(Arc::new(ZarrTarget::new(path, &a.shape, a.dtype, &a.chunk, options)?)
                as Arc<dyn Target>)
        })
        .collect()
}
