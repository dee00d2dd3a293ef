//! What the directories of a TIFF file say of its pages.

use std::collections::HashSet;
use std::fs::File;
use std::io::BufReader;

use tiff::decoder::{Decoder, IfdDecoder};
use tiff::tags::{ByteOrder, Tag};
use tiff::{TiffError, TiffFormatError, TiffResult};

use crate::io::container::MAX_TEXT_BYTES;
use crate::io::input::invalid;
use crate::types::volume;

pub(super) const UNCOMPRESSED: u16 = 1;
pub(super) const NO_PREDICTOR: u16 = 1;
/// The compressions that can be read.
const CODECS: [(u16, &str); 5] =
    [(5, "lzw"), (8, "deflate"), (32946, "deflate"), (32773, "packbits"), (50000, "zstd")];
/// The bits of `NewSubfileType` for a reduced resolution and for a transparency mask.
const AUXILIARY: u32 = 0b101;
const IMAGE_DEPTH: u16 = 32997;
const YCBCR: u16 = 6;
const YCBCR_SUBSAMPLING: u16 = 530;
/// About one directory with its values. Directories lie apart, so a larger buffer is wasted.
const BUFFER_BYTES: usize = 512;
/// The most strips and tiles in a file, whose places then take 256 MiB.
const MAX_PARTS: usize = 1 << 24;

/// What pages must have in common to be one array.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Layout {
    pub(super) height: usize,
    pub(super) width: usize,
    /// The samples that lie together in a pixel.
    pub(super) samples: usize,
    /// The samples that each have a plane of their own.
    pub(super) planes: usize,
    /// The height and the width of a strip or a tile, neither of them 0.
    pub(super) part: [usize; 2],
    pub(super) bits: u16,
    pub(super) sample_format: u16,
    pub(super) compression: u16,
    pub(super) predictor: u16,
    pub(super) is_big_endian: bool,
    /// Something rare that it uses, and that cannot be read.
    oddity: Option<&'static str>,
}

/// Where a strip or a tile is. One of no bytes holds zeros.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub(super) offset: u64,
    pub(super) bytes: u64,
}

pub(super) struct Page {
    pub(super) layout: Layout,
    /// Plane after plane, each in row-major order.
    pub(super) parts: Vec<Part>,
    pub(super) description: String,
}

impl Layout {
    /// NumPy's name, where it has one.
    pub(super) fn dtype(&self) -> String {
        match (self.sample_format, self.bits) {
            (1, 1) => "bool".into(),
            (1, bits) => format!("uint{bits}"),
            (2, bits) => format!("int{bits}"),
            (3, bits) => format!("float{bits}"),
            (format, bits) => format!("{bits} bits of sample format {format}"),
        }
    }

    fn codec(&self) -> Option<&'static str> {
        CODECS.iter().find(|codec| codec.0 == self.compression).map(|codec| codec.1)
    }

    pub(super) fn codecs(&self) -> Vec<String> {
        let codec =
            self.codec().map_or_else(|| format!("compression {}", self.compression), String::from);
        let predictor = (self.predictor != NO_PREDICTOR).then(|| "predictor".into());
        predictor.into_iter().chain((self.compression != UNCOMPRESSED).then_some(codec)).collect()
    }

    /// Why the pixels cannot be read, apart from their dtype.
    pub(super) fn obstacle(&self) -> Option<String> {
        if self.compression != UNCOMPRESSED && self.codec().is_none() {
            let number = self.compression;
            return Some(format!(
                "compression {number} is not supported; LZW, deflate, PackBits and zstd are"
            ));
        }
        self.oddity.map(|oddity| format!("{oddity} is not supported"))
    }

    pub(super) fn across(&self) -> usize {
        self.width.div_ceil(self.part[1])
    }

    pub(super) fn parts_in_plane(&self) -> usize {
        self.height.div_ceil(self.part[0]).saturating_mul(self.across())
    }

    /// The decoded bytes of `rows` of a strip or a tile.
    pub(super) fn bytes(&self, rows: usize) -> usize {
        volume(&[self.part[1], self.samples, self.bits.into()]).div_ceil(8).saturating_mul(rows)
    }
}

