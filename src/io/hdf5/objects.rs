//! Follows `DIMENSION_LIST`, whose references are addresses that rust-hdf5 does not turn into paths.
//!
//! One walk over the groups finds the address of every object. It is put together from rust-hdf5's
//! parsers of single structures, and visits each structure once, so that no loop can trap it.

use std::collections::{HashMap, HashSet};
use std::fs::File;

use rust_hdf5::format::btree_v1::BTreeV1Node;
use rust_hdf5::format::dense_link::read_dense_links;
use rust_hdf5::format::global_heap::{
    GlobalHeapCollection, decode_vlen_reference, vlen_reference_size,
};
use rust_hdf5::format::local_heap::{LocalHeapHeader, local_heap_get_string};
use rust_hdf5::format::messages::continuation::ContinuationMessage;
use rust_hdf5::format::messages::link::{LinkMessage, LinkTarget};
use rust_hdf5::format::messages::link_info::LinkInfoMessage;
use rust_hdf5::format::messages::{
    MSG_LINK, MSG_LINK_INFO, MSG_OBJ_HEADER_CONTINUATION, MSG_SYMBOL_TABLE,
};
use rust_hdf5::format::superblock::{SuperblockV0V1, SuperblockV2V3};
use rust_hdf5::format::symbol_table::SymbolTableNode;
use rust_hdf5::format::{BlockReader, FormatContext, FormatError, FormatResult};

use super::join;
use crate::io::os;

/// Holds a superblock, or the fixed part of any other structure.
pub(super) const PREFIX_BYTES: u64 = 128;
/// Holds one entry of a symbol table or of its B-tree.
const ENTRY_BYTES: u64 = 40;
/// Far above any one structure of a group.
const MAX_BLOCK_BYTES: u64 = 64 << 20;

/// What the walk finds.
#[derive(Default)]
pub(super) struct Objects {
    /// The first path to each address.
    pub(super) paths: HashMap<u64, String>,
    /// The paths of soft and external links.
    pub(super) links: Vec<String>,
}

pub(super) struct RawFile {
    file: File,
    /// Where address 0 is: after the user block.
    base: u64,
    bytes: u64,
    /// The address at which the superblock says that the file ends.
    pub(super) end: u64,
    pub(super) context: FormatContext,
    root: u64,
    visited: HashSet<u64>,
}

impl BlockReader for RawFile {
    /// Gives less at the end of the file.
    fn read_block(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        let at = address.saturating_add(self.base).min(self.bytes);
        let mut block = vec![0; len.min(self.bytes - at).min(MAX_BLOCK_BYTES) as usize];
        os::read_at(&self.file, &mut block, at).map_err(|error| corrupt(&error.to_string()))?;
        Ok(block)
    }
}

impl RawFile {
    pub(super) fn new(file: File, base: u64, bytes: u64) -> FormatResult<Self> {
        let context = FormatContext::default_v3();
        let mut raw = Self { file, base, bytes, end: 0, context, root: 0, visited: HashSet::new() };
        let block = raw.read_block(0, PREFIX_BYTES)?;
        let (sizeof_addr, sizeof_size, root, end) = if number(&block, 8, 1)? < 2 {
            let old = SuperblockV0V1::decode(&block)?;
            let end = old.end_of_file_address.wrapping_sub(old.base_address);
            (
                old.sizeof_offsets,
                old.sizeof_lengths,
                old.root_symbol_table_entry.obj_header_addr,
                end,
            )
        } else {
            let new = SuperblockV2V3::decode(&block)?;
            let end = new.end_of_file_address.wrapping_sub(new.base_address);
            (new.sizeof_offsets, new.sizeof_lengths, new.root_group_object_header_address, end)
        };
        Ok(Self { context: FormatContext { sizeof_addr, sizeof_size }, root, end, ..raw })
    }

    /// Whether these bytes lie inside the file. The undefined address does not.
    pub(super) fn holds(&self, address: u64, len: u64) -> bool {
        address.checked_add(len).is_some_and(|end| end <= self.end)
    }

    /// The address of the first scale of each axis, from the bytes of a `DIMENSION_LIST`.
    pub(super) fn scales(&mut self, list: &[u8]) -> FormatResult<Vec<Option<u64>>> {
        let context = self.context;
        let first = |sequence| {
            let (1.., heap, index) = decode_vlen_reference(sequence, &context)? else {
                return Ok(None);
            };
            let prefix = self.read_block(heap, PREFIX_BYTES)?;
            let len = GlobalHeapCollection::decode_size(&prefix, &context)?;
            let heap = GlobalHeapCollection::decode(&self.read_block(heap, len as u64)?, &context)?;
            let references = heap.0.get_object(index as u16).unwrap_or_default();
            number(references, 0, context.sizeof_addr.into()).map(Some)
        };
        list.chunks_exact(vlen_reference_size(&context)).map(first).collect()
    }

    /// Walks every object but `datasets`, which are known to hold no links.
    pub(super) fn objects(&mut self, datasets: &HashSet<String>) -> FormatResult<Objects> {
        let mut objects = Objects::default();
        let mut groups = vec![(self.root, String::new())];
        objects.paths.insert(self.root, String::new());
        while let Some((group, prefix)) = groups.pop() {
            for (name, address) in self.links(group)? {
                let path = join(&prefix, &name);
                match address {
                    None => objects.links.push(path),
                    // Of two names, the one that is listed wins.
                    Some(address) if datasets.contains(&path) => {
                        objects.paths.insert(address, path);
                    }
                    Some(address) if !objects.paths.contains_key(&address) => {
                        objects.paths.insert(address, path.clone());
                        groups.push((address, path));
                    }
                    Some(_) => {}
                }
            }
        }
        self.visited.clear();
        Ok(objects)
    }

