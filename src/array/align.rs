//! The labels of operands that meet in an elementwise operation, and broadcasting by name.

use std::cmp::Reverse;
use std::fmt::Display;

use super::dynamic::Built;
use super::labels::Labels;
use crate::types::{AxisSet, Dims, Error, ErrorKind, Origin, Result, Term, Tuple};

/// An error about labels that do not fit together, with the way out.
pub(super) fn conflict(cause: impl Display, at: Origin) -> Error {
    at.error(ErrorKind::Value, format_args!("{cause}; to go by position, use drop_labels()"))
}

/// The labelled operand with the most named axes, and among those the first with the most axes.
fn leader<'a>(operands: impl Iterator<Item = &'a Built>) -> Option<&'a Built> {
    let named = |array: &Built| array.dimensions().iter().filter(|name| !name.is_empty()).count();
    operands.filter(|it| it.labels.is_some()).min_by_key(|it| Reverse((named(it), it.rank())))
}

/// Gives each operand whose names are a proper subset of another's the axes of that other.
pub(super) fn by_name(operands: &[&Built], at: Origin) -> Result<Vec<Built>> {
    let names = leader(operands.iter().copied()).map_or(&[][..], Built::dimensions);
    let aligned = |&array: &&Built| {
        let place = |own: &String| names.iter().position(|name| name == own && !own.is_empty());
        let places: Option<Dims> = array.dimensions().iter().map(place).collect();
        let Some(places) = places.filter(|places| (1..names.len()).contains(&places.len())) else {
            return Ok(array.clone());
        };
        let mut shape = Dims::from_elem(1, names.len());
        places.iter().zip(&array.node.shape).for_each(|(&place, &len)| shape[place] = len);
        array.view(places.iter().map(|&place| Term::new(0, 1, place)).collect(), &shape, at)
    };
    operands.iter().map(aligned).collect()
}

/// The names of the axes of a result whose operands line up from their last axes.
pub(super) fn dimensions(operands: &[Built], at: Origin) -> Result<Vec<String>> {
    let mut merged = vec![String::new(); operands.iter().map(Built::rank).max().unwrap_or(0)];
    for array in operands {
        if !merge_dimensions(&mut merged, array.dimensions()) {
            let (ours, theirs) = (Tuple(&merged), Tuple(array.dimensions()));
            return Err(conflict(format_args!("dimensions {ours} and {theirs} differ"), at));
        }
    }
    Ok(merged)
}

/// The labels of that result, which has `shape`. The name and the attributes come from the operands
/// from `first_value` on.
pub(super) fn merge(
    operands: &[Built],
    dimensions: Vec<String>,
    first_value: usize,
    shape: &[usize],
    at: Origin,
) -> Result<Labels> {
    let mut merged = Labels { dimensions, ..Labels::default() };
    let mut disputed = Vec::new();
    for array in operands {
        let shift = shape.len() - array.rank();
        let stretched = (0..array.rank()).filter(|&a| array.node.shape[a] != shape[a + shift]);
        let stretched: AxisSet = stretched.collect();
        for coordinate in array.coordinates() {
            if coordinate.axes.iter().any(|&axis| stretched.contains(axis)) {
                continue;
            }
            let mut new = coordinate.clone();
            new.axes.iter_mut().for_each(|axis| *axis += shift);
            match merged.coordinates.iter_mut().find(|old| old.name == new.name) {
                None => merged.coordinates.push(new),
                Some(old) if old.axes == new.axes && old.agrees_with(&new, at)? => {
                    if old.bounds.is_none() && new.bounds.is_some() {
                        *old = new;
                    }
                }
                // The difference of two time steps has no time.
                Some(old) if old.axes.is_empty() && new.axes.is_empty() => disputed.push(new.name),
                Some(old) if old.axes.is_empty() => *old = new,
                Some(_) if new.axes.is_empty() => {}
                Some(_) => {
                    let cause = format_args!("the operands' coordinates {:?} differ", new.name);
                    return Err(conflict(cause, at));
                }
            }
        }
    }
    merged.coordinates.retain(|it| {
        !it.axes.is_empty() || !disputed.contains(&it.name) && !merged.dimensions.contains(&it.name)
    });
    if let Some(labels) = leader(operands[first_value..].iter()).and_then(|it| it.labels.as_ref()) {
        (merged.name, merged.attributes) = (labels.name.clone(), labels.attributes.clone());
        merged.setting.clone_from(&labels.setting);
    }
    merged.setting = merged.setting.or_else(|| operands.iter().find_map(Built::setting).cloned());
    Ok(merged.after_arithmetic())
}

/// Adds `names` to the last of `merged`, unless an axis would get two names or a name two axes.
pub(super) fn merge_dimensions(merged: &mut [String], names: &[String]) -> bool {
    let shift = merged.len() - names.len();
    let named = || (shift..).zip(names).filter(|(_, name)| !name.is_empty());
    let fits = |(axis, name): (usize, &String)| {
        merged[axis] == *name || merged[axis].is_empty() && !merged.contains(name)
    };
    let all_fit = named().all(fits);
    if all_fit {
        named().for_each(|(axis, name)| merged[axis].clone_from(name));
    }
    all_fit
}
