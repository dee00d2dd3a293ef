//! From labels to the keys of their groups, and to the id of each.

use std::sync::Arc;

use foldhash::HashMap;

use super::fold::checked_count;
use crate::array::coordinate::{Coordinate, label_runtime};
use crate::array::dynamic::Built;
use crate::array::labels::Labels;
use crate::array::time::{NOT_A_TIME, convert_times};
use crate::array::{DynArray, TimeField};
use crate::compute::Compute;
use crate::kernel::groups::NO_GROUP;
use crate::types::{ByteSize, DType, Dims, ErrorKind, Origin, Result};

/// In the order of their names, which is xarray's.
const SEASONS: [&str; 4] = ["DJF", "JJA", "MAM", "SON"];
/// What a key takes in a hash table, and as it was computed.
const KEY_BYTES: usize = 48;

/// An array of labels. Labels that are text are positions in the table of a coordinate of their own name.
pub(super) struct Labelling {
    labels: DynArray,
    /// Whether [`NOT_A_TIME`] is no label.
    is_field: bool,
}

impl Labelling {
    /// Labels with no name get one that no axis of `x` has.
    pub(super) fn of(x: &DynArray, labels: &DynArray) -> Self {
        let labels = DynArray::lazily([x, labels], |[x, labels]| {
            labels.relabelled(|_, own| {
                let (mut name, mut number) = (String::from("group"), 1);
                while x.dimensions().contains(&name) {
                    number += 1;
                    name = format!("group_{number}");
                }
                own.name.get_or_insert(name);
                Ok(())
            })
        });
        Self { labels, is_field: false }
    }

    /// A coordinate of `x`, or a field of one.
    pub(super) fn named(x: &DynArray, name: String, at: Origin) -> Self {
        let is_field = name.contains('.');
        let labels = DynArray::lazily([x], move |[x]| {
            x.then(|array| match (array.coordinate(&name, at), name.rsplit_once('.')) {
                (Ok(own), _) if own.table.is_some() => sorted_texts(array, own, at),
                (Err(_), Some((time, "season"))) => seasons(&x.coordinate(time), at),
                (Err(_), Some((time, field))) => x
                    .coordinate(time)
                    .field_or_missing(TimeField::named(field, at)?, at)
                    .into_built(),
                _ => x.coordinate(&name).into_built(),
            })
        });
        Self { labels, is_field }
    }

    /// The ids and the keys of the groups `0..count`.
    pub(super) fn counted(&self, count: usize, at: Origin) -> (DynArray, DynArray) {
        let ids = self.labels.real_only(at).later(move |labels| {
            let floats = labels.bare().converted(DType::F64, at);
            let ids = floats.converted(DType::U32, at);
            let is_inside = ids.equal(&floats) & ids.less(checked_count(count as i128, at)?);
            Ok(is_inside.if_else(ids, NO_GROUP).into_built()?.labelled(labels.own_labels()))
        });
        let keys = self.labels.later(move |labels| {
            if table(labels).is_some() {
                return Err(at.error(ErrorKind::DType, "labels of text take no number of groups"));
            }
            as_keys(&DynArray::arange(0, count, 1, DType::I64), labels)
        });
        (ids, keys)
    }

    /// The ids and the keys of the groups that occur.
    pub(super) fn found(&self, at: Origin) -> (DynArray, DynArray) {
        let (labels, is_field) = (self.labels.real_only(at), self.is_field);
        let keys = DynArray::pending(vec![labels.clone()], move |labels| {
            labels[0].then(|labels| {
                let distinct = labels.bare().unique();
                let is_missing =
                    if is_field { distinct.equal(NOT_A_TIME) } else { distinct.is_nan() };
                // A missing time sorts first, and NaN last.
                let missing = is_missing.cast::<bool>().count_nonzero().compute()? as isize;
                let len = distinct.shape()?[0] as isize;
                let kept =
                    if distinct.is(DType::is_float) { 0..len - missing } else { missing..len };
                as_keys(&distinct.isel(0, kept), labels)
            })
        });
        let ids = DynArray::lazily([&labels, &keys], move |[labels, keys]| {
            labels.then(|labels| {
                let dtype = wide(labels.node.dtype.is_float());
                let places = Places::new(&words(keys, dtype, at)?);
                let labels_wide = labels.bare().converted(dtype, at);
                let ids =
                    DynArray::map_strips(&[&labels_wide], DType::U32, at, move |inputs, out| {
                        places.look_up(
                            bytemuck::cast_slice(inputs[0]),
                            dtype,
                            bytemuck::cast_slice_mut(out),
                        );
                        Ok(())
                    });
                Ok(ids.into_built()?.labelled(labels.own_labels()))
            })
        });
        (ids, keys)
    }
}

