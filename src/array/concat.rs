//! Joining arrays along an axis, with their labels.

use std::borrow::Borrow;
use std::sync::Arc;

use rayon::prelude::*;

use super::align::{conflict, merge_dimensions};
use super::ancillary::Bounds;
use super::coordinate::Coordinate;
use super::dynamic::Built;
use super::labels::Labels;
use super::packing::unpack;
use super::time::{TimeUnits, convert_times, count_differently};
use super::typed::sealed::Face;
use super::{AxisId, DynArray, LazyArray};
use crate::graph::Node;
use crate::io::{Attributes, Packing};
use crate::types::{DType, Dims, Element, Error, ErrorKind, Grid, MAX_RANK, Origin, Result, Tuple};

/// From this many pieces on, their coordinates are compared on several threads.
const MANY_PIECES: usize = 32;

/// Arrays to join, of which there is at least one.
pub(super) struct Pieces<'a> {
    pub(super) arrays: Vec<Built>,
    /// What messages call the piece at a position.
    pub(super) name: &'a (dyn Fn(usize) -> String + Sync),
    pub(super) at: Origin,
}

impl Built {
    /// With a new axis of length 1: the first if `axis` is a name. A scalar coordinate of that name
    /// becomes that of the axis.
    pub(super) fn with_new_axis(&self, axis: &AxisId, at: Origin) -> Result<Self> {
        let position = axis.new_position(self.rank(), at)?;
        if position >= MAX_RANK {
            return Err(at.error(ErrorKind::Shape, format!("the limit is {MAX_RANK} axes")));
        }
        let array = self.with_unit_axes([position].into_iter().collect(), at)?;
        let Some(name) = axis.name() else { return Ok(array) };
        let mut labels = array.labels_or_blank();
        if self.dimensions().iter().any(|own| own == name) {
            let cause = format!("there is an axis {name:?} already; concatenate along it");
            return Err(at.error(ErrorKind::Shape, cause));
        }
        labels.dimensions[position] = name.into();
        for scalar in
            labels.coordinates.iter_mut().filter(|it| it.name == name && it.axes.is_empty())
        {
            *scalar = scalar.repeated(position, 1, at);
        }
        Ok(array.labelled(labels))
    }
}

impl Coordinate {
    /// A scalar, as a coordinate along `axis`.
    fn repeated(&self, axis: usize, len: usize, at: Origin) -> Self {
        Self {
            bounds: self.bounds.as_ref().map(|it| it.view(&[].into_iter().collect(), &[len], at)),
            axes: Dims::from_elem(axis, 1),
            stored: self.stored.broadcast([len]),
            ..self.clone()
        }
    }
}

