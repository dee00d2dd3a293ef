//! Joins, and the names of their columns.

use std::sync::Arc;

use arrow_schema::SchemaRef;

use super::LazyFrame;
use super::columns::owned;
use super::lift::{Named, Scratch, passed};
use crate::graph::rows::{JoinKind, RowOp, Rows, RowsRef};
use crate::kernel::rows::function::Function;
use crate::kernel::rows::term::{Term, TermOp};
use crate::types::{ErrorKind, Origin, Result, position};

/// Which rows a [`join`](LazyFrame::join) pairs and keeps. Numbers of equal value match, and a null matches nothing.
#[derive(Clone, Debug)]
#[must_use]
pub struct Join {
    pub(super) kind: JoinKind,
    keys: [Vec<String>; 2],
    suffixes: [String; 2],
    is_cross: bool,
}

macro_rules! kinds {
    ($($(#[$doc:meta])* $name:ident $kind:ident,)*) => {$(
        $(#[$doc])*
        pub fn $name(on: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
            let on = owned(on);
            Self { kind: JoinKind::$kind, keys: [on.clone(), on], suffixes: ["".into(), "_right".into()], is_cross: false }
        }
    )*};
}

impl Join {
    kinds! {
        /// The pairs of rows that agree in the columns `on`.
        inner Inner,
        /// Those pairs, and the other left rows beside nulls.
        left Left,
        /// Those pairs, and the other right rows beside nulls.
        right Right,
        /// Those pairs, and the other rows of both sides.
        full Full,
        /// The left rows that have a match, with their own columns only.
        semi Semi,
        /// The left rows that have no match.
        anti Anti,
    }

    /// Every pair of rows.
    pub fn cross() -> Self {
        Self { is_cross: true, ..Self::inner([""; 0]) }
    }

    /// The keys of the right table, where they have other names. A key with one name becomes one column.
    pub fn right_on(mut self, on: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        self.keys[1] = owned(on);
        self
    }

    /// What is added to the other names that both tables have. The default is nothing and `_right`.
    pub fn suffixes(mut self, left: &str, right: &str) -> Self {
        self.suffixes = [left.into(), right.into()];
        self
    }

    fn expand(&self, inputs: &[RowsRef], schemas: &[SchemaRef], origin: Origin) -> Result<RowsRef> {
        let (Self { kind, keys, suffixes, .. }, mut scratch) = (self, Scratch::default());
        let is_on = |side: usize, name: &str| schemas[side].field_with_name(name).is_ok();
        let mut renamed = passed(&schemas[1], origin);
        renamed.iter_mut().filter(|it| is_on(0, &it.0)).for_each(|it| it.0 += &scratch.name());
        let inner_name =
            |name: &String| position(&schemas[1], name).map(|at| renamed[at].0.clone());
        let is_merged =
            |name: &String| keys[0].iter().zip(&keys[1]).any(|(a, b)| a == name && b == name);
        let mut columns = Named::new();
        for (name, left) in passed(&schemas[0], origin) {
            if kind.is_filter() || !is_on(1, &name) {
                columns.push((name, left));
            } else if !is_merged(&name) {
                columns.push((name + &suffixes[0], left));
            } else {
                let right = Term::column(&inner_name(&name)?, origin);
                columns.push((
                    name,
                    match kind {
                        JoinKind::Right => right,
                        JoinKind::Full => {
                            Term::new(TermOp::Call(Function::Coalesce), vec![left, right], origin)
                        }
                        _ => left,
                    },
                ));
            }
        }
        for (field, (inner, _)) in schemas[1].fields().iter().zip(&renamed) {
            let suffix = if is_on(0, field.name()) { &suffixes[1] } else { "" };
            if !kind.is_filter() && !is_merged(field.name()) {
                columns.push((format!("{}{suffix}", field.name()), Term::column(inner, origin)));
            }
        }
        let keys = [keys[0].clone(), keys[1].iter().map(inner_name).collect::<Result<_>>()?];
        let sides = vec![inputs[0].clone(), inputs[1].then(RowOp::Select(renamed), origin)];
        Ok(Rows::new(RowOp::Join { kind: *kind, keys }, sides, origin)
            .then(RowOp::Select(columns), origin))
    }
}

impl LazyFrame {
    /// Joins `right` to this table. The rows come in no particular order.
    ///
    /// ```
    /// use ndtile::prelude::*;
    ///
    /// let ids = |from, to| LazyFrame::from_arrays([("id", DynArray::arange(from, to, 1, DType::I64))]);
    /// assert_eq!(ids(0, 5).join(&ids(3, 9), Join::inner(["id"])).count().compute()?, 2);
    /// assert_eq!(ids(0, 5).join(&ids(3, 9), Join::full(["id"])).count().compute()?, 9);
    /// # Ok::<(), ndtile::Error>(())
    /// ```
    #[track_caller]
    pub fn join(&self, right: &Self, how: Join) -> Self {
        let origin = Origin::here("join");
        self.then(origin, |left| {
            let [ours, theirs] = how.keys.each_ref().map(Vec::len);
            if ours != theirs || ours == 0 && !how.is_cross {
                let cause = format!(
                    "needs as many keys on each side, and at least one, not {ours} and {theirs}"
                );
                return Err(origin.error(ErrorKind::Value, cause));
            }
            let expand = move |inputs: &[RowsRef], schemas: &[SchemaRef]| {
                how.expand(inputs, schemas, origin)
            };
            Ok(Rows::new(
                RowOp::Expand(Arc::new(expand)),
                vec![left.clone(), right.0.clone()?],
                origin,
            ))
        })
    }
}
