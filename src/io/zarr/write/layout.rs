//! Turns the elements of one key, which is a chunk or a whole shard, into its name and its bytes.

use std::borrow::Cow;
use std::convert::Infallible;
use std::io::{self, Write};
use std::sync::Arc;

use serde_json::{Value as Json, json};
use zarrs::array::{Array, ArrayMetadata};

use super::documents::Node;
use super::encoder::{Direct, encode_general, general_heap_bytes};
use crate::io::TargetInfo;
use crate::io::encoding::numpy_name;
use crate::io::zarr::compressor::{MAX_BLOSC_BYTES, encoded_bound};
use crate::io::zarr::metadata::{SHARDING, dims, fill_null_complex, list, name_of};
use crate::types::{DType, Dims, Region, Strides, Tuple, check_shape, row_major_strides, volume};

/// An offset and a length in a shard's index, 64 bits each.
const ENTRY_BYTES: usize = 16;
/// Above the header and checksum of any chunk that is encoded directly.
const FRAME_BYTES: usize = 80;

pub(super) struct Layout {
    array: Array<()>,
    pub(super) dtype: DType,
    /// The shape of what one key holds.
    pub(super) key_shape: Dims,
    method: Method,
}

enum Method {
    Direct(Direct),
    /// Chunks of this shape, then their index.
    Shard {
        chunk: Dims,
        chunks: Direct,
        index: Direct,
    },
    General,
}

impl Layout {
    /// The error is a cause for a message.
    pub(super) fn new(node: &Node) -> Result<Self, String> {
        let (mut node, shape) = (node.clone(), node.shape().ok_or("the shape is malformed")?);
        let name = match node.document["dtype"].as_str() {
            Some(typestr) => numpy_name(typestr),
            None => name_of(&node.document["data_type"]).into(),
        };
        let dtype = DType::from_name(&name).ok_or_else(|| format!("cannot write dtype {name}"))?;
        let is_regular = node.v2 || name_of(&node.document["chunk_grid"]) == "regular";
        let pointer = if node.v2 { "/chunks" } else { "/chunk_grid/configuration/chunk_shape" };
        let key_shape = node.document.pointer(pointer).and_then(dims);
        let key_shape = key_shape.filter(|it| is_regular && it.len() == shape.len());
        let key_shape = key_shape.ok_or("only regular chunk grids are supported")?;
        check_shape(&shape).and(check_shape(&key_shape)).map_err(|error| error.to_string())?;
        if volume(&key_shape).saturating_mul(dtype.size()) > MAX_BLOSC_BYTES {
            let chunk = Tuple(&key_shape);
            return Err(format!(
                "chunks of shape {chunk} are past the limit of 2 GiB; rechunk first"
            ));
        }
        // zarrs has no use for the shape here, and so need not accept an empty one.
        node.document["shape"] = json!(key_shape[..]);
        fill_null_complex(&mut node.document);
        let metadata = match node.v2 {
            true => serde_json::from_str(&node.text()).map(ArrayMetadata::V2),
            false => serde_json::from_str(&node.text()).map(ArrayMetadata::V3),
        };
        let metadata = metadata.map_err(|error| format!("malformed metadata: {error}"))?;
        let array = Array::new_with_metadata(Arc::new(()), "/", metadata)
            .map_err(|error| format!("cannot encode its chunks: {error}"))?;
        let method = Method::of(&node, &key_shape, dtype.size()).unwrap_or(Method::General);
        Ok(Self { array, dtype, key_shape, method })
    }

    /// The target for whole keys of an array of `shape`.
    pub(super) fn info(&self, name: &str, shape: &[usize]) -> TargetInfo {
        let bytes = volume(&self.key_shape) * self.dtype.size();
        let is_ragged = shape.iter().zip(&self.key_shape).any(|(len, n)| len % n != 0);
        let padded = if is_ragged { bytes } else { 0 };
        let (scratch_bytes, heap_bytes) = match &self.method {
            Method::Direct(direct) if direct.is_plain() => (padded, 0),
            Method::Direct(direct) => (padded + encoded_bound(bytes), direct.heap_bytes(bytes)),
            Method::Shard { chunk, chunks, .. } => {
                let inner = volume(chunk) * self.dtype.size();
                let frames = bytes / inner * (2 * ENTRY_BYTES + FRAME_BYTES);
                (inner + encoded_bound(bytes) + frames, chunks.heap_bytes(inner))
            }
            Method::General => (padded, general_heap_bytes(bytes)),
        };
        let (name, chunk) = (name.into(), Some(self.key_shape.clone()));
        TargetInfo { name, chunk, offset: Dims::new(), is_remote: false, scratch_bytes, heap_bytes }
    }

    /// The key that holds the element at `index`.
    pub(super) fn key(&self, index: &[usize]) -> String {
        let position = index.iter().zip(&self.key_shape).map(|(at, len)| (at / len) as u64);
        self.array.chunk_key_encoding().encode(&position.collect::<Vec<_>>()).as_str().into()
    }