/// The texts that `labels` are positions in, if they are.
fn table(labels: &Built) -> Option<Arc<[String]>> {
    let own = labels.labels.as_ref()?;
    own.coordinate(own.name.as_ref()?)?.table.clone()
}

/// `positions` as labels of text called `name`.
fn as_texts(positions: &DynArray, name: &str, texts: Arc<[String]>) -> Result<Built> {
    let labelled = positions.relabelled(|own, labels| {
        let coordinate = Coordinate::of_numbers(name, (0..own.rank()).collect(), &own.bare());
        labels.coordinates.retain(|old| old.name != name);
        labels.coordinates.push(Coordinate { table: Some(texts), ..coordinate });
        labels.name = Some(name.into());
        Ok(())
    });
    labelled.into_built()
}

fn seasons(times: &DynArray, at: Origin) -> Result<Built> {
    let months = times.field_or_missing(TimeField::Month, at);
    let season = (&months % 12).floor_divide(3);
    let position = (season.equal(1) | season.equal(2)).if_else(3 - &season, &season);
    let positions = months.equal(NOT_A_TIME).if_else(NOT_A_TIME, position);
    as_texts(&positions, "season", SEASONS.map(String::from).into())
}

fn sorted_texts(x: &Built, coordinate: &Coordinate, at: Origin) -> Result<Built> {
    let own = coordinate.table.as_deref().unwrap_or(&[]);
    let mut sorted = own.to_vec();
    sorted.sort_unstable();
    sorted.dedup();
    let ranks =
        Vec::from_iter(own.iter().map(|text| sorted.partition_point(|it| it < text) as i64));
    let positions = DynArray::from(ranks).take(coordinate.stored.converted(DType::I64, at), 0);
    let dimensions = x.labels_or_blank().dimensions_of(coordinate);
    as_texts(&positions.with_dimensions(dimensions), &coordinate.name, sorted.into())
}

/// `values` along an axis that is named after `labels`, and of which they are the coordinate.
fn as_keys(values: &DynArray, labels: &Built) -> Result<Built> {
    let Labels { name, attributes, .. } = labels.labels_or_blank();
    let name = name.unwrap_or_default();
    let coordinate = Coordinate::of_numbers(&name, Dims::from_elem(0, 1), values);
    along(values, name, Coordinate { attributes, table: table(labels), ..coordinate })
}

/// `keys` along the axis `dimension`.
pub(super) fn along(keys: &DynArray, dimension: String, coordinate: Coordinate) -> Result<Built> {
    let (name, attributes) = (Some(coordinate.name.clone()), coordinate.attributes.clone());
    let (dimensions, coordinates) = (vec![dimension], vec![coordinate]);
    Ok(keys.built()?.clone().labelled(Labels {
        name,
        dimensions,
        coordinates,
        attributes,
        setting: None,
    }))
}

fn wide(is_float: bool) -> DType {
    if is_float { DType::F64 } else { DType::I64 }
}

/// The bits of a label of a [`wide`] dtype, the same for both zeros.
#[inline(always)]
fn word(bits: i64, dtype: DType) -> i64 {
    if dtype == DType::F64 && bits == i64::MIN { 0 } else { bits }
}

fn words(keys: &DynArray, dtype: DType, at: Origin) -> Result<Vec<i64>> {
    let len = checked_count(keys.shape()?[0] as i128, at)?;
    if len * KEY_BYTES > label_runtime()?.memory_limit() / 4 {
        let cause = format!(
            "matching {len} groups needs {}, over a quarter of the memory limit; raise it, or number \
             the labels from 0 and give the number of groups",
            ByteSize(len * KEY_BYTES)
        );
        return Err(at.error(ErrorKind::Memory, cause));
    }
    Ok(match dtype {
        DType::F64 => keys
            .cast::<f64>()
            .compute()?
            .iter()
            .map(|key| word(key.to_bits() as i64, dtype))
            .collect(),
        _ => keys.cast::<i64>().compute()?.into_iter().collect(),
    })
}