impl Pieces<'_> {
    pub(super) fn blame(&self, piece: usize, error: Error) -> Error {
        self.at.error(error.kind(), format_args!("{}: {}", (self.name)(piece), error.cause()))
    }

    pub(super) fn concatenate(&self, axis: &AxisId) -> Result<Built> {
        let (first, at) = (&self.arrays[0], self.at);
        let named = self.arrays.iter().find(|it| !it.dimensions().is_empty()).unwrap_or(first);
        let axis = axis.resolve(first.rank().min(named.rank()), named.dimensions(), at)?;
        for (piece, array) in self.arrays.iter().enumerate() {
            let (ours, theirs) = (&first.node.shape, &array.node.shape);
            let alike = |other| other == axis || ours[other] == theirs[other];
            if ours.len() != theirs.len() || !(0..ours.len()).all(alike) {
                let (ours, theirs, first) = (Tuple(ours), Tuple(theirs), (self.name)(0));
                let cause =
                    format!("shape {theirs} does not join {ours} of {first} along axis {axis}");
                return Err(self.blame(piece, Error::new(ErrorKind::Shape, cause)));
            }
        }
        let is_labelled = self.arrays.iter().any(|array| array.labels.is_some());
        let arrays = in_common_units(&self.arrays, |piece, error| self.blame(piece, error), at)?;
        let labels = is_labelled.then(|| self.labels(axis, &arrays)).transpose()?;
        Ok(join_values(&arrays, axis, at)?.labelled(labels))
    }

    /// The attributes are those of `converted`.
    fn labels(&self, axis: usize, converted: &[Built]) -> Result<Labels> {
        let mut joined = Labels::blank(self.arrays[0].rank());
        let mut names: Vec<&str> = Vec::new();
        for (piece, array) in self.arrays.iter().enumerate() {
            if !merge_dimensions(&mut joined.dimensions, array.dimensions()) {
                let (ours, theirs) = (Tuple(&joined.dimensions), Tuple(array.dimensions()));
                let cause = format_args!("dimensions {theirs} differ from {ours}");
                return Err(self.blame(piece, conflict(cause, self.at)));
            }
            for coordinate in array.coordinates() {
                if !names.contains(&&*coordinate.name) {
                    names.push(&coordinate.name);
                }
            }
        }
        for name in names {
            let coordinate = self.coordinate(name, axis, !joined.dimensions[axis].is_empty())?;
            joined.coordinates.extend(coordinate);
        }
        joined.name = self.arrays.iter().find_map(|it| it.labels.as_ref()?.name.clone());
        joined.setting = self.arrays.iter().find_map(Built::setting).cloned();
        joined.attributes = shared_attributes(converted, self.at)?;
        Ok(joined)
    }

    /// The coordinate `name` of the whole, which has none where a piece leaves a gap in it.
    fn coordinate(&self, name: &str, axis: usize, is_named: bool) -> Result<Option<Coordinate>> {
        let own =
            |piece: usize| Some((piece, self.arrays[piece].labels.as_ref()?.coordinate(name)?));
        let parts: Vec<_> = (0..self.arrays.len()).filter_map(own).collect();
        let (leader, first) = parts[0];
        let differs = |piece| {
            let cause =
                format!("the coordinate {name:?} differs from that of {}", (self.name)(leader));
            self.blame(piece, conflict(cause, self.at))
        };
        let is_along = |part: &Coordinate| part.axes.contains(&axis);
        if !parts.iter().any(|(_, part)| is_along(part)) {
            let objection =
                |&(piece, part): &(usize, &Coordinate)| match first.agrees_with(part, self.at) {
                    Ok(agrees) => (!agrees || part.axes != first.axes).then_some(Ok(piece)),
                    Err(error) => Some(Err(self.blame(piece, error))),
                };
            let objection = match parts.len() < MANY_PIECES {
                true => parts[1..].iter().find_map(objection),
                false => parts[1..].par_iter().find_map_first(objection),
            };
            match objection.transpose()? {
                None => return Ok(Some(first.clone())),
                Some(piece) if parts.iter().any(|it| !it.1.axes.is_empty()) => {
                    return Err(differs(piece));
                }
                Some(_) => {}
            }
        }
        let len = |piece: usize| self.arrays[piece].node.shape[axis];
        if !is_named || (0..self.arrays.len()).any(|piece| len(piece) > 0 && own(piece).is_none()) {
            return Ok(None);
        }
        let spread = |&(piece, part): &(usize, &Coordinate)| {
            (
                piece,
                if part.axes.is_empty() {
                    part.repeated(axis, len(piece), self.at)
                } else {
                    part.clone()
                },
            )
        };
        let parts: Vec<_> = parts.iter().map(spread).collect();
        let kind = |part: &Coordinate| (part.axes.clone(), part.table.is_some());
        match parts.iter().find(|(_, part)| kind(part) != kind(&parts[0].1)) {
            Some(&(piece, _)) => Err(differs(piece)),
            None => self.join_coordinate(&parts, axis).map(Some),
        }
    }

    /// Times are counted in the units of the first part.
    fn join_coordinate(&self, parts: &[(usize, Coordinate)], axis: usize) -> Result<Coordinate> {
        let (first, at) = (&parts[0].1, self.at);
        if first.table.is_some() {
            let texts = parts.iter().map(|(_, part)| part.texts()).collect::<Result<Vec<_>>>()?;
            let texts = texts.into_iter().flatten().flatten().collect();
            return Ok(Coordinate::of_texts(&first.name, axis, texts));
        }
        if let Some((_, unreadable)) = parts.iter().find(|(_, part)| part.stored.built().is_err()) {
            return Ok(unreadable.clone());
        }
        let blame = |part: usize, error: Error| {
            let cause = format_args!("the coordinate {:?}: {}", first.name, error.cause());
            self.blame(parts[part].0, Error::new(error.kind(), cause))
        };
        let unpacked =
            |part: usize| parts[part].1.unpacked(at).into_built().map_err(|it| blame(part, it));
        let values = (0..parts.len()).map(unpacked).collect::<Result<Vec<_>>>()?;
        let values = in_common_units(&values, blame, at)?;
        let own_axis = first.axes.partition_point(|&other| other < axis);
        Ok(Coordinate {
            bounds: join_bounds(parts, own_axis, at),
            stored: DynArray::new(join_values(&values, own_axis, at))
                .then(|it| Ok(Built::unchunked(it.node.clone()))),
            attributes: values[0].attributes().clone().into(),
            ..first.clone()
        })
    }
}