    /// Encodes a key whose first `len` elements along each axis are `data`. The rest is fill.
    pub(super) fn encode<'a>(
        &self,
        len: &[usize],
        data: &'a [u8],
        scratch: &'a mut [u8],
    ) -> io::Result<Cow<'a, [u8]>> {
        let whole = Region::whole(len);
        let (chunk, room) = match &self.method {
            Method::Shard { chunk, chunks, index } => {
                return self
                    .encode_shard(chunk, (chunks, index), &whole, data, scratch)
                    .map(Cow::from);
            }
            _ if *len == self.key_shape[..] => {
                (&data[..whole.volume() * self.dtype.size()], scratch)
            }
            _ => self.gather(&self.key_shape, &whole, len, data, scratch),
        };
        match &self.method {
            Method::Direct(direct) if direct.is_plain() => Ok(chunk.into()),
            Method::Direct(direct) => direct.encode(chunk, room).map(|len| room[..len].into()),
            _ => encode_general(&self.array, &self.key_shape, chunk),
        }
    }

    fn encode_shard<'a>(
        &self,
        chunk: &[usize],
        (chunks, index): (&Direct, &Direct),
        held: &Region,
        data: &[u8],
        scratch: &'a mut [u8],
    ) -> io::Result<&'a [u8]> {
        let count = volume(&self.key_shape) / volume(chunk);
        let (entries, scratch) = scratch.split_at_mut(count * ENTRY_BYTES);
        let (gathered, out) = scratch.split_at_mut(volume(chunk) * self.dtype.size());
        // All ones marks a chunk that lies wholly outside the array.
        entries.fill(u8::MAX);
        let mut end = 0;
        let encode = |part: &Region| {
            let (elements, _) = self.gather(chunk, part, &held.len, data, gathered);
            let len = chunks.encode(elements, &mut out[end..])?;
            let number = (0..chunk.len()).fold(0, |number, axis| {
                number * (self.key_shape[axis] / chunk[axis]) + part.start[axis] / chunk[axis]
            });
            let entry = [end as u64, len as u64].map(u64::to_ne_bytes);
            end += len;
            (&mut entries[number * ENTRY_BYTES..]).write_all(entry.as_flattened())
        };
        held.split(|axis, start| start + chunk[axis], encode)?;
        end += index.encode(entries, &mut out[end..])?;
        Ok(&out[..end])
    }

    /// Makes a chunk at the front of `scratch` from `part` of `data`, whose shape is `shape`, and
    /// from the fill value. It also gives the rest of `scratch`.
    fn gather<'a>(
        &self,
        chunk: &[usize],
        part: &Region,
        shape: &[usize],
        data: &[u8],
        scratch: &'a mut [u8],
    ) -> (&'a [u8], &'a mut [u8]) {
        let size = self.dtype.size();
        let (out, rest) = scratch.split_at_mut(volume(chunk) * size);
        if part.len[..] != *chunk {
            match self.array.fill_value().as_ne_bytes() {
                fill if fill.iter().all(|&byte| byte == 0) => out.fill(0),
                fill => out.chunks_exact_mut(size).for_each(|it| it.copy_from_slice(fill)),
            }
        }
        let (from, to) = (row_major_strides(shape), row_major_strides(chunk));
        copy_box(
            &part.len,
            size,
            (&data[position(&part.start, &from) * size..], &from),
            (out, &to),
        );
        (out, rest)
    }
}

impl Method {
    fn of(node: &Node, key_shape: &[usize], size: usize) -> Option<Self> {
        let document = &node.document;
        if node.v2 {
            let is_big = document["dtype"].as_str()?.starts_with('>');
            let endian = if is_big { "big" } else { "little" };
            let mut codecs = vec![json!({"name": "bytes", "configuration": {"endian": endian}})];
            let compressor = Some(&document["compressor"]).filter(|it| !it.is_null());
            codecs.extend(compressor.map(|it| json!({"name": it["id"], "configuration": it})));
            let is_simple = document["order"] == "C" && list(&document["filters"]).is_empty();
            return Direct::parse(&codecs, size).filter(|_| is_simple).map(Self::Direct);
        }
        let configuration: &Json = match list(&document["codecs"]) {
            [shard] if name_of(shard) == SHARDING => &shard["configuration"],
            codecs => return Direct::parse(codecs, size).map(Self::Direct),
        };
        let divides = |chunk: &Dims| {
            chunk.len() == key_shape.len()
                && key_shape.iter().zip(chunk).all(|(outer, &inner)| outer.is_multiple_of(inner))
        };
        let chunk = dims(&configuration["chunk_shape"]).filter(divides)?;
        let chunks = Direct::parse(list(&configuration["codecs"]), size)?;
        let index = Direct::parse(list(&configuration["index_codecs"]), size_of::<u64>())?;
        (configuration["index_location"] != "start").then_some(Self::Shard { chunk, chunks, index })
    }
}

/// How many elements into a buffer `index` lies.
pub(super) fn position(index: &[usize], strides: &[isize]) -> usize {
    index.iter().zip(strides).map(|(at, &stride)| at * stride as usize).sum()
}

/// Copies a box of elements of `size` bytes between the fronts of two buffers, each with its
/// strides, which are not negative.
pub(super) fn copy_box(
    len: &[usize],
    size: usize,
    (from, from_strides): (&[u8], &Strides),
    (to, to_strides): (&mut [u8], &Strides),
) {
    let (mut outer, mut run) = (len.len(), 1);
    while outer > 0 && [from_strides[outer - 1], to_strides[outer - 1]] == [run as isize; 2] {
        outer -= 1;
        run *= len[outer];
    }
    // The innermost axis that is left is stepped here, where `split` would cost more than the copy.
    let inner = outer.checked_sub(1);
    let (count, from_step, to_step) = inner.map_or((1, 0, 0), |axis| {
        (len[axis], from_strides[axis] as usize, to_strides[axis] as usize)
    });
    let copy = |rows: &Region| {
        let (source, target) =
            (position(&rows.start, from_strides), position(&rows.start, to_strides));
        for row in 0..count {
            let elements = &from[(source + row * from_step) * size..][..run * size];
            to[(target + row * to_step) * size..][..run * size].copy_from_slice(elements);
        }
        Ok::<_, Infallible>(())
    };
    let Ok(()) = Region::whole(&len[..inner.unwrap_or(0)]).split(|_, start| start + 1, copy);
}
