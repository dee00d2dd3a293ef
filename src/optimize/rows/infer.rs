//! The schema of each primitive, and a guess at its size.

use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, Schema, SchemaRef};
use foldhash::HashMap;

use crate::graph::rows::{Cut, Derived, RowOp};
use crate::kernel::rows::evaluator::Evaluator;
use crate::types::{
    Error, ErrorKind, Result, TypeName, check_distinct, common_type, field, position,
};

/// A guess at the bytes of a row, where only their number is known.
const ROW_BYTES: usize = 64;

pub(super) fn schema(op: &RowOp, inputs: &[SchemaRef]) -> Result<SchemaRef> {
    let fields_of = |input: usize| inputs[input].fields().iter().cloned();
    let named = |input: usize, name: &String| {
        position(&inputs[input], name).map(|at| inputs[input].fields()[at].clone())
    };
    let fields: Vec<FieldRef> = match op {
        RowOp::Read(source) => return Ok(source.schema()),
        RowOp::Expand(_) => unreachable!("expansions are bound in its place"),
        RowOp::Convert(arrays) => {
            let each = arrays()?.into_iter().flat_map(|(array, names)| {
                names.into_iter().map(move |name| field(name, array.dtype.into()))
            });
            each.collect()
        }
        RowOp::Select(columns) => {
            let terms = Vec::from_iter(columns.iter().map(|(_, term)| term.clone()));
            let evaluator = Evaluator::new(&terms, &inputs[0])?;
            let typed = columns.iter().zip(evaluator.types());
            typed.map(|((name, _), data_type)| field(name, data_type.clone())).collect()
        }
        RowOp::Filter(term) => {
            match &Evaluator::new(std::slice::from_ref(term), &inputs[0])?.types()[0] {
                DataType::Boolean | DataType::Null => return Ok(inputs[0].clone()),
                other => {
                    let cause = format!("a filter must be bool, not {}", TypeName(other));
                    return Err(Error::new(ErrorKind::DType, cause));
                }
            }
        }
        RowOp::Window(windows) => {
            let added =
                windows.iter().map(|it| derived(it, &inputs[0], |input| it.function.output(input)));
            fields_of(0).map(Ok).chain(added).collect::<Result<_>>()?
        }
        RowOp::Apply(_, schema) => schema.fields().to_vec(),
        RowOp::Concat => stacked(inputs)?,
        RowOp::Cut(_) | RowOp::Write(_) => return Ok(inputs[0].clone()),
        RowOp::Aggregate { keys, outputs } => {
            let outputs =
                outputs.iter().map(|it| derived(it, &inputs[0], |input| it.function.output(input)));
            keys.iter().map(|key| named(0, key)).chain(outputs).collect::<Result<_>>()?
        }
        RowOp::Sweep { keys, lags } => {
            keys.iter().try_for_each(|key| named(0, key).map(drop))?;
            let output = |input: Option<&DataType>| Ok(input.cloned().unwrap_or(DataType::Int64));
            let added = lags.iter().flatten().map(|it| derived(it, &inputs[0], output));
            fields_of(0).map(Ok).chain(added).collect::<Result<_>>()?
        }
        RowOp::Sort { keys, .. } => {
            keys.iter().try_for_each(|key| named(0, &key.column).map(drop))?;
            return Ok(inputs[0].clone());
        }
        RowOp::Join { kind, keys } => {
            for (left, right) in keys[0].iter().zip(&keys[1]) {
                named(0, left)?;
                named(1, right)?;
            }
            fields_of(0).chain(fields_of(1).filter(|_| !kind.is_filter())).collect()
        }
    };
    check_distinct(&fields)?;
    Ok(Arc::new(Schema::new(fields)))
}

fn derived<F>(
    column: &Derived<F>,
    input: &Schema,
    output: impl FnOnce(Option<&DataType>) -> Result<DataType>,
) -> Result<FieldRef> {
    let at = column.inputs.first().map(|name| position(input, name)).transpose()?;
    Ok(field(&column.name, output(at.map(|at| input.field(at).data_type()))?))
}

/// Every name in the order of its first appearance, with the type that holds all its values.
fn stacked(inputs: &[SchemaRef]) -> Result<Vec<FieldRef>> {
    let (mut fields, mut positions) = (Vec::<FieldRef>::new(), HashMap::default());
    for new in inputs.iter().flat_map(|schema| schema.fields()) {
        let at = *positions.entry(new.name()).or_insert(fields.len());
        let Some(old) = fields.get_mut(at) else {
            fields.push(new.clone());
            continue;
        };
        let (a, b) = (old.data_type(), new.data_type());
        let common = common_type(a, b).ok_or_else(|| {
            let (name, a, b) = (new.name(), TypeName(a), TypeName(b));
            let cause = format!("column {name:?} is {a} in one table and {b} in another; cast one");
            Error::new(ErrorKind::DType, cause)
        })?;
        *old = field(new.name(), common);
    }
    Ok(fields)
}

pub(super) fn size_hint(op: &RowOp, inputs: impl Iterator<Item = usize>) -> usize {
    let total = inputs.fold(0, usize::saturating_add);
    match op {
        RowOp::Read(source) => source.size_hint(),
        RowOp::Convert(arrays) => {
            let bytes = |array: &crate::graph::Node| {
                crate::types::volume(&array.shape) * array.dtype.size()
            };
            arrays().map_or(0, |arrays| {
                arrays.iter().map(|it| bytes(&it.0)).fold(0, usize::saturating_add)
            })
        }
        RowOp::Filter(_) => total / 2,
        RowOp::Aggregate { keys, .. } if keys.is_empty() => 0,
        RowOp::Aggregate { .. } | RowOp::Sweep { lags: None, .. } => total / 8,
        RowOp::Cut(Cut::Head(rows) | Cut::Tail(rows)) => total.min(rows.saturating_mul(ROW_BYTES)),
        _ => total,
    }
}
