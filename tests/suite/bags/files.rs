//! Bags from and to text and JSON Lines.

use std::fs;
use std::io::{Read, Write};

use ndtile::ErrorKind;
use ndtile::prelude::*;
use serde::{Deserialize, Serialize};

use super::{repeatable, runtime};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Post {
    id: u32,
    text: String,
}

fn gzip(text: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn lines_are_whole_however_a_file_is_stored() {
    let folder = tempfile::tempdir().unwrap();
    let line = |n: usize| match n {
        9000 => "long ".repeat(20_000),
        _ if n.is_multiple_of(50) => String::new(),
        _ => format!("é {}", n * n),
    };
    let lines = Vec::from_iter((0..40_000).map(line));
    let text = format!("\u{feff}{}", lines.join("\r\n"));
    let stored = [
        text.clone().into_bytes(),
        lines.join("\n").into_bytes(),
        gzip(text.as_bytes()),
        zstd::encode_all(text.as_bytes(), 1).unwrap(),
        text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    for (number, bytes) in stored.iter().enumerate() {
        let path = folder.path().join(format!("{number}.txt"));
        fs::write(&path, bytes).unwrap();
        let bag = Bag::read_text(&path).unwrap();
        let (read, parts) = repeatable((&bag, bag.map_partitions(|_| [()]).count()), "4MiB");
        assert!(read == lines && parts > 1, "file {number}, in {parts} parts");
        assert!(repeatable(bag.take(20_000), "4MiB") == lines[..20_000]);
    }
    fs::write(folder.path().join("10.txt"), "last\n").unwrap();
    fs::write(folder.path().join("7.txt"), "").unwrap();
    let all = Bag::read_text(folder.path().join("*.txt")).unwrap();
    let read = all.compute().unwrap();
    assert_eq!((read.len(), &*read[200_000]), (200_001, "last"));
    let runtime = runtime(4, "4MiB");
    assert_eq!(all.take(2).compute_on(&runtime).unwrap(), lines[..2]);
    assert!(runtime.take_stats().bytes_read <= 64 << 10);
}

#[test]
fn a_bad_line_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let good = "{\"id\": 1, \"text\": \"a\"}\r\n \r\n".repeat(10_000);
    let text = format!("{good}{{\"id\": -1}}\n{good}nonsense\n");
    for (name, bytes) in [("a.jsonl", text.clone().into()), ("a.jsonl.gz", gzip(text.as_bytes()))] {
        let path = folder.path().join(name);
        fs::write(&path, bytes).unwrap();
        let posts = Bag::<Post>::read_ndjson(&path).unwrap();
        let error = posts.count().compute_on(&runtime(4, "4MiB")).unwrap_err();
        assert_eq!((error.kind(), error.operation()), (ErrorKind::Format, Some("read_ndjson")));
        assert!(error.cause().contains(&format!("{name}, line 20001: invalid value")), "{error}");
        assert_eq!(repeatable(posts.take(10_000), "4MiB").len(), 10_000);
    }
    let path = folder.path().join("b.txt");
    let cut = gzip(text.as_bytes())[..500].to_vec();
    let long = format!("a\n{}\n", "x".repeat(1 << 20)).into_bytes();
    let faults = [
        (b"a\nb\xff\n".into(), "line 2: it is not UTF-8"),
        (long, "line 2: the line is longer"),
        (cut, "b.txt"),
    ];
    for (bytes, cause) in faults {
        fs::write(&path, bytes).unwrap();
        let outcome =
            Bag::read_text(&path).and_then(|it| it.count().compute_on(&runtime(2, "4MiB")));
        assert!(outcome.unwrap_err().cause().contains(cause), "{cause}");
    }
    assert!(Bag::read_text(folder.path().join("*.none")).is_err());
}

#[test]
fn saved_items_are_a_line_each() {
    let (folder, runtime) = (tempfile::tempdir().unwrap(), runtime(3, "4MiB"));
    let path = |name: &str| folder.path().join(name);
    let posts = Bag::from_sequence(0..20_000, 4).map(|id| Post { id, text: "a\nb".into() });
    let saves = ["p.jsonl", "p.jsonl.gz", "p-*.jsonl.zst"].map(|it| posts.save_ndjson(path(it)));
    saves[..].compute_on(&runtime).unwrap();
    let line = |id| format!("{{\"id\":{id},\"text\":\"a\\nb\"}}\n");
    let (expected, mut unpacked) = (String::from_iter((0..20_000).map(line)), String::new());
    let packed = fs::File::open(path("p.jsonl.gz")).unwrap();
    flate2::read::MultiGzDecoder::new(packed).read_to_string(&mut unpacked).unwrap();
    assert!(fs::read_to_string(path("p.jsonl")).unwrap() == expected && unpacked == expected);
    let read = Bag::<Post>::read_ndjson(path("p-*.jsonl.zst")).unwrap();
    assert!(path("p-3.jsonl.zst").exists() && read.compute().unwrap() == posts.compute().unwrap());
}

#[test]
fn a_float_that_json_lacks_is_not_saved_as_null() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("x.jsonl");
    let save =
        |x: f32| Bag::from_sequence([(1, vec![None, Some(x)])], 1).save_ndjson(&path).compute();
    assert!(save(f32::NAN).unwrap_err().cause().starts_with("an item holds NaN"));
    assert!(save(f32::NEG_INFINITY).unwrap_err().cause().starts_with("an item holds -inf"));
    save(0.5).unwrap();
    assert_eq!(fs::read_to_string(&path).unwrap(), "[1,[null,0.5]]\n");
}

#[test]
fn a_failed_save_leaves_the_old_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("lines");
    Bag::from_sequence(["a", "", "b"], 2).save_text(&path).compute().unwrap();
    let lines = Bag::read_text(&path).unwrap();
    assert!(lines.save_text(&path).compute().is_err());
    let error = lines.map(|it| it + "\n").save_text(&path).overwrite(true).compute().unwrap_err();
    assert!(error.operation() == Some("save_text") && error.cause().contains("line break"));
    assert_eq!(fs::read_to_string(&path).unwrap(), "a\n\nb\n");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    let shorter = lines.filter(|it| !it.is_empty()).save_text(&path).overwrite(true);
    assert_eq!((shorter, lines.count()).compute().unwrap().1, 3);
    assert_eq!(fs::read_to_string(&path).unwrap(), "a\nb\n");
}
