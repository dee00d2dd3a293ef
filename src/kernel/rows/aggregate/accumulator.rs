//! One state for each group. States leave and come back as columns, so that they can be spilled.

use std::ops::Range;
use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::UInt64Type;
use arrow_array::{Array, ArrayRef, BooleanArray, UInt64Array};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::DataType;

use super::Aggregate;
use super::moments::{self, Paired};
use super::operand::{elements, present, time_scale};
use super::picked::{Picked, Spelt};
use super::recipe::{Family, Output, State};
use crate::kernel::reducer::{Grouped, Reducer};
use crate::kernel::reduction::{Ddof, ReduceKind, Reduction};
use crate::kernel::rows::keys::{ABSENT, from_words, mark_nulls};
use crate::kernel::simd::Isa;
use crate::types::{DType, Result};

pub(super) enum Accumulator {
    Counts(Vec<u64>),
    Reduced(Grouped, ReduceKind, DType),
    Picked(Picked),
    Spelt(Spelt),
    Paired(Paired),
}

impl Accumulator {
    pub(super) fn new(state: &State) -> Result<Self> {
        Ok(match state.family {
            Family::Count => Self::Counts(Vec::new()),
            Family::Reduce(kind, dtype) => {
                let reducer = Reducer::new(Reduction { kind, skip_nan: true }, dtype, Isa::best());
                Self::Reduced(Grouped::new(reducer), kind, dtype)
            }
            Family::Pick(pick) => Self::Picked(Picked::new(pick, &state.data_type)),
            Family::Paired => Self::Paired(Paired::default()),
            Family::Spelt { is_min } => Self::Spelt(Spelt::new(is_min, &state.data_type)?),
        })
    }

    pub(super) fn bytes(&self) -> usize {
        match self {
            Self::Counts(counts) => 8 * counts.capacity(),
            Self::Reduced(states, ..) => states.bytes(),
            Self::Picked(picked) => picked.bytes(),
            Self::Spelt(spelt) => spelt.bytes(),
            Self::Paired(paired) => paired.bytes(),
        }
    }

    pub(super) fn grow(&mut self, groups: usize) {
        match self {
            Self::Counts(counts) => counts.resize(groups, 0),
            Self::Reduced(states, ..) => states.grow(groups),
            Self::Picked(picked) => picked.grow(groups),
            Self::Spelt(spelt) => spelt.grow(groups),
            Self::Paired(paired) => paired.grow(groups),
        }
    }

    /// Folds rows into the `groups` that there are. Without a column the rows are only counted.
    pub(super) fn update(
        &mut self,
        ids: &[u32],
        groups: usize,
        column: Option<&ArrayRef>,
    ) -> Result<()> {
        match (self, column) {
            (Self::Counts(counts), _) => match (column.and_then(present), groups) {
                (present, 1) => {
                    counts[0] += (ids.len() - present.map_or(0, |it| it.null_count())) as u64;
                }
                (None, _) => ids.iter().for_each(|&id| counts[id as usize] += 1),
                (Some(present), _) => {
                    present.valid_indices().for_each(|row| counts[ids[row] as usize] += 1);
                }
            },
            (Self::Reduced(states, _, dtype), Some(column)) => {
                match (column.logical_nulls().filter(|nulls| nulls.null_count() > 0), groups) {
                    (None, 1) => states.update_first(&elements(column, *dtype)?),
                    (None, _) => states.update(ids, &elements(column, *dtype)?),
                    (Some(nulls), 1) => {
                        let valid = BooleanArray::new(nulls.into_inner(), None);
                        let values = arrow_select::filter::filter(column, &valid)?;
                        states.update_first(&elements(&values, *dtype)?);
                    }
                    (Some(nulls), _) => {
                        let mut ids = ids.to_vec();
                        mark_nulls(Some(&nulls), ABSENT, &mut ids);
                        states.update(&ids, &elements(column, *dtype)?);
                    }
                }
            }
            (Self::Picked(picked), Some(column)) => picked.update(ids, column)?,
            (Self::Spelt(spelt), Some(column)) => spelt.update(ids, column)?,
            (Self::Paired(_), _) | (_, None) => {}
        }
        Ok(())
    }

