//! What a save of new arrays writes: the arrays, and each of their coordinates once.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Draft, Pack, Save, Subject};
use crate::array::DynArray;
use crate::array::coordinate::Coordinate;
use crate::array::dynamic::Built;
use crate::array::packing::{is_about_numbers, pack, unpack};
use crate::array::reader::Reader;
use crate::io::remote::shown;
use crate::io::{
    Attribute, Attributes, Contents, Form, Placement, TextSpec, in_group, split_group,
};
use crate::kernel::promotion::integer_range;
use crate::types::{Error, Result, Value};

/// The name of an array that has none of its own.
const DEFAULT_NAME: &str = "data";
/// What marks a group of OME-Zarr, whose levels share the names of their axes but not the lengths.
const PYRAMID_ATTRIBUTES: [&str; 2] = ["multiscales", "ome"];

impl Save {
    pub(super) fn draft_fresh(&self, file: &Path, name: Option<&str>) -> Result<Draft> {
        let is_npy = file.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"));
        if is_npy && (name.is_some() || self.pack.is_some()) {
            return Err(self.refuse("a .npy file holds one array, with no name and no attributes"));
        }
        let whole = if name.is_some() { Form::Members } else { Form::Group };
        let (mut draft, arrays) = match &self.subject {
            Subject::Array(array) if is_npy => {
                let mut draft = Draft::new(Form::Bare, "", Attributes::default());
                draft.push(DEFAULT_NAME, array.drop_labels().built()?, Placement::New);
                return Ok(draft);
            }
            Subject::Array(array) => {
                let x = array.built()?;
                let is_bare =
                    name.is_none() && x.dimensions().is_empty() && x.coordinates().is_empty();
                let own = array.name().filter(|own| !array.coordinate_names().contains(own));
                let (group, name) = split_group(name.or(own).unwrap_or(DEFAULT_NAME));
                let form = if is_bare { Form::Bare } else { whole };
                (Draft::new(form, group, Attributes::default()), vec![(name, array)])
            }
            Subject::Dataset(_) if is_npy => {
                return Err(self.refuse("a .npy file cannot hold a group; pick one array"));
            }
            Subject::Dataset(dataset) if dataset.arrays.is_empty() => {
                return Err(self.refuse("the dataset has no array of numbers"));
            }
            Subject::Dataset(dataset) => {
                let mut draft = Draft::new(whole, name.unwrap_or(""), dataset.attributes.clone());
                draft.contents.texts.clone_from(&dataset.texts);
                (draft, dataset.arrays.iter().map(|(name, array)| (name.as_str(), array)).collect())
            }
        };
        let arrays = arrays.into_iter().map(|(name, array)| Ok((name, array.built()?)));
        let arrays = arrays.collect::<Result<Vec<_>>>()?;
        self.check_lengths(&arrays, &draft.contents)?;
        let mut coordinates = self.shared_coordinates(&arrays)?;
        for &(name, array) in &arrays {
            let mut describers = arrays.iter().flat_map(|(_, other)| {
                other.coordinates().iter().map(|it| &*it.attributes).chain([other.attributes()])
            });
            let describes = array.dimensions() == [name] || describers.any(|it| it.link_to(name));
            let is_coordinate = describes && arrays.len() > 1;
            let values = match self.pack.filter(|_| !is_coordinate) {
                Some(how) => self.packed(array, how)?,
                None => array.clone(),
            };
            if let Some((_, twin)) = coordinates.remove(name) {
                let own = Coordinate::whole(name, array);
                if !own.agrees_with(twin, self.origin)? {
                    return Err(
                        self.refuse(format_args!("{name:?} is both an array and a coordinate"))
                    );
                }
            }
            let spec = draft.push(name, &values, Placement::New);
            spec.is_coordinate = is_coordinate;
            list_coordinates(name, array, &mut spec.attributes)?;
        }
        // Whether a file that does not open can take members is for its writer to say.
        let mut existing = name.and_then(|_| Reader::open(file, false, self.origin).ok());
        for (name, (dimensions, coordinate)) in coordinates {
            let path = in_group(&draft.contents.group, name);
            match existing.as_mut().and_then(|reader| reader.entry(&path)) {
                Some(stored) => self.check_agreement(&stored.alone(name), coordinate)?,
                None => draft.push_coordinate(coordinate, dimensions)?,
            }
        }
        Ok(draft)
    }

    pub(super) fn check_agreement(&self, stored: &Coordinate, own: &Coordinate) -> Result<()> {
        match stored.agrees_with(own, self.origin)? {
            true => Ok(()),
            false => Err(self.refuse(format_args!(
                "the coordinate {:?} differs from the stored one; to go by position, use drop_labels()",
                own.name
            ))),
        }
    }