/// The bounds of a joined coordinate, if every part has some. Any failure waits for a save.
fn join_bounds(parts: &[(usize, Coordinate)], axis: usize, at: Origin) -> Option<Bounds> {
    let unpacked = |(_, part): &(usize, Coordinate)| {
        Some(unpack(&part.bounds.as_ref()?.in_units_of(part), at).into_built())
    };
    let values: Result<Vec<_>> = parts.iter().map(unpacked).collect::<Option<_>>()?;
    let values = values.and_then(|values| in_common_units(&values, |_, error| error, at));
    let attributes = values.as_ref().map(|it| it[0].attributes().clone()).unwrap_or_default();
    let stored = DynArray::new(values.and_then(|values| join_values(&values, axis, at)));
    Some(Bounds { stored, attributes: attributes.into(), ..parts[0].1.bounds.clone()? })
}

/// `arrays` in the units of the first that states any. Times are converted, and other units must be
/// the same. An array that states none joins any but times, and one with no labels joins those too.
fn in_common_units(
    arrays: &[Built],
    blame: impl Fn(usize, Error) -> Error,
    at: Origin,
) -> Result<Vec<Built>> {
    let stated = |it| Some((it, Attributes::text(it, "units")?));
    let Some((wanted, units)) = arrays.iter().map(Built::attributes).find_map(stated) else {
        return Ok(arrays.to_vec());
    };
    let are_times = TimeUnits::of(wanted).is_some();
    let recounts = arrays.iter().any(|it| count_differently(it.attributes(), wanted));
    let converted = |array: &Built| {
        let own = DynArray::new(Ok(array.clone()));
        let array = convert_times(&if recounts { unpack(&own, at) } else { own }, wanted, at)
            .into_built()?;
        let cause = match array.attributes().text("units") {
            Some(own) if own != units => format!("units {own:?} differ from {units:?}"),
            None if are_times && array.labels.is_some() => {
                format!("it has no units, and the times that it joins are in {units:?}")
            }
            _ => return Ok(array),
        };
        Err(conflict(cause, at))
    };
    let arrays =
        (0..arrays.len()).map(|it| converted(&arrays[it]).map_err(|error| blame(it, error)));
    let arrays = arrays.collect::<Result<Vec<_>>>()?;
    match are_times && common_dtype(&arrays).is_float() {
        true => {
            arrays.iter().map(|array| array.with_nan_for_missing_times().into_built()).collect()
        }
        false => Ok(arrays),
    }
}

/// Those of the first array that no other contradicts. Packing must hold for every array.
fn shared_attributes(arrays: &[Built], at: Origin) -> Result<Arc<Attributes>> {
    let Some(first) = arrays.iter().find(|it| it.labels.is_some()) else {
        return Ok(Arc::default());
    };
    let contradicted = |name: &str| {
        let value = first.attributes().0.get(name);
        arrays.iter().any(|it| it.attributes().0.get(name).is_some_and(|own| Some(own) != value))
    };
    let labels = first.labels_or_blank().without_attributes(contradicted);
    Ok(match first_packed_otherwise(arrays, at)? {
        Some(_) => labels.without_packing().attributes,
        None => labels.attributes,
    })
}

