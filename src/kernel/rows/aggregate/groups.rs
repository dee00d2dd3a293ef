//! A table of groups and their states. What is added to it must come in the order of the rows.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::ArrayRef;

use super::accumulator::Accumulator;
use super::recipe::{Recipe, Source};
use crate::kernel::rows::keys::{KeyTable, Memo};
use crate::types::pile::plain_type;
use crate::types::{Batch, Result, plain};

pub(crate) struct Groups {
    recipe: Arc<Recipe>,
    keys: KeyTable,
    accumulators: Vec<Accumulator>,
}

impl Groups {
    /// A table for one of `shards`, as [`KeyTable::for_shard`]. With no key it has its one group already.
    pub(crate) fn new(recipe: &Arc<Recipe>, shards: usize) -> Result<Self> {
        let mut groups = Self {
            recipe: Arc::clone(recipe),
            keys: KeyTable::for_shard(&recipe.keys, shards)?,
            accumulators: recipe.states.iter().map(Accumulator::new).collect::<Result<_>>()?,
        };
        if recipe.keys.is_empty() {
            groups.keys.insert(&[], &mut Memo::default(), &mut [0])?;
            groups.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(1));
        }
        Ok(groups)
    }

    pub(crate) fn len(&self) -> usize {
        self.keys.len()
    }

    /// What it has allocated. Adding a batch may double that.
    pub(crate) fn bytes(&self) -> usize {
        self.keys.bytes() + self.accumulators.iter().map(Accumulator::bytes).sum::<usize>()
    }

    /// Adds rows that have the recipe's columns.
    pub(crate) fn add(&mut self, rows: &Batch, memo: &mut Memo) -> Result<()> {
        let (ids, groups) = (self.ids(rows, memo)?, self.len());
        let mut operands = vec![None; rows.columns.len()];
        for (state, accumulator) in self.recipe.states.iter().zip(&mut self.accumulators) {
            match state.source {
                Source::Rows => accumulator.update(&ids, groups, None)?,
                Source::Column(at) => {
                    if operands[at].is_none() {
                        operands[at] = Some(operand(&rows.columns[at])?);
                    }
                    accumulator.update(&ids, groups, operands[at].as_ref())?;
                }
                Source::Pair([x, y]) => {
                    if let Accumulator::Paired(paired) = accumulator {
                        paired
                            .update(&ids, [&plain(&rows.columns[x])?, &plain(&rows.columns[y])?])?;
                    }
                }
                Source::Fed => {}
            }
        }
        Ok(())
    }

    /// Adds rows of keys followed by a column for each of `states`.
    pub(crate) fn feed(&mut self, states: &[usize], rows: &Batch, memo: &mut Memo) -> Result<()> {
        let (ids, groups) = (self.ids(rows, memo)?, self.len());
        for (&state, column) in states.iter().zip(&rows.columns[self.recipe.keys.len()..]) {
            self.accumulators[state].update(&ids, groups, Some(&operand(column)?))?;
        }
        Ok(())
    }

    /// Adds the [`states`](Self::states) of another table.
    pub(crate) fn merge(&mut self, states: &Batch, memo: &mut Memo) -> Result<()> {
        let ids = self.ids(states, memo)?;
        let mut at = self.recipe.keys.len();
        for accumulator in &mut self.accumulators {
            at += accumulator.merge(&ids, &states.columns[at..])?;
        }
        Ok(())
    }

    /// The keys of `groups`, followed by their states.
    pub(crate) fn states(&self, groups: Range<usize>) -> Result<Batch> {
        let mut columns = self.keys.columns(groups.clone())?;
        for accumulator in &self.accumulators {
            accumulator.states(groups.clone(), &mut columns)?;
        }
        Ok(Batch::new(columns, groups.len()))
    }

    /// The keys of `groups`, followed by their aggregates.
    pub(crate) fn results(&self, groups: Range<usize>) -> Result<Batch> {
        let mut columns = self.keys.columns(groups.clone())?;
        for output in &self.recipe.outputs {
            let (own, input) =
                (&self.accumulators[output.state], &self.recipe.states[output.state].data_type);
            let counter = output.count.map(|count| &self.accumulators[count]);
            columns.push(own.finish(groups.clone(), input, output, counter)?);
        }
        Ok(Batch::new(columns, groups.len()))
    }

    /// All the groups, in ranges that take about `bytes` of the table.
    pub(crate) fn ranges(&self, bytes: usize) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len();
        let step = (bytes / self.bytes().div_ceil(len.max(1)).max(1)).max(1);
        (0..len).step_by(step).map(move |start| start..len.min(start + step))
    }

    fn ids(&mut self, rows: &Batch, memo: &mut Memo) -> Result<Vec<u32>> {
        let mut ids = vec![0; rows.rows];
        if !self.recipe.keys.is_empty() {
            self.keys.insert(&rows.columns[..self.recipe.keys.len()], memo, &mut ids)?;
            let groups = self.len();
            self.accumulators.iter_mut().for_each(|accumulator| accumulator.grow(groups));
        }
        Ok(ids)
    }
}

/// Only text keeps its dictionary.
fn operand(column: &ArrayRef) -> Result<ArrayRef> {
    if plain_type(column).is_string() { Ok(column.clone()) } else { plain(column) }
}
