//! Writes a new hierarchy to an object store, where it shows once its metadata arrives, last.
//!
//! No object is ever replaced or removed, so no writer can damage another's output. An object that
//! exists with the same bytes counts as written, which lets an interrupted write be run again.

use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::check_names;
use super::describe::Description;
use crate::io::joint::{self, Writer};
use crate::io::output::refusal;
use crate::io::remote::{Client, Span, shown};
use crate::io::wait::waiting;
use crate::io::zarr::compressor::encoded_bound;
use crate::io::{Contents, Placement, Target, TargetInfo, WriteOptions};
use crate::types::{Error, ErrorKind, Region, Result, volume};

/// How often a put is tried while the store says that another of its key is under way.
const CONFLICT_ATTEMPTS: u32 = 8;
/// The first pause after that. It doubles, up to some seconds in all.
const CONFLICT_PAUSE: Duration = Duration::from_millis(50);

#[derive(Clone)]
struct Upload {
    name: String,
    client: Client,
    description: Arc<Description>,
}

pub(in crate::io) fn targets(
    url: &Path,
    contents: &Contents,
    options: &WriteOptions,
) -> Result<Vec<Arc<dyn Target>>> {
    let name = shown(url);
    let is_zarr = name.trim_end_matches('/').to_ascii_lowercase().ends_with(".zarr");
    if !is_zarr || contents.arrays[0].placement != Placement::New {
        let cause = "only a whole new .zarr can be written to an object store";
        return Err(refusal(ErrorKind::Value, name, cause));
    }
    check_names(&name, contents)?;
    let description = Arc::new(Description::new(&name, "", contents, options)?);
    let infos = description.arrays.iter().zip(&contents.arrays).map(|((array, layout), spec)| {
        let info = layout.info(&array.name, &spec.shape);
        let body = encoded_bound(volume(&layout.key_shape) * spec.dtype.size());
        let heap_bytes = info.heap_bytes + body + Client::REQUEST_BYTES;
        TargetInfo { is_remote: true, heap_bytes, ..info }
    });
    let infos = infos.collect();
    let client = Client::open(url).map_err(|error| Error::io(&name, error))?;
    let upload = Upload { name, client, description };
    let helper = upload.clone();
    let begin = move || {
        upload.check_absent().map_err(|error| Error::io(&upload.name, error))?;
        Ok(Box::new(upload.clone()) as _)
    };
    Ok(joint::shared_targets(infos, begin, move |_| Ok(Some(Box::new(helper.clone())))))
}

impl Upload {
    fn check_absent(&self) -> io::Result<()> {
        for key in ["zarr.json", ".zarray", ".zgroup"] {
            if self.client.get(key, Span::Range(0..1), &mut [0])?.is_some() {
                return Err(io::Error::other(
                    "already exists, and an object store is never overwritten",
                ));
            }
        }
        Ok(())
    }

    fn put(&self, key: &str, bytes: &[u8]) -> io::Result<()> {
        use io::ErrorKind::{AlreadyExists, InvalidData};
        for attempt in 0..CONFLICT_ATTEMPTS {
            match self.client.put(key, bytes) {
                Err(error) if error.kind() == AlreadyExists => {}
                outcome => return outcome,
            }
            match self.client.get_vec(key, bytes.len()) {
                Ok(Some(found)) if found == bytes => return Ok(()),
                Ok(None) => waiting(|_| std::thread::sleep(CONFLICT_PAUSE * (1 << attempt))),
                Err(error) if error.kind() != InvalidData => return Err(error),
                _ => break,
            }
        }
        Err(io::Error::other(
            "another write has put other data there; remove it, or choose another name",
        ))
    }
}

impl Writer for Upload {
    fn write(&self, array: usize, region: &Region, data: &[u8], scratch: &mut [u8]) -> Result<()> {
        self.description.write(array, region, data, scratch, |key, bytes| self.put(key, bytes))
    }

    fn publish(self: Box<Self>) -> Result<()> {
        let texts = self.description.texts.iter().filter_map(|text| text.chunk.as_ref());
        let documents = self.description.documents();
        (texts.map(|(key, bytes)| (&**key, bytes.clone())).chain(documents.files()))
            .try_for_each(|(key, bytes)| self.put(key, &bytes))
            .map_err(|error| Error::io(&self.name, error))
    }
}
