//! Tells sorts and readers when only their first rows are wanted.

use super::Query;
use crate::graph::rows::{Cut, RowOp};

pub(super) fn push_down(query: &mut Query, users: &[usize]) {
    for number in (0..query.steps.len()).rev().filter(|&number| users[number] > 0) {
        let step = &mut query.steps[number];
        let least = |rows: Option<usize>| rows.into_iter().chain(step.wanted_rows).min();
        let wanted = match &mut step.op {
            RowOp::Cut(Cut::Head(rows)) => least(Some(*rows)),
            RowOp::Select(_) | RowOp::Concat => step.wanted_rows,
            RowOp::Sort { limit, .. } => {
                *limit = least(*limit);
                None
            }
            _ => None,
        };
        for input in Vec::from_iter(step.inputs.iter().map(|edge| edge.from)) {
            query.steps[input].wanted_rows = wanted.filter(|_| users[input] == 1);
        }
    }
}
