//! Random programs agree with eager ndarray at every memory limit, and give the same bits at every
//! thread count.
//!
//! `NDTILE_SEEDS=17` runs one seed, and `NDTILE_SEEDS=0..5000` a range.

pub mod draw;
mod lanes;
mod program;
mod term;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;

use ndarray::ArrayD;
use ndtile::prelude::*;

use program::Program;
use term::Term;

const THREADS: [usize; 3] = [1, 2, 5];

#[test]
fn tiny_programs_agree_with_ndarray() {
    run(0..1500, false);
}

#[test]
fn programs_larger_than_memory_agree_with_ndarray() {
    run(0..40, true);
}

/// The seeds that `NDTILE_SEEDS` names, or else `default`.
pub fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("NDTILE_SEEDS").map_or(default, |text| {
        let parse = |number: &str| number.parse::<u64>().expect("NDTILE_SEEDS is N or N..M");
        match text.split_once("..") {
            Some((start, end)) => parse(start)..parse(end),
            None => parse(&text)..parse(&text) + 1,
        }
    })
}

fn run(default_seeds: Range<u64>, large: bool) {
    let mut failed = Vec::new();
    for seed in seeds(default_seeds) {
        let mut program = Program::new(seed, large);
        let outcome =
            catch_unwind(AssertUnwindSafe(|| check(&mut program, large || seed % 8 == 0)));
        if let Err(fault) = outcome.unwrap_or_else(|_| Err("panicked".into())) {
            eprintln!("NDTILE_SEEDS={seed}: {fault}\n{}", program.listing);
            failed.push(seed);
        }
    }
    assert!(failed.is_empty(), "failed seeds: {failed:?}");
}

type Fault = Box<dyn std::error::Error>;

#[cfg_attr(not(feature = "cluster"), expect(unused_variables))]
fn check(program: &mut Program, is_rehearsed: bool) -> Result<(), Fault> {
    let (kept, saved) = program.generate()?;
    for limit in program.limits() {
        let mut first: Option<Vec<ArrayD<u64>>> = None;
        for threads in THREADS {
            let setting = |fault| format!("{threads} threads, {limit} bytes: {fault}");
            let runtime = Runtime::builder().threads(threads).memory_bytes(limit).build()?;
            let bits = evaluate(&kept, &saved, &runtime).map_err(setting)?;
            if *first.get_or_insert_with(|| bits.clone()) != bits {
                return Err(setting("the bits differ from those at 1 thread".into()).into());
            }
        }
        #[cfg(feature = "cluster")]
        if is_rehearsed {
            let results =
                ndtile::cluster::rehearse(&limit.to_string(), || Ok(outputs(&kept, &saved)));
            let results = results.map_err(|error| format!("rehearsed, {limit} bytes: {error}"))?.0;
            if first != Some(bits(&kept, &saved, results)?) {
                return Err(format!("rehearsed, {limit} bytes: the bits differ").into());
            }
        }
    }
    Ok(())
}

/// Computes all outputs at once, checks them, and gives their bits.
fn evaluate(
    kept: &[Term],
    saved: &[(Term, PathBuf)],
    runtime: &Runtime,
) -> Result<Vec<ArrayD<u64>>, Fault> {
    let (results, _) = outputs(kept, saved).compute_on(runtime)?;
    let peak = runtime.take_stats().peak_bytes;
    if peak > runtime.memory_limit() as u64 {
        return Err(format!("reserved {peak} bytes").into());
    }
    bits(kept, saved, results)
}

fn outputs(kept: &[Term], saved: &[(Term, PathBuf)]) -> (Vec<DynArray>, Vec<ndtile::Save>) {
    let saves = saved.iter().map(|(term, path)| term.lazy.save(path).overwrite(true));
    (kept.iter().map(|term| term.lazy.clone()).collect(), saves.collect())
}

fn bits(
    kept: &[Term],
    saved: &[(Term, PathBuf)],
    mut results: Vec<ndtile::DynData>,
) -> Result<Vec<ArrayD<u64>>, Fault> {
    for (_, path) in saved {
        results.push(DynArray::open(path)?.compute()?);
    }
    let terms = kept.iter().chain(saved.iter().map(|(term, _)| term));
    terms.zip(&results).map(|(term, result)| Ok(term.check(result)?.mapv(f64::to_bits))).collect()
}
