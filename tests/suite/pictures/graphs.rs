//! `visualize`.

use ndtile::prelude::*;
use ndtile::{CallResult, ErrorKind, Visualization};

use super::HOSTILE;

/// The labels of the boxes, as written and as planned. It lays the graphs out too.
fn boxes(graphs: &Visualization) -> [Vec<String>; 2] {
    assert!(!graphs.svg().contains("NaN"));
    let label = |line: &str| Some(line.split_once("[label=\"")?.1.split_once("\", fill")?.0.into());
    let dot = graphs.dot();
    let (written, planned) = dot.split_once("As planned").unwrap();
    [written, planned].map(|half| half.lines().filter_map(label).collect())
}

fn titles(boxes: &[String]) -> Vec<&str> {
    boxes.iter().map(|label| label.split("\\n").next().unwrap()).collect()
}

#[test]
fn a_box_is_an_operation_or_a_stage_and_nothing_runs() {
    let x = LazyArray::<f64>::random([1_000_000, 1_000_000], 1).rechunk([100, 100]);
    let never = (&x * 2.0).mapv(|_: f64| -> f64 { unreachable!() });
    let [written, planned] = boxes(&never.mean().visualize().unwrap());
    assert_eq!(titles(&written), ["random", "multiply", "mapv", "mean"]);
    assert!(written[1].contains("with 2") && written[1].contains("graphs.rs:"));
    assert_eq!(titles(&planned), ["mean", "mean (merge)"]);
}

#[test]
fn a_loop_of_a_hundred_thousand_operations_is_one_box() {
    let mut x = LazyArray::<f64>::random([10], 1);
    for _ in 0..50_000 {
        x = &x + x.sin();
    }
    let [written, _] = boxes(&x.sum().visualize().unwrap());
    assert_eq!(titles(&written), ["random", "100,000 operations", "sum"]);
    assert!(written[1].contains("add × 50,000\\nsin × 50,000"));
}

#[test]
fn repeats_side_by_side_are_one_box() {
    let sums = Vec::from_iter((0..1000).map(|seed| LazyArray::<f64>::random([10], seed).sum()));
    let [written, planned] = boxes(&sums.visualize().unwrap());
    assert_eq!(titles(&written), ["random × 1,000", "sum × 1,000"]);
    assert!(planned.len() <= 48);
}

#[test]
fn names_stay_text_and_a_save_writes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let save = LazyArray::<u8>::zeros([3]).save(folder.path().join(format!("{HOSTILE}.npy")));
    let graphs = save.visualize().unwrap();
    assert!(
        graphs.svg().contains("&#34;&#39;&#38;amp;\\N\\n.npy") && !graphs.svg().contains("<img")
    );
    assert!(graphs.dot().contains(r#"\"'&amp;amp;\\N\\n.npy"#));
    assert_eq!(graphs.save(folder.path().join("g.pdf")).unwrap_err().kind(), ErrorKind::Value);
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0);
    assert!(boxes(&Vec::<DynArray>::new().visualize().unwrap())[0].is_empty());
}

#[cfg(feature = "tables")]
#[test]
fn a_query_shows_what_moved_to_its_reader() {
    let log = LazyFrame::read_csv(concat!(env!("CARGO_MANIFEST_DIR"), "/data/log.csv")).unwrap();
    let query = log.group_by(["cik"]).agg([col("size").sum()]);
    let [written, planned] = boxes(&query.visualize().unwrap());
    assert!(written.len() == 2 && written[0].contains("log.csv"), "{written:?}");
    assert!(planned[0].contains("read (cik, size) of"), "{planned:?}");
}

#[cfg(feature = "tables")]
#[test]
fn a_large_table_is_not_read_to_learn_its_length() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    std::fs::write(&path, "1234567890123456\n".repeat(2 << 20).replacen('1', "n", 1)).unwrap();
    let runtime = Runtime::builder().threads(1).build().unwrap();
    let total = LazyFrame::read_csv(&path).unwrap().to_array("n234567890123456").sum();
    let [_, planned] = boxes(&total.visualize_on(&runtime).unwrap());
    assert_eq!(titles(&planned).last(), Some(&"more rounds"));
    assert_eq!(runtime.take_stats().bytes_read, 0);
}

#[test]
fn calls_follow_their_arguments_and_are_planned_by_line() {
    let total = LazyArray::<f64>::random([10], 1).sum();
    let call = |_| Delayed::call("part", total.clone(), |_| -> CallResult<u8> { unreachable!() });
    let last = Delayed::call("count", Vec::from_iter((0..100).map(call)), |all| Ok(all.len()));
    let [written, planned] = boxes(&last.visualize().unwrap());
    assert_eq!(titles(&written), ["random", "sum", "part × 100", "count"]);
    assert_eq!(titles(&planned), ["sum", "arguments", "part", "count"]);
    assert!(planned[2].contains("100 calls"));
}
