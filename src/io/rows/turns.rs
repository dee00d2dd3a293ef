//! A value that the tasks of a stage use one after another, in the order of their numbers.
//!
//! Waiting cannot deadlock: tasks start in order, and the earliest that has not passed never waits.

use std::collections::BTreeSet;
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
    queue: Mutex<Queue>,
    passed: Condvar,
}

#[derive(Default)]
struct Queue {
    next: usize,
    /// Later tasks that have passed already.
    absent: BTreeSet<usize>,
}

impl<T> Turns<T> {
    pub(crate) fn new(value: T) -> Self {
        Self { value: value.into(), queue: Mutex::default(), passed: Condvar::new() }
    }

    /// Whether [`wait`](Self::wait) would return at once.
    pub(crate) fn has_come(&self, task: Task) -> bool {
        lock(&self.queue).next == task.number
    }

    /// Waits until all earlier tasks have passed. The turn stays with `task` until it passes too.
    pub(crate) fn wait(&self, task: Task) -> Result<MutexGuard<'_, T>> {
        if !self.has_come(task) {
            waiting(|_| {
                let mut queue = lock(&self.queue);
                while queue.next != task.number {
                    task.control.check()?;
                    queue = unpoisoned(self.passed.wait_timeout(queue, PATIENCE)).0;
                }
                Result::<()>::Ok(())
            })?;
        }
        Ok(lock(&self.value))
    }

    /// Ends the turn of `task`, or gives it up beforehand. Every task that succeeds must call this once.
    pub(crate) fn pass(&self, task: Task) {
        let queue = &mut *lock(&self.queue);
        queue.absent.insert(task.number);
        while queue.absent.remove(&queue.next) {
            queue.next += 1;
        }
        self.passed.notify_all();
    }

    /// The value, once no task runs.
    pub(crate) fn after(&self) -> MutexGuard<'_, T> {
        lock(&self.value)
    }
}
