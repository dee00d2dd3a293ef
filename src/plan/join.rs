//! A concatenation while it is lowered: its inputs first, then the passes that read it.

use std::sync::Arc;

use super::draft::JoinDraft;
use crate::stage::{Joined, Part};

pub(super) struct Join {
    open: Option<(JoinDraft, Vec<Option<Part>>)>,
    sealed: Option<Arc<Joined>>,
    /// The steps that its inputs wait for, and so its readers must.
    pub(super) after: Vec<usize>,
}

impl Join {
    pub(super) fn new(draft: JoinDraft) -> Self {
        let parts = draft.starts[1..].iter().map(|_| None).collect();
        Self { open: Some((draft, parts)), sealed: None, after: Vec::new() }
    }

    pub(super) fn add(&mut self, index: usize, part: Part, after: Vec<usize>) {
        self.after.extend(after);
        if let Some((_, parts)) = &mut self.open {
            parts[index] = Some(part);
        }
    }

    /// Ends the adding of inputs.
    pub(super) fn seal(&mut self) {
        if let Some((JoinDraft { axis, chunks, starts }, parts)) = self.open.take() {
            self.sealed = Some(Arc::new(Joined::new(axis, chunks, starts, parts)));
        }
    }

    pub(super) fn sealed(&self) -> Option<Arc<Joined>> {
        self.sealed.clone()
    }
}
