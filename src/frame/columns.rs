//! Choosing, computing and naming columns, and filtering by them.

use std::sync::Arc;

use super::lift::{self, Named, Scratch};
use super::{Expr, LazyFrame, col};
use crate::graph::rows::RowOp;
use crate::types::{ErrorKind, Origin, Result, position};

/// An expression, or the name of a column.
pub trait IntoExpr {
    /// The expression.
    #[track_caller]
    fn into_expr(self) -> Expr;
}

impl IntoExpr for Expr {
    fn into_expr(self) -> Expr {
        self
    }
}

impl IntoExpr for &Expr {
    fn into_expr(self) -> Expr {
        self.clone()
    }
}

macro_rules! names {
    ($($type:ty),*) => {$(
        impl IntoExpr for $type {
            fn into_expr(self) -> Expr {
                col(&*self)
            }
        }
    )*};
}

names!(&str, String, &String);

#[track_caller]
pub(super) fn named(columns: impl IntoIterator<Item = impl IntoExpr>) -> Result<Named> {
    let mut named = Named::new();
    for column in columns {
        let column = column.into_expr();
        named.push((column.name(), column.term()?));
    }
    Ok(named)
}

pub(super) fn owned(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().into()).collect()
}

/// `names` or, if there are none, all those of `schema`.
pub(super) fn or_all(names: &[String], schema: &arrow_schema::Schema) -> Vec<String> {
    if names.is_empty() { owned(schema.fields().iter().map(|it| it.name())) } else { names.into() }
}

impl LazyFrame {
    /// Just these columns. If all are aggregates there is one row; otherwise an aggregate is repeated in every row.
    #[track_caller]
    pub fn select(&self, columns: impl IntoIterator<Item = impl IntoExpr>) -> Self {
        let (columns, origin) = (named(columns), Origin::here("select"));
        self.then(origin, |rows| {
            let mut columns = columns?;
            let terms = || columns.iter().map(|(_, term)| term);
            if terms().all(lift::is_scalar) && terms().any(lift::has_aggregate) {
                return lift::grouped(rows, Named::new(), columns, origin);
            }
            Ok(lift::lift(rows, &mut columns, &mut Scratch::default(), origin)
                .then(RowOp::Select(columns), origin))
        })
    }

    /// Adds columns, or replaces those of the same names. Each is computed from the table as it was.
    #[track_caller]
    pub fn with_columns(&self, columns: impl IntoIterator<Item = impl IntoExpr>) -> Self {
        let (columns, origin) = (named(columns), Origin::here("with_columns"));
        self.with_schema(origin, move |frame, schema| {
            let mut columns = columns.clone()?;
            let mut names = foldhash::HashSet::default();
            if let Some((name, _)) = columns.iter().find(|(name, _)| !names.insert(name)) {
                return Err(origin.error(
                    ErrorKind::Value,
                    format!("two columns are named {name:?}; give one an alias"),
                ));
            }
            Ok(frame.then(origin, |rows| {
                let rows = lift::lift(rows, &mut columns, &mut Scratch::default(), origin);
                Ok(rows.then(
                    RowOp::Select(lift::merged(lift::passed(schema, origin), &columns)),
                    origin,
                ))
            }))
        })
    }

    /// Adds a first column that counts the rows from 0.
    #[track_caller]
    pub fn with_row_index(&self, name: &str) -> Self {
        let index = super::row_index().alias(name);
        self.with_schema(Origin::here("with_row_index"), move |frame, schema| {
            Ok(frame.select(
                [index.clone()].into_iter().chain(schema.fields().iter().map(|it| col(it.name()))),
            ))
        })
    }

    /// Gives columns new names, from pairs of the old and the new.
    #[track_caller]
    pub fn rename(
        &self,
        names: impl IntoIterator<Item = (impl AsRef<str>, impl AsRef<str>)>,
    ) -> Self {
        let names =
            Vec::from_iter(names.into_iter().map(|(old, new)| owned([old.as_ref(), new.as_ref()])));
        self.edit_columns(Origin::here("rename"), move |schema, columns| {
            for pair in &names {
                columns[position(schema, &pair[0])?].0.clone_from(&pair[1]);
            }
            Ok(())
        })
    }

    /// All columns but these.
    #[track_caller]
    pub fn drop(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = owned(names);
        self.edit_columns(Origin::here("drop"), move |schema, columns| {
            columns.retain(|(name, _)| !names.contains(name));
            names.iter().try_for_each(|name| position(schema, name).map(drop))
        })
    }

    fn edit_columns(
        &self,
        origin: Origin,
        edit: impl Fn(&arrow_schema::Schema, &mut Named) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.with_schema(origin, move |frame, schema| {
            let mut columns = lift::passed(schema, origin);
            edit(schema, &mut columns)?;
            Ok(frame.then(origin, |rows| Ok(rows.then(RowOp::Select(columns), origin))))
        })
    }

    /// The rows for which `predicate` is true, and so neither false nor null.
    #[track_caller]
    pub fn filter(&self, predicate: impl IntoExpr) -> Self {
        let (predicate, origin) = (named([predicate]), Origin::here("filter"));
        self.with_schema(origin, move |frame, schema| {
            let mut predicate = predicate.clone()?;
            Ok(frame.then(origin, |rows| {
                let wider = lift::lift(rows, &mut predicate, &mut Scratch::default(), origin);
                let kept = wider.then(RowOp::Filter(predicate.remove(0).1), origin);
                Ok(lift::restored(kept, !Arc::ptr_eq(&wider, rows), schema, origin))
            }))
        })
    }

    /// The rows that have no null in any of these columns or, if there are none, in any column.
    #[track_caller]
    pub fn drop_nulls(&self, names: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let names = owned(names);
        self.with_schema(Origin::here("drop_nulls"), move |frame, schema| {
            let tests = or_all(&names, schema).into_iter().map(|name| col(&name).is_not_null());
            Ok(tests.reduce(|a, b| a & b).map_or_else(|| frame.clone(), |test| frame.filter(test)))
        })
    }
}
