//! Writes of bags, an item a line, through the writer of text tables.

use std::fmt::{self, Display};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::LargeBinaryArray;
use serde::Serialize;

use super::finite::check_finite;
use super::pass::{Part, Pass};
use super::{Bag, Chain};
use crate::compute::{BagJob, BagNode, BagOp, BagRef, Compute, Partitions, Requests, Results};
use crate::io::remote::shown;
use crate::io::rows::{Consumer, RowSink, shown_value, write};
use crate::types::{Batch, Error, ErrorKind, Origin, Result};

/// The text that goes to the writer at once.
const BLOCK_BYTES: usize = 32 << 10;

type Spell = dyn Fn(&Part, &mut Lines) -> Result<()> + Send + Sync;

/// A pending write of a bag. Computing it leaves the whole new output or, on failure, whatever was there.
#[derive(Clone)]
#[must_use = "nothing is written until this is computed"]
pub struct SaveBag {
    input: Result<(BagRef, Arc<Spell>)>,
    path: PathBuf,
    overwrite: bool,
    origin: Origin,
}

impl<T: 'static, C: Chain<Item = T>> Bag<T, C> {
    /// A pending write of each item as a line. One that has a line break is an error.
    ///
    /// It is compressed if the name ends in `.gz` or `.zst`, and a `*` in the name gives a numbered
    /// file for each partition.
    #[track_caller]
    pub fn save_text(&self, path: impl AsRef<Path>) -> SaveBag
    where
        T: Display,
    {
        self.save(path.as_ref(), Origin::here("save_text"), |item, text| write!(text, "{item}"))
    }

    /// A pending write of JSON Lines. `path` is as for [`save_text`](Self::save_text). An item that
    /// holds a NaN or an infinity is an error, since JSON has neither.
    #[track_caller]
    pub fn save_ndjson(&self, path: impl AsRef<Path>) -> SaveBag
    where
        T: Serialize,
    {
        self.save(path.as_ref(), Origin::here("save_ndjson"), |item, text| {
            check_finite(&item)?;
            Ok(serde_json::to_writer(text, &item)?)
        })
    }

    fn save(
        &self,
        path: &Path,
        origin: Origin,
        spell: impl Fn(T, &mut Vec<u8>) -> std::io::Result<()> + Send + Sync + 'static,
    ) -> SaveBag {
        let input = self.parts().map(|(node, chain)| {
            let spell = move |part: &Part, lines: &mut Lines| {
                chain.feed(part, |item| {
                    let start = lines.text.len();
                    let outcome = spell(item, &mut lines.text);
                    lines.end(start, outcome)
                })
            };
            (node, Arc::new(spell) as Arc<Spell>)
        });
        SaveBag { input, path: path.into(), overwrite: false, origin }
    }
}

struct Lines<'a> {
    text: Vec<u8>,
    writer: Box<dyn Consumer + 'a>,
}

impl Lines<'_> {
    /// Ends the line that began at `start`.
    fn end(&mut self, start: usize, outcome: std::io::Result<()>) -> Result<()> {
        outcome.map_err(|error| Error::new(ErrorKind::Value, error))?;
        if memchr::memchr2(b'\n', b'\r', &self.text[start..]).is_some() {
            let cause = format!(
                "the item {} has a line break, and would be read back as several; replace it, or save JSON Lines",
                shown_value(&self.text[start..])
            );
            return Err(Error::new(ErrorKind::Value, cause));
        }
        self.text.push(b'\n');
        if self.text.len() < BLOCK_BYTES { Ok(()) } else { self.flush() }
    }

    fn flush(&mut self) -> Result<()> {
        let block = LargeBinaryArray::from_iter_values([&self.text]);
        self.text.clear();
        self.writer.push(Batch::new(vec![Arc::new(block)], 1))
    }
}

impl SaveBag {
    /// Whether to replace an existing output, which may be one of the inputs. By default that is
    /// an error.
    pub fn overwrite(mut self, overwrite: bool) -> Self {
        self.overwrite = overwrite;
        self
    }

    fn write(&self, job: &BagJob, partitions: Partitions) -> Result<Arc<dyn RowSink>> {
        let sink = write::begin_lines(&self.path, self.overwrite, job.room.sizes)?;
        let (shared, spell) = (Arc::clone(&sink), self.input.clone()?.1);
        let work = move |part: &Part| {
            let mut lines = Lines { text: Vec::new(), writer: shared.open(part.task)? };
            spell(part, &mut lines)?;
            lines.flush()?;
            lines.writer.finish()
        };
        let pass = Pass::new(self.origin, partitions, Box::new(work));
        Pass { heap_bytes: sink.heap_bytes() + 3 * BLOCK_BYTES, spread: sink.spread(), ..pass }
            .run(job)?;
        Ok(sink)
    }
}

impl Compute for SaveBag {
    type Output = ();

    fn request(&self, requests: &mut Requests) -> Result<()> {
        let (input, save) = (self.input.clone()?.0, self.clone());
        let op = BagOp::Write(shown(&self.path), Box::new(move |job, it| save.write(job, it)));
        BagNode::new(self.origin, op, Some(&input)).map(|root| requests.push_bag(root))
    }

    fn take_output(&self, _: &mut Results) -> Result<()> {
        Ok(())
    }
}

impl fmt::Debug for SaveBag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SaveBag({})", shown(&self.path))
    }
}
