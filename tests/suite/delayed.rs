//! Delayed calls: what runs, how often, for how long values live, and how failures surface.

mod blocks;
mod futures;
mod memory;

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex, mpsc};

use ndtile::prelude::*;
use ndtile::{ErrorKind, Result, waiting};

use crate::fixtures::runtime;

fn runtimes() -> [Runtime; 2] {
    [1, 3].map(|threads| runtime(threads, "16MiB"))
}

/// Counts runs, and the values that are alive.
#[derive(Clone, Default)]
struct Census(Arc<[AtomicUsize; 3]>);

/// A value that is counted, as is each of its clones.
struct Member(Census);

impl Census {
    fn member(&self) -> Member {
        let [born, alive, most] = &*self.0;
        born.fetch_add(1, SeqCst);
        most.fetch_max(alive.fetch_add(1, SeqCst) + 1, SeqCst);
        Member(self.clone())
    }

    fn call(&self) -> Delayed<Member> {
        let census = self.clone();
        Delayed::call("member", (), move |()| Ok(census.member()))
    }

    /// How many there have been, are, and were at once.
    fn counts(&self) -> [usize; 3] {
        self.0.each_ref().map(|count| count.load(SeqCst))
    }
}

impl Clone for Member {
    fn clone(&self) -> Self {
        self.0.member()
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.0.0[1].fetch_sub(1, SeqCst);
    }
}

#[test]
fn random_graphs_give_what_a_loop_does_and_run_each_call_once() -> Result<()> {
    let mut seed = 7u64;
    let mut below = move |bound: usize| {
        seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (seed >> 33) as usize % bound
    };
    for runtime in runtimes().iter().cycle().take(20) {
        let (mut calls, mut expected) = (Vec::<Delayed<u64>>::new(), Vec::<u64>::new());
        let (runs, mut futures) = (Census::default(), Vec::<Eventual<u64>>::new());
        let mix = |n: usize, inputs: &[u64]| {
            inputs.iter().fold(n as u64, |sum, &it| sum.wrapping_mul(31).wrapping_add(it))
        };
        for n in 0..400 {
            let picks = Vec::from_iter((0..below(4).min(n)).map(|_| n - 1 - below(n.min(30))));
            let (name, runs) =
                (if below(9) == 0 { waiting("w") } else { "c".into() }, runs.clone());
            expected.push(mix(n, &Vec::from_iter(picks.iter().map(|&at| expected[at]))));
            let inputs = Vec::from_iter(picks.iter().map(|&at| futures[at].clone()));
            futures.push(runtime.submit(name, inputs, move |inputs| Ok(mix(n, &inputs))));
            let inputs = Vec::from_iter(picks.iter().map(|&at| calls[at].clone()));
            calls.push(Delayed::call(name, inputs, move |inputs| {
                runs.member();
                Ok(mix(n, &inputs))
            }));
        }
        assert_eq!((&calls, &calls[5]).compute_on(runtime)?, (expected.clone(), expected[5]));
        assert_eq!(runs.counts()[0], 400);
        assert_eq!(ndtile::gather(&futures)?, expected);
    }
    Ok(())
}

#[test]
fn a_value_is_moved_to_its_last_user_and_freed() -> Result<()> {
    for runtime in runtimes() {
        let census = Census::default();
        let chain = (0..100).fold(census.call(), |last, _| last.then("pass", Ok));
        chain.then("end", |_| Ok(())).compute_on(&runtime)?;
        assert_eq!(census.counts(), [1, 0, 1]);
        let lone = census.call();
        (&lone, &lone).compute_on(&runtime)?;
        assert_eq!(census.counts(), [3, 0, 2]);
    }
    Ok(())
}

