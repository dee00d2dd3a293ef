//! Moves the aggregates and windows of expressions into nodes of their own, so that what remains
//! depends on one row at a time.

use std::sync::Arc;

use arrow_schema::{Schema, SchemaRef};
use foldhash::HashSet;

use crate::graph::rows::{Derived, JoinKind, RowOp, Rows, RowsRef};
use crate::kernel::rows::function::Literal;
use crate::kernel::rows::term::{Term, TermOp, TermRef};
use crate::types::{ErrorKind, Origin, Result};

pub(super) type Named = Vec<(String, TermRef)>;

/// Names for columns that last for one operation. They start with a character that no name should have.
#[derive(Default)]
pub(super) struct Scratch(usize);

impl Scratch {
    pub(super) fn name(&mut self) -> String {
        self.0 += 1;
        format!("\0{}", self.0)
    }

    /// The name under which `term` can be read, once `added` are columns too.
    pub(super) fn column_for(&mut self, term: &TermRef, added: &mut Named) -> String {
        term.as_column().map(String::from).unwrap_or_else(|| {
            let name = self.name();
            added.push((name.clone(), term.clone()));
            name
        })
    }

    fn derive<F>(&mut self, function: F, term: &TermRef, added: &mut Named) -> Derived<F> {
        Derived {
            name: self.name(),
            function,
            inputs: term.args.iter().map(|arg| self.column_for(arg, added)).collect(),
        }
    }
}

/// Every column of `schema`, as it is.
pub(super) fn passed(schema: &Schema, origin: Origin) -> Named {
    schema.fields().iter().map(|it| (it.name().clone(), Term::column(it.name(), origin))).collect()
}

/// `rows` with `columns` after its own, or in the place of those with their names. They are of one row each.
pub(super) fn extended(rows: &RowsRef, columns: Named, origin: Origin) -> RowsRef {
    if columns.is_empty() {
        return rows.clone();
    }
    let expand = move |inputs: &[RowsRef], schemas: &[SchemaRef]| {
        Ok(inputs[0].then(RowOp::Select(merged(passed(&schemas[0], origin), &columns)), origin))
    };
    rows.then(RowOp::Expand(Arc::new(expand)), origin)
}

/// `rows` with only the columns of `schema`, if it has gained others.
pub(super) fn restored(
    rows: RowsRef,
    has_gained: bool,
    schema: &Schema,
    origin: Origin,
) -> RowsRef {
    if has_gained { rows.then(RowOp::Select(passed(schema, origin)), origin) } else { rows }
}

pub(super) fn merged(mut old: Named, new: &Named) -> Named {
    let count = old.len();
    for column in new {
        match old[..count].iter_mut().find(|(name, _)| *name == column.0) {
            Some(place) => *place = column.clone(),
            None => old.push(column.clone()),
        }
    }
    old
}

pub(super) fn spans_rows(term: &Term) -> bool {
    matches!(term.op, TermOp::Aggregate(_) | TermOp::Window(_))
}

/// Whether `term` has one value for the whole table.
pub(super) fn is_scalar(term: &TermRef) -> bool {
    let mut varying = HashSet::default();
    for term in term.subterms() {
        let varies = match term.op {
            TermOp::Aggregate(_) => false,
            TermOp::Column(_) | TermOp::Window(_) => true,
            _ => term.args.iter().any(|arg| varying.contains(&Arc::as_ptr(arg))),
        };
        varying.extend(varies.then_some(Arc::as_ptr(term)));
    }
    !varying.contains(&Arc::as_ptr(term))
}

pub(super) fn has_aggregate(term: &TermRef) -> bool {
    term.subterms().iter().any(|term| matches!(term.op, TermOp::Aggregate(_)))
}

