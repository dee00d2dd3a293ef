//! What an append or a write into a region writes, checked against the arrays that are there.

use std::collections::HashSet;
use std::hash::Hash;
use std::path::Path;

use super::{Draft, Save, Update};
use crate::array::align::merge_dimensions;
use crate::array::coordinate::{Coordinate, label_runtime};
use crate::array::dynamic::Built;
use crate::array::line::Line;
use crate::array::packing::{pack, unpack};
use crate::array::reader::{Entry, Reader};
use crate::array::time::{NOT_A_TIME, TimeUnits, convert_times};
use crate::array::{Dataset, DynArray, Index};
use crate::io::remote::shown;
use crate::io::{Attributes, Form, Packing, Placement, TextSpec, in_group, split_group};
use crate::types::{ByteSize, DType, Dims, ErrorKind, Number, Result, Tuple};

/// What a label takes in a hash set that is growing.
const KNOWN_BYTES: usize = 32;

/// An update whose draft is being put together.
struct Updating<'a> {
    save: &'a Save,
    reader: Reader,
    draft: Draft,
    /// The names of the arrays that were given, rather than found as their coordinates.
    given: Vec<String>,
    /// The name of the dimension that grows, if it has one, and its length so far.
    grown: Option<(String, usize)>,
}

fn span(start: usize, len: usize) -> Index {
    Index::from(start as isize..(start + len) as isize)
}

impl Save {
    pub(super) fn update_array(
        &self,
        array: &DynArray,
        update: &Update,
        file: &Path,
        name: Option<&str>,
    ) -> Result<Draft> {
        let reader = Reader::open(file, false, self.origin)?;
        let path = name.map_or_else(|| reader.catalog.only_array(), |it| Ok(it.into()))?;
        let (group, own) = split_group(&path);
        let form = if own.is_empty() { Form::Bare } else { Form::Members };
        let mut updating = self.updating(reader, form, group, vec![own.into()]);
        updating.array(own, array.built()?, update, false)?;
        if name.is_none() {
            updating.check_siblings()?;
        }
        Ok(updating.draft)
    }

    pub(super) fn update_dataset(
        &self,
        dataset: &Dataset,
        update: &Update,
        file: &Path,
        group: &str,
    ) -> Result<Draft> {
        let (reader, given) =
            (Reader::open(file, false, self.origin)?, dataset.names().map(String::from));
        let mut updating = self.updating(reader, Form::Members, group, given.collect());
        for name in dataset.names() {
            updating.array(name, dataset.get(name).built()?, update, true)?;
        }
        for TextSpec { name, dimension, values } in &dataset.texts {
            if let Some((_, len)) = updating.grown.clone().filter(|it| it.0 == *dimension) {
                let own = Coordinate::of_texts(name, 0, values[..].into());
                updating.coordinate(&own, &[len], &Placement::Append(0))?;
            }
        }
        updating.check_siblings().map(|()| updating.draft)
    }

    fn updating(
        &self,
        mut reader: Reader,
        form: Form,
        group: &str,
        given: Vec<String>,
    ) -> Updating<'_> {
        // Arrays that are appended to one by one are short for a while.
        reader.is_unpadded = true;
        let draft = Draft::new(form, group, Attributes::default());
        Updating { save: self, reader, draft, given, grown: None }
    }
}

/// The position of the first of `new` that is among `old`, unless those repeat themselves.
fn first_repeated<K: Hash + Eq>(
    old: impl Iterator<Item = K>,
    new: impl Iterator<Item = Option<K>>,
) -> Option<usize> {
    let mut known = HashSet::new();
    old.into_iter().all(|key| known.insert(key)).then_some(())?;
    new.into_iter().position(|key| key.is_some_and(|key| known.contains(&key)))
}

/// The least and the greatest that are not NaN.
fn bounds(labels: &Line) -> (f64, f64) {
    let labels = (0..labels.len).map(|at| labels.get(at).to_f64());
    labels
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(least, most), it| (least.min(it), most.max(it)))
}

