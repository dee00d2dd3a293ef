//! Numbers the graph of tables, gives each node its schema, and moves limits, filters and
//! projections toward the readers.

mod bounds;
mod infer;
mod limits;
mod predicates;
mod projections;

use std::sync::Arc;

use arrow_schema::SchemaRef;
use foldhash::HashMap;

use crate::graph::rows::{RowOp, RowsRef};
use crate::io::rows::{Condition, RowSource};
use crate::kernel::rows::term::{TermOp, TermRef};
use crate::types::{Error, Origin, Result};

/// The graph under some roots. Inputs come before the nodes that use them.
#[derive(Default)]
pub(crate) struct Query {
    pub(crate) steps: Vec<Step>,
    pub(crate) roots: Vec<usize>,
}

pub(crate) struct Step {
    pub(crate) op: RowOp,
    pub(crate) inputs: Vec<Edge>,
    /// Once optimised, only the columns that are wanted of it.
    pub(crate) schema: SchemaRef,
    pub(crate) origin: Origin,
    /// A guess at its bytes.
    pub(crate) size_hint: usize,
    /// What a reader may use to skip rows.
    pub(crate) conditions: Vec<Condition>,
    /// How many of its first rows are wanted, if not all.
    pub(crate) wanted_rows: Option<usize>,
}

/// What a step takes of one input.
pub(crate) struct Edge {
    pub(crate) from: usize,
    /// Copies of later filters, which cost less here.
    pub(crate) filters: Vec<TermRef>,
    pub(crate) schema: SchemaRef,
}

impl Query {
    /// Infers schemas from what the sources know now. On an error, the steps so far remain.
    pub(crate) fn bind(&mut self, roots: &[RowsRef]) -> Result<()> {
        // It owns its keys, since an expansion's nodes have no other owner.
        let mut numbers: HashMap<*const _, (usize, RowsRef)> = HashMap::default();
        for root in roots {
            let mut path: Vec<(RowsRef, usize, Option<RowsRef>)> = vec![(root.clone(), 0, None)];
            while let Some((node, next, expanded)) = path.pop() {
                let number_of = |node: &RowsRef| numbers[&Arc::as_ptr(node)].0;
                if numbers.contains_key(&Arc::as_ptr(&node)) {
                    continue;
                } else if let Some(input) = node.inputs.get(next).cloned() {
                    path.extend([(node, next + 1, None), (input, 0, None)]);
                    continue;
                }
                let inputs = Vec::from_iter(node.inputs.iter().map(number_of));
                let schemas =
                    Vec::from_iter(inputs.iter().map(|&it| self.steps[it].schema.clone()));
                let blame = |error: Error| error.at(node.origin);
                let number = match (&node.op, expanded) {
                    (_, Some(expanded)) => number_of(&expanded),
                    (RowOp::Expand(expand), None) => {
                        let expanded = expand(&node.inputs, &schemas).map_err(blame)?;
                        path.extend([(node, next, Some(expanded.clone())), (expanded, 0, None)]);
                        continue;
                    }
                    (op, None) => self.push(op, inputs, schemas, node.origin).map_err(blame)?,
                };
                numbers.insert(Arc::as_ptr(&node), (number, node));
            }
            self.roots.push(numbers[&Arc::as_ptr(root)].0);
        }
        Ok(())
    }

    fn push(
        &mut self,
        op: &RowOp,
        inputs: Vec<usize>,
        schemas: Vec<SchemaRef>,
        origin: Origin,
    ) -> Result<usize> {
        let sizes = inputs.iter().map(|&input| self.steps[input].size_hint);
        let (schema, size_hint) = (infer::schema(op, &schemas)?, infer::size_hint(op, sizes));
        let edges = inputs.into_iter().zip(schemas);
        let inputs =
            edges.map(|(from, schema)| Edge { from, filters: Vec::new(), schema }).collect();
        let (op, conditions) = (op.clone(), Vec::new());
        self.steps.push(Step {
            op,
            inputs,
            schema,
            origin,
            size_hint,
            conditions,
            wanted_rows: None,
        });
        Ok(self.steps.len() - 1)
    }

    pub(crate) fn optimize(&mut self) {
        let users = self.count_users();
        limits::push_down(self, &users);
        predicates::push_down(self, &users);
        projections::push_down(self);
    }

    /// A root counts as a user. A step that an expansion left out has none.
    pub(crate) fn count_users(&self) -> Vec<usize> {
        let mut users = vec![0; self.steps.len()];
        self.roots.iter().for_each(|&root| users[root] += 1);
        for (number, step) in self.steps.iter().enumerate().rev() {
            if users[number] > 0 {
                step.inputs.iter().for_each(|edge| users[edge.from] += 1);
            }
        }
        users
    }

    /// The most columns that a step in use has.
    pub(crate) fn width(&self) -> usize {
        let used = self.steps.iter().zip(self.count_users()).filter(|(_, users)| *users > 0);
        used.map(|(step, _)| step.schema.fields().len()).max().unwrap_or(0)
    }

    pub(crate) fn sources(&self) -> impl Iterator<Item = &Arc<dyn RowSource>> {
        self.steps.iter().filter_map(|step| match &step.op {
            RowOp::Read(source) => Some(source),
            _ => None,
        })
    }

    pub(crate) fn has_closure(&self) -> bool {
        self.steps.iter().any(|step| match &step.op {
            RowOp::Select(columns) => columns.iter().any(|(_, term)| has_closure(term)),
            RowOp::Filter(term) => has_closure(term),
            op => matches!(op, RowOp::Apply(..)),
        })
    }
}

fn has_closure(term: &TermRef) -> bool {
    term.subterms().iter().any(|term| matches!(&term.op, TermOp::Call(it) if it.is_closure()))
}
