//! Ways to watch a computation. Each listens to the one stream of events that `schedule` sends.

#[cfg(feature = "dashboard")]
mod dashboard;
#[cfg(feature = "pictures")]
mod history;
#[cfg(feature = "pictures")]
mod page;
#[cfg(feature = "progress")]
mod progress;
#[cfg(feature = "pictures")]
mod recorder;

#[cfg(feature = "dashboard")]
pub use dashboard::Dashboard;
#[cfg(feature = "pictures")]
pub use recorder::Recorder;
