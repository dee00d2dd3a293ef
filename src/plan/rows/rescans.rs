//! Stores the rows of delayed calls before more than one round reads them.

use std::sync::Arc;

use super::{Feed, Planner};
use crate::graph::rows::RowOp;
use crate::optimize::rows::Edge;
use crate::stage::rows::Rounds;
use crate::stage::rows::sequence::Sequence;
use crate::types::Result;

/// The passes that will stream through a step, as far as is known now.
#[derive(Clone, Copy, Default)]
struct Passes {
    /// Whether any root or gather takes its rows in the first round that can. They share a pass.
    is_fed: bool,
    others: usize,
}

impl Passes {
    fn count(self) -> usize {
        self.others.saturating_add(self.is_fed.into())
    }
}

impl Planner<'_> {
    pub(super) fn store_rescanned(
        &mut self,
        wanted: &[bool],
        roots: impl Iterator<Item = usize>,
        rounds: &dyn Rounds,
    ) -> Result<()> {
        let query = self.query;
        for (number, passes) in self.passes(wanted, roots).into_iter().enumerate() {
            let step = &query.steps[number];
            let runs_calls = matches!(&step.op, RowOp::Read(source) if source.runs_calls());
            if runs_calls && passes.count() > 1 && self.facts[number].is_none() {
                let rows =
                    Arc::new(Sequence::new(None, usize::MAX, &self.room.spill, self.room.sizes));
                let (drain, origin) = (rows.clone(), step.origin);
                let feed =
                    Feed { from: number, edge: None, drain, origin, gather: Some((number, rows)) };
                self.pass(number, vec![feed], rounds)?;
            }
        }
        Ok(())
    }

    fn passes(&self, wanted: &[bool], roots: impl Iterator<Item = usize>) -> Vec<Passes> {
        let mut passes = vec![Passes::default(); wanted.len()];
        roots.for_each(|root| passes[root].is_fed = true);
        for number in (0..wanted.len()).rev().filter(|&number| wanted[number]) {
            let (step, own) = (&self.query.steps[number], passes[number]);
            for edge in &step.inputs {
                let is = |other: Option<&Edge>| other.is_some_and(|it| std::ptr::eq(it, edge));
                let input = &mut passes[edge.from];
                let others = if is(self.streamed(number)) {
                    input.is_fed |= own.is_fed;
                    own.others
                } else if is(self.awaited(number)) {
                    input.is_fed = true;
                    0
                } else if matches!(step.op, RowOp::Concat) {
                    own.count()
                } else {
                    // The second side of a join, unless that is done with.
                    self.facts[number].is_none().into()
                };
                input.others = input.others.saturating_add(others);
            }
        }
        passes
    }
}