    /// Appends the states of `groups` to `columns`.
    pub(super) fn states(&self, groups: Range<usize>, columns: &mut Vec<ArrayRef>) -> Result<()> {
        let column = |words: Vec<u64>| Arc::new(UInt64Array::from(words)) as ArrayRef;
        match self {
            Self::Counts(counts) => columns.push(column(counts[groups].to_vec())),
            Self::Reduced(states, ..) => columns.extend((0..states.planes()).map(|plane| {
                column(states.plane(plane, groups.start).take(groups.len()).collect())
            })),
            Self::Picked(picked) => columns.push(picked.values(groups)?),
            Self::Spelt(spelt) => columns.push(spelt.values(groups)?),
            Self::Paired(paired) => columns
                .extend((0..moments::PLANES).map(|at| column(paired.plane(at, groups.clone())))),
        }
        Ok(())
    }

    /// Folds in the states with which `columns` start, and tells how many columns they are.
    pub(super) fn merge(&mut self, ids: &[u32], columns: &[ArrayRef]) -> Result<usize> {
        let words = |at: usize| &columns[at].as_primitive::<UInt64Type>().values()[..];
        match self {
            Self::Counts(counts) => {
                ids.iter().zip(words(0)).for_each(|(&id, count)| counts[id as usize] += count);
            }
            Self::Reduced(states, ..) => {
                states.merge(ids, &Vec::from_iter((0..states.planes()).map(words)));
                return Ok(states.planes());
            }
            Self::Picked(picked) => picked.update(ids, &columns[0])?,
            Self::Spelt(spelt) => spelt.update(ids, &columns[0])?,
            Self::Paired(paired) => {
                paired.merge(ids, std::array::from_fn(words));
                return Ok(moments::PLANES);
            }
        }
        Ok(1)
    }

    /// The results for `groups` of a column of type `input`, whose values `counter` may have counted.
    pub(super) fn finish(
        &self,
        groups: Range<usize>,
        input: &DataType,
        output: &Output,
        counter: Option<&Self>,
    ) -> Result<ArrayRef> {
        let (states, kind, dtype) = match self {
            Self::Counts(all) => return from_words(&output.data_type, all[groups].to_vec(), None),
            Self::Picked(picked) => return picked.values(groups),
            Self::Spelt(spelt) => return spelt.values(groups),
            Self::Paired(paired) => return Ok(paired.finish(groups, output.aggregate)),
            Self::Reduced(states, kind, dtype) => (states, *kind, *dtype),
        };
        // A result needs more values than `too_few`.
        let (kind, too_few) = match output.aggregate {
            Aggregate::Sum => (ReduceKind::Sum, -1.0),
            Aggregate::Product => (kind, -1.0),
            Aggregate::Var(ddof) => (ReduceKind::Var(Ddof::new(ddof)), ddof.max(0.0)),
            Aggregate::Std(ddof) => (ReduceKind::Std(Ddof::new(ddof)), ddof.max(0.0)),
            _ => (kind, 0.0),
        };
        let is_extreme = matches!(kind, ReduceKind::Min | ReduceKind::Max);
        let is_time = input.is_temporal() && !is_extreme && kind != ReduceKind::Sum;
        let mut words = Vec::with_capacity(groups.len());
        let mut nulls = NullBufferBuilder::new(groups.len());
        for group in groups {
            let count = match counter {
                Some(Self::Counts(counts)) => counts[group] as usize,
                _ => states.count(group).unwrap_or(1),
            };
            let is_valid = count as f64 > too_few;
            let mut word = if is_valid { states.finish(kind, group, count)? } else { 0 };
            // The extreme of floats is NaN only if there were no others.
            let is_nan = match dtype {
                DType::F32 => f32::from_bits(word as u32).is_nan(),
                _ => dtype == DType::F64 && f64::from_bits(word).is_nan(),
            };
            if is_time {
                word = (f64::from_bits(word) * time_scale(input) as f64) as i64 as u64;
            }
            nulls.append(is_valid && !(is_extreme && is_nan));
            words.push(word);
        }
        from_words(&output.data_type, words, nulls.finish())
    }
}