    /// The links of a group, with the address of each hard one.
    fn links(&mut self, group: u64) -> FormatResult<Vec<(String, Option<u64>)>> {
        let (context, mut links) = (self.context, Vec::new());
        for (kind, data) in self.messages(group)? {
            match kind {
                MSG_SYMBOL_TABLE => return self.symbol_table(&data),
                MSG_LINK => links.push(LinkMessage::decode(&data, &context)?.0),
                MSG_LINK_INFO => {
                    let info = LinkInfoMessage::decode(&data, &context)?.0;
                    if info.is_dense() {
                        links.extend(read_dense_links(&info, &context, self)?.whole()?);
                    }
                }
                _ => {}
            }
        }
        let split = |link: LinkMessage| match link.target {
            LinkTarget::Hard { address } => (link.name, Some(address)),
            _ => (link.name, None),
        };
        Ok(links.into_iter().map(split).collect())
    }

    /// The messages of an object header of version 1 or 2, through all its continuations.
    pub(super) fn messages(&mut self, address: u64) -> FormatResult<Vec<(u16, Vec<u8>)>> {
        let prefix = self.read_block(address, PREFIX_BYTES)?;
        let (is_new, flags) = (prefix.starts_with(b"OHDR"), number(&prefix, 5, 1)? as usize);
        let (first, kind_bytes, envelope) = if is_new {
            // Times, attribute limits and creation indices are each there if a flag says so.
            let (at, width) = (6 + (flags >> 5 & 1) * 16 + (flags >> 4 & 1) * 4, 1 << (flags & 3));
            let first = (address + (at + width) as u64, number(&prefix, at, width)?);
            (first, 1, 4 + (flags >> 2 & 1) * 2)
        } else {
            ((address + 16, number(&prefix, 8, 4)?), 2, 8)
        };
        let (mut blocks, mut messages) = (vec![first], Vec::new());
        while let Some((at, len)) = blocks.pop() {
            let block = self.read_once(at, len)?;
            let mut rest = &block[..];
            while rest.len() >= envelope {
                let kind = number(rest, 0, kind_bytes)? as u16;
                let len = number(rest, kind_bytes, 2)? as usize;
                let (data, next) = (rest[envelope..].split_at_checked(len))
                    .ok_or_else(|| corrupt("a message outruns its header"))?;
                if kind == MSG_OBJ_HEADER_CONTINUATION {
                    let more = ContinuationMessage::decode(data, &self.context)?.0;
                    // A signature comes before the messages, and a checksum after them.
                    let frame = if is_new { 4 } else { 0 };
                    let len = more.length.saturating_sub(2 * frame);
                    blocks.push((more.offset.saturating_add(frame), len));
                }
                messages.push((kind, data.to_vec()));
                rest = next;
            }
        }
        Ok(messages)
    }

    /// The links of a group in the oldest format: a B-tree of tables, and a heap of names.
    fn symbol_table(&mut self, message: &[u8]) -> FormatResult<Vec<(String, Option<u64>)>> {
        let (wide, long) = (self.context.sizeof_addr.into(), self.context.sizeof_size.into());
        let heap = self.read_block(number(message, wide, wide)?, PREFIX_BYTES)?;
        let heap = LocalHeapHeader::decode(&heap, wide, long)?;
        let names = self.read_block(heap.data_addr, heap.data_size)?;
        let (mut nodes, mut links) = (vec![number(message, 0, wide)?], Vec::new());
        while let Some(address) = nodes.pop() {
            let entries = number(&self.read_block(address, PREFIX_BYTES)?, 6, 2)?;
            let block = self.read_once(address, PREFIX_BYTES + entries * ENTRY_BYTES)?;
            if block.starts_with(b"TREE") {
                nodes.extend(BTreeV1Node::decode(&block, wide, long, entries as u16)?.children);
                continue;
            }
            for entry in SymbolTableNode::decode(&block, wide, long, entries as u16)?.entries {
                // A soft link has the undefined address, which is all ones.
                let address = Some(entry.obj_header_addr).filter(|&at| at < self.bytes);
                links.push((local_heap_get_string(&names, entry.name_offset)?, address));
            }
        }
        Ok(links)
    }

    pub(super) fn read_once(&mut self, address: u64, len: u64) -> FormatResult<Vec<u8>> {
        match self.visited.insert(address) {
            true => self.read_block(address, len),
            false => Err(corrupt("a group's structures form a loop")),
        }
    }
}

/// The little-endian number of `width` bytes at `at`.
pub(super) fn number(bytes: &[u8], at: usize, width: usize) -> FormatResult<u64> {
    let bytes = bytes.get(at..at + width).ok_or_else(|| corrupt("truncated"))?;
    Ok(bytes.iter().rfold(0, |high, &byte| high << 8 | u64::from(byte)))
}

pub(super) fn corrupt(cause: &str) -> FormatError {
    FormatError::InvalidData(cause.into())
}
