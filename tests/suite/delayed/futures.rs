//! Futures: starting, waiting, awaiting and cancelling.

use std::pin::pin;
use std::sync::{Arc, Barrier, mpsc};
use std::task::{Context, Poll, Wake, Waker};

use ndtile::prelude::*;
use ndtile::{CallResult, ErrorKind, Result, as_completed, gather, waiting};

use super::{Census, runtimes};

/// A future that ends with what it is sent.
fn gate(runtime: &Runtime) -> (mpsc::Sender<u32>, Eventual<u32>) {
    let (sender, receiver) = mpsc::channel();
    (sender, runtime.submit(waiting("gate"), (), move |()| Ok(receiver.recv()?)))
}

#[test]
fn a_future_starts_with_nobody_waiting_and_no_handle() {
    for runtime in runtimes() {
        let (sender, receiver) = mpsc::channel();
        let first = runtime.submit("first", (), |()| Ok(2));
        runtime.submit("send", first, move |n| Ok(sender.send(n + 1)?));
        drop(runtime);
        assert_eq!(receiver.recv(), Ok(3));
    }
}

#[test]
fn as_many_futures_compute_at_once_as_there_are_threads() -> Result<()> {
    for runtime in runtimes() {
        let (barrier, census) = (Barrier::new(runtime.threads()), Census::default());
        let counted = census.clone();
        gather(
            &runtime.map("meet", 0..runtime.threads(), move |_| Ok(barrier.wait().is_leader())),
        )?;
        gather(&runtime.map("count", 0..200, move |_| {
            let _running = counted.member();
            std::thread::yield_now();
            Ok(())
        }))?;
        assert!(census.counts()[2] <= runtime.threads());
    }
    Ok(())
}

#[test]
fn futures_and_lazy_values_are_each_others_arguments() -> Result<()> {
    for runtime in runtimes() {
        let squares = runtime.map("square", 0..10, |n: i64| Ok(n * n));
        let negated = runtime.map_futures("negate", squares, |n| Ok(-n));
        let total = runtime.submit("sum", negated, |all| Ok(all.iter().sum::<i64>()));
        let arguments = (LazyArray::<i64>::ones([5]).sum(), total.clone(), Delayed::value(2));
        let mixed = runtime.submit("mix", arguments, |(a, b, c)| Ok((a + b) * c));
        let lazy = Delayed::call("less", (mixed, total), |(a, b)| Ok(a - b));
        assert_eq!(lazy.compute_on(&runtime)?, -560 + 285);
    }
    Ok(())
}

#[test]
fn outcomes_come_in_the_order_that_they_end() {
    let [runtime, _] = runtimes();
    let (senders, futures): (Vec<_>, Vec<_>) = (0..3).map(|_| gate(&runtime)).unzip();
    let mut completed = as_completed(&futures);
    for position in [2, 0, 1] {
        senders[position].send(position as u32 * 10).unwrap();
        let (given, outcome) = completed.next().unwrap();
        assert_eq!((given, outcome.unwrap()), (position, position as u32 * 10));
    }
    assert!(completed.next().is_none());
    completed.push(futures[1].clone());
    assert_eq!(completed.next().map(|(at, it)| (at, it.unwrap())), Some((3, 10)));
}

#[test]
fn a_handle_can_be_awaited() -> Result<()> {
    struct Signal(mpsc::Sender<()>);
    impl Wake for Signal {
        fn wake(self: Arc<Self>) {
            self.0.send(()).unwrap();
        }
    }
    let ((sender, future), (signal, woken)) = (gate(&Runtime::current()?), mpsc::channel());
    let waker = Waker::from(Arc::new(Signal(signal)));
    let (mut context, mut task) = (Context::from_waker(&waker), pin!(async { future.await.ok() }));
    assert_eq!(task.as_mut().poll(&mut context), Poll::Pending);
    sender.send(4).unwrap();
    woken.recv().unwrap();
    assert_eq!(task.poll(&mut context), Poll::Ready(Some(4)));
    Ok(())
}

#[test]
fn cancelling_and_failing_reach_dependants_only() -> Result<()> {
    for runtime in runtimes() {
        let (sender, first) = gate(&runtime);
        let inc = |it| runtime.submit("inc", it, |n: u32| Ok(n + 1));
        let (doomed, spared) = (inc(first.clone()), inc(first));
        let last = (0..50_000).fold(doomed.clone(), |it, _| inc(it));
        doomed.cancel();
        assert!(last.is_done() && !spared.is_done());
        assert_eq!(last.wait().unwrap_err().kind(), ErrorKind::Cancelled);
        sender.send(1).unwrap();
        assert_eq!(spared.wait()?, 2);
        spared.cancel();
        assert_eq!(spared.wait()?, 2);

        let panics = runtime.submit("boom", (), |()| -> CallResult<u32> { panic!("no") });
        let error = gather([&spared, &inc(panics)]).unwrap_err();
        assert_eq!((error.kind(), error.operation()), (ErrorKind::Panic, Some("boom")));

        let (sender, first) = gate(&runtime);
        let after = inc(first);
        runtime.cancel();
        _ = sender.send(1);
        assert_eq!(after.wait().unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!(inc(spared).wait()?, 3);
    }
    Ok(())
}

#[test]
fn a_computation_that_fails_does_not_wait_for_its_futures() {
    for runtime in runtimes() {
        let ((sender, slow), census) = (gate(&runtime), Census::default());
        let user = Delayed::call("use", (slow.clone(), census.call()), |_| Ok(()));
        let fails = Delayed::<u8>::call("fail", (), |()| Err("no".into()));
        assert_eq!((user, fails).compute_on(&runtime).unwrap_err().cause(), "no");
        sender.send(1).unwrap();
        assert_eq!(slow.wait().ok(), Some(1));
    }
}

#[test]
fn tasks_wait_for_futures_without_deadlock() -> Result<()> {
    fn fibonacci(n: u32) -> CallResult<u32> {
        if n < 2 {
            return Ok(n);
        }
        let runtime = Runtime::current()?;
        let parts = runtime.map("fibonacci", [n - 1, n - 2], fibonacci);
        let sum = runtime.submit("add", parts, |parts| Ok(parts[0] + parts[1]));
        Ok(if n.is_multiple_of(2) { sum.wait()? } else { sum.compute()? })
    }
    for runtime in runtimes() {
        assert_eq!(runtime.submit("fibonacci", (), |()| fibonacci(13)).wait()?, 233);
        assert_eq!(Delayed::call("fibonacci", (), |()| fibonacci(8)).compute_on(&runtime)?, 21);
        let each = LazyArray::<u32>::arange(0, 7, 1).mapv(|n| fibonacci(n).unwrap());
        assert_eq!(runtime.submit("sum", each.sum(), Ok).wait()?, 20);
    }
    Ok(())
}

#[test]
fn a_value_that_panics_as_it_is_dropped_stops_no_later_future() -> Result<()> {
    #[derive(Clone)]
    struct Unflushed;
    impl Drop for Unflushed {
        fn drop(&mut self) {
            panic!("not flushed");
        }
    }
    let runtime = Runtime::builder().threads(1).build()?;
    let (open, gate) = std::sync::mpsc::channel();
    drop(runtime.submit("unwanted", (), move |()| Ok(gate.recv().map(|()| Unflushed)?)));
    open.send(()).unwrap();
    assert_eq!(runtime.submit("later", (), |()| Ok(1)).wait()?, 1);
    Ok(())
}
