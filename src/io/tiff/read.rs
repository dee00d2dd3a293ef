//! Reads the planes of a series: by ranges if they are plain, and otherwise a strip or a tile at a time.
//!
//! The crate's decoder reaches a page only through those before it, and it interprets colours: it
//! inverts some, drops extra samples and refuses palettes. So each strip or tile is given to it as a
//! grey image of its own, behind a header made in memory.

use std::fs::File;
use std::io::Cursor;
use std::sync::Arc;

use tiff::TiffResult;
use tiff::decoder::{Decoder, Limits};
use tiff::tags::Tag;

use super::failure;
use super::page::Part;
use super::series::Series;
use crate::io::container::{chunk_bytes, contain_panic};
use crate::io::encoding::Encoding;
use crate::io::handles::Handle;
use crate::io::input::{invalid, malformed, read_error};
use crate::io::plain::{Order, PlainSource};
use crate::io::runs::Dense;
use crate::io::{Access, Loaded, Source, SourceInfo, os};
use crate::types::{Region, Result, row_major_strides, volume};

const HEADER_TAGS: usize = 10;
/// The file's header, and a directory: its count, its entries, and the link to the next.
const HEADER_BYTES: usize = 8 + 2 + 12 * HEADER_TAGS + 4;
/// What a codec allocates besides a window of at most its output: tables and input buffers.
const CODEC_BYTES: usize = 512 << 10;

struct Planes {
    info: SourceInfo,
    file: Arc<Handle>,
    series: Arc<Series>,
    encoding: Encoding,
}

pub(super) fn source(
    name: String,
    file: &Arc<Handle>,
    series: &Arc<Series>,
) -> Result<Arc<dyn Source>> {
    let (layout, file, chunk) = (&series.layout, Arc::clone(file), series.chunk());
    let encoding = layout.obstacle().map_or_else(|| Encoding::named(&layout.dtype()), Err);
    let mut encoding = encoding.map_err(|cause| malformed(&name, cause))?;
    if series.is_plain {
        encoding = encoding.big_endian(layout.is_big_endian);
    }
    if let Some(start) = series.start() {
        let first = move || Ok((file.get()? as _, start));
        return Ok(Arc::new(PlainSource::new(
            name,
            &series.shape,
            encoding,
            Order::RowMajor,
            first,
        )));
    }
    let (dtype, shape, access) =
        (encoding.dtype, series.shape.clone(), Access::Ranges { column_major: false });
    let mut info = SourceInfo {
        name,
        dtype,
        shape,
        chunk,
        access,
        is_remote: false,
        scratch_bytes: 0,
        heap_bytes: 0,
    };
    if !series.is_plain {
        let [rows, columns] = series.chunk_in_plane();
        let decoded = chunk_bytes(&[rows, columns, layout.samples], dtype.size());
        let stored = series.parts.iter().map(|part| part.bytes).max().unwrap_or(0);
        let sizes = decoded
            .and_then(|decoded| Ok((decoded, chunk_bytes(&[stored as usize + HEADER_BYTES], 1)?)));
        let (decoded, stored) = sizes.map_err(|cause| malformed(&info.name, cause))?;
        (info.access, info.scratch_bytes, info.heap_bytes) =
            (Access::Chunks, stored, 2 * decoded + CODEC_BYTES);
    }
    Ok(Arc::new(Planes { info, file, series: Arc::clone(series), encoding }))
}

impl Source for Planes {
    fn info(&self) -> &SourceInfo {
        &self.info
    }

    fn read(&self, region: &Region, out: &mut [u8], scratch: &mut [u8]) -> Result<Loaded> {
        let (series, layout, file) = (&self.series, &self.series.layout, self.file.get()?);
        let plane = (0..series.leading)
            .fold(0, |flat, axis| flat * series.shape[axis] + region.start[axis]);
        let parts = &series.parts[plane * layout.parts_in_plane()..];
        if series.is_plain {
            let mut within = region.clone();
            within.start[..series.leading].fill(0);
            let dense =
                Dense { offset: parts[0].offset, shape: &self.info.chunk, column_major: false };
            return dense
                .read(&file, self.encoding, &within, out)
                .map_err(|error| read_error(&self.info.name, error));
        }
        let [rows, columns, _] =
            series.inner.map(|axis| axis.map_or(0..1, |axis| region.range(axis)));
        let (row_len, mut bytes_read) = (volume(&self.info.chunk) / series.chunk_in_plane()[0], 0);
        for row in rows.clone().step_by(layout.part[0]) {
            let number = row / layout.part[0] * layout.across() + columns.start / layout.part[1];
            let (count, row_bytes) =
                (layout.part[0].min(rows.end - row), row_len * self.info.dtype.size());
            let out = &mut out[(row - rows.start) * row_bytes..][..count * row_bytes];
            let place = format_args!("{}, plane {plane}, strip or tile {number}", self.info.name);
            contain_panic(place, || {
                self.decode(&file, parts[number], count, out, scratch)
                    .map_err(|error| failure(place, error))
            })?;
            bytes_read += parts[number].bytes as usize;
        }
        Ok(Loaded { strides: row_major_strides(&self.info.chunk), bytes_read })
    }
}