#[test]
fn trees_and_folds_hold_few_values() -> Result<()> {
    // Slow enough that the calls are not taken in batches.
    let slow = |member: Member| {
        std::thread::sleep(std::time::Duration::from_micros(20));
        Ok(member)
    };
    let join = move |a, b| Delayed::<Member>::call("join", (a, b), move |(a, _)| slow(a));
    for runtime in runtimes() {
        for shape in 0..3 {
            let census = Census::default();
            let mut level = Vec::from_iter((0..512).map(|_| census.call().then("load", slow)));
            while shape == 0 && level.len() > 1 {
                level = level.chunks(2).map(|it| join(it[0].clone(), it[1].clone())).collect();
            }
            let fold = |a, b| if shape == 1 { join(a, b) } else { join(b, a) };
            level.into_iter().reduce(fold).unwrap().compute_on(&runtime)?;
            let [born, alive, most] = census.counts();
            assert!((born, alive) == (512, 0) && most < 48, "shape {shape}: {born} {alive} {most}");
        }
    }
    Ok(())
}

#[test]
fn long_chains_are_run_failed_and_dropped_without_recursion() -> Result<()> {
    let chain =
        |first| (0..100_000).fold(first, |it: Delayed<u32>, _| it.then("inc", |n| Ok(n + 1)));
    assert_eq!(chain(Delayed::value(1)).compute()?, 100_001);
    let error = chain(Delayed::call("first", (), |()| Err("no".into()))).compute().unwrap_err();
    assert_eq!(error.operation(), Some("first"));
    let through_arrays = (0..20_000).fold(Delayed::value(ndarray::array![1u8]), |block, _| {
        let array = LazyArray::from_delayed([block], [1], [1]);
        Delayed::call("copy", array, |array| Ok(array.into_dimensionality()?))
    });
    drop(through_arrays);
    Ok(())
}

#[test]
fn a_failure_names_its_call_and_spares_the_runtime() -> Result<()> {
    for runtime in runtimes() {
        let (line, read) =
            (line!(), Delayed::call("read", (), |()| Ok(std::fs::read("/no/such")?)));
        let census = Census::default();
        let after = Delayed::call("after", (read, census.call()), |_| -> ndtile::CallResult<()> {
            unreachable!("its input failed")
        });
        let error = after.compute_on(&runtime).unwrap_err();
        assert_eq!((error.kind(), error.operation()), (ErrorKind::Io, Some("read")));
        assert_eq!(
            error.location().map(|it| (it.file(), it.line() - line < 2)),
            Some((file!(), true))
        );
        assert_eq!(census.counts()[1], 0);

        let panics = Delayed::<u8>::call(waiting("boom"), (), |()| panic!("at {}", 3));
        let error = panics.then("after", Ok).compute_on(&runtime).unwrap_err();
        assert_eq!((error.kind(), error.operation()), (ErrorKind::Panic, Some("boom")));
        assert_eq!(error.cause(), "the closure panicked: at 3");

        let unbuilt = LazyArray::<u8>::ones([2]) + LazyArray::<u8>::ones([3]);
        let error = Delayed::call("use", unbuilt, Ok).compute_on(&runtime).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Shape);
        assert_eq!(Delayed::value(2).then("twice", |n| Ok(2 * n)).compute_on(&runtime)?, 4);
    }
    Ok(())
}

#[test]
fn cancelling_stops_the_calls_that_have_not_started() -> Result<()> {
    for runtime in runtimes() {
        let (canceller, census) = (runtime.clone(), Census::default());
        let first = Delayed::call("cancel", (), move |()| {
            canceller.cancel();
            Ok(census.clone())
        });
        let later = first.then("later", |_| -> ndtile::CallResult<()> { unreachable!() });
        assert_eq!(later.compute_on(&runtime).unwrap_err().kind(), ErrorKind::Cancelled);
        assert_eq!(Delayed::value(1).compute_on(&runtime)?, 1);
    }
    Ok(())
}

#[test]
fn waiting_calls_hold_no_thread() -> Result<()> {
    let (runtime, barrier) = (Runtime::builder().threads(1).build()?, Arc::new(Barrier::new(21)));
    let meet = |name| {
        let barrier = Arc::clone(&barrier);
        Delayed::call(name, (), move |()| Ok(barrier.wait().is_leader()))
    };
    let calls = Vec::from_iter((0..20).map(|_| meet(waiting("wait"))).chain([meet("work".into())]));
    assert_eq!(calls.compute_on(&runtime)?.iter().filter(|&&it| it).count(), 1);
    Ok(())
}

