//! Copying the pieces of a column into a block, in order or with each row at its own place.

use arrow_array::{Array, ArrayRef, BinaryArray};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder, bit_util};
use bytemuck::cast_slice_mut;

use super::Header;
use crate::kernel::rows::layout::element_bytes;

pub(super) fn put(out: &mut [u8], at: usize, bytes: &[u8]) {
    out[at..][..bytes.len()].copy_from_slice(bytes);
}

pub(super) fn write_bits(pieces: Vec<BooleanBuffer>, places: Option<&[u32]>, out: &mut [u8]) {
    let mut all = BooleanBufferBuilder::new(pieces.iter().map(BooleanBuffer::len).sum());
    pieces.iter().for_each(|piece| all.append_buffer(piece));
    match places {
        None => put(out, 0, all.as_slice()),
        Some(places) => {
            out[..places.len().div_ceil(8)].fill(0);
            all.finish().set_indices().for_each(|row| bit_util::set_bit(out, places[row] as usize));
        }
    }
}

pub(super) fn write_fixed(
    pieces: &[ArrayRef],
    width: usize,
    places: Option<&[u32]>,
    out: &mut [u8],
) {
    fn spread<const WIDTH: usize>(values: &[u8], places: &[u32], out: &mut [u8]) {
        let out = out.as_chunks_mut::<WIDTH>().0;
        for (value, &place) in values.as_chunks().0.iter().zip(places) {
            out[place as usize] = *value;
        }
    }
    let mut row = 0;
    for piece in pieces {
        let values = element_bytes(piece);
        match (places.map(|places| &places[row..]), width) {
            (None, _) => put(out, row * width, &values),
            (Some(places), 1) => spread::<1>(&values, places, out),
            (Some(places), 2) => spread::<2>(&values, places, out),
            (Some(places), 4) => spread::<4>(&values, places, out),
            (Some(places), 8) => spread::<8>(&values, places, out),
            (Some(places), 16) => spread::<16>(&values, places, out),
            (Some(places), _) => spread::<32>(&values, places, out),
        }
        row += piece.len();
    }
}

pub(super) fn write_text(
    pieces: &[BinaryArray],
    places: Option<&[u32]>,
    header: Header,
    out: &mut [u8],
) {
    let (offsets, text) = out.split_at_mut(header.text);
    let offsets: &mut [i32] =
        &mut cast_slice_mut(&mut offsets[header.offsets..])[..=header.entries];
    offsets[0] = 0;
    let Some(places) = places else { return write_text_in_order(pieces, offsets, text) };
    let each = |visit: &mut dyn FnMut(&BinaryArray, &[u32])| {
        pieces.iter().fold(0, |row, piece| {
            visit(piece, &places[row..][..piece.len()]);
            row + piece.len()
        })
    };
    each(&mut |piece, places| {
        for (len, &place) in piece.offsets().lengths().zip(places) {
            offsets[place as usize + 1] = len as i32;
        }
    });
    (1..offsets.len()).for_each(|at| offsets[at] += offsets[at - 1]);
    each(&mut |piece, places| {
        for (row, &place) in places.iter().enumerate() {
            put(text, offsets[place as usize] as usize, piece.value(row));
        }
    });
}

fn write_text_in_order(pieces: &[BinaryArray], offsets: &mut [i32], text: &mut [u8]) {
    let mut row = 0;
    for piece in pieces {
        let (from, start) = (piece.value_offsets(), offsets[row]);
        put(text, start as usize, &piece.values()[from[0] as usize..from[piece.len()] as usize]);
        offsets[row..].iter_mut().zip(from).for_each(|(to, at)| *to = at - from[0] + start);
        row += piece.len();
    }
}