/// Gives `rows` with more columns, on which `columns` have become terms of one row. An aggregate is of
/// the whole table, and the same in every row.
pub(super) fn lift(
    rows: &RowsRef,
    columns: &mut Named,
    scratch: &mut Scratch,
    origin: Origin,
) -> RowsRef {
    let mut rows = rows.clone();
    loop {
        let (mut added, mut windows, mut outputs) = (Named::new(), Vec::new(), Vec::new());
        let mut is_new = HashSet::default();
        rewrite_all(columns, origin, |_, term| {
            // What stands on a column of this turn waits for the next.
            let must_wait = term.args.iter().any(|arg| is_new.contains(&Arc::as_ptr(arg)));
            let name = match term.op {
                TermOp::Window(window) if !must_wait => {
                    &windows.push_mut(scratch.derive(window, &term, &mut added)).name
                }
                TermOp::Aggregate(it) if !must_wait => {
                    &outputs.push_mut(scratch.derive(it, &term, &mut added)).name
                }
                _ => {
                    is_new.extend(must_wait.then_some(Arc::as_ptr(&term)));
                    return term;
                }
            };
            let column = Term::column(name, term.origin);
            is_new.insert(Arc::as_ptr(&column));
            column
        });
        if is_new.is_empty() {
            return rows;
        }
        let input = extended(&rows, added, origin);
        rows = if windows.is_empty() {
            input.clone()
        } else {
            input.then(RowOp::Window(windows), origin)
        };
        if !outputs.is_empty() {
            let totals = input.then(RowOp::Aggregate { keys: Vec::new(), outputs }, origin);
            let join = RowOp::Join { kind: JoinKind::Inner, keys: Default::default() };
            rows = Rows::new(join, vec![rows, totals], origin);
        }
    }
}

/// Rewrites the terms as one graph, so that what they share stays shared.
fn rewrite_all(
    columns: &mut Named,
    origin: Origin,
    replace: impl FnMut(&TermRef, TermRef) -> TermRef,
) {
    let all = Term::new(
        TermOp::Column(String::new()),
        columns.iter().map(|it| it.1.clone()).collect(),
        origin,
    );
    let all = all.rewrite_with(replace);
    columns.iter_mut().zip(&all.args).for_each(|(column, term)| column.1 = term.clone());
}

/// One row for each group of `keys`, with those and then `columns`, which are terms of aggregates.
pub(super) fn grouped(
    rows: &RowsRef,
    mut keys: Named,
    mut columns: Named,
    origin: Origin,
) -> Result<RowsRef> {
    let mut scratch = Scratch::default();
    let is_key = |term: &TermRef| {
        term.as_column().is_some_and(|name| keys.iter().any(|key| key.1.as_column() == Some(name)))
    };
    for (name, term) in &columns {
        let without_keys = term.rewrite(|term| match is_key(&term) {
            true => Term::new(TermOp::Literal(Literal::Null), Vec::new(), origin),
            false => term,
        });
        let is_nested = |term: &&TermRef| {
            term.args.iter().any(|arg| arg.subterms().into_iter().any(|it| spans_rows(it)))
        };
        let cause = if !is_scalar(&without_keys) {
            "has a value for each row; aggregate it, as with first()"
        } else if !keys.is_empty()
            && term.subterms().into_iter().filter(|it| spans_rows(it)).any(|it| is_nested(&it))
        {
            "has an aggregate or a window inside an aggregate; make the inner one a column first"
        } else {
            continue;
        };
        return Err(origin.error(ErrorKind::Value, format!("{name:?} {cause}")));
    }
    let (mut added, mut outputs) = (Named::new(), Vec::new());
    let key_names = Vec::from_iter(keys.iter().map(|key| scratch.column_for(&key.1, &mut added)));
    // An aggregate inside another becomes an output too, which nothing uses and the optimizer drops.
    rewrite_all(&mut columns, origin, |original, term| match term.op {
        TermOp::Aggregate(it) => Term::column(
            &outputs.push_mut(scratch.derive(it, original, &mut added)).name,
            term.origin,
        ),
        _ => term,
    });
    let input = lift(rows, &mut added, &mut scratch, origin);
    keys.iter_mut().zip(&key_names).for_each(|(key, name)| key.1 = Term::column(name, origin));
    let mut seen = HashSet::default();
    let key_names = key_names.into_iter().filter(|name| seen.insert(name.clone())).collect();
    let groups =
        extended(&input, added, origin).then(RowOp::Aggregate { keys: key_names, outputs }, origin);
    Ok(groups.then(RowOp::Select([keys, columns].concat()), origin))
}
