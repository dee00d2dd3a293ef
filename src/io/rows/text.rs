//! What CSV and JSON Lines share: decoding, cutting into parts, inferring types and parsing values.
//!
//! A format only splits text into [cells](Grid). A source learns of late values, new columns, long
//! rows and quoted line breaks as it is scanned, and asks for a replan.

mod cells;
mod column;
mod date;
mod decoding;
mod dictionary;
mod input;
mod kind;
mod lanes;
#[cfg(feature = "bags")]
pub(super) mod lines;
mod number;
mod parts;
mod scan;
mod source;
#[cfg(test)]
mod tests;

pub(super) use cells::{Cell, Fault, Format, Grid, Splitter, check_utf8, whole_lines};
pub(crate) use cells::{MAX_COLUMNS, shown};
pub(super) use date::{day_first, parse_moment};
pub(super) use input::{Input, Sample};
pub(super) use kind::{Notation, Seen};
pub(super) use number::parse_number;
pub(super) use parts::Parking;
pub(super) use source::{Column, Layout, TextSource};
