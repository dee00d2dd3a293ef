//! What a call plans for, beside others that keep memory.

use ndtile::Result;
use ndtile::prelude::*;

use super::runtimes;

/// It tells the room that it has.
fn plan(runtime: &Runtime) -> Result<String> {
    let x = LazyArray::<f64>::random([3000, 3000], 1);
    (&x - x.mean_axis(0)).sum().explain_on(runtime)
}

fn ones(len: usize, runtime: &Runtime) -> Result<LazyArray<u8>> {
    LazyArray::ones([len]).persist_on(runtime)
}

#[test]
fn a_plan_does_not_follow_what_other_calls_have_persisted() -> Result<()> {
    let [own, other] = runtimes();
    for runtime in [&own, &other] {
        let (alone, named) = (plan(runtime)?, runtime.clone());
        // Half of the limit in small arrays, and twice the limit in large ones.
        let lens = [16 << 10; 512].into_iter().chain([8 << 20; 4]);
        let keep = move |len| {
            let runtime = named.clone();
            Delayed::call("keep", (), move |()| Ok(ones(len, &runtime)?))
        };
        let kept = Vec::from_iter(lens.map(keep));
        let named = runtime.clone();
        let after = Delayed::call("plan", kept.clone(), move |kept| {
            let total = kept[512..].iter().map(|it| it.sum().compute_on(&named));
            Ok((plan(&named)?, total.sum::<Result<u64>>()?))
        });
        assert_eq!(after.compute_on(&own)?, (alone.clone(), 32 << 20));

        let future = own.submit("keep", kept, Ok);
        let _kept = future.wait()?;
        assert_eq!(plan(runtime)?, alone);
    }
    Ok(())
}

#[test]
fn a_call_plans_around_what_was_persisted_before_it() -> Result<()> {
    for runtime in runtimes() {
        let (alone, _kept) = (plan(&runtime)?, ones(8 << 20, &runtime)?);
        let call = Delayed::call("plan", (), |()| Ok(plan(&Runtime::current()?)?));
        assert_ne!(plan(&runtime)?, alone);
        assert_eq!(call.compute_on(&runtime)?, plan(&runtime)?);
        assert_eq!(runtime.submit("plan", call, Ok).wait()?, plan(&runtime)?);
    }
    Ok(())
}
