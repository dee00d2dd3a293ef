//! Appends to a list of text, by writing the whole longer list in the place of the array.

use std::io;
use std::path::Path;

use super::describe::NewText;
use super::documents::{Documents, Node};
use super::put;
use crate::io::TextSpec;

/// Stages the list that has `key` under `root`, with the attributes that it has now.
pub(super) fn stage(
    root: &Path,
    key: &str,
    text: &TextSpec,
    staged: &Path,
    documents: &mut Documents,
) -> io::Result<()> {
    let old = Node::read(&root.join(key))?.ok_or(io::ErrorKind::NotFound)?;
    let NewText { array, chunk } =
        NewText::new(key.into(), key.into(), &text.dimension, &text.values, old.v2);
    documents.insert(key, &Node { attributes: old.attributes, ..array.node });
    let Some((key, bytes)) = chunk else { return Ok(()) };
    put(staged, &key, &bytes)?;
    let path = staged.join(key);
    path.ancestors().take_while(|it| it.starts_with(staged)).try_for_each(crate::io::os::flush)
}
