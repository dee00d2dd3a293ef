//! A concatenation or a gather while it is lowered: its inputs first, then the passes that read it.

use std::sync::Arc;

use super::draft::ComputedDraft;
use crate::stage::{Computed, Part};

pub(super) struct Assembly {
    open: Option<(ComputedDraft, Vec<Option<Part>>)>,
    sealed: Option<Arc<Computed>>,
    /// The steps that its inputs wait for, and so its readers must.
    pub(super) after: Vec<usize>,
}

impl Assembly {
    pub(super) fn new(draft: ComputedDraft) -> Self {
        let parts = (0..draft.inputs).map(|_| None).collect();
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
        if let Some((ComputedDraft { chunks, method, .. }, parts)) = self.open.take() {
            self.sealed = Some(Arc::new(Computed::new(chunks, method, parts)));
        }
    }

    pub(super) fn sealed(&self) -> Option<Arc<Computed>> {
        self.sealed.clone()
    }
}
