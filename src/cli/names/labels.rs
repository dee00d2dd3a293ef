//! xarray's ways to pick and to label, and the functions that join arrays and files.

use super::{Function, array, value, view};
use crate::array::{Attribute, AxisId, DynArray, Index, Label, OpenOptions, Select};
use crate::cli::call::{Call, FromValue};
use crate::cli::failure::{Result, fail};
use crate::cli::session::Session;
use crate::cli::subscripts;
use crate::cli::table::Frame;
use crate::cli::value::{Brackets, Value};
use crate::frame::LazyFrame;
use crate::io::rows::is_table;
use crate::types::{DType, Number};

pub(super) const ROWS: &[Function] = &[
    value("open", "path dataset raw * strict concatenate|concat_dim stack by_coordinate", open),
    array("concatenate concat", "arrays axis|dim", |c| {
        Ok(DynArray::concatenate(c.get::<Arrays>("arrays")?.0, c.or::<AxisId>("axis", 0.into())?))
    }),
    array("stack", "arrays axis|dim", |c| {
        Ok(DynArray::stack(c.get::<Arrays>("arrays")?.0, c.or::<AxisId>("axis", 0.into())?))
    }),
    value("slice", "start stop step", |c| {
        let bound = |name| c.or(name, Value::None);
        match c.is_given("stop") {
            true => Value::range([bound("start")?, bound("stop")?, bound("step")?]),
            false => Value::range([Value::None, bound("start")?, Value::None]),
        }
    }),
    view(".sel()", "a * method **", sel),
    view(".isel()", "a * **", |c| {
        let isel = |x, (name, item): &(String, Value)| subscripts::isel(&x, name, item, c.session);
        c.keywords.iter().try_fold(c.array()?, isel)
    }),
    view("drop_labels .drop_labels()", "a", |c| Ok(c.array()?.drop_labels())),
    view(".rename()", "a name * **", rename),
    view(".with_dims()", "a *names", |c| {
        Ok(c.array()?.with_dimensions(c.get::<Vec<String>>("names")?))
    }),
    view(".drop_vars()", "a names", |c| {
        Ok(c.get::<Vec<String>>("names")?
            .iter()
            .fold(c.array()?, |x, name| x.drop_coordinate(name)))
    }),
    view(".assign_coords()", "a * **", |c| {
        c.keywords.iter().try_fold(c.array()?, |x, (name, value)| {
            Ok(match Vec::<String>::from_value(value, c.session) {
                Ok(texts) if !texts.is_empty() => x.with_text_coordinate(name, texts),
                _ => x.with_coordinate(name, value.to_array(None)?),
            })
        })
    }),
    view(".assign_attrs()", "a * **", |c| {
        c.keywords.iter().try_fold(c.array()?, |x, (name, value)| {
            Ok(x.with_attribute(name, attribute(value, c.session)?))
        })
    }),
    value(".dims", "a", |c| texts(c.array()?.dimensions())),
    value(".name", "a", |c| Ok(c.array()?.name().map_or(Value::None, |it| Value::Text(it.into())))),
    value(".sizes", "a", |c| {
        let x = c.array()?;
        let sizes = x.dimensions().iter().zip(x.shape()?);
        Value::dict(
            sizes
                .flat_map(|(name, &len)| [Value::Text(name.as_str().into()), len.into()])
                .collect(),
        )
    }),
    value(".attrs", "a", |c| {
        let mut items = Vec::new();
        for (name, attribute) in c.array()?.attributes() {
            items.extend([Value::Text(name.into()), attribute_value(attribute)?]);
        }
        Value::dict(items)
    }),
    value(".coords", "a", |c| texts(c.array()?.coordinate_names())),
];

/// A tuple or a list of arrays.
struct Arrays(Vec<DynArray>);

impl FromValue for Arrays {
    fn from_value(value: &Value, session: &Session) -> Result<Self> {
        match value {
            Value::Sequence(_) => Vec::from_value(value, session).map(Self),
            other => other.mismatch("a tuple or a list of arrays"),
        }
    }
}

fn texts(texts: impl IntoIterator<Item: AsRef<str>>) -> Result<Value> {
    Value::sequence(
        Brackets::Tuple,
        texts.into_iter().map(|text| Value::Text(text.as_ref().into())),
    )
}

/// `x["lat"]`.
pub(in crate::cli) fn coordinate(array: &DynArray, name: &str) -> Result<Value> {
    if let Some((time, field)) = name.rsplit_once('.')
        && !array.coordinate_names().contains(&name)
    {
        return Ok(super::groups::field(&array.coordinate(time), field)?.into());
    }
    array.text_coordinate(name).map_or_else(|_| Ok(array.coordinate(name).into()), texts)
}

