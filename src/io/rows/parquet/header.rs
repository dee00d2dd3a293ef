//! Page headers and offset indexes, which are in Thrift's compact protocol. The parquet crate keeps its
//! own parser of them private.
//!
//! `None` means that the bytes end early or are malformed. Field numbers are those of `parquet.thrift`.

use parquet::file::page_index::offset_index::PageLocation;

/// Far deeper than any structure of the format.
const MAX_DEPTH: usize = 16;
const BINARY: u8 = 8;
const LIST: u8 = 9;
const STRUCT: u8 = 12;

pub(super) const PLAIN: i64 = 0;
pub(super) const PLAIN_DICTIONARY: i64 = 2;
pub(super) const RLE: i64 = 3;
pub(super) const RLE_DICTIONARY: i64 = 8;

#[derive(Clone, Copy)]
pub(super) struct Header {
    pub(super) kind: PageKind,
    /// The bytes of the header itself.
    pub(super) len: usize,
    pub(super) stored_bytes: usize,
    pub(super) plain_bytes: usize,
    pub(super) checksum: Option<u32>,
    /// Nulls included.
    pub(super) values: usize,
    pub(super) encoding: i64,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum PageKind {
    Dictionary,
    /// With the encodings of its levels, which are compressed with its values.
    Data {
        repetition: i64,
        definition: i64,
    },
    /// With the bytes of its levels, which are not compressed.
    DataV2 {
        repetition: usize,
        definition: usize,
        is_compressed: bool,
    },
    Other,
}

impl Header {
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        let (mut input, mut inner) = (Thrift(bytes), Numbers::default());
        let outer = input.structure(&mut |input, id, kind| match (id, kind) {
            (5 | 7 | 8, STRUCT) => input.numbers(0).map(|numbers| inner = numbers),
            _ => input.skip(kind, 0),
        })?;
        let size = |number: Option<i64>| usize::try_from(i32::try_from(number?).ok()?).ok();
        let (kind, values, encoding) = match outer[1]? {
            0 => {
                let kind = PageKind::Data { definition: inner[3]?, repetition: inner[4]? };
                (kind, size(inner[1])?, inner[2]?)
            }
            2 => (PageKind::Dictionary, size(inner[1])?, inner[2]?),
            3 => {
                let (definition, repetition) = (size(inner[5])?, size(inner[6])?);
                let is_compressed = inner[7] != Some(0);
                let kind = PageKind::DataV2 { repetition, definition, is_compressed };
                (kind, size(inner[1])?, inner[4]?)
            }
            _ => (PageKind::Other, 0, PLAIN),
        };
        Some(Self {
            kind,
            len: bytes.len() - input.0.len(),
            plain_bytes: size(outer[2])?,
            stored_bytes: size(outer[3])?,
            checksum: outer[4].map(|checksum| checksum as u32),
            values,
            encoding,
        })
    }

    pub(super) fn is_data(&self) -> bool {
        matches!(self.kind, PageKind::Data { .. } | PageKind::DataV2 { .. })
    }
}

/// The data pages that an offset index lists.
pub(super) fn parse_offset_index(bytes: &[u8]) -> Option<Vec<PageLocation>> {
    let mut pages = Vec::new();
    Thrift(bytes).structure(&mut |input, id, kind| {
        if (id, kind) != (1, LIST) {
            return input.skip(kind, 0);
        }
        for _ in 0..input.list()?.0 {
            let page = input.numbers(0)?;
            let compressed_page_size = page[2]?.try_into().ok()?;
            pages.push(PageLocation {
                offset: page[1]?,
                compressed_page_size,
                first_row_index: page[3]?,
            });
        }
        Some(())
    })?;
    Some(pages)
}

/// How many groups lie around the deepest column of a footer's schema, as far as that can be read.
pub(super) fn schema_depth(footer: &[u8]) -> usize {
    // The children that each open group still lacks.
    let (mut open, mut deepest) = (Vec::new(), 0);
    Thrift(footer).structure(&mut |input, id, kind| {
        if (id, kind) != (2, LIST) {
            return input.skip(kind, 0);
        }
        for _ in 0..input.list()?.0 {
            while open.pop_if(|lacking| *lacking == 0).is_some() {}
            open.last_mut().into_iter().for_each(|lacking| *lacking -= 1);
            open.extend(input.numbers(0)?[5].filter(|&children| children > 0));
            deepest = deepest.max(open.len());
        }
        // The rest is not needed.
        None
    });
    deepest
}

