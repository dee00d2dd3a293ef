//! Text that is not yet written, in which long cached runs are only referred to.
//!
//! So a task knows the length of far more text than it could hold, and needs its turn only once.

use std::io;
use std::sync::Arc;

use super::cache::Spellings;

/// A shorter run is copied at once, which costs less than finding it again.
const SPLICED_BYTES: usize = 64;

#[derive(Default)]
pub(super) struct Draft {
    pub(super) text: Vec<u8>,
    splices: Vec<Splice>,
    spliced_bytes: usize,
    sources: Vec<Arc<Spellings>>,
}

/// A cached run that belongs before byte `at` of the text.
struct Splice {
    at: usize,
    source: u32,
    key: u32,
}

impl Draft {
    /// The length with the cached runs in place.
    pub(super) fn len(&self) -> usize {
        self.text.len() + self.spliced_bytes
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.text.len() + size_of_val(&*self.splices)
    }

    /// Appends `run`, which `source` has under `key`.
    pub(super) fn push_cached(&mut self, source: &Arc<Spellings>, key: usize, run: &[u8]) {
        if run.len() < SPLICED_BYTES {
            return self.text.extend_from_slice(run);
        }
        let known = self.sources.iter().rposition(|known| Arc::ptr_eq(known, source));
        let source = known.unwrap_or_else(|| {
            self.sources.push(Arc::clone(source));
            self.sources.len() - 1
        });
        self.splices.push(Splice { at: self.text.len(), source: source as u32, key: key as u32 });
        self.spliced_bytes += run.len();
    }

    /// Gives the whole text in runs, and forgets it.
    pub(super) fn drain(
        &mut self,
        take: &mut impl FnMut(&[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut done = 0;
        for Splice { at, source, key } in self.splices.drain(..) {
            take(&self.text[done..at])?;
            take(self.sources[source as usize].get(key as usize).unwrap_or_default())?;
            done = at;
        }
        take(&self.text[done..])?;
        self.text.clear();
        self.sources.clear();
        self.spliced_bytes = 0;
        Ok(())
    }
}
