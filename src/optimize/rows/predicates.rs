//! Copies the parts of a filter that test one column to where they save work: before a join or a
//! sort, and into the reader. The filter itself stays.

use std::sync::Arc;

use foldhash::HashSet;

use super::{Query, Step, bounds, has_closure};
use crate::graph::rows::RowOp;
use crate::kernel::map_op::{Binary, Unary};
use crate::kernel::rows::function::Function;
use crate::kernel::rows::term::{Term, TermOp, TermRef};

/// Bounds the work on a long program, and the depth to which a test is walked.
const MOST_TESTS: usize = 32;
const MOST_SUBTERMS: usize = 256;

/// A term that reads one column, and that each wanted row makes true.
#[derive(Clone)]
struct Test {
    column: String,
    term: TermRef,
}

pub(super) fn push_down(query: &mut Query, users: &[usize]) {
    let mut arriving = vec![Vec::<Test>::new(); query.steps.len()];
    for (number, step) in query.steps.iter_mut().enumerate().rev().filter(|it| users[it.0] > 0) {
        let mut tests = std::mem::take(&mut arriving[number]);
        match &step.op {
            RowOp::Filter(term) => tests.extend(conjuncts(term).filter_map(Test::of)),
            RowOp::Read(_) => {
                step.conditions = tests
                    .drain(..)
                    .map(|it| bounds::condition(it.column, it.term, &step.schema))
                    .collect();
            }
            _ => {}
        }
        tests.truncate(MOST_TESTS);
        for input in 0..step.inputs.len() {
            let passed = Vec::from_iter(tests.iter().filter_map(|test| test.below(step, input)));
            let edge = &mut step.inputs[input];
            if matches!(step.op, RowOp::Join { .. } | RowOp::Sort { .. }) {
                edge.filters = passed
                    .iter()
                    .filter(|it| cannot_fail(&it.term))
                    .map(|it| it.term.clone())
                    .collect();
            }
            if users[edge.from] == 1 {
                arriving[edge.from] = passed;
            }
        }
    }
}

fn conjuncts(term: &TermRef) -> impl Iterator<Item = &TermRef> {
    let (mut rest, mut seen) = (vec![term], HashSet::default());
    std::iter::from_fn(move || {
        loop {
            let term = rest.pop()?;
            if !matches!(term.op, TermOp::Call(Function::Binary(Binary::And))) {
                return Some(term);
            }
            rest.extend(term.args.iter().filter(|arg| seen.insert(Arc::as_ptr(arg))));
        }
    })
}

/// Whether it is safe to try on rows that would never have reached it.
fn cannot_fail(term: &TermRef) -> bool {
    term.subterms().iter().all(|term| match &term.op {
        TermOp::Call(Function::Binary(op)) => matches!(op, Binary::And | Binary::Or),
        TermOp::Call(Function::Unary(op)) => *op == Unary::Not,
        TermOp::Call(it) => matches!(
            it,
            Function::Compare(_) | Function::IsNull | Function::IsMissing | Function::IsIn(_)
        ),
        _ => true,
    })
}

impl Test {
    fn of(term: &TermRef) -> Option<Self> {
        let column = term.columns().next()?;
        let is_simple = term.subterms().len() <= MOST_SUBTERMS && !has_closure(term);
        (is_simple && term.columns().all(|name| name == column))
            .then(|| Self { column: column.into(), term: term.clone() })
    }

    /// The same test on an input of `step`, if dropping the rows that fail it there changes no other row.
    fn below(&self, step: &Step, input: usize) -> Option<Self> {
        let passes = match &step.op {
            RowOp::Select(columns) => {
                let column =
                    columns.iter().find(|(name, _)| *name == self.column)?.1.as_column()?;
                let term = self.term.rewrite(|term| match term.as_column() {
                    Some(_) => Term::column(column, term.origin),
                    None => term,
                });
                return Some(Self { column: column.into(), term });
            }
            RowOp::Filter(_) | RowOp::Concat => true,
            RowOp::Sort { limit, .. } => limit.is_none(),
            // Zeros of either sign are one key, and a test may tell them apart.
            RowOp::Aggregate { keys, .. } => keys.contains(&self.column) && cannot_fail(&self.term),
            RowOp::Join { kind, .. } => !kind.keeps_unmatched()[1 - input],
            _ => false,
        };
        let [above, below] = [&step.schema, &step.inputs[input].schema]
            .map(|it| it.field_with_name(&self.column).ok());
        (passes && above? == below?).then(|| self.clone())
    }
}
