//! `--visualize`, `--report` and `-o picture.png`.

use std::fs;

use super::{Folder, PACKED};

#[test]
fn visualize_runs_nothing() {
    let folder = Folder::new();
    let program = "x = random((10**6, 10**6), seed=1); x - x.mean(0)";
    assert_eq!(folder.succeeds(&["eval", program, "-o", "x.npy", "--visualize", "g.dot"]), "");
    let dot = fs::read_to_string(folder.0.path().join("g.dot")).unwrap();
    assert!(dot.contains("x.npy") && !dot.contains(".rs:"), "{dot}");
    assert!(folder.fails(2, &["eval", "1", "--visualize", "x.npy"]).contains(".svg or .dot"));
    assert_eq!(folder.files(), 1);
}

#[test]
fn a_report_is_written_after_a_failure_too() {
    let folder = Folder::new();
    let report = || fs::read_to_string(folder.0.path().join("r.html")).unwrap();
    folder.succeeds(&["convert", PACKED, "t.nc", "--report", "r.html"]);
    assert!(report().contains(r#""failure":null"#) && report().contains("packed.nc"));
    folder.fails(1, &["eval", "ones(3).sum() + nothing", "--report", "r.html"]);
    assert!(report().contains("`nothing`"));
    assert!(
        folder
            .fails(1, &["eval", "1", "-o", "x.npy", "--report", "no/r.html"])
            .contains("no/r.html")
    );
    folder.fails(2, &["eval", "1", "--report", "t.nc"]);
    assert_eq!(folder.files(), 2);
}

#[test]
fn pictures_are_outputs() {
    let (folder, input) = (Folder::new(), &*format!("t={PACKED}::temperature"));
    let both = ["eval", "t[0], t[:, 3, 4]", input, "-o", "map.png", "-o", "line.png"];
    folder.succeeds(&both);
    assert!(folder.fails(1, &both).contains("exists"));
    folder.succeeds(&[&both[..], &["--overwrite"]].concat());
    assert!(folder.fails(1, &["eval", "t", input, "-o", "t.png"]).contains("(24, 18, 36)"));
    folder.fails(2, &["eval", "t[0]", input, "-o", "t.png", "--codec", "zstd"]);
    assert_eq!(folder.files(), 2);
}
