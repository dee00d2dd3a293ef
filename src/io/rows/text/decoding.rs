//! Turns text of another encoding into UTF-8, and never a bad sequence into a character.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs::{Decoder, DecoderResult, Encoding};

/// Stands for a bad sequence. It is not UTF-8, so the check of each block finds it, and its line.
const BAD_BYTE: u8 = 0xFF;
/// Enough to amortise a call of the decoder.
const BUFFER_BYTES: usize = 8 << 10;

pub(super) struct Decoded<R> {
    bytes: BufReader<R>,
    /// `None` once the bytes have ended.
    decoder: Option<Decoder>,
    text: io::Cursor<Vec<u8>>,
}

impl<R: Read> Decoded<R> {
    pub(super) fn new(bytes: R, encoding: &'static Encoding) -> Self {
        let decoder = Some(encoding.new_decoder_with_bom_removal());
        Self {
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes),
            decoder,
            text: Default::default(),
        }
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.text.fill_buf()?.is_empty()
            && let Some(decoder) = &mut self.decoder
        {
            let bytes = self.bytes.fill_buf()?;
            self.text.set_position(0);
            let (text, is_last) = (self.text.get_mut(), bytes.is_empty());
            text.resize(BUFFER_BYTES, 0);
            let (outcome, read, written) =
                decoder.decode_to_utf8_without_replacement(bytes, text, is_last);
            self.bytes.consume(read);
            text.truncate(written);
            match outcome {
                DecoderResult::Malformed(..) => text.push(BAD_BYTE),
                DecoderResult::InputEmpty if is_last => self.decoder = None,
                _ => {}
            }
        }
        self.text.read(buffer)
    }
}