/// A footer without the pairs of metadata that are not text, which some writers let users store and the
/// parquet crate refuses.
pub(super) fn without_odd_pairs(footer: &[u8]) -> Option<Vec<u8>> {
    let mut mended = None;
    Thrift(footer).structure(&mut |input, id, kind| {
        if (id, kind) != (5, LIST) {
            return input.skip(kind, 0);
        }
        let (before, mut kept) = (&footer[..footer.len() - input.0.len()], Vec::new());
        for _ in 0..input.list()?.0 {
            let (start, mut is_text) = (input.0, true);
            let numbers = input.structure(&mut |input, _, kind| {
                let mut field = input.0;
                input.skip(kind, 0)?;
                let len = varint(&mut field).filter(|_| kind == BINARY);
                is_text &= len.is_some_and(|len| str::from_utf8(&field[..len as usize]).is_ok());
                Some(())
            })?;
            let is_kept = is_text && numbers == Numbers::default();
            kept.extend(is_kept.then_some(&start[..start.len() - input.0.len()]));
        }
        // The long form of a list's head, with a count of 28 bits.
        let count = [0, 7, 14, 21]
            .map(|shift| (kept.len() >> shift) as u8 & 0x7f | u8::from(shift < 21) << 7);
        mended = Some([before, &[0xf0 | STRUCT], &count, &kept.concat(), input.0].concat());
        Some(())
    })?;
    mended
}

/// Takes an unsigned LEB128 number from the front of `bytes`.
pub(super) fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *bytes.split_off_first()?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}

/// The integer and boolean fields of a structure, by their numbers.
type Numbers = [Option<i64>; 8];

struct Thrift<'a>(&'a [u8]);

impl Thrift<'_> {
    /// `other` must consume each field that is no integer or boolean, given its number and kind.
    fn structure(
        &mut self,
        other: &mut dyn FnMut(&mut Self, i64, u8) -> Option<()>,
    ) -> Option<Numbers> {
        let (mut numbers, mut id) = (Numbers::default(), 0i64);
        loop {
            let byte = *self.0.split_off_first()?;
            id = match byte >> 4 {
                _ if byte == 0 => return Some(numbers),
                0 => self.integer()?,
                step => id.checked_add(step.into())?,
            };
            let number = match byte & 15 {
                kind @ (1 | 2) => i64::from(kind == 1),
                4..=6 => self.integer()?,
                kind => {
                    other(self, id, kind)?;
                    continue;
                }
            };
            if let Some(slot) = numbers.get_mut(id as usize) {
                *slot = Some(number);
            }
        }
    }

    fn numbers(&mut self, depth: usize) -> Option<Numbers> {
        self.structure(&mut |input, _, kind| input.skip(kind, depth + 1))
    }

    fn integer(&mut self) -> Option<i64> {
        varint(&mut self.0).map(|zigzag| (zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }

    /// The number of its items, and their kind.
    fn list(&mut self) -> Option<(u64, u8)> {
        let byte = *self.0.split_off_first()?;
        Some((if byte >> 4 == 15 { varint(&mut self.0)? } else { (byte >> 4).into() }, byte & 15))
    }

    fn skip(&mut self, kind: u8, depth: usize) -> Option<()> {
        let len = match kind {
            _ if depth > MAX_DEPTH => return None,
            1..=3 => 1,
            4..=6 => return self.integer().map(drop),
            7 => 8,
            BINARY => varint(&mut self.0)? as usize,
            LIST | 10 => {
                let (count, kind) = self.list()?;
                return (0..count).try_for_each(|_| self.skip(kind, depth + 1));
            }
            STRUCT => return self.numbers(depth).map(drop),
            _ => return None,
        };
        self.0.split_off(..len).map(drop)
    }
}
