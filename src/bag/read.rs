//! Where bags begin: sequences in memory, and lines of text.

use std::marker::PhantomData;
use std::path::Path;
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::pass::Part;
use super::{Bag, Chain};
use crate::compute::{BagNode, BagOp, BagRef, Partitions};
use crate::io::remote::shown;
use crate::io::rows::{LineParts, Stop, lines_of, open_lines};
use crate::types::{ErrorKind, Origin, Result};

/// The most items between two looks for a cancellation. The runs double from one, for slow closures.
const LONGEST_RUN: usize = 4096;

/// The chain that clones items out of a sequence.
#[derive(Clone)]
pub struct Sequence<T>(Arc<Vec<T>>);

/// The chain that makes a string of each line.
#[derive(Clone)]
pub struct TextLines(Origin);

/// The chain that parses each line.
pub struct JsonLines<T>(Origin, PhantomData<fn() -> T>);

impl<T: Clone + Send + Sync + 'static> Bag<T> {
    /// `items` in `partitions` equal runs, or one each if there are fewer. They are kept in memory,
    /// and cloned as they are read.
    #[track_caller]
    pub fn from_sequence(
        items: impl IntoIterator<Item = T>,
        partitions: usize,
    ) -> Bag<T, Sequence<T>> {
        let items = Vec::from_iter(items);
        let node = sequence(items.len(), partitions, Origin::here("from_sequence"));
        Bag::new(node, Sequence(Arc::new(items)))
    }
}

fn sequence(len: usize, partitions: usize, origin: Origin) -> Result<BagRef> {
    if partitions == 0 {
        return Err(origin.error(ErrorKind::Value, "there must be at least 1 partition"));
    }
    let count = partitions.min(len.max(1));
    let open = move |_| Partitions { count, heap_bytes: 0, is_remote: false, data: Arc::new(()) };
    BagNode::new(origin, BagOp::Read(format!("of {len} items"), Box::new(open)), None)
}

impl<T: Clone + Send + Sync + 'static> Chain for Sequence<T> {
    type Item = T;

    #[inline(always)]
    fn feed(&self, part: &Part, mut emit: impl FnMut(T) -> Result<()>) -> Result<()> {
        let (task, len) = (part.task, self.0.len());
        let start = |number: usize| number * (len / task.count) + number.min(len % task.count);
        let (mut rest, mut run) = (&self.0[start(task.number)..start(task.number + 1)], 1);
        while !rest.is_empty() {
            task.control.check()?;
            let (now, later) = rest.split_at(run.min(rest.len()));
            now.iter().cloned().try_for_each(&mut emit)?;
            (rest, run) = (later, LONGEST_RUN.min(2 * run));
        }
        Ok(())
    }
}

impl Bag<String> {
    /// The lines of a file, a pattern such as `logs/*.txt.gz`, or a directory, without their ends.
    #[track_caller]
    pub fn read_text(path: impl AsRef<Path>) -> Result<Bag<String, TextLines>> {
        let origin = Origin::here("read_text");
        Ok(Bag::new(Ok(files(path.as_ref(), origin)?), TextLines(origin)).stored())
    }
}

impl<T: DeserializeOwned + 'static> Bag<T> {
    /// A value for each line of JSON Lines that is not blank. `path` is as for [`read_text`](Bag::read_text).
    #[track_caller]
    pub fn read_ndjson(path: impl AsRef<Path>) -> Result<Bag<T, JsonLines<T>>> {
        let origin = Origin::here("read_ndjson");
        Ok(Bag::new(Ok(files(path.as_ref(), origin)?), JsonLines(origin, PhantomData)))
    }
}

fn files(path: &Path, origin: Origin) -> Result<BagRef> {
    let files = open_lines(path).map_err(|error| error.at(origin))?;
    let open = move |sizes| {
        let parts = LineParts::new(&files, sizes);
        let (count, heap_bytes, is_remote) = (parts.count(), parts.heap_bytes(), parts.is_remote());
        Partitions { count, heap_bytes, is_remote, data: Arc::new(parts) }
    };
    BagNode::new(origin, BagOp::Read(shown(path), Box::new(open)), None)
}

/// The errors of reading are blamed on `origin`, and those of `each` pass as they are.
fn read(part: &Part, origin: Origin, each: &mut dyn FnMut(&str) -> Result<(), Stop>) -> Result<()> {
    let mut later = None;
    let outcome = part.data::<LineParts>().read(part.task, &mut |text| {
        each(text).inspect_err(|stop| {
            if let Stop::Failed(error) = stop {
                later = Some(error.clone());
            }
        })
    });
    outcome.map_err(|error| match later {
        None if error.kind() != ErrorKind::Cancelled => error.at(origin),
        _ => error,
    })
}

impl Chain for TextLines {
    type Item = String;

    fn feed(&self, part: &Part, mut emit: impl FnMut(String) -> Result<()>) -> Result<()> {
        read(part, self.0, &mut |text| {
            lines_of(text).try_for_each(|(_, line)| emit(line.to_owned())).map_err(Stop::Failed)
        })
    }
}

impl<T> Clone for JsonLines<T> {
    fn clone(&self) -> Self {
        Self(self.0, PhantomData)
    }
}

impl<T: DeserializeOwned + 'static> Chain for JsonLines<T> {
    type Item = T;

    fn feed(&self, part: &Part, mut emit: impl FnMut(T) -> Result<()>) -> Result<()> {
        read(part, self.0, &mut |text| {
            for (at, line) in lines_of(text).filter(|it| !it.1.trim_ascii_start().is_empty()) {
                let item = serde_json::from_str(line).map_err(|error| bad_line(at, &error))?;
                emit(item).map_err(Stop::Failed)?;
            }
            Ok(())
        })
    }
}

#[cold]
fn bad_line(at: usize, error: &serde_json::Error) -> Stop {
    // To serde, every line is the first.
    Stop::BadLine(at, error.to_string().replace(" at line 1 column ", " at column "))
}