/// The position of the first array whose numbers mean something else than those of the first.
pub(super) fn first_packed_otherwise(arrays: &[Built], at: Origin) -> Result<Option<usize>> {
    let packings = arrays.iter().map(|array| Ok((array.node.dtype, array.packing(at)?)));
    let packings = packings.collect::<Result<Vec<_>>>()?;
    let is_plain = |(dtype, packing): &(DType, _)| *packing == Packing::none(*dtype);
    Ok(packings
        .iter()
        .position(|it| *it != packings[0] && !(is_plain(it) && is_plain(&packings[0]))))
}

fn common_dtype(arrays: &[Built]) -> DType {
    // Promotion is not associative: `float32` holds both `int16` and `uint16`, but not `int32`.
    let dtypes = || arrays.iter().map(|array| array.node.dtype);
    let start = dtypes().find(|dtype| dtype.is_float()).unwrap_or(DType::Bool);
    dtypes().fold(start, DType::promote)
}

fn join_values(arrays: &[Built], axis: usize, at: Origin) -> Result<Built> {
    let dtype = common_dtype(arrays);
    let nodes = arrays.iter().map(|array| Node::cast(&array.node, dtype, at));
    let node = Node::concat(&nodes.collect::<Result<Vec<_>>>()?, axis, at)?;
    let grids: Vec<_> = arrays.iter().map(|it| (&it.grid, it.node.shape[axis])).collect();
    Ok(Built::new(node, Grid::concat(&grids, axis)))
}

fn join(
    arrays: impl IntoIterator<Item: Into<DynArray>>,
    join: impl FnOnce(Pieces) -> Result<Built>,
    at: Origin,
) -> DynArray {
    let arrays =
        arrays.into_iter().map(|array| array.into().into_built()).collect::<Result<Vec<_>>>();
    DynArray::new(arrays.and_then(|arrays| match arrays.is_empty() {
        true => Err(at.error(ErrorKind::Shape, "there are no arrays to join")),
        false => join(Pieces { arrays, name: &|piece| format!("array {piece}"), at }),
    }))
}

impl DynArray {
    /// Joins `arrays` along an axis that they have, in their promoted dtype. Coordinates along it
    /// are joined, and the others must agree. Times are converted to the first array's units, and
    /// other units that differ are an error.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let (a, b) = (DynArray::ones([2, 3], DType::U8), DynArray::zeros([1, 3], DType::F32));
    /// let joined = DynArray::concatenate([&a, &b], 0);
    /// assert_eq!((joined.shape()?, joined.dtype()?), (&[3, 3][..], DType::F32));
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn concatenate(
        arrays: impl IntoIterator<Item: Into<Self>>,
        axis: impl Into<AxisId>,
    ) -> Self {
        join(arrays, |pieces| pieces.concatenate(&axis.into()), Origin::here("concatenate"))
    }

    /// Joins `arrays` of one shape along a new axis: at this position of the result, or first and
    /// with this name. Scalar coordinates that differ become coordinates along a named axis.
    #[track_caller]
    pub fn stack(arrays: impl IntoIterator<Item: Into<Self>>, axis: impl Into<AxisId>) -> Self {
        let (axis, at) = (axis.into(), Origin::here("stack"));
        let stack = |pieces: Pieces| {
            let arrays = pieces.arrays.iter().map(|array| array.with_new_axis(&axis, at));
            Pieces { arrays: arrays.collect::<Result<_>>()?, ..pieces }.concatenate(&axis)
        };
        join(arrays, stack, at)
    }
}

impl<T: Element> LazyArray<T> {
    /// Joins `arrays` along an axis that they have. See [`DynArray::concatenate`].
    #[track_caller]
    pub fn concatenate(
        arrays: impl IntoIterator<Item: Borrow<Self>>,
        axis: impl Into<AxisId>,
    ) -> Self {
        Self::wrap(DynArray::concatenate(arrays.into_iter().map(|it| it.borrow().0.clone()), axis))
    }

    /// Joins `arrays` along a new axis. See [`DynArray::stack`].
    #[track_caller]
    pub fn stack(arrays: impl IntoIterator<Item: Borrow<Self>>, axis: impl Into<AxisId>) -> Self {
        Self::wrap(DynArray::stack(arrays.into_iter().map(|it| it.borrow().0.clone()), axis))
    }
}
