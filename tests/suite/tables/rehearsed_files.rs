//! Files are read and written in a job of several processes as they are in one.

use std::collections::BTreeMap;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::thread::ThreadId;

use ndtile::Result;
use ndtile::arrow_array::ListArray;
use ndtile::arrow_array::types::Int64Type;
use ndtile::cluster::rehearse;

use super::*;

const MEMORY: &str = "2MiB";
const ROWS: i64 = 20_000;

fn sample() -> LazyFrame {
    let lists = (0..ROWS).map(|n| (n % 5 > 0).then(|| (0..n % 3).map(Some)));
    frame([
        ("n", integers(0..ROWS)),
        ("x", floats((0..ROWS).map(|n| (n % 11 > 0).then_some(n as f64 / 7.0)))),
        ("word", texts((0..ROWS).map(|n| [Some("ash"), None, Some("e,lm")][n as usize % 3]))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists)) as _),
    ])
}

fn flat() -> LazyFrame {
    sample().select(["n", "x", "word"])
}

/// Every file under `root`, hidden ones too.
fn contents(root: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let (mut files, mut folders) = (BTreeMap::new(), vec![root.to_owned()]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
            let bytes = if path.is_dir() { Vec::new() } else { fs::read(&path).unwrap() };
            files.insert(path.strip_prefix(root).unwrap().into(), bytes);
            folders.extend(path.is_dir().then_some(path));
        }
    }
    files
}

/// `job` writes into the folder that it is given.
fn assert_same_files<C: Compute>(name: &str, job: impl Fn(&Path) -> Result<C> + Sync) {
    let [alone, shared] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    job(alone.path()).unwrap().compute_on(&runtime(2, MEMORY)).unwrap();
    rehearse(MEMORY, || job(shared.path())).unwrap();
    let [alone, shared] = [alone, shared].map(|folder| contents(folder.path()));
    assert_eq!(Vec::from_iter(shared.keys()), Vec::from_iter(alone.keys()), "{name}");
    assert!(!alone.is_empty() && shared == alone, "{name}");
}

fn assert_same_rows(job: impl Fn() -> Result<LazyFrame> + Sync) -> Vec<String> {
    let alone = job().unwrap().compute_on(&runtime(2, MEMORY)).unwrap();
    let shared = rehearse(MEMORY, &job).unwrap();
    assert_eq!(shared.schema(), alone.schema());
    assert!(lines(&shared) == lines(&alone));
    lines(&shared)
}

/// Whether the rows of `table` pass through more threads than one process has.
fn is_spread(table: impl Fn() -> Result<LazyFrame> + Sync) -> bool {
    let threads = Arc::new(Mutex::new(Vec::<ThreadId>::new()));
    let job = || {
        let threads = Arc::clone(&threads);
        let noted = col("n").map_batches(DType::I64, move |column| {
            threads.lock().unwrap().push(std::thread::current().id());
            Result::<_>::Ok(column.clone())
        });
        Ok(table()?.filter(noted.ge(0)))
    };
    rehearse(MEMORY, job).unwrap();
    let threads = threads.lock().unwrap();
    std::collections::HashSet::<_>::from_iter(&*threads).len() > 4
}

#[test]
fn outputs_have_the_same_bytes() {
    for name in ["a.csv", "a.csv.gz", "a.jsonl.zst", "part-*.csv"] {
        assert_same_files(name, |folder| Ok(flat().save(folder.join(name))));
        assert_same_files(name, |folder| Ok(flat().filter(col("n").lt(0)).save(folder.join(name))));
    }
    // Text comes out of this file as dictionaries.
    let input = tempfile::tempdir().unwrap();
    let path = input.path().join("in.parquet");
    sample().save(&path).compute().unwrap();
    for name in ["a.parquet", "a.arrow"] {
        assert_same_files(name, |folder| Ok(sample().save(folder.join(name))));
        assert_same_files(name, |folder| Ok(LazyFrame::open(&path)?.save(folder.join(name))));
    }
    assert_same_files("hive", |folder| {
        Ok(sample().save(folder.join("a.parquet")).partition_by(["word"]))
    });
}

#[cfg(feature = "zarr")]
#[test]
fn workers_leave_only_their_chunks_in_zarr() {
    let field = || LazyArray::<f64>::random([600, 600], 7).rechunk([50, 100]);
    assert_same_files("an array", |folder| Ok(field().save(folder.join("a.zarr"))));
    assert_same_files("members", |folder| {
        field().save(folder.join("a.zarr::a")).compute()?;
        (field() + 1.0).save(folder.join("a.zarr::b")).compute()?;
        Ok((field() + 2.0).save(folder.join("a.zarr::a")).overwrite(true))
    });
}

