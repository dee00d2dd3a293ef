//! Counts of bytes, as people write and read them.

use std::fmt;

use super::{Error, ErrorKind, Result};

const BINARY_UNITS: [&str; 7] = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/// Prints a count of bytes in binary units, such as `7.6 MiB`.
#[derive(Clone, Copy)]
pub(crate) struct ByteSize(pub(crate) usize);

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = self.0.max(1).ilog2() as usize / 10;
        let amount = self.0 as f64 / (1u64 << (10 * power)) as f64;
        let decimals = usize::from(power > 0);
        f.pad(&format!("{amount:.decimals$} {}", BINARY_UNITS[power]))
    }
}

/// Reads `512MiB`, `1.5 GB`, `2G` or `1000000`. `GB` counts in thousands; `GiB` and `G` in 1024s.
pub(crate) fn parse_size(text: &str) -> Result<usize> {
    let number = text.trim_end_matches(|c: char| c.is_ascii_alphabetic() || c == ' ');
    let unit = text[number.len()..].trim().to_ascii_lowercase();
    let scale = match unit.as_bytes() {
        [] | [b'b'] => Some(1.0),
        [prefix, rest @ ..] => (b"kmgtp".iter().position(|known| known == prefix))
            .zip(match rest {
                b"" | b"ib" => Some(1024f64),
                b"b" => Some(1000f64),
                _ => None,
            })
            .map(|(power, base)| base.powi(power as i32 + 1)),
    };
    match (number.trim().parse::<f64>(), scale) {
        (Ok(number), Some(scale)) if number >= 0.0 => Ok((number * scale) as usize),
        _ => Err(Error::new(
            ErrorKind::Value,
            format!("{text:?} is not a size; write one such as 512MiB or 2GB"),
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sizes_parse_in_both_bases() {
        assert_eq!(parse_size("512MiB").unwrap(), 536_870_912);
        assert_eq!(parse_size("1.5 gb").unwrap(), 1_500_000_000);
        assert_eq!(parse_size("2G").unwrap(), 2_147_483_648);
        assert_eq!(parse_size("1e6").unwrap(), 1_000_000);
        for bad in ["", "MiB", "-1", "12 parsecs", "nan", "inf"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
    }
}
