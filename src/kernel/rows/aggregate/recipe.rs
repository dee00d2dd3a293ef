//! Which states some aggregates need. Aggregates of one column share those that they can.

use arrow_schema::{DataType, Schema};

use super::Aggregate;
use super::operand::stored_as;
use super::picked::Pick;
use crate::kernel::reduction::{Ddof, ReduceKind, Reduction};
use crate::types::{DType, Result};

/// About what a group takes for a key column, its share of the index included, and for a state.
const KEY_BYTES: usize = 48;
const STATE_BYTES: usize = 24;

pub(crate) struct Recipe {
    /// The input's columns that rows are cut down to: the keys, then those that states read.
    pub(crate) columns: Vec<usize>,
    pub(crate) keys: Vec<DataType>,
    pub(crate) deferred: Vec<Deferred>,
    pub(super) states: Vec<State>,
    pub(super) outputs: Vec<Output>,
}

/// Aggregates that need all the values of a column at once. They are computed apart, and then
/// [fed](super::Groups::feed) to their states.
pub(crate) struct Deferred {
    /// In the input.
    pub(crate) column: usize,
    /// With none, it is the distinct values that are fed, and counted.
    pub(crate) quantiles: Vec<f64>,
    pub(crate) states: Vec<usize>,
}

#[derive(PartialEq)]
pub(super) struct State {
    pub(super) family: Family,
    pub(super) source: Source,
    pub(super) data_type: DataType,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Family {
    Count,
    Reduce(ReduceKind, DType),
    Pick(Pick),
    Paired,
    /// The least or greatest of what no reducer takes.
    Spelt {
        is_min: bool,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Source {
    Rows,
    /// A position among [`Recipe::columns`].
    Column(usize),
    Pair([usize; 2]),
    Fed,
}

pub(super) struct Output {
    pub(super) aggregate: Aggregate,
    pub(super) state: usize,
    /// The state that counts the values, where its own does not.
    pub(super) count: Option<usize>,
    pub(super) data_type: DataType,
}

impl Recipe {
    pub(crate) fn new(
        input: &Schema,
        keys: &[usize],
        outputs: &[(Aggregate, Vec<usize>)],
    ) -> Result<Self> {
        let type_of = |column: usize| input.field(column).data_type();
        let mut recipe = Self {
            columns: keys.to_vec(),
            keys: keys.iter().map(|&key| type_of(key).clone()).collect(),
            deferred: Vec::new(),
            states: Vec::new(),
            outputs: Vec::new(),
        };
        for (aggregate, columns) in outputs {
            let (aggregate, column) = (*aggregate, columns.first().copied());
            let data_type = aggregate.output(column.map(type_of))?;
            let (state, count) = match (aggregate, column) {
                (Aggregate::Len, _) | (_, None) => {
                    let (family, source) = (Family::Count, Source::Rows);
                    let state = State { family, source, data_type: DataType::Null };
                    (intern(&mut recipe.states, state), None)
                }
                (Aggregate::Covariance | Aggregate::Correlation, _) => {
                    let pair = [0, 1].map(|at| intern(&mut recipe.columns, columns[at]));
                    let (family, source) = (Family::Paired, Source::Pair(pair));
                    let state = State { family, source, data_type: DataType::Float64 };
                    (intern(&mut recipe.states, state), None)
                }
                (Aggregate::NUnique, Some(column)) => {
                    (recipe.defer(column, None, &data_type), None)
                }
                (Aggregate::Quantile(q), Some(column)) => {
                    (recipe.defer(column, Some(q), &data_type), None)
                }
                (_, Some(column)) => {
                    let has_mean = outputs.contains(&(Aggregate::Mean, vec![column]));
                    let family = family(aggregate, type_of(column), has_mean);
                    let needs_count = matches!(family, Family::Reduce(_, dtype) if !dtype.is_float())
                        && !matches!(aggregate, Aggregate::Sum | Aggregate::Product);
                    let mut state = |family| recipe.state(family, column, type_of(column));
                    (state(family), needs_count.then(|| state(Family::Count)))
                }
            };
            recipe.outputs.push(Output { aggregate, state, count, data_type });
        }
        Ok(recipe)
    }

    /// About what a group takes, without its text.
    pub(crate) fn group_bytes(&self) -> usize {
        KEY_BYTES * self.keys.len() + STATE_BYTES * self.states.len()
    }

    fn state(&mut self, family: Family, column: usize, data_type: &DataType) -> usize {
        let source = Source::Column(intern(&mut self.columns, column));
        intern(&mut self.states, State { family, source, data_type: data_type.clone() })
    }

    fn defer(&mut self, column: usize, quantile: Option<f64>, data_type: &DataType) -> usize {
        let alike =
            |it: &Deferred| it.column == column && it.quantiles.is_empty() == quantile.is_none();
        let at = self.deferred.iter().position(alike).unwrap_or_else(|| {
            self.deferred.push(Deferred { column, quantiles: Vec::new(), states: Vec::new() });
            self.deferred.len() - 1
        });
        let deferred = &mut self.deferred[at];
        let rank = quantile.map_or(0, |q| intern(&mut deferred.quantiles, q));
        if rank == deferred.states.len() {
            let family = quantile.map_or(Family::Count, |_| Family::Pick(Pick::Fed));
            deferred.states.push(self.states.len());
            self.states.push(State { family, source: Source::Fed, data_type: data_type.clone() });
        }
        deferred.states[rank]
    }
}

fn family(aggregate: Aggregate, input: &DataType, has_mean: bool) -> Family {
    let stored = stored_as(input);
    let dtype = stored.unwrap_or(DType::F64);
    match aggregate {
        Aggregate::Sum if !has_mean => Family::Reduce(ReduceKind::Sum, dtype),
        Aggregate::Product => {
            let product = Reduction { kind: ReduceKind::Prod, skip_nan: true };
            Family::Reduce(product.kind, product.input(dtype))
        }
        Aggregate::Sum | Aggregate::Mean => Family::Reduce(ReduceKind::Mean, dtype),
        Aggregate::Var(_) | Aggregate::Std(_) => {
            let dtype = if dtype.is_float() { dtype } else { DType::F64 };
            Family::Reduce(ReduceKind::Var(Ddof::new(0.0)), dtype)
        }
        Aggregate::Min | Aggregate::Max if stored.is_none() => {
            Family::Spelt { is_min: aggregate == Aggregate::Min }
        }
        Aggregate::Min => Family::Reduce(ReduceKind::Min, dtype),
        Aggregate::Max => Family::Reduce(ReduceKind::Max, dtype),
        Aggregate::First => Family::Pick(Pick::First),
        Aggregate::Last => Family::Pick(Pick::Last),
        _ => Family::Count,
    }
}

/// Where `item` is in `items`, to which it is added if need be.
fn intern<T: PartialEq>(items: &mut Vec<T>, item: T) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
