//! Graphs, HTML views, plots and reports. `tests/interop/test_pages.py` opens them in a browser.

#[cfg(feature = "dashboard")]
mod dashboard;
mod events;
mod graphs;
mod plots;

use ndtile::prelude::*;

/// It ends every kind of quoting that a page or picture uses, and is a valid name of a file.
const HOSTILE: &str = "<img src=x>\"'&amp;\\N\n";

#[test]
fn an_array_shows_its_chunks_and_labels_as_text() {
    let x = LazyArray::<f32>::zeros([1_000_000, 2_500_000]).rechunk([1000, 1000]);
    let html = x
        .with_dimensions([HOSTILE, "x"])
        .with_name(HOSTILE)
        .with_attribute(HOSTILE, HOSTILE)
        .html();
    for expected in ["2,500,000 chunks", "9.1 TiB", "3.8 MiB", "&#60;img src=x&#62;", "<svg"] {
        assert!(html.contains(expected), "{expected}");
    }
    assert!(html.len() < 20_000 && !html.contains("<img") && !html.contains('\n'));
    assert!(LazyArray::<u8>::zeros([0, 3]).html().contains("0 elements"));
    assert!((x.clone() + x.t()).html().contains("error: "));
}

#[cfg(feature = "tables")]
#[test]
fn tables_show_their_names_and_cells_as_text() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("t.csv");
    std::fs::write(&path, format!("<b>,n\n{}", "<i>,7\n".repeat(100))).unwrap();
    let frame = LazyFrame::read_csv(&path).unwrap();
    let (lazy, table) = (frame.html(), frame.compute().unwrap().html());
    assert!(lazy.contains("&#60;b&#62;") && lazy.contains("2 columns"));
    assert!(table.contains("100 rows") && !table.contains("<i>"));
    assert_eq!(table.matches("&#60;i&#62;").count(), 10);
}