/// The pages that have full resolution.
pub(super) fn read_all(file: &File, file_bytes: u64) -> TiffResult<Vec<Page>> {
    let mut decoder = Decoder::new(BufReader::with_capacity(BUFFER_BYTES, file)).map_err(
        |error| match error {
            // The crate checks the first page before it shows any tag, and knows nothing of depth.
            TiffError::FormatError(TiffFormatError::InconsistentSizesEncountered) => damaged(
                "its first page is damaged, or is a volume (ImageDepth), which is not supported; \
             write a volume as one page a plane",
            ),
            other => other,
        },
    )?;
    let is_big_endian = decoder.byte_order() == ByteOrder::BigEndian;
    let (mut next, mut seen) = (decoder.ifd_pointer(), HashSet::new());
    let (mut pages, mut parts, mut text) = (Vec::new(), 0, 0);
    while let Some(pointer) = next {
        if !seen.insert(pointer.0) {
            return Err(damaged("its pages form a loop"));
        }
        let directory = decoder.read_directory(pointer)?;
        next = directory.next();
        let mut tags = decoder.read_directory_tags(&directory);
        if tags.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.unwrap_or(0) & AUXILIARY != 0 {
            continue;
        }
        let page = read_page(&mut tags, is_big_endian)?;
        if page.parts.iter().any(|part| part.offset.saturating_add(part.bytes) > file_bytes) {
            return Err(damaged(format_args!("truncated in page {}", seen.len() - 1)));
        }
        (parts, text) = (parts + page.parts.len(), text + page.description.len());
        if parts > MAX_PARTS || text > MAX_TEXT_BYTES {
            return Err(damaged(
                "past the limit of 2^24 strips and tiles, or 64 MiB of descriptions",
            ));
        }
        pages.push(page);
    }
    Ok(pages)
}

fn damaged(cause: impl std::fmt::Display) -> TiffError {
    invalid(cause).into()
}

fn read_page(tags: &mut IfdDecoder, is_big_endian: bool) -> TiffResult<Page> {
    let mut oddity = None;
    // Some tags have a value for each sample.
    let mut short = |tag, default: u16| -> TiffResult<u16> {
        let values = tags.find_tag_unsigned_vec::<u16>(tag)?.unwrap_or_default();
        if values.iter().any(|value| *value != values[0]) {
            oddity = Some("a page whose samples differ in type or size");
        }
        Ok(values.first().copied().unwrap_or(default))
    };
    let (bits, sample_format) = (short(Tag::BitsPerSample, 1)?, short(Tag::SampleFormat, 1)?);
    let (compression, predictor) =
        (short(Tag::Compression, UNCOMPRESSED)?, short(Tag::Predictor, NO_PREDICTOR)?);
    let samples = usize::from(short(Tag::SamplesPerPixel, 1)?);
    let (samples, planes) =
        if short(Tag::PlanarConfiguration, 1)? == 2 { (1, samples) } else { (samples, 1) };
    let oddities = [
        (short(Tag::FillOrder, 1)? != 1, "a reversed order of bits"),
        (short(Tag::from_u16_exhaustive(IMAGE_DEPTH), 1)? != 1, "a page with depth"),
        (
            short(Tag::PhotometricInterpretation, 1)? == YCBCR
                && short(Tag::from_u16_exhaustive(YCBCR_SUBSAMPLING), 2)? != 1,
            "subsampled colour",
        ),
    ];
    let oddity = oddities.iter().find(|it| it.0).map(|it| it.1).or(oddity);

    let (height, width) = (tags.get_tag_u32(Tag::ImageLength)?, tags.get_tag_u32(Tag::ImageWidth)?);
    let (part, offsets, counts) = match tags.find_tag_unsigned(Tag::TileWidth)? {
        Some(across) => {
            ([tags.get_tag_u32(Tag::TileLength)?, across], Tag::TileOffsets, Tag::TileByteCounts)
        }
        None => {
            let rows = tags.find_tag_unsigned(Tag::RowsPerStrip)?.unwrap_or(height);
            ([height.min(rows), width], Tag::StripOffsets, Tag::StripByteCounts)
        }
    };
    let (height, width, part) = (height as usize, width as usize, part.map(|len| len as usize));
    if [height, width, part[0], part[1], samples, planes, bits.into()].contains(&0) {
        return Err(damaged("a page, a strip or a tile is empty"));
    }
    let layout = Layout {
        height,
        width,
        samples,
        planes,
        part,
        bits,
        sample_format,
        compression,
        predictor,
        is_big_endian,
        oddity,
    };
    let (offsets, counts) = (tags.get_tag_u64_vec(offsets)?, tags.get_tag_u64_vec(counts)?);
    let wanted = layout.parts_in_plane().saturating_mul(planes);
    if oddity.is_none() && (offsets.len() != wanted || counts.len() != wanted) {
        let found = if offsets.len() == wanted { counts.len() } else { offsets.len() };
        return Err(damaged(format_args!(
            "a page has {found} strips or tiles, but needs {wanted}"
        )));
    }
    let parts =
        offsets.into_iter().zip(counts).map(|(offset, bytes)| Part { offset, bytes }).collect();
    Ok(Page { layout, parts, description: read_description(tags)? })
}

/// ImageJ writes Latin-1, which the crate would refuse as text.
fn read_description(tags: &mut IfdDecoder) -> TiffResult<String> {
    let len = tags.find_entry(Tag::ImageDescription).map_or(0, |entry| entry.count());
    let mut text = vec![0; len.min(MAX_TEXT_BYTES as u64 + 1) as usize];
    tags.find_tag_bytes(Tag::ImageDescription, &mut text, 0)?;
    Ok(String::from_utf8_lossy(&text).into_owned())
}
