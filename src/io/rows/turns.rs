//! A value that the tasks of a stage use one after another, in the order of their numbers.
//!
//! Waiting cannot deadlock: tasks start in order, and the earliest that has not passed never waits.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Condvar, Mutex, MutexGuard};
use std::time::Duration;

use super::Task;
use crate::io::wait::waiting;
use crate::types::{Result, lock, unpoisoned};

/// How often a waiting task looks whether an earlier one has failed.
const PATIENCE: Duration = Duration::from_millis(2);

#[derive(Default)]
pub(crate) struct Turns<T> {
    value: Mutex<T>,
    /// Whose turn it is. It changes only while `absent` is locked.
    next: AtomicUsize,
    /// Later tasks that have passed already.
    absent: Mutex<BTreeSet<usize>>,
    passed: Condvar,
}

impl<T> Turns<T> {
    pub(crate) fn new(value: T) -> Self {
        Self {
            value: value.into(),
            next: 0.into(),
            absent: Mutex::default(),
            passed: Condvar::new(),
        }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub(crate) fn has_come(&self, task: Task) -> bool {
        self.next.load(SeqCst) == task.number
    }

    /// Waits until all earlier tasks have passed. The turn stays with `task` until it passes too.
    pub(crate) fn wait(&self, task: Task) -> Result<MutexGuard<'_, T>> {
        if !self.has_come(task) {
            waiting(|_| {
                let mut absent = lock(&self.absent);
                while !self.has_come(task) {
                    task.control.check()?;
                    absent = unpoisoned(self.passed.wait_timeout(absent, PATIENCE)).0;
                }
                Result::<()>::Ok(())
            })?;
        }
        Ok(lock(&self.value))
    }

    /// Ends the turn of `task`, or gives it up beforehand. Every task that succeeds must call this once.
    pub(crate) fn pass(&self, task: Task) {
        let absent = &mut *lock(&self.absent);
        absent.insert(task.number);
        while absent.remove(&self.next.load(SeqCst)) {
            self.next.fetch_add(1, SeqCst);
        }
        self.passed.notify_all();
    }

    /// The value, once no task runs.
    pub(crate) fn after(&self) -> MutexGuard<'_, T> {
        lock(&self.value)
    }
}
