//! Lists where the chunks of a dataset are stored, which rust-hdf5 does not tell.
//!
//! Like the walk over the groups, it is put together from rust-hdf5's parsers of single structures.

use rust_hdf5::format::btree_v1::ChunkBTreeV1Node;
use rust_hdf5::format::chunk_index::btree_v2::{Bt2Header, collect_btree_v2_records};
use rust_hdf5::format::chunk_index::extensible_array::{
    EaGeometry, ExtensibleArrayHeader, ExtensibleArraySuperBlock,
};
use rust_hdf5::format::chunk_index::fixed_array::{FixedArrayHeader, FixedArrayPagedPrefix};
use rust_hdf5::format::messages::data_layout::{ChunkIndexType, DataLayoutMessage as Layout};
use rust_hdf5::format::{BlockReader, FormatResult};

use super::objects::{PREFIX_BYTES, RawFile, corrupt, number};

/// The signature, the version and the class that start a block of an array index.
const LEAD_BYTES: u64 = 6;
/// Of a checksum, and of the mask of filters that a chunk skipped.
const WORD_BYTES: usize = 4;

/// Which chunk an entry stands for.
pub(super) enum Key<'a> {
    /// Its position in the grid of chunks.
    Position(&'a [u64]),
    /// Its number in an index that is an array.
    Number(u64),
}

struct Walk<'a> {
    raw: &'a mut RawFile,
    /// Of a chunk with no filters.
    chunk_bytes: u64,
    visit: &'a mut dyn FnMut(Key, u64, u64),
}

/// Visits each stored chunk with its address and its size. A dataset with no index, because it has
/// one chunk or had all from the start, has none to visit.
pub(super) fn for_each_chunk(
    raw: &mut RawFile,
    layout: &Layout,
    visit: &mut dyn FnMut(Key, u64, u64),
) -> FormatResult<()> {
    let (lengths, address, kind) = match layout {
        Layout::ChunkedV3 { chunk_dims, b_tree_address } => (chunk_dims, *b_tree_address, None),
        Layout::ChunkedV4 { chunk_dims, index_address, index_type, .. } => {
            (chunk_dims, *index_address, Some(index_type))
        }
        _ => return Ok(()),
    };
    // The last length is that of an element.
    let (Some((_, chunk)), true) = (lengths.split_last(), raw.holds(address, 1)) else {
        return Ok(());
    };
    let chunk_bytes = lengths.iter().fold(1u64, |bytes, &len| bytes.saturating_mul(len));
    let mut walk = Walk { raw, chunk_bytes, visit };
    match kind {
        None => walk.old_tree(address, chunk),
        Some(ChunkIndexType::BTreeV2) => walk.new_tree(address, chunk.len()),
        Some(ChunkIndexType::FixedArray) => walk.fixed_array(address),
        Some(ChunkIndexType::ExtensibleArray) => walk.extensible_array(address),
        Some(_) => Ok(()),
    }
}

