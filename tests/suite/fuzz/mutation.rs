//! Small changes to a sound input, of the kinds that parsers mishandle.

use std::ops::Range;

use crate::oracle::draw::Draw;

const DECIMALS: &str = "0 1 -1 2 3 7 13 60 64 65 255 256 9999 65536 1000000 16777216 999999999 \
    2147483647 2147483648 4294967295 4294967296 1099511627776 576460752303423488 4611686018427387904 \
    9223372036854775807 -9223372036854775808 18446744073709551615 18446744073709551616 \
    170141183460469231731687303715884105727 0.5 -0.0 1e18 1e308 1e999 1e-320 NaN Infinity";

/// What no format expects.
const STRANGERS: [&str; 6] = ["", "\0", "é", "\u{feff}", "İ", "💥"];

/// `sound` with up to three changes. `words` are those of its format, split by spaces, with `␣` for
/// a space inside one.
pub fn mutated(draw: &mut Draw, sound: &[u8], words: &str) -> Vec<u8> {
    let (mut bytes, is_text) = (sound.to_vec(), str::from_utf8(sound).is_ok());
    for _ in 0..draw.pick(&[1, 1, 1, 2, 3]) {
        match draw.below(10) {
            _ if bytes.is_empty() => {}
            0 => rearrange(draw, &mut bytes),
            1 => overwrite(draw, &mut bytes),
            _ if is_text => reword(draw, &mut bytes, words),
            _ => overwrite(draw, &mut bytes),
        }
    }
    bytes
}

pub fn mutated_text(draw: &mut Draw, sound: &str, words: &str) -> String {
    String::from_utf8_lossy(&mutated(draw, sound.as_bytes(), words)).into()
}

/// Cuts the input short, or drops, copies or repeats a part.
fn rearrange(draw: &mut Draw, bytes: &mut Vec<u8>) {
    let (start, most) = (draw.below(bytes.len()), draw.pick(&[1, 2, 8, 200]));
    let part = start..bytes.len().min(start + 1 + draw.below(most));
    let (to, copy) = (draw.below(bytes.len()), bytes[part.clone()].to_vec());
    match draw.below(5) {
        0 => bytes.truncate(start),
        1 => drop(bytes.drain(part)),
        2 => drop(bytes.splice(to..to, copy)),
        3 => bytes[to..].iter_mut().zip(copy).for_each(|(old, new)| *old = new),
        _ => drop(bytes.splice(part, copy.repeat(draw.pick(&[2, 70, 300, 20_000 / most])))),
    }
}

/// Changes a bit or a binary number, and moves nothing.
fn overwrite(draw: &mut Draw, bytes: &mut [u8]) {
    // Headers and footers lie at the ends, and long runs of zeros are padding.
    let near = draw.below(bytes.len().min(600));
    let places = [near, bytes.len() - 1 - near, draw.below(bytes.len()), draw.below(bytes.len())];
    let at = draw.pick(&places);
    let at = (at..bytes.len()).find(|&at| bytes[at] != 0).unwrap_or(at);
    let (width, power) = (draw.pick(&[1, 1, 2, 4, 4, 8]), 1u64 << draw.below(64));
    let top = 1 << (8 * width - 1);
    let number = draw.pick(&[0, 1, u64::MAX, top, top - 1, power, power - 1, bytes.len() as u64]);
    let (at, new) = match draw.below(7) {
        0 => (at, vec![bytes[at] ^ 1 << draw.below(8)]),
        1 => (at, vec![bytes[at].wrapping_add(draw.pick(&[1, 2, 254, 255]))]),
        2 => (at, vec![draw.below(256) as u8]),
        3 => (at - at % width, number.to_be_bytes()[8 - width..].to_vec()),
        4 => (at, [vec![0xfe; width], vec![draw.pick(&[0, 1, 0x0f, 0x7f])]].concat()),
        5 => (at - at % width, number.to_le_bytes()[..width].to_vec()),
        _ => (at + draw.below(4), number.to_le_bytes()[..width].to_vec()),
    };
    bytes.iter_mut().skip(at).zip(new).for_each(|(old, new)| *old = new);
}

/// Replaces a number or a word, or adds a word.
fn reword(draw: &mut Draw, bytes: &mut Vec<u8>, words: &str) {
    let words = Vec::from_iter(words.split(' ').chain(STRANGERS));
    let (place, word) = match draw.below(4) {
        0 | 1 if let Some(number) = any_run(draw, bytes, u8::is_ascii_digit) => {
            (number, draw.pick(&Vec::from_iter(DECIMALS.split(' '))))
        }
        2 if let Some(word) = any_run(draw, bytes, u8::is_ascii_alphanumeric) => {
            (word, draw.pick(&words))
        }
        _ => {
            let at = draw.below(bytes.len() + 1);
            (at..at, draw.pick(&words))
        }
    };
    bytes.splice(place, word.replace('␣', " ").into_bytes());
}

fn any_run(draw: &mut Draw, bytes: &[u8], belongs: fn(&u8) -> bool) -> Option<Range<usize>> {
    let (mut runs, mut start) = (Vec::new(), 0);
    for run in bytes.chunk_by(|a, b| belongs(a) == belongs(b)) {
        runs.extend(belongs(&run[0]).then_some(start..start + run.len()));
        start += run.len();
    }
    (!runs.is_empty()).then(|| draw.pick(&runs))
}
