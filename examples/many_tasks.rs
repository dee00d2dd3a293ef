//! What a tiny call costs to build, run and drop, in several shapes of graph and as a future.
//!
//! ```text
//! cargo run --release --example many_tasks [CALLS [THREADS]]
//! ```

use std::time::Instant;

use ndtile::prelude::*;
use ndtile::{Result, gather};

/// Each runs about `calls` calls, and gives that number.
type Shape = fn(&Runtime, u64) -> Result<u64>;

fn one() -> Delayed<u64> {
    Delayed::call("one", (), |()| Ok(1))
}

fn wide(runtime: &Runtime, calls: u64) -> Result<u64> {
    let ones = Vec::from_iter((0..calls).map(|_| one()));
    Delayed::call("sum", ones, |ones| Ok(ones.iter().sum())).compute_on(runtime)
}

fn chain(runtime: &Runtime, calls: u64) -> Result<u64> {
    (1..calls).fold(one(), |last, _| last.then("inc", |n| Ok(n + 1))).compute_on(runtime)
}

fn tree(runtime: &Runtime, calls: u64) -> Result<u64> {
    fn of(calls: u64) -> Delayed<u64> {
        let left = (calls - 1) / 2;
        match calls {
            1 => one(),
            2 => one().then("inc", |n| Ok(n + 1)),
            _ => Delayed::call("add", (of(left), of(calls - 1 - left)), |(a, b)| Ok(a + b + 1)),
        }
    }
    of(calls).compute_on(runtime)
}

fn mapped(runtime: &Runtime, calls: u64) -> Result<u64> {
    Ok(gather(&runtime.map("one", 0..calls, |_| Ok(1)))?.iter().sum())
}

fn submitted(runtime: &Runtime, calls: u64) -> Result<u64> {
    let futures = Vec::from_iter((0..calls).map(|_| runtime.submit("one", (), |()| Ok(1))));
    Ok(gather(&futures)?.iter().sum())
}

fn chained(runtime: &Runtime, calls: u64) -> Result<u64> {
    let first = runtime.submit("one", (), |()| Ok(1));
    (1..calls).fold(first, |last, _| runtime.submit("inc", last, |n| Ok(n + 1))).wait()
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let calls = arguments.next().map_or(Ok(1_000_000), |text| text.parse())?.max(1);
    let runtime = match arguments.next() {
        Some(threads) => Runtime::builder().threads(threads.parse()?).build()?,
        None => Runtime::current()?,
    };
    println!("{calls} calls on {runtime:?}, best of 3");
    let shapes: [(&str, Shape); 6] = [
        ("delayed, wide", wide),
        ("delayed, chain", chain),
        ("delayed, tree", tree),
        ("futures, map", mapped),
        ("futures, submit", submitted),
        ("futures, chain", chained),
    ];
    for (name, shape) in shapes {
        let mut best = f64::INFINITY;
        for _ in 0..3 {
            let began = Instant::now();
            assert_eq!(shape(&runtime, calls)?, calls);
            best = best.min(began.elapsed().as_secs_f64());
        }
        println!("{name:16} {:.2} µs a call", best * 1e6 / calls as f64);
    }
    Ok(())
}
