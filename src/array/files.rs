//! Many files as one array or one dataset: their order, and what must match among them.

use std::collections::BTreeMap;

use rayon::prelude::*;

use super::concat::{Pieces, first_packed_otherwise};
use super::coordinate::{Coordinate, compute_now};
use super::dynamic::Built;
use super::open::{Form, Place};
use super::packing::unpack;
use super::time::{convert_times, count_differently};
use super::{AxisId, Dataset, DynArray};
use crate::io::TextSpec;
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

fn differs_off_axis(name: &str, place: &Place, first: &Place, at: Origin) -> Error {
    let other = shown(&first.0);
    mismatch(place, format!("{name:?} lacks the joined axis, and differs from that of {other}"), at)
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

    /// Refuses to join along the first axis by default where every file covers the same part of it,
    /// as the files of one time step each do.
    fn check_default_axis(&self, pieces: &[Built], places: &[Place], at: Origin) -> Result<()> {
        let ([first, others @ ..], None) = (pieces, &self.axis) else { return Ok(()) };
        let mut along =
            Vec::from_iter(first.coordinates().iter().filter(|it| it.axes.contains(&0)));
        if let Some(&own) = along.iter().find(|it| it.name == first.dimensions()[0]) {
            along = vec![own];
        }
        // A coordinate that cannot be compared is for the join to report.
        let is_in = |ours: &Coordinate, piece: &Built| {
            let agrees = piece.coordinate(&ours.name, at).and_then(|it| ours.agrees_with(it, at));
            ours.stored.built().is_ok() && agrees.unwrap_or(false)
        };
        let repeats = |piece: &Built| along.iter().all(|ours| is_in(ours, piece));
        if along.is_empty() || first.node.shape[0] == 0 || !others.iter().all(repeats) {
            return Ok(());
        }
        let cause = format!(
            "every file has the same coordinate {:?} along its first axis; stack them along a new \
             axis, as with stack(\"time\") or --stack time, or name the axis to concatenate along",
            along[0].name
        );
        Err(mismatch(&places[0], cause, at))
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
        self.check_default_axis(pieces, places, at)?;
        let first = &pieces[order[0]];
        let packed_otherwise = first_packed_otherwise(pieces, at)?;
        if let (Some(piece), Form::Raw) = (packed_otherwise, form) {
            let other = shown(&places[0].0);
            let cause = format!("it is not packed as {other} is, so their raw numbers do not join");
            return Err(mismatch(&places[piece], cause, at));
        }
        let recounts =
            |piece: &Built| count_differently(piece.attributes(), pieces[0].attributes());
        if form == Form::Raw
            && let Some(piece) = pieces.iter().position(recounts)
        {
            let other = shown(&places[0].0);
            let cause =
                format!("its units differ from those of {other}, so their raw times do not join");
            return Err(mismatch(&places[piece], cause, at));
        }
        let prepared = |piece: &Built| {
            let mut array = DynArray::new(self.extended(piece, at));
            if packed_otherwise.is_some() {
                array = unpack(&array, at);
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
            array.into_built()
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
        let first = &groups[0];
        for (group, place) in groups.iter().zip(places) {
            if !group.has_members_of(first) {
                let cause = format!("it does not hold the same arrays as {}", shown(&places[0].0));
                return Err(mismatch(place, cause, at));
            }
        }
        let pieces = |name: &str| -> Result<Vec<Built>> {
            groups.iter().map(|group| group.get(name).into_built()).collect()
        };
        let rank = |name: &&str| first.get(name).ndim().unwrap_or(0);
        let Some(widest) = first.names().max_by_key(rank) else {
            let texts = self.join_texts(&groups, places, &Vec::from_iter(0..groups.len()), at)?;
            return Ok(Dataset { texts, ..groups.swap_remove(0) });
        };
        let widest = pieces(widest)?;
        self.check_default_axis(&widest, places, at)?;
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
                arrays.insert(name.to_owned(), DynArray::new(Ok(joined)));
                continue;
            }
            let whole = |piece| Coordinate::whole(name, piece);
            for (piece, place) in pieces.iter().zip(places) {
                if !whole(&pieces[0]).agrees_with(&whole(piece), at)? {
                    return Err(differs_off_axis(name, place, &places[0], at));
                }
            }
            arrays.insert(name.to_owned(), first.get(name));
        }
        let texts = joining.join_texts(&groups, places, &order, at)?;
        Ok(Dataset { arrays, texts, ..groups.swap_remove(order[0]) })
    }

    /// The lists of text of `groups`, which have the same members.
    fn join_texts(
        &self,
        groups: &[Dataset],
        places: &[Place],
        order: &[usize],
        at: Origin,
    ) -> Result<Vec<TextSpec>> {
        let mut texts = groups[0].texts.clone();
        for (position, text) in texts.iter_mut().enumerate() {
            let values = |group: usize| &groups[group].texts[position].values;
            if !self.stacks && self.axis().name() == Some(text.dimension.as_str()) {
                text.values = order.iter().flat_map(|&group| values(group)).cloned().collect();
            } else if let Some(odd) = (0..groups.len()).find(|&it| *values(it) != text.values) {
                return Err(differs_off_axis(&text.name, &places[odd], &places[0], at));
            }
        }
        Ok(texts)
    }
}
