//! A process that follows the driver through a job, and runs the batches that it is ordered to.
//!
//! It moves on only when an order names a later step, so it is never ahead of the driver.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::mpsc::{Receiver, channel};
use std::sync::{Arc, Mutex};

use super::batch::Batch;
use super::{Member, Outcome, Spread, Step, take_part};
use crate::journal::{Depot, Role, Session, encode};
use crate::memory::Budget;
use crate::schedule::{Context, Place, Stage, Workers};
use crate::types::{Error, ErrorKind, Result, lock};

/// One batch to run. Orders may come more than once, and late.
pub(crate) struct Order {
    pub(crate) step: u64,
    pub(crate) batch: usize,
    /// How many the step has.
    pub(crate) batches: usize,
    /// Told once the batch is committed or no longer wanted. An error means that this worker cannot
    /// go on: that of a task goes to the driver with the receipt.
    pub(crate) answer: Box<dyn FnOnce(Result<()>) + Send>,
}

/// Runs `program` as a worker, from the first order until `orders` is closed.
pub(crate) fn follow(
    depot: Arc<dyn Depot>,
    orders: Receiver<Order>,
    program: impl FnOnce() -> Result<()>,
) {
    let Ok(first) = orders.recv() else { return };
    let worker = Rc::new(Worker { orders, next: Some(first).into() });
    let session = Session::new(Role::Worker, depot);
    let ended = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        take_part(&session, worker.clone(), program)
    }));
    let error = session.lost().unwrap_or_else(|| match ended {
        Ok(Ok(())) => Error::new(
            ErrorKind::Cluster,
            "the job has fewer stages on a worker than in the driver",
        ),
        Ok(Err(error)) => error.noting("this happened on a worker, and not in the driver"),
        Err(payload) => Error::panicked("the job, on a worker,", &*payload),
    });
    while let Some(order) = worker.next_order() {
        (order.answer)(Err(error.clone()));
    }
}

struct Worker {
    orders: Receiver<Order>,
    /// The order that it is moving on for.
    next: Cell<Option<Order>>,
}

impl Worker {
    fn next_order(&self) -> Option<Order> {
        self.next.take().or_else(|| self.orders.recv().ok())
    }

    /// Takes orders until one is for a later step. No batch is running when it returns.
    fn serve(&self, step: &Step) -> Result<()> {
        let (cancellation, seat) = (Arc::default(), Arc::new(Mutex::new(())));
        let (running, all_ended) = channel::<()>();
        let outcome = loop {
            let Some(order) = self.next_order() else {
                break Err(Error::new(ErrorKind::Cancelled, "the job has ended"));
            };
            if order.step > step.number() {
                self.next.set(Some(order));
                break Ok(());
            }
            let Some(workers) = step.workers.filter(|_| order.step == step.number()) else {
                (order.answer)(Ok(()));
                continue;
            };
            let lane = Lane {
                stage: Arc::clone(&step.stage),
                depot: Arc::clone(&step.session.depot),
                context: Arc::new(Context::new(&Arc::default(), &cancellation, None)),
                workers: Arc::new(OneThread(Arc::clone(workers))),
                seat: Arc::clone(&seat),
            };
            let running = running.clone();
            workers.spawn(
                Box::new(move || {
                    lane.obey(order);
                    drop(running);
                }),
                Place::OwnThread,
            );
        };
        cancellation.cancel();
        drop(running);
        let _ = all_ended.recv();
        outcome
    }
}

impl Member for Worker {
    fn attend(&self, step: &Step) -> Result<Outcome> {
        self.serve(step)?;
        match step.stage.spread() {
            Spread::Everywhere => Ok(Outcome::default()),
            _ => step.load(&step.outcome_name()),
        }
    }
}

/// The thread of one order.
struct Lane {
    stage: Arc<dyn Stage>,
    depot: Arc<dyn Depot>,
    context: Arc<Context>,
    workers: Arc<dyn Workers>,
    /// Stands for the memory of one task, which the computation has reserved.
    seat: Arc<Mutex<()>>,
}

impl Lane {
    fn obey(self, Order { step, batch, batches, answer }: Order) {
        let outcome = self.commit(Batch { step, number: batch, count: batches });
        answer(if self.context.check_cancellation().is_err() { Ok(()) } else { outcome });
    }

    fn commit(&self, batch: Batch) -> Result<()> {
        if self.depot.get(&batch.receipt_name())?.is_some() {
            return Ok(());
        }
        let seat = self.seat.try_lock().ok();
        let bytes = self.stage.needs().with_slack();
        let memory = seat.is_none().then(|| self.workers.budget().try_reserve(bytes)).flatten();
        let _seat = seat.or_else(|| memory.is_none().then(|| lock(&self.seat)));
        let receipt =
            batch.run(&self.stage, &self.depot, &self.context, Some(Arc::clone(&self.workers)))?;
        self.depot.put(&batch.receipt_name(), &encode(&receipt)?)
    }
}

/// The outside scheduler counts a batch as one thread. It gets more only for tasks that wait.
struct OneThread(Arc<dyn Workers>);

impl Workers for OneThread {
    fn threads(&self) -> usize {
        1
    }

    fn budget(&self) -> &Arc<Budget> {
        self.0.budget()
    }

    fn spawn(&self, lane: Box<dyn FnOnce() + Send>, place: Place) {
        self.0.spawn(lane, place);
    }
}
