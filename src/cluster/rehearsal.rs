//! A job on threads that stand in for processes, with the mishaps of a real cluster.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender, channel};

use crate::compute::{Compute, Runtime};
use crate::io::depot;
use crate::schedule::team::{Dispatcher, Order, Work, follow, lead};
use crate::types::{Error, ErrorKind, Result};

/// Of the driver and of each worker.
const THREADS: usize = 2;
const WORKERS: usize = 2;
/// A worker is replaced at the first step that is shared, and then at every so many.
const STEPS_A_LOSS: usize = 3;

/// Computes what `job` builds as a cluster would, but on threads of this process and with no Python.
///
/// A driver and two workers each call `job`, with a limit of `memory` each, and share only a
/// temporary folder. Some tasks run twice, and workers are lost and replaced. So it shows whether a job
/// is fit for a cluster, and nothing of its speed.
///
/// ```
/// use ndtile::prelude::*;
///
/// let job = || Ok(LazyArray::<f64>::ones([300, 300]).sum());
/// assert_eq!(ndtile::cluster::rehearse("16MiB", job)?, 90_000.0);
/// # Ok::<(), ndtile::Error>(())
/// ```
pub fn rehearse<C: Compute>(memory: &str, job: impl Fn() -> Result<C> + Sync) -> Result<C::Output> {
    let folder = tempfile::tempdir().map_err(|error| Error::io("a temporary folder", error))?;
    let depot = depot::at(folder.path(), false)?;
    let program = || {
        let runtime = Runtime::builder().threads(THREADS).memory(memory).build()?;
        runtime.as_current(|| job()?.compute())
    };
    let (hire, hired) = channel();
    std::thread::scope(|scope| {
        let (depot, program) = (&depot, &program);
        scope.spawn(move || {
            for orders in hired {
                scope.spawn(move || follow(depot.clone(), orders, || program().map(drop)));
            }
        });
        let stage = Understudies { hire, workers: RefCell::default(), steps: 0.into() };
        lead(depot.clone(), Rc::new(stage), program)
    })
}

struct Understudies {
    /// Starts a worker that takes these orders.
    hire: Sender<Receiver<Order>>,
    workers: RefCell<Vec<Sender<Order>>>,
    steps: Cell<usize>,
}

impl Understudies {
    /// Gives each batch to a worker, all at once, and waits for the answers.
    fn order(&self, work: &Work, batches: impl Iterator<Item = usize>) -> Result<()> {
        let workers = &mut *self.workers.borrow_mut();
        workers.resize_with(WORKERS, || {
            let (worker, orders) = channel();
            let _ = self.hire.send(orders);
            worker
        });
        let ((answers, answered), mut count) = (channel(), 0);
        for batch in batches {
            let answers = answers.clone();
            let answer = Box::new(move |outcome| drop(answers.send(outcome)));
            let _ = workers[count % WORKERS].send(Order {
                step: work.step,
                batch,
                batches: work.batches,
                answer,
            });
            count += 1;
        }
        drop(answers);
        let gone = |_| Error::new(ErrorKind::Cluster, "a worker has gone");
        (0..count).try_for_each(|_| answered.recv().map_err(gone)?)
    }
}

impl Dispatcher for Understudies {
    fn threads(&self) -> Result<usize> {
        Ok(WORKERS * THREADS)
    }

    fn run(&self, work: &Work, done: &mut dyn FnMut(usize) -> Result<usize>) -> Result<()> {
        let (mut next, mut wanted) = (0, work.batches);
        // Two workers race for one batch.
        self.order(work, std::iter::repeat_n(wanted / 2, WORKERS))?;
        if self.steps.replace(self.steps.get() + 1).is_multiple_of(STEPS_A_LOSS) {
            self.workers.borrow_mut().remove(0);
        }
        while next < wanted {
            work.context.check()?;
            let round = next..wanted.min(next + WORKERS * THREADS);
            next = round.end;
            self.order(work, round.clone())?;
            for batch in round.rev() {
                wanted = done(batch)?;
            }
        }
        Ok(())
    }
}
