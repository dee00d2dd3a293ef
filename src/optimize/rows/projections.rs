//! Cuts every step down to the columns that are wanted of it.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use foldhash::HashSet;

use super::Query;
use crate::graph::rows::RowOp;

type Names = HashSet<String>;

pub(super) fn push_down(query: &mut Query) {
    let mut wanted: Vec<Option<Names>> = vec![None; query.steps.len()];
    for &root in &query.roots {
        wanted[root] = Some(names(&query.steps[root].schema));
    }
    for (number, step) in query.steps.iter_mut().enumerate().rev() {
        let Some(outputs) = wanted[number].take() else { continue };
        step.schema = only(&step.schema, &outputs);
        let needed = narrow(&mut step.op, outputs);
        for edge in &mut step.inputs {
            if let Some(needed) = &needed {
                edge.schema = only(&edge.schema, needed);
            }
            let wanted = wanted[edge.from].get_or_insert_default();
            wanted.extend(names(&edge.schema));
            wanted.extend(edge.filters.iter().flat_map(|term| term.columns()).map(String::from));
        }
    }
}

/// Drops what `op` makes beyond `outputs`. Gives the names that it then needs, or `None` for all.
fn narrow(op: &mut RowOp, mut outputs: Names) -> Option<Names> {
    match op {
        RowOp::Select(columns) => {
            columns.retain(|(name, _)| outputs.contains(name));
            return Some(
                columns.iter().flat_map(|(_, term)| term.columns()).map(String::from).collect(),
            );
        }
        RowOp::Aggregate { keys, outputs: columns } => {
            columns.retain(|column| outputs.contains(&column.name));
            let inputs = columns.iter().flat_map(|column| column.inputs.clone());
            return Some(keys.iter().cloned().chain(inputs).collect());
        }
        RowOp::Filter(term) => outputs.extend(term.columns().map(String::from)),
        RowOp::Window(columns) => {
            columns.retain(|column| outputs.contains(&column.name));
            outputs.extend(columns.iter().flat_map(|column| column.inputs.clone()));
        }
        RowOp::Sweep { keys, lags } => {
            if let Some(lags) = lags {
                lags.retain(|column| outputs.contains(&column.name));
                if lags.is_empty() {
                    *op = RowOp::Window(Vec::new());
                    return Some(outputs);
                }
                outputs.extend(lags.iter().flat_map(|column| column.inputs.clone()));
            }
            outputs.extend(keys.iter().cloned());
        }
        RowOp::Sort { keys, .. } => outputs.extend(keys.iter().map(|key| key.column.clone())),
        RowOp::Join { keys, .. } => outputs.extend(keys.concat()),
        RowOp::Concat | RowOp::Cut(_) => {}
        _ => return None,
    }
    Some(outputs)
}

fn names(schema: &Schema) -> Names {
    schema.fields().iter().map(|field| field.name().clone()).collect()
}

fn only(schema: &Schema, names: &Names) -> SchemaRef {
    let kept = schema.fields().iter().filter(|field| names.contains(field.name()));
    Arc::new(Schema::new(Vec::from_iter(kept.cloned())))
}
