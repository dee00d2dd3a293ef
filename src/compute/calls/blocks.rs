//! Between calls and the blocks of arrays and tables.

use std::sync::Arc;

use super::Work;
use super::ledger::Id;
use super::session::Session;
use crate::compute::{Results, Runtime, evaluate};
use crate::graph::{Node, NodeRef};
use crate::schedule::Workers;
use crate::schedule::calls::Value;
use crate::types::Result;

/// Calls that run when the tasks of one computation ask for them.
pub(crate) struct DelayedBlocks {
    session: Arc<Session>,
    goals: Vec<Id>,
    credit: usize,
    /// Whether some of the calls mostly wait.
    pub(crate) waits: bool,
}

impl DelayedBlocks {
    /// Joins the computation that is being planned. A task that asks for a block must have reserved
    /// `credit` bytes for what its calls compute.
    pub(crate) fn new(roots: &[Work], credit: usize) -> Result<Self> {
        let session = Session::current()?;
        let goals = session.add_blocks(roots)?;
        let waits = session.ledger().has_waits;
        Ok(Self { session, goals, credit, waits })
    }

    pub(crate) fn value(&self, block: usize) -> Result<Value> {
        Results::of(self.session.run_block(self.goals[block], self.credit)?)?.take_value()
    }
}

/// The same values, with the work that every box of them would repeat done now: deferred operations
/// are settled, and reductions that are broadcast are stored.
pub(crate) fn prepared(root: &NodeRef) -> Result<NodeRef> {
    let runtime = Runtime::current()?;
    let room = || runtime.budget().unpinned();
    let roots = Session::around(&runtime, || Node::expanded(std::slice::from_ref(root), &room))?;
    let most = || runtime.budget().keepable(room() / 8);
    roots[0].with_broadcasts_kept(&|node| evaluate::persist(node, most(), &runtime))
}
