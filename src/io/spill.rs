//! Tells a source where the computation that is reading it keeps its temporary files.

use std::cell::RefCell;
use std::path::Path;
use std::sync::Arc;

thread_local! {
    /// `None` is the system's choice.
    pub(crate) static FOLDER: RefCell<Option<Arc<Path>>> = const { RefCell::new(None) };
}
