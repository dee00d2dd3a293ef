//! The memory budget, and the buffers that it pays for.
