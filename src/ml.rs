//! Estimators that learn from arrays larger than memory.
