//! What an append or a write into a region writes, checked against the arrays that are there.

use std::path::Path;

use super::{Draft, Save, Subject, Update};
use crate::array::align::merge_dimensions;
use crate::array::coordinate::Coordinate;
use crate::array::dynamic::Built;
use crate::array::packing::{pack, unpack};
use crate::array::reader::Reader;
use crate::array::time::{NOT_A_TIME, TimeUnits, convert_times};
use crate::array::{DynArray, Index};
use crate::io::remote::shown;
use crate::io::{Attributes, Form, Packing, Placement, in_group, split_group};
use crate::types::{DType, Dims, Result, Tuple};

/// An update whose draft is being put together.
struct Updating<'a> {
    save: &'a Save,
    reader: Reader,
    draft: Draft,
    /// The name of the dimension that grows, if it has one.
    grown: Option<String>,
}

fn span(start: usize, len: usize) -> Index {
    Index::from(start as isize..(start + len) as isize)
}

impl Save {
    pub(super) fn draft_update(
        &self,
        update: &Update,
        file: &Path,
        name: Option<&str>,
    ) -> Result<Draft> {
        let reader = Reader::open(file, false, self.origin)?;
        let (group, arrays) = match &self.subject {
            Subject::Array(array) => {
                let path = name.map_or_else(|| reader.catalog.only_array(), |it| Ok(it.into()))?;
                let (group, name) = split_group(&path);
                (group.to_owned(), vec![(name.to_owned(), array.clone())])
            }
            Subject::Dataset(dataset) => {
                let arrays = dataset.names().map(|name| (name.to_owned(), dataset.get(name)));
                (name.unwrap_or("").to_owned(), arrays.collect())
            }
        };
        let form = if arrays.iter().any(|it| it.0.is_empty()) { Form::Bare } else { Form::Members };
        let draft = Draft::new(form, &group, Attributes::default());
        let mut updating = Updating { save: self, reader, draft, grown: None };
        let is_dataset = matches!(self.subject, Subject::Dataset(_));
        for (name, array) in &arrays {
            updating.array(name, array.built()?, update, is_dataset)?;
        }
        if updating.draft.nodes.is_empty() {
            return Err(self.refuse("no array has the axis to write along"));
        }
        if is_dataset || name.is_none() {
            updating.check_siblings()?;
        }
        Ok(updating.draft)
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
                self.grown = Some(dimensions[axis].clone()).filter(|name| !name.is_empty());
                let start = (0..old.len()).map(|other| if other == axis { old[axis] } else { 0 });
                (start.collect(), Placement::Append(axis))
            }
        };
        let values =
            self.converted(&DynArray(Ok(own.clone())), &stored.with_inherited_units(name))?;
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
            if own.table.is_some() || stored.table.is_some() {
                return Err(save.refuse(format_args!("the text of {name:?} cannot be appended to")));
            }
            if self.draft.contents.arrays.iter().all(|spec| spec.name != name) {
                let model = stored.as_stored().0?;
                let values = self.converted(&own.as_stored(), &model)?;
                self.draft.push(name, &values, Placement::Append(axis)).is_coordinate = true;
            }
            return Ok(());
        }
        let range = |(&start, &len): (&usize, &usize)| span(start, len);
        let window = Vec::from_iter(start.iter().zip(own.stored.shape()?).map(range));
        stored.stored = stored.stored.index(window);
        save.check_agreement(&stored, own)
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
            return packed(&values)?.0;
        };
        is_missing.if_else(mark, packed(&is_missing.if_else(0, bare))?).0
    }

    /// Refuses to leave an array of the group shorter than the dimension that it lies along.
    fn check_siblings(&self) -> Result<()> {
        let (Some(grown), contents) = (&self.grown, &self.draft.contents) else { return Ok(()) };
        for entry in self.reader.catalog.list()? {
            let (group, name) = split_group(&entry.name);
            let is_written = contents.arrays.iter().any(|spec| spec.name == name);
            if group == contents.group && entry.dimensions.contains(grown) && !is_written {
                return Err(self.save.refuse(format_args!(
                    "{name:?} lies along {grown:?} too and would be left short; append a whole \
                     dataset, or each array by PATH::NAME"
                )));
            }
        }
        Ok(())
    }
}
