//! Which process of a [job](crate::journal) runs each call of a computation, and what all of them know.
//!
//! A call belongs to the nearest portable call or block that uses it, or else to the results. Each
//! task gets a ledger of its own, with those calls and with stand-ins for the known values. So it may
//! run anywhere and again, and leaves nothing behind.

use foldhash::{HashMap, HashSet};

use super::ledger::{Id, Ledger};
use super::{Reach, Work};
use crate::journal::Piece;
use crate::schedule::calls::{Effort, Label, Value, once};
use crate::types::{Coding, ErrorKind, Origin, Result};

#[derive(Default)]
pub(super) struct Shares {
    /// That of each entry.
    owners: Vec<Owner>,
    known: HashMap<Id, (Origin, Known)>,
}

/// Whose task runs a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Owner {
    Nobody,
    Results,
    /// A portable call, or the last call of a block.
    Task(Id),
    Several,
}

/// A value that every process has.
#[derive(Clone)]
pub(super) enum Known {
    Here(Value),
    Recorded(Piece, &'static Coding<Value>),
}

/// What must be known before some goals can run, in this order.
#[derive(Default)]
pub(super) struct Agenda {
    /// What every process runs, so that the whole cluster computes its arrays and tables.
    pub(super) joint: Vec<(Id, Work)>,
    /// Arrays and tables that several tasks use. Those that are not made known are computed by each.
    pub(super) common: Vec<(Id, Work)>,
    /// Portable calls, which use those of earlier levels only.
    pub(super) levels: Vec<Vec<Id>>,
}

impl Work {
    fn reach(&self) -> Option<Reach> {
        if let Self::Call(call) = self { call.reach().get().copied() } else { None }
    }

    pub(super) fn coding(&self) -> Option<&'static Coding<Value>> {
        if let Some(Reach::Portable(coding)) = self.reach() { Some(coding) } else { None }
    }

    /// Whether it is a user's closure, which may have side effects, and its value cannot travel.
    fn stays(&self) -> bool {
        matches!(self, Self::Call(_))
            && self.reach().is_none()
            && self.label().effort != Effort::Reads
    }
}

impl Shares {
    /// Gives `root` to `owner`, with the calls that only it uses.
    pub(super) fn claim(&mut self, ledger: &Ledger, root: Id, owner: Owner) -> Result<()> {
        self.owners.resize(ledger.len(), Owner::Nobody);
        let mut claims = vec![(root, owner)];
        while let Some((id, owner)) = claims.pop() {
            let (work, held) = (ledger.work(id), &mut self.owners[id as usize]);
            if *held == Owner::Nobody {
                *held = owner;
                let owner = if work.coding().is_some() { Owner::Task(id) } else { owner };
                claims.extend(ledger.inputs(id).iter().map(|&input| (input, owner)));
            } else if *held != owner {
                *held = Owner::Several;
                if work.stays() {
                    let cause = "several tasks of the job use this call, and its value cannot travel; \
                                 mark it with .portable(), or make the value in the job's function";
                    return Err(work.label().origin.error(ErrorKind::Cluster, cause));
                }
            }
        }
        Ok(())
    }

    pub(super) fn learn(&mut self, id: Id, origin: Origin, value: Known) {
        self.known.insert(id, (origin, value));
    }

    /// The entries that have yet to run for `roots`, with inputs first.
    fn missing(&self, ledger: &Ledger, roots: &[Id]) -> Vec<Id> {
        let mut ids = ledger.needed(roots, |id| self.known.contains_key(&id));
        ids.retain(|id| !self.known.contains_key(id));
        ids
    }

    pub(super) fn agenda(&self, ledger: &Ledger, roots: &[Id]) -> Agenda {
        let (ids, mut sent) = (self.missing(ledger, roots), HashSet::default());
        // A portable call that only one block uses runs with that block.
        for &id in ids.iter().rev().filter(|&&id| ledger.work(id).coding().is_some()) {
            if !matches!(self.owners[id as usize], Owner::Task(it) if !sent.contains(&it)) {
                sent.insert(id);
            }
        }
        let (mut agenda, mut steps_until) = (Agenda::default(), HashMap::default());
        for id in ids {
            let inputs = ledger.inputs(id).iter().filter_map(|input| steps_until.get(input));
            let (level, work) = (inputs.max().copied().unwrap_or(0), ledger.work(id));
            steps_until.insert(id, level + usize::from(sent.contains(&id)));
            if sent.contains(&id) {
                agenda.levels.resize_with(agenda.levels.len().max(level + 1), Vec::new);
                agenda.levels[level].push(id);
            } else if work.is_write() || matches!(work.reach(), Some(Reach::Everywhere)) {
                agenda.joint.push((id, work.clone()));
            } else if self.owners[id as usize] == Owner::Several {
                agenda.common.push((id, work.clone()));
            }
        }
        agenda
    }

    /// The last call that `roots` still need, and that only one process may run.
    pub(super) fn staying(&self, ledger: &Ledger, roots: &[Id]) -> Option<Origin> {
        let mut works = self.missing(ledger, roots).into_iter().map(|id| ledger.work(id));
        works.rfind(|work| work.stays()).map(|work| work.label().origin)
    }

    /// The ledger of one task, and its goal.
    pub(super) fn share(&self, ledger: &Ledger, roots: &[Id]) -> Result<(Ledger, Id)> {
        let ids = ledger.needed(roots, |id| self.known.contains_key(&id));
        ledger.excerpt(&ids, roots, |id| {
            let (origin, known) = self.known.get(&id)?.clone();
            Some(once(Label { origin, effort: Effort::Computes }, move |_| match known {
                Known::Here(value) => Ok(value),
                Known::Recorded(bytes, coding) => (coding.unpack)(&bytes.to_vec()?),
            }))
        })
    }
}
