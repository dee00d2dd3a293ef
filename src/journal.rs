//! Lets several processes run one program as if they shared its memory.
//!
//! Each process of a job builds the same graphs and plans, and so comes to the same numbered
//! **steps**, a stage each. A task runs in one of them, and what it would change is **recorded** in
//! the [`Depot`] instead. When the step ends, every process **absorbs** the records in task order.
//! One that starts late absorbs all earlier steps, so a lost process loses nothing.
//!
//! Whatever a process would learn from its surroundings is a [`fact`], which only the driver finds.
//! Outside a job there is no [`Session`], and all of this does nothing.

mod channel;
mod depot;
mod files;
mod recording;
mod session;
mod spread;

pub(crate) use channel::{Channel, Replica, Replicated, State, replicated};
pub(crate) use depot::{Depot, Draft, decode, encode};
pub(crate) use files::{changes, opens};
#[cfg(any(feature = "cluster", feature = "tables"))]
pub(crate) use recording::Recording;
pub(crate) use recording::{Entries, Piece, Record, Writer};
pub(crate) use session::{
    Role, Session, apart, fact, is_worker_process, role, unless_done, witness,
};
pub(crate) use spread::Spread;
