//! NumPy's `datetime64` and `timedelta64`, which read as `int64` with CF's attributes.

use serde_json::Value as Json;

use super::metadata::name_of;
use crate::io::attributes::{Attribute, Attributes};

/// NumPy's codes. CF's plain months and years have fixed lengths, which NumPy's do not.
const UNITS: [(&str, &str); 14] = [
    ("Y", "calendar_years"),
    ("M", "calendar_months"),
    ("W", "weeks"),
    ("D", "days"),
    ("h", "hours"),
    ("m", "minutes"),
    ("s", "seconds"),
    ("ms", "milliseconds"),
    ("us", "microseconds"),
    ("μs", "microseconds"),
    ("ns", "nanoseconds"),
    ("ps", "picoseconds"),
    ("fs", "femtoseconds"),
    ("as", "attoseconds"),
];

pub(super) struct Time {
    is_date: bool,
    /// How many units one step is.
    scale: u64,
    unit: &'static str,
}

impl Time {
    /// From the dtype of v2, such as `<M8[10s]`, or that of v3.
    pub(super) fn parse(dtype: &Json) -> Option<Self> {
        let (is_date, scale, code) = match name_of(dtype) {
            name @ ("numpy.datetime64" | "numpy.timedelta64") => {
                let configuration = &dtype["configuration"];
                let scale = configuration["scale_factor"].as_u64().unwrap_or(1);
                (name == "numpy.datetime64", scale, configuration["unit"].as_str()?)
            }
            typestr => {
                let (kind, step) = typestr.get(1..)?.strip_suffix(']')?.split_once("8[")?;
                let (digits, code) = step.split_at(step.find(|c: char| !c.is_ascii_digit())?);
                let scale = if digits.is_empty() { 1 } else { digits.parse().ok()? };
                ["M", "m"].contains(&kind).then_some((kind == "M", scale, code))?
            }
        };
        Some(Self { is_date, scale, unit: UNITS.iter().find(|unit| unit.0 == code)?.1 })
    }

    pub(super) fn describe(&self, attributes: &mut Attributes) {
        let mut set = |name: &str, text| attributes.0.insert(name.into(), Attribute::Text(text));
        let Self { is_date, scale, unit } = *self;
        let step = if scale == 1 { unit.into() } else { format!("{scale} {unit}") };
        if is_date {
            set("units", format!("{step} since 1970-01-01"));
            set("calendar", "proleptic_gregorian".into());
        } else {
            set("units", step);
        }
    }
}
