//! Cancelling, nesting and sharing a runtime.

use std::sync::Arc;

use ndtile::prelude::*;
use ndtile::{ErrorKind, Result};

use crate::fixtures::runtime;

#[test]
fn cancelling_stops_a_write_and_leaves_nothing() -> Result<()> {
    let (runtime, folder) = (Runtime::builder().threads(2).build()?, tempfile::tempdir().unwrap());
    let canceller = runtime.clone();
    let endless = LazyArray::<i64>::arange(0, 1 << 40, 1).mapv(move |n| {
        if n == 3_000_000 {
            canceller.cancel();
        }
        n
    });
    let error = endless.save(folder.path().join("x.npy")).compute_on(&runtime).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Cancelled);
    assert_eq!(std::fs::read_dir(folder.path()).unwrap().count(), 0);
    assert_eq!(LazyArray::<u8>::ones([1000, 1000]).sum().compute_on(&runtime)?, 1_000_000);
    Ok(())
}

#[test]
fn a_closure_computes_on_the_runtime_around_it() -> Result<()> {
    for threads in [1, 3] {
        let runtime = runtime(threads, "8MiB");
        let inner = |n: i64| match n % 50_000 {
            0 => {
                assert_eq!(Runtime::current().unwrap().memory_limit(), 8 << 20);
                // It would fit by itself, but not beside the computation that waits for it.
                let crowded = LazyArray::<u8>::ones([7 << 20]).compute().unwrap_err();
                assert_eq!(crowded.kind(), ErrorKind::Memory);
                LazyArray::<i64>::ones([300_000]).sum().compute().unwrap()
            }
            _ => 0,
        };
        let outer = LazyArray::<i64>::arange(0, 200_000, 1).mapv(inner).compute_on(&runtime)?;
        assert_eq!(outer.sum(), 4 * 300_000);
    }
    Ok(())
}

#[test]
fn concurrent_computations_take_turns_within_one_limit() -> Result<()> {
    let runtime = runtime(2, "8MiB");
    std::thread::scope(|scope| {
        for n in 0..4 {
            let (runtime, x) = (&runtime, LazyArray::<u8>::full([5 << 20], n));
            scope.spawn(move || assert!(x.compute_on(runtime).unwrap().iter().all(|&m| m == n)));
        }
    });
    assert!(runtime.take_stats().peak_bytes <= 8 << 20);
    Ok(())
}

#[test]
fn the_callers_pool_is_used_even_from_inside() -> Result<()> {
    let pool = Arc::new(rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap());
    let (runtime, seen) = (Runtime::builder().pool(Arc::clone(&pool)).build()?, Arc::clone(&pool));
    let in_pool =
        LazyArray::<u8>::zeros([1 << 20]).mapv(move |_| seen.current_thread_index().is_some());
    let both =
        pool.join(|| in_pool.all().compute_on(&runtime), || in_pool.all().compute_on(&runtime));
    assert!(both.0? && both.1?);
    Ok(())
}

#[test]
fn bad_settings_are_refused() {
    let refusal = |builder: ndtile::RuntimeBuilder| builder.build().unwrap_err().to_string();
    assert!(refusal(Runtime::builder().threads(0)).contains("threads must be from 1"));
    assert!(refusal(Runtime::builder().memory("plenty")).contains("\"plenty\" is not a size"));
    assert!(refusal(Runtime::builder().spill_dir("no/such/folder")).contains("no/such/folder"));
}