impl Planes {
    /// Fills `out` with the first `rows` of a strip or a tile.
    fn decode(
        &self,
        file: &File,
        part: Part,
        rows: usize,
        out: &mut [u8],
        scratch: &mut [u8],
    ) -> TiffResult<()> {
        let layout = &self.series.layout;
        if part.bytes == 0 {
            out.fill(0);
            return Ok(());
        }
        let image = &mut scratch[..HEADER_BYTES + part.bytes as usize];
        image[..HEADER_BYTES].copy_from_slice(&self.header(rows, part.bytes));
        os::read_at(file, &mut image[HEADER_BYTES..], part.offset)?;
        let mut decoder = Decoder::new(Cursor::new(&*image))?.with_limits(Limits::unlimited());
        // The decoder reads memory, so no error of its is the operating system's.
        let mut decode = |to: &mut [u8]| decoder.read_chunk_bytes(0, to).map_err(invalid);
        let row_len = out.len() / self.info.dtype.size() / rows;
        if layout.bits >= 8 && row_len == layout.part[1] * layout.samples {
            decode(&mut out[..layout.bytes(rows)])?;
        } else {
            // Rows of single bits, or of tiles that are wider than an image of one column.
            let mut stored = vec![0; layout.bytes(rows)];
            decode(&mut stored)?;
            let rows = out.chunks_exact_mut(row_len * self.encoding.size());
            for (out, stored) in rows.zip(stored.chunks_exact(layout.bytes(1))) {
                match layout.bits {
                    1 => {
                        (0..row_len).for_each(|bit| out[bit] = stored[bit / 8] >> (7 - bit % 8) & 1)
                    }
                    _ => out.copy_from_slice(&stored[..out.len()]),
                }
            }
        }
        self.encoding.decode(out, rows * row_len);
        Ok(())
    }

    /// What makes a file of `bytes` that hold `rows` of a strip or a tile.
    fn header(&self, rows: usize, bytes: u64) -> Vec<u8> {
        const LONG: u16 = 4;
        const BLACK_IS_ZERO: u32 = 1;
        let layout = &self.series.layout;
        let tags: [(Tag, u32); HEADER_TAGS] = [
            (Tag::ImageWidth, layout.part[1] as u32),
            (Tag::ImageLength, rows as u32),
            (Tag::BitsPerSample, layout.bits.into()),
            (Tag::Compression, layout.compression.into()),
            (Tag::PhotometricInterpretation, BLACK_IS_ZERO),
            (Tag::StripOffsets, HEADER_BYTES as u32),
            (Tag::SamplesPerPixel, layout.samples as u32),
            (Tag::StripByteCounts, bytes as u32),
            (Tag::Predictor, layout.predictor.into()),
            (Tag::SampleFormat, layout.sample_format.into()),
        ];
        let is_big = layout.is_big_endian;
        let short = |value: u16| if is_big { value.to_be_bytes() } else { value.to_le_bytes() };
        let long = |value: u32| if is_big { value.to_be_bytes() } else { value.to_le_bytes() };
        let mut header = Vec::with_capacity(HEADER_BYTES);
        header.extend(if is_big { b"MM" } else { b"II" });
        header.extend(short(42).into_iter().chain(long(8)).chain(short(HEADER_TAGS as u16)));
        for (tag, value) in tags {
            header.extend([short(tag.to_u16()), short(LONG)].as_flattened());
            header.extend([long(1), long(value)].as_flattened());
        }
        header.extend(long(0));
        header
    }
}
