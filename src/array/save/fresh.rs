//! What a save of new arrays writes: the arrays, and each of their coordinates once.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use super::{Draft, Pack, Save};
use crate::array::ancillary::PYRAMID_ATTRIBUTES;
use crate::array::coordinate::Coordinate;
use crate::array::dynamic::Built;
use crate::array::packing::{is_about_numbers, pack, unpack};
use crate::array::reader::Reader;
use crate::array::{Dataset, DynArray};
use crate::io::remote::shown;
use crate::io::{
    Attribute, Attributes, Contents, Form, Placement, TextSpec, in_group, split_group,
};
use crate::kernel::promotion::integer_range;
use crate::types::{Error, Result, Value};

/// The name of an array that has none of its own.
const DEFAULT_NAME: &str = "data";

fn is_npy(file: &Path) -> bool {
    file.extension().is_some_and(|it| it.eq_ignore_ascii_case("npy"))
}

impl Save {
    pub(super) fn draft_array(
        &self,
        array: &DynArray,
        file: &Path,
        name: Option<&str>,
    ) -> Result<Draft> {
        if is_npy(file) {
            if name.is_some() || self.pack.is_some() {
                return Err(
                    self.refuse("a .npy file holds one array, with no name and no attributes")
                );
            }
            let mut draft = Draft::new(Form::Bare, "", Attributes::default());
            draft.push(DEFAULT_NAME, array.drop_labels().built()?, Placement::New);
            return Ok(draft);
        }
        let x = array.built()?;
        // A bare Zarr array has no room for the attributes of a group that it replaces.
        let has_attributes = || {
            let attributes = Reader::open(file, false, self.origin)
                .and_then(|it| it.catalog.group_attributes(""));
            attributes.is_ok_and(|it| !it.0.is_empty())
        };
        let needs_group = match x.setting() {
            Some(setting) if setting.grid_mappings.is_empty() => {
                crate::journal::fact(|| Ok(file.is_dir() && has_attributes()))?
            }
            setting => setting.is_some(),
        };
        let form = match name {
            Some(_) => Form::Members,
            None if x.dimensions().is_empty() && x.coordinates().is_empty() && !needs_group => {
                Form::Bare
            }
            None => Form::Group,
        };
        let own = array.name().filter(|own| !array.coordinate_names().contains(own));
        let (group, name) = split_group(name.or(own).unwrap_or(DEFAULT_NAME));
        self.fill(Draft::new(form, group, Attributes::default()), vec![(name, array)], file, true)
    }

    pub(super) fn draft_dataset(
        &self,
        dataset: &Dataset,
        file: &Path,
        group: &str,
        joins: bool,
    ) -> Result<Draft> {
        if is_npy(file) {
            return Err(self.refuse("a .npy file cannot hold a group; pick one array"));
        }
        let form = if joins { Form::Members } else { Form::Group };
        let mut draft = Draft::new(form, group, dataset.attributes.clone());
        draft.contents.texts.clone_from(&dataset.texts);
        let arrays = dataset.arrays.iter().map(|(name, array)| (name.as_str(), array));
        self.fill(draft, arrays.collect(), file, !dataset.is_from_file)
    }

    /// Adds `arrays` and what describes them. With `inherits`, a new file takes the attributes of
    /// the group that the first of them came from.
    fn fill(
        &self,
        mut draft: Draft,
        arrays: Vec<(&str, &DynArray)>,
        file: &Path,
        inherits: bool,
    ) -> Result<Draft> {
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
        let joins = draft.contents.form == Form::Members;
        let mut existing = joins.then(|| Reader::open(file, false, self.origin).ok()).flatten();
        let setting = arrays.iter().find_map(|(_, array)| array.setting());
        if let Some(setting) = setting.filter(|_| inherits && existing.is_none()) {
            for (name, value) in &setting.attributes.0 {
                draft.contents.attributes.0.entry(name.clone()).or_insert_with(|| value.clone());
            }
        }
        let group = draft.contents.group.clone();
        let mut stored = |name: &str| existing.as_mut()?.entry(&in_group(&group, name));
        let mut ancillaries = Vec::new();
        for (name, (mut dimensions, coordinate)) in coordinates {
            if let Some(stored) = stored(name) {
                self.check_agreement(&stored.alone(name), coordinate)?;
                continue;
            }
            draft.push_coordinate(coordinate, dimensions.clone())?;
            if let Some(bounds) = &coordinate.bounds {
                dimensions.push(bounds.vertices.clone());
                ancillaries.push((
                    &bounds.name,
                    bounds.stored.clone(),
                    dimensions,
                    &*bounds.attributes,
                ));
            }
        }
        for (_, array) in &arrays {
            let mappings = array.setting().into_iter().flat_map(|it| &it.grid_mappings);
            for (name, mapping) in mappings.filter(|(name, _)| array.attributes().link_to(name)) {
                ancillaries.push((name, mapping.bare(), Vec::new(), mapping.attributes()));
            }
        }
        for (name, values, dimensions, attributes) in ancillaries {
            if !draft.has(name) && stored(name).is_none() {
                draft.push_describing(name, &values, dimensions, attributes)?;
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
        let (array, range) = (DynArray::new(Ok(array.clone())), integer_range(dtype));
        let fill = if dtype.is_signed() { *range.start() } else { *range.end() };
        let mut labels = unpack(&array, self.origin)
            .into_built()?
            .labels_or_blank()
            .without_attributes(is_about_numbers);
        let numbers = [
            ("scale_factor", Value::of(scale)),
            ("add_offset", Value::of(offset)),
            ("_FillValue", Value::new(fill.into(), dtype)),
        ];
        let numbers = numbers.map(|(name, value)| (name.into(), Attribute::Numbers(vec![value])));
        std::sync::Arc::make_mut(&mut labels.attributes).0.extend(numbers);
        let subject = shown(&self.path);
        Ok(pack(&array, dtype, &labels.attributes, &subject, self.origin)?
            .into_built()?
            .labelled(labels))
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
        self.push_describing(&name, &coordinate.stored, dimensions, &coordinate.attributes)
    }

    fn push_describing(
        &mut self,
        name: &str,
        values: &DynArray,
        dimensions: Vec<String>,
        attributes: &Attributes,
    ) -> Result<()> {
        let stored = values.built().map_err(|error| {
            let cause = format!("{}; to save without it, use drop_labels()", error.cause());
            Error::new(error.kind(), cause)
        })?;
        // A coordinate is read whole, so the one-element chunks of a growing axis would only cost.
        let spec = self.push(name, &Built::unchunked(stored.node.clone()), Placement::New);
        (spec.dimensions, spec.attributes) = (dimensions, attributes.clone());
        spec.is_coordinate = true;
        Ok(())
    }
}