/// The position of each of some words.
enum Places {
    /// By the distance from the least.
    Close(i64, Vec<u32>),
    Apart(HashMap<i64, u32>),
}

impl Places {
    fn new(words: &[i64]) -> Self {
        let least = words.iter().copied().min().unwrap_or(0);
        let span = words.iter().map(|word| word.abs_diff(least)).max().unwrap_or(0);
        if span / 8 > words.len() as u64 + (1 << 10) {
            return Self::Apart(words.iter().copied().zip(0..).collect());
        }
        let mut places = vec![NO_GROUP; span as usize + 1];
        words
            .iter()
            .zip(0..)
            .for_each(|(word, place)| places[word.abs_diff(least) as usize] = place);
        Self::Close(least, places)
    }

    fn look_up(&self, labels: &[i64], dtype: DType, out: &mut [u32]) {
        let pairs = labels.iter().map(|&bits| word(bits, dtype)).zip(out);
        match self {
            Self::Close(least, places) => pairs.for_each(|(word, out)| {
                *out = *places.get(word.wrapping_sub(*least) as usize).unwrap_or(&NO_GROUP);
            }),
            Self::Apart(places) => {
                pairs.for_each(|(word, out)| *out = *places.get(&word).unwrap_or(&NO_GROUP))
            }
        }
    }
}

/// `ids` of `keys`, as positions along the coordinate `other`. A key that it lacks is an error.
pub(super) fn renumbered(
    ids: &DynArray,
    keys: &Coordinate,
    other: &Coordinate,
    at: Origin,
) -> DynArray {
    let (keys, other) = (keys.clone(), other.clone());
    let build = move |ids: &[DynArray], _| {
        let (places, name) = (matched(&keys, &other, at)?, keys.name.clone());

        let (texts, numbers) = (keys.texts()?, keys.unpacked(at).compute()?);
        Ok(DynArray::map_strips(&[&ids[0]], DType::U32, at, move |inputs, out| {
            let pairs = bytemuck::cast_slice::<u8, u32>(inputs[0])
                .iter()
                .zip(bytemuck::cast_slice_mut(out));
            for (&id, out) in pairs {
                *out = *places.get(id as usize).unwrap_or(&NO_GROUP);
                if *out == NO_GROUP
                    && let Some(number) = numbers.get(&[id as usize])
                {
                    let key =
                        texts.as_ref().map_or(number.to_string(), |it| it[id as usize].clone());
                    return Err(
                        at.error(ErrorKind::Value, format!("the values have no {name} {key}"))
                    );
                }
            }
            Ok(())
        }))
    };
    ids.then(|array| {
        DynArray::deferred(&[ids], DType::U32, &array.node.shape, at, build).into_built()
    })
}

/// The position along `other` of each of `keys`.
fn matched(keys: &Coordinate, other: &Coordinate, at: Origin) -> Result<Vec<u32>> {
    let refuse =
        |cause| at.error(ErrorKind::Value, format!("the coordinate {:?} {cause}", keys.name));
    let (ours, theirs, dtype) = match (keys.texts()?, other.texts()?) {
        (None, None) => {
            let (ours, theirs) =
                (keys.unpacked(at), convert_times(&other.unpacked(at), &keys.attributes, at));
            let dtype = wide(ours.is(DType::is_float) || theirs.is(DType::is_float));
            (words(&ours, dtype, at)?, words(&theirs, dtype, at)?, dtype)
        }
        (Some(ours), Some(theirs)) => {
            let known: HashMap<_, _> = theirs.iter().zip(0..).collect();
            let words = |texts: &[String]| {
                Vec::from_iter(texts.iter().map(|it| *known.get(it).unwrap_or(&-1)))
            };
            (words(&ours), words(&theirs), DType::I64)
        }
        _ => return Err(refuse("is text on one side only")),
    };
    let (places, mut found) = (Places::new(&theirs), vec![0; ours.len().max(theirs.len())]);
    places.look_up(&theirs, dtype, &mut found);
    if !found[..theirs.len()].iter().copied().eq(0..theirs.len() as u32) {
        return Err(refuse("of the values has a label twice"));
    }
    places.look_up(&ours, dtype, &mut found);
    found.truncate(ours.len());
    Ok(found)
}
