//! Turns steps, which name their columns, into operators and gathers, which number them.

use std::sync::Arc;

use arrow_schema::{FieldRef, Schema};
use foldhash::HashMap;

use crate::graph::rows::{Derived, JoinKind, RowOp};
use crate::kernel::rows::evaluator::Evaluator;
use crate::kernel::rows::term::TermRef;
use crate::optimize::rows::{Edge, Query};
use crate::stage::rows::apply::Apply;
use crate::stage::rows::join::{self, Keep, Side};
use crate::stage::rows::pipe::Pipe;
use crate::stage::rows::sequence::Sequence;
use crate::stage::rows::sort::{self, SortKey};
use crate::stage::rows::transform::{Change, Transform};
use crate::stage::rows::{Gather, Gathered, Operator, Room, aggregate, sweep, window};
use crate::types::{Result, position, positions};

/// Whether `op` needs all of an input before it gives a row.
pub(super) fn gathers(op: &RowOp) -> bool {
    matches!(
        op,
        RowOp::Cut(_)
            | RowOp::Aggregate { .. }
            | RowOp::Sweep { .. }
            | RowOp::Sort { .. }
            | RowOp::Join { .. }
    )
}

/// The input that a step gathers first. A join prefers its right one, so that the left keeps its order.
pub(super) fn built_input(query: &Query, step: usize) -> usize {
    let step = &query.steps[step];
    let size = |input: usize| query.steps[step.inputs[input].from].size_hint;
    match &step.op {
        RowOp::Join { kind, .. } if kind.is_filter() || *kind == JoinKind::Lookup => 1,
        RowOp::Join { .. } => usize::from(size(1) <= size(0).saturating_mul(2).max(SMALL_BYTES)),
        _ => 0,
    }
}

/// Either side of a join is cheap to keep at this size.
const SMALL_BYTES: usize = 64 << 10;

pub(super) fn gather(query: &Query, number: usize, room: &Room) -> Result<Arc<dyn Gather>> {
    let step = &query.steps[number];
    let input = &step.inputs[0].schema;
    match &step.op {
        RowOp::Aggregate { keys, outputs } => {
            let outputs = outputs.iter().map(|it| Ok((it.function, positions(input, &it.inputs)?)));
            let outputs: Vec<_> = outputs.collect::<Result<_>>()?;
            aggregate::gather(input, &positions(input, keys)?, &outputs, room)
        }
        RowOp::Sweep { keys, lags } => {
            let made = names(input).chain(lags.iter().flatten().map(|it| &it.name));
            let outputs = locate(made, &step.schema).into_iter().flatten().collect();
            let lags = lags.as_ref().map(|lags| numbered(input, lags)).transpose()?;
            sweep::gather(input, positions(input, keys)?, lags, outputs, room)
        }
        RowOp::Sort { keys, limit } => {
            let keys = keys.iter().map(|key| {
                let column = position(input, &key.column)?;
                Ok(SortKey { column, descending: key.descending, nulls_first: key.nulls_first })
            });
            let keys: Vec<SortKey> = keys.collect::<Result<_>>()?;
            sort::gather(&keys, &shared(input, &step.schema), *limit, room)
        }
        RowOp::Join { kind, keys } => {
            let side = |input: usize| {
                let schema = step.inputs[input].schema.clone();
                let (keys, outputs) =
                    (positions(&schema, &keys[input])?, shared(&schema, &step.schema));
                Result::<_>::Ok(Side { schema, keys, outputs })
            };
            let (built, unmatched) = (built_input(query, number), kind.keeps_unmatched());
            let keep = match kind {
                JoinKind::Semi => Keep::Matched,
                JoinKind::Anti => Keep::Unmatched,
                JoinKind::Lookup => Keep::InOrder,
                _ => Keep::Pairs {
                    unmatched_build: unmatched[built],
                    unmatched_probe: unmatched[1 - built],
                },
            };
            join::gather(side(built)?, side(1 - built)?, keep, room)
        }
        RowOp::Cut(cut) => {
            Ok(Arc::new(Sequence::new(Some(*cut), usize::MAX, &room.spill, room.sizes)))
        }
        _ => unreachable!("only steps that gather are awaited"),
    }
}

fn numbered<F: Copy>(schema: &Schema, columns: &[Derived<F>]) -> Result<Vec<(F, Option<usize>)>> {
    let each = columns.iter().map(|it| {
        Ok((it.function, it.inputs.first().map(|name| position(schema, name)).transpose()?))
    });
    each.collect()
}

fn names(schema: &Schema) -> impl Iterator<Item = &String> {
    schema.fields().iter().map(|field| field.name())
}

/// Where in `given` each column of `wanted` is.
fn locate<'a>(given: impl Iterator<Item = &'a String>, wanted: &Schema) -> Vec<Option<usize>> {
    let given: HashMap<&String, usize> = given.zip(0..).collect();
    names(wanted).map(|name| given.get(name).copied()).collect()
}

