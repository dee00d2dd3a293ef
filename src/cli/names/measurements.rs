//! Measurements of labelled objects: those of `scipy.ndimage`, and two of scikit-image.

use super::{Function, array, value};
use crate::array::{By, DynArray, GroupedArray};
use crate::cli::call::Call;
use crate::cli::failure::{Result, fail};
use crate::cli::table::Frame;
use crate::cli::value::Value;
use crate::frame::col;
use crate::types::{DType, Origin};

const MEASURE: &str = "a|input labels index";

pub(super) const ROWS: &[Function] = &[
    array("ndimage.sum ndimage.sum_labels", MEASURE, |c| measure(c, |it| it.sum())),
    array("ndimage.mean", MEASURE, |c| measure(c, |it| it.mean())),
    array("ndimage.variance", MEASURE, |c| measure(c, |it| it.var(0.0))),
    array("ndimage.standard_deviation", MEASURE, |c| measure(c, |it| it.std(0.0))),
    array("ndimage.minimum", MEASURE, |c| extreme(c, |it| it.min())),
    array("ndimage.maximum", MEASURE, |c| extreme(c, |it| it.max())),
    array("ndimage.median", MEASURE, |c| measure(c, |it| it.median())),
    array("ndimage.center_of_mass", MEASURE, |c| {
        let (objects, mass) = (Objects::of(c)?, values(c)?);
        // One at a time, since each may take most of the memory limit.
        let sum = |x: &DynArray| c.session.persist(objects.each(x, |it| it.sum()));
        let total = sum(&mass)?;
        let shape = mass.shape()?;
        let centre = |axis: usize| {
            let later = Vec::from_iter(1..shape.len() - axis);
            let index = DynArray::arange(0, shape[axis], 1, DType::F64).insert_axis(later);
            Ok(sum(&(&mass * index))? / &total)
        };
        Ok(DynArray::stack((0..shape.len()).map(centre).collect::<Result<Vec<_>>>()?, -1))
    }),
    array("remove_small_objects", "a|ar min_size", |c| {
        Ok(c.array()?.remove_small_objects(c.or("min_size", 64)?))
    }),
    value("regionprops_table", "a|label_image intensity_image properties", regionprops_table),
];

/// The labels, and those of them that are asked for.
struct Objects {
    by: By,
    index: DynArray,
}

impl Objects {
    fn of(call: &Call) -> Result<Self> {
        let labels = call.optional::<DynArray>("labels")?;
        let (labels, index) = match (labels, call.optional::<DynArray>("index")?) {
            (Some(labels), Some(index)) => (labels, index),
            (labels, _) => {
                let is_inside = labels.unwrap_or(1.into()).greater(0);
                (is_inside, DynArray::ones((), DType::I64))
            }
        };
        let index = index.drop_labels().astype(DType::I64);
        let last = match index.shape()?.contains(&0) {
            true => 0,
            false if call.session.integer::<i64>(&index.min().into())? < 0 => {
                return fail("`index` has a negative label");
            }
            false => call.session.integer::<usize>(&index.max().into())?,
        };
        let labels = labels.drop_labels().broadcast(call.array()?.shape()?);
        Ok(Self { by: By::new(labels).count(last + 1), index })
    }

    fn each(&self, values: &DynArray, reduce: fn(&GroupedArray) -> DynArray) -> DynArray {
        reduce(&values.groupby(self.by.clone())).drop_labels().take(&self.index, 0)
    }
}

fn values(call: &Call) -> Result<DynArray> {
    let x = call.array()?.real_only(Origin::here(call.function));
    Ok(x.drop_labels().astype(DType::F64))
}

fn measure(call: &Call, reduce: fn(&GroupedArray) -> DynArray) -> Result<DynArray> {
    Ok(Objects::of(call)?.each(&values(call)?, reduce))
}

/// In the input's dtype, and 0 for a label that is absent.
fn extreme(call: &Call, reduce: fn(&GroupedArray) -> DynArray) -> Result<DynArray> {
    let (objects, x) = (Objects::of(call)?, call.array()?.drop_labels());
    let is_present = objects.each(&DynArray::ones(x.shape()?, DType::Bool), |it| it.sum());
    // Only floats have a value for an empty group, so they stand in wherever they are exact.
    let (floats, dtype) = (values(call)?, x.dtype()?);
    let large = floats.abs().greater_equal((1u64 << f64::MANTISSA_DIGITS) as f64).sum();
    let is_exact = !matches!(dtype, DType::I64 | DType::U64)
        || call.session.integer::<usize>(&large.into())? == 0;
    let found = objects.each(if is_exact { &floats } else { &x }, reduce);
    Ok(is_present.greater(0).if_else(found, 0).astype(dtype))
}

fn regionprops_table(call: &Call) -> Result<Value> {
    let (labels, image) = (call.array()?, call.optional::<DynArray>("intensity_image")?);
    let all = labels.regionprops(image.as_ref().unwrap_or(&labels));
    let (schema, mut picked) = (all.schema()?, Vec::new());
    for property in call.or("properties", vec![String::from("label"), "bbox".into()])? {
        // The older spelling is `mean_intensity`.
        let older = property.strip_suffix("_intensity").map(|it| format!("intensity_{it}"));
        let wanted = older.as_ref().unwrap_or(&property);
        if wanted.starts_with("intensity") && image.is_none() {
            return fail(format_args!("{property:?} needs `intensity_image`"));
        }
        let (names, before) = (schema.fields().iter().map(|it| it.name()), picked.len());
        for name in names.filter(|name| name.split('-').next() == Some(wanted)) {
            picked.push(col(name).alias(name.replacen(wanted, &property, 1)));
        }
        if picked.len() == before {
            return fail(format_args!(
                "{property:?} is not label, area, centroid, bbox, intensity_mean, intensity_min \
                 or intensity_max"
            ));
        }
    }
    Ok(Frame::from(all.select(picked)).into())
}
