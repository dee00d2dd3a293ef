//! Times two bag pipelines against the same loops written with rayon.
//!
//! `cargo run --release --example bag_speed -- [FOLDER [POSTS]]`. It keeps its input if it is given a
//! folder, for `benches/compare/bags.py`.

use std::collections::HashMap;
use std::error::Error;
use std::fs::{self, File};
use std::hint::black_box;
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::time::Instant;

use ndtile::prelude::*;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

const FILES: u64 = 16;
const POSTS: u64 = 2_000_000;
const NUMBERS_A_POST: u64 = 25;
const VOCABULARY: f64 = 20_000.0;

type Counts = HashMap<String, usize, foldhash::fast::RandomState>;

#[derive(Serialize, Deserialize)]
struct Post {
    id: u64,
    score: u64,
    text: String,
}

fn scramble(n: u64) -> u64 {
    let n = n.wrapping_mul(0x9E37_79B9_7F4A_7C15);
    (n ^ n >> 32).wrapping_mul(0xD6E8_FEB8_6659_FD93) >> 32
}

/// Twelve words a post, whose frequencies fall with their rank as those of a language do.
fn write_posts(path: &Path, ids: std::ops::Range<u64>) -> std::io::Result<()> {
    let mut file = BufWriter::new(File::create(path)?);
    for id in ids {
        let rank = |at| VOCABULARY.powf(scramble(id * 12 + at) as f64 / f64::from(u32::MAX)) as u32;
        let text = Vec::from_iter((0..12).map(|at| format!("word{}", rank(at)))).join(" ");
        serde_json::to_writer(&mut file, &Post { id, score: scramble(!id) % 100, text })?;
        file.write_all(b"\n")?;
    }
    file.flush()
}

fn is_liked(post: &Post) -> bool {
    post.score >= 50
}

fn words(post: Post) -> Vec<String> {
    post.text.split(' ').map(String::from).collect()
}

fn count_by_hand(files: &[PathBuf]) -> Counts {
    let count = |mut counts: Counts, path: &PathBuf| {
        let file = File::open(path).expect("it was just written");
        let (mut file, mut line) = (BufReader::with_capacity(64 << 10, file), String::new());
        while file.read_line(&mut line).expect("it is text") > 0 {
            let post: Post = serde_json::from_str(&line).expect("it is a post");
            if is_liked(&post) {
                words(post).into_iter().for_each(|word| *counts.entry(word).or_default() += 1);
            }
            line.clear();
        }
        counts
    };
    files.par_iter().fold(Counts::default, count).reduce(Counts::default, |mut all, more| {
        more.into_iter().for_each(|(word, count)| *all.entry(word).or_default() += count);
        all
    })
}

/// The answer of a run that warms up, and the seconds of the best of three more.
fn timed<R>(run: impl Fn() -> R) -> (R, f64) {
    let answer = run();
    let seconds = (0..3).map(|_| {
        let start = Instant::now();
        black_box(run());
        start.elapsed().as_secs_f64()
    });
    (answer, seconds.fold(f64::INFINITY, f64::min))
}

fn report(name: &str, bag: f64, rayon: f64, answer: impl std::fmt::Display) {
    println!("{name}: bag {bag:.3} s, rayon {rayon:.3} s, ratio {:.2}; {answer}", bag / rayon);
}

fn main() -> Result<(), Box<dyn Error>> {
    let (temporary, mut arguments) = (tempfile::tempdir()?, std::env::args().skip(1));
    let folder = arguments.next().map_or(temporary.path().into(), PathBuf::from);
    let posts = arguments.next().map_or(Ok(POSTS), |count| count.parse())?;
    fs::create_dir_all(&folder)?;
    let files = Vec::from_iter((0..FILES).map(|at| folder.join(format!("posts-{at:02}.jsonl"))));
    for (at, path) in (0..).zip(&files) {
        write_posts(path, posts * at / FILES..posts * (at + 1) / FILES)?;
    }

    let (counts, bag) = timed(|| {
        let posts = Bag::<Post>::read_ndjson(folder.join("posts-*.jsonl"))?;
        posts.filter(is_liked).flat_map(words).frequencies().compute()
    });
    let (expected, rayon) = timed(|| count_by_hand(&files));
    assert!(Counts::from_iter(counts?) == expected, "the counts differ");
    let total: usize = expected.values().sum();
    report("words", bag, rayon, format!("{total} words, {} distinct", expected.len()));

    let numbers = Vec::from_iter(0..posts * NUMBERS_A_POST);
    let (square, is_kept) = (|n: u64| n * n % 1_000_003, |n: &u64| !n.is_multiple_of(3));
    let sum = Bag::from_sequence(numbers.clone(), 64).map(square).filter(is_kept).sum();
    let (sum, bag) = timed(|| sum.compute());
    let (expected, rayon) =
        timed(|| black_box(&numbers).par_iter().copied().map(square).filter(is_kept).sum::<u64>());
    assert_eq!(sum?, expected, "the sums differ");
    report("numbers", bag, rayon, format!("sum {expected}"));
    Ok(())
}