fn open(call: &Call) -> Result<Value> {
    let mut paths = call.get::<Vec<String>>("path")?;
    if let Some(name) = call.optional::<String>("dataset")? {
        paths.iter_mut().for_each(|path| *path += &format!("::{name}"));
    }
    if paths.first().is_some_and(|path| is_table(path.as_ref())) {
        let for_arrays = ["raw", "strict", "concatenate", "stack", "by_coordinate"];
        return match for_arrays.iter().find(|name| call.is_given(name)) {
            Some(name) => fail(format_args!("`{name}` is for an array, not a table")),
            None => Ok(Frame::from(LazyFrame::open_many(paths)?).into()),
        };
    }
    let mut options = OpenOptions::new()
        .raw(call.or("raw", false)?)
        .strict(call.or("strict", call.session.is_strict)?)
        .by_coordinate(call.or("by_coordinate", false)?);
    if let Some(name) = call.optional::<String>("dataset")? {
        options = options.dataset(name);
    }
    options = match (call.optional::<AxisId>("concatenate")?, call.optional::<AxisId>("stack")?) {
        (Some(_), Some(_)) => return fail("`open` takes `concatenate` or `stack`, not both"),
        (Some(axis), None) => options.concatenate(axis),
        (None, Some(axis)) => options.stack(axis),
        (None, None) => options,
    };
    Ok(options.open_all(call.get::<Vec<String>>("path")?)?.into())
}

fn sel(call: &Call) -> Result<DynArray> {
    let is_nearest = match call.optional::<String>("method")?.as_deref() {
        None => false,
        Some("nearest") => true,
        Some(_) => return fail("the only `method` of `sel` is \"nearest\""),
    };
    let label = |value: &Value| match value {
        Value::Text(text) => Ok(Label::from(&**text)),
        number => call.session.number(number).map(Label::Number),
    };
    let end = |value: &Value| (!matches!(value, Value::None)).then(|| label(value)).transpose();
    call.keywords.iter().try_fold(call.array()?, |x, (name, value)| {
        Ok(match value {
            Value::Range(_) if is_nearest => return fail("a slice takes no `method`"),
            Value::Range(bounds) => {
                let picked = x.sel(name, Select::Range(end(&bounds[0])?, end(&bounds[1])?));
                match &bounds[2] {
                    Value::None => picked,
                    step => match (call.session.integer(step)?, x.coordinate(name).dimensions()) {
                        (step @ 1.., [axis]) => {
                            picked.isel(axis, Index::Slice { start: None, stop: None, step })
                        }
                        _ => {
                            return fail("a step in `sel` is positive, on a coordinate of numbers");
                        }
                    },
                }
            }
            Value::Sequence(list)
                if matches!(list.items.first(), Some(Value::Number(Number::Bool(_)))) =>
            {
                subscripts::isel(&x, name, value, call.session)?
            }
            Value::Sequence(list) => {
                let labels = list.items.iter().map(label).collect::<Result<_>>()?;
                x.sel(
                    name,
                    if is_nearest { Select::NearestList(labels) } else { Select::List(labels) },
                )
            }
            Value::Array(mask) if mask.lazy.ndim()? > 0 && mask.lazy.dtype()? == DType::Bool => {
                // Their coordinates must agree, as those of any two operands.
                if !mask.lazy.dimensions().is_empty() {
                    x.equal(&mask.lazy).shape()?;
                }
                subscripts::isel(&x, name, value, call.session)?
            }
            Value::Array(labels) if labels.lazy.ndim()? > 0 => {
                if is_nearest {
                    return fail("an array of labels takes no `method`");
                }
                x.coordinate(name).shape()?;
                labels.lazy.groupby(labels.lazy.with_name(name)).spread(x)
            }
            _ if is_nearest => x.sel(name, Select::Nearest(label(value)?)),
            _ => x.sel(name, label(value)?),
        })
    })
}

/// Text names the array. A dict or keywords rename its dimensions and coordinates.
fn rename(call: &Call) -> Result<DynArray> {
    let (mut x, mut pairs) = (call.array()?, call.keywords.clone());
    match call.optional("name")? {
        Some(dict @ Value::Dict(_)) => {
            for (old, new) in dict.entries()? {
                pairs.push((old.to_text()?.into(), new.clone()));
            }
        }
        None if !pairs.is_empty() => {}
        _ => x = x.with_name(&call.get::<String>("name")?),
    }
    let (own, mut dimensions) = (x.clone(), x.dimensions().to_vec());
    for (old, new) in &pairs {
        let new = new.to_text()?;
        match own.dimensions().iter().position(|it| it == old) {
            Some(axis) => dimensions[axis] = new.into(),
            None if own.coordinate_names().contains(&new) => {
                return fail(format_args!("there is a coordinate {new:?} already"));
            }
            None => x = x.drop_coordinate(old).with_coordinate(new, own.coordinate(old)),
        }
    }
    Ok(if dimensions == own.dimensions() { x } else { x.with_dimensions(dimensions) })
}

fn attribute_value(attribute: Attribute) -> Result<Value> {
    match attribute {
        Attribute::Text(text) | Attribute::Json(text) => Ok(Value::Text(text.into())),
        Attribute::Texts(texts) => Value::texts(texts),
        Attribute::Numbers(numbers, _) => match numbers[..] {
            [only] => Ok(Value::Number(only)),
            _ => Value::sequence(Brackets::List, numbers.into_iter().map(Value::Number)),
        },
    }
}

fn attribute(value: &Value, session: &Session) -> Result<Attribute> {
    if let Value::Text(text) = value {
        return Ok(Attribute::from(&**text));
    }
    Ok(match Vec::<String>::from_value(value, session) {
        Ok(texts) => texts.into(),
        Err(_) => {
            Attribute::Numbers(Vec::from_value(value, session)?, value.to_array(None)?.dtype()?)
        }
    })
}
