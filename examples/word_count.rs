//! Prints the commonest words in the field `text` of JSON Lines.
//!
//! `cargo run --release --example word_count -- 'posts/*.jsonl.gz'`. With no path it reads a sample.

use ndtile::prelude::*;

#[derive(serde::Deserialize)]
struct Post {
    text: String,
}

const SAMPLE: &str = r#"{"id": 1, "text": "To be, or not to be"}
{"id": 2, "text": "To sleep, perchance to dream"}
"#;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let sample = tempfile::NamedTempFile::new()?;
    std::fs::write(&sample, SAMPLE)?;
    let path = std::env::args_os().nth(1).unwrap_or_else(|| sample.path().into());

    let words = Bag::<Post>::read_ndjson(path)?.flat_map(|post| {
        let words = post.text.split(|c: char| !c.is_alphanumeric());
        Vec::from_iter(words.filter(|word| !word.is_empty()).map(str::to_lowercase))
    });
    let commonest = words.frequencies().top_k_by(10, |a, b| a.1.cmp(&b.1).then(b.0.cmp(&a.0)));
    for (word, count) in commonest.compute()? {
        println!("{count:>9} {word}");
    }
    Ok(())
}
