//! Dropping a chain of shared nodes, for which the derived drop would recurse once a link.

use std::sync::Arc;

use smallvec::SmallVec;

/// Drops the nodes that `links` gives up for `root`, and those of each that has no other owner.
pub(crate) fn drop_links<T, L>(root: &mut T, links: impl Fn(&mut T) -> L)
where
    L: IntoIterator<Item = Arc<T>>,
{
    let mut orphans = SmallVec::<[_; 4]>::from_iter(links(root));
    while let Some(orphan) = orphans.pop() {
        if let Some(mut last_owner) = Arc::into_inner(orphan) {
            orphans.extend(links(&mut last_owner));
        }
    }
}
