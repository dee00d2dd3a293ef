//! Which processes of a job run the tasks of a stage.

/// Where the parts of a stage differ, the greatest counts.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Spread {
    /// Any, perhaps twice. All that the tasks change is recorded.
    Anywhere,
    /// The same, but the last task needs what the others record. A stage of tables then runs as two
    /// steps, the second in the driver.
    #[cfg(feature = "tables")]
    AllButLast,
    /// The driver, so that tasks may take turns. What others need of their changes is recorded.
    #[cfg(feature = "tables")]
    Driver,
    /// Each process runs all of them for itself, and nothing is recorded.
    Everywhere,
}
