//! What listeners hear: a recorder, through the state in its report, and a `tracing` subscriber.

use std::sync::{Arc, Mutex};

use ndtile::Recorder;
use ndtile::prelude::*;
use serde_json::Value;
use tracing::span::{Attributes, Id, Record};

fn recorded(threads: usize, memory: &str) -> (Recorder, Runtime) {
    let recorder = Recorder::new();
    let runtime = Runtime::builder().threads(threads).memory(memory).record(&recorder).build();
    (recorder, runtime.unwrap())
}

fn state(recorder: &Recorder) -> Value {
    let report = recorder.report();
    let json =
        report.split_once("application/json\">").unwrap().1.split_once("</script>").unwrap().0;
    serde_json::from_str(json).unwrap()
}

fn total(state: &Value, pointer: &str) -> u64 {
    let stages = state["stages"].as_array().unwrap();
    stages.iter().map(|stage| stage.pointer(pointer).unwrap().as_u64().unwrap()).sum()
}

#[test]
fn traffic_agrees_with_the_files_and_the_counters() {
    let folder = tempfile::tempdir().unwrap();
    let (path, (recorder, runtime)) = (folder.path().join("x.npy"), recorded(2, "2MiB"));
    let x = LazyArray::<f64>::random([1000, 1000], 1);
    x.save(&path).compute_on(&runtime).unwrap();
    let stored = DynArray::open(&path).unwrap().persist_on(&runtime).unwrap();
    stored.sum().compute_on(&runtime).unwrap();
    let (state, stats) = (state(&recorder), runtime.take_stats());
    assert_eq!(total(&state, "/moved/0"), stats.bytes_read);
    assert_eq!(total(&state, "/moved/1"), 2 * 8_000_000);
    assert_eq!(total(&state, "/done"), total(&state, "/tasks"));
    let slots = |pointer| {
        state.pointer(pointer).unwrap().as_array().unwrap().iter().filter_map(Value::as_u64)
    };
    assert!(slots("/moved/0").sum::<u64>().abs_diff(stats.bytes_read) < 256);
    assert!((1..=stats.peak_bytes).contains(&slots("/memory").max().unwrap()));
    assert!(state["stages"][0]["line"].as_str().unwrap().contains("events.rs:"));
}

#[cfg(feature = "tables")]
#[test]
fn tables_send_their_stages_and_traffic() {
    let folder = tempfile::tempdir().unwrap();
    let input = concat!(env!("CARGO_MANIFEST_DIR"), "/data/log.csv");
    let (output, (recorder, runtime)) = (folder.path().join("t.csv"), recorded(1, "64MiB"));
    let sums = LazyFrame::read_csv(input).unwrap().group_by(["cik"]).agg([col("size").sum()]);
    sums.save(&output).compute_on(&runtime).unwrap();
    let state = state(&recorder);
    assert!(state["stages"][0]["subject"].as_str().unwrap().ends_with("log.csv"));
    assert_eq!(total(&state, "/moved/0"), runtime.take_stats().bytes_read);
    let rows = std::fs::metadata(output).unwrap().len() - "cik,size\n".len() as u64;
    assert_eq!(total(&state, "/moved/1"), rows);
}

#[test]
fn history_is_bounded_and_its_totals_are_whole() {
    let ((recorder, runtime), x) = (recorded(1, "64MiB"), LazyArray::<f64>::random([4], 1));
    for _ in 0..10_000 {
        x.compute_on(&runtime).unwrap();
    }
    let state = state(&recorder);
    let spans = state["lanes"][0]["spans"].as_array().unwrap();
    assert!(spans.len() <= 5 * 2048 && state["plans"].as_array().unwrap().len() <= 6);
    assert_eq!(spans.chunks(5).map(|span| span[3].as_u64().unwrap()).sum::<u64>(), 10_000);
    assert_eq!(total(&state, "/done"), 10_000);
}

#[test]
fn nested_tasks_count_once_and_a_failure_is_shown() {
    let (recorder, runtime) = recorded(1, "64MiB");
    let inner = |_: f64| LazyArray::<f64>::random([4], 1).sum().compute().unwrap();
    let x = LazyArray::<f64>::random([3], 1).mapv(inner);
    x.mapv(|_: f64| -> f64 { panic!("</script>") }).compute_on(&runtime).unwrap_err();
    let state = state(&recorder);
    assert!(state["failure"].as_str().unwrap().ends_with("</script>"));
    assert_eq!((total(&state, "/done"), &state["running"]), (4, &Value::Bool(false)));
    let busy = state["stages"].as_array().unwrap().iter().filter_map(|it| it["busy"].as_f64());
    assert!(busy.sum::<f64>() <= state["now"].as_f64().unwrap());
}

#[test]
fn brief_calls_all_count_and_their_names_are_spelled_out() {
    let (recorder, runtime) = recorded(2, "64MiB");
    let calls = (0..3000).map(|n| Delayed::call("a\nb", (), move |()| Ok(n)).then("same", Ok));
    Vec::from_iter(calls).compute_on(&runtime).unwrap();
    let stages = &state(&recorder)["stages"];
    let row = |at: usize| (stages[at]["name"].as_str(), stages[at]["done"].as_u64());
    assert_eq!([0, 1].map(row), [(Some("a\\nb"), Some(3000)), (Some("same"), Some(3000))]);
}

/// The name of each span, and the number of its parent.
#[derive(Default)]
struct Spans(Mutex<Vec<(&'static str, Option<u64>)>>);

impl tracing::Subscriber for Spans {
    fn enabled(&self, metadata: &tracing::Metadata) -> bool {
        metadata.target() == "ndtile"
    }

    fn new_span(&self, span: &Attributes) -> Id {
        let mut spans = self.0.lock().unwrap();
        spans.push((span.metadata().name(), span.parent().map(Id::into_u64)));
        Id::from_u64(spans.len() as u64)
    }

    fn record(&self, _: &Id, _: &Record) {}
    fn record_follows_from(&self, _: &Id, _: &Id) {}
    fn event(&self, _: &tracing::Event) {}
    fn enter(&self, _: &Id) {}
    fn exit(&self, _: &Id) {}
}

#[test]
fn tracing_gets_a_span_for_the_computation_the_stage_and_the_task() {
    // While a process has one dispatcher, tracing asks only the thread that first reaches a span
    // whether it is wanted, and that may be another test's.
    let _second = tracing::Dispatch::new(Spans::default());
    let spans = Arc::new(Spans::default());
    let compute = || LazyArray::<f64>::random([4], 1).compute().unwrap();
    tracing::subscriber::with_default(Arc::clone(&spans), compute);
    assert_eq!(
        *spans.0.lock().unwrap(),
        [("compute", None), ("stage", Some(1)), ("task", Some(2))]
    );
}
