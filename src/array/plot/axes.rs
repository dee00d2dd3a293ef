//! The axes of a plot, from an array's labels. Only the two ends of each bin are read of a coordinate.

use super::dates::Dates;
use crate::array::coordinate::{Coordinate, compute_now};
use crate::array::dynamic::Built;
use crate::array::{DynArray, Index};
use crate::io::Attributes;
use crate::picture::plot::{Axis, MOST_TICKS};
use crate::types::{Origin, Result};

/// A name and units, such as `air temperature [K]`.
pub(super) fn caption(name: &str, attributes: &Attributes) -> String {
    let name = attributes.text("long_name").unwrap_or(name);
    match attributes.text("units").filter(|units| !units.is_empty()) {
        Some(units) => format!("{name} [{units}]").trim_start().into(),
        None => name.into(),
    }
}

/// A coordinate of one value, such as `level = 500 hPa`.
pub(super) fn scalar(coordinate: &Coordinate, at: Origin) -> Result<String> {
    let value = match coordinate.texts()? {
        Some(texts) => texts.concat(),
        None => {
            let number = compute_now(&coordinate.unpacked(at).drop_labels().cast::<f64>().sum())?;
            let units = coordinate.attributes.text("units").unwrap_or_default();
            let date = Dates::of(&coordinate.attributes).and_then(|dates| dates.spelled(number));
            // Single precision hides the digits that widening added.
            let is_single = f64::from(number as f32) == number;
            let digits = if is_single { (number as f32).to_string() } else { number.to_string() };
            date.unwrap_or_else(|| format!("{digits} {units}"))
        }
    };
    Ok(format!("{} = {}", coordinate.name, value.trim_end()))
}

/// An axis in bins of `step` positions. A coordinate that is not monotonic gives way to positions.
pub(super) fn axis(array: &Built, axis: usize, step: usize, at: Origin) -> Result<Axis> {
    let len = array.node.shape[axis];
    let name = array.dimensions().get(axis).filter(|name| !name.is_empty());
    let bins = (0..len).step_by(step).map(|first| [first, (first + step).min(len) - 1]);
    let positions = Vec::from_iter(bins.map(|ends| ends.map(|it| it as f64)));
    let mut plain = spanning(&positions);
    plain.title = name.cloned().unwrap_or_else(|| format!("axis {axis}"));
    let is_own = |it: &&Coordinate| Some(&it.name) == name && it.axes[..] == [axis];
    let Some(coordinate) = array.coordinates().iter().find(is_own) else { return Ok(plain) };
    if let Some(texts) = coordinate.texts()? {
        let shown = texts.into_iter().enumerate().step_by(len.div_ceil(3 * MOST_TICKS));
        plain.ticks = shown.map(|(position, text)| (position as f64, text)).collect();
        return Ok(plain);
    }
    let mut own = spanning(&ends_of_bins(&coordinate.unpacked(at).drop_labels(), step)?);
    let is_ordered = |sign: f64| own.edges.windows(2).all(|it| (it[1] - it[0]) * sign > 0.0);
    let is_monotonic = |sign: f64| is_ordered(sign) && own.middles.is_sorted_by_key(|it| it * sign);
    if !own.edges.iter().all(|it| it.is_finite()) || ![1.0, -1.0].into_iter().any(is_monotonic) {
        plain.title += " (position)";
        return Ok(plain);
    }
    own.has_coordinate = true;
    own.ticks =
        Dates::of(&coordinate.attributes).map_or_else(Vec::new, |it| it.ticks(own.extent()));
    own.title = match own.ticks[..] {
        [] => caption(&coordinate.name, &coordinate.attributes),
        _ => plain.title,
    };
    Ok(own)
}

/// The first and the last value of each bin.
fn ends_of_bins(values: &DynArray, step: usize) -> Result<Vec<[f64; 2]>> {
    let from = |start: isize| {
        values
            .index([Index::Slice { start: Some(start), stop: None, step: step as isize }])
            .cast::<f64>()
    };
    let (firsts, lasts, last) = compute_now(&(from(0), from(step as isize - 1), from(-1)))?;
    Ok(firsts.iter().zip(lasts.iter().chain(&last)).map(|(&first, &last)| [first, last]).collect())
}

/// The axis whose bins have these ends. Their edges lie halfway between them.
fn spanning(ends: &[[f64; 2]]) -> Axis {
    let inner = Vec::from_iter(ends.windows(2).map(|pair| pair[0][1].midpoint(pair[1][0])));
    let (head, tail) = (ends[0], ends[ends.len() - 1]);
    let before = inner.first().map_or(0.5, |edge| edge - head[1]);
    let after = inner.last().map_or(0.5, |edge| tail[0] - edge);
    Axis {
        title: String::new(),
        edges: [head[0] - before].into_iter().chain(inner).chain([tail[1] + after]).collect(),
        middles: ends.iter().map(|it| it[0].midpoint(it[1])).collect(),
        has_coordinate: false,
        ticks: Vec::new(),
    }
}
