//! CSV through the planner, on several threads.

use super::*;

/// Far more than a sample, and several parts.
const ROWS: usize = 300_000;

/// A file of `ROWS` times `usual`, and then `last`.
fn late(folder: &TempDir, usual: &str, last: &str) -> PathBuf {
    let path = place(folder, "late.csv");
    fs::write(&path, format!("k,v\n{}{last}\n", format!("{usual}\n").repeat(ROWS))).unwrap();
    path
}

#[test]
fn a_late_value_is_unchanged_and_so_are_those_before_it() {
    let folder = tempdir().unwrap();
    for (last, first) in [("1.5", "1.0"), ("007", "1"), ("94103-2585", "1")] {
        let frame = LazyFrame::read_csv(late(&folder, "1,x", &format!("{last},y"))).unwrap();
        let counts = frame.group_by(["k"]).agg([col("v").count()]).sort(["v"]);
        let table = counts.compute_on(&runtime(3, "16MiB")).unwrap();
        assert_eq!(lines(&table), [format!("{last},1"), format!("{first},{ROWS}")]);
    }
}

#[test]
fn late_quoted_lines_that_look_like_rows_are_one_value() {
    let (folder, value) = (tempdir().unwrap(), "2,b\n".repeat(ROWS));
    let path = late(&folder, "1,x", &format!("3,\"{value}\"\n4,d"));
    for threads in [1, 3] {
        let frame = LazyFrame::read_csv(&path).unwrap().filter(col("k").gt(1));
        let table = frame.compute_on(&runtime(threads, "256MiB")).unwrap();
        assert!(lines(&table) == [format!("3,{value}"), "4,d".into()]);
    }
}

#[test]
fn a_bad_row_is_named_even_if_no_column_is_read() {
    let folder = tempdir().unwrap();
    for (last, cause) in [("1,2,3", "expected 2 fields"), ("1,\"a", "a quote is never closed")] {
        let count = LazyFrame::read_csv(late(&folder, "1,x", last)).unwrap().count();
        let expected = format!("late.csv, line {}: {cause}", ROWS + 2);
        assert_fails(count.compute_on(&runtime(3, "16MiB")), &expected);
    }
}

#[test]
fn a_wrong_type_names_the_value_that_made_the_column_text() {
    let folder = tempdir().unwrap();
    let path = late(&folder, "1,2.5", "1,#DIV/0!");
    fs::write(place(&folder, "clean.csv"), "k,v\n1,2\n").unwrap();
    for path in [&path, folder.path()] {
        let mean = LazyFrame::read_csv(path).unwrap().select([col("v").mean()]);
        let expected = format!("late.csv, line {}: in column \"v\", \"#DIV/0!\"", ROWS + 2);
        assert_fails(mean.compute(), &expected);
    }
}

#[test]
fn a_column_that_begins_empty_is_described() {
    let folder = tempdir().unwrap();
    let frame = LazyFrame::read_csv(late(&folder, "1,", "1,2.5")).unwrap();
    assert_eq!(rows_of(&frame.describe())[1], "mean,1.0,2.5");
}

#[cfg(unix)]
#[test]
fn numbered_files_are_as_private_as_those_that_they_replace() {
    use std::os::unix::fs::PermissionsExt;
    let (folder, table) = (tempdir().unwrap(), frame([("a", integers([1, 2]))]));
    fs::write(place(&folder, "0.csv"), "").unwrap();
    fs::set_permissions(place(&folder, "0.csv"), fs::Permissions::from_mode(0o600)).unwrap();
    table.repartition(2).save(place(&folder, "*.csv")).overwrite(true).compute().unwrap();
    assert_eq!(place(&folder, "1.csv").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}
