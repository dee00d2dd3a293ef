//! An expression over the columns of a table, by name and before types are known.

mod display;

use std::sync::Arc;

use super::aggregate::Aggregate;
use super::function::{Function, Literal};
use super::window::Window;
use crate::types::{Origin, drop_links};

pub(crate) type TermRef = Arc<Term>;

/// A shared operand may make the tree exponentially larger than the graph, so walks remember what they have seen.
pub(crate) struct Term {
    pub(crate) op: TermOp,
    pub(crate) args: Vec<TermRef>,
    pub(crate) origin: Origin,
}

#[derive(Clone)]
pub(crate) enum TermOp {
    Column(String),
    Literal(Literal),
    /// Of each row alone.
    Call(Function),
    /// Of one argument or none. A frame moves these two kinds to nodes of their own, so an evaluator meets neither.
    Aggregate(Aggregate),
    Window(Window),
}

impl Term {
    pub(crate) fn new(op: TermOp, args: Vec<TermRef>, origin: Origin) -> TermRef {
        Arc::new(Self { op, args, origin })
    }

    pub(crate) fn column(name: &str, origin: Origin) -> TermRef {
        Self::new(TermOp::Column(name.into()), Vec::new(), origin)
    }

    /// The name, if this is just a column.
    pub(crate) fn as_column(&self) -> Option<&str> {
        match &self.op {
            TermOp::Column(name) => Some(name),
            _ => None,
        }
    }

    /// Every distinct subterm, itself included, operands before their users.
    pub(crate) fn subterms(self: &Arc<Self>) -> Vec<&TermRef> {
        let (mut seen, mut order) = (foldhash::HashSet::default(), Vec::new());
        let mut path = vec![(self, 0)];
        while let Some((term, next)) = path.pop() {
            let Some(arg) = term.args.get(next) else {
                order.push(term);
                continue;
            };
            path.push((term, next + 1));
            path.extend(seen.insert(Arc::as_ptr(arg)).then_some((arg, 0)));
        }
        order
    }

    /// The names that it reads, perhaps with repeats.
    pub(crate) fn columns(self: &Arc<Self>) -> impl Iterator<Item = &str> {
        self.subterms().into_iter().filter_map(|term| term.as_column())
    }

    /// A copy in which `replace` has had its say on each subterm, after that subterm's operands.
    pub(crate) fn rewrite(self: &TermRef, mut replace: impl FnMut(TermRef) -> TermRef) -> TermRef {
        self.rewrite_with(|_, copy| replace(copy))
    }

    /// As [`rewrite`](Self::rewrite), and `replace` is first given the subterm as it was.
    pub(crate) fn rewrite_with(
        self: &TermRef,
        mut replace: impl FnMut(&TermRef, TermRef) -> TermRef,
    ) -> TermRef {
        let mut new: foldhash::HashMap<*const Term, TermRef> = Default::default();
        for term in self.subterms() {
            let args = Vec::from_iter(term.args.iter().map(|arg| new[&Arc::as_ptr(arg)].clone()));
            let is_same = args.iter().zip(&term.args).all(|(a, b)| Arc::ptr_eq(a, b));
            let copy =
                if is_same { term.clone() } else { Self::new(term.op.clone(), args, term.origin) };
            new.insert(Arc::as_ptr(term), replace(term, copy));
        }
        new[&Arc::as_ptr(self)].clone()
    }
}

impl Drop for Term {
    fn drop(&mut self) {
        drop_links(self, |term| std::mem::take(&mut term.args));
    }
}