/// The positions of the columns that `wanted` has too, in its order.
fn shared(schema: &Schema, wanted: &Schema) -> Vec<usize> {
    locate(names(schema), wanted).into_iter().flatten().collect()
}

/// A pipe that is laid from its end to its start.
pub(super) struct Line<'a> {
    room: &'a Room,
    declared_bytes: Option<usize>,
    /// Both are in reverse, and the changes come first.
    operators: Vec<Box<dyn Operator>>,
    changes: Vec<Change>,
    /// How many operators a batch passes from here on.
    pub(super) nesting: usize,
}

impl<'a> Line<'a> {
    pub(super) fn new(room: &'a Room, declared_bytes: Option<usize>) -> Self {
        Self { room, declared_bytes, operators: Vec::new(), changes: Vec::new(), nesting: 0 }
    }

    pub(super) fn into_pipe(mut self) -> Pipe {
        self.fuse_changes();
        self.operators.reverse();
        Pipe(self.operators)
    }

    fn fuse_changes(&mut self) {
        if !self.changes.is_empty() {
            let changes = self.changes.drain(..).rev().collect();
            self.operators.push(Box::new(Transform::new(changes, self.room.sizes)));
        }
    }

    fn prepend_operator(&mut self, operator: Box<dyn Operator>) {
        self.fuse_changes();
        self.operators.push(operator);
        self.nesting += 1;
    }

    fn prepend_projection(&mut self, given: &[&String], wanted: &Schema) {
        if !names(wanted).eq(given.iter().copied()) {
            let positions = locate(given.iter().copied(), wanted).into_iter().flatten();
            self.changes.push(Change::Project(positions.collect()));
        }
    }

    fn prepend_filter(&mut self, term: &TermRef, input: &Schema, output: &Schema) -> Result<()> {
        let evaluator = Evaluator::new(std::slice::from_ref(term), input)?;
        self.changes.push(Change::Filter(evaluator, shared(input, output)));
        Ok(())
    }

    pub(super) fn prepend_widening(&mut self, given: &Schema, wanted: &Schema) {
        if given.fields() != wanted.fields() {
            let types = wanted.fields().iter().map(|field: &FieldRef| field.data_type().clone());
            self.changes
                .push(Change::Widen(locate(names(given), wanted).into_iter().zip(types).collect()));
        }
    }

    pub(super) fn prepend_edge(&mut self, query: &Query, edge: &Edge) -> Result<()> {
        let given = &query.steps[edge.from].schema;
        self.prepend_projection(&Vec::from_iter(names(given)), &edge.schema);
        edge.filters.iter().try_for_each(|term| self.prepend_filter(term, given, given))
    }

    /// Takes the columns that a step's operator or gather makes to those of its schema.
    pub(super) fn prepend_order(&mut self, query: &Query, number: usize) -> Result<()> {
        let step = &query.steps[number];
        let input = |at: usize| names(&step.inputs[at].schema);
        let made: Vec<&String> = match &step.op {
            RowOp::Window(added) => input(0).chain(added.iter().map(|it| &it.name)).collect(),
            RowOp::Apply(_, schema) => names(schema).collect(),
            RowOp::Aggregate { keys, outputs } => {
                keys.iter().chain(outputs.iter().map(|it| &it.name)).collect()
            }
            RowOp::Join { .. } => {
                let built = built_input(query, number);
                let outputs = |at: usize| {
                    let schema = &step.inputs[at].schema;
                    shared(schema, &step.schema).into_iter().map(|at| schema.field(at).name())
                };
                outputs(1 - built).chain(outputs(built)).collect()
            }
            _ => return Ok(()),
        };
        self.prepend_projection(&made, &step.schema);
        Ok(())
    }

    pub(super) fn prepend_step(
        &mut self,
        query: &Query,
        number: usize,
        fact: Option<&Gathered>,
    ) -> Result<()> {
        self.prepend_order(query, number)?;
        let step = &query.steps[number];
        let input = &step.inputs[0].schema;
        match (&step.op, fact) {
            (_, Some(Gathered::Through(operator))) => self.prepend_operator(operator()),
            (RowOp::Select(columns), _) => {
                let terms = Vec::from_iter(columns.iter().map(|(_, term)| term.clone()));
                self.changes.push(Change::evaluate(&terms, input)?);
            }
            (RowOp::Filter(term), _) => self.prepend_filter(term, input, &step.schema)?,
            (RowOp::Window(added), _) if !added.is_empty() => {
                self.prepend_operator(window::operator(
                    input,
                    &numbered(input, added)?,
                    self.room,
                    step.origin,
                )?);
            }
            (RowOp::Apply(function, output), _) => self.prepend_operator(Box::new(Apply {
                function: function.clone(),
                input: input.clone(),
                output: output.clone(),
                declared_bytes: self.declared_bytes,
                sizes: self.room.sizes,
                origin: step.origin,
            })),
            _ => {}
        }
        Ok(())
    }
}