#[test]
fn long_calls_among_brief_ones_are_shared_out() -> Result<()> {
    let (runtime, barrier) = (Runtime::builder().threads(3).build()?, Arc::new(Barrier::new(3)));
    let calls = (0..20_000).map(|n| {
        let barrier = Arc::clone(&barrier);
        Delayed::call("call", (), move |()| Ok(n / 3 == 3_000 && barrier.wait().is_leader()))
    });
    assert_eq!(Vec::from_iter(calls).compute_on(&runtime)?.iter().filter(|&&it| it).count(), 1);
    Ok(())
}

#[test]
fn closures_compute_and_wait_for_each_others_memory() -> Result<()> {
    fn fibonacci(n: u32) -> Delayed<u32> {
        Delayed::call("fibonacci", (), move |()| match n {
            0 | 1 => Ok(n),
            _ => Ok(vec![fibonacci(n - 1), fibonacci(n - 2)].compute()?.iter().sum()),
        })
    }
    for runtime in runtimes() {
        assert_eq!(fibonacci(12).compute_on(&runtime)?, 144);
        let large = |_| {
            Delayed::call("large", (), |()| Ok(LazyArray::<u8>::ones([10 << 20]).compute()?.len()))
        };
        assert_eq!(Vec::from_iter((0..6).map(large)).compute_on(&runtime)?, [10 << 20; 6]);

        // The computation around it holds the memory, and cannot end first.
        let (sender, kinds) = mpsc::channel();
        let sender = Mutex::new(sender);
        let outer = LazyArray::<u32>::arange(0, 2 << 20, 1).mapv(move |n| {
            if n == 0 {
                let future = Runtime::current().unwrap().submit("future", large(0), Ok);
                let errors = [large(0).compute().unwrap_err(), future.wait().unwrap_err()];
                sender.lock().unwrap().send(errors.map(|error| error.kind())).unwrap();
            }
            n
        });
        outer.compute_on(&runtime)?;
        assert_eq!(kinds.recv(), Ok([ErrorKind::Memory; 2]));
    }
    Ok(())
}

#[test]
fn array_arguments_share_a_pass_with_the_other_results() -> Result<()> {
    let census = Census::default();
    let counted = census.clone();
    let x = LazyArray::<i64>::arange(0, 1000, 1).mapv(move |n| {
        counted.member();
        n
    });
    let range = Delayed::call("range", (x.min(), x.max()), |(least, most)| Ok(most - least));
    let total = x.sum();
    let halves =
        Vec::from_iter((0..2).map(|_| Delayed::call("half", total.clone(), |n| Ok(n / 2))));
    assert_eq!((range, x.sum(), halves).compute()?, (999, 499_500, vec![249_750; 2]));
    assert_eq!(census.counts()[0], 1000);
    Ok(())
}

#[test]
fn arguments_that_do_not_fit_together_are_computed_one_by_one() -> Result<()> {
    let x = LazyArray::<u8>::ones([40, 1 << 20]);
    let lens = (0..40).map(|n| Delayed::call("len", x.slice(s![n, ..]), |row| Ok(row.len())));
    let lens = Vec::from_iter(lens);
    for runtime in runtimes() {
        assert_eq!(lens.compute_on(&runtime)?, [1 << 20; 40]);
        let text = lens.explain_on(&runtime)?;
        assert!(
            text.contains("calls: 40, with a longest chain of 1\n  40 of len at tests"),
            "{text}"
        );
        assert!(text.ends_with("arguments computed as they are needed: 36\n"), "{text}");
    }
    Ok(())
}

#[test]
fn a_call_can_follow_a_save() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.npy");
    let (save, one) =
        (LazyArray::<i64>::arange(0, 5, 1).save(&path), LazyArray::<u8>::ones([1]).sum());
    let read = move |((), one)| Ok((LazyArray::<i64>::open(&path)?.sum().compute()?, one));
    assert_eq!(Delayed::call("read", (save, one), read).compute()?, (10, 1));
    Ok(())
}
