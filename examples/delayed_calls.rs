//! Two calls that sleep 100 ms run at once, and then one that sleeps 200 ms: 3 after about 300 ms.
//!
//! ```text
//! cargo run --release --example delayed_calls
//! ```

use std::thread::sleep;
use std::time::{Duration, Instant};

use ndtile::prelude::*;
use ndtile::{Result, waiting};

fn after(milliseconds: u64, value: i32) -> i32 {
    sleep(Duration::from_millis(milliseconds));
    value
}

fn inc(x: i32) -> Delayed<i32> {
    Delayed::call(waiting("inc"), (), move |()| Ok(after(100, x + 1)))
}

fn dec(x: i32) -> Delayed<i32> {
    Delayed::call(waiting("dec"), (), move |()| Ok(after(100, x - 1)))
}

fn add(x: Delayed<i32>, y: Delayed<i32>) -> Delayed<i32> {
    Delayed::call(waiting("add"), (x, y), |(x, y)| Ok(after(200, x + y)))
}

fn main() -> Result<()> {
    let total = add(inc(1), dec(2));
    print!("{}", total.explain()?);
    // Calls that are marked as waiting hold no compute thread, so one is enough.
    for runtime in [Runtime::current()?, Runtime::builder().threads(1).build()?] {
        let began = Instant::now();
        let value = total.compute_on(&runtime)?;
        println!("{value} after {} ms on {runtime:?}", began.elapsed().as_millis());
    }
    Ok(())
}