impl Walk<'_> {
    fn address_bytes(&self) -> usize {
        self.raw.context.sizeof_addr.into()
    }

    fn found(&mut self, key: Key, address: u64, size: u64) {
        if self.raw.holds(address, size) {
            (self.visit)(key, address, size);
        }
    }

    /// An entry is an address and, if there are filters, a size and a mask.
    fn entry(&mut self, key: Key, entry: &[u8]) -> FormatResult<()> {
        let wide = self.address_bytes();
        let size = match entry.len().checked_sub(wide + WORD_BYTES) {
            Some(width) => number(entry, wide, width)?,
            None => self.chunk_bytes,
        };
        number(entry, 0, wide).map(|address| self.found(key, address, size))
    }

    /// The `count` entries of `width` bytes at `address`, which are numbered from `first`.
    fn entries(&mut self, address: u64, first: u64, count: u64, width: u8) -> FormatResult<()> {
        let block = self.raw.read_once(address, count.saturating_mul(width.into()))?;
        let mut entries = (first..).zip(block.chunks_exact(width.max(1).into()));
        entries.try_for_each(|(number, entry)| self.entry(Key::Number(number), entry))
    }

    fn old_tree(&mut self, root: u64, chunk: &[u64]) -> FormatResult<()> {
        // A size and a mask, an offset for each axis and for the element, and a child.
        let entry_bytes = ((chunk.len() + 3) * size_of::<u64>()) as u64;
        let mut nodes = vec![root];
        while let Some(address) = nodes.pop() {
            let entries = number(&self.raw.read_block(address, PREFIX_BYTES)?, 6, 2)?;
            let block = self.raw.read_once(address, PREFIX_BYTES + (entries + 1) * entry_bytes)?;
            let node = ChunkBTreeV1Node::decode(
                &block,
                self.address_bytes(),
                chunk.len(),
                entries as u16,
            )?;
            if node.level > 0 {
                nodes.extend(node.children);
                continue;
            }
            for (key, child) in node.keys.iter().zip(node.children) {
                let position = key.offsets.iter().zip(chunk).map(|(at, &len)| at / len.max(1));
                self.found(Key::Position(&Vec::from_iter(position)), child, key.chunk_size.into());
            }
        }
        Ok(())
    }

    fn new_tree(&mut self, address: u64, rank: usize) -> FormatResult<()> {
        let context = self.raw.context;
        let header = Bt2Header::decode(&self.raw.read_block(address, PREFIX_BYTES)?, &context)?;
        let records = collect_btree_v2_records(&header, &context, self.raw)?;
        for record in records.chunks_exact(header.record_size.max(1).into()) {
            let width = record.len().checked_sub(rank * size_of::<u64>());
            let (entry, position) =
                record.split_at(width.ok_or_else(|| corrupt("a short record"))?);
            let position = position.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
            self.entry(Key::Position(&Vec::from_iter(position)), entry)?;
        }
        Ok(())
    }

    fn fixed_array(&mut self, address: u64) -> FormatResult<()> {
        let context = self.raw.context;
        let header =
            FixedArrayHeader::decode(&self.raw.read_block(address, PREFIX_BYTES)?, &context)?;
        let (block, count, width) = (header.data_blk_addr, header.num_elmts, header.element_size);
        if !self.raw.holds(block, 1) {
            return Ok(());
        }
        if !header.is_paged() {
            return self.entries(block + LEAD_BYTES + self.address_bytes() as u64, 0, count, width);
        }
        let (pages, page_len) = (header.npages(), header.dblk_page_nelmts());
        let prefix = self.raw.read_block(block, PREFIX_BYTES + pages / 8)?;
        let prefix = FixedArrayPagedPrefix::decode(&prefix, &context, pages)?;
        for page in (0..pages).filter(|&page| prefix.page_initialized(page as usize)) {
            let at = block
                + prefix.prefix_size as u64
                + page * (page_len * u64::from(width) + WORD_BYTES as u64);
            self.entries(at, page * page_len, page_len.min(count - page * page_len), width)?;
        }
        Ok(())
    }

    fn extensible_array(&mut self, address: u64) -> FormatResult<()> {
        let (context, wide) = (self.raw.context, self.address_bytes());
        let header =
            ExtensibleArrayHeader::decode(&self.raw.read_block(address, PREFIX_BYTES)?, &context)?;
        let (bits, width, own) =
            (header.max_nelmts_bits, header.raw_elmt_size, header.idx_blk_elmts);
        let geometry = EaGeometry::new(
            own,
            header.data_blk_min_elmts,
            header.sup_blk_min_data_ptrs,
            bits,
            header.max_dblk_page_nelmts_bits,
        )?;
        if !self.raw.holds(header.idx_blk_addr, 1) {
            return Ok(());
        }
        // The index block has the first entries, then the first data blocks, then the super blocks.
        let at = header.idx_blk_addr + LEAD_BYTES + wide as u64;
        self.entries(at, 0, own.into(), width)?;
        let len = (geometry.ndblk_addrs() + geometry.nsblk_addrs()) * wide;
        let links = self.raw.read_block(at + u64::from(own) * u64::from(width), len as u64)?;
        let mut links = links.chunks_exact(wide).flat_map(|link| number(link, 0, wide));
        let prefix = geometry.dblk_prefix_size(context.sizeof_addr, bits);

        for (level, info) in geometry.sblk().iter().enumerate() {
            let (blocks, written) = if level < geometry.iblock_nsblks() {
                (Vec::from_iter(links.by_ref().take(info.ndblks as usize)), Vec::new())
            } else if let Some(at) = links.next().filter(|&at| self.raw.holds(at, 1)) {
                let block =
                    self.raw.read_once(at, geometry.sblk_size(level, context.sizeof_addr, bits))?;
                let flags = geometry.sblk_page_init_len(level) as usize;
                let block = ExtensibleArraySuperBlock::decode(
                    &block,
                    &context,
                    bits,
                    info.ndblks as usize,
                    flags,
                )?;
                (block.dblk_addrs, block.page_init)
            } else {
                continue;
            };
            let (pages, page_len) = (geometry.npages(level), geometry.dblk_page_nelmts());
            for (place, block) in (0..).zip(blocks) {
                let first = u64::from(own) + info.start_idx + place * info.dblk_nelmts;
                if !self.raw.holds(
                    block,
                    geometry.dblk_size(level, context.sizeof_addr, bits, width.into()),
                ) {
                    continue;
                }
                if pages == 0 {
                    self.entries(
                        block + prefix - WORD_BYTES as u64,
                        first,
                        info.dblk_nelmts,
                        width,
                    )?;
                }
                let is_written = |page: &u64| {
                    let bit = (place * pages + page) as usize;
                    written.get(bit / 8).is_some_and(|byte| byte & 0x80 >> (bit % 8) != 0)
                };
                for page in (0..pages).filter(is_written) {
                    let at = block + prefix + page * geometry.dblk_page_size(width.into());
                    self.entries(at, first + page * page_len, page_len, width)?;
                }
            }
        }
        Ok(())
    }
}