    /// Refuses a dimension of two lengths, which xarray cannot open.
    fn check_lengths(&self, arrays: &[(&str, &Built)], contents: &Contents) -> Result<()> {
        if PYRAMID_ATTRIBUTES.iter().any(|&name| contents.attributes.0.contains_key(name)) {
            return Ok(());
        }
        let numbers = arrays.iter().flat_map(|&(name, array)| {
            array.dimensions().iter().zip(&array.node.shape).map(move |(it, &len)| (name, it, len))
        });
        let texts =
            contents.texts.iter().map(|it| (it.name.as_str(), &it.dimension, it.values.len()));
        let mut lengths = HashMap::new();
        for (name, dimension, len) in numbers.chain(texts).filter(|it| !it.1.is_empty()) {
            let (first, first_len) = *lengths.entry(dimension).or_insert((name, len));
            if len != first_len {
                return Err(self.refuse(format_args!(
                    "{dimension:?} has length {first_len} in {first:?} and {len} in {name:?}; cut \
                     them to one length, rename the dimension of one, or save them apart"
                )));
            }
        }
        Ok(())
    }

    /// By name, with the names of their dimensions. Scalar text is left to the attributes.
    fn shared_coordinates<'a>(
        &self,
        arrays: &[(&str, &'a Built)],
    ) -> Result<BTreeMap<&'a str, (Vec<String>, &'a Coordinate)>> {
        let mut shared = BTreeMap::new();
        for (name, array) in arrays {
            let Some(labels) = &array.labels else { continue };
            for own in labels.coordinates.iter().filter(|it| !is_scalar_text(it)) {
                let dimensions = labels.dimensions_of(own);
                let first = shared.entry(own.name.as_str()).or_insert((dimensions.clone(), own));
                let mut aligned = own.clone();
                let place = |dimension| dimensions.iter().position(|it| it == dimension);
                let order: Option<Vec<_>> = first.0.iter().map(place).collect();
                let order = order.filter(|order| order.len() == dimensions.len());
                aligned.stored = own.stored.permuted_axes(order.as_deref().unwrap_or(&[]));
                if order.is_none() || !first.1.agrees_with(&aligned, self.origin)? {
                    return Err(self.refuse(format_args!(
                        "the coordinate {:?} of {name:?} differs from that of another array",
                        own.name
                    )));
                }
            }
        }
        Ok(shared)
    }

    fn packed(&self, array: &Built, Pack { dtype, scale, offset }: Pack) -> Result<Built> {
        if !dtype.is_integer() || !scale.is_normal() || !offset.is_finite() {
            return Err(self.refuse(
                "packing needs an integer dtype, a finite scale other than 0 and a finite offset",
            ));
        }
        let (array, range) = (DynArray(Ok(array.clone())), integer_range(dtype));
        let fill = if dtype.is_signed() { *range.start() } else { *range.end() };
        let mut labels =
            unpack(&array, self.origin).0?.labels_or_blank().without_attributes(is_about_numbers);
        let numbers = [
            ("scale_factor", Value::of(scale)),
            ("add_offset", Value::of(offset)),
            ("_FillValue", Value::new(fill.into(), dtype)),
        ];
        let numbers = numbers.map(|(name, value)| (name.into(), Attribute::Numbers(vec![value])));
        std::sync::Arc::make_mut(&mut labels.attributes).0.extend(numbers);
        let subject = shown(&self.path);
        Ok(pack(&array, dtype, &labels.attributes, &subject, self.origin)?.0?.labelled(labels))
    }
}

fn is_scalar_text(coordinate: &Coordinate) -> bool {
    coordinate.table.is_some() && coordinate.axes.is_empty()
}

/// States the coordinates that a reader would not find by the names of the dimensions.
fn list_coordinates(name: &str, array: &Built, attributes: &mut Attributes) -> Result<()> {
    let mut listed = Vec::new();
    for coordinate in array.coordinates().iter().filter(|it| it.name != name) {
        if is_scalar_text(coordinate) {
            let text = coordinate.texts()?.into_iter().flatten().collect();
            attributes.0.insert(coordinate.name.clone(), Attribute::Text(text));
        } else if !array.dimensions().contains(&coordinate.name) {
            listed.push(coordinate.name.as_str());
        }
    }
    if !listed.is_empty() {
        attributes.0.insert("coordinates".into(), Attribute::Text(listed.join(" ")));
    }
    Ok(())
}

impl Draft {
    fn push_coordinate(&mut self, coordinate: &Coordinate, dimensions: Vec<String>) -> Result<()> {
        let name = coordinate.name.clone();
        if let Some(values) = coordinate.texts()? {
            self.contents.texts.push(TextSpec { name, dimension: dimensions.concat(), values });
            return Ok(());
        }
        let stored = coordinate.stored.built().map_err(|error| {
            let cause = format!("{}; to save without it, use drop_labels()", error.cause());
            Error::new(error.kind(), cause)
        })?;
        // A coordinate is read whole, so the one-element chunks of a growing axis would only cost.
        let spec = self.push(&name, &Built::unchunked(stored.node.clone()), Placement::New);
        (spec.dimensions, spec.attributes) = (dimensions, (*coordinate.attributes).clone());
        spec.is_coordinate = true;
        Ok(())
    }
}