#[test]
fn a_failed_job_leaves_the_old_output() {
    let folder = tempfile::tempdir().unwrap();
    let (input, path) = (folder.path().join("in.csv"), folder.path().join("a.parquet"));
    fs::write(&input, format!("n,m\n{}1,2,3\n", "1,2\n".repeat(60_000))).unwrap();
    flat().save(&path).compute().unwrap();
    let before = contents(folder.path());
    for (overwrite, words) in [(false, "exists"), (true, "line 60002")] {
        let job = || Ok(LazyFrame::open(&input)?.save(&path).overwrite(overwrite));
        let error = rehearse(MEMORY, job).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
        assert!(contents(folder.path()) == before);
    }
}

#[test]
fn a_job_reads_what_it_wrote() {
    let expected = lines(&flat().compute().unwrap());
    for name in ["a.csv", "a.jsonl", "a.csv.gz", "p-*.csv", "a.parquet", "a.arrow"] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join(name);
        let job = || {
            flat().save(&path).compute()?;
            LazyFrame::open(&path)
        };
        assert!(lines(&rehearse(MEMORY, job).unwrap()) == expected, "{name}");
        assert_eq!(is_spread(|| LazyFrame::open(&path)), name != "a.csv.gz", "{name}");
    }
}

#[test]
fn every_process_learns_of_late_values() {
    let folder = tempfile::tempdir().unwrap();
    let plain = String::from_iter((0..ROWS).map(|n| format!("{n},{n}\n")));
    let objects = String::from_iter((0..ROWS).map(|n| format!("{{\"n\":{n}}}\n")));
    for (name, text) in [
        ("a.csv", format!("n,m\n{plain}0.5,1\n{plain}1,oak\n")),
        ("b.csv", format!("n,m\n{plain}1,\"{}\"\n{plain}", "a\n".repeat(20_000))),
        ("c.csv", format!("n,m\n{plain}")),
        ("a.jsonl", format!("{objects}{{\"late\":true}}\n{objects}")),
    ] {
        fs::write(folder.path().join(name), text).unwrap();
    }
    for (name, rows) in
        [("a.csv", 40_002), ("b.csv", 40_001), ("[ac].csv", 60_002), ("a.jsonl", 40_001)]
    {
        assert_eq!(assert_same_rows(|| LazyFrame::open(folder.path().join(name))).len(), rows);
    }
}

#[test]
fn many_compressed_files_are_shared_out() {
    let folder = tempfile::tempdir().unwrap();
    for file in 0..5 {
        let stored = fs::File::create(folder.path().join(format!("{file}.csv.gz"))).unwrap();
        let mut text = flate2::write::GzEncoder::new(stored, flate2::Compression::fast());
        let rows = String::from_iter((file * ROWS..(file + 1) * ROWS).map(|n| format!("{n}\n")));
        write!(text, "n\n{rows}").unwrap();
    }
    let job = || LazyFrame::open(folder.path());
    assert!(assert_same_rows(job) == Vec::from_iter((0..5 * ROWS).map(|n| n.to_string())));
    assert!(is_spread(job));
}

#[test]
fn workers_read_an_array_made_of_a_table() {
    let late_null = || frame([("n", integers((0..ROWS).map(|n| (n != ROWS - 9).then_some(n))))]);
    let job = || Ok(late_null().to_array("n").cast::<f64>() * 2.0);
    let doubled = rehearse(MEMORY, job).unwrap();
    let is_right = |(n, it): (i64, &f64)| *it == 2.0 * n as f64 || n == ROWS - 9 && it.is_nan();
    assert!(doubled.len() == ROWS as usize && (0..).zip(&doubled).all(is_right));
    let job =
        || Ok(flat().to_matrix([col("n"), (col("n") * 3).alias("m")]).cast::<i64>().sum_axis(1));
    assert!(rehearse(MEMORY, job).unwrap().into_iter().eq((0..ROWS).map(|n| 4 * n)));
}

#[cfg(feature = "sqlite")]
#[test]
fn a_database_is_written_and_read_in_ranges() {
    assert_same_files("a.db", |folder| Ok(flat().save(folder.join("a.db::t"))));
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a.db");
    flat().save(folder.path().join("a.db::t")).compute().unwrap();
    let late = "UPDATE t SET x = 'oak' WHERE n = 19000";
    rusqlite::Connection::open(&path).unwrap().execute(late, []).unwrap();
    let job = || LazyFrame::read_sqlite(&path, "t");
    assert_eq!(assert_same_rows(job)[19_000], "19000,oak,");
    assert!(is_spread(job));
}