/// What tells a label from others of its dtype. A missing one is like no other.
fn identity(number: Number) -> Option<u64> {
    match number {
        // The sum makes one of the two zeros.
        Number::Float(float) => (!float.is_nan()).then(|| (float + 0.0).to_bits()),
        whole => (whole.to_i128() != NOT_A_TIME.into()).then(|| whole.to_i128() as u64),
    }
}

impl Updating<'_> {
    /// An array of a dataset may lack the axis, and must then equal the stored one.
    fn array(&mut self, name: &str, own: &Built, update: &Update, may_lack: bool) -> Result<()> {
        let (save, at) = (self.save, self.save.origin);
        let stored = self.reader.array(&in_group(&self.draft.contents.group, name))?;
        let (old, new) = (&stored.node.shape, &own.node.shape);
        let misfit = |how: String| {
            save.refuse(format_args!("shape {} does not fit {} {how}", Tuple(new), Tuple(old)))
        };
        if old.len() != new.len() {
            return Err(misfit("in its number of axes".into()));
        }
        let mut dimensions = stored.labels_or_blank().dimensions;
        if !merge_dimensions(&mut dimensions, own.dimensions()) {
            let (ours, theirs) = (Tuple(own.dimensions()), Tuple(&dimensions));
            return Err(save.refuse(format_args!(
                "dimensions {ours} differ from the stored {theirs}; to go by position, use drop_labels()"
            )));
        }
        let (start, placement) = match update {
            Update::Region(start) => {
                let fits = |axis: usize| {
                    start[axis].checked_add(new[axis]).is_some_and(|end| end <= old[axis])
                };
                if start.len() != old.len() || !(0..old.len()).all(fits) {
                    return Err(misfit(format!("from index {}", Tuple(start))));
                }
                (start.clone(), Placement::Region(start.clone()))
            }
            Update::Append(axis) => {
                let axis = match axis.resolve(old.len(), &dimensions, at) {
                    Err(_) if may_lack => {
                        let whole = |array| Coordinate::whole(name, array);
                        return save.check_agreement(&whole(&stored), &whole(own));
                    }
                    axis => axis?,
                };
                if (0..old.len()).any(|other| other != axis && old[other] != new[other]) {
                    return Err(misfit(format!("along axis {axis}")));
                }
                let grown =
                    Some((dimensions[axis].clone(), old[axis])).filter(|it| !it.0.is_empty());
                if let Some(((ours, len), (theirs, other))) =
                    grown.as_ref().zip(self.grown.as_ref())
                    && ours == theirs
                    && len != other
                {
                    return Err(save.refuse(format_args!(
                        "{name:?} has {len} stored along {ours:?} and another array {other}; convert the file to a new one first"
                    )));
                }
                self.grown = grown;
                let start = (0..old.len()).map(|other| if other == axis { old[axis] } else { 0 });
                (start.collect(), Placement::Append(axis))
            }
        };
        let values =
            self.converted(&DynArray::new(Ok(own.clone())), &stored.with_inherited_units(name))?;
        if matches!(placement, Placement::Append(_)) && dimensions == [name] {
            self.check_new_numbers(name, &stored, &values)?;
        }
        self.draft.push(name, &values, placement.clone());

        if let Placement::Append(axis) = placement {
            let is_given = |name: &str| {
                own.coordinates().iter().any(|it| it.name == name && it.axes.contains(&axis))
            };
            if let Some(lacking) = stored
                .coordinates()
                .iter()
                .find(|it| it.axes.contains(&axis) && !is_given(&it.name))
            {
                return Err(save.refuse(format_args!(
                    "the stored coordinate {:?} must grow too, and the new values have none",
                    lacking.name
                )));
            }
        }
        own.coordinates().iter().try_for_each(|coordinate| match coordinate.axes.is_empty() {
            true => self.check_scalar(coordinate, &stored, &start, new),
            false => self.coordinate(coordinate, &start, &placement),
        })
    }

    /// Checks a scalar coordinate against what `stored` says of the `shape` elements from `start` on.
    fn check_scalar(
        &self,
        own: &Coordinate,
        stored: &Built,
        start: &[usize],
        shape: &[usize],
    ) -> Result<()> {
        let name = own.name.as_str();
        if let Some(theirs) = stored.coordinates().iter().find(|it| it.name == name) {
            let window = theirs.axes.iter().map(|&axis| span(start[axis], shape[axis]));
            let stored = theirs.stored.index(Vec::from_iter(window));
            let own = Coordinate { stored: own.stored.broadcast(stored.shape()?), ..own.clone() };
            return self.save.check_agreement(&Coordinate { stored, ..theirs.clone() }, &own);
        }
        // Scalar text is saved as an attribute.
        let Some(text) = stored.attributes().text(name).filter(|_| own.table.is_some()) else {
            return Ok(());
        };
        self.save.check_agreement(&Coordinate::of_texts(name, 0, [text.to_owned()].into()), own)
    }

    /// Appends a coordinate that ends where the array does, and checks any other.
    fn coordinate(
        &mut self,
        own: &Coordinate,
        start: &[usize],
        placement: &Placement,
    ) -> Result<()> {
        let (save, name) = (self.save, own.name.as_str());
        let grows = match placement {
            Placement::Append(axis) => own.axes.iter().position(|own| own == axis),
            _ => None,
        };
        let Some(entry) = self.reader.entry(&in_group(&self.draft.contents.group, name)) else {
            return Ok(());
        };
        let mut stored = entry.alone(name);
        let start: Dims = own.axes.iter().map(|&axis| start[axis]).collect();
        if let Some(axis) = grows
            && stored.stored.shape()?.get(axis) == Some(&start[axis])
        {
            return match self.draft.has(name) || self.given.iter().any(|it| it == name) {
                true => Ok(()),
                false => self.append_coordinate(own, &stored, axis),
            };
        }
        let range = |(&start, &len): (&usize, &usize)| span(start, len);
        let window = Vec::from_iter(start.iter().zip(own.stored.shape()?).map(range));
        stored.stored = stored.stored.index(window);
        save.check_agreement(&stored, own)
    }

    /// Appends along the coordinate's own `axis`, and to its bounds if both sides have some.
    fn append_coordinate(
        &mut self,
        own: &Coordinate,
        stored: &Coordinate,
        axis: usize,
    ) -> Result<()> {
        let (name, dimension) = (own.name.as_str(), self.grown.clone().unwrap_or_default().0);
        match (stored.texts()?, own.texts()?) {
            (None, None) => {}
            (Some(mut values), Some(new)) => {
                if let Some(at) = first_repeated(values.iter(), new.iter().map(Some))
                    .filter(|_| name == dimension)
                {
                    return Err(self.repeated(name, format_args!("{:?}", new[at])));
                }
                values.extend(new);
                self.draft.contents.texts.push(TextSpec { name: name.into(), dimension, values });
                return Ok(());
            }
            _ => return Err(self.save.refuse(format_args!("only one side's {name:?} is text"))),
        }
        let model = stored.as_stored().into_built()?;
        let values = self.converted(&own.as_stored(), &model)?;
        if name == dimension && model.rank() == 1 {
            self.check_new_numbers(name, &model, &values)?;
        }
        self.draft.push(name, &values, Placement::Append(axis)).is_coordinate = true;

        let Some(bounds) = own.bounds.as_ref().filter(|it| !self.given.contains(&it.name)) else {
            return Ok(());
        };
        if let Some(Entry::Numbers(old)) =
            self.reader.entry(&in_group(&self.draft.contents.group, &bounds.name))
            && stored.attributes.link_to(&bounds.name)
            && old.node.shape.starts_with(&model.node.shape)
        {
            let model = old.inheriting_units(&stored.attributes, &bounds.name);
            let values = self.converted(&bounds.in_units_of(own), &model)?;
            self.draft.push(&bounds.name, &values, Placement::Append(axis)).is_coordinate = true;
        }
        Ok(())
    }

    /// Refuses to give a dimension a label that it has. Both arrays hold stored numbers.
    fn check_new_numbers(&self, name: &str, old: &Built, new: &Built) -> Result<()> {
        let (old, new) = (Line::new(&old.bare())?, Line::new(&new.bare())?);
        let ((least, most), (first, last)) = (bounds(&old), bounds(&new));
        old.check().and(new.check())?;
        if most < first || last < least {
            return Ok(());
        }
        let needed = old.len.saturating_mul(KNOWN_BYTES);
        if needed > label_runtime()?.memory_limit() / 2 {
            let cause = format!(
                "the new values of {name:?} lie among the stored ones, and looking for repeats needs {}, \
                 over half of the memory limit; raise the limit",
                ByteSize(needed)
            );
            return Err(self.save.origin.error(ErrorKind::Memory, cause));
        }
        let known = (0..old.len).filter_map(|at| identity(old.get(at)));
        let repeated = first_repeated(known, (0..new.len).map(|at| identity(new.get(at))));
        old.check().and(new.check())?;
        repeated.map_or(Ok(()), |at| {
            Err(self.repeated(name, format_args!("the new value at position {at}")))
        })
    }

    fn repeated(&self, name: &str, label: impl std::fmt::Display) -> crate::types::Error {
        self.save.refuse(format_args!(
            "the coordinate {name:?} has {label} already; to replace what is there, write a region"
        ))
    }

    /// The numbers that stand for `values` in `stored`.
    fn converted(&self, values: &DynArray, stored: &Built) -> Result<Built> {
        let (save, at, units) = (self.save, self.save.origin, stored.attributes());
        let (own, mut values) = (values.built()?.attributes(), values.clone());
        let are_times = TimeUnits::of(own).is_some() && TimeUnits::of(units).is_some();
        if are_times {
            values = convert_times(&unpack(&values, at), units, at);
        } else if let (Some(own), Some(stored)) = (own.text("units"), units.text("units"))
            && own != stored
        {
            return Err(
                save.refuse(format_args!("units {own:?} differ from the stored {stored:?}"))
            );
        }
        let name = stored.labels.as_ref().and_then(|labels| labels.name.as_deref());
        let subject = name.map_or_else(|| shown(&save.path), |name| format!("{name:?}"));
        let dtype = stored.node.dtype;
        let packed = |values: &DynArray| pack(values, dtype, units, &subject, at);
        // Floats and `int64` mark a missing time in different ways.
        let (bare, own) = (values.drop_labels(), values.dtype()?);
        let (is_missing, mark): (_, DynArray) = if are_times
            && own == DType::I64
            && dtype.is_float()
        {
            (bare.equal(NOT_A_TIME), f64::NAN.into())
        } else if are_times && own.is_float() && stored.packing(at)? == Packing::none(DType::I64) {
            (bare.is_nan(), NOT_A_TIME.into())
        } else {
            return packed(&values)?.into_built();
        };
        is_missing.if_else(mark, packed(&is_missing.if_else(0, bare))?).into_built()
    }

    /// Refuses to leave an array of the group shorter than the dimension that it lies along.
    fn check_siblings(&self) -> Result<()> {
        let (Some((grown, _)), contents) = (&self.grown, &self.draft.contents) else {
            return Ok(());
        };
        for entry in self.reader.catalog.list()? {
            let (group, name) = split_group(&entry.name);
            if group == contents.group && entry.dimensions.contains(grown) && !self.draft.has(name)
            {
                return Err(self.save.refuse(format_args!(
                    "{name:?} lies along {grown:?} too and would be left short; append a whole \
                     dataset, or each array by PATH::NAME"
                )));
            }
        }
        Ok(())
    }
}
