//! Many files as one array or one dataset: their order, and what must match among them.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::concat::{Pieces, first_packed_otherwise, same_units};
use super::coordinate::{Coordinate, compute_now};
use super::dynamic::Built;
use super::open::{Form, Place};
use super::packing::unpack;
use super::time::{TIME_ATTRIBUTES, convert_times};
use super::{AxisId, Dataset, DynArray};
use crate::io::remote::shown;
use crate::types::{Error, ErrorKind, Origin, Result};

/// How files become one.
#[derive(Clone, Debug, Default)]
pub(super) struct Joining {
    /// By default the first.
    pub(super) axis: Option<AxisId>,
    /// Whether the axis is a new one.
    pub(super) stacks: bool,
    pub(super) by_coordinate: bool,
}

/// Does `work` for each item, in parallel if there are several. The error is that of the first.
pub(super) fn open_each<I: Sync, T: Send>(
    items: &[I],
    work: impl Fn(&I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    match items {
        [only] => Ok(vec![work(only)?]),
        _ => items.par_iter().map(&work).collect::<Vec<_>>().into_iter().collect(),
    }
}

fn blame(place: &Place, error: Error, at: Origin) -> Error {
    at.error(error.kind(), format_args!("{}: {}", shown(&place.0), error.cause()))
}

fn mismatch(place: &Place, cause: String, at: Origin) -> Error {
    blame(place, Error::new(ErrorKind::Value, cause), at)
}

impl Joining {
    fn axis(&self) -> AxisId {
        self.axis.clone().unwrap_or(0.into())
    }

    /// A piece with the axis along which it joins.
    fn extended(&self, piece: &Built, at: Origin) -> Result<Built> {
        if self.stacks { piece.with_new_axis(&self.axis(), at) } else { Ok(piece.clone()) }
    }

    /// The positions of `pieces` in the order in which they join.
    pub(super) fn order(
        &self,
        pieces: &[Built],
        places: &[Place],
        at: Origin,
    ) -> Result<Vec<usize>> {
        let mut order = Vec::from_iter(0..pieces.len());
        if !self.by_coordinate {
            return Ok(order);
        }
        let coordinate = |piece: &Built| {
            let piece = self.extended(piece, at)?;
            let axis = piece.axis(&self.axis(), at)?;
            let named =
                |it: &&Coordinate| it.axes[..] == [axis] && it.name == piece.dimensions()[axis];
            let found = piece.coordinates().iter().find(named).filter(|it| it.table.is_none());
            let cause = format!("axis {axis} has no coordinate of numbers to order the files by");
            found.cloned().ok_or_else(|| Error::new(ErrorKind::Value, cause))
        };
        let units =
            coordinate(&pieces[0]).map_err(|error| blame(&places[0], error, at))?.attributes;
        let ends = open_each(&order, |&piece| {
            let values = coordinate(&pieces[piece])
                .and_then(|it| {
                    compute_now(&convert_times(&it.unpacked(at), &units, at).cast::<f64>())
                })
                .map_err(|error| blame(&places[piece], error, at))?;
            Ok(values.first().copied().zip(values.last().copied()))
        })?;
        let sign = if ends.iter().flatten().any(|(first, last)| first > last) { -1.0 } else { 1.0 };
        let span = |piece: usize| ends[piece].map(|(first, last)| (sign * first, sign * last));
        let start = |piece: usize| span(piece).map_or(f64::INFINITY, |span| span.0);
        order.sort_by(|&a, &b| start(a).total_cmp(&start(b)));
        for pair in order.windows(2) {
            if span(pair[0]).is_some_and(|(_, last)| last >= start(pair[1])) {
                let cause =
                    format!("its coordinate overlaps that of {}", shown(&places[pair[0]].0));
                return Err(mismatch(&places[pair[1]], cause, at));
            }
        }
        Ok(order)
    }

    pub(super) fn join(
        &self,
        pieces: &[Built],
        places: &[Place],
        order: &[usize],
        form: Form,
        at: Origin,
    ) -> Result<Built> {
        if let ([only], None) = (pieces, &self.axis) {
            return Ok(only.clone());
        }
        let first = &pieces[order[0]];
        let packed_otherwise = first_packed_otherwise(pieces, at)?;
        if let (Some(piece), Form::Raw) = (packed_otherwise, form) {
            let other = shown(&places[0].0);
            let cause = format!("it is not packed as {other} is, so their raw numbers do not join");
            return Err(mismatch(&places[piece], cause, at));
        }
        let recounts = form != Form::Raw
            && pieces.iter().any(|piece| {
                TIME_ATTRIBUTES
                    .iter()
                    .any(|it| piece.attributes().text(it) != first.attributes().text(it))
            });
        let prepared = |piece: &Built| {
            let mut array = DynArray(self.extended(piece, at));
            if packed_otherwise.is_some() || recounts {
                array = convert_times(&unpack(&array, at), first.attributes(), at);
            }
            for (has, lacks, verb) in [(first, piece, "lacks"), (piece, first, "has")] {
                let is_shared = |name: &str| lacks.coordinates().iter().any(|it| it.name == name);
                if let Some(odd) =
                    has.coordinates().iter().find(|it| !it.axes.is_empty() && !is_shared(&it.name))
                {
                    let (name, other) = (&odd.name, shown(&places[order[0]].0));
                    let cause = format!("it {verb} the coordinate {name:?}, unlike {other}");
                    return Err(Error::new(ErrorKind::Value, cause));
                }
            }
            same_units(array.0?, first.attributes().text("units"))
        };
        let arrays = order.iter().map(|&piece| {
            prepared(&pieces[piece]).map_err(|error| blame(&places[piece], error, at))
        });
        let name = |position: usize| shown(&places[order[position]].0);
        Pieces { arrays: arrays.collect::<Result<_>>()?, name: &name, at }.concatenate(&self.axis())
    }

    /// An integer axis counts among those of the array that has the most. Arrays that lack the
    /// axis must be the same in every file.
    pub(super) fn join_datasets(
        &self,
        mut groups: Vec<Dataset>,
        places: &[Place],
        form: Form,
        at: Origin,
    ) -> Result<Dataset> {
        if groups.len() == 1 && self.axis.is_none() {
            return Ok(groups.remove(0));
        }
        groups.iter_mut().for_each(Dataset::give_bounds_their_units);
        let first = &groups[0];
        for (group, place) in groups.iter().zip(places) {
            if !group.names().eq(first.names()) || !group.has_texts_of(first) {
                let cause = format!("it does not hold the same arrays as {}", shown(&places[0].0));
                return Err(mismatch(place, cause, at));
            }
        }
        let pieces = |name: &str| -> Result<Vec<Built>> {
            groups.iter().map(|group| group.get(name).0).collect()
        };
        let rank = |name: &&str| first.get(name).ndim().unwrap_or(0);
        let Some(widest) = first.names().max_by_key(rank) else { return Ok(groups.remove(0)) };
        let widest = pieces(widest)?;
        let (order, mut joining) = (self.order(&widest, places, at)?, self.clone());
        if !self.stacks && self.axis().name().is_none() {
            let axis = widest[0].axis(&self.axis(), at)?;
            let name = widest[0].dimensions().get(axis).filter(|name| !name.is_empty());
            joining.axis = name.map(|name| name.as_str().into()).or(joining.axis);
        }
        let mut arrays = BTreeMap::new();
        for name in first.names() {
            let pieces = pieces(name)?;
            if joining.stacks || pieces[0].axis(&joining.axis(), at).is_ok() {
                let joined = joining.join(&pieces, places, &order, form, at)?;
                arrays.insert(name.to_owned(), DynArray(Ok(joined)));
                continue;
            }
            let whole = |piece| Coordinate::whole(name, piece);
            for (piece, place) in pieces.iter().zip(places) {
                if !whole(&pieces[0]).agrees_with(&whole(piece), at)? {
                    let other = shown(&places[0].0);
                    let cause =
                        format!("{name:?} lacks the joined axis, and differs from that of {other}");
                    return Err(mismatch(place, cause, at));
                }
            }
            arrays.insert(name.to_owned(), first.get(name));
        }
        Ok(Dataset { arrays, ..groups.swap_remove(order[0]) })
    }
}
